//! The policy's pure parts at their edges, with names and values that no built-in tool has.

use interlock::{
    model::{DeviceId, Effect, Operation, StateMove, members},
    policy::{Case, Policy, Usage},
};

use crate::support::*;

fn policy(rules: &str) -> Policy {
    Policy::parse(&format!("mode = \"enforce\"\n{rules}")).unwrap()
}

pub fn limited(limits: &str) -> Policy {
    policy(&format!(
        "[tools.set]\nconfirm = \"none\"\nbeyond = \"person\"\n{limits}"
    ))
}

pub fn effect(values: Value, current: Value) -> Effect {
    Effect {
        operation: Operation::named("set"),
        values: members(values),
        current: members(current),
        ..Effect::default()
    }
}

fn decide(policy: &Policy, effect: Effect) -> String {
    policy
        .judge(
            &Case {
                effects: vec![effect],
                ..Case::default()
            },
            &Usage::default(),
        )
        .decision
        .to_string()
}

fn routed(route: &str) -> Operation {
    Operation {
        routes: vec![route.into()],
        ..Operation::named("op")
    }
}

#[test]
fn a_route_is_matched_segment_by_segment() {
    let cases = [
        ("GET /a/b", "GET /a/b", true),
        ("get /A/b/", "GET /a/b", true),
        ("GET /a/b", "PUT /a/b", false),
        ("GET /a", "GET /a/b", false),
        ("GET /a/b", "GET /a", false),
        ("* /a/*", "PUT /a/b", true),
        ("* /a/*", "PUT /a/b/c", false),
        ("* /a/**", "PUT /a", true),
        ("* /a/**", "PUT /a/b/c", true),
        ("* /a/**", "PUT /b/a", false),
        ("* /**/c", "PUT /a/b/c", true),
        ("* /**/c", "PUT /a/c/b", false),
        ("* /**/**/c/**", "PUT /c", true),
        ("* /**/a/**/b", "PUT /a/a/x/a/b/b", true),
        ("* /**/a/**/b", "PUT /a/a/x/b", true),
        ("* /**/*/**/b", "PUT /x/y/z/b", true),
        ("* /**/{id}/**/b", "PUT /{x}/{y}/{z}/b", true),
        ("* /a/{id}", "PUT /a/{name}", true),
        ("* /a/{id}/b", "PUT /a/{name}", false),
        ("* /a/{id}", "PUT /a/7", false),
        ("* /a/7", "PUT /a/{id}", false),
        ("* /a/x:1", "PUT /a/x%3A1", true),
    ];
    for (pattern, route, matches) in cases {
        let policy = policy(&format!("[reads]\ndeny = [\"{pattern}\"]"));
        assert_eq!(
            !policy.allows_reading(&routed(route)),
            matches,
            "{pattern} on {route}"
        );
    }
    let parses = |pattern: &str| {
        Policy::parse(&format!("mode = \"enforce\"\nreads.deny = [\"{pattern}\"]")).is_ok()
    };
    let deep = |segments| format!("GET {}", "/a".repeat(segments));
    assert_eq!(
        [
            &deep(31),
            &deep(32),
            &deep(70),
            "FETCH /a",
            "/a",
            "a b",
            " a"
        ]
        .map(parses),
        [true, false, false, false, false, false, false]
    );
}

