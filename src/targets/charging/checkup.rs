//! What `doctor` and `init` ask of the chargers.

use std::time::Duration;

use super::{
    Charger, ChargerStatus, DeviceError, Dial, Fleet, Household, ReadOptions, SetupAdvice,
    bounds::Bounds,
    clock::{LARGE_CORRECTION_SECONDS, NOTICEABLE_DRIFT_SECONDS, both_times},
    driver::{Trouble, at_once},
    setting::Setting,
    snapshot::{Role, Snapshot},
    status::StatusLimits,
    supply::{Member, Supply},
    tools::{ADD_SCHEDULE, EXTRA_COST, SITE_TOTAL},
    words::energy,
    zone::{ChargerZone, DOUBT, DOUBT_FIX, zone_of},
};
use crate::{
    base::{calendar::Deadline, error::TargetError},
    model::{Decision, Diagnosis, Operation},
    policy::Policy,
};

const MACOS: &str = "On macOS, the program that starts Interlock, be it a terminal or an MCP client, must be allowed under \
    System Settings > Privacy & Security > Local Network, or it gets \"no route to host\".";

const RECORD: &str = "run `interlock doctor --record`, which saves the charger's replies without what could \
    identify you, and send that file with a bug report";

pub fn finding_advice(advice: SetupAdvice) -> String {
    format!(
        "To find the charger's address, look in your router's list of devices for a MAC address that starts \
        {} (it ignores ping). Give it a DHCP reservation there, so that the address stays the same.",
        advice.mac_prefixes
    )
}

/// Makes every read that any tool needs, so that firmware on which a later write would fail is
/// found by the check.
fn read_everything(charger: &Charger, options: ReadOptions) -> Result<ChargerStatus, DeviceError> {
    let (driver, Member { unit, .. }) = (&*charger.driver, Member::read(charger, options)?);
    driver.solar(options)?;
    driver.connector_settings(options)?;
    driver.clock(options)?;
    let power = driver.power(options)?;
    driver.history(options)?;
    let connectors = driver.connectors(options)?;
    driver.setting(Setting::Leds(0), options)?;
    let home_limit = if unit.role == Role::Slave {
        None
    } else {
        Some(unit.limit)
    };
    let limits = StatusLimits {
        home_limit,
        charger_max: unit.max_power,
        current_limit_a: unit.current,
        age_seconds: 0,
        note: None,
    };
    Ok(ChargerStatus {
        connectors,
        power,
        limits,
    })
}

/// Tests a charger that is not in the settings yet. It writes nothing, and an error says what to
/// try.
pub fn try_out(charger: &Charger, advice: SetupAdvice) -> Result<ChargerStatus, TargetError> {
    read_everything(
        charger,
        ReadOptions::fresh(Deadline::after(Duration::from_secs(30))),
    )
    .map_err(|error| match error.trouble {
        Trouble::UnknownFirmware => format!("{error}\nKeep the charger, and then {RECORD}.").into(),
        _ => format!("{error}\n{}", finding_advice(advice)).into(),
    })
}

pub fn checkup(fleet: &Fleet, policy: Option<&Policy>, options: ReadOptions) -> Vec<Diagnosis> {
    let (supply, chargers) = (
        Supply::read(&fleet.chargers, options),
        Vec::from_iter(&fleet.chargers),
    );
    let examined = at_once(&chargers, |charger| {
        examine(&fleet.household, charger, policy, options)
    });
    let (mut findings, all_answer) = (Vec::new(), examined.iter().all(Result::is_ok));
    for (Charger { name, .. }, examined) in chargers.iter().zip(examined) {
        findings.extend(examined.unwrap_or_else(|error| vec![unread(name, &error, fleet.advice)]));
    }
    findings.extend(fleet.broker.as_ref().map(|broker| match broker.check() {
        Ok(()) => Diagnosis::Ok("MQTT: the broker takes the login".into()),
        Err(why) => Diagnosis::problem(
            format!("MQTT: the broker cannot be used: {why}"),
            "check [mqtt] in config.toml, and that the broker is running",
        ),
    }));
    if cfg!(target_os = "macos") && !chargers.is_empty() {
        findings.push(Diagnosis::Note(MACOS.into()));
    }
    if supply.members.len() + supply.silent.len() < chargers.len() {
        findings.push(Diagnosis::warning(
            "two of the chargers' names stand for one device",
            "list each charger once in the settings",
        ));
    }
    if let Some(fault) = supply.fault() {
        findings.push(Diagnosis::problem(
            "SPL: the set-up is broken, so the household limit cannot be set",
            fault,
        ));
    } else if let Some(sum) = supply.independence(None) {
        findings.push(Diagnosis::warning(
            format!("SPL: {sum}"),
            "if they share one supply, make one the SPL master and the others its slaves",
        ));
    } else if supply.members.len() > 1 && all_answer {
        findings.push(Diagnosis::Ok("SPL: the chargers share one limit".into()));
    }
    findings.extend(policy.and_then(|policy| of_cost_limit(&fleet.household, policy)));
    let total = supply.total(None);
    if let Some(most) = policy
        .and_then(|policy| policy.state_maximum(SITE_TOTAL))
        .filter(|most| total > *most)
    {
        findings.push(Diagnosis::warning(
            format!("the household limits allow {total} W together, above the policy's {most} W"),
            "lower a limit with set_home_power_limit or, if the contract has changed, run `interlock init`",
        ));
    }
    findings
}

