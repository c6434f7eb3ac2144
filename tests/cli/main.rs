//! Runs the real program in a scratch home.
#![cfg(unix)]

#[path = "../support/mod.rs"]
mod support;

/// Where the transcript writer looks for the clock.
mod sys {
    pub use crate::support::clock;
}

mod common;
mod damage;
mod durability;
mod hook;
mod ledger;
mod properties;
mod runs;
mod summary;
