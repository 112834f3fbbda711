//! Plans that set the charger's clock and zone. Moving either moves every window.

use serde_json::{Value, json};

use super::{
    Charger, DeviceError, Fleet, ReadOptions,
    link::{Cause, Dated},
    plan::{arguments, blank, effect},
    send::{Expect, step},
    setting::request,
    tools::{self, SetTime},
    wire,
};
use crate::{
    base::{
        calendar::{Span, Timestamp, Zone},
        text::{counted, quote},
    },
    gate::{PlanError, Planned},
    model::{Call, Doubt, Reason, SettingChange, members},
};

/// A request takes most of a second, and the clock counts whole ones.
pub const TOLERANCE_SECONDS: i64 = 5;

/// Past this, a window starts noticeably early or late.
pub const NOTICEABLE_DRIFT_SECONDS: i64 = 60;

/// Clocks do not drift this far apart. One of the two was reset, and it may be this machine's.
pub const LARGE_CORRECTION_SECONDS: i64 = 15 * 60;

/// The charger's time now, and how many seconds it is ahead of this machine.
pub fn drift(charger: &Charger, options: ReadOptions) -> Result<(Timestamp, i64), DeviceError> {
    let Dated { reply: wire::LocalTime { localtime }, received, age } = charger.get_dated(options)?;
    let since = Span::seconds(age.map_or(0, |age| age.as_secs() as i64));
    Ok((localtime + since, localtime.seconds() - received.seconds()))
}

impl Fleet {
    /// "The charger says that it is …, and this machine that it is …"
    pub(super) fn both_times(&self, ahead_seconds: i64) -> String {
        let now = self.clock.now();
        let [theirs, ours] = [now + Span::seconds(ahead_seconds), now].map(|at| self.zone.display(at));
        format!("The charger says that it is {theirs}, and this machine that it is {ours}.")
    }

    pub(super) fn drift_warning(&self, seconds: i64) -> Option<String> {
        if seconds.abs() > LARGE_CORRECTION_SECONDS {
            let times = self.both_times(seconds);
            return Some(format!(
                "{times} If the charger's clock is the wrong one, that moves every window; set_device_time corrects it."
            ));
        }
        let minutes = counted((seconds.abs() + 30) / 60, "minute");
        (seconds.abs() > NOTICEABLE_DRIFT_SECONDS).then(|| {
            format!(
                "The charger's clock is about {minutes} off, which moves every window; set_device_time corrects it."
            )
        })
    }
}

/// `None` if this firmware does not show its zone, which no report has yet confirmed that any does.
pub fn zone(charger: &Charger, options: ReadOptions) -> Result<Option<Value>, DeviceError> {
    let reply = match charger.get_any(wire::ZONE_PATH, options) {
        Err(error) if matches!(error.cause, Cause::Transport(_) | Cause::Forgotten) => return Err(error),
        reply => reply.unwrap_or_default(),
    };
    let geoloc = ["/geoloc", "/cfg/geoloc", "/clock/geoloc"].into_iter().find_map(|pointer| reply.pointer(pointer));
    let fields = geoloc.and_then(|geoloc| geoloc.get("timezone")?.as_str().zip(geoloc.get("timezoneCode")?.as_i64()));
    Ok(fields.map(|(rule, code)| json!({"timezone": charger.text(rule), "timezoneCode": code})))
}

fn wanted_zone(args: &SetTime) -> Result<Option<(&str, Value)>, PlanError> {
    let (rule, code) = match (args.timezone.as_deref(), args.timezone_code) {
        (None, None) => return Ok(None),
        (Some(rule), Some(code)) => (rule, code),
        _ => {
            return Err(PlanError::Invalid(
                "the zone needs both `timezone` and `timezoneCode`; give both or neither".into(),
            ));
        }
    };
    if rule.bytes().all(|b| b.is_ascii_graphic())
        && super::zone::Occurrence::under(rule, Timestamp::default()).is_some()
    {
        return Ok(Some((rule, json!({"timezone": rule, "timezoneCode": code}))));
    }
    let example = match rule.parse::<Zone>().ok().and_then(Zone::posix_rule) {
        Some(equivalent) => format!("for that zone, write \"{equivalent}\""),
        None => "write one like \"CET-1CEST,M3.5.0,M10.5.0/3\"".into(),
    };
    Err(PlanError::Invalid(format!("`timezone` must be a POSIX rule, and {} is not; {example}", quote(rule))))
}

