//! What passes through an API's operations: secrets, files and lists.

use interlock::sim::server::Answer;

use crate::{support::*, vcfa_operations::*};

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
