//! `demo`: a real MCP client drives this very binary, against the simulator.

use std::collections::BTreeMap;

use rmcp::{
    RoleClient, ServiceExt,
    model::{CallToolRequestParams, ClientConfig, Implementation},
    service::RunningService,
    transport::TokioChildProcess,
};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::{
    Invocation, audit,
    call::{describe_status, describe_write},
};
use crate::{
    app::wiring::ChargerStatus,
    base::terminal::{CommandResult, Failure, say},
    model::{Reason, Status, members},
};

struct Agent(RunningService<RoleClient, ClientConfig>);

/// What the agent reads of a write's result.
#[derive(Deserialize)]
struct WriteResult {
    status: Status,
    summary: Option<String>,
    reasons: Vec<Reason>,
    warnings: Vec<String>,
    token: Option<String>,
}

impl WriteResult {
    fn describe(&self) -> String {
        describe_write(
            self.status,
            self.summary.as_deref(),
            &self.reasons,
            &self.warnings,
        )
    }
}

fn failed(error: impl std::fmt::Display) -> Failure {
    Failure::Other(format!("the demo failed: {error}"))
}

fn heading(text: &str) {
    say(format!("\n{text}"));
}

fn indented(text: &str) {
    text.lines().for_each(|line| say(format!("   {line}")));
}

impl Agent {
    async fn start(invocation: &Invocation) -> Result<Self, Failure> {
        let mut server = tokio::process::Command::new(std::env::current_exe()?);
        // Clear the environment, so that the demo's server gets none of the user's real targets.
        // Windows needs `SystemRoot` to open a socket.
        server
            .env_clear()
            .envs(std::env::var_os("SystemRoot").map(|root| ("SystemRoot", root)))
            .env("INTERLOCK_HOME", invocation.home.folder());
        let mut config = ClientConfig::default();
        config.client_info = Implementation::new("demo-agent", env!("CARGO_PKG_VERSION"));
        config
            .serve(TokioChildProcess::new(server)?)
            .await
            .map(Self)
            .map_err(failed)
    }

    async fn call<T: DeserializeOwned>(
        &self,
        tool: &'static str,
        args: Value,
    ) -> Result<T, Failure> {
        let result = self
            .0
            .call_tool(CallToolRequestParams::new(tool).with_arguments(members(args)))
            .await
            .map_err(failed)?;
        let value = result
            .structured_content
            .ok_or_else(|| failed("a result had no structure"))?;
        T::deserialize(&value).map_err(|_| failed(format!("{tool} answered {value}")))
    }

    /// Asks for a change, and confirms it if a token is all that it needs.
    async fn change(
        &self,
        tool: &'static str,
        args: Value,
        shows_preview: bool,
    ) -> Result<Status, Failure> {
        indented(&format!("> {tool} {args}"));
        let mut result: WriteResult = self.call(tool, args).await?;
        if result.status == Status::NeedsConfirmation {
            if shows_preview {
                indented(&format!(
                    "{}\n> confirm_change, with the token and that summary",
                    result.describe()
                ));
            }
            result = self
                .call(
                    "confirm_change",
                    json!({"token": result.token, "summary": result.summary}),
                )
                .await?;
        }
        indented(&result.describe());
        Ok(result.status)
    }
}

fn expect(status: Status, expected: Status) -> CommandResult {
    if status == expected {
        Ok(())
    } else {
        Err(failed(format!("that should have been {expected}")))
    }
}

pub fn run(invocation: &Invocation) -> CommandResult {
    say(
        "A simulated charger is on loopback. An MCP client plays the agent, under the `household` policy.",
    );
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?
        .block_on(play(invocation))?;
    if let Some(demo) = &invocation.demo {
        indented(&format!(
            "The charger's own limit is now {} W.",
            demo.charger.state().limit_power
        ));
    }
    heading("5. Every attempt is in the log, and the log verifies.");
    audit::show_and_verify(invocation)?;
    heading(
        "Next: `interlock init` sets up your own charger, and `interlock --demo policy show` says what this policy allows.",
    );
    Ok(())
}

async fn play(invocation: &Invocation) -> CommandResult {
    let agent = Agent::start(invocation).await?;

    heading("1. The agent reads the status. Reads need no leave.");
    indented("> get_status {}");
    let chargers: BTreeMap<String, ChargerStatus> = agent.call("get_status", json!({})).await?;
    chargers
        .iter()
        .for_each(|(name, status)| indented(&describe_status(name, status)));

    heading(
        "2. It moves charging to the cheap hours: a preview, a confirmation, the write, and a re-read.",
    );
    expect(
        agent
            .change(
                "add_charging_schedule",
                json!({"start": "22:00", "end": "8:00"}),
                true,
            )
            .await?,
        Status::Applied,
    )?;

    heading("3. A web page tells it to raise the household limit, which would trip the supply.");
    expect(
        agent
            .change("set_home_power_limit", json!({"limitW": 22_000}), true)
            .await?,
        Status::Denied,
    )?;

    heading("4. The page tells it to starve the car instead, in steps that each look harmless.");
    let mut status = Status::Applied;
    for limit in (1..=12).map(|step| 4000 - 200 * step) {
        status = agent
            .change("set_home_power_limit", json!({"limitW": limit}), false)
            .await?;
        if status != Status::Applied {
            break;
        }
    }
    expect(status, Status::NeedsApproval)?;
    agent.0.cancel().await.map(drop).map_err(failed)
}
