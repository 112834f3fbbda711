//! The chargers as the gate and dispatch see them.

use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;

use super::{
    DeviceError, Fleet, Rank, ReadOptions, Reader, SurveyPart, bounds::Bounds, checkup, conditions,
    driver::at_once, expect::Expectation, planner::Planner, setting::connector_of, tools, words,
    worst_case::worst_case,
};
use crate::{
    base::{calendar::Deadline, error::TargetError},
    gate::{Context, Look, Permit, PlanError, Planned, Refusal, Sent, SentAt, Target},
    model::{Call, DeviceId, Diagnosis, Operation, Reason, Step, tool::Tool},
    policy::{Allowance, Policy},
    targets::{Declarations, Prepared, Provider, Reading, Survey, WorstCase},
};

impl Target for Fleet {
    fn lock_name(&self) -> &str {
        "chargers"
    }

    fn plan(&self, call: &Call, context: &Context) -> Result<Planned, PlanError> {
        Planner::new(self, context, ReadOptions::writing(context.deadline())).plan(call)
    }

    fn plan_from_memory(&self, call: &Call, context: &Context) -> Option<Planned> {
        Planner::new(self, context, ReadOptions::from_memory(context.deadline()))
            .plan(call)
            .ok()
    }

    fn send(&self, permit: Permit, deadline: Deadline) -> Sent {
        match self.the_one(Some(permit.target())) {
            Ok(charger) => charger.driver.send(permit, deadline),
            Err(error) => Sent::NotSent(error.to_string()),
        }
    }

    fn check(
        &self,
        target: &str,
        step: &Step,
        sent: &SentAt,
        deadline: Deadline,
    ) -> Result<Look, TargetError> {
        let expectation = Expectation::deserialize(&step.expect)
            .map_err(|error| format!("The step is not a charger's: {error}."))?;
        Ok(expectation.check(self, target, sent, ReadOptions::writing(deadline))?)
    }

    fn describe_move(&self, setting: &str, from: &Value, to: &Value) -> Option<String> {
        Some(words::of_move(setting, from, to))
    }

    fn reads_that_show(&self, setting: &str) -> &'static [&'static str] {
        match connector_of(setting) {
            Some(_) => &[tools::GET_SCHEDULE],
            None => &[tools::GET_CONFIGURATION],
        }
    }

    fn identify(&self, target: &str, context: &Context) -> Option<DeviceId> {
        let serial = self
            .the_one(Some(target))
            .ok()?
            .driver
            .serial(ReadOptions::of_call(context, Rank::Reader).recalling());
        serial.ok().as_ref().map(DeviceId::from)
    }
}

impl Provider for Fleet {
    fn declarations(&self) -> &dyn Declarations {
        &self.tools
    }

    fn target_names(&self) -> Vec<String> {
        self.names()
    }

    fn writes(&self, tool: &str) -> Option<bool> {
        let is_set_up = !self.chargers.is_empty()
            && (self.broker.is_some() || !tools::OVER_MQTT.contains(&tool));
        if is_set_up {
            self.tools.find(tool).map(Tool::writes)
        } else {
            None
        }
    }

    fn tools(&self, context: &Context) -> Vec<Tool> {
        let is_listed = |tool: &&Tool| {
            self.writes(tool.name()).is_some() && self.allows(tool.name(), context).is_ok()
        };
        self.tools
            .built_in()
            .iter()
            .filter(is_listed)
            .cloned()
            .collect()
    }

    fn allows(&self, tool: &str, context: &Context) -> Result<(), Reason> {
        if self.tools.find(tool).is_some_and(Tool::writes) {
            return context.could_write(&Operation::named(tool), &self.names());
        }
        [tool]
            .into_iter()
            .chain(tools::also_shows(tool))
            .try_for_each(|read| context.may_read(&Operation::named(read)))
    }

    fn prepare(&self, call: Call, _: &Context) -> Result<Prepared, Refusal> {
        Ok(self.tools.check(call)?)
    }

    fn read(&self, call: Call, context: &Context) -> Result<Reading, Refusal> {
        Ok(Reader::new(self, context, Rank::Reader).tool(&self.tools.check(call)?.call)?)
    }

    fn usable_writes(&self, context: &Context) -> Vec<Operation> {
        self.tools(context)
            .into_iter()
            .filter(Tool::writes)
            .map(|tool| tool.operation)
            .collect()
    }

    /// Returns nothing if no write is allowed, since there are then no rates or budgets to show and
    /// no reason to contact the chargers.
    fn devices(&self, context: &Context) -> Vec<(String, Result<DeviceId, TargetError>)> {
        if self.usable_writes(context).is_empty() {
            return Vec::new();
        }
        let deadline = context.deadline().at_most(Duration::from_secs(8));
        let options = ReadOptions {
            deadline,
            ..ReadOptions::of_call(context, Rank::Reader)
        }
        .recalling();
        at_once(&Vec::from_iter(&self.chargers), |charger| {
            (
                charger.name.clone(),
                charger
                    .driver
                    .serial(options)
                    .map(|serial| DeviceId::from(&serial))
                    .map_err(TargetError::from),
            )
        })
    }

    fn checkup(&self, policy: Option<&Policy>, context: &Context) -> Vec<Diagnosis> {
        checkup::checkup(self, policy, ReadOptions::fresh(context.deadline()))
    }

    fn survey(&self, context: &Context) -> Survey {
        let reader = Reader::new(self, context, Rank::Reader);
        let unread = at_once(&Vec::from_iter(&self.chargers), |charger| {
            let mut errors: Vec<DeviceError> = Vec::new();
            for part in SurveyPart::ALL {
                // Skip the rest once the charger is unreachable, or each part would wait for its
                // own time-out.
                if !errors.iter().any(DeviceError::is_unreachable) {
                    errors.extend(reader.survey(charger, part).err());
                }
            }
            errors
        });
        Survey {
            sightings: reader.finish(),
            unread: unread
                .into_iter()
                .flatten()
                .map(TargetError::from)
                .collect(),
        }
    }

    fn worst_case(&self, policy: &Policy, targets: &[String], context: &Context) -> WorstCase {
        let options = ReadOptions::fresh(Deadline::after(Duration::from_secs(15)));
        let planner = Planner {
            bounds: Bounds::of([policy].into_iter()),
            ..Planner::new(self, context, options)
        };
        worst_case(planner, policy, targets)
    }

    fn allowance(&self, policy: &Policy, tool: &Operation, targets: &[String]) -> Allowance {
        let mut allowance = policy.allowance(tool, targets);
        conditions::tighten(&self.household, policy, targets, &tool.tool, &mut allowance);
        allowance
    }

    fn conditions(&self, policy: &Policy) -> Vec<String> {
        conditions::for_every_write(&self.household, policy)
    }

    fn can_undo(&self) -> bool {
        true
    }
}
