//! Turning a call into a plan, and the plans that change one setting.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    Amps, Charger, Context, Fleet, ReadOptions, Watts,
    schedule::Task,
    send::{Expect, step},
    setting::Setting,
    supply::{Member, module},
    tools,
    wire::{self, Role, Word},
};
use crate::{
    gate::{PlanError, Planned},
    model::{Args, Call, Effect, Operation, Plan, SettingChange, tool},
};

/// How to undo a change.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Restore {
    pub charger: String,
    pub serial: Word,
    pub undo: Undo,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Undo {
    Setting {
        was: Setting,
        set: Setting,
    },
    Tasks {
        connector: Word,
        added: Vec<Task>,
        removed: Vec<Task>,
        /// Of a charging plan: the previous plan's tasks that it goes on using.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        kept: Vec<Task>,
    },
}

pub fn arguments<A: serde::de::DeserializeOwned>(call: &Call) -> Result<A, PlanError> {
    tool::parse(&call.args).map_err(PlanError::Invalid)
}

/// A plan on one charger that does nothing yet.
pub fn blank(charger: &Charger, shown_by: &[&str]) -> Plan {
    let name = charger.name.clone();
    let shown_by = shown_by.iter().map(|tool| (*tool).to_owned()).collect();
    Plan { target: name.clone(), holds: name.clone(), needs: vec![name], shown_by, ..Plan::default() }
}

pub fn effect(tool: &str, charger: &Charger, serial: &Word, mut values: Args, current: Args) -> Effect {
    values.insert("charger".into(), charger.name.clone().into());
    Effect {
        operation: Operation::named(tool),
        target: Some(charger.name.clone()),
        device: serial.to_string(),
        values,
        current,
        multiplier: None,
    }
}

impl Fleet {
    pub(super) fn plan_call(&self, call: &Call, options: ReadOptions) -> Result<Planned, PlanError> {
        let context = &call.context.as_ref().and_then(|context| Context::deserialize(context).ok()).unwrap_or_default();
        if let Some(restore) = &call.restore {
            let restore = Restore::deserialize(restore)
                .map_err(|_| PlanError::Refused("That change cannot be undone.".into()))?;
            return self.plan_undo(restore, context, options);
        }
        let charger = self.the_one(call.args.get("charger").and_then(Value::as_str))?;
        let wanted = match call.tool.as_str() {
            tools::ADD_SCHEDULE => return self.plan_add(charger, arguments(call)?, context, options),
            tools::REMOVE_SCHEDULE => return self.plan_remove(charger, arguments(call)?, context, options),
            tools::APPLY_PLAN => return self.plan_apply(charger, &arguments(call)?, context, options),
            tools::CHARGE_NOW => return self.plan_charge_now(charger, &arguments(call)?, context, options),
            tools::START | tools::STOP | tools::SET_SESSION_CURRENT => {
                return self.plan_session(charger, call, options);
            }
            tools::SET_TIME => return self.plan_clock(charger, call, options),
            tools::SET_HOME_LIMIT => Setting::HomeLimit(arguments::<tools::SetHomeLimit>(call)?.limit_w),
            tools::SET_CURRENT => Setting::Current(arguments::<tools::SetCurrent>(call)?.amps),
            tools::SET_LEDS => Setting::Leds(arguments::<tools::SetLeds>(call)?.intensity.into()),
            tools::SET_ALLOWED => Setting::Allowed(Some(arguments::<tools::SetAllowed>(call)?.allowed)),
            tools::SET_SOLAR => {
                let tools::SetSolar { enabled, priority, .. } = arguments(call)?;
                let solar: wire::Solar = module(charger.get::<wire::Device>(options)?.solar, || charger.get(options))?
                    .ok_or_else(|| PlanError::Refused(format!("{} has no solar module.", charger.name)))?;
                Setting::Solar { enabled, priority: priority.or(solar.priority) }
            }
            other => return Err(PlanError::Invalid(format!("{other} is not a charger's write"))),
        };
        let mut planned = self.plan_setting(charger, wanted, options)?;
        for effect in &mut planned.effects {
            // A policy tells an argument that was left out from one that keeps its value.
            effect.values.retain(|name, _| name == "charger" || call.args.contains_key(name));
        }
        Ok(planned)
    }

