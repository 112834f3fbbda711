//! Plain-text POSTs to the owner's phone, as ntfy takes them.

use std::{fmt, time::Duration};

use serde::Deserialize;

use super::http::{Encoded, HttpClient, Limits};
use crate::{
    base::{address::Address, calendar::Deadline},
    model::{Notice, Topic},
};

const TIMEOUT: Duration = Duration::from_secs(4);

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NotifyConfig {
    url: SecretUrl,
    /// What to report besides approvals; everything, if left out.
    events: Option<Vec<Topic>>,
}

/// The notification URL. It is a secret, because whoever knows it can read the approval codes.
#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
struct SecretUrl {
    origin: String,
    path: String,
}

impl fmt::Debug for SecretUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(crate::base::redact::MARK)
    }
}

impl TryFrom<String> for SecretUrl {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let wrong = "`url` must be a whole address that starts with https:// or http://";
        let address = Address::parse(&text).ok_or(wrong)?;
        let (scheme, usual_port) = match address.scheme.as_deref() {
            Some("https") => ("https", 443),
            Some("http") => ("http", 80),
            _ => return Err(wrong),
        };
        let user = address
            .user
            .as_ref()
            .map_or(String::new(), |user| format!("{user}@"));
        Ok(Self {
            origin: format!("{scheme}://{user}{}", address.authority(usual_port)),
            path: address.path,
        })
    }
}

/// POSTs notices to the owner's address, and can reach no other. A lint keeps other code from
/// making a notifier.
pub struct Notifier {
    client: HttpClient,
    path: String,
    events: Option<Vec<Topic>>,
}

impl Notifier {
    pub fn new(NotifyConfig { url, events }: NotifyConfig) -> Self {
        let client = HttpClient::new(
            url.origin,
            Limits {
                reply_bytes: 64 * 1024,
                per_request: TIMEOUT,
                ends_with_its_json: false,
            },
        );
        Self {
            client,
            path: url.path,
            events,
        }
    }

    /// Sends what the owner asked to hear of. Returns why any of it did not arrive.
    pub fn send(&self, notices: &[Notice]) -> Option<String> {
        let deadline = Deadline::after(TIMEOUT);
        let wanted = |topic| {
            topic == Topic::Approval
                || self
                    .events
                    .as_ref()
                    .is_none_or(|events| events.contains(&topic))
        };
        let mut failure = None;
        for notice in notices.iter().filter(|notice| wanted(notice.topic)) {
            let request = Encoded {
                body: Some((
                    "text/plain; charset=utf-8".into(),
                    notice.text.clone().into(),
                )),
                ..Encoded::new(
                    "POST",
                    &self.path,
                    &[("Title".into(), notice.topic.title().into())],
                )
            };
            match self.client.exchange(&request, std::iter::empty(), deadline) {
                Ok(response) if response.status.is_success() => {}
                Ok(response) => {
                    failure = Some(format!("it answered HTTP {}", response.status.as_u16()))
                }
                Err(error) => failure = Some(error.to_string()),
            }
        }
        failure
            .map(|why| format!("The notification to the owner's phone was not delivered: {why}."))
    }
}
