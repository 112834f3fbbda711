use interlock::sim::server::{Answer, Server};

use crate::{
    protocol::assert_portable,
    support::{
        appliance::{Appliance, DOCUMENT},
        *,
    },
};

fn swagger(title: &str, base: &str, operations: &[(&str, &str, &str)]) -> String {
    let mut document = json!({"swagger": "2.0", "info": {"title": title}, "host": DEAD, "basePath": base, "paths": {}});
    operations.iter().for_each(|(method, path, id)| {
        document["paths"][*path][*method] = json!({"operationId": id})
    });
    document.to_string()
}

#[test]
fn import_skips_what_is_broken_and_reports_what_changed() {
    let house = Appliance::start().bare_house();
    let told = house
        .run(&[
            "vcfa",
            "import",
            &house.write(
                "docs/a.yaml",
                &format!("\u{feff}{}", DOCUMENT.replace('\n', "\r\n")),
            ),
        ])
        .ok();
    assert_has(
        &told,
        "skipped POST /iaas/api/broken: the reference \"#/components/nothing\" leads nowhere",
    );
    assert_has(&told, "is remote, and is never fetched");
    let listed = house.run(&["--list-tools"]).ok();
    for line in [
        "eventbroker_list_subscriptions\tGET\t/event-broker/api/subscriptions",
        "provider_delete_vdc\tDELETE\t/cloudapi/1.0.0/vdcs/{id}",
    ] {
        assert_has(&listed, line);
    }
    assert_has(house.run(&["--list-services"]).ok(), "eventbroker\t3\n");

    house.write(
        "docs/b.json",
        &swagger("More", "/", &[("get", "/vro/workflows", "workflowGetAll")]),
    );
    house.write(
        "docs/a.yaml",
        &DOCUMENT.replace("scrapMachine", "dropMachine").replace(
            "  /iaas/api/machines/search: { get: { operationId: search } }\n",
            "",
        ),
    );
    let told = house.run(&["vcfa", "import", "docs"]).ok();
    for line in [
        "added    vro_workflow_get_all",
        "removed  iaas_get_machines_search",
        "renamed  iaas_scrap_machine -> iaas_drop_machine",
    ] {
        assert_has(&told, line);
    }
    let bomb = (1..12).fold("a0: &a0 [x]\n".to_owned(), |text, n| {
        text + &format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9))
    });
    for (text, why) in [
        ("<html>", "a web page"),
        ("{\"a\": 1}", "not an API description"),
        ("{\"swagger\"", "not valid JSON"),
        (&bomb, "not valid YAML"),
    ] {
        assert_has(
            house
                .run(&["vcfa", "import", &house.write("bad.json", text)])
                .fails(1),
            why,
        );
    }
    assert_has(house.run(&["--list-tools"]).ok(), "iaas_drop_machine");
}

#[test]
fn names_follow_the_rule() {
    let house = Appliance::start().bare_house();
    let operations = [
        (
            "get",
            "/iaas/api/projects/{id}/zones",
            "handleGetProjectZoneAssignments",
            "iaas_get_projects_by_id_zones",
        ),
        (
            "post",
            "/iaas/api/cloud-accounts-vsphere",
            "createVSphereCloudAccountAsync",
            "iaas_create_vsphere_cloud_account_async",
        ),
        (
            "post",
            "/abx/api/resources/action-runs",
            "create_2",
            "abx_post_action_runs",
        ),
        (
            "get",
            "/aggregator/api/metrics",
            "getQPResourceDetails",
            "metrics_get_qp_resource_details",
        ),
        (
            "post",
            "/csp/gateway/am/api/auth/token",
            "getAccessToken_PkceFlow",
            "identity_get_access_token_pkce_flow",
        ),
        (
            "get",
            "/csp/gateway/am/api/v2/orgs/{orgId}/users",
            "getUsers",
            "identity_get_users",
        ),
        (
            "get",
            "/csp/gateway/am/api/orgs/{orgId}/users",
            "getUsers_1",
            "identity_get_orgs_by_org_id_users",
        ),
    ];
    house.write(
        "docs/a.json",
        &swagger(
            "A",
            "/",
            &operations.map(|(method, path, id, _)| (method, path, id)),
        ),
    );
    house.write(
        "docs/b.json",
        &swagger(
            "B",
            "/cloudapi",
            &[(
                "delete",
                "/1.0.0/sessions/{id:((?!provider|current).)+}",
                "logout",
            )],
        ),
    );
    house.run(&["vcfa", "import", "docs"]).ok();
    let listed = house.run(&["--list-tools"]).ok();
    operations.iter().for_each(|(method, path, _, name)| {
        assert_has(
            &listed,
            &format!("{name}\t{}\t{path}\n", method.to_uppercase()),
        )
    });
    assert_has(
        listed,
        "provider_delete_1_0_0_sessions_by_id\tDELETE\t/cloudapi/1.0.0/sessions/{id}",
    );
}

