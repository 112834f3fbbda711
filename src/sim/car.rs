//! A car that charges when the schedule, the limits and the sun let it.

use super::{Metered, SimConnector, State, household::STEP_SECONDS};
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
    /// The charger's time and meter at the start of the running session, and what started it.
    running: Option<(i64, u64, &'static str)>,
    /// The car was plugged in, and only the schedule kept it from charging.
    was_waiting: bool,
    /// The latest state code, and the charger's time when it changed to that.
    pub(super) last_event: (u64, i64),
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

    pub fn run_until(&mut self, until: Timestamp) {
        loop {
            self.follow_routine();
            let sun_w = self.set_power();
            if self.now >= until {
                self.now = until;
                return;
            }
            let next = until.min(self.next_event());
            let (seconds, mut car_w) = (next.seconds().abs_diff(self.now.seconds()), 0);
            for SimConnector { car, .. } in &mut self.connectors {
                let energy = (car.power * seconds).min(car.wants);
                (car.wants, car.meter_watt_seconds) =
                    (car.wants - energy, car.meter_watt_seconds + energy);
                car_w += car.power;
            }
            if let Some(household) = &mut self.household
                && car_w * seconds > 0
            {
                household.meter.push(Metered {
                    from: self.now,
                    seconds,
                    car_w,
                    house_w: self.house_power,
                    sun_w: sun_w.min(car_w),
                });
            }
            self.now = next;
        }
    }

    /// The next time at which any car's power could change by itself.
    fn next_event(&self) -> Timestamp {
        let (now, localtime) = (self.now.seconds(), self.localtime());
        let until_step = |time: i64| STEP_SECONDS - time.rem_euclid(STEP_SECONDS);
        let mut waits = Vec::from_iter(self.household.as_ref().map(|_| until_step(now)));
        for connector in self.connectors.iter().filter(|each| each.car.is_plugged_in) {
            let local = self.zone.local(Timestamp::from_seconds(localtime));
            waits.push(until_step(localtime));
            waits.extend(connector.seconds_to_next_edge(local));
            let Car { wants, power, .. } = connector.car;
            if power > 0 {
                waits.push(wants.div_ceil(power) as i64);
            }
        }
        match waits.into_iter().min() {
            Some(wait) => Timestamp::from_seconds(now + wait.max(1)),
            None => Timestamp::MAX,
        }
    }

    /// Plugs the first connector's car in or out, and sets the house's load, as the household would.
    fn follow_routine(&mut self) {
        let (Some(household), Some(SimConnector { car, .. })) =
            (&self.household, self.connectors.first_mut())
        else {
            return;
        };
        match (car.is_plugged_in, household.is_car_home(self.now)) {
            (false, true) => car.plug_in(household.need_wh),
            (true, false) => car.unplug(),
            _ => {}
        }
        self.house_power = household.load_w(self.now);
    }

    /// Sets each car's power from its schedule, its limits and what the house leaves over, and adds
    /// a history row for each session that ends. Returns the solar power on offer.
    fn set_power(&mut self) -> u64 {
        let limit = if self.spl_mode == 0 {
            self.limit_power
        } else {
            self.spl_limit_power
        };
        let (per_amp, localtime) = (self.watts_per_amp(), self.localtime());
        let local = self.zone.local(Timestamp::from_seconds(localtime));
        let is_cloudy = self
            .household
            .as_ref()
            .is_some_and(|household| household.is_cloudy(self.now));
        let sun = if self.solar_enabled && (11..16).contains(&local.hour()) && !is_cloudy {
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
                car, name, user, ..
            } = connector;
            let wants_power = car.is_plugged_in && car.wants > 0 && !car.is_paused;
            let cap = if wants_power {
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
            let is_waiting = wants_power && scheduled.is_none();
            let source = |is_schedule| if is_schedule { "schedman" } else { "evsm" };
            match (car.running, car.power) {
                (None, 1..) => {
                    car.running = Some((localtime, meter, source(car.was_waiting)));
                    car.sessions += 1;
                }
                (Some((start, from, started_by)), 0) => {
                    let (ended_by, energy) = (source(is_waiting), meter - from);
                    finished.push(format!("{start},1,1,{name},1,6000,{start},{user},{started_by},{from},{localtime},{user},{ended_by},{meter},{energy},{energy},0,0"));
                    car.running = None;
                }
                _ => {}
            }
            car.was_waiting = is_waiting;
            if car.last_event.0 != car.state_code() {
                car.last_event = (car.state_code(), localtime);
            }
        }
        for row in finished {
            match self.history.get_mut(self.rows_written % RING) {
                Some(oldest) if self.rows_written >= RING => *oldest = row,
                _ => self.history.push(row),
            }
            self.rows_written += 1;
        }
        sun
    }
}
