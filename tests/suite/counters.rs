//! Rates and budgets at their edges.

use std::sync::Arc;

use interlock::{
    base::calendar::{Span, Timestamp},
    model::{ChangeId, DeviceId, Effect, Multiplier, Rule},
    policy::{Case, Debit, Meter, Spend, Usage},
};

use crate::{judge::*, support::*};

#[test]
fn a_debit_is_each_numbers_move_times_the_count() {
    let values = json!({"Count": 3, "disks": [{"GB": 10}, {"GB": 5}], "cpu": 2, "name": "x"});
    let multiplier = Some(Multiplier {
        times: 3,
        names: vec!["count".into()],
    });
    let debit = Debit::of(&Effect {
        multiplier,
        ..effect(values, json!({"cpu": 6}))
    });
    assert_eq!(
        json!([debit.times, debit.amounts]),
        json!([3, {"count": 3.0, "cpu": 12.0, "disks.gb": 45.0}])
    );
}

#[test]
fn the_parts_of_one_change_share_a_counter_and_what_costs_nothing_passes_a_spent_one() {
    let policy = Arc::new(limited("limits.v.budget = { amount = 5, per = \"1h\" }"));
    let judge = |steps: &[u32], spent: u32| {
        let step = |size: &u32| effect(json!({"v": size}), json!({"v": 0}));
        let at = Timestamp::from_seconds(1_800_000_000);
        let case = Case {
            at,
            effects: steps.iter().map(step).collect(),
            ..Case::default()
        };
        let mut meter = Meter::new(policy.clone());
        meter.spend(&Spend {
            change: ChangeId(1),
            at,
            debit: Debit::of(&step(&spent)),
        });
        let usage = meter.usage(None, at);
        policy.judge(&case, &usage).decision.to_string()
    };
    let verdicts = [
        judge(&[2, 2], 1),
        judge(&[2, 2], 2),
        judge(&[0], 9),
        judge(&[], 0),
    ];
    assert_eq!(verdicts, ["none", "person", "none", "deny"]);
}

#[test]
fn the_meter_is_right_to_the_second_even_when_the_clock_steps_back() {
    let rules = "limits.v.budget = { amount = 99, per = \"60s\" }\n[tools.other]\nconfirm = \"none\"\nrate = { max = 1, per = \"2h\" }";
    let (mut meter, effects) = (
        Meter::new(Arc::new(limited(rules))),
        [effect(json!({}), json!({}))],
    );
    assert_eq!(meter.policy().lookback(&effects), Some(Span::MINUTE));
    assert_eq!(meter.policy().longest_lookback(), Some(Span::HOUR.times(2)));
    let at = |seconds: i64| Timestamp::from_seconds(1_800_000_000 + seconds);
    for ((seconds, size), id) in [(0, 1), (10, 2), (5, 4), (20, 8), (20, 16)]
        .into_iter()
        .zip(1..)
    {
        meter.spend(&Spend {
            change: ChangeId(id),
            at: at(seconds),
            debit: Debit::of(&effect(json!({"v": size}), json!({}))),
        });
    }
    meter.refund(ChangeId(5));
    let budget = Rule::Table("set.limits.v.budget".into());
    for (seconds, used) in [(59, 15.0), (60, 14.0), (65, 10.0), (70, 8.0), (79, 8.0)] {
        assert_eq!(
            meter
                .usage(Some(&effects), at(seconds))
                .of(&DeviceId::default(), &budget),
            used,
            "at {seconds} s"
        );
    }
    meter.forget();
    assert!(meter.usage(Some(&effects), at(79)).is_empty());
}

#[test]
fn a_recorded_usage_may_differ_from_the_true_one_only_by_rounding() {
    let usage =
        |used: f64| serde_json::from_value::<Usage>(json!({"device": {"rule": used}})).unwrap();
    let cases = [
        (1e6, 1e6, false),
        (1e6 - 0.5, 1e6, false),
        (1e6 - 2.0, 1e6, true),
        (0.0, 5e-7, false),
        (0.0, 1e-5, true),
        (2.0, 1.0, false),
    ];
    for (recorded, truth, understates) in cases {
        assert_eq!(
            usage(recorded)
                .understates(&usage(truth))
                .map(Rule::to_string)
                .as_deref(),
            understates.then_some("rule"),
            "{recorded} for {truth}"
        );
    }
}
