//! Plain-text POSTs to the owner's phone, as ntfy takes them.

use std::{fmt, time::Duration};

use serde::Deserialize;
use ureq::http::Uri;

use super::http::{HttpClient, Limits};
use crate::base::calendar::Deadline;

const TIMEOUT: Duration = Duration::from_secs(4);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Topic {
    /// Always sent: without its code, nobody can approve.
    #[serde(skip)]
    Approval,
    Applied,
    /// Also `unknown` and `partial`: every write that did not end as planned.
    Mismatch,
    /// Also a lock-out.
    Freeze,
    OutsideChange,
    /// An electrical fault, or a charger that has stopped answering.
    Fault,
}

impl Topic {
    pub fn title(self) -> &'static str {
        match self {
            Self::Approval => "Interlock: approve this change?",
            Self::Applied => "Interlock: change applied",
            Self::Mismatch => "Interlock: a change did not end as planned",
            Self::Freeze => "Interlock: writes stopped or resumed",
            Self::OutsideChange => "Interlock: a setting was changed from outside",
            Self::Fault => "Interlock: a charger's condition has changed",
        }
    }
}

/// Something to tell the owner. It has no `Debug`, because an approval's text holds its code.
#[derive(Clone)]
pub struct Notice {
    pub topic: Topic,
    pub text: String,
}

impl Notice {
    /// Every notice carries a receipt, which makes the phone a witness of the log.
    pub fn new(topic: Topic, text: impl fmt::Display, receipt: &crate::audit::Receipt) -> Self {
        Self { topic, text: format!("{text}\nReceipt {receipt}") }
    }
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NotifyConfig {
    url: SecretUrl,
    /// What to report besides approvals; everything, if left out.
    events: Option<Vec<Topic>>,
}

/// Whoever knows the URL can read the codes.
#[derive(Deserialize)]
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
        let uri = text.trim().parse::<Uri>().unwrap_or_default();
        match (uri.scheme_str(), uri.authority()) {
            (Some(scheme @ ("http" | "https")), Some(authority)) => Ok(Self {
                origin: format!("{scheme}://{authority}"),
                path: uri.path_and_query().map_or("/", |path| path.as_str()).into(),
            }),
            _ => Err("`url` must be a whole address that starts with https:// or http://"),
        }
    }
}

pub struct Notifier {
    client: HttpClient,
    path: String,
    events: Option<Vec<Topic>>,
}

impl Notifier {
    pub fn new(NotifyConfig { url, events }: NotifyConfig) -> Self {
        let client = HttpClient::new(
            url.origin,
            Limits { reply_bytes: 64 * 1024, per_request: TIMEOUT, ends_with_its_json: false },
        );
        Self { client, path: url.path, events }
    }

    /// Sends what the owner asked to hear of. Returns why any of it did not arrive.
    pub fn send(&self, notices: &[Notice]) -> Option<String> {
        let deadline = Deadline::after(TIMEOUT);
        let wanted =
            |topic| topic == Topic::Approval || self.events.as_ref().is_none_or(|events| events.contains(&topic));
        let mut failure = None;
        for notice in notices.iter().filter(|notice| wanted(notice.topic)) {
            match self.client.post_notice(&self.path, notice, deadline) {
                Ok(response) if response.status.is_success() => {}
                Ok(response) => failure = Some(format!("it answered HTTP {}", response.status.as_u16())),
                Err(error) => failure = Some(error.to_string()),
            }
        }
        failure.map(|why| format!("The notification to the owner's phone was not delivered: {why}."))
    }
}
