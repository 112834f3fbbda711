use std::{
    io::{BufRead, BufReader},
    net::TcpListener,
    process::{Command, Stdio},
};

use interlock::sim::server::Answer;

use crate::support::{service::modern, *};

const POWER: &str = "interlock://chargers/garage/power";
const UPDATED: &str = "notifications/resources/updated";

fn reading(reply: &Value) -> Value {
    serde_json::from_str(reply["result"]["contents"][0]["text"].as_str().unwrap()).unwrap()
}

#[test]
fn live_power_can_be_subscribed_to_on_stdio_in_both_generations() {
    let house = House::new("read-only");
    let server = || house.command(&["serve", "--poll", "1"]);
    let mut old = Mcp::start(server(), json!({}));
    assert_eq!(
        old.request("resources/list", json!({}))["result"]["resources"][0]["uri"],
        POWER
    );
    assert!(house.garage().take_requests().is_empty());
    house.garage().state().house_power = 1234;
    let read = reading(&old.request("resources/read", json!({"uri": POWER})));
    assert_eq!(
        (
            &read["live"],
            &read["power"]["home"],
            read["ageSeconds"].is_u64()
        ),
        (&json!(true), &json!(1234), true)
    );
    old.send("resources/subscribe", json!({"uri": POWER}));

    let mut new = Mcp::spawn(server());
    new.send_line(
        &modern(
            "subscriptions/listen",
            json!({"notifications": {"resourceSubscriptions": [POWER]}}),
        )
        .to_string(),
    );
    for mut mcp in [old, new] {
        let updates = (0..3)
            .map(|_| mcp.receive())
            .filter(|message| message["method"] == UPDATED && message["params"]["uri"] == POWER);
        assert_eq!(updates.count(), 2);
    }
    assert_eq!(writes(house.garage()), [""; 0]);
}

#[test]
fn many_listeners_share_one_poller() {
    let house = House::new("read-only");
    let (token, service) = (house.add_client("monitor", "read-only"), house.serve(&[]));
    let listen = |_| {
        service.begin(
            &token,
            "subscriptions/listen",
            json!({"notifications": {"resourceSubscriptions": [POWER]}}),
        )
    };
    let streams: Vec<_> = (0..20).map(listen).collect();
    let began = std::time::Instant::now();
    house.garage().take_requests();
    for stream in streams {
        assert_eq!(
            BufReader::new(stream.into_reader())
                .lines()
                .filter(|line| line.as_ref().unwrap().contains(UPDATED))
                .take(2)
                .count(),
            2
        );
        assert_eq!(
            reading(&service.request(&token, "resources/read", json!({"uri": POWER})))["live"],
            true
        );
    }
    let polls = house
        .garage()
        .take_requests()
        .iter()
        .filter(|request| request.path.ends_with("modulator?level=stat"))
        .count();
    assert!(
        polls as u64 <= began.elapsed().as_secs() + 2,
        "{polls} polls"
    );
}

#[test]
fn an_old_reading_is_never_shown_as_live() {
    let house = House::new("read-only");
    let (token, service) = (house.add_client("monitor", "read-only"), house.serve(&[]));
    wait_until(|| {
        service
            .get("/metrics", &token)
            .body
            .contains("power_limit_watts{charger=\"garage\"} 4000")
    });
    assert_has(service.get("/", &token).body, "4.00 kW");
    house.garage().intercept(|_| Some(Answer::empty(404)));
    wait_until(|| {
        service
            .get("/metrics", &token)
            .body
            .contains("charger_up{charger=\"garage\"} 0")
    });
    assert_lacks(service.get("/metrics", &token).body, "power_");
    ["4.00 kW", "charging windows"]
        .iter()
        .for_each(|old| assert_lacks(service.get("/", &token).body, old));
    let read = reading(&service.request(&token, "resources/read", json!({"uri": POWER})));
    assert_eq!(
        [
            &read["live"],
            &read["power"],
            &read["lastReading"]["limits"]["homeLimit"]
        ],
        [&json!(false), &Value::Null, &json!(4000)]
    );
}

#[test]
fn with_no_client_it_keeps_history_and_reports_faults_and_outside_changes_once() {
    let house = House::new("read-only");
    house.garage().state().live_a_month();
    let (phone, _service) = (house.phone(), house.serve(&[]));
    wait_until(|| house.path("history.db").exists());
    {
        let mut charger = house.garage().state();
        (charger.leds, charger.connectors[0].forced_state) = (0, Some(11));
    }
    wait_until(|| phone.texts().len() == 2);
    house.garage().state().connectors[0].forced_state = None;
    wait_until(|| phone.texts().len() == 3);
    for (text, wanted) in phone.texts().iter().zip([
        "it reports: DC leakage fault",
        "not through Interlock",
        "it has cleared",
    ]) {
        assert_has(text, wanted);
    }
    house.garage().state().history.clear();
    assert_has(
        house.run(&["call", "get_charging_history"]).ok(),
        "energyWh",
    );
    assert_eq!(
        (
            house.events_of("outside_change").len(),
            writes(house.garage()).len()
        ),
        (1, 0)
    );
}

#[test]
#[ignore = "needs prometheus"]
fn prometheus_scrapes_the_metrics() {
    let house = House::new("ask-always");
    let (token, service) = (
        house.add_client("prometheus", "ask-always"),
        house.serve(&[]),
    );
    service.call(&token, "set_home_power_limit", json!({"limitW": 3800}));
    let job = json!({
        "job_name": "interlock", "scrape_interval": "1s", "authorization": {"credentials": token},
        "static_configs": [{"targets": [&service.url["http://".len()..]]}],
    });
    let config = house.write(
        "prometheus.yml",
        &json!({"scrape_configs": [job]}).to_string(),
    );
    let address = TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap();
    let mut command = Command::new("prometheus");
    command.args([
        format!("--config.file={config}"),
        format!("--web.listen-address={address}"),
    ]);
    command
        .arg("--storage.tsdb.path")
        .arg(house.path("tsdb"))
        .stderr(Stdio::null());
    let _prometheus = Mcp::spawn(command);
    let value = |query: &str| {
        let mut reply = service
            .agent
            .get(format!("http://{address}/api/v1/query"))
            .query("query", query)
            .call()
            .ok()?;
        let reply: Value = serde_json::from_str(&reply.body_mut().read_to_string().ok()?).ok()?;
        reply["data"]["result"][0]["value"][1]
            .as_str()
            .map(String::from)
    };
    wait_until(|| {
        value("interlock_power_limit_watts{charger='garage'}").as_deref() == Some("4000")
    });
    for query in [
        "interlock_waiting_approvals",
        "interlock_changes{status='needs_approval'}",
        "interlock_log_head_info",
    ] {
        assert_eq!(value(query).as_deref(), Some("1"), "{query}");
    }
}

#[test]
fn a_subscription_ends_when_the_policy_hides_its_resource() {
    let house = House::new("read-only");
    let mut mcp = Mcp::start(house.command(&["serve", "--poll", "1"]), json!({}));
    mcp.send("resources/subscribe", json!({"uri": POWER}));
    assert!(
        [mcp.receive(), mcp.receive()]
            .iter()
            .any(|message| message["method"] == UPDATED)
    );
    house.set_policy("mode = \"read-only\"\n[reads]\ndeny = [\"get_status\"]");
    wait_until(|| {
        house.garage().take_requests();
        std::thread::sleep(std::time::Duration::from_millis(1500));
        house.garage().take_requests().is_empty()
    });
}
