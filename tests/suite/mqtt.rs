//! Start, stop and session current, through a real Mosquitto on loopback.

use std::{
    net::{SocketAddr, TcpListener, TcpStream},
    process::{Child, Command, Stdio},
    time::Duration,
};

use rumqttc::{Client, Event, Incoming, MqttOptions, Publish, QoS};

use crate::support::*;

struct Mosquitto(Child, SocketAddr);

impl Mosquitto {
    fn for_house(house: &House) -> Self {
        let address = TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap();
        let settings = house.write(
            "mosquitto.conf",
            &format!(
                "listener {} 127.0.0.1\nallow_anonymous true\n",
                address.port()
            ),
        );
        let broker = Self(
            Command::new("mosquitto")
                .args(["-c", &settings])
                .stderr(Stdio::null())
                .spawn()
                .unwrap(),
            address,
        );
        wait_until(|| TcpStream::connect(address).is_ok());
        house.configure(&format!("[mqtt]\nbroker = \"{address}\""));
        broker
    }

    /// Subscribes now; the result gives what has come since, retained messages included.
    fn listen(&self, id: &str) -> impl FnMut() -> Vec<Publish> + use<> {
        let (client, mut connection) =
            Client::new(MqttOptions::new(id, "127.0.0.1", self.1.port()), 4);
        client.subscribe("#", QoS::AtLeastOnce).unwrap();
        connection
            .iter()
            .find(|event| matches!(event, Ok(Event::Incoming(Incoming::SubAck(_)))))
            .unwrap()
            .unwrap();
        move || {
            let _stays_connected = &client;
            let events =
                std::iter::from_fn(|| connection.recv_timeout(Duration::from_millis(300)).ok());
            events
                .filter_map(|event| {
                    if let Ok(Event::Incoming(Incoming::Publish(message))) = event {
                        Some(message)
                    } else {
                        None
                    }
                })
                .collect()
        }
    }
}

impl Drop for Mosquitto {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

#[test]
fn the_tools_are_listed_only_with_a_broker_and_household_asks_a_person_to_stop() {
    let house = House::new("household");
    assert_status(&house.mcp().call("stop_charging", json!({})), "invalid");
    house.configure(&format!("[mqtt]\nbroker = \"{DEAD}\""));
    let mut mcp = house.mcp();
    assert_has(mcp.call("start_charging", json!({})), "No car is plugged");
    house.garage().state().connectors[0].car.plug_in(50_000);
    assert_status(&mcp.call("start_charging", json!({})), "unchanged");
    assert_status(&mcp.call("stop_charging", json!({})), "needs_approval");
    assert_status(
        &mcp.call("set_session_current", json!({"amps": 30})),
        "needs_approval",
    );

    house.set_policy(&(everything("none") + "rate = { max = 1, per = \"1h\" }"));
    // Nothing left this machine, so the first is not charged.
    (0..2).for_each(|_| assert_status(&mcp.call("stop_charging", json!({})), "failed"));
    house.verify();
}

#[test]
#[ignore = "needs mosquitto"]
fn commands_are_sent_once_as_the_vendor_sends_them_and_are_not_retained() {
    let house = House::new(&everything("token"));
    let broker = Mosquitto::for_house(&house);
    house.garage().join_broker(broker.1).unwrap();
    house.garage().state().connectors[0].car.plug_in(50_000);
    let (mut mcp, mut heard) = (house.mcp(), broker.listen("early"));
    let calls = [
        ("stop_charging", json!({}), 0),
        ("start_charging", json!({}), 3550),
        ("set_session_current", json!({"amps": 8}), 1840),
    ];
    for (tool, args, power) in calls {
        assert_status(&mcp.change(tool, args), "applied");
        assert_eq!(house.garage().state().connectors[0].car.power, power);
    }
    let messages = heard();
    let body = |index: usize| serde_json::from_slice::<Value>(&messages[index].payload).unwrap();
    assert_eq!(
        (messages.len(), messages[0].topic.as_str()),
        (
            3,
            "XEO/VIARIS/000001/set/0/EVVC36D000001/request/reqman/mennekes"
        )
    );
    assert_eq!(
        body(0)["data"],
        json!({"uid": 1, "source": "app", "priority": 0, "group": 0, "user": "", "action": 0})
    );
    assert_eq!(
        body(2),
        json!({"idTrans": 1, "data": {"stat": {"ampacitySmCh": 8000}}})
    );
    assert!(
        messages
            .iter()
            .all(|message| message.qos == QoS::AtMostOnce)
            && broker.listen("late")().is_empty()
    );
    assert_eq!(house.events_of("intent")[0]["request"]["body"], body(0));
    house.verify();
}

#[test]
#[ignore = "needs mosquitto"]
fn a_command_that_only_the_broker_takes_is_not_applied() {
    let house = House::new(&everything("none"));
    let broker = Mosquitto::for_house(&house);
    house.garage().state().connectors[0].car.plug_in(50_000);
    let mut heard = broker.listen("early");
    let result = house.mcp().call("stop_charging", json!({}));
    assert_eq!(
        json!([result["status"], result["observed"]["state"], heard().len()]),
        json!(["mismatch", "charging", 1])
    );
}

#[test]
fn a_paused_session_is_still_one_to_stop() {
    let house = House::new(&everything("token"));
    house.configure(&format!("[mqtt]\nbroker = \"{DEAD}\""));
    house.garage().state().connectors[0].car.plug_in(50_000);
    house.garage().state().connectors[0].car.is_paused = true;
    assert_status(
        &house.mcp().call("stop_charging", json!({})),
        "needs_confirmation",
    );
}

#[test]
#[ignore = "needs mosquitto"]
fn a_paused_session_is_stopped_and_a_wobble_in_the_power_voids_nothing() {
    let house = House::new(&everything("token"));
    let broker = Mosquitto::for_house(&house);
    house.garage().join_broker(broker.1).unwrap();
    house.garage().state().connectors[0].car.plug_in(50_000);
    let mut mcp = house.mcp();
    let preview = mcp.call("set_session_current", json!({"amps": 8}));
    house.garage().state().house_power += 20;
    assert_status(&mcp.confirm(&preview), "applied");
    house.garage().state().connectors[0].car.is_paused = true;
    assert_eq!(
        mcp.change("stop_charging", json!({}))["observed"]["state"],
        "connected"
    );
}
