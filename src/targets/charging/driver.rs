//! What the code for one make of charger must do. It translates, and judges nothing.

use serde_json::Value;

use super::{
    ConnectorStatus, ReadOptions,
    energy::SessionRow,
    schedule::Task,
    setting::Setting,
    snapshot::{ClockReading, ConnectorSettings, Schedule, Snapshot, SolarMode, Unit, ZoneRule},
    status::PowerFlow,
    tools::Section,
    word::Word,
};
use crate::{
    base::{
        calendar::{Deadline, Zone},
        error::{InputError, TargetError},
        units::{Amps, Watts},
    },
    gate::{Permit, PlanError, Sent},
    model::{Args, Request},
};

pub struct Charger {
    pub name: String,
    pub driver: Box<dyn Driver>,
}

/// Reads that need the same reply share one request, as long as they are given the same options.
pub trait Driver: Send + Sync {
    fn serial(&self, options: ReadOptions) -> Result<Word, DeviceError>;

    fn unit(&self, options: ReadOptions) -> Result<Unit, DeviceError>;

    /// `None` if the charger has no solar module.
    fn solar(&self, options: ReadOptions) -> Result<Option<SolarMode>, DeviceError>;

    fn schedules(&self, options: ReadOptions) -> Result<Vec<Schedule>, DeviceError>;

    /// The schedules together with the connectors' limits. It fails if something that a verdict
    /// needs is missing.
    fn connector_settings(
        &self,
        options: ReadOptions,
    ) -> Result<Vec<ConnectorSettings>, DeviceError>;

    /// Reads the present value of the setting of the same kind as `like`, with any figures that are
    /// worth showing beside it.
    fn setting(&self, like: Setting, options: ReadOptions) -> Result<(Setting, Args), DeviceError>;

    fn connectors(&self, options: ReadOptions) -> Result<Vec<ConnectorStatus>, DeviceError>;

    fn power(&self, options: ReadOptions) -> Result<PowerFlow, DeviceError>;

    fn clock(&self, options: ReadOptions) -> Result<ClockReading, DeviceError>;

    /// `None` if the charger does not show its zone.
    fn zone_rule(&self, options: ReadOptions) -> Result<Option<ZoneRule>, DeviceError>;

    fn history(&self, options: ReadOptions) -> Result<Ring, DeviceError>;

    /// Whether a history row's `started_by` or `ended_by` names the schedule, and not the car or a
    /// person.
    fn is_scheduler(&self, source: &str) -> bool;

    /// One section of `get_configuration`, with times in `zone`.
    fn section(
        &self,
        section: Section,
        zone: Zone,
        options: ReadOptions,
    ) -> Result<SectionReading, DeviceError>;

    /// The charger's replies, without anything that could identify the owner, for a bug report.
    fn record(&self, options: ReadOptions) -> Args;

    /// The requests that make an edit, each with the state that it would leave. This contacts
    /// nothing.
    fn stages(&self, before: &Snapshot, edit: &Edit) -> Result<Vec<Stage>, InputError>;

    fn send(&self, permit: Permit, deadline: Deadline) -> Sent;
}

/// One thing to change, in terms that hold for any make.
#[derive(Clone, Debug)]
pub enum Edit {
    Set(Setting),
    AddTask {
        connector: Word,
        task: Task,
    },
    RemoveTask {
        connector: Word,
        id: u32,
    },
    /// Sets the clock to this Unix time. `None` means this machine's time at the moment of sending.
    SetClock(Option<u32>),
    SetZone(ZoneRule),
    Command {
        connector: Word,
        command: SessionCommand,
    },
}

#[derive(Clone, Copy, Debug)]
pub enum SessionCommand {
    Start,
    Stop,
    Limit(Amps),
}

/// A request, and the snapshot of the charger after it. The driver reports no effects: they are
/// derived by comparing snapshots (invariant 4).
pub struct Stage {
    pub request: Request,
    pub after: Snapshot,
}

/// The past sessions that a charger still keeps in its ring buffer.
pub struct Ring {
    pub serial: Word,
    /// `None` for each row that cannot be read.
    pub rows: Vec<Option<SessionRow>>,
    /// What the hardware can give, if it says.
    pub most_power: Option<Watts>,
}

pub struct SectionReading {
    pub shown: Value,
    /// The guarded settings that it shows.
    pub settings: Vec<Setting>,
    pub schedules: Vec<Schedule>,
}

/// A read that failed. The message begins with the charger's name, and holds no address.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct DeviceError {
    pub message: String,
    pub trouble: Trouble,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trouble {
    /// This is also how macOS shows that a program may not use the local network.
    NoRoute,
    NoAnswer,
    /// A charger answered, and not as any known firmware does.
    UnknownFirmware,
    Other,
}

impl DeviceError {
    pub fn is_unreachable(&self) -> bool {
        matches!(self.trouble, Trouble::NoRoute | Trouble::NoAnswer)
    }
}

impl From<DeviceError> for TargetError {
    fn from(error: DeviceError) -> Self {
        error.message.into()
    }
}

impl From<DeviceError> for PlanError {
    fn from(error: DeviceError) -> Self {
        Self::Unreadable(error.message)
    }
}

/// Asks several chargers at the same time, since each takes about a second.
pub fn at_once<'a, T: Send>(
    chargers: &[&'a Charger],
    ask: impl Fn(&'a Charger) -> T + Sync,
) -> Vec<T> {
    if let [only] = chargers {
        return vec![ask(only)];
    }
    std::thread::scope(|scope| {
        let threads: Vec<_> = chargers
            .iter()
            .map(|charger| scope.spawn(|| ask(charger)))
            .collect();
        threads
            .into_iter()
            .map(|thread| {
                thread
                    .join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            })
            .collect()
    })
}
