//! The cheapest quarter-hours that deliver the energy, in no more tasks than the charger has room for.

/// One quarter of an hour.
#[derive(Clone, Copy, Debug)]
pub struct Slot {
    /// Of charging through all of it, in any unit; `None` if it may not be used.
    pub cost: Option<i64>,
    /// A task cannot run into it from the slot before, as at midnight.
    pub breaks_task: bool,
}

/// So many slots, of which the car takes only `last_permille` of the last before it is full.
#[derive(Clone, Copy, Debug)]
pub struct Need {
    pub slots: usize,
    pub last_permille: i64,
}

const NEVER: i64 = i64::MAX;

/// The numbers of the slots to use. Where the need cannot be met, as many as can be had.
/// Among plans that cost the same it takes the fewest tasks, and then the earliest end.
pub fn cheapest(slots: &[Slot], need: Need, max_tasks: usize) -> Vec<usize> {
    let wanted = need.slots.min(slots.len());
    // A state is how many slots are taken, in how many tasks, and whether the latest slot is one of them.
    let state = |taken: usize, tasks: usize, is_on: bool| (taken * (max_tasks + 1) + tasks) * 2 + usize::from(is_on);
    let states = state(wanted + 1, 0, false);
    let mut best = vec![NEVER; states];
    best.splice(..1, [0]);
    // For each slot and state: whether the slot before was taken on the best way there.
    let mut was_on = vec![false; states * slots.len()];
    for (slot, was_on) in slots.iter().zip(was_on.chunks_mut(states)) {
        let cost_of = |taken, tasks, is_on| best.get(state(taken, tasks, is_on)).copied().unwrap_or(NEVER);
        let mut next = Vec::with_capacity(states);
        let mut choose = |if_off: i64, if_on: i64, added: i64| {
            if let Some(was_on) = was_on.get_mut(next.len()) {
                *was_on = if_on < if_off;
            }
            next.push(
                Some(if_off.min(if_on)).filter(|cost| *cost != NEVER).map_or(NEVER, |cost| cost.saturating_add(added)),
            );
        };
        for (taken, tasks) in (0..=wanted).flat_map(|taken| (0..=max_tasks).map(move |tasks| (taken, tasks))) {
            choose(cost_of(taken, tasks, false), cost_of(taken, tasks, true), 0);
            match slot.cost.filter(|_| taken > 0 && tasks > 0) {
                Some(cost) => {
                    let weighted = cost.saturating_mul(if taken == need.slots { need.last_permille } else { 1000 });
                    choose(
                        cost_of(taken - 1, tasks - 1, false),
                        cost_of(taken - 1, tasks - usize::from(slot.breaks_task), true),
                        weighted,
                    );
                }
                None => choose(NEVER, NEVER, 0),
            }
        }
        best = next;
    }
    let ends = (0..=wanted)
        .flat_map(|taken| (0..=max_tasks).flat_map(move |tasks| [(taken, tasks, false), (taken, tasks, true)]));
    let reached = ends.zip(best).filter(|(_, cost)| *cost != NEVER);
    let Some(((mut taken, mut tasks, mut is_on), _)) =
        reached.min_by_key(|((taken, ..), cost)| (std::cmp::Reverse(*taken), *cost))
    else {
        return Vec::new();
    };
    let mut chosen = Vec::new();
    for (number, (slot, was_on)) in slots.iter().zip(was_on.chunks(states)).enumerate().rev() {
        let before = was_on.get(state(taken, tasks, is_on)).copied().unwrap_or(false);
        if is_on {
            chosen.push(number);
            (taken, tasks) = (taken - 1, tasks - usize::from(!before || slot.breaks_task));
        }
        is_on = before;
    }
    chosen.reverse();
    chosen
}
