//! The reads: each charger's answer under its name, and a dead one's error in its own entry.

use serde_json::{Value, json};

use super::{
    Charger, Context, Fleet, ReadOptions, Watts, at_once,
    link::Dated,
    plan_schedule::connectors,
    schedule::{Task, listed},
    setting::{self, Setting},
    supply::module,
    tools,
    wire::{self, Cfg, Role, Stat},
};
use crate::model::{Args, Sighting, members, tool};

pub struct Reading {
    pub result: Args,
    /// No charger gave an answer.
    pub failed: bool,
    pub sightings: Vec<Sighting>,
}

/// One charger's part of a read.
pub struct Reader<'a> {
    pub fleet: &'a Fleet,
    pub charger: &'a Charger,
    pub options: ReadOptions,
    pub sightings: Vec<Sighting>,
}

/// Why a charger's entry is an error.
pub struct Unread(pub String);

impl<E: ToString> From<E> for Unread {
    fn from(error: E) -> Self {
        Self(error.to_string())
    }
}

impl Fleet {
    /// An error means that the arguments are wrong.
    pub fn read(&self, tool: &str, args: &Args, context: &Context, options: ReadOptions) -> Result<Reading, String> {
        if tool == tools::GET_SUMMARY {
            let summary = self.summary(&tool::parse(args)?, options)?;
            let failed = summary.coverage.values().all(|covered| covered.get("error").is_some());
            return Ok(Reading { result: self.describe_summary(summary), failed, sightings: Vec::new() });
        } else if tool == tools::PLAN_CHARGING {
            self.ready_by(&tool::parse(args)?)?;
        }
        let chargers = self.select(args.get("charger").and_then(Value::as_str))?;
        let answers = at_once(&chargers, |charger| {
            let mut reader = Reader { fleet: self, charger, options, sightings: Vec::new() };
            (reader.answer(tool, args, context), reader.sightings)
        });
        let mut reading = Reading { result: Args::new(), failed: true, sightings: Vec::new() };
        for (charger, (answer, sightings)) in chargers.iter().zip(answers) {
            reading.failed &= answer.is_err();
            reading.result.insert(charger.name.clone(), answer.unwrap_or_else(|Unread(error)| json!({"error": error})));
            reading.sightings.extend(sightings);
        }
        Ok(reading)
    }

    /// Each charger's name, and the serial number by which the log's counters are kept.
    pub fn serials(&self, options: ReadOptions) -> Vec<(String, Result<String, String>)> {
        at_once(&Vec::from_iter(&self.chargers), |charger| {
            let serial = charger.recall::<wire::Identity>(options).map(|identity| identity.reply.serial.to_string());
            (charger.name.clone(), serial.map_err(|error| error.to_string()))
        })
    }
}

