use std::{net::TcpStream, process::Command, time::Duration};

use crate::support::{service::modern, *};

fn limit(watts: u32) -> Value {
    json!({"limitW": watts})
}

#[test]
fn every_route_needs_a_credential_and_the_services_own_host_and_origin() {
    let house = House::new("household");
    let (token, service) = (
        house.add_client("agent", "household"),
        house.serve(&["--host", "box.test"]),
    );
    for path in [
        "/mcp",
        "/metrics",
        "/",
        "/waiting",
        "/log",
        "/change?id=1",
        "/energy",
        "/policy",
    ] {
        assert_eq!(
            [
                service.page(path, "").status,
                service.get(path, "ilk_guess").status
            ],
            [401, 401],
            "{path}"
        );
        assert_eq!(
            service.page(&format!("{path}?token={token}"), "").status,
            401
        );
        for foreign in [
            ("host", "rebound.test"),
            ("origin", "http://127.0.0.1:1"),
            ("origin", "null"),
        ] {
            let reply = service.send(
                "GET",
                path,
                &[("authorization", &format!("Bearer {token}")), foreign],
                "",
            );
            assert_eq!(reply.status, 403, "{path} {foreign:?}");
        }
    }
    for path in ["/approve", "/reject", "/freeze", "/unfreeze"] {
        assert_eq!(
            service.form(path, "interlock=guess", "id=1").status,
            401,
            "{path}"
        );
    }
    assert_eq!(
        service
            .send("GET", "/healthz", &[("host", "BOX.test:1")], "")
            .body,
        "ok\n"
    );
    assert_eq!(
        service.page("/sign-in", "").headers["content-security-policy"],
        "frame-ancestors 'none'"
    );
    assert_eq!(service.page("/mcp", &service.sign_in(&token)).status, 401);
    assert_lacks(house.stored_bytes(), &token);
}

#[test]
fn a_client_is_held_to_both_policies_and_to_its_own_changes() {
    let house = House::new(&format!(
        "{}[tools.set_led_brightness]\nconfirm = \"person\"",
        everything("token")
    ));
    let open = house.write("open.toml", &everything("none"));
    let [one, other, monitor] = [("one", &*open), ("other", &*open), ("monitor", "read-only")]
        .map(|(name, policy)| house.add_client(name, policy));
    let service = house.serve(&[]);
    assert_lacks(
        service.request(&monitor, "tools/list", json!({})),
        "set_home_power_limit",
    );
    assert_status(
        &service.call(&monitor, "set_home_power_limit", limit(3000)),
        "denied",
    );
    assert_status(
        &service.call(&one, "set_led_brightness", json!({"intensity": 0})),
        "needs_approval",
    );

    let preview = service.call(&one, "set_home_power_limit", limit(3000));
    assert_status(&preview, "needs_confirmation");
    let id = json!({"changeId": preview["changeId"]});
    assert_status(&service.call(&other, "get_change", id.clone()), "invalid");
    assert_eq!(
        service.call(&other, "list_changes", json!({}))["changes"],
        json!([])
    );
    assert_eq!(
        service
            .get(&format!("/change?id={}", preview["changeId"]), &other)
            .status,
        404
    );
    assert_lacks(service.get("/log?client=one", &other).body, "3000");
    assert_status(&service.confirm(&other, &preview), "denied");
    assert_eq!(writes(house.garage()), [""; 0]);

    assert_status(&service.confirm(&one, &preview), "applied");
    service.confirm(&one, &preview);
    assert_eq!(writes(house.garage()).len(), 1);
    assert_status(&service.call(&other, "undo_change", id), "invalid");
    assert_eq!(
        house.events_of("attempt")[2]["client"],
        json!({"name": "one", "claimed": false})
    );
    house.verify();
}

