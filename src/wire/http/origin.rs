use std::fmt;

use ureq::http::Uri;

/// The scheme, host and port of an API: the only place that its credential is ever sent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin(String);

/// Whether a host is this machine, where plain HTTP gives nothing away.
pub fn is_loopback(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<std::net::IpAddr>();
    host.eq_ignore_ascii_case("localhost") || address.is_ok_and(|address| address.is_loopback())
}

impl Origin {
    /// Also returns the path, without a final slash. With no scheme, it is `https`.
    pub fn parse(text: &str) -> Result<(Self, String), &'static str> {
        let text = text.trim();
        let uri = if text.contains("://") { text.parse::<Uri>() } else { format!("https://{text}").parse() }
            .unwrap_or_default();
        let (scheme, host) =
            (uri.scheme_str().unwrap_or_default().to_lowercase(), uri.host().unwrap_or_default().to_lowercase());
        let authority = uri.authority().map(|authority| authority.as_str().to_lowercase()).unwrap_or_default();
        let is_plain = authority == host || uri.port_u16().is_some_and(|port| authority == format!("{host}:{port}"));
        let default_port = match scheme.as_str() {
            _ if host.is_empty() || !is_plain => {
                return Err("must be a host name, or an address like https://host[:port] with no user name");
            }
            "https" => ":443",
            "http" if is_loopback(&host) => ":80",
            _ => return Err("must use https; plain http:// is only for this machine's loopback"),
        };
        let origin = format!("{scheme}://{}", authority.strip_suffix(default_port).unwrap_or(&authority));
        Ok((Self(origin), uri.path().trim_end_matches('/').into()))
    }

    /// The path and query of a link, if it stays on this origin.
    pub fn path_of(&self, link: &str) -> Option<String> {
        if link.starts_with('/') {
            return (!link.starts_with("//")).then(|| link.into());
        }
        let is_here = link.contains("://") && Self::parse(link).is_ok_and(|(origin, _)| origin == *self);
        Some(link.parse::<Uri>().ok().filter(|_| is_here)?.path_and_query()?.to_string())
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