impl Fleet {
    pub(super) fn plan_clock(
        &self,
        charger: &Charger,
        call: &Call,
        options: ReadOptions,
    ) -> Result<Planned, PlanError> {
        let args: SetTime = arguments(call)?;
        let wanted_zone = wanted_zone(&args)?;
        let serial = charger.get::<wire::Identity>(options)?.serial;
        let (shown, ahead) = drift(charger, options)?;
        let mut plan = blank(charger, &[tools::GET_CONFIGURATION]);
        let mut change = |setting: &str, from, to| {
            plan.changes.push(SettingChange { target: charger.name.clone(), setting: setting.into(), from, to })
        };

        let wanted = args.epoch_seconds.map(|epoch| Timestamp::from_seconds(epoch.into()));
        let correction = wanted.map_or(ahead, |wanted| shown.seconds() - wanted.seconds()).abs();
        let mut doubts = Vec::new();
        // Judging only the size of this step would let two smaller ones do the same.
        if correction.max(ahead.abs()) > LARGE_CORRECTION_SECONDS {
            let message = format!(
                "This is more than a correction of 15 minutes. {} A machine can start with a wrong clock, so a person must say which is right.",
                self.both_times(ahead)
            );
            doubts.push(Doubt { reason: Reason::new("correction", message), limit: Some(tools::SKEW.into()) });
        }
        if correction > TOLERANCE_SECONDS {
            let to = wanted.map_or_else(|| "this machine's time".into(), |wanted| self.zone.rfc3339(wanted));
            let summary = format!(
                "clock {} -> {}{}",
                self.zone.display_seconds(shown),
                self.zone.display_seconds(wanted.unwrap_or(self.clock.now())),
                if wanted.is_none() { " (this machine's time)" } else { "" }
            );
            let mut request = request("PUT", "/device/localtime", json!({"localtime": args.epoch_seconds}));
            request.now_at = wanted.is_none().then(|| "/localtime".into());
            change("epochSeconds", json!(shown.seconds()), args.epoch_seconds.map_or(json!("now"), Value::from));
            // The drift wobbles between two readings, so it stays out of the step, which must not.
            plan.steps.push(step(
                format!("set the clock to {to}"),
                request,
                &serial,
                Expect::Clock(args.epoch_seconds),
            ));
            plan.summary = summary;
        }

        let old_zone = wanted_zone.is_some().then(|| zone(charger, options)).transpose()?.flatten();
        if let Some((rule, geoloc)) = wanted_zone.filter(|(_, geoloc)| old_zone.as_ref() != Some(geoloc)) {
            let summary = format!("time zone -> {} (code {})", quote(rule), args.timezone_code.unwrap_or_default());
            change("timezone", json!(old_zone), geoloc.clone());
            plan.summary = [plan.summary.as_str(), &summary].join("; ").trim_start_matches("; ").into();
            plan.steps.push(step(
                summary,
                request("PUT", wire::ZONE_PATH, json!({"geoloc": geoloc})),
                &serial,
                Expect::Zone(geoloc),
            ));
            plan.warnings
                .push("Every window moves with the zone, and the charger may offer no way to read it back.".into());
        }

        plan.summary = format!(
            "{}: {}",
            charger.name,
            if plan.steps.is_empty() { "the clock is already as asked" } else { &plan.summary }
        );
        plan.basis = json!([serial, old_zone]);
        let values = tools::values(tools::SET_TIME, call.args.clone(), self.clock.now()).map_err(PlanError::Invalid)?;
        // Measured from the right time: a clock that is wrong already excuses no other wrong time.
        let current = members(json!({"epochSeconds": shown.seconds(), "skewSeconds": 0}));
        Ok(Planned {
            plan,
            effects: vec![effect(tools::SET_TIME, charger, &serial, values, current)],
            doubts,
            ..Planned::default()
        })
    }
}