#[test]
fn read_only_holds_over_http() {
    let house = House::new(&everything("none"));
    let token = house.add_client("agent", &house.write("open.toml", &everything("none")));
    let service = house.serve(&["--read-only"]);
    assert_ruled(
        &service.call(&token, "set_home_power_limit", limit(3000)),
        "denied",
        "mode",
    );
    wait_until(|| {
        service
            .get("/metrics", &token)
            .body
            .contains("energy_watthours_total{")
    });
    assert_eq!(
        ["/", "/energy", "/policy"].map(|path| service.get(path, &token).status),
        [200; 3]
    );
    assert_eq!(writes(house.garage()), [""; 0]);
}

#[test]
fn odd_messages_over_http_change_nothing() {
    let house = House::new("household");
    let (token, service) = (house.add_client("agent", "household"), house.serve(&[]));
    let call = modern(
        "tools/call",
        json!({"name": "set_home_power_limit", "arguments": {"limitW": 1}}),
    )
    .to_string();
    let headers = [
        ("mcp-protocol-version", "2026-07-28"),
        ("mcp-method", "tools/call"),
        ("mcp-name", "set_home_power_limit"),
    ];
    let with = |arguments: &str| call.replace("\"limitW\":1", arguments);
    let odd = [
        "\"limitW\":3800,\"limitW\":22000",
        "\"limitW\":3800,\"LIMITW\":22000",
        "\"limitW\":NaN",
        "\"limitW\":1e999",
        "\"limitW\":\"22000\"",
        "\"limitW\":4294971096",
    ];
    for body in odd.map(with).into_iter().chain([
        format!("[{}]", with("\"limitW\":3800")),
        call.replace("tools/call", "tools/run"),
    ]) {
        let mut reply = service.post_mcp(&token, &headers, &body);
        let text = reply.body_mut().read_to_string().unwrap();
        assert!(
            reply.status().is_client_error() || text.contains("\"isError\":true"),
            "{body}: {text}"
        );
    }
    assert_eq!(
        service
            .post_mcp(&token, &headers, &" ".repeat(256 * 1024 + 1))
            .status(),
        413
    );
    assert_eq!(writes(house.garage()), [""; 0]);
}

#[test]
fn revoking_ends_tokens_sessions_streams_and_waiting_changes_and_a_broken_file_lets_nobody_in() {
    let house = House::new("ask-always");
    let ([token, other], service) = (
        ["Agent", "other"].map(|name| house.add_client(name, "ask-always")),
        house.serve(&[]),
    );
    assert_has(
        house
            .run(&["client", "add", "agent", "--policy", "household"])
            .fails(1),
        "already",
    );
    assert_has(house.run(&["client", "add", "third"]).fails(2), "--policy");
    assert_has(
        house
            .run(&["client", "add", "third", "--policy", "housold"])
            .fails(2),
        "did you mean `household`",
    );
    assert_status(
        &service.call(&token, "set_home_power_limit", limit(3800)),
        "needs_approval",
    );
    let cookie = service.sign_in(&token);
    let wanted =
        json!({"notifications": {"resourceSubscriptions": ["interlock://chargers/garage/power"]}});
    let mut stream = service.begin(&token, "subscriptions/listen", wanted);
    assert_has(
        house.run(&["client", "revoke", "agent"]).ok(),
        "1 waiting change voided",
    );
    assert_eq!(
        [
            service.get("/metrics", &token).status,
            service.page("/", &cookie).status
        ],
        [401, 401]
    );
    stream.read_to_string().unwrap();
    assert_lacks(house.run(&["client", "list"]).ok(), "Agent");
    assert_eq!(service.get("/metrics", &other).status, 200);
    house.write("clients.toml", &(house.read("clients.toml") + "\noops"));
    assert_eq!(service.get("/metrics", &other).status, 401);
}

