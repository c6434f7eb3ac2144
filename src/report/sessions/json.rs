//! `sessions --json`.

use serde::Serialize;

use crate::report::ranking;
use crate::report::ranking::{RuleCount, ToolCount};
use crate::report::summary::SessionSummary;

#[derive(Serialize)]
pub struct Sessions<'a> {
    sessions: &'a [SessionSummary],
    rules: Vec<RuleCount>,
    tools: Vec<ToolCount<'a>>,
    total_usd: Option<f64>,
    is_lower_bound: bool,
}

impl<'a> Sessions<'a> {
    pub fn new(sessions: &'a [SessionSummary]) -> Self {
        Self {
            sessions,
            rules: ranking::rules_by_sessions(sessions),
            tools: ranking::tools_by_failures(sessions),
            total_usd: ranking::total(sessions).usd,
            is_lower_bound: ranking::total(sessions).is_lower_bound,
        }
    }
}
