//! Plans that add and remove windows.

use serde_json::json;

use super::{
    Charger, Context, Fleet, ReadOptions, Watts,
    context::Place,
    plan::{Restore, Undo, blank, effect},
    schedule::{self, Days, Listed, MAX_TASKS, Slot, Task, listed},
    send::{Expect, step},
    setting::{request, schedule_setting},
    snapshot::Snapshot,
    tools::{self, AddWindow, RemoveWindow},
    wire::{self, Element, Word},
};
use crate::{
    base::{
        calendar::Window,
        text::{list, quote, same_name},
    },
    gate::{PlanError, Planned},
    model::{Args, Doubt, Effect, Reason, SettingChange, Step, members},
};

/// One connector's schedule, with what is to be added to it and removed from it.
pub struct Edit<'a> {
    pub before: Snapshot<'a>,
    pub scheduler: Element<wire::Scheduler>,
    pub add: Vec<Task>,
    pub remove: Vec<Task>,
    pub kept: Vec<Task>,
    /// Interlock's own tasks that go with the change, such as what `charge_now` left.
    leftovers: Vec<Task>,
}

/// The connectors that `element` means: the named one, or all.
pub fn connectors<'a, T>(
    all: &'a [T],
    name_of: impl Fn(&T) -> &Word,
    element: Option<&str>,
) -> Result<Vec<&'a T>, String> {
    let element = element.filter(|element| !element.trim().is_empty());
    let chosen: Vec<&T> =
        all.iter().filter(|each| element.is_none_or(|element| same_name(element, name_of(each).as_str()))).collect();
    match element {
        Some(element) if chosen.is_empty() => {
            Err(format!("There is no connector called {}, only {}.", quote(element), list(all.iter().map(name_of))))
        }
        None if chosen.is_empty() => Err("The charger lists no connector.".into()),
        _ => Ok(chosen),
    }
}

/// A write never guesses which connector is meant.
pub fn the_connector<'a, T>(
    all: &'a [T],
    name_of: impl Fn(&T) -> &Word,
    element: Option<&str>,
) -> Result<&'a T, PlanError> {
    match connectors(all, &name_of, element).map_err(PlanError::Invalid)?.as_slice() {
        [only] => Ok(only),
        _ => Err(PlanError::Invalid(format!(
            "The charger has several connectors, so `element` must name one: {}.",
            list(all.iter().map(name_of))
        ))),
    }
}