#[test]
fn a_session_belongs_to_the_client_that_opened_it() {
    let house = House::new("read-only");
    let ([one, other], service) = (
        ["one", "other"].map(|name| house.add_client(name, "read-only")),
        house.serve(&[]),
    );
    let hello = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "x", "version": "1"}});
    let opened = service.post_mcp(
        &one,
        &[],
        &json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}).to_string(),
    );
    let session = [(
        "mcp-session-id",
        opened.headers()["mcp-session-id"].to_str().unwrap(),
    )];
    let ready = r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#;
    assert_eq!(
        [&other, &one].map(|token| service.post_mcp(token, &session, ready).status().as_u16()),
        [404, 202]
    );
}

#[test]
fn only_loopback_goes_without_tls_and_the_certificate_is_one_that_clients_accept() {
    let house = House::new("read-only");
    assert_has(
        house.run(&["serve", "--http", "0.0.0.0:0"]).fails(2),
        "needs TLS",
    );
    assert_has(
        house.run(&["service", "init", "https://box"]).fails(2),
        "no scheme",
    );
    house.run(&["service", "init", "box.test"]).ok();
    assert_has(house.run(&["service", "init"]).fails(1), "--force");
    let (token, mut service) = (
        house.add_client("agent", "read-only"),
        house.serve(&["--tls"]),
    );
    assert!(
        service
            .agent
            .get(format!("{}/healthz", service.url))
            .call()
            .is_err()
    );
    let trusted = ureq::tls::Certificate::from_pem(house.read("tls/cert.pem").as_bytes()).unwrap();
    let tls = ureq::tls::TlsConfig::builder()
        .root_certs([trusted].into())
        .build();
    service.agent = ureq::Agent::config_builder()
        .tls_config(tls)
        .max_redirects(0)
        .proxy(None)
        .build()
        .into();
    assert_eq!(
        service.call(&token, "get_status", json!({}))["garage"]["limits"]["homeLimit"],
        4000
    );
    assert_eq!(
        service
            .send("GET", "/healthz", &[("host", "box.test")], "")
            .status,
        200
    );
    assert_has(
        service
            .form("/sign-in", "", &format!("secret={token}"))
            .headers["set-cookie"]
            .to_str()
            .unwrap(),
        "; Secure",
    );
}

#[test]
fn idle_strangers_and_a_client_stuck_on_a_slow_charger_starve_nobody() {
    let house = House::with(
        "read-only",
        &[
            ("garage", interlock::sim::Model::Uni),
            ("shed", interlock::sim::Model::Uni),
        ],
    );
    let ([flood, calm], service) = (
        ["flood", "calm"].map(|name| house.add_client(name, "read-only")),
        house.serve(&[]),
    );
    let _strangers: Vec<_> = (0..300)
        .map(|_| TcpStream::connect(&service.url["http://".len()..]).unwrap())
        .collect();
    let (gate, refused) = (
        std::sync::Arc::new(parking_lot::Mutex::new(())),
        std::sync::atomic::AtomicU32::new(0),
    );
    let (held, stuck) = (gate.lock(), gate.clone());
    house.chargers[1]
        .1
        .intercept(move |_| (drop(stuck.lock()), None).1);
    std::thread::scope(|scope| {
        for _ in 0..70 {
            scope.spawn(|| {
                let is_busy = service.call(&flood, "get_status", json!({"charger": "shed"}))["status"] == "busy";
                refused.fetch_add(is_busy.into(), std::sync::atomic::Ordering::SeqCst);
            });
        }
        wait_until(|| refused.load(std::sync::atomic::Ordering::SeqCst) == 6);
        assert_eq!(
            service.call(&calm, "get_status", json!({"charger": "garage"}))["garage"]["limits"]["homeLimit"],
            4000
        );
        drop(held);
    });
}

