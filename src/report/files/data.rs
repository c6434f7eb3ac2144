//! The report's files for programs: the events, the CSV row and the evaluation cases.

use std::collections::BTreeSet;
use std::io::Write;

use anyhow::Result;
use serde::Serialize;

use super::Report;
use crate::config::rule_limits::Rule;
use crate::model::event::EventKind;
use crate::model::{Cause, Severity};
use crate::output::csv::Sheet;
use crate::output::{inert_json, units};
use crate::report::summary::{FindingRow, SessionSummary};
use crate::report::trace::{At, SessionTrace, TracedCall, outcome_word};
use crate::sys::clock;
use crate::sys::text::{cut, one_line};

const MOST_EVAL_EVENTS: usize = 40;
const CSV_COLUMNS: [&str; 29] = [
    "session_id",
    "source",
    "project",
    "started_at",
    "ended_at",
    "completion_status",
    "turn_count",
    "step_count",
    "message_count",
    "model_request_count",
    "retry_count",
    "tool_call_count",
    "tool_success_count",
    "tool_failure_count",
    "tool_cancelled_count",
    "tool_denied_count",
    "tool_error_rate",
    "session_duration_ms",
    "tool_duration_ms",
    "input_tokens",
    "output_tokens",
    "cache_read_tokens",
    "cache_write_tokens",
    "total_tokens",
    "cost_usd",
    "usage_coverage",
    "error_findings",
    "warning_findings",
    "info_findings",
];

/// One line of `trace.jsonl`. Turns and steps count from 1 within their agent.
#[derive(Serialize)]
pub struct EventRow<'a> {
    pub seq: usize,
    pub ts: Option<String>,
    #[serde(rename = "type")]
    pub kind: &'static str,
    pub agent: &'a str,
    /// The `tool_use_id` of the subagent's run.
    run: Option<&'a str>,
    turn: Option<usize>,
    step: Option<usize>,
    /// The tool, model, hook or setting that changed.
    pub name: Option<&'a str>,
    call_id: Option<&'a str>,
    pub status: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<Cause>,
    duration_ms: Option<u64>,
    tokens: Option<u64>,
    pub file: std::borrow::Cow<'a, str>,
    pub line: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub content: Option<&'a str>,
}

/// One line of `eval.jsonl`, in the shape of an Inspect AI sample.
#[derive(Serialize)]
struct EvalCase<'a> {
    id: String,
    input: String,
    target: Rule,
    metadata: EvalMetadata<'a>,
}

#[derive(Serialize)]
struct EvalMetadata<'a> {
    session_id: &'a str,
    source: &'a str,
    severity: Severity,
    message: &'a str,
    cause: Option<Cause>,
    advice: Option<&'a str>,
    evidence_event_seqs: &'a [usize],
    has_content: bool,
}

impl<'a> EventRow<'a> {
    pub fn new(trace: &'a SessionTrace, at: At) -> Self {
        let entry = &trace.timeline[at];
        let event = &entry.event;
        let agent = &trace.agents[entry.agent];
        let call = trace.call_at(at);
        let (kind, name, status) = match &event.kind {
            EventKind::Prompt { .. } => ("prompt", None, None),
            EventKind::Response(response) => ("response", Some(&*response.request.model), None),
            EventKind::Call { tool, .. } => ("tool_call", Some(&**tool), None),
            EventKind::Result { outcome, .. } => {
                ("tool_result", call.map(|call| &*call.tool), Some(outcome_word(Some(*outcome))))
            }
            EventKind::Retry => ("retry", None, None),
            EventKind::TurnEnd(ending) => ("turn_end", None, Some(ending.into_str())),
            EventKind::Compaction { is_automatic } => {
                ("compaction", Some(if *is_automatic { "automatic" } else { "manual" }), None)
            }
            EventKind::Summary(response) => ("compaction_summary", Some(&*response.request.model), None),
            EventKind::FailedCompaction => ("compaction_failure", None, None),
            EventKind::Change(what) => ("change", Some(*what), None),
            EventKind::HookFailure(hook) => ("hook_failure", Some(&**hook), None),
            EventKind::StopBlocked => ("stop_blocked", None, None),
            EventKind::Gap => ("gap", None, None),
        };
        let response = match &event.kind {
            EventKind::Response(response) | EventKind::Summary(response) => Some(response),
            _ => None,
        };
        Self {
            seq: at + 1,
            ts: (event.ts > 0).then(|| clock::iso(event.ts)),
            kind,
            agent: agent.name(),
            run: agent.run.as_ref().map(|run| &*run.tool_use_id),
            turn: entry.turn.map(|turn| turn + 1),
            step: entry.step.map(|step| step + 1),
            name,
            call_id: call.map(|call| &*call.id),
            status: status.or(response.and_then(|response| Some(response.ending?.into_str()))),
            cause: event.cause,
            duration_ms: call
                .filter(|call| call.results.first() == Some(&at))
                .and_then(TracedCall::duration_ms),
            tokens: response.map(|response| response.request.tokens.total()),
            file: trace.files[event.file].to_string_lossy(),
            line: event.line,
            content: event.content.as_deref(),
        }
    }

