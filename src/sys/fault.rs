//! Errors that carry their next step.

use std::fmt;

/// What went wrong, and what to do about it.
#[derive(Debug)]
pub struct Fault {
    pub cause: String,
    pub hint: String,
}

impl fmt::Display for Fault {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.cause)
    }
}

impl std::error::Error for Fault {}

pub fn fault(cause: impl Into<String>, hint: impl Into<String>) -> anyhow::Error {
    Fault { cause: cause.into(), hint: hint.into() }.into()
}
