//! The one reader of hosts and addresses, whether they name a charger, a broker, an API or this
//! service.

use std::{
    fmt,
    net::{IpAddr, Ipv6Addr},
    num::NonZeroU16,
};

use http::Uri;

use super::redact::MARK;

/// A parsed `[scheme://][user@]host[:port][/path]`. Each caller decides which parts it accepts.
#[derive(Clone, PartialEq, Eq)]
pub struct Address {
    /// In lower case.
    pub scheme: Option<String>,
    /// With its password, if it has one.
    pub user: Option<String>,
    /// In lower case. An IPv6 address is in brackets.
    pub host: String,
    pub port: Option<u16>,
    /// With its query. It is `/` if none was given.
    pub path: String,
}

impl Address {
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim();
        let (scheme, rest) = match text.split_once("://") {
            Some((scheme, rest)) => (Some(scheme.to_lowercase()), rest),
            None => (None, text),
        };
        let rest = if rest.parse::<Ipv6Addr>().is_ok() {
            format!("[{rest}]")
        } else {
            rest.into()
        };
        let uri: Uri = format!("http://{rest}").parse().ok()?;
        let (authority, host) = (
            uri.authority()?.as_str(),
            uri.host().filter(|host| !host.is_empty())?,
        );
        let (user, host_and_port) = match authority.rsplit_once('@') {
            Some((user, rest)) => (Some(user.into()), rest),
            None => (None, authority),
        };
        // `Uri` reports an out-of-range port as no port at all, so the port is parsed here instead.
        let port = match host_and_port.strip_prefix(host)? {
            "" => None,
            port => Some(port.strip_prefix(':')?.parse::<NonZeroU16>().ok()?.get()),
        };
        Some(Self {
            scheme,
            user,
            host: host.to_lowercase(),
            port,
            path: uri.path_and_query()?.to_string(),
        })
    }

    /// Whether it has neither a user nor a path.
    pub fn is_bare(&self) -> bool {
        self.user.is_none() && self.path.trim_matches('/').is_empty()
    }

    /// The host without an IPv6 address's brackets, as a certificate or a socket names it.
    pub fn host_without_brackets(&self) -> &str {
        self.host.trim_matches(['[', ']'])
    }

    /// Whether the host is this machine, so that plain HTTP to it never crosses a network.
    pub fn is_loopback(&self) -> bool {
        self.host == "localhost"
            || self
                .host_without_brackets()
                .parse::<IpAddr>()
                .is_ok_and(|ip| ip.is_loopback())
    }

    /// `host`, or `host:port` if the port is not the usual one.
    pub fn authority(&self, usual_port: u16) -> String {
        match self.port {
            Some(port) if port != usual_port => format!("{}:{port}", self.host),
            _ => self.host.clone(),
        }
    }
}

/// Prints only the redaction mark, because the agent must learn no address (invariant 8) and an
/// address can hold a password.
impl fmt::Debug for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(MARK)
    }
}