#[test]
fn up_to_forty_operations_are_each_a_tool_and_more_are_behind_four() {
    let appliance = Appliance::start();
    let mut house = appliance.house(&everything("token"));
    let tools = house.mcp().tools();
    tools.iter().for_each(assert_portable);
    let create = tools
        .iter()
        .find(|tool| tool["name"] == "iaas_create_machine")
        .unwrap();
    let body = &create["inputSchema"]["properties"]["body"]["properties"];
    assert_eq!(
        json!([
            body["name"]["type"],
            body["id"],
            body["twin"]["description"],
            body["powerState"]["enum"]
        ]),
        json!(["string", null, "Another Machine.", ["ON", "OFF"]])
    );

    let paths: Vec<String> = (0..40)
        .map(|number| format!("/content/api/things{number}"))
        .collect();
    house
        .run(&[
            "vcfa",
            "import",
            &house.write(
                "more.json",
                &swagger(
                    "More",
                    "/",
                    &paths
                        .iter()
                        .map(|path| ("get", path.as_str(), "get"))
                        .collect::<Vec<_>>(),
                ),
            ),
        ])
        .ok();
    let mut mcp = house.mcp();
    assert_eq!(
        mcp.tool_names()[4..],
        [
            "vcfa_connection_status",
            "vcfa_describe_operation",
            "vcfa_search_operations",
            "vcfa_read",
            "vcfa_write"
        ]
    );
    mcp.tools().iter().for_each(assert_portable);
    assert_eq!(
        mcp.call("vcfa_search_operations", json!({"query": "turn off a vm"}))["operations"][0]["tool"],
        "iaas_power_off_machine"
    );
    let described = mcp.call(
        "vcfa_describe_operation",
        json!({"tool": "policy_dry_run_policy"}),
    );
    assert_eq!(
        json!([described["loaded"], described["parameters"][0]["argument"]]),
        json!([false, "query_dryRun"])
    );

    house.set_env("VCFA_SERVICES", "content");
    assert_eq!(house.mcp().tools().len(), 3 + 2 + 40);
    house.set_env("VCFA_TOOL_FILTER", "THINGS1$");
    house.set_env("VCFA_TOOLS", "compact");
    assert!(house.mcp().tool_names().ends_with(&["vcfa_read".into()]));
    assert_ruled(
        &house
            .mcp()
            .call("vcfa_read", json!({"tool": "content_get_things2"})),
        "denied",
        "filters",
    );
}

#[test]
fn sync_tries_known_addresses_then_the_pages_links_and_says_what_is_missing() {
    let (appliance, elsewhere) = (
        Appliance::start(),
        Server::start(0, |_| panic!("another origin was contacted")).unwrap(),
    );
    let mut house = appliance.bare_house();
    house.set_env("VCFA_API_TOKEN", "refresh-first");
    let page = format!(
        "<a href=\"/hidden/vro.json?v=1&amp;w=2\">vro</a> <a href='http://{}/x.json'>x</a>",
        elsewhere.address()
    );
    appliance.intercept(move |request| {
        let body = match request.path.as_str() {
            "/iaas-api/swagger/v3/api-docs/2021-07-15" => {
                swagger("IaaS", "/", &[("get", "/iaas/api/zones", "getZones")])
            }
            "/project-service/api/swagger/v3/api-docs/2019-01-15" => "<html>Sign in</html>".into(),
            "/tenant/acme/api-docs" => page.clone(),
            "/hidden/vro.json?v=1&w=2" => swagger(
                "Orchestrator",
                "/",
                &[("get", "/vro/workflows", "workflowGetAll")],
            ),
            _ => return None,
        };
        Some(Answer::new(200, &[], body.as_bytes()))
    });
    let told = house.run(&["vcfa", "sync"]).ok();
    for part in [
        "2 added",
        "Could not get Project: /project-service/api/swagger/v3/api-docs/2019-01-15 (it is a web page",
        "Could not get ABX: no address is known",
        "interlock vcfa import",
    ] {
        assert_has(&told, part);
    }
    assert_lacks(told, "Could not get Orchestrator");
    house.set_env("VCFA_ORG", "another");
    house.run(&["--list-tools"]).fails(1);
}

