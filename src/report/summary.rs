//! A session in numbers: `summary.json`. Its fields are a stable interface for users' scripts, and history
//! stores it.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::quote::Quote;
use super::rules::Finding;
use super::trace::{Call, ModelStep, SessionTrace, TracedAgent};
use super::{bill, quote, rules};
use crate::config::prices;
use crate::config::rule_limits::{Rule, RuleLimits};
use crate::history::parts::Parts;
use crate::model::event::{Ending, EventKind};
use crate::model::invocation::{Status, Via};
use crate::model::{Cause, Outcome, Severity, Tokens};
use crate::sys::clock;
use crate::sys::clock::Millis;
use crate::sys::jsonl::Skip;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Summary {
    pub session_id: String,
    pub source: String,
    pub project: Option<String>,
    pub started_at: Option<String>,
    pub ended_at: Option<String>,
    pub completion_status: String,
    pub turn_count: usize,
    pub step_count: usize,
    pub message_count: usize,
    pub model_request_count: usize,
    pub retry_count: usize,
    pub tool_call_count: usize,
    pub tool_success_count: usize,
    pub tool_failure_count: usize,
    pub tool_cancelled_count: usize,
    pub tool_denied_count: usize,
    pub tool_pending_count: usize,
    pub tool_error_rate: f64,
    pub session_duration_ms: u64,
    pub tool_duration_ms: u64,
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub cache_read_tokens: u64,
    pub cache_write_tokens: u64,
    pub total_tokens: u64,
    pub tokens_complete: bool,
    pub cost_usd: Option<f64>,
    pub unpriced_models: BTreeSet<String>,
    pub parts: Parts,
    /// The size of its largest request.
    pub peak_context_tokens: u64,
    pub usage_coverage: Option<f64>,
    pub agents: Vec<AgentRow>,
    pub tools: Vec<ToolRow>,
    pub integrity: IntegrityRow,
    pub findings: Vec<FindingRow>,
}

