//! Reading what a write depends on, and turning its call into edits.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    Charger, ConnectorState, ConnectorStatus, DeviceError, Fleet, ReadOptions,
    bounds::Bounds,
    cheapest::{self, ShownPlan},
    choices::{self, Choice},
    clock::{LARGE_CORRECTION_SECONDS, both_times},
    driver::{Edit, SessionCommand},
    forecast::Outlet,
    options::Memory,
    past::{Maker, session_limits, starts},
    plan::{self, Intention},
    schedule::Days,
    schedule_edit::ScheduleEdit,
    setting::Setting,
    snapshot::{Role, Schedule, Session, Snapshot},
    status::Activity,
    supply::{Member, Supply},
    tools::{
        self, AddWindow, ChargeNow, RemoveWindow, SessionCurrent, SetAllowed, SetCurrent,
        SetHomeLimit, SetLeds, SetSolar, SetTime,
    },
    undo::{Restore, Undo},
    word::{Word, the_connector},
    words,
};
use crate::{
    audit::{LogError, View},
    base::{
        calendar::{Span, Timestamp, Window, parse_coming},
        units::{Amps, Watts},
    },
    gate::{Context, PlanError, Planned},
    model::{Call, tool::parse},
    policy::Policy,
};

/// What a change keeps with its call, so that it is the same change when it is planned again.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Asked {
    asked_at: Timestamp,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    plan: Option<ShownPlan>,
}

#[derive(Clone, Copy)]
pub struct Planner<'a> {
    pub fleet: &'a Fleet,
    pub context: &'a Context<'a>,
    pub options: ReadOptions,
    pub bounds: Bounds,
    /// When the change was first asked for. The steps follow from this time, and the verdict from
    /// the present.
    pub asked_at: Timestamp,
}

impl<'a> Planner<'a> {
    pub fn new(fleet: &'a Fleet, context: &'a Context<'a>, options: ReadOptions) -> Self {
        Self {
            fleet,
            context,
            options,
            bounds: Bounds::of(context.policies()),
            asked_at: context.now(),
        }
    }

    pub fn plan(mut self, call: &Call) -> Result<Planned, PlanError> {
        let asked = call.context.as_ref().map(Asked::deserialize).transpose();
        let asked = asked
            .map_err(|_| PlanError::Refused("It is not known when this was asked for.".into()))?;
        self.asked_at = asked.as_ref().map_or(self.asked_at, |asked| asked.asked_at);
        let intention = self.intend(call, asked.and_then(|asked| asked.plan))?;
        let asked = Asked {
            asked_at: self.asked_at,
            plan: intention.shown.clone(),
        };
        Ok(Planned {
            context: Some(json!(asked)),
            ..plan::derive(self, call, &intention)?
        })
    }

    /// What people have chosen for a charger, and still stands at `at`.
    pub fn choices(self, charger: &Snapshot, at: Timestamp) -> Result<Vec<Choice>, LogError> {
        let waited = self
            .context
            .policies()
            .map(Policy::approval_life)
            .fold(Span::HOUR, Span::max);
        let standing =
            |view: &View| choices::standing(view, &self.fleet.household, charger, at, waited);
        Ok(self.context.read_log(standing)?.unwrap_or_default())
    }

    pub fn outlet_of(self, charger: &Snapshot, connector: &Word) -> Option<Outlet> {
        let all = charger.outlets(&self.fleet.household, self.bounds, self.asked_at);
        Some(all.into_iter().find(|(name, _)| name == connector)?.1)
    }