#[test]
fn a_plain_api_is_declared_in_the_config() {
    let api = Server::start(0, |request| {
        Answer::json(200, &json!({"path": request.path, "signed": request.header("x-key") == Some("key-from-file")}))
    })
    .unwrap();
    let house = House::empty();
    house.write("key.txt", "key-from-file\r\n");
    house.write(
        "shop.json",
        &swagger("Shop", "/v2", &[("get", "/pets", "listPets")]),
    );
    house.write("config.toml", &format!("[apis.shop]\nurl = \"http://{}\"\ndocument = \"shop.json\"\ntoken_file = \"key.txt\"\ntoken_header = \"X-Key\"", api.address()));
    assert_eq!(
        house.mcp().call("shop_list_pets", json!({}))["body"],
        json!({"path": "/v2/pets", "signed": true})
    );
    house.write(
        "shop.json",
        &swagger("Shop", "/v2", &[("get", "/pets", "findAllPets")]),
    );
    assert!(
        house
            .mcp()
            .tool_names()
            .contains(&"shop_find_all_pets".into())
    );
}

fn with_shared(folder: &str) -> (House, String) {
    let house = Appliance::start().bare_house();
    house.set_policy("ask-always");
    let told = house.run(&["vcfa", "import", &shared(folder)]).ok();
    (house, told)
}

#[test]
#[ignore = "reads the vendor's documents"]
fn the_vendors_operations_get_their_expected_names_and_portable_schemas() {
    let (mut house, told) = with_shared("vcfa/documents");
    assert_has(told, "626 added");
    let listed = house.run(&["--list-tools"]).ok();
    let expected = std::fs::read_to_string(shared("vcfa/operations.tsv")).unwrap();
    let rows: Vec<Vec<&str>> = expected
        .lines()
        .skip(1)
        .map(|line| line.split('\t').collect())
        .collect();
    assert_eq!(rows.len(), 424);
    rows.iter().for_each(|row| {
        assert!(
            listed
                .lines()
                .any(|line| line == [row[0], row[2], row[3]].join("\t")),
            "{row:?}"
        )
    });
    assert!(json!(house.mcp().tools()).to_string().len() < 10_000);
    house.set_env("VCFA_TOOLS", "each");
    house.mcp().tools().iter().for_each(assert_portable);
}

#[test]
#[ignore = "reads the vendor's documents"]
fn search_puts_the_right_operation_in_its_first_five() {
    let (house, _) = with_shared("vcfa/documents");
    let mut mcp = house.mcp();
    let requests: Vec<(&str, &str)> = include_str!("../data/searches.tsv")
        .lines()
        .filter_map(|line| line.split_once('\t'))
        .collect();
    let mut is_missed = |(request, right): &&(&str, &str)| {
        let found = mcp.call("vcfa_search_operations", json!({"query": request}));
        !found["operations"]
            .as_array()
            .unwrap()
            .iter()
            .take(5)
            .any(|found| right.split(' ').any(|name| found["tool"] == name))
    };
    let missed: Vec<_> = requests
        .iter()
        .filter(|request| is_missed(request))
        .collect();
    println!("missed: {missed:?}");
    assert!(requests.len() == 50 && missed.len() <= 5);
}