/// One run of a subagent.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct AgentRow {
    pub subagent_type: String,
    pub tool_use_id: String,
    pub parent_tool_use_id: Option<String>,
    pub depth: usize,
    pub via: Option<Via>,
    pub status: Status,
    pub failed: bool,
    pub model: Option<String>,
    pub duration_ms: Option<u64>,
    pub tool_calls: Option<u64>,
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    pub cache_read_tokens: Option<u64>,
    pub cache_write_tokens: Option<u64>,
    pub total_tokens: Option<u64>,
    pub cost_usd: Option<f64>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ToolRow {
    pub name: String,
    pub calls: usize,
    pub failures: usize,
    pub cancelled: usize,
    pub denied: usize,
    pub duration_ms: u64,
    pub longest_ms: u64,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct IntegrityRow {
    pub skipped_lines: u64,
    pub skipped: Vec<Skip>,
    pub repeated_records: u64,
    pub inherited_events: u64,
    pub results_without_call: u64,
    pub agents_without_transcript: usize,
    pub agents_in_own_sessions: usize,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct FindingRow {
    pub failure_id: String,
    pub failure_type: Rule,
    pub severity: Severity,
    pub subject: String,
    pub message: String,
    pub cause: Option<Cause>,
    pub advice: Option<String>,
    /// Only where content was captured.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quote: Option<Quote>,
    pub evidence_event_seqs: Vec<usize>,
    pub evidence: Vec<Place>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Place {
    pub seq: usize,
    pub file: String,
    pub line: u64,
}

impl Summary {
    pub fn of(trace: &SessionTrace, limits: &RuleLimits) -> Self {
        let count = |outcome| trace.calls().filter(|call| call.outcome == outcome).count();
        let events = |is_wanted: fn(&EventKind) -> bool| {
            trace.timeline.iter().filter(|entry| is_wanted(&entry.event.kind)).count()
        };
        let successes = count(Some(Outcome::Success));
        let failures = count(Some(Outcome::Failure));
        let steps = trace.steps().count();
        let retries = events(|kind| matches!(kind, EventKind::Retry));
        let tokens = tokens_of(trace.responses());
        let span = trace.time_span();
        let unseen = trace
            .agents
            .iter()
            .filter(|agent| !agent.has_own_session)
            .filter(|agent| agent.events.is_empty() && agent.run.as_ref().is_some_and(|run| run.did_work()))
            .count();
        let with_usage = trace.steps().filter(|step| step.response.has_usage).count();
        let integrity = &trace.integrity;
        Self {
            session_id: trace.session_id.clone(),
            source: trace.harness.into_str().into(),
            project: trace.project.clone(),
            started_at: span.map(|(first, _)| clock::iso(first)),
            ended_at: span.map(|(_, last)| clock::iso(last)),
            completion_status: completion_status(trace).into(),
            turn_count: trace.agents[0].turns.len(),
            step_count: steps,
            message_count: steps + events(|kind| matches!(kind, EventKind::Prompt { .. })),
            model_request_count: trace.responses().count()
                + retries
                + events(|kind| matches!(kind, EventKind::TurnEnd(Ending::Error))),
            retry_count: retries,
            tool_call_count: trace.calls().count(),
            tool_success_count: successes,
            tool_failure_count: failures,
            tool_cancelled_count: count(Some(Outcome::Cancelled)),
            tool_denied_count: count(Some(Outcome::Denied)),
            tool_pending_count: count(None),
            tool_error_rate: share(failures, successes + failures).unwrap_or(0.0),
            session_duration_ms: span.map_or(0, |(first, last)| (last - first) as u64),
            tool_duration_ms: trace.calls().filter_map(Call::duration_ms).fold(0, u64::saturating_add),
            input_tokens: tokens.input,
            output_tokens: tokens.output,
            cache_read_tokens: tokens.cache_read,
            cache_write_tokens: tokens.cache_write,
            total_tokens: tokens.total(),
            tokens_complete: unseen == 0
                && integrity.skips.count == 0
                && trace.steps().all(|step| step.response.request.is_fully_known()),
            cost_usd: cost_of(trace.responses()),
            unpriced_models: trace.responses().flat_map(|step| step.unpriced_model.clone()).collect(),
            parts: bill::parts(trace),
            peak_context_tokens: trace
                .steps()
                .map(|step| step.response.request.tokens.prompt())
                .max()
                .unwrap_or(0),
            usage_coverage: share(with_usage, steps + unseen),
            agents: trace.agents.iter().filter_map(agent_row).collect(),
            tools: tool_rows(trace),
            integrity: IntegrityRow {
                skipped_lines: integrity.skips.count,
                skipped: integrity.skips.first.clone(),
                repeated_records: integrity.repeated_records,
                inherited_events: integrity.inherited_events,
                results_without_call: integrity.results_without_call,
                agents_without_transcript: unseen,
                agents_in_own_sessions: trace.agents.iter().filter(|agent| agent.has_own_session).count(),
            },
            findings: rules::run(trace, limits)
                .into_iter()
                .map(|finding| finding_row(trace, finding))
                .collect(),
        }
    }

    pub fn began(&self) -> Option<Millis> {
        clock::parse(self.started_at.as_deref()?)
    }

    pub fn ended(&self) -> Option<Millis> {
        clock::parse(self.ended_at.as_deref()?)
    }

    /// The first warning or error of each rule.
    pub fn serious_findings(&self) -> impl Iterator<Item = &FindingRow> {
        let mut seen = BTreeSet::new();
        self.findings
            .iter()
            .filter(move |finding| finding.severity > Severity::Info && seen.insert(finding.failure_type))
    }

    pub fn count_of(&self, severity: Severity) -> usize {
        self.findings.iter().filter(|finding| finding.severity == severity).count()
    }
}

fn completion_status(trace: &SessionTrace) -> &'static str {
    match trace.agents[0].turns.last().map(|turn| turn.end) {
        Some(Some((Ending::Completed, _))) => "completed",
        Some(Some((Ending::Cancelled, _))) => "cancelled",
        Some(Some(_)) => "failed",
        Some(None) if !trace.is_over => "running",
        _ => "unknown",
    }
}

fn share(part: usize, whole: usize) -> Option<f64> {
    (whole > 0).then(|| (part as f64 / whole as f64 * 1e4).round() / 1e4)
}

pub fn tokens_of<'a>(steps: impl IntoIterator<Item = &'a ModelStep>) -> Tokens {
    steps.into_iter().map(|step| step.response.request.tokens).sum()
}

/// `None` if any step is unpriced.
pub fn cost_of<'a>(steps: impl IntoIterator<Item = &'a ModelStep>) -> Option<f64> {
    steps.into_iter().map(|step| step.cost_usd).sum::<Option<f64>>().map(prices::round)
}