    fn intend(self, call: &Call, shown: Option<ShownPlan>) -> Result<Intention<'a>, PlanError> {
        if let Some(restore) = &call.restore {
            return self.undo(
                Restore::deserialize(restore)
                    .map_err(|_| PlanError::Refused("That change cannot be undone.".into()))?,
            );
        }
        let (args, text) = (&call.args, |name| {
            call.args.get(name).and_then(Value::as_str)
        });
        let (charger, element) = (self.fleet.the_one(text("charger"))?, text("element"));
        let edit = |makers| ScheduleEdit::read(self, charger, element, makers);
        match call.tool.as_str() {
            tools::ADD_SCHEDULE => {
                let AddWindow {
                    start,
                    end,
                    max_power_w,
                    days,
                    ..
                } = parse(args)?;
                let window = Window::new(start, end)?;
                edit(&Maker::ALL)?.add_owners_window(
                    window,
                    max_power_w,
                    Days::on(days.as_deref().unwrap_or(&[])),
                )
            }
            tools::REMOVE_SCHEDULE => {
                edit(&[Maker::ChargeNow])?.remove_window(parse::<RemoveWindow>(args)?.id)
            }
            tools::APPLY_PLAN => cheapest::store(self, charger, &parse(args)?, shown),
            tools::CHARGE_NOW => self.charge_now(charger, parse(args)?),
            tools::START => self.command(charger, element, SessionCommand::Start),
            tools::STOP => self.command(charger, element, SessionCommand::Stop),
            tools::SET_SESSION_CURRENT => self.command(
                charger,
                element,
                SessionCommand::Limit(parse::<SessionCurrent>(args)?.amps),
            ),
            tools::SET_TIME => self.set_time(charger, &parse(args)?),
            tools::SET_HOME_LIMIT => self.set(
                charger,
                Setting::HomeLimit(parse::<SetHomeLimit>(args)?.limit_w),
            ),
            tools::SET_CURRENT => {
                self.set(charger, Setting::Current(parse::<SetCurrent>(args)?.amps))
            }
            tools::SET_LEDS => self.set(
                charger,
                Setting::Leds(parse::<SetLeds>(args)?.intensity.into()),
            ),
            tools::SET_ALLOWED => self.set(
                charger,
                Setting::Allowed(Some(parse::<SetAllowed>(args)?.allowed)),
            ),
            tools::SET_SOLAR => {
                let SetSolar {
                    enabled, priority, ..
                } = parse(args)?;
                self.set(charger, Setting::Solar { enabled, priority })
            }
            other => Err(PlanError::Invalid(format!(
                "{other} is not a charger's write"
            ))),
        }
    }

    /// Reads every charger's place in the supply. When planning from memory it fails if a charger
    /// has no cached reply, which must not be mistaken for a charger that does not answer.
    pub fn supply(self) -> Result<Supply<'a>, DeviceError> {
        let supply = Supply::read(&self.fleet.chargers, self.options);
        match supply.silent.first() {
            Some((_, error)) if self.options.memory == Memory::Only => Err(error.clone()),
            _ => Ok(supply),
        }
    }

    /// Reads the charger's settings that decide what its car gets. The other chargers are read only
    /// for a slave, to find its master's limit.
    pub fn read_charger(self, charger: &'a Charger) -> Result<Snapshot, PlanError> {
        let member = Member::read(charger, self.options)?;
        let limit = if member.unit.role == Role::Slave {
            self.supply()?.governor_of(&member)?.unit.limit
        } else {
            member.unit.limit
        };
        Ok(Snapshot::read(
            &self.fleet.household,
            &member,
            limit,
            self.options,
        )?)
    }

    /// Adds each connector's session limit and last start from the log, since the charger shows neither.
    pub fn with_session_limits(self, mut snapshot: Snapshot) -> Result<Snapshot, LogError> {
        if let Some(power) = &mut snapshot.power
            && let Some(limits) = self
                .context
                .read_log(|view| session_limits(view, &snapshot.serial, power))?
        {
            power.session_limits = limits;
        }
        if let (Some(power), Some(_)) = (&mut snapshot.power, &self.fleet.broker) {
            let starts = self
                .context
                .read_log(|view| starts(view, &snapshot.serial))?;
            power.starts = starts.unwrap_or_default();
        }
        Ok(snapshot)
    }

    pub fn snapshot(self, charger: &'a Charger) -> Result<Snapshot, PlanError> {
        Ok(self.with_session_limits(self.read_charger(charger)?)?)
    }

    fn bare(self, charger: &Charger) -> Result<Snapshot, DeviceError> {
        Ok(Snapshot::bare(
            charger,
            charger.driver.serial(self.options)?,
        ))
    }

    fn set(self, charger: &'a Charger, wanted: Setting) -> Result<Intention<'a>, PlanError> {
        let (driver, options) = (&*charger.driver, self.options);
        let before = match wanted {
            Setting::HomeLimit(limit) | Setting::GroupLimit(limit) => {
                return self.set_limit(charger, limit);
            }
            Setting::Leds(_) => {
                let leds = if let (Setting::Leds(now), _) = driver.setting(wanted, options)? {
                    Some(now)
                } else {
                    None
                };
                Snapshot {
                    leds,
                    ..self.bare(charger)?
                }
            }
            Setting::Current(amps) => {
                let most = driver.unit(options)?.most_current;
                if !(Amps::LEAST..=most).contains(&amps) {
                    return Err(PlanError::Invalid(format!(
                        "`amps` must be from 6 to {}, the most that {} can give; not {}",
                        most.0, charger.name, amps.0
                    )));
                }
                self.snapshot(charger)?
            }
            Setting::Solar { .. } if driver.solar(options)?.is_none() => {
                return Err(PlanError::Refused(format!(
                    "{} has no solar module.",
                    charger.name
                )));
            }
            Setting::Solar { .. } | Setting::Allowed(_) => self.snapshot(charger)?,
        };
        Ok(setting(charger, before, wanted))
    }

    fn set_limit(self, charger: &'a Charger, limit: Watts) -> Result<Intention<'a>, PlanError> {
        let (supply, named) = (self.supply()?, Member::read(charger, self.options)?);
        let governor = supply.governor_of(&named)?;
        let snapshot = |member: &Member| -> Result<Snapshot, PlanError> {
            Ok(self.with_session_limits(Snapshot::read(
                &self.fleet.household,
                member,
                governor.unit.limit,
                self.options,
            )?)?)
        };
        let mut intention = setting(
            governor.charger,
            snapshot(&governor)?,
            governor.unit.limit_setting(limit),
        );
        if named.unit.role == Role::Slave {
            intention.purpose = format!(
                " ({} is an SPL slave, and follows this limit)",
                charger.name
            );
        }
        // Lowering a limit harms nothing, as long as the sum is known to be within the supply.
        let total = supply.total(Some((&governor.serial, limit)));
        let is_within = self
            .bounds
            .site
            .is_some_and(|most| total <= f64::from(most.0));
        if limit > governor.unit.limit || !is_within {
            intention.warnings = supply.warnings(&governor.serial, limit);
        }
        let followers = supply
            .followers_of(&governor)
            .into_iter()
            .map(snapshot)
            .collect::<Result<_, _>>()?;
        Ok(Intention {
            supply: Some((supply, followers)),
            ..intention
        })
    }

    fn set_time(self, charger: &'a Charger, args: &SetTime) -> Result<Intention<'a>, PlanError> {
        let (driver, options, wanted_zone) = (&*charger.driver, self.options, args.zone_rule()?);
        let bare = self.bare(charger)?;
        // Setting the clock shifts every window, which can change what the car gets. With no
        // windows it cannot, so the power settings need not be read.
        let mut before = if driver.schedules(options)?.iter().any(Schedule::has_windows) {
            self.snapshot(charger)?
        } else {
            bare
        };
        before.clock = Some(driver.clock(options)?);
        if wanted_zone.is_some() {
            before.zone_rule = driver.zone_rule(options)?;
        }
        let edits = [Edit::SetClock(args.epoch_seconds)]
            .into_iter()
            .chain(wanted_zone.map(Edit::SetZone))
            .collect();
        Ok(Intention::new(
            charger,
            before,
            edits,
            "the clock is already as asked".into(),
            &[tools::GET_CONFIGURATION],
        ))
    }

    fn command(
        self,
        charger: &'a Charger,
        element: Option<&str>,
        command: SessionCommand,
    ) -> Result<Intention<'a>, PlanError> {
        if self.fleet.broker.is_none() {
            return Err(PlanError::Elsewhere(
                "No MQTT broker is set up here.".into(),
            ));
        }
        let mut before = self.snapshot(charger)?;
        let all = charger.driver.connectors(self.options)?;
        let ConnectorStatus {
            connector,
            state,
            code,
            session_id,
            ..
        } = the_connector(&all, |each| &each.connector, element)?.clone();
        let activity = state.activity().ok_or_else(|| {
            PlanError::Refused(format!(
                "{connector} is in the state {state} (code {code}), so no command is sent."
            ))
        })?;
        let mut car_power = None;
        match (command, &before.power) {
            (SessionCommand::Limit(amps), Some(power)) if amps > power.unit.current => {
                return Err(PlanError::Invalid(format!(
                    "`amps` must be from 6 to {}, the charger's own current limit",
                    power.unit.current.0
                )));
            }
            (SessionCommand::Limit(_), _) if activity == Activity::Charging => {
                car_power = charger.driver.power(self.options)?.car
            }
            (SessionCommand::Start, _) if state == ConnectorState::Free => {
                return Err(PlanError::Refused(format!(
                    "No car is plugged into {connector}, so there is nothing to start."
                )));
            }
            _ => {}
        }
        before.session = Some(Session {
            connector: connector.clone(),
            id: session_id,
            state,
            car_power,
            limit: None,
            is_running: None,
        });
        Ok(Intention::new(
            charger,
            before,
            vec![Edit::Command { connector, command }],
            words::of_command(command),
            &[tools::GET_STATUS],
        ))
    }

    fn charge_now(self, charger: &'a Charger, args: ChargeNow) -> Result<Intention<'a>, PlanError> {
        let (household, asked_at) = (&self.fleet.household, self.asked_at);
        let ChargeNow { until, element, .. } = args;
        let until = parse_coming(&until, household.zone, asked_at)
            .map_err(|why| PlanError::Invalid(format!("`until`: {why}")))?;
        if until <= household.now() || until >= asked_at + Span::DAY {
            return Err(PlanError::Invalid(
                "`until` must be in the next 24 hours".into(),
            ));
        }
        let edit = ScheduleEdit::read(self, charger, element.as_deref(), &[Maker::ChargeNow])?;
        if let Some(clock) = edit
            .before
            .clock
            .filter(|clock| clock.ahead_seconds.abs() > LARGE_CORRECTION_SECONDS)
        {
            let times = both_times(household, clock.ahead_seconds);
            return Err(PlanError::Refused(format!(
                "{times}. A window from now would open at another time, so correct the wrong clock first."
            )));
        }
        edit.open_once(asked_at..until, household.zone)
    }

    fn undo(
        self,
        Restore {
            charger,
            serial,
            undo,
        }: Restore,
    ) -> Result<Intention<'a>, PlanError> {
        let charger = self.fleet.the_one(Some(&charger))?;
        if charger.driver.serial(self.options)? != serial {
            return Err(PlanError::Refused(format!(
                "{} is now another device, so the change cannot be undone on it.",
                charger.name
            )));
        }
        let (was, set) = match undo {
            Undo::Setting { was, set } => (was, set),
            Undo::Tasks {
                connector,
                added,
                removed,
                ..
            } => {
                return ScheduleEdit::read(
                    self,
                    charger,
                    Some(connector.as_str()),
                    &[Maker::ChargeNow],
                )?
                .take_back(&added, removed);
            }
        };
        let intention = self.set(charger, was)?;
        match intention.before.like(set) {
            Some(now) if now == set && intention.before.serial == serial => Ok(intention),
            now => {
                let (label, set, now) = (
                    set.label(),
                    set.display(),
                    now.map_or_else(|| "not known".into(), Setting::display),
                );
                Err(PlanError::Refused(format!(
                    "The {label} has moved since: it was set to {set} and is now {now}. Set it directly instead."
                )))
            }
        }
    }
}

fn setting(charger: &Charger, before: Snapshot, wanted: Setting) -> Intention<'_> {
    let already = format!(
        "{} is already {}",
        wanted.label(),
        before.like(wanted).unwrap_or(wanted).display()
    );
    Intention::new(
        charger,
        before,
        vec![Edit::Set(wanted)],
        already,
        wanted.shown_by(),
    )
}