#[test]
#[ignore = "reads other people's documents"]
fn other_real_documents_load_whole() {
    let counts = [
        ("sddc-manager/swagger.json", 375),
        ("cloudapi-vcd9", 74),
        ("oas-examples/v2.0-petstore.json", 20),
        ("oas-examples/v2.0-schema-circular.yaml", 1),
        ("oas-examples/v3.0-schema-circular.yaml", 3),
        ("oas-examples/v3.0-circular-paths.json", 3),
        ("oas-examples/v3.0-file-uploads.yaml", 3),
        ("oas-examples/v3.1-parameters-style.json", 25),
        ("oas-examples/v3.1-schema-types.yaml", 23),
        ("oai/v3.0-uspto.yaml", 3),
        ("oai/v3.0-callback-example.yaml", 1),
        ("oai/v3.1-non-oauth-scopes.yaml", 1),
    ];
    for (document, count) in counts {
        let (mut house, told) = with_shared(&format!("openapi/{document}"));
        assert_has(told, &format!(" {count} added"));
        house.set_env("VCFA_TOOLS", "each");
        let mut mcp = house.mcp();
        for tool in mcp
            .tools()
            .iter()
            .filter(|tool| tool["description"].as_str().unwrap().contains(" /"))
        {
            assert_portable(tool);
            assert_eq!(
                mcp.call("vcfa_describe_operation", json!({"tool": tool["name"]}))["tool"],
                tool["name"]
            );
        }
    }
}

#[test]
fn no_spelling_of_a_sensitive_path_is_allowed_by_a_glob_and_a_reply_with_no_length_is_read_whole() {
    let lines = "{\"a\":1}\n{\"a\":2}\n";
    let api = Server::start(0, move |_| {
        Answer::RawThenHangUp(format!("HTTP/1.1 200 OK\r\n\r\n{lines}").into())
    })
    .unwrap();
    let house = House::empty();
    let paths = [
        ("get", "/log", "log"),
        ("post", "/pets", "pets"),
        ("post", "/Admin/x", "a"),
        ("post", "/access_tokens", "b"),
        ("post", "/sshKeys", "c"),
        ("post", "/OAuth2", "d"),
    ];
    house.write("shop.json", &swagger("Shop", "/", &paths));
    house.write(
        "config.toml",
        &format!(
            "[apis.shop]\nurl = \"http://{}\"\ndocument = \"shop.json\"",
            api.address()
        ),
    );
    house.set_policy(&everything("none"));
    let mut mcp = house.mcp();
    let verdicts = ["pets", "a", "b", "c", "d"]
        .map(|name| mcp.call(&format!("shop_{name}"), json!({"dryRun": true}))["status"].take());
    assert_eq!(
        verdicts,
        ["dry_run", "denied", "denied", "denied", "denied"]
    );
    assert_eq!(mcp.call("shop_log", json!({}))["body"], lines);
}

#[test]
fn choices_that_gemini_refuses_are_described_and_still_checked() {
    let house = appliance::Appliance::start().house("read-only");
    let parameters = [
        ("size", "integer", json!([1, 2])),
        ("state", "string", json!(["on", "off", "on"])),
    ]
    .map(
        |(name, kind, choices)| json!({"name": name, "in": "query", "type": kind, "enum": choices}),
    );
    let get = json!({"operationId": "getThings", "parameters": parameters, "responses": {}});
    let document = json!({"swagger": "2.0", "info": {"title": "Things"}, "paths": {"/things/api/things": {"get": get}}});
    house
        .run(&[
            "vcfa",
            "import",
            &house.write("things.json", &document.to_string()),
        ])
        .ok();
    let mut mcp = house.mcp();
    let tools = mcp.tools();
    tools.iter().for_each(assert_portable);
    let tool = tools
        .iter()
        .find(|tool| tool["name"].as_str().unwrap().ends_with("get_things"))
        .unwrap();
    assert_has(
        &tool["inputSchema"]["properties"]["size"]["description"],
        "One of 1, 2.",
    );
    assert_eq!(
        tool["inputSchema"]["properties"]["state"]["enum"],
        json!(["on", "off"])
    );
    assert_has(
        mcp.call(tool["name"].as_str().unwrap(), json!({"size": 3})),
        "must be one of 1, 2",
    );
}
