//! The blocking HTTP client. Anyone may GET; anything else takes a [`Permit`] or a type of its own.

mod authorized;
mod error;
mod origin;
mod trust;

pub use authorized::{Authorize, Encoded, ReviewedRead};
pub use error::HttpError;
pub use origin::{Origin, is_loopback};
pub use trust::Trust;

use std::{
    io::{self, BufRead, BufReader, Read},
    net::SocketAddr,
    time::Duration,
};

use serde::Deserialize;
use serde_json::value::RawValue;
use ureq::{
    Agent,
    http::{self, HeaderMap, Uri},
    tls::TlsConfig,
    unversioned::{
        resolver::{DefaultResolver, ResolvedSocketAddrs, Resolver},
        transport::{Connector, DefaultConnector, NextTimeout, TcpConnector},
    },
};

use super::phone::Notice;
use crate::{base::calendar::Deadline, gate::Permit};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(4);

pub struct HttpClient {
    origin: String,
    /// Keeps connections alive. A write never uses one: a stale socket would leave it in doubt.
    reads: Agent,
    writes: Agent,
    limits: Limits,
}

#[derive(Clone, Copy)]
pub struct Limits {
    pub reply_bytes: u64,
    pub per_request: Duration,
    /// A charger may give no length and leave the connection open.
    pub ends_with_its_json: bool,
}

pub struct Response {
    pub status: http::StatusCode,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Response {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }
}

impl HttpClient {
    pub fn new(origin: String, limits: Limits) -> Self {
        Self::trusting(origin, limits, Trust::PublicRoots)
    }

    pub fn trusting(origin: String, limits: Limits, trust: Trust) -> Self {
        let tls = TlsConfig::builder().disable_verification(matches!(trust, Trust::Anyone)).build();
        // ureq's defaults would use a proxy from the environment, turn a redirected write into a
        // GET that succeeds, wait for ever, and throw away the body of an error.
        let agent = |idle_connections| {
            let config = Agent::config_builder()
                .proxy(None)
                .max_redirects(0)
                .http_status_as_error(false)
                .timeout_connect(Some(CONNECT_TIMEOUT))
                .timeout_resolve(Some(CONNECT_TIMEOUT))
                .user_agent(concat!("interlock/", env!("CARGO_PKG_VERSION")))
                .max_idle_connections(idle_connections)
                .input_buffer_size(32 * 1024)
                .max_response_header_size(32 * 1024 - 1)
                .output_buffer_size(32 * 1024)
                .tls_config(tls.clone());
            match &trust {
                Trust::File(file) => Agent::with_parts(
                    config.build(),
                    ().chain(TcpConnector::default()).chain(file.clone()),
                    LiteralsFirst,
                ),
                _ => Agent::with_parts(config.build(), DefaultConnector::new(), LiteralsFirst),
            }
        };
        Self { origin, reads: agent(4), writes: agent(0), limits }
    }

    pub fn get(&self, path: &str, headers: &[(String, String)], deadline: Deadline) -> Result<Response, HttpError> {
        self.exchange("GET", path, headers, None, deadline)
    }

    /// Sends the permitted request, once.
    pub fn send(&self, permit: Permit, deadline: Deadline) -> Result<Response, HttpError> {
        let request = permit.request();
        let body = request.body.as_ref().map(|body| body.to_string().into_bytes());
        self.exchange(&request.method, &request.path, &request.headers, body.as_deref(), deadline)
    }

    pub fn post_notice(&self, path: &str, notice: &Notice, deadline: Deadline) -> Result<Response, HttpError> {
        let headers = [("Content-Type", "text/plain; charset=utf-8"), ("Title", notice.topic.title())];
        let headers = headers.map(|(name, value)| (name.to_owned(), value.to_owned()));
        self.exchange("POST", path, &headers, Some(notice.text.as_bytes()), deadline)
    }

    fn exchange(
        &self,
        method: &str,
        path: &str,
        headers: &[(String, String)],
        body: Option<&[u8]>,
        deadline: Deadline,
    ) -> Result<Response, HttpError> {
        let time = deadline.left().min(self.limits.per_request);
        if time.is_zero() {
            return Err(HttpError::OutOfTime);
        }
        let agent = if method == "GET" { &self.reads } else { &self.writes };
        let start = http::Request::builder().method(method).uri(format!("{}{path}", self.origin));
        let head = headers.iter().fold(start, |head, (name, value)| head.header(name, value));
        let response = match body {
            None if matches!(method, "GET" | "DELETE") => run(agent, head.body(()), time),
            body => run(agent, head.body(body.unwrap_or_default()), time),
        };
        let (head, body) = response?.into_parts();
        let body = self.read_body(&head, body)?;
        Ok(Response { status: head.status, headers: head.headers, body })
    }

    fn read_body(&self, head: &http::response::Parts, body: ureq::Body) -> Result<Vec<u8>, HttpError> {
        let limit = self.limits.reply_bytes;
        if body.content_length().is_some_and(|length| length > limit) {
            return Err(HttpError::TooLarge(limit));
        }
        let framed = body.content_length().is_some() || head.headers.contains_key("transfer-encoding");
        let body = body.into_with_config().limit(limit);
        if framed || !self.limits.ends_with_its_json {
            return Ok(body.read_to_vec()?);
        }
        let mut reader = BufReader::new(body.reader());
        if !matches!(reader.fill_buf().map_err(ureq::Error::from)?.first(), Some(b'{' | b'[')) {
            let mut bytes = Vec::new();
            reader.read_to_end(&mut bytes).map_err(ureq::Error::from)?;
            return Ok(bytes);
        }
        match Box::<RawValue>::deserialize(&mut serde_json::Deserializer::from_reader(reader)) {
            Ok(json) => Ok(json.get().into()),
            Err(error) if error.is_io() => Err(ureq::Error::from(io::Error::from(error)).into()),
            Err(_) => Err(HttpError::CutShort),
        }
    }
}

fn run(
    agent: &Agent,
    request: http::Result<http::Request<impl ureq::AsSendBody>>,
    time: Duration,
) -> Result<http::Response<ureq::Body>, HttpError> {
    let request = request.map_err(|_| HttpError::Malformed)?;
    Ok(agent.run(agent.configure_request(request).timeout_global(Some(time)).build())?)
}

/// ureq's resolver starts a thread for every request that has a timeout, even for an IP address.
#[derive(Debug)]
struct LiteralsFirst;

impl Resolver for LiteralsFirst {
    fn resolve(
        &self,
        uri: &Uri,
        config: &ureq::config::Config,
        timeout: NextTimeout,
    ) -> Result<ResolvedSocketAddrs, ureq::Error> {
        let host_and_port =
            uri.scheme().zip(uri.authority()).and_then(|(scheme, at)| DefaultResolver::host_and_port(scheme, at));
        let Some(literal) = host_and_port.and_then(|text| text.parse::<SocketAddr>().ok()) else {
            return DefaultResolver::default().resolve(uri, config, timeout).map_err(|_| ureq::Error::HostNotFound);
        };
        let mut addresses = self.empty();
        addresses.push(literal);
        Ok(addresses)
    }
}
