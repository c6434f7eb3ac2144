//! Builds a trace from each harness's logs.

pub mod claude;
pub mod dsh;
pub mod quotes;

use super::trace::{Harness, Integrity, SessionTrace};
use crate::config::prices::Prices;
use crate::model::event::Capture;
use crate::sys::clock::Millis;

#[derive(Clone, Copy)]
pub struct Options<'a> {
    pub prices: &'a Prices,
    pub now: Millis,
    pub capture: Capture<'a>,
}

pub fn empty_trace(session_id: &str, harness: Harness) -> SessionTrace {
    SessionTrace {
        session_id: session_id.into(),
        harness,
        project: None,
        files: Vec::new(),
        timeline: Vec::new(),
        agents: Vec::new(),
        is_over: false,
        inherited_requests: Default::default(),
        integrity: Integrity::default(),
        bill: Default::default(),
    }
}
