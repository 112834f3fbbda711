//! Where an API is.

use std::fmt;

use crate::base::{address::Address, error::InputError};

/// The scheme, host and port of an API: the only place that its credential is ever sent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin(String);

impl Origin {
    /// Parses an address into its origin and its path, without a final slash. The scheme defaults
    /// to `https`.
    pub fn parse(text: &str) -> Result<(Self, String), InputError> {
        let address = Address::parse(text).filter(|address| address.user.is_none());
        let address = address.ok_or(
            "must be a host name, or an address like https://host[:port] with no user name",
        )?;
        let origin = match address.scheme.as_deref() {
            None | Some("https") => format!("https://{}", address.authority(443)),
            Some("http") if address.is_loopback() => format!("http://{}", address.authority(80)),
            Some(_) => {
                return Err(
                    "must use https; plain http:// is only for this machine's loopback".into(),
                );
            }
        };
        let path = address
            .path
            .split_once('?')
            .map_or(address.path.as_str(), |(path, _)| path);
        Ok((Self(origin), path.trim_end_matches('/').into()))
    }

    /// The path and query of a link, if it stays on this origin.
    pub fn path_of(&self, link: &str) -> Option<String> {
        if link.starts_with('/') {
            return (!link.starts_with("//")).then(|| link.into());
        }
        let is_here =
            link.contains("://") && Self::parse(link).is_ok_and(|(origin, _)| origin == *self);
        if is_here {
            Some(Address::parse(link)?.path)
        } else {
            None
        }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
