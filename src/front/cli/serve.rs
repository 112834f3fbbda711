//! `serve` and `simulate`: the commands that run until they are stopped.

use std::{
    net::{SocketAddr, TcpListener, ToSocketAddrs},
    sync::Arc,
};

use super::{
    Invocation, Options,
    demo_month::{self, Lagging},
    service::host_name,
};
use crate::{
    app::{Firmware, Model, Simulator, registry, watch::Watch, wiring::CHARGERS_VARIABLE},
    base::{
        calendar::{Span, SystemClock, Window, Zone},
        error::InputError,
        signals::block_until_told_to_stop,
        terminal::{CommandResult, Failure, complain, is_interactive, say},
    },
    front::{
        mcp,
        service::{Privacy, Service, tls},
    },
};

const POLL_SECONDS: u16 = 10;

#[derive(clap::Args, Default)]
pub struct Serve {
    /// Listen here, such as 127.0.0.1:8700. Any address but loopback speaks TLS
    #[arg(long, value_name = "ADDRESS", value_parser = socket_address)]
    http: Option<SocketAddr>,
    /// Speak TLS on loopback too
    #[arg(long, requires = "http", conflicts_with = "behind_tls_proxy")]
    tls: bool,
    /// State that a proxy provides TLS, and that nothing else can reach ADDRESS
    #[arg(long, requires_all = ["http", "host"])]
    behind_tls_proxy: bool,
    /// A name by which clients reach the service, besides those of `service init`; repeat it for more
    #[arg(long, requires = "http", value_name = "NAME", value_parser = host_name)]
    host: Vec<String>,
    /// The pause between readings of a charger that is watched [default: 10]
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u16).range(1..=60))]
    poll: Option<u16>,
}

fn socket_address(typed: &str) -> Result<SocketAddr, &'static str> {
    let found = typed
        .trim()
        .to_socket_addrs()
        .ok()
        .and_then(|addresses| addresses.min_by_key(SocketAddr::is_ipv6));
    found.ok_or("give an address and a port, such as 127.0.0.1:8700")
}

impl Serve {
    pub fn is_service(&self) -> bool {
        self.http.is_some()
    }

    fn watch(&self, invocation: &Invocation) -> Result<Arc<Watch>, Failure> {
        Ok(Watch::new(
            Arc::new(invocation.app()?),
            Span::seconds(self.poll.unwrap_or(POLL_SECONDS).into()),
        ))
    }

    pub fn run(&self, invocation: &Invocation) -> CommandResult {
        self.serve(invocation, self.watch(invocation)?)
    }

    pub fn run_demo(&self, options: Options) -> CommandResult {
        let clock = Arc::new(Lagging::by_a_month());
        let invocation = Invocation::for_demo(options, clock.clone())?;
        let watch = self.watch(&invocation)?;
        invocation
            .demo
            .iter()
            .try_for_each(|demo| demo_month::live(&invocation, &watch, &demo.charger, &clock))?;
        self.serve(&invocation, watch)
    }

    fn serve(&self, invocation: &Invocation, watch: Arc<Watch>) -> CommandResult {
        let served = self.serve_until_stopped(invocation, watch.clone());
        // Close the log explicitly, because a poller's thread keeps the app from being dropped
        // before the process ends.
        watch.app.controls.close();
        served
    }

    fn serve_until_stopped(&self, invocation: &Invocation, watch: Arc<Watch>) -> CommandResult {
        let Some(address) = self.http else {
            if is_interactive() {
                complain(
                    "Interlock is waiting for an MCP client on its standard input. `interlock --help` lists the commands for people.",
                );
            }
            return Ok(mcp::serve_stdio(watch)?);
        };
        let privacy = self.privacy(invocation, address)?;
        if registry::load(&invocation.home)?.is_empty() {
            complain(
                "No client is registered yet. `interlock client add NAME --policy P` adds one, with no restart.",
            );
        }
        let listener = TcpListener::bind(address)
            .map_err(|why| Failure::Other(format!("cannot listen on {address}: {why}")))?;
        let own = (!address.ip().is_unspecified()).then(|| address.ip().to_string());
        let hosts = self
            .host
            .iter()
            .cloned()
            .chain(tls::names(&invocation.home)?)
            .chain(own)
            .collect();
        let scheme = if matches!(privacy, Privacy::Tls(_)) {
            "https"
        } else {
            "http"
        };
        say(format!(
            "Listening on {scheme}://{} (the console; MCP is at /mcp)",
            listener.local_addr()?
        ));
        Ok(Service::new(watch, privacy, hosts).run(listener)?)
    }

    fn privacy(&self, invocation: &Invocation, address: SocketAddr) -> Result<Privacy, Failure> {
        if self.behind_tls_proxy {
            Ok(Privacy::Proxy)
        } else if address.ip().is_loopback() && !self.tls {
            Ok(Privacy::Loopback)
        } else if tls::certificate(&invocation.home).exists() {
            Ok(Privacy::Tls(tls::acceptor(&invocation.home)?))
        } else {
            Err(Failure::Settings(format!(
                "{address} needs TLS, and there is no certificate. `interlock service init NAME_OR_IP` makes one; \
                if a proxy provides TLS, say so with --behind-tls-proxy"
            )))
        }
    }
}

#[derive(clap::Args)]
pub struct Simulate {
    /// One charger of each model named
    #[arg(default_value = "uni")]
    models: Vec<Model>,
    /// Whose replies to give
    #[arg(long, default_value = Firmware::default().version())]
    firmware: Firmware,
    /// The chargers' own time zone [default: this machine's]
    #[arg(long)]
    timezone: Option<Zone>,
    /// Start with this window across midnight, such as 23:00-08:00, stored as the vendor's app stores it
    #[arg(long, value_name = "HOURS", value_parser = night)]
    night: Option<Window>,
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

fn night(typed: &str) -> Result<Window, InputError> {
    let window: Window = typed.parse()?;
    let crosses_midnight = window.end < window.start && window.end.minutes() > 0;
    if crosses_midnight {
        Ok(window)
    } else {
        Err(format!("{window} does not run across midnight").into())
    }
}

impl Simulate {
    pub fn run(self) -> CommandResult {
        let mut chargers = Vec::new();
        for (model, number) in self.models.into_iter().zip(1..=32) {
            let port = self
                .port
                .map_or(0, |first| first.saturating_add(u16::from(number) - 1));
            let zone = self.timezone.unwrap_or_else(Zone::of_this_machine);
            let charger = Simulator::start(model, number, port, zone, Arc::new(SystemClock))?;
            charger.state().firmware = self.firmware;
            if let Some(Window { start, end }) = self.night {
                charger
                    .state()
                    .connectors
                    .iter_mut()
                    .for_each(|connector| connector.add_night_in_app(0, start, end));
            }
            charger.state().live_a_month();
            self.broker
                .map(|broker| charger.join_broker(broker))
                .transpose()?;
            charger.set_latency(std::time::Duration::from_millis(self.latency));
            chargers.push((
                if number == 1 {
                    "garage".into()
                } else {
                    format!("garage{number}")
                },
                charger,
            ));
        }
        let entries: Vec<String> = chargers
            .iter()
            .map(|(name, charger)| format!("{name}={}", charger.address()))
            .collect();
        say(format!("{CHARGERS_VARIABLE}={}", entries.join(",")));
        Ok(block_until_told_to_stop()?)
    }
}
