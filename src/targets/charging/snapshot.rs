//! A charger's settings before and after a change, and what the difference does to the car.

use serde_json::{Value, json};

use super::{
    Amps, Charger, ChargerZone, DeviceError, Fleet, ReadOptions, Watts,
    link::{Cause, Resource},
    plan_clock,
    schedule::{self, Task},
    setting::{self, Schedulers, Setting},
    supply::{Member, module},
    sure_charge::{self, Outlet},
    wire::{self, Element, Role},
};
use crate::{
    base::calendar::{TimeOfDay, Window},
    gate::{PlanError, Planned},
    model::{Args, Sighting, StateMove},
};

/// Less than this in a day is worth a warning, whatever the policy says.
const LITTLE_KWH: f64 = 20.0;

/// One charger's settings, as far as they decide what its car gets.
#[derive(Clone)]
pub struct Snapshot<'a> {
    pub member: Member<'a>,
    /// Its own, or its master's.
    pub limit: Watts,
    pub solar: Option<wire::Solar>,
    pub schedulers: Schedulers,
    /// How far the charger's clock is ahead of this machine's. It is not read while no window depends on it.
    pub drift_seconds: Option<i64>,
    pub zone: ChargerZone,
    connectors: Vec<Element<wire::ElementLimits>>,
}

impl Snapshot<'_> {
    pub fn with_clock(self, options: ReadOptions) -> Result<Self, DeviceError> {
        Ok(Self { drift_seconds: Some(plan_clock::drift(self.member.charger, options)?.1), ..self })
    }

    pub(super) fn with(&self, setting: Setting) -> Self {
        let mut after = self.clone();
        match setting {
            Setting::HomeLimit(limit) | Setting::GroupLimit(limit) => after.limit = limit,
            Setting::Current(amps) => after.member.device.ampacity = amps,
            Setting::Solar { enabled, priority } => {
                after.solar = Some(wire::Solar { enabled, priority, max_fv_power: None })
            }
            Setting::Allowed(allowed) => {
                after.schedulers.iter_mut().for_each(|each| each.data.cfg.default_state = allowed)
            }
            Setting::Leds(_) => {}
        }
        after
    }

    pub fn outlet(&self, scheduler: &Element<wire::Scheduler>, allowance: Watts) -> Outlet {
        let device = &self.member.device;
        let own = self
            .connectors
            .iter()
            .find(|connector| connector.name == scheduler.name)
            .map(|connector| &connector.data.cfg);
        let power = device.max_power.limit(device.power_at(device.ampacity)).min(self.limit);
        let power_alone = own.map_or(power, |own| own.limit_power.limit(power));
        Outlet {
            power: power_alone.min(self.limit.less(allowance)),
            power_alone,
            least: own.and_then(|own| own.min_power.0).unwrap_or(device.power_at(Amps::LEAST)),
            solar: self.solar.is_some_and(|solar| solar.enabled),
            allowed_outside: scheduler.data.cfg.default_state == Some(true),
            tasks: scheduler.data.cfg.tasks.clone(),
        }
    }

    pub fn basis(&self) -> Value {
        let schedules: Args = (self.schedulers.iter())
            .map(|each| {
                (
                    each.name.to_string(),
                    json!([schedule::describe_stored(&each.data.cfg.tasks), each.data.cfg.default_state]),
                )
            })
            .collect();
        let Member { device, role, .. } = &self.member;
        let solar = self.solar.map(|solar| solar.enabled);
        json!({"serial": device.serial, "spl": role, "limitW": self.limit, "amps": device.ampacity, "solar": solar, "schedules": schedules})
    }

    pub fn sightings(&self) -> Vec<Sighting> {
        let charger = self.member.charger;
        let settings =
            [Setting::Current(self.member.device.ampacity)].into_iter().chain(self.solar.map(Setting::of_solar));
        settings
            .flat_map(|setting| setting.sightings(charger))
            .chain(self.member.sightings())
            .chain(setting::schedule_sightings(charger, &self.schedulers))
            .collect()
    }
}

