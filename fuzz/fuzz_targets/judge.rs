//! The judge must allow exactly what a naive model does.
#![no_main]

use interlock::{
    base::calendar::Timestamp,
    model::{ChangeId, Decision, Effect, Operation, members},
    policy::{Case, Debit, Meter, Policy, Spend},
};
use serde_json::json;

libfuzzer_sys::fuzz_target!(|input: ([u8; 7], Vec<(u8, u8)>)| {
    let [min, span, up, down, budget, rate, minutes] = input.0.map(i64::from);
    let (max, rate, minutes) = (min + span, rate % 8 + 1, minutes + 1);
    let text = format!(
        "mode = \"enforce\"\n[tools.set]\nconfirm = \"none\"\nbeyond = \"deny\"\nrate = {{ max = {rate}, per = \"{minutes}m\" }}\n\
        limits.value = {{ min = {min}, max = {max}, max_increase = {up}, max_decrease = {down}, budget = {{ amount = {budget}, per = \"{minutes}m\" }} }}"
    );
    let Ok(mut meter) = Policy::parse(&text).map(|policy| Meter::new(policy.into())) else {
        return;
    };
    let (mut from, mut now, mut sent) = (min, 1_000_000, Vec::<(i64, i64)>::new());
    for (id, (to, wait)) in (1..).zip(input.1) {
        let to = i64::from(to);
        now += i64::from(wait);
        let effect = Effect {
            operation: Operation::named("set"),
            target: Some("garage".into()),
            values: members(json!({"value": to})),
            current: members(json!({"value": from})),
            ..Effect::default()
        };
        let (at, debit) = (Timestamp::from_seconds(now * 60), Debit::of(&effect));
        let case = Case {
            at,
            effects: vec![effect],
            ..Case::default()
        };
        let usage = meter.usage(Some(&case.effects), at);
        let recent = || sent.iter().filter(|(then, _)| now - then < minutes);
        let model = (min..=max).contains(&to)
            && (-down..=up).contains(&(to - from))
            && (recent().count() as i64) < rate
            && recent().map(|(_, size)| size).sum::<i64>() + (to - from).abs() <= budget;
        assert_eq!(
            meter.policy().judge(&case, &usage).decision == Decision::None,
            model,
            "{text}\n{from} to {to} after {sent:?}"
        );
        if model {
            meter.spend(&Spend {
                change: ChangeId(id),
                at,
                debit,
            });
            sent.push((now, (to - from).abs()));
            from = to;
        }
    }
});
