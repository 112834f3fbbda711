use interlock::sim::server::Answer;

use crate::support::{appliance::Appliance, *};

pub fn start(policy: &str) -> (Appliance, House, Mcp) {
    let appliance = Appliance::start();
    let house = appliance.house(policy);
    let mcp = house.mcp();
    (appliance, house, mcp)
}

pub fn patch(mcp: &mut Mcp, body: Value) -> Value {
    mcp.call("iaas_update_machine", json!({"id": "m1", "body": body}))
}

pub fn order(mcp: &mut Mcp, body: Value) -> Value {
    mcp.change(
        "vcfa_write",
        json!({"tool": "catalog_request_catalog_item_instances", "arguments": {"id": "ubuntu", "body": body}}),
    )
}

#[test]
fn a_preview_shows_the_request_the_name_and_each_field_and_the_write_is_read_again() {
    let (appliance, house, mut mcp) = start(&everything("token"));
    let preview = patch(
        &mut mcp,
        json!(r#"{"cpuCount": "4", "description": "old"}"#),
    );
    assert_eq!(
        preview["summary"],
        "vcfa: PATCH /iaas/api/machines/m1 (\"web-1\"); body.cpuCount 2 -> 4"
    );
    assert_eq!(
        preview["changes"],
        json!([{"target": "vcfa", "setting": "body.cpuCount", "from": 2, "to": 4}])
    );
    assert_eq!(
        preview["request"]["body"],
        json!({"cpuCount": 4, "description": "old"})
    );
    let applied = house.mcp().confirm(&preview);
    assert_eq!(
        json!([applied["status"], applied["observed"]["item"]["cpuCount"]]),
        json!(["applied", 4])
    );
    assert_status(&patch(&mut mcp, json!({"cpuCount": 4})), "unchanged");
    assert_eq!(
        appliance
            .writes()
            .iter()
            .map(|write| write.json())
            .collect::<Vec<_>>(),
        [preview["request"]["body"].clone()]
    );

    let stale = patch(&mut mcp, json!({"cpuCount": 6}));
    appliance
        .state()
        .items
        .get_mut("/iaas/api/machines/m1")
        .unwrap()["cpuCount"] = json!(5);
    assert_ruled(&mcp.confirm(&stale), "denied", "moved");
    assert_has(
        &mcp.call(
            "iaas_replace_machine",
            json!({"id": "m1", "body": {"name": "x"}}),
        )["warnings"],
        "leaves out cpuCount, description",
    );
    house.verify();
}

#[test]
fn accepted_is_never_reported_as_applied() {
    let cases = [
        (
            Answer::json(200, &json!({"cpuCount": 4})),
            "mismatch",
            "does not show it",
        ),
        (
            Answer::json(
                400,
                &json!({"message": "No flavor has 4 CPUs", "stackTrace": ["a"]}),
            ),
            "failed",
            "No flavor has 4 CPUs",
        ),
        (
            Answer::new(502, &[], b"<h1>Bad gateway</h1>"),
            "unknown",
            "Bad gateway",
        ),
        (Answer::HangUp, "unknown", "The write went to vcfa"),
    ];
    std::thread::scope(|scope| {
        for (answer, status, why) in cases {
            scope.spawn(move || {
                let (appliance, _house, mut mcp) = start(&everything("none"));
                assert_status(
                    &mcp.call("iaas_note_machine", json!({"id": "m2"})),
                    "unverified",
                );
                appliance
                    .intercept(move |request| (request.method == "PATCH").then(|| answer.clone()));
                let result = patch(&mut mcp, json!({"cpuCount": 4}));
                assert_status(&result, status);
                assert_has(&result["reasons"], why);
                assert_eq!(appliance.writes().len(), 2);
            });
        }
    });
}

#[test]
fn running_work_is_followed_from_any_process_through_an_expiry_and_holds_only_its_item() {
    let (appliance, house, mut mcp) = start(&everything("none"));
    appliance.state().finishes = false;
    let running = mcp.call("iaas_power_off_machine", json!({"id": "m1"}));
    assert_eq!(
        json!([running["status"], running["observed"]["progress"]]),
        json!(["in_progress", "INPROGRESS (10%)"])
    );
    assert_ruled(
        &patch(&mut mcp, json!({"cpuCount": 4})),
        "busy",
        "unsettled",
    );
    assert_status(
        &mcp.call(
            "iaas_update_machine",
            json!({"id": "m2", "body": {"cpuCount": 4}}),
        ),
        "applied",
    );

    let (mut twin, change) = (house.mcp(), json!({"changeId": running["changeId"]}));
    assert_status(&twin.call("get_change", change.clone()), "in_progress");
    appliance.state().access_tokens.clear();
    appliance.state().finishes = true;
    let done = twin.call("get_change", change);
    assert_eq!(
        json!([done["status"], done["observed"]["item"]["powerState"]]),
        json!(["applied", "OFF"])
    );
    assert_eq!(appliance.writes().len(), 2);
    house.verify();
}

#[test]
fn each_kind_of_tracker_and_of_gone_is_understood() {
    let (appliance, _house, mut mcp) = start(&everything("none"));
    appliance.state().items.insert(
        "/cloudapi/1.0.0/vdcs/urn%3Avdc%3A1".into(),
        json!({"name": "lab"}),
    );
    let ordered = order(&mut mcp, json!({}));
    let deployment = json!({"deploymentId": ordered["observed"]["item"]["id"]});
    let calls = [
        ("iaas_create_machine", json!({"body": {"name": "new"}})),
        ("iaas_delete_machine", json!({"id": "m1"})),
        ("deployment_delete_deployment", deployment),
        ("provider_delete_vdc", json!({"id": "urn:vdc:1"})),
    ];
    calls
        .into_iter()
        .for_each(|(tool, args)| assert_status(&mcp.call(tool, args), "applied"));
    assert_eq!(
        appliance.writes()[1].path,
        "/iaas/api/machines?apiVersion=2021-07-15"
    );
    assert_status(
        &mcp.call("iaas_delete_machine", json!({"id": "m1"})),
        "unchanged",
    );

    appliance.intercept(|request| {
        request
            .path
            .contains("tracker")
            .then(|| Answer::json(200, &json!({"status": "FAILED", "message": "No placement"})))
    });
    let failed = mcp.call("iaas_create_machine", json!({"body": {"name": "other"}}));
    assert_status(&failed, "failed");
    assert_has(failed, "No placement");
    appliance.state().items.insert(
        "/deployment/api/deployments/d".into(),
        json!({"status": "UPDATE_INPROGRESS"}),
    );
    assert_ruled(
        &mcp.call("deployment_delete_deployment", json!({"deploymentId": "d"})),
        "busy",
        "changing",
    );
}

#[test]
fn a_write_is_resent_only_after_a_401_and_a_repeated_create_only_with_again() {
    let (appliance, _house, mut mcp) = start(&everything("none"));
    let mut rejections = [Answer::empty(401)].into_iter();
    appliance.intercept(move |request| {
        request
            .path
            .ends_with("/request")
            .then(|| rejections.next())
            .flatten()
    });
    let first = order(
        &mut mcp,
        json!({"projectId": "p", "inputs": {"a": 1, "b": 2}}),
    );
    assert_eq!(
        (&first["status"], appliance.writes().len()),
        (&json!("applied"), 2)
    );
    let repeated = order(
        &mut mcp,
        json!({"inputs": {"b": 2, "a": 1}, "projectId": "p"}),
    );
    assert!(
        repeated["changeId"] == first["changeId"] && appliance.writes().is_empty(),
        "{repeated}"
    );
    let again = json!({"id": "ubuntu", "body": {"projectId": "p", "inputs": {"a": 1, "b": 2}}, "again": true});
    assert_ne!(
        mcp.call("catalog_request_catalog_item_instances", again)["changeId"],
        first["changeId"]
    );
    assert_eq!(appliance.writes().len(), 1);
}

#[test]
fn the_operator_preset_budgets_orders_asks_a_person_for_the_rest_and_denies_self_approval() {
    let (appliance, house, mut mcp) = start("vcfa-operator");
    assert_lacks(house.run(&["policy", "check"]).ok(), "warning");
    let bulk = order(&mut mcp, json!({"bulkRequestCount": 3}));
    assert_status(&bulk, "applied");
    assert_has(&bulk["summary"], "3 times over");
    assert_status(
        &order(&mut mcp, json!({"bulkRequestCount": -100})),
        "invalid",
    );
    assert_status(&order(&mut mcp, json!({"projectId": "a"})), "applied");
    assert_status(
        &order(&mut mcp, json!({"bulkRequestCount": 2})),
        "needs_approval",
    );
    assert_status(&order(&mut mcp, json!({"projectId": "b"})), "applied");
    assert_status(
        &mcp.call("iaas_power_off_machine", json!({"id": "m1"})),
        "needs_approval",
    );
    for tool in [
        "approvals_approve",
        "policy_dry_run_policy",
        "eventbroker_create_or_update_subscription",
    ] {
        assert_has(
            mcp.call("vcfa_write", json!({"tool": tool})),
            "no glob allows it",
        );
    }
    assert_eq!(appliance.writes().len(), 3);

    house.set_passphrase();
    let delete = mcp.call(
        "iaas_delete_machine",
        json!({"id": "m1", "forceDelete": true}),
    );
    assert_has(
        house.approve(&delete).ok(),
        "DELETE /iaas/api/machines/m1?forceDelete=true (\"web-1\"); forced by forceDelete",
    );
    house.set_policy(
        &(house.read("policy.toml") + "[tools.approvals_approve]\nconfirm = \"token\""),
    );
    assert_status(&mcp.call("approvals_approve", json!({})), "needs_approval");
    house.verify();
}

#[test]
fn rules_on_delete_also_match_a_post_that_destroys() {
    let (appliance, house, mut mcp) = start("read-only");
    appliance.state().items.insert(
        "/deployment/api/deployments/d".into(),
        json!({"name": "app"}),
    );
    let destroyers = [
        ("iaas_scrap_machine", json!({"id": "m1"})),
        (
            "blueprint_create_blueprint_request",
            json!({"body": {"Destroy": "true", "deploymentId": "d"}}),
        ),
        (
            "deployment_submit_action",
            json!({"deploymentId": "d", "body": {"actionId": "Deployment.Delete"}}),
        ),
    ];
    for rule in ["DELETE /**", "*_delete_*"] {
        house.set_policy(&format!(
            "{}[tools.\"{rule}\"]\ndeny = true",
            everything("none")
        ));
        destroyers.iter().for_each(|(tool, args)| {
            assert_ruled(
                &mcp.call(tool, args.clone()),
                "denied",
                &format!("tools.\"{rule}\".deny"),
            )
        });
    }
    house.set_policy("mode = \"enforce\"\n[tools.\"DELETE /**\"]\nconfirm = \"none\"");
    assert_status(
        &mcp.call("iaas_scrap_machine", json!({"id": "m1"})),
        "denied",
    );
    assert!(appliance.writes().is_empty());
}

#[test]
fn limits_reach_into_the_body_and_fail_closed() {
    let limits = "[tools.\"PATCH /iaas/api/machines/*\"]\nconfirm = \"none\"\nrate = { max = 9, per = \"1h\" }\n\
        limits.\"body.cpuCount\" = { max_delta = 2, optional = true }\nlimits.\"body.disks.sizeGb\" = { max = 100, optional = true }\n\
        [tools.\"POST /catalog/api/items/ubuntu/request\"]\nconfirm = \"none\"\nlimits.\"body.inputs.cpu\" = { budget = { amount = 8, per = \"24h\" }, optional = true }";
    let (_appliance, house, mut mcp) = start(&format!("mode = \"enforce\"\n{limits}"));
    assert_status(&patch(&mut mcp, json!({"cpuCount": 5})), "denied");
    assert_status(&patch(&mut mcp, json!({"CPUCount": 50})), "invalid");
    assert_status(
        &patch(
            &mut mcp,
            json!({"disks": [{"sizeGb": 10}, {"sizeGb": 101}]}),
        ),
        "denied",
    );
    assert_status(&patch(&mut mcp, json!({"cpuCount": 4})), "applied");
    for inputs in [json!({"cpu": "99"}), json!({"CPU": 99}), json!({"cpu": 9})] {
        assert_status(&order(&mut mcp, json!({"inputs": inputs})), "denied");
    }
    assert_status(
        &order(
            &mut mcp,
            json!({"inputs": {"cpu": 3}, "bulkRequestCount": 3}),
        ),
        "denied",
    );
    assert_status(
        &order(
            &mut mcp,
            json!({"inputs": {"cpu": 4}, "bulkRequestCount": 2}),
        ),
        "applied",
    );
    assert_status(&order(&mut mcp, json!({"inputs": {"cpu": 1}})), "denied");
    assert_status(
        &mcp.call(
            "catalog_request_catalog_item_instances",
            json!({"id": "windows", "body": {}}),
        ),
        "denied",
    );

    // A terminal with no VCFA_* variables still checks names, against every catalogue.
    let terminal = House {
        env: Vec::new(),
        ..house
    };
    terminal.set_policy(
        "mode = \"enforce\"\n[tools.iaas_update_machine]\nconfirm = \"none\"\nlimits.\"body.cpuCont\".max = 1",
    );
    assert_has(
        terminal.run(&["policy", "check"]).fails(2),
        "did you mean `body.cpuCount`?",
    );
}

#[test]
fn a_rule_on_an_id_matches_however_the_id_is_encoded() {
    let (appliance, _house, mut mcp) = start(
        &(everything("none")
            + "[reads]\ndeny = [\"GET /cloudapi/**/urn:vdc:a b\"]\n[tools.\"DELETE /cloudapi/**/urn%3Avdc:1\"]\ndeny = true"),
    );
    assert_ruled(
        &mcp.call("provider_get_vdc", json!({"id": "urn:vdc:a b"})),
        "denied",
        "reads.deny",
    );
    appliance
        .state()
        .items
        .insert("/cloudapi/1.0.0/vdcs/urn%3Avdc%3A1".into(), json!({}));
    assert_has(
        mcp.call("provider_delete_vdc", json!({"id": "urn:vdc:1"})),
        "The policy forbids",
    );
}

#[test]
fn a_finished_tracker_does_not_outweigh_the_item() {
    let (appliance, house, mut mcp) = start(&everything("none"));
    let tracker = json!({"id": "t", "status": "FINISHED", "progress": 100});
    appliance
        .state()
        .items
        .get_mut("/iaas/api/machines/m1")
        .unwrap()["powerState"] = json!("ON");
    appliance.intercept(move |request| {
        (request.path.contains("/operations/") || request.path.contains("tracker"))
            .then(|| Answer::json(200, &tracker))
    });
    let mut twin = house.mcp();
    twin.begin_call("iaas_scrap_machine", json!({"id": "m2"}));
    assert_status(
        &mcp.call("iaas_power_off_machine", json!({"id": "m1"})),
        "mismatch",
    );
    assert_status(&twin.end_call(), "mismatch");
}

#[test]
fn what_only_a_body_says_is_heeded() {
    let (appliance, _house, mut mcp) = start(&everything("none"));
    let overwrite = mcp.call(
        "iaas_create_machine",
        json!({"body": {"id": "m1", "name": "taken"}, "dryRun": true}),
    );
    assert_has(&overwrite["summary"], r#"body.name \"web-1\" -> \"taken\""#);
    assert_has(
        &mcp.call(
            "blueprint_create_blueprint_request",
            json!({"body": {"plan": true}}),
        )["warnings"],
        "makes nothing",
    );
    appliance.state().items.insert(
        "/deployment/api/deployments/d".into(),
        json!({"status": "UPDATE_INPROGRESS"}),
    );
    assert_ruled(
        &mcp.call(
            "blueprint_create_blueprint_request",
            json!({"body": r#"{"deploymentId": "d"}"#}),
        ),
        "busy",
        "changing",
    );

    appliance.intercept(|request| {
        request
            .path
            .contains("/deployments/")
            .then(|| Answer::empty(404))
    });
    assert_status(&order(&mut mcp, json!({})), "in_progress");
}

#[test]
fn a_preview_shows_a_field_that_is_added_inside_a_list() {
    let (appliance, _house, mut mcp) = start(&everything("token"));
    appliance.state().items.insert(
        "/iaas/api/machines/m1".into(),
        json!({"rules": [{"port": 22}], "share": 1.0}),
    );
    assert_status(
        &patch(&mut mcp, json!({"rules": [{"port": 22}], "share": 1})),
        "unchanged",
    );
    let preview = patch(
        &mut mcp,
        json!({"rules": [{"port": 22, "source": "anywhere"}]}),
    );
    assert_has(&preview["summary"], "anywhere");
    assert_eq!(preview["changes"][0]["to"][0]["source"], "anywhere");
}

#[test]
fn only_a_declared_switch_that_is_true_is_called_a_dry_run() {
    let (_appliance, _house, mut mcp) = start(&everything("token"));
    for (body, is_called_so) in [
        (json!({"plan": true}), true),
        (json!({"plan": "false"}), false),
        (json!({"simulate": true}), false),
    ] {
        let preview = mcp.call("blueprint_create_blueprint_request", json!({"body": body}));
        assert_eq!(
            preview["warnings"].to_string().contains("dry run"),
            is_called_so,
            "{body}"
        );
    }
}

#[test]
fn an_undeclared_destroy_counts_unless_it_is_plainly_false() {
    let (_appliance, _house, mut mcp) = start(&everything("token"));
    for (switch, destroys) in [(json!("false"), true), (json!(false), false)] {
        let preview = mcp.call(
            "blueprint_create_blueprint_request",
            json!({"body": {"destroy": switch}}),
        );
        assert_eq!(
            preview["summary"].as_str().unwrap().contains("destroys it"),
            destroys,
            "{switch}"
        );
    }
}
