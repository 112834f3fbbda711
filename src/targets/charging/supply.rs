//! Which household limit governs which charger. In an SPL group it is the master's.

use super::{
    Charger, DeviceError, Fleet, ReadOptions, Watts, at_once,
    link::Cause,
    setting::Setting,
    wire::{self, Cfg, Role},
};
use crate::{
    base::text::list,
    gate::PlanError,
    model::{Sighting, StateMove},
};

pub const SITE_TOTAL: &str = "siteTotalW";

/// One charger's place in the supply.
#[derive(Clone)]
pub struct Member<'a> {
    pub charger: &'a Charger,
    pub device: wire::Device,
    pub role: Role,
    /// What it sets for itself or, as a master, for its group. A slave's own is not in force.
    pub limit: Watts,
}

/// The settings of a module that not every unit has. `is_fitted` is what the unit says, and one that says no is not asked.
pub fn module<T>(
    is_fitted: Option<bool>,
    ask: impl FnOnce() -> Result<Cfg<T>, DeviceError>,
) -> Result<Option<T>, DeviceError> {
    if is_fitted == Some(false) {
        return Ok(None);
    }
    match ask() {
        Ok(Cfg { cfg }) => Ok(Some(cfg)),
        Err(DeviceError { cause: Cause::Status(404), .. }) if is_fitted.is_none() => Ok(None),
        Err(error) => Err(error),
    }
}

impl<'a> Member<'a> {
    pub fn read(charger: &'a Charger, options: ReadOptions) -> Result<Self, DeviceError> {
        let device: wire::Device = charger.get(options)?;
        let role =
            module::<wire::Spl>(device.spl, || charger.get(options))?.map_or(Role::Independent, |spl| spl.spl_mode);
        let limit = match role {
            Role::Master => charger.get::<Cfg<wire::GroupLimit>>(options)?.cfg.spl_limit_power,
            // After a change of the limit, it is the modulator that was read again.
            _ if options.is_from_memory() && charger.has_newer::<Cfg<wire::Modulator>, wire::Device>() => {
                charger.get::<Cfg<wire::Modulator>>(options)?.cfg.limit_power
            }
            _ => device.limit_power,
        };
        Ok(Self { charger, device, role, limit })
    }

    /// A slave's own limit is not in force, so it is not guarded.
    pub fn sightings(&self) -> Vec<Sighting> {
        if self.role == Role::Slave { Vec::new() } else { Setting::HomeLimit(self.limit).sightings(self.charger) }
    }

    /// The setting that would give this member's group a limit.
    pub fn limit_setting(&self, limit: Watts) -> Setting {
        if self.role == Role::Master { Setting::GroupLimit(limit) } else { Setting::HomeLimit(limit) }
    }
}

pub struct Supply<'a> {
    /// Each device once, whatever its names.
    pub members: Vec<Member<'a>>,
    pub silent: Vec<(&'a Charger, DeviceError)>,
}

impl Fleet {
    pub fn supply(&self, options: ReadOptions) -> Supply<'_> {
        let chargers: Vec<&Charger> = self.chargers.iter().collect();
        let mut supply = Supply { members: Vec::new(), silent: Vec::new() };
        for (charger, member) in chargers.iter().zip(at_once(&chargers, |charger| Member::read(charger, options))) {
            match member {
                Ok(member) if supply.members.iter().any(|known| known.device.serial == member.device.serial) => {}
                Ok(member) => supply.members.push(member),
                Err(error) => supply.silent.push((charger, error)),
            }
        }
        supply
    }

    /// A charger that was only not read lately must not pass for one that does not answer.
    pub fn supply_for_plan(&self, options: ReadOptions) -> Result<Supply<'_>, DeviceError> {
        let supply = self.supply(options);
        match supply.silent.first() {
            Some((_, error)) if options.is_from_memory() => Err(error.clone()),
            _ => Ok(supply),
        }
    }

    /// The member whose limit governs this one. Only a slave needs the other chargers asked.
    pub fn governor_of<'a>(&'a self, member: &Member<'a>, options: ReadOptions) -> Result<Member<'a>, PlanError> {
        match member.role {
            Role::Slave => self.supply_for_plan(options)?.governor_of(member),
            _ => Ok(member.clone()),
        }
    }
}

impl<'a> Supply<'a> {
    fn with_role(&self, role: Role) -> Vec<&Member<'a>> {
        self.members.iter().filter(|member| member.role == role).collect()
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
            (0, 1..) => Some(format!("{} is an SPL slave, and no master answers. {}", names(&slaves), self.silence())),
            _ => None,
        }
    }

    fn silence(&self) -> String {
        self.silent.iter().map(|(_, error)| error.to_string()).collect::<Vec<_>>().join(" ")
    }

    pub fn governor_of(&self, member: &Member<'a>) -> Result<Member<'a>, PlanError> {
        if let Some(fault) = self.fault() {
            return Err(PlanError::Refused(format!(
                "The SPL set-up is broken, so a write would not do what it says: {fault}"
            )));
        }
        let master = self.members.iter().find(|other| member.role == Role::Slave && other.role == Role::Master);
        Ok(master.unwrap_or(member).clone())
    }

    /// The governor, and the slaves that follow it.
    pub fn group_of(&self, governor: &Member<'a>) -> Vec<Member<'a>> {
        let slaves = self.members.iter().filter(|member| governor.role == Role::Master && member.role == Role::Slave);
        [governor].into_iter().chain(slaves).cloned().collect()
    }

    /// Each limit that is in force, with `governor`'s at `limit`.
    fn limits(&self, governor: &Member, limit: Watts) -> Vec<(&str, Watts)> {
        let governors = self.members.iter().filter(|member| member.role != Role::Slave);
        governors
            .map(|member| {
                (
                    member.charger.name.as_str(),
                    if member.device.serial == governor.device.serial { limit } else { member.limit },
                )
            })
            .collect()
    }

    fn total(&self, governor: &Member, limit: Watts) -> u64 {
        self.limits(governor, limit).iter().map(|(_, limit)| u64::from(limit.0)).sum()
    }

    pub fn site_total(&self, governor: &Member, from: Watts, to: Watts) -> StateMove {
        let incomplete = (!self.silent.is_empty()).then(|| self.silence());
        StateMove {
            name: SITE_TOTAL.into(),
            before: self.total(governor, from) as f64,
            after: self.total(governor, to) as f64,
            incomplete,
        }
    }

    pub fn independence(&self, governor: &Member, limit: Watts) -> Option<String> {
        let limits = self.limits(governor, limit);
        (limits.len() > 1).then(|| {
            let each = list(limits.iter().map(|(name, limit)| format!("{name} {limit}")));
            format!(
                "These chargers are independent and do not know of each other ({each}): together they can draw {} W.",
                self.total(governor, limit)
            )
        })
    }

    pub fn warnings(&self, governor: &Member, limit: Watts) -> Vec<String> {
        let silent = self
            .silent
            .iter()
            .map(|(charger, _)| format!("{} does not answer, so what it can draw as well is not known.", charger.name));
        self.independence(governor, limit).into_iter().chain(silent).collect()
    }
}