impl Fleet {
    pub(super) fn snapshot<'a>(
        &'a self,
        charger: &'a Charger,
        options: ReadOptions,
    ) -> Result<Snapshot<'a>, PlanError> {
        let member = Member::read(charger, options)?;
        let limit = self.governor_of(&member, options)?.limit;
        Ok(self.snapshot_under(member, limit, options)?)
    }

    pub(super) fn snapshot_under<'a>(
        &self,
        member: Member<'a>,
        limit: Watts,
        options: ReadOptions,
    ) -> Result<Snapshot<'a>, DeviceError> {
        let charger = member.charger;
        let solar = module(member.device.solar, || charger.get(options))?;
        let (schedulers, connectors) = (setting::schedulers(charger, options)?, charger.get(options)?);
        if schedulers.iter().any(|each| each.data.cfg.default_state.is_none()) {
            let cause = Cause::Shape("`defaultState` is missing, or is not true, false, 1 or 0".into());
            return Err(charger.error(Schedulers::PATH, cause));
        }
        let has_windows = schedulers.iter().flat_map(|each| &each.data.cfg.tasks).any(Task::blocks_other_hours);
        let zone = self.zone_of(charger, &schedulers);
        let snapshot = Snapshot { member, limit, solar, schedulers, drift_seconds: None, zone, connectors };
        if has_windows { snapshot.with_clock(options) } else { Ok(snapshot) }
    }

    /// Adds what the change does to the cars, and all that this was worked out from.
    pub(super) fn weigh(&self, planned: &mut Planned, changes: &[(Snapshot, Snapshot)]) {
        let outlets = |snapshot: &Snapshot| -> Vec<Outlet> {
            snapshot.schedulers.iter().map(|scheduler| snapshot.outlet(scheduler, self.house.allowance_w)).collect()
        };
        let pairs: Vec<_> =
            changes.iter().flat_map(|(before, after)| outlets(before).into_iter().zip(outlets(after))).collect();
        // Windows fire by the charger's clock, so the night is where that clock puts it.
        let drift = changes.first().and_then(|(before, _)| before.drift_seconds).unwrap_or(0);
        let wrong_zone = changes.first().and_then(|(before, _)| before.zone.wrong());
        let minutes_ahead = drift / 300 * 5 + wrong_zone.map_or(0, |wrong| wrong.minutes_ahead());
        let shifted = |time: TimeOfDay| TimeOfDay::wrapping(time.minutes() + minutes_ahead.rem_euclid(1440) as u16);
        let night = Window { start: shifted(self.house.night.start), end: shifted(self.house.night.end) };
        planned.plan.warnings.extend(self.drift_warning(drift));
        let moves = sure_charge::moves(&pairs, self.zone.local(self.clock.now()).date(), night);
        if let Some(StateMove { before, after, .. }) =
            moves.first().filter(|daily| daily.after < daily.before.min(LITTLE_KWH))
        {
            planned.plan.warnings.push(format!(
                "The car could get as little as {after:.1} kWh on the worst day, down from {before:.1}{}.",
                if planned.plan.steps.len() > 1 { ", counting that the change could stop half-way" } else { "" }
            ));
        }
        planned.state.extend(moves);
        let mut befores: Vec<&Snapshot> = changes.iter().map(|(before, _)| before).collect();
        befores.dedup_by_key(|before| before.member.device.serial.clone());
        planned.plan.basis =
            json!([planned.plan.basis, befores.iter().map(|before| before.basis()).collect::<Value>()]);
        planned.sightings.extend(befores.iter().flat_map(|before| before.sightings()));
        if changes.iter().any(|(before, _)| before.member.role != Role::Independent) {
            planned.plan.needs = self.names();
        }
    }
}
