//! A car that charges when the schedule, the limits and the sun let it.

use super::{SimConnector, State};
use crate::base::calendar::{Span, Timestamp};

const RING: usize = 100;

#[derive(Clone, Debug, Default)]
pub struct Car {
    pub is_plugged_in: bool,
    /// The energy that the car still needs, in watt-seconds.
    wants: u64,
    pub power: u64,
    pub sessions: u64,
    /// A start or stop by command, which outranks the schedule until the car is unplugged.
    pub commanded: Option<bool>,
    /// The car has asked for a break, and the session stays open.
    pub is_paused: bool,
    pub session_milliamps: Option<u64>,
    meter_watt_seconds: u64,
    /// The charger's time and meter at the start of the running session.
    running: Option<(i64, u64)>,
}

impl Car {
    pub fn plug_in(&mut self, wants_wh: u64) {
        (self.is_plugged_in, self.wants) = (true, wants_wh * 3600);
    }

    pub fn unplug(&mut self) {
        (self.is_plugged_in, self.commanded) = (false, None);
    }

    pub fn state_code(&self) -> u64 {
        match (self.is_plugged_in, self.power, self.wants) {
            (false, ..) => 1,
            _ if self.is_paused => 7,
            (_, 1.., _) => 6,
            (_, _, 0) => 8,
            _ => 4,
        }
    }
}

impl State {
    /// Simulates the past month, in which the car came home most evenings. It ends now, with the
    /// car plugged in.
    pub fn live_a_month(&mut self) {
        let end = self.now;
        self.now = end - Span::DAY.times(30);
        for day in 0..29_u64 {
            let evening = self.zone.start_of(self.zone.local(self.now).date())
                + Span::MINUTE.times(19 * 60 + (day * 47 % 180) as i64);
            self.run_until(evening);
            if day % 7 != 5 {
                for connector in &mut self.connectors {
                    connector.user = if day % 3 == 0 { "04A1B2C3" } else { "" }.into();
                    connector.car.plug_in(6000 + day * 3700 % 17_000);
                }
            }
            self.run_until(evening + Span::HOUR.times(12));
            self.connectors
                .iter_mut()
                .for_each(|connector| connector.car.unplug());
        }
        self.run_until(end - Span::MINUTE.times(40));
        self.connectors
            .iter_mut()
            .for_each(|connector| connector.car.plug_in(38_000));
        self.run_until(end);
    }

    pub(super) fn run_until(&mut self, until: Timestamp) {
        loop {
            self.set_power();
            if self.now >= until {
                self.now = until;
                return;
            }
            let is_idle = self
                .connectors
                .iter()
                .all(|connector| !connector.car.is_plugged_in);
            let next = if is_idle {
                until
            } else {
                until.min(self.now + Span::MINUTE)
            };
            let seconds = next.seconds().abs_diff(self.now.seconds());
            for SimConnector { car, .. } in &mut self.connectors {
                let energy = (car.power * seconds).min(car.wants);
                (car.wants, car.meter_watt_seconds) =
                    (car.wants - energy, car.meter_watt_seconds + energy);
            }
            self.now = next;
        }
    }

    /// Sets each car's power from its schedule, its limits and what the house leaves over, and adds
    /// a history row for each session that ends.
    fn set_power(&mut self) {
        let limit = if self.spl_mode == 0 {
            self.limit_power
        } else {
            self.spl_limit_power
        };
        let (per_amp, localtime) = (self.watts_per_amp(), self.localtime());
        let local = self.zone.local(Timestamp::from_seconds(localtime));
        let sun = if (11..16).contains(&local.hour()) {
            1600
        } else {
            0
        };
        let mut spare = if self.solar_enabled {
            sun
        } else {
            limit.saturating_sub(self.house_power)
        };
        let mut finished = Vec::new();
        for connector in &mut self.connectors {
            let scheduled = connector.cap_at(local);
            let SimConnector {
                car,
                name,
                user,
                tasks,
                ..
            } = connector;
            let cap = if car.is_plugged_in && car.wants > 0 && !car.is_paused {
                car.commanded
                    .map_or(scheduled, |started| started.then_some(u64::MAX))
            } else {
                None
            };
            let by_current = car
                .session_milliamps
                .unwrap_or(u64::MAX)
                .min(self.ampacity * 1000)
                * per_amp
                / 1000;
            car.power = cap
                .map(|cap| cap.min(spare).min(by_current))
                .filter(|power| *power >= 6 * per_amp)
                .unwrap_or(0);
            spare -= car.power;
            let meter = car.meter_watt_seconds / 3600;
            match (car.running, car.power) {
                (None, 1..) => {
                    (car.running, car.sessions) = (Some((localtime, meter)), car.sessions + 1)
                }
                (Some((start, from)), 0) => {
                    let (by, energy) = (
                        if tasks.is_empty() { "evsm" } else { "schedman" },
                        meter - from,
                    );
                    finished.push(format!("{start},1,1,{name},1,6000,{start},{user},{by},{from},{localtime},{user},evsm,{meter},{energy},{energy},0,0"));
                    car.running = None;
                }
                _ => {}
            }
        }
        for row in finished {
            match self.history.get_mut(self.rows_written % RING) {
                Some(oldest) if self.rows_written >= RING => *oldest = row,
                _ => self.history.push(row),
            }
            self.rows_written += 1;
        }
    }
}
