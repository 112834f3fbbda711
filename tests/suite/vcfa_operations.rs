use interlock::sim::server::Answer;

use crate::support::{appliance::Appliance, *};

fn start(policy: &str) -> (Appliance, House, Mcp) {
    let appliance = Appliance::start();
    let house = appliance.house(policy);
    let mcp = house.mcp();
    (appliance, house, mcp)
}

fn patch(mcp: &mut Mcp, body: Value) -> Value {
    mcp.call("iaas_update_machine", json!({"id": "m1", "body": body}))
}

fn order(mcp: &mut Mcp, body: Value) -> Value {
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
fn a_path_value_cannot_leave_its_segment_and_a_read_can_never_write() {
    let (appliance, _house, mut mcp) = start(&everything("none"));
    for id in [
        "..",
        ".",
        "",
        "../../login",
        "a\\..",
        "%2e%2e",
        "..;",
        "search",
        "m1/operations/delete",
        "a\r\nX: y",
    ] {
        assert_status(
            &mcp.call("iaas_delete_machine", json!({"id": id})),
            "invalid",
        );
        assert_status(&mcp.call("iaas_get_machine", json!({"id": id})), "invalid");
    }
    for tool in ["iaas_delete_machine", "policy_dry_run_policy"] {
        assert_has(
            mcp.call(
                "vcfa_read",
                json!({"tool": tool, "arguments": {"id": "m1"}}),
            ),
            "vcfa_read cannot call it",
        );
    }
    assert_has(
        mcp.call(
            "deployment_get_deployments",
            json!({"X-VMWARE-VCLOUD-TENANT-CONTEXT": "x"}),
        ),
        "unknown argument",
    );
    assert_has(
        patch(&mut mcp, json!({"cpuCount": 0})),
        "`body.cpuCount` must be at least 1",
    );
    assert!(appliance.take_lines().is_empty());
    let dry = json!({"tool": "iaas_delete_machine", "arguments": {"id": "m1", "dryRun": true}, "dryRun": false});
    assert_status(&mcp.call("vcfa_write", dry), "dry_run");
    mcp.call("iaas_get_machine", json!({"id": "a b?c#d"}));
    mcp.call(
        "deployment_get_deployments",
        json!({"query_filter": "name eq 'a&b'", "filter": ["x", "", "y"]}),
    );
    assert!(appliance.take_lines().ends_with(&[
        "GET /iaas/api/machines/a%20b%3Fc%23d".into(),
        "GET /deployment/api/deployments?$filter=name%20eq%20'a%26b'&filter=x&filter=y".into()
    ]));
}

#[test]
fn read_only_mode_keeps_the_reviewed_posts_and_vcfa_read_only_keeps_only_gets() {
    let (appliance, mut house, mut mcp) = start("read-only");
    assert_eq!(
        mcp.call("blueprint_validate_blueprint", json!({"body": {}}))["body"],
        json!({"valid": true})
    );
    assert_ruled(
        &mcp.call(
            "vcfa_write",
            json!({"tool": "iaas_delete_machine", "arguments": {"id": "m1"}}),
        ),
        "denied",
        "mode",
    );
    house.set_policy(&everything("none"));
    house.set_env("VCFA_READ_ONLY", "ON");
    for tool in ["blueprint_validate_blueprint", "iaas_create_machine"] {
        assert_ruled(
            &house.mcp().call(tool, json!({"body": {}})),
            "denied",
            "filters",
        );
    }
    assert_eq!(appliance.writes().len(), 1);
}

#[test]
fn a_denied_read_is_not_shown_by_a_preview_or_by_another_name() {
    let (_appliance, _house, mut mcp) =
        start(&(everything("token") + "[reads]\ndeny = [\"GET /iaas/api/machines/m1\"]"));
    assert_ruled(
        &mcp.call(
            "vcfa_read",
            json!({"tool": "iaas_get_machine", "arguments": {"id": "m1"}}),
        ),
        "denied",
        "reads.deny",
    );
    assert_eq!(
        mcp.call("iaas_get_machine", json!({"id": "m2"}))["body"]["name"],
        "web-2"
    );
    let preview = patch(&mut mcp, json!({"description": "new"}));
    assert_lacks(&preview, "web-1");
    assert_lacks(preview["changes"].to_string(), "old");
    assert_lacks(mcp.confirm(&preview), "web-1");
    assert_lacks(
        mcp.change("iaas_power_off_machine", json!({"id": "m1"})),
        "web-1",
    );
}

#[test]
fn secrets_are_redacted_by_name_place_and_shape() {
    let (appliance, _house, mut mcp) = start("read-only");
    let machine = json!({
        "privateKey": "s3cret", "credentials": {"user": "s3cret"}, "tags": [{"key": "db_password", "value": "s3cret"}, {"key": "env", "value": "lab"}],
        "content": "resources:\n  password: s3cret\n  token: ${input.token}\n  x: ((sensitive:s3cret))", "log": "got eyJs3cret.eyJs3cret.sig at https://me:s3cret@host",
        "pem": "-----BEGIN RSA PRIVATE KEY-----\ns3cret\n-----END RSA PRIVATE KEY-----", "input": {"secure-string": {"value": "s3cret"}},
        "inputs": "a:\n  default: s3cret\n  encrypted: true\ndbPassword:\n  default: s3cret\nsize:\n  default: small\ntoken: |\n  s3cret\nrun: export DB_PASSWORD=s3cret",
        "after": ["region_code=eu password=s3cret", "?key=1&token=s3cret", "{\"statusCode\":200,\"password\":\"s3cret\"}", "token=${x} pwd=s3cret", "token=eyJabcd.abcd.x pwd=s3cret"],
        "spaced": ["Cookie: jwt=eyJabcd.abcd.x; session=s3cret", "aws_secret_access_key = s3cret", "{\"password\" : \"s3cret\"}", "{\\\"password\\\":\\\"s3cret\\\"}", "Password={s3cret};"],
        "line": "password: s3cret", "password2": "s3cret", "wrapped": "((sensitive:a\ns3cret))",
        "tokenType": "Bearer", "privateKeyId": "id-1", "useServiceCredentials": true, "name": "\u{1b}[31mweb\u{202e}",
    });
    appliance
        .state()
        .items
        .insert("/iaas/api/machines/m1".into(), machine);
    appliance.state().items.insert(
        "/abx/api/resources/action-secrets/1".into(),
        json!({"name": "db", "value": "s3cret"}),
    );
    let body = mcp.call("iaas_get_machine", json!({"id": "m1"}))["body"].clone();
    assert_lacks(&mcp.text, "s3cret");
    let kept = json!([
        body["tokenType"],
        body["privateKeyId"],
        body["useServiceCredentials"],
        body["tags"][1]["value"],
        body["name"]
    ]);
    assert_eq!(kept, json!(["Bearer", "id-1", true, "lab", "[31mweb"]));
    assert_has(&body["inputs"], "default: small");
    assert_has(&body["content"], "token: ${input.token}");
    assert_lacks(
        mcp.call("abx_get_action_secrets_by_id", json!({"id": 1})),
        "s3cret",
    );
    appliance.intercept(|request| {
        Some(Answer::new(
            400,
            &[],
            format!("bad header {}", request.header("authorization").unwrap()).as_bytes(),
        ))
    });
    assert_eq!(
        mcp.call("iaas_get_machine", json!({"id": "m1"}))["body"],
        "bad header Bearer [redacted]"
    );
    appliance.intercept(|request| {
        Some(Answer::new(
            400,
            &[],
            &[b"\xe9 ", request.header("authorization")?.as_bytes()].concat(),
        ))
    });
    let tested = mcp.call("vcfa_connection_status", json!({"test": true}));
    assert_has(
        &tested,
        "400 Bad Request, with a body that is not UTF-8 text",
    );
    assert_lacks(tested, "access-");
}

#[test]
fn a_secret_in_a_write_is_sent_and_never_stored() {
    let (appliance, house, mut mcp) = start(&everything("token"));
    assert_has(
        patch(&mut mcp, json!({"password": "[redacted]"})),
        "would overwrite a real secret",
    );
    assert_status(
        &patch(
            &mut mcp,
            json!({"password": "hunter2-wrong", "cpuCount": "many"}),
        ),
        "invalid",
    );
    assert_has(
        patch(&mut mcp, json!({"passwords": Vec::from_iter(0..1025)})),
        "more than 1024 secrets",
    );
    let body = json!({"run": "x --key=1 --password=hunter2", "head": ["Cookie: eyJabcd.abcd.x; s=hunter2", "eyJabcd.abcd.x"], "password": "hunter2-right", "cpuCount": 3, "description": "user: a\npassword: hunter2-yaml\n"});
    let preview = patch(&mut mcp, body.clone());
    assert_ruled(&house.mcp().confirm(&preview), "busy", "elsewhere");
    let applied = mcp.confirm(&preview);
    assert_status(&applied, "applied");
    assert_eq!(appliance.writes()[0].json(), body);
    assert_lacks(
        format!("{preview}{applied}{}", house.stored_bytes()),
        "hunter2",
    );
}

#[test]
fn a_file_is_uploaded_as_its_bytes() {
    let (appliance, house, mut mcp) = start(&everything("none"));
    let file =
        json!({"base64": "iVBORw0KGgoA/w==", "fileName": "a\"\r\n.png", "mediaType": "image/png"});
    assert_status(
        &mcp.call("catalog_upload", json!({"body": {"file": file}})),
        "unverified",
    );
    let sent = appliance.writes().remove(0);
    let boundary = sent
        .header("content-type")
        .unwrap()
        .strip_prefix("multipart/form-data; boundary=")
        .unwrap();
    let head = format!(
        "--{boundary}\r\nContent-Disposition: form-data; name=\"file\"; filename=\"a%22%0D%0A.png\"\r\nContent-Type: image/png\r\n\r\n"
    );
    assert_eq!(
        sent.body,
        [
            head.as_bytes(),
            b"\x89PNG\r\n\x1a\n\0\xff",
            format!("\r\n--{boundary}--\r\n").as_bytes()
        ]
        .concat()
    );
    assert_lacks(house.stored_bytes(), "iVBORw0KGgo");
}

#[test]
fn lists_say_when_they_are_partial_and_can_be_gathered_trimmed_and_cut() {
    let (appliance, mut house, mut mcp) = start("read-only");
    for (tool, key, next) in [
        ("iaas_get_machines", "content", "`skip: 20`"),
        ("deployment_get_deployments", "content", "`page: 1`"),
        ("provider_query_vdcs", "values", "`page: 2`"),
    ] {
        let page = mcp.call(tool, json!({}));
        assert_has(
            &page["partial"],
            &format!("This is 20 of 45 items. For the next page call again with {next}"),
        );
        let all = mcp.call(
            "vcfa_read",
            json!({"tool": tool, "allPages": true, "fields": ["name"]}),
        );
        assert_eq!(
            json!([
                all["body"][key].as_array().unwrap().len(),
                all["body"][key][0],
                all["partial"]
            ]),
            json!([45, {"name": "web-1"}, null])
        );
    }
    assert!(
        mcp.text
            .starts_with("GET /cloudapi/1.0.0/vdcs?page=1 -> HTTP 200 OK\n\n{\n  \"values\": ["),
        "{}",
        mcp.text
    );

    house.set_env("VCFA_MAX_RESPONSE_CHARS", "2000");
    let mut small = house.mcp();
    assert_has(
        &small.call("iaas_get_machines", json!({}))["partial"],
        "of the 20 items fetched are shown",
    );
    let shown: Value = serde_json::from_str(small.text.split_once("\n\n").unwrap().1).unwrap();
    assert!(
        small.text.len() <= 2000
            && shown["content"]
                .as_array()
                .unwrap()
                .iter()
                .all(|item| item["description"] == "old")
    );

    appliance.intercept(|_| {
        Some(Answer::json(
            200,
            &json!({"content": [{"id": 1}], "totalElements": 9}),
        ))
    });
    assert_has(
        &mcp.call("iaas_get_machines", json!({"allPages": true}))["partial"],
        "the same page again",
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