fn agent_row(agent: &TracedAgent) -> Option<AgentRow> {
    let mut run = agent.run.clone()?;
    // Prefer the ledger's figures, which outlive the agent's transcript.
    if run.input_tokens.is_none() && !agent.events.is_empty() {
        let tokens = tokens_of(agent.responses());
        run.input_tokens = Some(tokens.input);
        run.output_tokens = Some(tokens.output);
        run.cache_read_tokens = Some(tokens.cache_read);
        run.cache_write_tokens = Some(tokens.cache_write);
        run.cost_usd = cost_of(agent.responses());
        run.tool_calls = Some(agent.calls.len() as u64);
        run.model = agent.steps.last().map(|step| step.response.request.model.to_string());
    }
    Some(AgentRow {
        total_tokens: run.total_tokens(),
        subagent_type: run.subagent_type,
        tool_use_id: run.tool_use_id,
        parent_tool_use_id: run.parent_tool_use_id,
        depth: agent.depth,
        via: run.via,
        status: run.status,
        failed: run.failed,
        model: run.model,
        duration_ms: run.duration_ms,
        tool_calls: run.tool_calls,
        input_tokens: run.input_tokens,
        output_tokens: run.output_tokens,
        cache_read_tokens: run.cache_read_tokens,
        cache_write_tokens: run.cache_write_tokens,
        cost_usd: run.cost_usd,
    })
}

fn tool_rows(trace: &SessionTrace) -> Vec<ToolRow> {
    let mut rows: BTreeMap<&str, ToolRow> = BTreeMap::new();
    for call in trace.calls() {
        let row = rows
            .entry(&call.tool)
            .or_insert_with(|| ToolRow { name: call.tool.clone(), ..ToolRow::default() });
        let took = call.duration_ms().unwrap_or(0);
        row.calls += 1;
        row.failures += usize::from(call.has_failed());
        row.cancelled += usize::from(call.outcome == Some(Outcome::Cancelled));
        row.denied += usize::from(call.outcome == Some(Outcome::Denied));
        row.duration_ms = row.duration_ms.saturating_add(took);
        row.longest_ms = row.longest_ms.max(took);
    }
    let mut rows: Vec<ToolRow> = rows.into_values().collect();
    rows.sort_by_key(|row| std::cmp::Reverse(row.calls));
    rows
}

fn finding_row(trace: &SessionTrace, finding: Finding) -> FindingRow {
    let place = |at: &usize| {
        let event = &trace.timeline[*at].event;
        Place { seq: at + 1, file: trace.files[event.file].to_string_lossy().into(), line: event.line }
    };
    let evidence: Vec<Place> = finding.evidence.iter().map(place).collect();
    let seqs: Vec<usize> = evidence.iter().map(|place| place.seq).collect();
    FindingRow {
        failure_id: format!("{}-{}-{}", finding.rule.into_str(), seqs[0], seqs[seqs.len() - 1]),
        failure_type: finding.rule,
        severity: finding.severity,
        cause: finding.cause,
        advice: finding.cause.map(|cause| rules::advice(cause).into()),
        quote: quote::of(&finding, trace),
        subject: finding.subject,
        message: finding.message,
        evidence_event_seqs: seqs,
        evidence,
    }
}
