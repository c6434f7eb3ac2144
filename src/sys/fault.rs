//! Errors with a hint on what to do next.

use std::error::Error;
use std::fmt;

/// What went wrong, and what to do about it.
#[derive(Debug)]
pub struct Fault {
    message: String,
    pub hint: String,
    source: Option<anyhow::Error>,
}

impl fmt::Display for Fault {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.message)
    }
}

impl Error for Fault {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.source.as_ref().map(AsRef::as_ref)
    }
}

pub fn fault(message: impl Into<String>, hint: impl Into<String>) -> anyhow::Error {
    Fault { message: message.into(), hint: hint.into(), source: None }.into()
}

/// A fault that keeps the error behind it, which is printed after the message.
pub fn fault_from(
    source: impl Into<anyhow::Error>,
    message: impl Into<String>,
    hint: impl Into<String>,
) -> anyhow::Error {
    Fault { message: message.into(), hint: hint.into(), source: Some(source.into()) }.into()
}
