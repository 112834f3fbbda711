//! Judging each recorded verdict again, under the policy that the log says was in force.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use crate::{
    audit::{Consulted, PolicyInForce, Ruling},
    base::{calendar::Timestamp, secret::sha256_hex, text::list},
    model::Verdict,
    policy::{JUDGE_VERSION, MAX_REASONS, Meter, Mode, Policy},
};

const FIRST_JUDGE: u32 = 1;

crate::base::error::message_error!(
    /// How an event contradicts those before it.
    Contradiction
);

pub type Checked = Result<(), Contradiction>;

pub fn require(holds: bool, otherwise: &str) -> Checked {
    if holds { Ok(()) } else { Err(otherwise.into()) }
}

#[derive(Default)]
pub struct Verdicts {
    /// By hash. `None` if this version cannot read the policy.
    policies: HashMap<String, Option<Meter>>,
    pub judged_again: u64,
    pub not_judged_again: u64,
}

impl Verdicts {
    pub fn meters(&mut self) -> impl Iterator<Item = &mut Meter> {
        self.policies.values_mut().flatten()
    }

    pub fn add_policy(&mut self, PolicyInForce { hash, text, .. }: PolicyInForce) -> Checked {
        let Some(text) = text else {
            return require(
                self.policies.contains_key(&hash),
                "it names a policy whose text is not in the log",
            );
        };
        require(
            sha256_hex(&text) == hash,
            "the policy's text does not match its hash",
        )?;
        self.policies.entry(hash).or_insert_with(|| {
            Policy::parse(&text)
                .ok()
                .map(|policy| Meter::new(Arc::new(policy)))
        });
        Ok(())
    }

    pub fn enforces(&self, ruling: &Ruling) -> bool {
        let mut meters = ruling
            .policies
            .iter()
            .filter_map(|consulted| self.policies.get(&consulted.hash)?.as_ref());
        meters.all(|meter| meter.policy().mode() == Mode::Enforce)
    }

    pub fn judge_again(&mut self, ruling: &Ruling, at: Timestamp) -> Checked {
        require(
            ruling.judge >= FIRST_JUDGE,
            "it names a version of the judge that never existed",
        )?;
        if ruling.judge > JUDGE_VERSION {
            self.not_judged_again += 1;
            return ruling
                .policies
                .iter()
                .try_for_each(|consulted| self.meter_of(consulted).map(drop));
        }
        match self.compare_verdict(ruling, at)? {
            None => self.judged_again += 1,
            Some(_) if ruling.judge == FIRST_JUDGE && self.first_judge_could_differ(ruling) => {
                self.not_judged_again += 1
            }
            Some(difference) => return Err(difference),
        }
        Ok(())
    }

    fn meter_of(&mut self, consulted: &Consulted) -> Result<&mut Option<Meter>, Contradiction> {
        Ok(self
            .policies
            .get_mut(&consulted.hash)
            .ok_or("the text of the policy that judged it is not in the log")?)
    }

    /// Whether version 1 of the judge could have ruled differently. It matched an API's paths and
    /// names differently, and it accepted `1M` (as a minute), which this version refuses to parse.
    fn first_judge_could_differ(&self, ruling: &Ruling) -> bool {
        ruling
            .case
            .effects
            .iter()
            .any(|effect| !effect.operation.routes.is_empty())
            || ruling
                .policies
                .iter()
                .any(|consulted| matches!(self.policies.get(&consulted.hash), Some(None)))
    }

    /// How today's judge disagrees with a recorded verdict, if it does.
    fn compare_verdict(
        &mut self,
        ruling: &Ruling,
        at: Timestamp,
    ) -> Result<Option<Contradiction>, Contradiction> {
        let mut verdicts = Vec::new();
        for consulted in &ruling.policies {
            let Some(meter) = self.meter_of(consulted)? else {
                return Ok(Some("the policy that judged it does not load".into()));
            };
            if let Some(rule) = consulted
                .usage
                .understates(&meter.usage(Some(&ruling.case.effects), at))
            {
                return Ok(Some(
                    format!("the judge was told that less was spent of {rule} than the log shows")
                        .into(),
                ));
            }
            verdicts.push(meter.policy().judge(&ruling.case, &consulted.usage));
        }
        let again = verdicts
            .into_iter()
            .reduce(Verdict::and)
            .ok_or("no policy judged it")?;
        // Wording may improve without a new version of the judge, so only the rules are compared.
        // How often a rule is named follows from the wording too, as does where a long list is cut.
        let rules = |verdict: &Verdict| {
            list(BTreeSet::from_iter(
                verdict.reasons.iter().map(|reason| &reason.rule),
            ))
        };
        let is_cut = again.reasons.len().max(ruling.verdict.reasons.len()) >= MAX_REASONS;
        if again.decision == ruling.verdict.decision
            && (is_cut || rules(&again) == rules(&ruling.verdict))
        {
            return Ok(None);
        }
        let (recorded, decision) = (ruling.verdict.decision, again.decision);
        Ok(Some(
            format!(
                "its recorded verdict is \"{recorded}\", but judged again it is \"{decision}\" ({})",
                rules(&again)
            )
            .into(),
        ))
    }
}