#[test]
fn a_table_allows_only_what_it_names_and_restricts_what_acts_like_it() {
    let plain = routed("POST /vms/{id}");
    let sensitive = Operation {
        sensitive: true,
        ..plain.clone()
    };
    let destroys = Operation {
        acts_as: vec!["DELETE /vms/{id}".into(), "delete_vm".into()],
        ..plain.clone()
    };
    let (allow, base) = ("confirm = \"none\"", "[tools.op]\nconfirm = \"none\"\n");
    // The verdict, and whether the tool is listed.
    let cases = [
        (format!("[tools.\"o?\"]\n{allow}"), &plain, "none", true),
        (
            format!("[tools.\"o?\"]\n{allow}"),
            &sensitive,
            "deny",
            false,
        ),
        (
            format!("[tools.\"POST /vms/*\"]\n{allow}"),
            &sensitive,
            "deny",
            false,
        ),
        (
            format!("[tools.\"POST /vms/{{id}}\"]\n{allow}"),
            &sensitive,
            "none",
            true,
        ),
        (
            format!("[tools.\"POST /vms/7\"]\n{allow}"),
            &plain,
            "deny",
            true,
        ),
        (
            format!("[tools.\"POST /vms/7\"]\n{allow}"),
            &sensitive,
            "deny",
            false,
        ),
        (
            format!("[tools.\"POST /disks/7\"]\n{allow}"),
            &plain,
            "deny",
            false,
        ),
        (
            format!("[tools.\"*\"]\n{allow}\nexcept = [\"op\"]"),
            &plain,
            "deny",
            false,
        ),
        (
            format!("[tools.\"DELETE /**\"]\n{allow}"),
            &destroys,
            "deny",
            false,
        ),
        (
            format!("{base}[tools.\"DELETE /**\"]\ndeny = true"),
            &destroys,
            "deny",
            false,
        ),
        (
            format!("{base}[tools.\"DELETE /**\"]\ndeny = true"),
            &plain,
            "none",
            true,
        ),
        (
            format!("{base}[tools.\"DELETE /**\"]\ndeny = true\nexcept = [\"op\"]"),
            &destroys,
            "none",
            true,
        ),
        (
            format!("{base}[tools.\"delete_*\"]\ndeny = true"),
            &destroys,
            "deny",
            false,
        ),
        (
            format!("{base}[tools.\"DELETE*\"]\ndeny = true"),
            &destroys,
            "none",
            true,
        ),
        (
            format!("{base}[tools.\"create_*\"]\ndeny = true"),
            &destroys,
            "none",
            true,
        ),
        (
            "[tools.op]\ndeny = true\nconfirm = \"none\"".into(),
            &plain,
            "deny",
            false,
        ),
        (
            format!("{base}targets = [\"other\"]"),
            &plain,
            "deny",
            false,
        ),
    ];
    for (rules, operation, verdict, is_listed) in cases {
        let (policy, target) = (policy(&rules), Some("api".into()));
        let decided = decide(
            &policy,
            Effect {
                operation: operation.clone(),
                target,
                ..Effect::default()
            },
        );
        assert_eq!(
            (
                decided.as_str(),
                policy.could_allow(operation, &["api".into()])
            ),
            (verdict, is_listed),
            "{rules}"
        );
    }
}

#[test]
fn a_limit_finds_its_value_in_any_case_list_or_dotted_key_and_denies_where_it_cannot() {
    let cases = [
        (json!({"a": {"b": 5}}), "none", "none"),
        (json!({"A": {"B": 6}}), "deny", "deny"),
        (json!({"a.b": 6}), "deny", "deny"),
        (json!({"a": {"b": 5}, "a.b": 6}), "deny", "deny"),
        (
            json!({"a": {"b": 5, "c": 6}, "x": {"b": 6}, "a.": 6}),
            "none",
            "none",
        ),
        (json!({"a": [{"b": 5}, {"b": [4, 5]}]}), "none", "none"),
        (json!({"a": [{"b": 5}, {"b": [4, 6]}]}), "deny", "deny"),
        (json!({"a": [{}, {"b": 5}]}), "deny", "none"),
        (json!({"a": [{}, {}]}), "deny", "none"),
        (json!({"a": []}), "deny", "none"),
        (json!({"a": {"b": []}}), "deny", "deny"),
        (json!({"a": {"b": "5"}}), "deny", "deny"),
        (json!({"a": "{\"b\": 6}"}), "deny", "deny"),
    ];
    for (values, required, optional) in cases {
        for (more, verdict) in [("", required), (", optional = true", optional)] {
            let policy = limited(&format!("limits.\"a.b\" = {{ max = 5{more} }}"));
            assert_eq!(
                decide(&policy, effect(values.clone(), json!({}))),
                verdict,
                "{values}{more}"
            );
        }
    }
}

#[test]
fn a_step_needs_the_current_value_and_a_soft_bound_lets_it_stay() {
    let cases = [
        ("max_delta = 9", json!(null), "deny"),
        ("max_increase = 9", json!([5, 5]), "deny"),
        ("max = 9", json!(null), "none"),
        ("floor = 6", json!(null), "person"),
        ("floor = 6", json!(5), "none"),
        ("ceiling = 4", json!(null), "person"),
        ("ceiling = 4", json!(5), "none"),
        ("within = [\"01:00-02:00\"]", json!(5), "deny"),
    ];
    for (limit, current, verdict) in cases {
        let policy = limited(&format!("limits.v.{limit}"));
        assert_eq!(
            decide(&policy, effect(json!({"v": 5}), json!({"v": current}))),
            verdict,
            "{limit} from {current}"
        );
    }
    assert_eq!(
        decide(
            &limited("limits.v.budget = { amount = 9, per = \"1h\" }"),
            effect(json!({"v": "5"}), json!({}))
        ),
        "deny"
    );
}

