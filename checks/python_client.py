"""Drives every tool with the official Python client, in both protocol generations.

Usage: python_client.py INTERLOCK [RESPONSES]

With RESPONSES, a folder of replies recorded from a real charger, the charger is a server that
replays them and keeps what is written. Without it, the charger is `interlock simulate`, with
each known firmware, on a real MQTT broker. Either starts with a night as the vendor's app writes it.
"""

import asyncio
import contextlib
import json
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from mcp import Client, StdioServerParameters, stdio_client, types

FILES: dict[str, str] = {
    "/device": "device",
    "/elements?level=cfg": "elements-cfg",
    "/modules/evsm/elements": "evsm-elements",
    "/modules/modulator?level=stat": "modulator-stat",
    "/modules/modulator?level=cfg": "modulator-cfg",
    "/modules/modulator/historic": "modulator-historic",
    "/modules/scheduler/elements?level=cfg": "scheduler-cfg",
    "/modules/spl?level=cfg": "spl-cfg",
    "/modules/solar?level=cfg": "solar-cfg",
    "/modules/hmi?level=cfg": "hmi-cfg",
    "/modules/ocpp?level=all": "ocpp-all",
    "/modules/modbus?level=cfg": "modbus-cfg",
    "/modules/mqtt?level=stat": "mqtt-stat",
}
POLICY: str = """mode = "enforce"
[approval]
via = ["client"]
[tools."*"]
confirm = "token"
beyond = "person"
limits.limitW = { max_increase = 0, optional = true }
"""


def as_stored(task: dict[str, Any]) -> dict[str, Any]:
    """Adds what firmware 7.7.34 adds to a task, for a charger on UTC."""
    midnight = int(time.time()) // 86400 * 86400
    for slot in task["initTime"]["timeList"]:
        opens = midnight + slot["hourMin"] * 60
        slot.update({"maxPower": 0, **slot, "phases": 0, "_initLocaltime": opens, "_endLocaltime": opens + slot["duration"] * 60})
    unset = dict.fromkeys(["type", "solarPriority", "minCurrent", "validFrom", "validTo", "chargeRelated"], 0)
    return {**task, **unset, "active": 1, "maxPower": -1}


@contextlib.contextmanager
def mosquitto() -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port: int = probe.getsockname()[1]
    # With only a port given, Mosquitto listens on loopback alone.
    with subprocess.Popen(["mosquitto", "-p", str(port)], stderr=subprocess.PIPE, text=True) as broker:
        try:
            assert broker.stderr and any("running" in line for line in broker.stderr)
            yield f"127.0.0.1:{port}"
        finally:
            broker.terminate()


@contextlib.contextmanager
def replaying(folder: Path) -> Iterator[str]:
    state: dict[str, Any] = {path: json.loads((folder / f"{name}.json").read_text()) for path, name in FILES.items()}
    scheduler: dict[str, Any] = state["/modules/scheduler/elements?level=cfg"][0]["data"]["cfg"]
    clock: dict[str, float] = {"ahead": -3000}
    for number, start, minutes in [(5, 23 * 60, 59), (6, 0, 8 * 60)]:
        times = {"day": 0, "month": 0, "weekday": 0, "timeList": [{"hourMin": start, "duration": minutes}]}
        scheduler["tasks"].append(as_stored({"id": number, "user": "", "group": 0, "priority": 1, "initTime": times}))

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def answer(self, status: int, body: bytes = b"") -> None:
            self.wfile.write(b"HTTP/1.1 %d X\r\nContent-Length: %d\r\n\r\n%b" % (status, len(body), body))

        def do_GET(self) -> None:
            state["/device/localtime"] = {"localtime": int(time.time() + clock["ahead"])}
            self.answer(200, json.dumps(state[self.path]).encode()) if self.path in state else self.answer(404)

        def do_PUT(self) -> None:
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if "tasks" in body:
                scheduler["tasks"] = [task for task in scheduler["tasks"] if task["id"] != body["tasks"][0]["id"]]
                scheduler["tasks"] += [as_stored(body["tasks"][0])] if self.command == "POST" else []
            elif "localtime" in body:
                clock["ahead"] = body["localtime"] - time.time()
            elif "defaultState" in body:
                scheduler.update(body)
            else:
                state["/device"].update({key: value for key, value in body.items() if key in state["/device"]})
                state.get(f"{self.path}?level=cfg", {"cfg": {}})["cfg"].update(body)
            self.answer(200)

        do_POST = do_DELETE = do_PUT

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"garage=127.0.0.1:{server.server_port}"
        server.shutdown()


@contextlib.contextmanager
def simulated(interlock: str, firmware: str, broker: str) -> Iterator[str]:
    options = ["--firmware", firmware, "--broker", broker, "--timezone", "UTC", "--night", "23:00-08:00"]
    with subprocess.Popen([interlock, "simulate", *options], stdout=subprocess.PIPE, text=True) as simulator:
        try:
            assert simulator.stdout
            yield simulator.stdout.readline().strip().split("=", 1)[1]
        finally:
            simulator.terminate()


class Agent:
    def __init__(self, client: Client) -> None:
        self.client = client
        self.called: set[str] = set()

    async def call(self, tool: str, **arguments: Any) -> Any:
        self.called.add(tool)
        result = await self.client.call_tool(tool, arguments)
        assert not result.is_error, (tool, result.structured_content)
        assert json.loads(result.content[0].text) == result.structured_content
        return result.structured_content

    async def change(self, tool: str, **arguments: Any) -> Any:
        preview = await self.call(tool, **arguments)
        assert preview["status"] == "needs_confirmation", preview
        outcome = await self.call("confirm_change", token=preview["token"], summary=preview["summary"])
        assert outcome["status"] == "applied", outcome
        return outcome