    fn plan_setting(&self, charger: &Charger, wanted: Setting, options: ReadOptions) -> Result<Planned, PlanError> {
        if let Setting::HomeLimit(limit) | Setting::GroupLimit(limit) = wanted {
            return self.plan_limit(charger, limit, options);
        }
        let was = wanted.read(charger, options)?;
        let mut planned = plain_change(charger, &charger.get::<wire::Identity>(options)?.serial, was, wanted);
        match wanted {
            Setting::Leds(_) => {
                planned.sightings.extend(was.sightings(charger));
                return Ok(planned);
            }
            Setting::Current(amps) => {
                let most = charger.get::<wire::Device>(options)?.most_current();
                if !(Amps::LEAST..=most).contains(&amps) {
                    return Err(PlanError::Invalid(format!(
                        "`amps` must be from 6 to {}, the most that {} can give; not {}",
                        most.0, charger.name, amps.0
                    )));
                }
            }
            _ => {}
        }
        let before = self.snapshot(charger, options)?;
        if let Setting::Allowed(_) = wanted {
            planned.plan.warnings.push(
                "The effect of this setting is unconfirmed on hardware, and it does not stop a running session.".into(),
            );
            if was != wanted && before.schedulers.iter().any(|scheduler| scheduler.data.cfg.tasks.is_empty()) {
                planned
                    .plan
                    .warnings
                    .push("The charger refuses this while a connector has no window. Add one first.".into());
            }
        }
        self.weigh(&mut planned, &[(before.clone(), before.with(wanted))]);
        Ok(planned)
    }

    fn plan_limit(&self, charger: &Charger, limit: Watts, options: ReadOptions) -> Result<Planned, PlanError> {
        let supply = self.supply_for_plan(options)?;
        let named = Member::read(charger, options)?;
        let governor = supply.governor_of(&named)?;
        let wanted = governor.limit_setting(limit);
        let (from, was) = (governor.limit, governor.limit_setting(governor.limit));
        let mut planned = plain_change(governor.charger, &governor.device.serial, was, wanted);
        if named.role == Role::Slave {
            planned.plan.warnings.push(format!(
                "{} is an SPL slave, so the limit is set on its master, {}.",
                charger.name, governor.charger.name
            ));
        }
        planned.plan.warnings.extend(supply.warnings(&governor, limit));
        planned.plan.needs = self.names();
        let site_total = supply.site_total(&governor, from, limit);
        planned.plan.basis = json!([planned.plan.basis, site_total.before]);
        planned.state.push(site_total);
        planned.sightings.extend(supply.members.iter().flat_map(Member::sightings));
        let group = supply.group_of(&governor).into_iter().map(|member| {
            self.snapshot_under(member, from, options).map(|before| (before.clone(), before.with(wanted)))
        });
        self.weigh(&mut planned, &group.collect::<Result<Vec<_>, _>>()?);
        Ok(planned)
    }

    fn plan_undo(
        &self,
        Restore { charger, serial, undo }: Restore,
        context: &Context,
        options: ReadOptions,
    ) -> Result<Planned, PlanError> {
        let charger = self.the_one(Some(&charger))?;
        if charger.get::<wire::Identity>(options)?.serial != serial {
            return Err(PlanError::Refused(format!(
                "{} is now another device, so the change cannot be undone on it.",
                charger.name
            )));
        }
        let (was, set) = match undo {
            Undo::Tasks { connector, added, removed, .. } => {
                return self.plan_tasks_back(
                    self.edit(charger, Some(connector.as_str()), context, options)?,
                    added,
                    removed,
                );
            }
            Undo::Setting { was, set } => (was, set),
        };
        let now = match set {
            Setting::HomeLimit(_) | Setting::GroupLimit(_) => {
                let member = Member::read(charger, options)?;
                member.limit_setting(member.limit)
            }
            _ => set.read(charger, options)?,
        };
        let planned = self.plan_setting(charger, was, options)?;
        if now != set || planned.plan.target != charger.name {
            let message = format!(
                "The {} has moved since: it was set to {} and is now {}. Set it directly instead.",
                set.label(),
                set.display(),
                now.display()
            );
            return Err(PlanError::Refused(message));
        }
        Ok(planned)
    }
}

fn plain_change(charger: &Charger, serial: &Word, was: Setting, set: Setting) -> Planned {
    let shown_by = match set {
        Setting::HomeLimit(_) | Setting::GroupLimit(_) | Setting::Current(_) => {
            [tools::GET_CONFIGURATION, tools::GET_STATUS].as_slice()
        }
        _ => &[tools::GET_CONFIGURATION],
    };
    let mut plan = Plan { basis: json!([serial, was]), ..blank(charger, shown_by) };
    if was == set {
        plan.summary = format!("{}: {} is already {}", charger.name, set.label(), set.display());
    } else {
        plan.summary = format!("{}: {} {} -> {}", charger.name, set.label(), was.display(), set.display());
        let before = was.values();
        plan.changes = (set.values().into_iter())
            .map(|(setting, to)| SettingChange {
                target: charger.name.clone(),
                from: json!(before.get(&setting)),
                setting,
                to,
            })
            .filter(|change| change.from != change.to)
            .collect();
        plan.steps = vec![step(plan.summary.clone(), set.request(was), serial, Expect::Setting(set))];
        let restore =
            Restore { charger: charger.name.clone(), serial: serial.clone(), undo: Undo::Setting { was, set } };
        // One request cannot give the connectors different values again.
        plan.restore = (was != Setting::Allowed(None)).then(|| json!(restore));
    }
    Planned {
        plan,
        effects: vec![effect(set.tool(), charger, serial, set.values(), was.values())],
        ..Planned::default()
    }
}