#[test]
fn sigterm_lets_a_write_in_flight_finish_and_be_answered() {
    let house = House::new(&everything("none"));
    let (token, mut service) = (
        house.add_client("agent", &house.write("open.toml", &everything("none"))),
        house.serve(&[]),
    );
    let pid = service.child.id();
    house.garage().intercept(move |request| {
        if request.method == "PUT" {
            Command::new("sh")
                .args(["-c", &format!("kill {pid}")])
                .status()
                .unwrap();
            std::thread::sleep(Duration::from_millis(500));
        }
        None
    });
    assert_status(
        &service.call(&token, "set_home_power_limit", limit(3000)),
        "applied",
    );
    assert!(service.child.wait().unwrap().success());
    assert_eq!(house.events_of("outcome").len(), 1);
}

#[test]
fn a_clients_policy_that_breaks_or_could_never_match_fails_closed() {
    let house = House::new(&everything("none"));
    let own = house.write("own.toml", &everything("none"));
    let ([early, late], service) = (
        ["early", "late"].map(|name| house.add_client(name, &own)),
        house.serve(&[]),
    );
    assert_status(
        &service.call(&early, "set_home_power_limit", limit(3900)),
        "applied",
    );
    house.write(
        "own.toml",
        &(everything("none") + "[tools.set_home_power_limt]\nconfirm = \"person\""),
    );
    assert_status(
        &service.call(&early, "set_home_power_limit", limit(3800)),
        "denied",
    );
    assert_eq!(service.get("/mcp", &late).status, 403);
    assert_has(
        house.run(&["client", "list"]).ok(),
        "did you mean `set_home_power_limit`",
    );
    assert_eq!(writes(house.garage()).len(), 1);
}

#[test]
fn clients_writing_at_once_share_one_rate_and_one_chain() {
    let house = House::new(&(everything("none") + "rate = { max = 3, per = \"1h\" }"));
    let open = house.write("open.toml", &everything("none"));
    let (tokens, service) = (
        ["a", "b", "c", "d", "e", "f"].map(|name| house.add_client(name, &open)),
        &house.serve(&[]),
    );
    std::thread::scope(|scope| {
        for (token, watts) in tokens.iter().zip(3000..) {
            scope.spawn(move || service.call(token, "set_home_power_limit", limit(watts)));
        }
    });
    assert_eq!(writes(house.garage()).len(), 3);
    house.verify();
}

#[test]
fn no_token_or_passphrase_reaches_stderr() {
    let mut house = House::new("household");
    house.set_env("RUST_LOG", "trace");
    house.set_passphrase();
    let token = house.add_client("agent", "household");
    let mut service = house.serve_with(&[], std::process::Stdio::piped());
    let preview = service.call(&token, "set_home_power_limit", limit(3800));
    service.post_mcp(&token, &[], &format!("{{\"token\": {}", preview["token"]));
    service.sign_in(PASSPHRASE);
    house.write(
        "clients.toml",
        &format!("[agent]\ntoken_sha256 = \"\"\nadded = \"{token}\""),
    );
    service.get("/mcp", &token);
    service.child.kill().unwrap();
    let said = std::io::read_to_string(service.child.stderr.take().unwrap()).unwrap();
    assert_has(&said, "no client is let in");
    ["ilk_", PASSPHRASE]
        .iter()
        .for_each(|secret| assert_lacks(&said, secret));
}

#[test]
fn a_head_over_its_limit_is_refused() {
    let house = House::new("read-only");
    let service = house.serve(&[]);
    let status = |kib: usize| {
        service
            .open(
                "GET",
                "/healthz",
                &[("x-padding", &"a".repeat(kib * 1024))],
                "",
            )
            .status()
    };
    assert_eq!([status(31), status(33)], [200, 431]);
}

#[test]
fn behind_a_proxy_the_services_own_origin_is_https() {
    let house = House::new("read-only");
    let service = house.serve(&["--behind-tls-proxy", "--host", "box.test"]);
    let status = |origin| {
        service
            .send(
                "GET",
                "/sign-in",
                &[("host", "box.test"), ("origin", origin)],
                "",
            )
            .status
    };
    assert_eq!(
        [status("https://box.test"), status("http://box.test")],
        [200, 403]
    );
}
