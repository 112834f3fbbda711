//! The blocking HTTP client. Anyone may GET; [`send`] has the rules for anything else.

mod body;
mod error;
mod origin;
mod send;
mod trust;
mod vault;

pub use body::{UPLOAD_CONTENT, encode_body, encode_form, push_pairs};
pub use error::HttpError;
pub use origin::Origin;
pub use send::{AuthHeaders, Authorize, Encoded, anonymous};
pub use trust::Trust;
pub use vault::Vault;

use std::{
    io::{self, BufRead, BufReader, Read},
    net::IpAddr,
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
        transport::{self, Connector, DefaultConnector, NextTimeout, TcpConnector},
    },
};

use crate::base::calendar::Deadline;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(4);

/// A request that is given as bytes can only go through [`HttpClient::ask`], which refuses a write:
///
/// ```
/// # use interlock::{base::calendar::Deadline, wire::http::*};
/// let limits = Limits { reply_bytes: 1, per_request: std::time::Duration::from_secs(1), ends_with_its_json: false };
/// let client = HttpClient::new("http://127.0.0.1:9".into(), limits);
/// let refused = client.ask(&Encoded::new("POST", "/", &[]), &mut anonymous, Deadline::for_call());
/// assert!(matches!(refused, Err(HttpError::NoPermit)));
/// ```
///
/// The function underneath, which sends anything, is private to this layer:
///
/// ```compile_fail,E0624
/// # use interlock::{base::calendar::Deadline, wire::http::*};
/// fn post(client: &HttpClient) {
///     drop(client.exchange(&Encoded::new("POST", "/", &[]), std::iter::empty(), Deadline::for_call()));
/// }
/// ```
pub struct HttpClient {
    origin: String,
    /// The agent for GETs, which keeps connections alive. Writes use `writes`, which does not,
    /// because a failure on a stale socket would leave a write in doubt.
    reads: Agent,
    writes: Agent,
    limits: Limits,
    exempt: &'static [&'static str],
    vault: Vault,
}

#[derive(Clone, Copy)]
pub struct Limits {
    pub reply_bytes: u64,
    pub per_request: Duration,
    /// Stop reading an unframed reply at the end of its JSON value, because a charger may give no
    /// length and leave the connection open.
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
        let tls = TlsConfig::builder()
            .disable_verification(matches!(trust, Trust::Anyone))
            .build();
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
                .tls_config(tls.clone());
            match &trust {
                Trust::File(file) => Agent::with_parts(
                    config.build(),
                    ().chain(TcpConnector::default()).chain(file.clone()),
                    NamingResolver,
                ),
                _ => Agent::with_parts(config.build(), DefaultConnector::new(), NamingResolver),
            }
        };
        Self {
            origin,
            reads: agent(4),
            writes: agent(0),
            limits,
            exempt: &[],
            vault: Vault::default(),
        }
    }

    pub fn get(
        &self,
        path: &str,
        headers: &[(String, String)],
        deadline: Deadline,
    ) -> Result<Response, HttpError> {
        self.ask(
            &Encoded::new("GET", path, headers),
            &mut anonymous,
            deadline,
        )
    }

    /// The vault that keeps the secrets of this client's writes, while the plan and the log hold
    /// only their digests.
    pub fn vault(&self) -> &Vault {
        &self.vault
    }

    pub(in crate::wire) fn exchange(
        &self,
        Encoded {
            method,
            path,
            headers,
            body,
        }: &Encoded,
        more_headers: impl Iterator<Item = (String, String)>,
        deadline: Deadline,
    ) -> Result<Response, HttpError> {
        let time = deadline.left().min(self.limits.per_request);
        if time.is_zero() {
            return Err(HttpError::OutOfTime);
        }
        let agent = if method == "GET" {
            &self.reads
        } else {
            &self.writes
        };
        let start = http::Request::builder()
            .method(method.as_str())
            .uri(format!("{}{path}", self.origin));
        let headers = more_headers.chain(headers.iter().cloned());
        let head = headers.fold(start, |head, (name, value)| head.header(name, value));
        let response = match body {
            Some((media, bytes)) => run(
                agent,
                head.header("Content-Type", media).body(bytes.as_slice()),
                time,
            ),
            None if method == "GET" || method == "DELETE" => run(agent, head.body(()), time),
            None => run(agent, head.body(&[][..]), time),
        };
        let (head, body) = response?.into_parts();
        let body = self.read_body(&head, body)?;
        Ok(Response {
            status: head.status,
            headers: head.headers,
            body,
        })
    }

    fn read_body(
        &self,
        head: &http::response::Parts,
        body: ureq::Body,
    ) -> Result<Vec<u8>, HttpError> {
        let limit = self.limits.reply_bytes;
        if body.content_length().is_some_and(|length| length > limit) {
            return Err(HttpError::TooLarge(limit));
        }
        let framed =
            body.content_length().is_some() || head.headers.contains_key("transfer-encoding");
        let body = body.into_with_config().limit(limit);
        if framed || !self.limits.ends_with_its_json {
            return Ok(body.read_to_vec()?);
        }
        let mut reader = BufReader::new(body.reader());
        if !matches!(
            reader.fill_buf().map_err(ureq::Error::from)?.first(),
            Some(b'{' | b'[')
        ) {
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
    Ok(agent.run(
        agent
            .configure_request(request)
            .timeout_global(Some(time))
            .build(),
    )?)
}

/// A resolver that reports every failure as `HostNotFound`. ureq's own reports a general I/O error,
/// which would leave a write in doubt although nothing was sent.
#[derive(Debug)]
struct NamingResolver;

impl Resolver for NamingResolver {
    fn resolve(
        &self,
        uri: &Uri,
        config: &ureq::config::Config,
        timeout: NextTimeout,
    ) -> Result<ResolvedSocketAddrs, ureq::Error> {
        // With a time limit, ureq starts a thread for the lookup. An IP address needs no lookup, so
        // it gets no limit.
        let is_ip = uri
            .host()
            .is_some_and(|host| host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok());
        let timeout = if is_ip {
            NextTimeout {
                after: transport::time::Duration::NotHappening,
                ..timeout
            }
        } else {
            timeout
        };
        DefaultResolver::default()
            .resolve(uri, config, timeout)
            .map_err(|_| ureq::Error::HostNotFound)
    }
}
