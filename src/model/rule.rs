//! The rules that a reason can name.

use std::{fmt, str::FromStr};

macro_rules! rules {
    ($($variant:ident = $name:literal,)*) => {
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Rule {
            /// A key under the policy's `[tools]`, such as `set_led_brightness.rate`.
            Table(String),
            /// A key under the policy's `[limits]`, such as `siteTotalW.max`.
            StateLimit(String),
            /// A rule in the log that this version does not know.
            Unknown(String),
            $($variant,)*
        }

        impl fmt::Display for Rule {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                match self {
                    Self::Table(key) => write!(f, "tools.{key}"),
                    Self::StateLimit(key) => write!(f, "limits.{key}"),
                    Self::Unknown(name) => f.write_str(name),
                    $(Self::$variant => f.write_str($name),)*
                }
            }
        }

        impl FromStr for Rule {
            type Err = std::convert::Infallible;

            fn from_str(name: &str) -> Result<Self, Self::Err> {
                Ok(match (name, name.split_once('.')) {
                    $(($name, _) => Self::$variant,)*
                    (_, Some(("tools", key))) => Self::Table(key.into()),
                    (_, Some(("limits", key))) => Self::StateLimit(key.into()),
                    _ => Self::Unknown(name.into()),
                })
            }
        }
    };
}

rules! {
    Approval = "approval",
    ApprovalVia = "approval.via",
    Arguments = "arguments",
    Calls = "calls",
    Changing = "changing",
    Clock = "clock",
    Code = "code",
    Correction = "correction",
    Days = "house.days",
    Deadline = "deadline",
    Elsewhere = "elsewhere",
    Expired = "expired",
    Filters = "filters",
    Freeze = "freeze",
    Halted = "halted",
    Lock = "lock",
    Lockout = "lockout",
    Log = "log",
    Mode = "mode",
    Moved = "moved",
    NoTable = "tools",
    Outcome = "outcome",
    Owner = "owner",
    People = "people",
    Policy = "policy",
    Prices = "prices",
    ReadsDeny = "reads.deny",
    Rejected = "rejected",
    Replaced = "replaced",
    Request = "request",
    Server = "server",
    Spare = "spare",
    Stricter = "stricter",
    Supply = "supply",
    Target = "target",
    Token = "token",
    Unreadable = "unreadable",
    Unsettled = "unsettled",
    Waiting = "waiting",
    Worse = "worse",
    Zone = "zone",
}

crate::base::calendar::serde_as_text!(Rule);
