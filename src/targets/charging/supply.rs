//! Which household limit governs which charger. In an SPL group it is the master's.

use super::{
    Charger, DeviceError, ReadOptions,
    driver::at_once,
    snapshot::{Role, Unit},
    tools::SITE_TOTAL,
    word::Word,
};
use crate::{
    base::{text::list, units::Watts},
    gate::PlanError,
    model::StateMove,
};

/// One charger's place in the supply.
#[derive(Clone)]
pub struct Member<'a> {
    pub charger: &'a Charger,
    pub serial: Word,
    pub unit: Unit,
}

impl<'a> Member<'a> {
    pub fn read(charger: &'a Charger, options: ReadOptions) -> Result<Self, DeviceError> {
        Ok(Self {
            charger,
            serial: charger.driver.serial(options)?,
            unit: charger.driver.unit(options)?,
        })
    }
}

pub struct Supply<'a> {
    /// Each device once, whatever its names.
    pub members: Vec<Member<'a>>,
    pub silent: Vec<(&'a Charger, DeviceError)>,
}

impl<'a> Supply<'a> {
    pub fn read(chargers: &'a [Charger], options: ReadOptions) -> Self {
        let mut supply = Self {
            members: Vec::new(),
            silent: Vec::new(),
        };
        for (charger, member) in chargers
            .iter()
            .zip(at_once(&Vec::from_iter(chargers), |charger| {
                Member::read(charger, options)
            }))
        {
            match member {
                Ok(member)
                    if supply
                        .members
                        .iter()
                        .any(|known| known.serial == member.serial) => {}
                Ok(member) => supply.members.push(member),
                Err(error) => supply.silent.push((charger, error)),
            }
        }
        supply
    }

    fn with_role(&self, role: Role) -> Vec<&Member<'a>> {
        self.members
            .iter()
            .filter(|member| member.unit.role == role)
            .collect()
    }

    /// What is wrong with the SPL set-up, and how to put it right.
    pub fn fault(&self) -> Option<String> {
        let (masters, slaves) = (self.with_role(Role::Master), self.with_role(Role::Slave));
        let names = |members: &[&Member]| list(members.iter().map(|member| &member.charger.name));
        match (masters.len(), slaves.len()) {
            (2.., _) => Some(format!(
                "{} are each an SPL master. Make all but one a slave, in the chargers' own web interface.",
                names(&masters)
            )),
            (0, 1..) if self.silent.is_empty() => Some(format!(
                "{} is an SPL slave, and its master is not among Interlock's chargers. Add the master to the settings.",
                names(&slaves)
            )),
            (0, 1..) => Some(format!(
                "{} is an SPL slave, and no master answers. {}",
                names(&slaves),
                self.silence()
            )),
            _ => None,
        }
    }

    fn silence(&self) -> String {
        self.silent
            .iter()
            .map(|(_, error)| error.to_string())
            .collect::<Vec<_>>()
            .join(" ")
    }

    /// The member whose limit governs this one.
    pub fn governor_of(&self, member: &Member<'a>) -> Result<Member<'a>, PlanError> {
        if let Some(fault) = self.fault() {
            return Err(PlanError::Refused(format!(
                "The SPL set-up is broken, so a write would not do what it says: {fault}"
            )));
        }
        match self.with_role(Role::Master).first() {
            Some(master) if member.unit.role == Role::Slave => Ok((*master).clone()),
            _ => Ok(member.clone()),
        }
    }

    /// The slaves that follow a governor's limit.
    pub fn followers_of(&self, governor: &Member) -> Vec<&Member<'a>> {
        if governor.unit.role == Role::Master {
            self.with_role(Role::Slave)
        } else {
            Vec::new()
        }
    }

    /// Each limit that is in force. `changed` puts another limit in place of one device's.
    fn limits(&self, changed: Option<(&Word, Watts)>) -> Vec<(&str, Watts)> {
        let limit_of = |member: &Member| match changed {
            Some((serial, limit)) if *serial == member.serial => limit,
            _ => member.unit.limit,
        };
        let governors = self
            .members
            .iter()
            .filter(|member| member.unit.role != Role::Slave);
        governors
            .map(|member| (member.charger.name.as_str(), limit_of(member)))
            .collect()
    }

    /// The sum of the limits in force, in watts.
    pub fn total(&self, changed: Option<(&Word, Watts)>) -> f64 {
        self.limits(changed)
            .iter()
            .map(|(_, limit)| u64::from(limit.0))
            .sum::<u64>() as f64
    }

    pub fn site_total(&self, serial: &Word, limit: Watts) -> StateMove {
        let incomplete = if self.silent.is_empty() {
            None
        } else {
            Some(self.silence())
        };
        let after = self.total(Some((serial, limit)));
        StateMove {
            incomplete,
            words: Some(format!("All chargers together could draw {after} W")),
            ..StateMove::new(SITE_TOTAL, self.total(None), after)
        }
    }

    /// A warning that several chargers have separate limits, with their total. `None` if there is
    /// only one limit.
    pub fn independence(&self, changed: Option<(&Word, Watts)>) -> Option<String> {
        let limits = self.limits(changed);
        if limits.len() < 2 {
            return None;
        }
        let (each, total) = (
            list(limits.iter().map(|(name, limit)| format!("{name} {limit}"))),
            self.total(changed),
        );
        Some(format!(
            "These chargers are independent and do not know of each other ({each}): together they can draw {total} W."
        ))
    }

    pub fn warnings(&self, serial: &Word, limit: Watts) -> Vec<String> {
        let silent = self.silent.iter().map(|(charger, _)| {
            format!(
                "{} does not answer, so what it can draw as well is not known.",
                charger.name
            )
        });
        self.independence(Some((serial, limit)))
            .into_iter()
            .chain(silent)
            .collect()
    }
}
