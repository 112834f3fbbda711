//! `serve` and `simulate`: the commands that run until they are stopped.

use std::sync::Arc;

use super::{
    Context, Outcome,
    terminal::{complain, is_interactive, say},
};
use crate::{
    calendar::{SystemClock, Zone},
    mcp,
    sim::{Model, Simulator},
};

pub fn stdio(context: &Context) -> Outcome {
    let app = context.app()?;
    if is_interactive() {
        complain(
            "Interlock is waiting for an MCP client on its standard input. `interlock --help` lists the commands for people.",
        );
    }
    Ok(mcp::serve_stdio(app)?)
}

#[derive(clap::Args)]
pub struct Simulate {
    /// One charger of each model named
    #[arg(default_value = "uni")]
    models: Vec<Model>,
    /// The first charger's port; the others follow it. By default, any free ones
    #[arg(long)]
    port: Option<u16>,
    /// How long each request takes, in milliseconds; a real charger needs about 650
    #[arg(long, default_value_t = 0)]
    latency: u64,
    /// An MQTT broker on loopback for the chargers to join
    #[arg(long, value_name = "ADDRESS")]
    broker: Option<std::net::SocketAddr>,
}

impl Simulate {
    pub fn run(self) -> Outcome {
        let mut chargers = Vec::new();
        for (model, number) in self.models.into_iter().zip(1..=32) {
            let port = self.port.map_or(0, |first| first.saturating_add(u16::from(number) - 1));
            let charger = Simulator::start(model, number, port, Zone::of_this_machine(), Arc::new(SystemClock))?;
            charger.state().live_a_month();
            self.broker.map(|broker| charger.join_broker(broker)).transpose()?;
            charger.set_latency(std::time::Duration::from_millis(self.latency));
            chargers.push((if number == 1 { "garage".into() } else { format!("garage{number}") }, charger));
        }
        let entries: Vec<String> =
            chargers.iter().map(|(name, charger)| format!("{name}={}", charger.address())).collect();
        say(format!("VIARIS_CHARGERS={}", entries.join(",")));
        Ok(mcp::block_until_told_to_stop()?)
    }
}