impl Edit<'_> {
    pub fn tasks(&self) -> &[Task] {
        &self.scheduler.data.cfg.tasks
    }

    pub fn place(&self, connector: &Word) -> Place {
        Place { serial: self.before.member.device.serial.clone(), connector: connector.clone() }
    }

    /// The tasks that there will be.
    pub fn result(&self) -> Vec<Task> {
        self.tasks().iter().filter(|task| !self.remove.contains(task)).chain(&self.add).cloned().collect()
    }

    /// Adds the tasks that make a window, unless all of them are there already. Flash wears, and slots are few.
    pub fn add_window(&mut self, window: Window, cap: Option<Watts>, days: Days, next_days: Days) {
        let (evening, morning) = Slot::split_at_midnight(window, cap);
        let halves: Vec<(Days, Slot)> =
            [Some((days, evening)), morning.map(|slot| (next_days, slot))].into_iter().flatten().collect();
        let is_there =
            |(days, slot): &(Days, Slot)| self.result().iter().any(|task| *task == Task::new(task.id, *days, *slot));
        let whole = Slot { start: window.start, minutes: window.length(), cap };
        let is_listed = |listed: &Listed| {
            listed.first.blocks_other_hours()
                && !listed.first.is_conditional
                && (listed.first.days, listed.slots.as_slice()) == (days, &[whole])
        };
        if halves.iter().all(is_there) || listed(&self.result()).iter().any(is_listed) {
            return;
        }
        // A POST to a taken id would silently replace that task.
        let ids = schedule::free_ids(&[self.tasks(), &self.add].concat(), halves.len() as u32);
        self.add.extend(ids.into_iter().zip(halves).map(|(id, (days, slot))| Task::new(id, days, slot)));
    }

    /// The tasks that there will be after each step.
    fn stages(&self) -> Vec<Vec<Task>> {
        let (add, remove) = self.in_order();
        let stage = |done: usize| {
            let gone = remove.get(..done.saturating_sub(add.len())).unwrap_or_default();
            self.tasks().iter().filter(|task| !gone.contains(task)).chain(add.iter().take(done)).cloned().collect()
        };
        (1..=(add.len() + remove.len()).max(1)).map(stage).collect()
    }

    /// Adding comes before removing, and the longest task stands first and goes last, so that
    /// stopping half-way leaves the car as many hours as it can.
    fn in_order(&self) -> (Vec<Task>, Vec<Task>) {
        let (mut add, mut remove) = (self.add.clone(), self.remove.clone());
        add.sort_by_key(|task| std::cmp::Reverse(task.minutes()));
        remove.sort_by_key(Task::minutes);
        (add, remove)
    }

    fn steps(&self) -> Vec<Step> {
        let (connector, serial) = (&self.scheduler.name, &self.before.member.device.serial);
        let (path, (add, remove)) = (format!("/modules/scheduler/elements/{connector}"), self.in_order());
        let adds = add.into_iter().map(|task| {
            let (summary, request) =
                (format!("add task {}: {task}", task.id), request("POST", &path, json!({"tasks": [task]})));
            step(summary, request, serial, Expect::Task { connector: connector.clone(), task })
        });
        let removes = remove.into_iter().map(|task| {
            let request = request("DELETE", &path, json!({"tasks": [{"id": task.id}]}));
            step(
                format!("remove task {}: {task}", task.id),
                request,
                serial,
                Expect::NoTask { connector: connector.clone(), id: task.id },
            )
        });
        adds.chain(removes).collect()
    }

    /// Each window as the call that would add or remove it, whichever tool is at work.
    fn effects(&self) -> Vec<Effect> {
        let (charger, serial) = (self.before.member.charger, &self.before.member.device.serial);
        let effect = |tool, mut values: Args| {
            values.retain(|_, value| !value.is_null());
            values.insert("element".into(), json!(self.scheduler.name));
            effect(tool, charger, serial, values, Args::new())
        };
        let mut effects = Vec::new();
        for Listed { first, slots, .. } in listed(&self.add) {
            let days = (!first.days.are_all()).then(|| first.days.weekdays());
            let values = |slot: &Slot| {
                let window = slot.window();
                members(
                    json!({"start": window.start, "end": window.end, "window": window, "maxPowerW": slot.cap, "days": days}),
                )
            };
            effects.extend(slots.iter().map(|slot| effect(tools::ADD_SCHEDULE, values(slot))));
            effects.extend(slots.is_empty().then(|| effect(tools::ADD_SCHEDULE, Args::new())));
        }
        effects.extend(
            listed(&self.remove)
                .iter()
                .map(|gone| effect(tools::REMOVE_SCHEDULE, members(json!({"id": gone.first.id})))),
        );
        effects
    }

    fn summary(&self) -> String {
        let added = listed(&self.add).into_iter().map(|window| format!("add window {window}"));
        let removed =
            listed(&self.remove).into_iter().map(|window| format!("remove window {} ({window})", window.first.id));
        let blocks = |tasks: &[Task]| tasks.iter().any(Task::blocks_other_hours);
        let consequence = match (blocks(self.tasks()), blocks(&self.result())) {
            _ if self.add.is_empty() && self.remove.is_empty() => Some("the schedule is already as asked"),
            (false, true) => Some("the car will then charge only inside windows"),
            (true, false) if self.scheduler.data.cfg.default_state == Some(true) => {
                Some("no active window is left, so the car will then charge freely at any hour")
            }
            (true, false) => Some(
                "no active window is left, so the car may then charge freely, or not at all since charging outside windows is off",
            ),
            _ => None,
        };
        let place =
            if self.before.schedulers.len() > 1 { format!(" ({})", self.scheduler.name) } else { String::new() };
        let parts: Vec<String> = added.chain(removed).chain(consequence.map(String::from)).collect();
        format!("{}{place}: {}", self.before.member.charger.name, parts.join("; "))
    }
}

