//! Choosing which tasks to add to a connector's schedule, and which to remove.

use std::ops::Range;

use super::{
    Charger,
    choices::Stake,
    driver::Edit,
    forecast::Outlet,
    past::{Maker, OwnTasks},
    plan::Intention,
    planner::Planner,
    schedule::{Days, LAST_MINUTE, Listed, MAX_TASKS, Slot, Task, free_ids, listed},
    snapshot::{ConnectorSettings, PowerSettings, Snapshot},
    tools,
    word::the_connector,
};
use crate::{
    base::{
        calendar::{Span, Timestamp, Window, Zone},
        text::list,
        units::Watts,
    },
    gate::PlanError,
};

#[derive(Clone)]
pub struct ScheduleEdit<'a> {
    pub charger: &'a Charger,
    pub before: Snapshot,
    pub power: PowerSettings,
    pub connector: ConnectorSettings,
    /// What the connector gives, by the charger's own clock.
    pub outlet: Outlet,
    pub own: OwnTasks,
    /// The tasks that a person's standing choice rests on. They are not cleared away.
    promised: Vec<Task>,
    add: Vec<Task>,
    remove: Vec<Task>,
}

impl<'a> ScheduleEdit<'a> {
    /// Reads the connector's schedule, and finds in the log which of its tasks were made by
    /// `makers`.
    pub fn read(
        planner: Planner<'a>,
        charger: &'a Charger,
        element: Option<&str>,
        makers: &[Maker],
    ) -> Result<Self, PlanError> {
        let mut edit = Self::of(planner, charger, planner.snapshot(charger)?, element)?;
        edit.own = planner
            .context
            .read_log(|view| OwnTasks::recall(view, makers))?
            .unwrap_or_default();
        if !edit.tasks_by(Maker::ChargeNow).is_empty() {
            for choice in planner.choices(&edit.before, planner.asked_at)? {
                if let Stake::Energy { tasks, .. } | Stake::Added { tasks, .. } = choice.stake {
                    edit.promised.extend(tasks);
                }
            }
        }
        Ok(edit)
    }

    pub fn of(
        planner: Planner,
        charger: &'a Charger,
        mut before: Snapshot,
        element: Option<&str>,
    ) -> Result<Self, PlanError> {
        before.clock = Some(charger.driver.clock(planner.options)?);
        let power = before
            .power
            .clone()
            .ok_or_else(|| PlanError::Unreadable("The schedule was not read.".into()))?;
        let connector =
            the_connector(&power.connectors, |each| &each.schedule.connector, element)?.clone();
        let allowance = planner.fleet.household.house.allowance_w;
        Ok(Self {
            outlet: power.outlet(&connector, allowance, planner.bounds),
            promised: Vec::new(),
            charger,
            before,
            power,
            connector,
            own: OwnTasks::default(),
            add: Vec::new(),
            remove: Vec::new(),
        })
    }

    pub fn tasks(&self) -> &[Task] {
        &self.connector.schedule.tasks
    }

    pub fn tasks_by(&self, maker: Maker) -> Vec<Task> {
        self.own
            .among(&self.before.serial, &self.connector.schedule, maker)
    }

    /// The windows of `charge_now` that the next change clears away.
    fn spent(&self) -> Vec<Task> {
        let mut spent = self.tasks_by(Maker::ChargeNow);
        spent.retain(|task| !self.promised.contains(task));
        spent
    }

    pub fn replaced_by_a_plan(&self) -> Vec<Task> {
        [self.tasks_by(Maker::ChargingPlan), self.spent()].concat()
    }

