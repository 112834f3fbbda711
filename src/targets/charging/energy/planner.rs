//! The cheapest quarter-hours that deliver the energy, in no more tasks than the charger has room
//! for.

/// One quarter of an hour.
#[derive(Clone, Copy, Debug)]
pub struct Candidate {
    /// The cost of each unit of energy in this slot; `None` if the slot may not be used.
    pub cost: Option<i64>,
    /// How much energy it gives: at least 1, and below 128.
    pub units: u8,
    /// A task cannot continue into this slot from the previous one, as at midnight.
    pub breaks_task: bool,
}

/// The energy to deliver, in whole units. The car is full after `last_permille` thousandths of the
/// last unit, so only that part of it is paid for.
#[derive(Clone, Copy, Debug)]
pub struct Need {
    pub units: usize,
    pub last_permille: i64,
}

const NEVER: i64 = i64::MAX;

/// The indices of the cheapest slots that meet the need, or that deliver the most if it cannot be
/// met. Among plans of equal cost it takes the fewest tasks, and then the earliest end.
pub fn cheapest(slots: &[Candidate], need: Need, max_tasks: usize) -> Vec<usize> {
    let wanted = need
        .units
        .min(slots.iter().map(|slot| usize::from(slot.units)).sum());
    // Dynamic programming over the slots. A state is how many units are taken, in how many tasks,
    // and whether the latest slot is in use.
    let state = |taken: usize, tasks: usize, is_on: bool| {
        (taken * (max_tasks + 1) + tasks) * 2 + usize::from(is_on)
    };
    let states = state(wanted + 1, 0, false);
    let mut best = vec![NEVER; states];
    best.splice(..1, [0]);
    // For backtracking, each slot and state records its best transition: the units that the slot
    // gave, shifted left by one, with the low bit set if the previous slot was in use.
    let mut ways = vec![0_u8; states * slots.len()];
    for (slot, ways) in slots.iter().zip(ways.chunks_mut(states)) {
        let cost_of = |taken, tasks, is_on| {
            best.get(state(taken, tasks, is_on))
                .copied()
                .unwrap_or(NEVER)
        };
        let better = |if_off: i64, if_on: i64, used: u8, added: i64| {
            let cost = Some(if_off.min(if_on)).filter(|cost| *cost != NEVER);
            (
                cost.map_or(NEVER, |cost| cost.saturating_add(added)),
                used << 1 | u8::from(if_on < if_off),
            )
        };
        let mut next = Vec::with_capacity(states);
        let mut keep = |(cost, way): (i64, u8)| {
            if let Some(kept) = ways.get_mut(next.len()) {
                *kept = way;
            }
            next.push(cost);
        };
        for (taken, tasks) in
            (0..=wanted).flat_map(|taken| (0..=max_tasks).map(move |tasks| (taken, tasks)))
        {
            keep(better(
                cost_of(taken, tasks, false),
                cost_of(taken, tasks, true),
                0,
                0,
            ));
            let using = |used: u8| {
                let (before, fewer) = (taken.checked_sub(used.into())?, tasks.checked_sub(1)?);
                let permille = i64::from(used - 1) * 1000
                    + if taken == need.units {
                        need.last_permille
                    } else {
                        1000
                    };
                let if_on = cost_of(before, tasks - usize::from(slot.breaks_task), true);
                Some(better(
                    cost_of(before, fewer, false),
                    if_on,
                    used,
                    slot.cost?.saturating_mul(permille),
                ))
            };
            // Only the slot in which the car gets full gives less than it could.
            let least = if taken == need.units {
                1
            } else {
                slot.units.max(1)
            };
            keep(
                (least..=slot.units)
                    .filter_map(using)
                    .min()
                    .unwrap_or((NEVER, 0)),
            );
        }
        best = next;
    }
    let ends = (0..=wanted).flat_map(|taken| {
        (0..=max_tasks).flat_map(move |tasks| [(taken, tasks, false), (taken, tasks, true)])
    });
    let reached = ends.zip(best).filter(|(_, cost)| *cost != NEVER);
    let Some(((mut taken, mut tasks, mut is_on), _)) =
        reached.min_by_key(|((taken, ..), cost)| (std::cmp::Reverse(*taken), *cost))
    else {
        return Vec::new();
    };
    let mut chosen = Vec::new();
    for (number, (slot, ways)) in slots.iter().zip(ways.chunks(states)).enumerate().rev() {
        let way = ways.get(state(taken, tasks, is_on)).copied().unwrap_or(0);
        let before = way & 1 == 1;
        if is_on {
            chosen.push(number);
            (taken, tasks) = (
                taken - usize::from(way >> 1),
                tasks - usize::from(!before || slot.breaks_task),
            );
        }
        is_on = before;
    }
    chosen.reverse();
    chosen
}