#[test]
fn a_bound_on_the_state_stops_only_a_move_past_it_and_one_that_cannot_be_worked_out() {
    for (key, sign, past) in [
        ("max", 1.0, "deny"),
        ("ceiling", 1.0, "person"),
        ("min", -1.0, "deny"),
        ("floor", -1.0, "person"),
    ] {
        let policy = limited(&format!("[limits.total]\n{key} = 0\nbeyond = \"person\""));
        let cases = [
            (-2.0, 0.0, false, "none"),
            (-2.0, 1.0, false, past),
            (2.0, 3.0, false, past),
            (2.0, 2.0, false, "none"),
            (2.0, 1.0, true, "none"),
            (-2.0, -1.0, true, "deny"),
        ];
        for (before, after, is_incomplete, verdict) in cases {
            let incomplete = is_incomplete.then(|| "a charger is off".into());
            let moved = StateMove {
                words: None,
                due: None,
                name: "total".into(),
                before: before * sign,
                after: after * sign,
                incomplete,
            };
            let case = Case {
                effects: vec![effect(json!({}), json!({}))],
                state: vec![moved],
                ..Case::default()
            };
            assert_eq!(
                policy.judge(&case, &Usage::default()).decision.to_string(),
                verdict,
                "{key}: {before} to {after}"
            );
        }
    }
}

#[test]
fn the_worst_case_heeds_each_kind_of_limit() {
    let cases = [
        ("", (0.0, 100.0)),
        ("limits.v = { min = 20, max = 70 }", (20.0, 70.0)),
        ("limits.v = { floor = 20, ceiling = 70 }", (20.0, 70.0)),
        ("limits.v = { floor = 60, ceiling = 70 }", (50.0, 70.0)),
        ("limits.v.allow = [30, 60, 200]", (30.0, 60.0)),
        ("limits.v.alone = [200]", (50.0, 50.0)),
        (
            "limits.v = { min = 60, max = 60, max_increase = 10 }",
            (50.0, 60.0),
        ),
        ("limits.v = { min = 60, max_increase = 9 }", (50.0, 50.0)),
        ("limits.v = { max = 40, max_decrease = 10 }", (0.0, 50.0)),
        ("limits.v = { max = 40, max_decrease = 0 }", (40.0, 50.0)),
        ("limits.v.max_increase = 0", (0.0, 50.0)),
        ("rate = { max = 0, per = \"1h\" }", (50.0, 50.0)),
        (
            "rate = { max = 2, per = \"7h\" }\nlimits.v.max_delta = 3",
            (26.0, 74.0),
        ),
        (
            "limits.v.budget = { amount = 5, per = \"8h\" }",
            (35.0, 65.0),
        ),
    ];
    let reach =
        |policy: &Policy| policy.reach(&Operation::named("set"), "v", "garage", (0.0, 100.0));
    for (limits, range) in cases {
        assert_eq!(
            reach(&limited(limits)).unwrap().from(50.0),
            range,
            "{limits}"
        );
    }
    let dry_run = Policy::parse(&everything("none").replace("enforce", "dry-run")).unwrap();
    for powerless in [
        dry_run,
        limited("targets = [\"drive\"]"),
        limited("[tools.\"*\"]\nconfirm = \"person\""),
    ] {
        assert_eq!(reach(&powerless), None, "{}", powerless.text());
    }
}

#[test]
fn a_verdict_gives_each_reason_once_and_twelve_at_most() {
    let policy = limited("limits.v.max = 0");
    let reasons = |values: Value| {
        let case = Case {
            effects: vec![effect(json!({"v": values}), json!({}))],
            ..Case::default()
        };
        policy.judge(&case, &Usage::default()).reasons.len()
    };
    assert_eq!(
        [json!([1, 1, 2]), json!(Vec::from_iter(1..20))].map(reasons),
        [2, 12]
    );
}

#[test]
fn a_tool_that_can_never_pass_is_refused_by_the_rule_that_stops_it() {
    let cases = [
        (
            "[tools.set]\ndeny = true",
            "tools.set.deny",
            "forbids the agent to call set",
        ),
        (
            "[tools.set]\nconfirm = \"none\"\ntargets = []",
            "tools.set.targets",
            "none of the configured targets",
        ),
        ("", "tools", "can add [tools.set]"),
    ];
    for (rules, rule, message) in cases {
        let reason = policy(rules).why_never(&Operation::named("set"));
        assert_eq!(reason.rule.to_string(), rule);
        assert_has(reason.message, message);
    }
}

#[test]
fn a_table_on_one_id_is_described_and_counted_for_the_operation_that_could_take_it() {
    let policy =
        policy("[tools.\"PUT /vms/7\"]\nconfirm = \"none\"\nrate = { max = 3, per = \"1h\" }");
    let operations = [routed("PUT /vms/{id}")];
    assert_eq!(policy.allowances_by_table(&operations)[0].0, "PUT /vms/7");
    let remaining = policy.remaining(&Usage::default(), &DeviceId::new("api"), &operations);
    assert_eq!(
        (remaining[0].rule.to_string().as_str(), remaining[0].left),
        ("tools.\"PUT /vms/7\".rate", 3.0)
    );
}