async def read_the_recorded_unit(agent: Agent) -> None:
    status = (await agent.call("get_status"))["garage"]
    assert status["charging"] == {"connector": "mennekes", "state": "free", "code": 1, "sessionId": 1, "user": None}
    assert status["power"] == {"home": 491, "car": 0, "total": 491, "unit": "W"}
    history = (await agent.call("get_charging_history"))["garage"]
    assert [row["energyWh"] for row in history["sessions"]] == [22056, 11545, 28190, 14399, 25699, 25159]
    assert (history["sessions"][0]["durationMin"], history["unreadableRows"]) == (113, 0)


async def use_every_tool(agent: Agent, has_broker: bool) -> None:
    limits = (await agent.call("get_status"))["garage"]["limits"]
    assert (limits["homeLimit"], limits["chargerMax"]) == (4000, 7360)
    assert "error" not in json.dumps(await agent.call("get_configuration"))
    assert len((await agent.call("get_charging_history", limit=2))["garage"]["sessions"]) == 2
    await agent.change("set_device_time", epochSeconds=int(time.time()) + 900)
    await agent.change("set_device_time")
    [night] = (await agent.call("get_charging_schedule"))["garage"]["windows"]
    assert (night["start"], night["end"], night["maxPowerW"]) == ("23:00", "08:00", None)
    await agent.change("remove_charging_schedule", id=night["id"])
    await agent.change("add_charging_schedule", start="23:00", end="6:00")
    [window] = (await agent.call("get_charging_schedule"))["garage"]["windows"]
    assert (window["start"], window["end"], window["maxPowerW"]) == ("23:00", "06:00", None)
    await agent.change("set_charging_allowed", allowed=False)
    await agent.change("set_charging_allowed", allowed=True)
    await agent.change("remove_charging_schedule", id=window["id"])
    if has_broker:
        await agent.change("stop_charging")
        await agent.change("start_charging")
        await agent.change("set_session_current", amps=8)
    await agent.change("set_home_power_limit", limitW=3500)
    await agent.change("set_charger_current_limit", amps="16")
    dimmed = await agent.change("set_led_brightness", intensity=0)
    undone = await agent.change("undo_change", changeId=dimmed["changeId"])
    assert (await agent.call("get_change", changeId=undone["changeId"]))["observed"] == {"intensity": 100}
    assert (await agent.call("list_changes", limit=1))["changes"][0]["tool"] == "undo_change"
    assert (await agent.call("get_policy"))["approvalVia"] == ["client"]
    assert (await agent.call("get_charging_summary", groupBy="charger"))["total"]["energyKWh"] > 100
    assert (await agent.call("plan_charging", energyKWh=1, readyBy="tomorrow 12:00"))["garage"]["deliversAll"]
    await agent.change("apply_charging_plan", energyKWh=1, readyBy="tomorrow 12:00")
    await agent.change("charge_now", until=time.strftime("%H:%M", time.gmtime(time.time() + 7200)))
    await agent.change("set_solar_config", enabled=True, priority=2)
    unused = {tool.name for tool in (await agent.client.list_tools()).tools} - agent.called
    assert not unused, unused


async def check(interlock: str, chargers: str, broker: str | None, unit: str, version: str) -> None:
    answers: list[types.ElicitResult] = []

    async def on_form(_context: Any, form: types.ElicitRequestParams) -> types.ElicitResult:
        assert "household limit 3500 W -> 5000 W" in form.message
        return answers.pop()

    with tempfile.TemporaryDirectory() as home:
        Path(home, "policy.toml").write_text(POLICY)
        Path(home, "config.toml").write_text('timezone = "UTC"\n' + (f'[mqtt]\nbroker = "{broker}"\n' if broker else ""))
        env = {"INTERLOCK_HOME": home, "VIARIS_CHARGERS": chargers}
        options: dict[str, str] = {"mode": "legacy"} if version == "2025-11-25" else {}
        transport = stdio_client(StdioServerParameters(command=interlock, env=env))
        async with Client(transport, elicitation_callback=on_form, **options) as client:
            assert client.protocol_version == version
            agent = Agent(client)
            if unit == "recorded":
                await read_the_recorded_unit(agent)
            await use_every_tool(agent, broker is not None)
            for answer, status in [
                (types.ElicitResult(action="decline"), "needs_approval"),
                (types.ElicitResult(action="accept", content={}), "needs_approval"),
                (types.ElicitResult(action="accept", content={"approve": True}), "applied"),
            ]:
                answers.append(answer)
                assert (await agent.call("set_home_power_limit", limitW=5000))["status"] == status
                assert not answers
        subprocess.run([interlock, "audit", "verify"], env=env, check=True, stdout=subprocess.DEVNULL)
    print(f"ok: {len(agent.called)} tools and elicitation, protocol {version}, {unit}")


def main(interlock: str, responses: str | None = None) -> None:
    for version in ["2025-11-25", "2026-07-28"]:
        if responses:
            with replaying(Path(responses)) as chargers:
                asyncio.run(check(interlock, chargers, None, "recorded", version))
            continue
        for firmware in ["7.2.53", "7.7.34"]:
            with mosquitto() as broker, simulated(interlock, firmware, broker) as chargers:
                asyncio.run(check(interlock, chargers, broker, f"firmware {firmware}", version))


if __name__ == "__main__":
    main(*sys.argv[1:])
