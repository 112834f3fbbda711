//! A mock API on loopback, and each server pointed at it.

use std::{path::Path, process::Command};

use interlock::sim::server::{Answer, Received, Server};

use crate::support::*;

const TOKEN: &str = "benchmark-bearer";

pub struct Api(Server);

pub struct Contender {
    pub command: Command,
    /// Its name for `GET /iaas/api/machines/{id}`.
    get_machine: &'static str,
}

impl Api {
    pub fn start() -> Self {
        Self(Server::start(0, answer).unwrap())
    }

    pub fn origin(&self) -> String {
        format!("http://{}", self.0.address())
    }

    pub fn command(&self, home: &Home, args: &[&str]) -> Command {
        let mut command = home.command(args);
        command
            .env("VCFA_HOST", self.origin())
            .env("VCFA_TOKEN", TOKEN);
        command
    }

    /// Under a policy that lists the writes, as the peers do.
    pub fn interlock(&self, home: &Home, tools: &str) -> Contender {
        let mut command = self.command(home, &["--policy", "ask-always"]);
        command.env("VCFA_TOOLS", tools);
        Contender {
            command,
            get_machine: "iaas_get_machine",
        }
    }

    pub fn ivotoby(&self, document: &Path) -> Contender {
        let mut command = peers::node("node_modules/@ivotoby/openapi-mcp-server/bin/mcp-server.js");
        command
            .env("API_BASE_URL", self.origin())
            .env("OPENAPI_SPEC_PATH", document);
        command
            .env("API_HEADERS", format!("Authorization:Bearer {TOKEN}"))
            .env("VERBOSE", "false");
        Contender {
            command,
            get_machine: "get-machine",
        }
    }

    pub fn fastmcp(&self, document: &Path) -> Contender {
        let mut command = peers::python("fastmcp_openapi.py");
        command
            .env("BASE_URL", self.origin())
            .env("DOCUMENT", document)
            .env("TOKEN", TOKEN);
        command
            .env("FASTMCP_CHECK_FOR_UPDATES", "off")
            .env("FASTMCP_LOG_LEVEL", "ERROR");
        Contender {
            command,
            get_machine: "getMachine",
        }
    }
}

impl Contender {
    pub fn read_machine(&self, mcp: &mut Mcp, number: u32) -> f64 {
        let id = format!("m{number}");
        let read = if mcp.tools.iter().any(|tool| tool == "vcfa_read") {
            mcp.call(
                "vcfa_read",
                json!({"tool": self.get_machine, "arguments": {"id": id}}),
            )
        } else {
            mcp.call(self.get_machine, json!({"id": id}))
        };
        read.checked(|result| *result.get("body").unwrap_or(result) == machine(&id))
    }
}

fn answer(request: Received) -> Answer {
    let path = request.path.split('?').next().unwrap();
    match path.strip_prefix("/iaas/api/machines/") {
        _ if request.header("authorization") != Some(&format!("Bearer {TOKEN}")) => {
            Answer::empty(401)
        }
        Some(id) if request.method == "GET" => Answer::json(200, &machine(id)),
        _ => Answer::empty(404),
    }
}

fn machine(id: &str) -> Value {
    json!({
        "id": id, "name": format!("web-{id}"), "description": "Serves the shop's front pages.", "powerState": "ON",
        "externalRegionId": "north", "externalZoneId": "north-a", "projectId": "p-lab", "owner": "admin",
        "createdAt": "2026-01-01", "updatedAt": "2026-06-01", "cloudAccountIds": ["account-1"],
        "tags": [{"key": "tier", "value": "web"}, {"key": "stage", "value": "live"}],
        "customProperties": {"osType": "LINUX", "cpuCount": "2", "memoryInMB": "4096", "image": "debian"},
        "_links": {"self": {"href": format!("/iaas/api/machines/{id}")}},
    })
}