    /// Its duration or its tokens.
    pub fn measure(&self) -> Option<String> {
        self.duration_ms
            .map(|took| units::duration(Some(took)))
            .or(self.tokens.map(|tokens| format!("{} tokens", units::count(Some(tokens)))))
    }
}

pub fn events(trace: &SessionTrace, out: &mut dyn Write) -> Result<()> {
    for at in 0..trace.timeline.len() {
        writeln!(out, "{}", inert_json(serde_json::to_string(&EventRow::new(trace, at))?))?;
    }
    Ok(())
}

pub fn summary_csv(summary: &SessionSummary, out: &mut dyn Write) -> Result<()> {
    let mut row = serde_json::to_value(summary)?;
    for severity in [Severity::Error, Severity::Warning, Severity::Info] {
        row[format!("{}_findings", severity.into_str())] = summary.count_of(severity).into();
    }
    let mut sheet = Sheet::new(out, &CSV_COLUMNS)?;
    sheet.add(&row)?;
    Ok(sheet.finish()?)
}

/// A finding's events with their neighbours in the same agent, the first `most` of them.
pub fn window(trace: &SessionTrace, finding: &FindingRow, most: usize) -> BTreeSet<At> {
    let cited = || finding.evidence_event_seqs.iter().take(most).map(|seq| seq - 1);
    let mut window: BTreeSet<At> = cited().collect();
    for at in cited() {
        let agent = &trace.agents[trace.timeline[at].agent].events;
        let place = agent.partition_point(|other| *other < at);
        let around = agent[place.saturating_sub(2)..agent.len().min(place + 3)].iter();
        window.extend(around.take(most.saturating_sub(window.len())));
    }
    window
}

pub fn eval_cases(report: &Report<'_>, out: &mut dyn Write) -> Result<()> {
    let Report { trace, summary, .. } = report;
    for finding in summary.findings.iter().filter(|finding| finding.severity > Severity::Info) {
        let events = window(trace, finding, MOST_EVAL_EVENTS);
        let lines: Vec<String> = events.into_iter().map(|at| describe(&EventRow::new(trace, at))).collect();
        let case = EvalCase {
            id: format!("{}:{}", summary.session_id, finding.failure_id),
            input: lines.join("\n"),
            target: finding.failure_type,
            metadata: EvalMetadata {
                session_id: &summary.session_id,
                source: &summary.source,
                severity: finding.severity,
                message: &finding.message,
                cause: finding.cause,
                advice: finding.advice.as_deref(),
                evidence_event_seqs: &finding.evidence_event_seqs,
                has_content: report.has_content,
            },
        };
        writeln!(out, "{}", inert_json(serde_json::to_string(&case)?))?;
    }
    Ok(())
}

fn describe(row: &EventRow<'_>) -> String {
    let mut parts = vec![format!("#{}", row.seq)];
    parts.extend(row.ts.clone());
    parts.push(format!("{}: {}", row.agent, row.kind));
    parts.extend(row.name.map(String::from));
    parts.extend(row.status.map(String::from));
    parts.extend(row.measure());
    parts.extend(row.content.map(|text| cut(&one_line(text), 400)));
    parts.join(" ")
}
