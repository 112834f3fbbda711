//! Errors, by whose fault they are. The type says who has to act, and so which status or exit code
//! follows. The message is for a person to read, and no code looks into it.

macro_rules! message_error {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
        #[error("{0}")]
        pub struct $name(String);

        impl From<String> for $name {
            fn from(message: String) -> Self {
                Self(message)
            }
        }

        impl From<&str> for $name {
            fn from(message: &str) -> Self {
                Self(message.into())
            }
        }
    };
}
pub(crate) use message_error;

message_error!(
    /// What a caller sent, a person typed or a file to import holds is wrong.
    InputError
);

message_error!(
    /// The owner's settings are wrong, or a file in the home folder cannot be used.
    SettingsError
);

message_error!(
    /// A target, or the login to it, did not answer as it should.
    TargetError
);

/// Logging in to a target can fail because a local file that the login needs cannot be used.
impl From<SettingsError> for TargetError {
    fn from(SettingsError(message): SettingsError) -> Self {
        Self(message)
    }
}
