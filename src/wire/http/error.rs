//! How a request can fail, and what that says of whether it was sent.

use std::io::ErrorKind;

use ureq::Timeout;

/// Why a request failed. No message names the address, which the agent must not learn.
#[derive(Clone, Debug, thiserror::Error)]
pub enum HttpError {
    #[error("the connection was refused")]
    Refused,
    #[error("its host name is not known")]
    UnknownHost,
    #[error("no connection could be made in time")]
    NoConnection,
    #[error("there is no route to it")]
    NoRoute,
    #[error("the call's time ran out")]
    OutOfTime,
    #[error("the request is not valid HTTP")]
    Malformed,
    #[error("it is no read, and has no permit")]
    NoPermit,
    #[error("a secret in this change is no longer in memory; ask for it again")]
    SecretLost,
    #[error("it did not answer in time")]
    NoAnswer,
    #[error("its reply was cut short")]
    CutShort,
    #[error("its reply is larger than the limit of {0} bytes")]
    TooLarge(u64),
    #[error("its reply is not HTTP")]
    NotHttp,
    #[error("its certificate is not trusted, or TLS failed")]
    Tls,
    #[error("the connection failed ({0})")]
    Io(ErrorKind),
}

impl HttpError {
    /// The message, with advice if TLS failed. `setting` is where the owner can name a certificate
    /// for this target.
    pub fn with_advice(&self, setting: &str) -> String {
        match self {
            Self::Tls => format!("{self}. To trust a lab's certificate, name it in {setting}"),
            _ => self.to_string(),
        }
    }

    /// Whether it is certain that no byte of the request left this machine.
    pub fn nothing_was_sent(&self) -> bool {
        matches!(
            self,
            Self::Refused
                | Self::UnknownHost
                | Self::NoConnection
                | Self::OutOfTime
                | Self::Malformed
                | Self::NoPermit
                | Self::SecretLost
        )
    }

    /// Whether a read is worth a second try.
    pub fn is_passing(&self) -> bool {
        matches!(self, Self::NoAnswer | Self::CutShort | Self::Io(_))
    }
}

impl From<ureq::Error> for HttpError {
    fn from(error: ureq::Error) -> Self {
        match error {
            ureq::Error::HostNotFound | ureq::Error::Timeout(Timeout::Resolve) => Self::UnknownHost,
            ureq::Error::ConnectionFailed | ureq::Error::Timeout(Timeout::Connect) => {
                Self::NoConnection
            }
            ureq::Error::Timeout(_) => Self::NoAnswer,
            ureq::Error::BodyExceedsLimit(limit) => Self::TooLarge(limit),
            ureq::Error::BadUri(_) | ureq::Error::Http(_) => Self::Malformed,
            ureq::Error::Tls(_) | ureq::Error::Rustls(_) => Self::Tls,
            ureq::Error::Io(error)
                if error
                    .get_ref()
                    .is_some_and(|inner| inner.is::<rustls::Error>()) =>
            {
                Self::Tls
            }
            ureq::Error::Io(error) => match error.kind() {
                ErrorKind::ConnectionRefused => Self::Refused,
                ErrorKind::HostUnreachable | ErrorKind::NetworkUnreachable => Self::NoRoute,
                ErrorKind::UnexpectedEof => Self::CutShort,
                kind => Self::Io(kind),
            },
            _ => Self::NotHttp,
        }
    }
}