impl Reader<'_> {
    fn answer(&mut self, tool: &str, args: &Args, context: &Context) -> Result<Value, Unread> {
        let element = args.get("element").and_then(Value::as_str);
        match tool {
            tools::GET_STATUS => self.status(element),
            tools::GET_SCHEDULE => self.schedule(element),
            tools::GET_CONFIGURATION => {
                self.configuration(tool::parse::<tools::Sections>(args)?.sections.unwrap_or_default())
            }
            tools::GET_HISTORY => self.history(tool::parse::<tools::Newest>(args)?.limit.unwrap_or(100)),
            tools::PLAN_CHARGING => {
                Ok(self.fleet.plan_charging(self.charger, &tool::parse(args)?, context, self.options)?)
            }
            other => Err(Unread(format!("{other} is not a charger's read"))),
        }
    }

    pub fn saw(&mut self, setting: Setting) {
        self.sightings.extend(setting.sightings(self.charger));
    }

    fn status(&mut self, element: Option<&str>) -> Result<Value, Unread> {
        let (charger, options) = (self.charger, self.options);
        let all: Vec<wire::Connector> = charger.get(options)?;
        let mut charging: Vec<Value> = connectors(&all, |connector| &connector.name, element)?
            .into_iter()
            .map(|each| self.connector(each))
            .collect();
        let Stat { stat: power } = charger.get::<Stat<wire::Power>>(options)?;
        let Dated { reply: device, age, .. } = charger.recall::<wire::Device>(options)?;
        let (home_limit, limit_age) = self.home_limit(&device, age.is_none())?;
        if age.is_none() {
            self.saw(Setting::Current(device.ampacity));
        }
        let age = age.max(limit_age).unwrap_or_default().as_secs();
        let mut limits = members(
            json!({"homeLimit": home_limit, "chargerMax": device.max_power.0, "currentLimitA": device.ampacity, "ageSeconds": age}),
        );
        if home_limit.is_none() {
            limits.insert(
                "note".into(),
                "This is an SPL slave, and the master that holds its limit is not set up or does not answer.".into(),
            );
        }
        let charging = if charging.len() == 1 { charging.remove(0) } else { charging.into() };
        Ok(Value::from_iter([
            ("charging", charging),
            ("power", describe_power(&power, &device)),
            ("limits", limits.into()),
        ]))
    }

    /// Only a unit with the SPL module costs a further request.
    fn home_limit(
        &mut self,
        device: &wire::Device,
        is_fresh: bool,
    ) -> Result<(Option<Watts>, Option<std::time::Duration>), Unread> {
        let options = self.options;
        let role_of = |charger: &Charger| charger.recall::<Cfg<wire::Spl>>(options).map(|spl| spl.reply);
        let limit_of = |master: &Charger| master.recall::<Cfg<wire::GroupLimit>>(options);
        let (limit, age, is_fresh) = match module(device.spl, || role_of(self.charger))?.map(|spl| spl.spl_mode) {
            Some(Role::Slave) => {
                let is_master = |other: &&Charger| role_of(other).is_ok_and(|spl| spl.cfg.spl_mode == Role::Master);
                let group = self.fleet.chargers.iter().find(is_master).and_then(|master| limit_of(master).ok());
                return Ok(group.map_or((None, None), |group| (Some(group.reply.cfg.spl_limit_power), group.age)));
            }
            Some(Role::Master) => {
                let Dated { reply, age, .. } = limit_of(self.charger)?;
                (reply.cfg.spl_limit_power, age, age.is_none())
            }
            _ => (device.limit_power, None, is_fresh),
        };
        if is_fresh {
            self.saw(Setting::HomeLimit(limit));
        }
        Ok((Some(limit), age))
    }

    fn connector(&self, wire::Connector { name, stat }: &wire::Connector) -> Value {
        let (state, meaning) = stat.describe();
        let user = stat.user.as_ref().map(|user| self.charger.text(user)).filter(|user| !user.is_empty());
        let mut connector = members(
            json!({"connector": name, "state": state, "code": stat.state, "sessionId": stat.id_charge, "user": user}),
        );
        connector.extend(meaning.map(|meaning| ("meaning".into(), meaning.into())));
        connector.into()
    }

    fn schedule(&mut self, element: Option<&str>) -> Result<Value, Unread> {
        let schedulers = setting::schedulers(self.charger, self.options)?;
        self.sightings.extend(setting::schedule_sightings(self.charger, &schedulers));
        let (mut windows, mut others, mut free) = (Vec::new(), Vec::new(), Vec::new());
        for wire::Element { name, data } in connectors(&schedulers, |scheduler| &scheduler.name, element)? {
            for each in listed(&data.cfg.tasks) {
                let Task { id, active, days, is_window, .. } = each.first;
                if !is_window || each.slots.is_empty() {
                    others.push(json!({"id": id, "connector": name, "active": active, "what": each.to_string()}));
                }
                windows.extend(each.slots.iter().filter(|_| *is_window).map(|slot| {
                    let (start, end) = (slot.start, slot.window().end);
                    let mut window = members(json!({"id": id, "connector": name, "start": start, "end": end, "active": active, "maxPowerW": slot.cap, "days": days.weekdays(), "date": days.date()}));
                    let (month_days, months) = days.dates();
                    let dated = [("monthDays", month_days), ("months", months)].into_iter().filter(|(_, numbers)| !numbers.is_empty());
                    window.extend(dated.map(|(name, numbers)| (name.into(), numbers.into())));
                    window.extend(each.note().map(|note| ("note".into(), note.into())));
                    Value::from(window)
                }));
            }
            free.extend((!data.cfg.tasks.iter().any(Task::blocks_other_hours)).then(|| json!(name)));
        }
        let warnings =
            Vec::from_iter(self.fleet.zone_of(self.charger, &schedulers).wrong().map(|wrong| wrong.warning().into()));
        let lists = [("windows", windows), ("chargesFreely", free), ("otherTasks", others), ("warnings", warnings)];
        Ok(lists.into_iter().filter(|(name, items)| *name == "windows" || !items.is_empty()).collect())
    }
}

fn describe_power(power: &wire::Power, device: &wire::Device) -> Value {
    let (car, total) = (power.car(), power.total_power.map(|total| total.round() as i64));
    // Some units report the house as 0 for as long as the car charges.
    let is_blind = power.home_power == Some(Watts(0)) && car > Some(Watts(0));
    let home = if is_blind { None } else { power.home_power };
    let mut described = members(json!({"home": home, "car": car, "total": total, "unit": "W"}));
    if is_blind {
        described.insert("note".into(), "The charger cannot tell what the house draws while the car charges.".into());
    }
    // A single-phase unit fills three slots as well.
    let by_phase =
        [("totalCurrentByPhaseA", &power.total_current, 1000.0), ("gridByPhase", &power.inst_power_by_phase, 1.0)];
    for (name, slots, per_unit) in by_phase.into_iter().filter(|_| device.phases() == 3) {
        let figures = slots.as_deref().and_then(|slots| <[f64; 3]>::try_from(slots).ok());
        described.extend(figures.map(|figures| (name.into(), json!(figures.map(|figure| figure / per_unit)))));
    }
    described.into()
}