impl Fleet {
    pub(super) fn edit<'a>(
        &'a self,
        charger: &'a Charger,
        element: Option<&str>,
        context: &Context,
        options: ReadOptions,
    ) -> Result<Edit<'a>, PlanError> {
        let before = self.snapshot(charger, options)?.with_clock(options)?;
        let scheduler = the_connector(&before.schedulers, |scheduler| &scheduler.name, element)?.clone();
        let edit =
            Edit { before, scheduler, add: Vec::new(), remove: Vec::new(), kept: Vec::new(), leftovers: Vec::new() };
        Ok(Edit { leftovers: context.tasks_in(&edit, true), ..edit })
    }

    pub(super) fn plan_add(
        &self,
        charger: &Charger,
        args: AddWindow,
        context: &Context,
        options: ReadOptions,
    ) -> Result<Planned, PlanError> {
        let window = Window::new(args.start, args.end).map_err(PlanError::Invalid)?;
        let days = Days::on(&args.days.unwrap_or_default());
        let mut edit = self.edit(charger, args.element.as_deref(), context, options)?;
        // The next plan would remove its own tasks, so a window that only they make replaces them.
        edit.remove = context.tasks_in(&edit, false);
        edit.add_window(window, args.max_power_w, days, days.next_weekdays());
        let mut replaced = std::mem::take(&mut edit.remove);
        replaced
            .retain(|planned| edit.add.iter().any(|task| (task.days, &task.slots) == (planned.days, &planned.slots)));
        let adopts = !replaced.is_empty();
        edit.leftovers.extend(replaced);
        let least = edit.before.outlet(&edit.scheduler, Watts(0)).least;
        let mut planned = self.plan_edit(edit)?;
        if adopts {
            planned.plan.summary += "; the charging plan's window becomes your own, so later plans leave it alone";
        }
        if args.max_power_w.is_some_and(|cap| cap < least) {
            planned.plan.warnings.push(format!("The cap is below {least}, the least that this connector can give, so the car will not charge in this window."));
        }
        Ok(planned)
    }

    pub(super) fn plan_remove(
        &self,
        charger: &Charger,
        args: RemoveWindow,
        context: &Context,
        options: ReadOptions,
    ) -> Result<Planned, PlanError> {
        let mut edit = self.edit(charger, args.element.as_deref(), context, options)?;
        let windows = listed(edit.tasks());
        // A band of grid power may have the same id as a window.
        let with_id = windows.iter().filter(|window| window.tasks.iter().any(|task| task.id == args.id));
        let remove = match with_id.max_by_key(|window| window.first.is_window) {
            Some(window) if window.first.is_window => window.tasks.iter().copied().cloned().collect(),
            Some(_) => {
                return Err(PlanError::Invalid(format!(
                    "Task {} is a band of grid power, not a charging window. Change it in the vendor's app.",
                    args.id
                )));
            }
            None => {
                let ids = list(windows.iter().filter(|window| window.first.is_window).map(|window| window.first.id));
                return Err(PlanError::Invalid(format!(
                    "There is no window with id {}; the ids are [{ids}]. get_charging_schedule lists them.",
                    args.id
                )));
            }
        };
        edit.remove = remove;
        self.plan_edit(edit)
    }

    /// The reverse of an edit that added and removed these tasks.
    pub(super) fn plan_tasks_back(
        &self,
        mut edit: Edit,
        added: Vec<Task>,
        removed: Vec<Task>,
    ) -> Result<Planned, PlanError> {
        let is_replaced = |task: &Task| edit.tasks().iter().any(|other| other.id == task.id && other != task);
        let has_moved = added.iter().chain(&removed).any(is_replaced);
        // Of a partial change, only what stands is taken back.
        edit.remove = edit.tasks().iter().filter(|task| added.contains(task)).cloned().collect();
        edit.add = removed.into_iter().filter(|task| !edit.tasks().contains(task)).collect();
        if has_moved || edit.add.is_empty() && edit.remove.is_empty() {
            return Err(PlanError::Refused(
                "The schedule has moved since that change. Add or remove the window directly instead.".into(),
            ));
        }
        self.plan_edit(edit)
    }

    pub(super) fn plan_edit(&self, mut edit: Edit) -> Result<Planned, PlanError> {
        let (used, needed) = (edit.tasks().len(), edit.add.len());
        if needed > 0 && used + needed > MAX_TASKS {
            let message = format!(
                "This needs {needed} of the connector's {MAX_TASKS} task slots, and {used} are in use (a window across midnight takes two). Remove a window first."
            );
            return Err(PlanError::Invalid(message));
        }
        // Clearing up our own tasks is not the agent's removal, so it needs no table; the floors still judge it.
        let effects = edit.effects();
        if !effects.is_empty() {
            let spent: Vec<Task> = edit.leftovers.iter().filter(|task| !edit.remove.contains(task)).cloned().collect();
            edit.remove.extend(spent);
        }
        let (charger, connector, result) = (edit.before.member.charger, edit.scheduler.name.clone(), edit.result());
        let mut planned = Planned { plan: blank(charger, &[tools::GET_SCHEDULE]), effects, ..Planned::default() };
        planned.plan.summary = edit.summary();
        planned.plan.steps = edit.steps();
        if let Some(wrong) = edit.before.zone.wrong() {
            planned.plan.warnings.push(wrong.warning());
            let message = "The charger's time zone is not the household's, so a change to its windows needs a person.";
            planned.doubts.push(Doubt { reason: Reason::new("zone", message), limit: None });
        }
        let stages = edit.stages();
        if !planned.plan.steps.is_empty() {
            let (from, to) = (json!(schedule::describe(edit.tasks())), json!(schedule::describe(&result)));
            planned.plan.changes =
                vec![SettingChange { target: charger.name.clone(), setting: schedule_setting(&connector), from, to }];
            let undo =
                Undo::Tasks { connector: connector.clone(), added: edit.add, removed: edit.remove, kept: edit.kept };
            planned.plan.restore = Some(json!(Restore {
                charger: charger.name.clone(),
                serial: edit.before.member.device.serial.clone(),
                undo
            }));
        }
        // An agent that floods the charger can stop a change between its steps, so each stage is judged.
        let at_stage = |tasks: Vec<Task>| {
            let mut after = edit.before.clone();
            after
                .schedulers
                .iter_mut()
                .filter(|each| each.name == connector)
                .for_each(|each| each.data.cfg.tasks = tasks.clone());
            (edit.before.clone(), after)
        };
        self.weigh(&mut planned, &stages.into_iter().map(at_stage).collect::<Vec<_>>());
        Ok(planned)
    }
}