/// Whether the policy and the prices go together: each is of little use to the guard without the other.
fn of_cost_limit(household: &Household, policy: &Policy) -> Option<Diagnosis> {
    let adding = policy.allowance(&Operation::named(ADD_SCHEDULE), &policy.named_targets());
    let is_limited = policy.state_range(EXTRA_COST).1.is_some();
    match household.has_prices() {
        true if !is_limited && adding.confirm < Decision::Person => Some(Diagnosis::warning(
            "policy: there are prices, and nothing limits what a change may add to the bill",
            format!(
                "run `interlock init`, which adds [limits.{EXTRA_COST}] in place of the fixed night hours"
            ),
        )),
        false if is_limited => Some(Diagnosis::warning(
            "policy: it limits the extra cost and there are no prices, so every new hour needs a person",
            "add a tariff to config.toml, or import prices with `interlock tariff import`",
        )),
        _ => None,
    }
}

fn unread(name: &str, error: &DeviceError, advice: SetupAdvice) -> Diagnosis {
    let fix = match error.trouble {
        Trouble::UnknownFirmware => RECORD.into(),
        Trouble::NoRoute => format!("check that this machine is on the charger's network. {MACOS}"),
        Trouble::NoAnswer | Trouble::Other => format!(
            "find it in the router's list (known MACs start {}), give it a DHCP reservation, and run `interlock init --charger {name}=HOST`. {MACOS}",
            advice.mac_prefixes
        ),
    };
    Diagnosis::problem(error, fix)
}

fn examine(
    household: &Household,
    charger: &Charger,
    policy: Option<&Policy>,
    options: ReadOptions,
) -> Result<Vec<Diagnosis>, DeviceError> {
    let (name, driver, status) = (
        &charger.name,
        &*charger.driver,
        read_everything(charger, options)?,
    );
    let mut findings = vec![Diagnosis::Ok(format!(
        "{name}: {}",
        driver.unit(options)?.description
    ))];
    findings.extend(status.connectors.iter().filter_map(|each| {
        Some(Diagnosis::problem(
            format!("{name}: {}: {}", each.connector, each.fault()?),
            "stop using the connector, and call an electrician or the vendor",
        ))
    }));
    findings.push(of_clock(
        household,
        name,
        driver.clock(options)?.ahead_seconds,
    ));
    findings.push(match zone_of(household, || driver.serial(options).ok(), &driver.schedules(options)?) {
        ChargerZone::Households => Diagnosis::Ok(format!("{name}: its time zone agrees with the household's")),
        ChargerZone::Unseen => Diagnosis::Note(format!(
            "{name}: its time zone was not checked, since it shows only in a window that opens today"
        )),
        ChargerZone::Doubtful => Diagnosis::problem(format!("{name}: {DOUBT}"), DOUBT_FIX),
ChargerZone::Wrong(wrong) => Diagnosis::problem(format!("{name}: {}", wrong.finding()), wrong.fix()),
    });
    findings.extend(
        policy
            .map(|policy| of_need(household, charger, policy, options))
            .transpose()?
            .flatten(),
    );
    // Warn of a setting that is already above the policy's maximum, since a policy limits only
    // changes.
    for Dial {
        tool,
        argument,
        label,
        unit,
        current,
        ..
    } in Dial::read(charger, options)?
    {
        let most =
            policy.and_then(|policy| policy.hard_bounds(&Operation::named(tool), argument).1);
        if let Some((current, most)) = current.zip(most).filter(|(current, most)| current > most) {
            findings.push(Diagnosis::warning(
                format!("{name}: the {label} is {current} {unit}, above the policy's maximum of {most} {unit}"),
                format!("ask the agent to lower it, or run `interlock call {tool} {argument}={most}`; if the maximum is wrong, run `interlock init`"),
            ));
        }
    }
    Ok(findings)
}

/// A warning if even a whole night cannot give the car its need. The routine or a figure is then
/// wrong, and most changes would wait for a person.
fn of_need(
    household: &Household,
    charger: &Charger,
    policy: &Policy,
    options: ReadOptions,
) -> Result<Option<Diagnosis>, DeviceError> {
    let (member, bounds) = (
        Member::read(charger, options)?,
        Bounds::of([policy].into_iter()),
    );
    let (Some(need), true) = (
        bounds.need_kwh,
        bounds.guards_night && member.unit.role != Role::Slave,
    ) else {
        return Ok(None);
    };
    let snapshot = Snapshot::read(household, &member, member.unit.limit, options)?;
    let outlets = snapshot.outlets(household, bounds, household.now());
    let powers = outlets
        .iter()
        .map(|(_, outlet)| outlet)
        .filter(|outlet| outlet.power >= outlet.least);
    let (power, house) = (
        powers.map(|outlet| outlet.power).max().unwrap_or_default(),
        household.house,
    );
    let most = f64::from(power.0) * f64::from(house.night.length()) / 60_000.0;
    Ok((most < need).then(|| {
        Diagnosis::warning(
            format!(
                "{}: the whole night of {} gives the car {}, with the house taking {}; you need {need}",
                charger.name, house.night, energy(most), house.allowance_w
            ),
            "check those figures with `interlock init`, or raise the charger's limits",
        )
    }))
}

fn of_clock(household: &Household, name: &str, ahead_seconds: i64) -> Diagnosis {
    let (drift, command) = (
        format!("{name}: clock drift {ahead_seconds} s"),
        format!("`interlock call set_device_time \"charger={name}\"`"),
    );
    if ahead_seconds.abs() <= NOTICEABLE_DRIFT_SECONDS {
        Diagnosis::Ok(drift)
    } else if ahead_seconds.abs() <= LARGE_CORRECTION_SECONDS {
        Diagnosis::warning(
            format!("{drift}, which moves every window"),
            format!("ask the agent to correct the clock, or {command}"),
        )
    } else {
        let times = both_times(household, ahead_seconds);
        Diagnosis::warning(
            format!("{drift}, which moves every window. {times}"),
            format!("correct this machine's clock or, if it is right, {command}"),
        )
    }
}