    /// Puts `planned` in the place of the previous plan's tasks, and keeps those that it has too.
    pub fn store_plan(mut self, planned: &[Task]) -> Result<Intention<'a>, PlanError> {
        let is_planned = |task: &Task| {
            (planned.iter()).any(|new| (new.days, &new.slots) == (task.days, &task.slots))
        };
        let kept;
        (kept, self.remove) = self
            .tasks_by(Maker::ChargingPlan)
            .into_iter()
            .partition(is_planned);
        for task in planned {
            for slot in &task.slots {
                self.add_window(slot.window(), slot.cap, task.days, task.days);
            }
        }
        Ok(Intention {
            kept,
            ..self.finish()?
        })
    }

    /// The connector's tasks as they will be after this edit.
    fn result(&self) -> Vec<Task> {
        self.tasks()
            .iter()
            .filter(|task| !self.remove.contains(task))
            .chain(&self.add)
            .cloned()
            .collect()
    }

    /// Adds the tasks that make a window, unless they all exist already. Duplicates would wear the
    /// flash and use up the few task slots.
    fn add_window(&mut self, window: Window, cap: Option<Watts>, days: Days, next_days: Days) {
        let (evening, morning) = Slot::split_at_midnight(window, cap);
        let halves: Vec<(Days, Slot)> =
            [Some((days, evening)), morning.map(|slot| (next_days, slot))]
                .into_iter()
                .flatten()
                .collect();
        let is_there = |(days, slot): &(Days, Slot)| {
            self.result()
                .iter()
                .any(|task| *task == Task::new(task.id, *days, *slot))
        };
        let whole = Slot {
            start: window.start,
            minutes: window.length(),
            cap,
        };
        let is_listed = |listed: &Listed| {
            listed.first.blocks_other_hours()
                && !listed.first.is_conditional
                && (listed.first.days, listed.slots.as_slice()) == (days, &[whole])
        };
        if halves.iter().all(is_there) || listed(&self.result()).iter().any(is_listed) {
            return;
        }
        // Use free ids, because adding a task under an id that is in use silently replaces that
        // task.
        let ids = free_ids(&[self.tasks(), &self.add].concat(), halves.len() as u32);
        self.add.extend(
            ids.into_iter()
                .zip(halves)
                .map(|(id, (days, slot))| Task::new(id, days, slot)),
        );
    }

    pub fn add_owners_window(
        mut self,
        window: Window,
        cap: Option<Watts>,
        days: Days,
    ) -> Result<Intention<'a>, PlanError> {
        // Ignore the charging plan's tasks when checking whether the window exists, because the
        // next plan would remove them.
        self.remove = self.tasks_by(Maker::ChargingPlan);
        self.add_window(window, cap, days, days.next_weekdays());
        let mut adopted = std::mem::take(&mut self.remove);
        adopted.retain(|planned| {
            self.add
                .iter()
                .any(|task| (task.days, &task.slots) == (planned.days, &planned.slots))
        });
        let (least, adopts) = (self.outlet.least, !adopted.is_empty());
        let mut intention = self.finish_replacing(adopted)?;
        if adopts {
            intention.purpose =
                "; the charging plan's window becomes your own, so later plans leave it alone"
                    .into();
        }
        if cap.is_some_and(|cap| cap < least) {
            intention.warnings.push(format!("The cap is below {least}, the least that this connector can give, so the car will not charge in this window."));
        }
        Ok(intention)
    }

    pub fn remove_window(mut self, id: u32) -> Result<Intention<'a>, PlanError> {
        let windows = listed(self.tasks());
        // A band of grid power may have the same id as a window.
        let with_id = windows
            .iter()
            .filter(|window| window.tasks.iter().any(|task| task.id == id));
        self.remove = match with_id.max_by_key(|window| window.first.is_window) {
            Some(window) if window.first.is_window => {
                window.tasks.iter().copied().cloned().collect()
            }
            Some(_) => {
                return Err(PlanError::Invalid(format!(
                    "Task {id} is a band of grid power, not a charging window. Change it in the vendor's app."
                )));
            }
            None => {
                let ids = list(
                    windows
                        .iter()
                        .filter(|window| window.first.is_window)
                        .map(|window| window.first.id),
                );
                return Err(PlanError::Invalid(format!(
                    "There is no window with id {id}; the ids are [{ids}]. get_charging_schedule lists them."
                )));
            }
        };
        self.finish()
    }

    /// Adds a window for one date, unless the schedule already lets the car charge throughout it.
    pub fn open_once(
        mut self,
        period: Range<Timestamp>,
        zone: Zone,
    ) -> Result<Intention<'a>, PlanError> {
        let window = Window::new(zone.time_of_day(period.start), zone.time_of_day(period.end))?;
        let today = zone.local(period.start).date();
        let closed =
            (self.outlet.forecast(zone, [period])).periods(|power| power.by_windows.0 == 0);
        // Ignore a gap at 23:59. The vendor's app leaves that minute out of a night, and filling it
        // is not worth two more tasks.
        let is_last_minute = |gap: &Range<Timestamp>| {
            gap.start.distance(gap.end) <= Span::MINUTE
                && zone.time_of_day(gap.start).minutes() == LAST_MINUTE
        };
        if !closed.iter().all(is_last_minute) {
            let tomorrow = today.next_day().unwrap_or(today);
            self.add_window(window, None, Days::only(today), Days::only(tomorrow));
        }
        let mut intention = Intention {
            already: format!(
                "the schedule already lets the car charge until {}",
                window.end
            ),
            ..self.finish()?
        };
        if !intention.edits.is_empty() {
            intention.purpose = "; it is for this day only".into();
        }
        Ok(intention)
    }

    /// Undoes a change that added `added` and removed `removed`. If that change was partial, only
    /// the steps that took effect are reversed.
    pub fn take_back(
        mut self,
        added: &[Task],
        removed: Vec<Task>,
    ) -> Result<Intention<'a>, PlanError> {
        let is_replaced = |task: &Task| {
            self.tasks()
                .iter()
                .any(|other| other.id == task.id && other != task)
        };
        let has_moved = added.iter().chain(&removed).any(is_replaced);
        self.remove = self
            .tasks()
            .iter()
            .filter(|task| added.contains(task))
            .cloned()
            .collect();
        self.add = removed
            .into_iter()
            .filter(|task| !self.tasks().contains(task))
            .collect();
        if has_moved || (self.add.is_empty() && self.remove.is_empty()) {
            return Err(PlanError::Refused(
                "The schedule has moved since that change. Add or remove the window directly instead.".into(),
            ));
        }
        self.finish()
    }

    pub fn finish(self) -> Result<Intention<'a>, PlanError> {
        self.finish_replacing(Vec::new())
    }

    /// Turns the edit into an intention. If it changes anything, it also removes the tasks left by
    /// `charge_now`, and Interlock's own tasks in `replaced`.
    fn finish_replacing(self, replaced: Vec<Task>) -> Result<Intention<'a>, PlanError> {
        let (used, needed) = (self.tasks().len(), self.add.len());
        if needed > 0 && used + needed > MAX_TASKS {
            return Err(PlanError::Invalid(format!(
                "This needs {needed} of the connector's {MAX_TASKS} task slots, and {used} are in use (a window across midnight takes two). Remove a window first."
            )));
        }
        let mut leftovers = if self.add.is_empty() && self.remove.is_empty() {
            Vec::new()
        } else {
            [self.spent(), replaced].concat()
        };
        leftovers.retain(|task| !self.remove.contains(task));
        let (mut add, mut remove) = (self.add, [self.remove, leftovers.clone()].concat());
        // Adding comes before removing, and the longest task is added first and removed last. A
        // change that stops half-way then leaves the car as many hours as it can.
        add.sort_by_key(|task| std::cmp::Reverse(task.minutes()));
        remove.sort_by_key(Task::minutes);
        let connector = &self.connector.schedule.connector;
        let adds = add.into_iter().map(|task| Edit::AddTask {
            connector: connector.clone(),
            task,
        });
        let edits = adds
            .chain(remove.iter().map(|task| Edit::RemoveTask {
                connector: connector.clone(),
                id: task.id,
            }))
            .collect();
        let intention = Intention::new(
            self.charger,
            self.before,
            edits,
            "the schedule is already as asked".into(),
            &[tools::GET_SCHEDULE],
        );
        Ok(Intention {
            leftovers,
            warnings: Vec::from_iter(self.power.zone.warning()),
            ..intention
        })
    }
}
