//! The command and the error behind a finding, where content was captured and so masked.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::rules::Finding;
use super::trace::{At, SessionTrace};
use crate::model::Outcome;
use crate::model::event::EventKind;
use crate::sys::text::{cut, one_line};

const MOST_COLUMNS: usize = 200;
/// The argument that says most about a call, the best first.
const MAIN_ARGUMENTS: [&str; 7] = ["command", "file_path", "pattern", "url", "skill", "description", "path"];

#[derive(Clone, Serialize, Deserialize)]
pub struct Quote {
    pub command: Option<String>,
    pub error: Option<String>,
}

/// The events that a finding's quote comes from.
pub struct Quoted {
    pub call: Option<At>,
    pub error: Option<At>,
}

pub fn events_of(finding: &Finding, trace: &SessionTrace) -> Quoted {
    let error = finding.evidence.iter().find_map(|at| error_at(*at, trace));
    let call = trace.call_at(error.unwrap_or(finding.evidence[0])).map(|call| call.at);
    Quoted { call, error }
}

fn error_at(at: At, trace: &SessionTrace) -> Option<At> {
    if let Some(call) = trace.call_at(at) {
        let went_wrong = matches!(call.outcome, Some(Outcome::Failure | Outcome::Denied));
        return call.results.first().copied().filter(|_| went_wrong);
    }
    matches!(trace.timeline[at].event.kind, EventKind::TurnEnd(_) | EventKind::HookFailure(_)).then_some(at)
}

pub fn for_finding(finding: &Finding, trace: &SessionTrace) -> Option<Quote> {
    let quoted = events_of(finding, trace);
    let content = |at: Option<At>| trace.timeline[at?].event.content.as_deref();
    let command = content(quoted.call).map(|arguments| brief(&main_argument(arguments)));
    let error = content(quoted.error).map(brief);
    (command.is_some() || error.is_some()).then_some(Quote { command, error })
}

/// All the arguments, where masking or a cut has left them no valid JSON.
fn main_argument(arguments: &str) -> String {
    let fields: Value = serde_json::from_str(arguments).unwrap_or_default();
    MAIN_ARGUMENTS.iter().find_map(|key| fields[key].as_str()).unwrap_or(arguments).into()
}

fn brief(text: &str) -> String {
    let text = text.trim().trim_start_matches("<tool_use_error>").trim_end_matches("</tool_use_error>");
    cut(&one_line(text), MOST_COLUMNS)
}
