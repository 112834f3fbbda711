//! One round of reads, which also gathers the guarded settings that it sees.

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{
    Charger, ChargerStatus, Coverage, DeviceError, Fleet, Outlook, Rank, ReadOptions,
    ScheduleListing, Summary, cheapest,
    driver::{SectionReading, at_once},
    history::ChargingHistory,
    planner::Planner,
    setting::{Guarded, Setting},
    snapshot::{Role, Schedule, Unit},
    status::StatusLimits,
    tools::{self, Newest, Section, Sections, Summarize},
    word::connectors,
    zone::zone_of,
};
use crate::{
    base::error::InputError,
    gate::{Context, PlanError},
    model::{Args, Call, Sighting, tool::parse},
    targets::{Reading, Sightings},
};

pub struct Reader<'a> {
    fleet: &'a Fleet,
    context: &'a Context<'a>,
    options: ReadOptions,
    seen: Mutex<Vec<Sighting>>,
}

/// Why one charger gave no answer.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error(transparent)]
    Device(#[from] DeviceError),
    #[error(transparent)]
    Input(#[from] InputError),
    #[error(transparent)]
    Plan(#[from] PlanError),
}

/// The reads that together show every guarded setting. Each is only a request or two, so that the
/// poller can let other callers in between them.
#[derive(Clone, Copy)]
pub enum SurveyPart {
    Unit,
    Solar,
    Leds,
    Schedules,
}

impl SurveyPart {
    pub const ALL: [Self; 4] = [Self::Unit, Self::Solar, Self::Leds, Self::Schedules];
}

impl<'a> Reader<'a> {
    pub fn new(fleet: &'a Fleet, context: &'a Context<'a>, rank: Rank) -> Self {
        Self {
            fleet,
            context,
            options: ReadOptions::of_call(context, rank),
            seen: Mutex::default(),
        }
    }

    pub fn chargers(&self) -> &'a [Charger] {
        &self.fleet.chargers
    }

    pub fn finish(self) -> Sightings {
        let mut settings = self.seen.into_inner();
        settings.sort_by(|a, b| a.target.cmp(&b.target));
        Sightings {
            settings,
            generation: self.options.generation,
        }
    }

    /// Records sightings without a device, since reading the serial number would cost another
    /// request. The gate asks for it only if a setting has changed.
    fn saw(&self, charger: &Charger, settings: Vec<Setting>, schedules: Vec<Schedule>) {
        self.seen.lock().extend(
            Guarded {
                settings,
                schedules,
            }
            .sightings(&charger.name, None),
        );
    }

    /// Asks the named charger, or all of them at once.
    pub fn each<T: Send>(
        &self,
        name: Option<&str>,
        ask: impl Fn(&'a Charger) -> T + Sync,
    ) -> Result<Vec<(String, T)>, InputError> {
        let chargers = self.fleet.select(name)?;
        Ok(chargers
            .iter()
            .map(|charger| charger.name.clone())
            .zip(at_once(&chargers, ask))
            .collect())
    }

    /// Runs a read tool. The result has each charger's answer under its name, or its error if it
    /// failed.
    pub fn tool(self, Call { tool, args, .. }: &Call) -> Result<Reading, InputError> {
        if tool == tools::GET_SUMMARY {
            let summary = self.summary(&parse(args)?)?;
            return Ok(Reading {
                is_error: summary.coverage.values().all(Coverage::is_unread),
                ..json!(summary).into()
            });
        } else if tool == tools::PLAN_CHARGING {
            cheapest::ready_by(&self.fleet.household, &parse(args)?)?;
        }
        let answers = self.each(args.get("charger").and_then(Value::as_str), |charger| {
            self.answer(charger, tool, args)
        })?;
        let is_error = answers.iter().all(|(_, answer)| answer.is_err());
        let entries = answers.into_iter().map(|(name, answer)| {
            (
                name,
                answer.unwrap_or_else(|error| json!({"error": error.to_string()})),
            )
        });
        Ok(Reading {
            value: entries.collect(),
            text: None,
            is_error,
            sightings: self.finish(),
        })
    }

    fn answer(&self, charger: &'a Charger, tool: &str, args: &Args) -> Result<Value, ReadError> {
        let element = args.get("element").and_then(Value::as_str);
        Ok(match tool {
            tools::GET_STATUS => json!(self.status(charger, element)?),
            tools::GET_SCHEDULE => json!(self.schedule(charger, element)?),
            tools::GET_CONFIGURATION => self.configuration(
                charger,
                parse::<Sections>(args)?.sections.as_deref().unwrap_or(&[]),
            )?,
            tools::GET_HISTORY => self.history(charger)?.describe(
                parse::<Newest>(args)?.limit.unwrap_or(100),
                self.fleet.household.zone,
            ),
            tools::PLAN_CHARGING => cheapest::describe_plan(
                Planner::new(self.fleet, self.context, self.options),
                charger,
                &parse(args)?,
            )?,
            other => {
                return Err(InputError::from(format!("{other} is not a charger's read")).into());
            }
        })
    }

    pub fn status(
        &self,
        charger: &Charger,
        element: Option<&str>,
    ) -> Result<ChargerStatus, ReadError> {
        let (driver, options) = (&*charger.driver, self.options);
        let all = driver.connectors(options)?;
        let connectors = connectors(&all, |each| &each.connector, element)?
            .into_iter()
            .cloned()
            .collect();
        let (mut power, unit) = (driver.power(options)?, driver.unit(options.recalling())?);
        // A single-phase unit may report three per-phase figures too, so they are dropped.
        if unit.phases != 3 {
            (power.total_current_by_phase_a, power.grid_by_phase) = (None, None);
        }
        if unit.age.is_none() {
            self.saw(charger, unit.settings(), Vec::new());
        }
        let governor = if unit.role == Role::Slave {
            self.master()
        } else {
            Some(unit.clone())
        };
        let age = unit
            .age
            .max(governor.as_ref().and_then(|governor| governor.age));
        let unknown = "This is an SPL slave, and the master that holds its limit is not set up or does not answer.";
        let limits = StatusLimits {
            home_limit: governor.as_ref().map(|governor| governor.limit),
            charger_max: unit.max_power,
            current_limit_a: unit.current,
            age_seconds: age.map_or(0, |age| age.as_secs()),
            note: if governor.is_none() {
                Some(unknown.into())
            } else {
                None
            },
        };
        Ok(ChargerStatus {
            connectors,
            power,
            limits,
        })
    }

    fn master(&self) -> Option<Unit> {
        let mut units = self
            .fleet
            .chargers
            .iter()
            .filter_map(|other| other.driver.unit(self.options.recalling()).ok());
        units.find(|unit| unit.role == Role::Master)
    }

    pub fn schedule(
        &self,
        charger: &Charger,
        element: Option<&str>,
    ) -> Result<ScheduleListing, ReadError> {
        let schedules = charger.driver.schedules(self.options)?;
        self.saw(charger, Vec::new(), schedules.clone());
        let zone = zone_of(
            &self.fleet.household,
            || charger.driver.serial(self.options.recalling()).ok(),
            &schedules,
        );
        Ok(ScheduleListing::of(
            &connectors(&schedules, |each| &each.connector, element)?,
            zone,
        ))
    }

    fn configuration(&self, charger: &Charger, wanted: &[Section]) -> Result<Value, DeviceError> {
        let mut sections = Args::new();
        for section in Section::ALL
            .into_iter()
            .filter(|section| wanted.is_empty() || wanted.contains(section))
        {
            let shown =
                match charger
                    .driver
                    .section(section, self.fleet.household.zone, self.options)
                {
                    Ok(SectionReading {
                        shown,
                        settings,
                        schedules,
                    }) => {
                        self.saw(charger, settings, schedules);
                        shown
                    }
                    // If the charger is unreachable for the first section, give up, or every
                    // section would wait for its own time-out.
                    Err(error) if sections.is_empty() && error.is_unreachable() => {
                        return Err(error);
                    }
                    Err(error) => json!({"error": error.message}),
                };
            sections.insert(section.to_string(), shown);
        }
        Ok(sections.into())
    }

    /// Reads the charger's history, which also saves its rows in the ledger.
    pub fn history(&self, charger: &Charger) -> Result<ChargingHistory, DeviceError> {
        ChargingHistory::read(&self.fleet.household.ledger, charger, self.options)
    }

    /// The settings that the forecast needs. Any that this round has just read are not read again.
    pub fn outlook(&self, charger: &'a Charger) -> Result<Outlook, PlanError> {
        Outlook::read(
            Planner::new(self.fleet, self.context, self.options.recalling()),
            charger,
        )
    }

    pub fn summary(&self, args: &Summarize) -> Result<Summary, InputError> {
        Summary::read(self.fleet, args, self.options)
    }

    pub fn survey(&self, charger: &Charger, part: SurveyPart) -> Result<(), DeviceError> {
        let (driver, options) = (&*charger.driver, self.options);
        match part {
            SurveyPart::Unit => self.saw(charger, driver.unit(options)?.settings(), Vec::new()),
            SurveyPart::Solar => self.saw(
                charger,
                Vec::from_iter(driver.solar(options)?.map(Setting::from)),
                Vec::new(),
            ),
            SurveyPart::Leds => self.saw(
                charger,
                vec![driver.setting(Setting::Leds(0), options)?.0],
                Vec::new(),
            ),
            SurveyPart::Schedules => self.saw(charger, Vec::new(), driver.schedules(options)?),
        }
        Ok(())
    }
}
