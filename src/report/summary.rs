//! A session in numbers: `summary.json`. Its fields are a stable interface for users' scripts, and history
//! stores it.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::quote::Quote;
use super::rules::Finding;
use super::trace::{ModelStep, SessionTrace, TracedAgent, TracedCall};
use super::{quote, rules};
use crate::config::rule_limits::{Rule, RuleLimits};
use crate::cost::sessions::SessionBill;
use crate::cost::totals::Amount;
use crate::history::parts::Parts;
use crate::model::event::{Ending, EventKind};
use crate::model::invocation::{Status, Via};
use crate::model::limit::LimitKind;
use crate::model::{Cause, Outcome, Severity, Tokens};
use crate::sys::clock;
use crate::sys::clock::Millis;
use crate::sys::jsonl::Skip;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SessionSummary {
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
    /// The cost of the requests that have a price, where `cost_usd` is null because some have none.
    pub priced_cost_usd: Option<f64>,
    pub unpriced_models: BTreeSet<String>,
    pub unpriced_tokens: u64,
    /// The usage limit that ended its last turn.
    pub stopped_by_limit: Option<LimitKind>,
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
    pub cut_off: bool,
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
    /// It is a teammate's pane, whose cost is in the session that started it.
    pub is_paid_by_its_lead: bool,
    /// Its transcript expired before a summary was made, so only its times, tokens and cost are known.
    pub expired_unsummarised: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct FindingRow {
    pub failure_id: String,
    pub failure_type: Rule,
    pub severity: Severity,
    pub subject: String,
    pub message: String,
    pub cause: Option<Cause>,
    /// The usage limit behind it.
    #[serde(default)]
    pub limit: Option<LimitKind>,
    pub advice: Option<String>,
    /// Only where content was captured.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quote: Option<Quote>,
    pub evidence_event_seqs: Vec<usize>,
    pub evidence: Vec<EventPlace>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct EventPlace {
    pub seq: usize,
    pub file: String,
    pub line: u64,
}

impl SessionSummary {
    pub fn new(trace: &SessionTrace, limits: &RuleLimits) -> Self {
        let count = |outcome| trace.calls().filter(|call| call.outcome == outcome).count();
        let events = |is_wanted: fn(&EventKind) -> bool| {
            trace.timeline.iter().filter(|entry| is_wanted(&entry.event.kind)).count()
        };
        let successes = count(Some(Outcome::Success));
        let failures = count(Some(Outcome::Failure));
        let steps = trace.steps().count();
        let retries = events(|kind| matches!(kind, EventKind::Retry));
        let span = trace.time_span();
        let unseen = trace.agents.iter().filter(|agent| agent.lacks_its_transcript()).count();
        let with_usage = trace.steps().filter(|step| step.response.has_usage).count();
        let integrity = &trace.integrity;
        let last_ending = trace.agents[0].turns.last().and_then(|turn| turn.end);
        let mut summary = Self {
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
            tool_duration_ms: trace.calls().filter_map(TracedCall::duration_ms).fold(0, u64::saturating_add),
            stopped_by_limit: last_ending
                .and_then(|(_, at)| trace.timeline[at].event.limit)
                .map(|limit| limit.kind),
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
                ..IntegrityRow::default()
            },
            findings: rules::run(trace, limits)
                .into_iter()
                .map(|finding| finding_row(trace, finding))
                .collect(),
            ..Self::default()
        };
        summary.take_bill(&trace.bill);
        summary
    }

    /// Sets all the tokens and sums. A stored summary gets them anew each time that it is read, since a new price, a
    /// new copy or a deleted file changes them without the transcript being read again.
    pub fn take_bill(&mut self, bill: &SessionBill) {
        let totals = &bill.totals;
        for row in &mut self.agents {
            row.cost_usd = bill.runs.get(&row.tool_use_id).copied().unwrap_or(row.cost_usd);
        }
        self.priced_cost_usd = totals.total_usd();
        self.integrity.is_paid_by_its_lead = bill.is_paid_by_its_lead;
        if bill.lacks_requests {
            self.cost_usd = self.cost_usd.and(self.priced_cost_usd);
            return;
        }
        self.input_tokens = totals.tokens.input;
        self.output_tokens = totals.tokens.output;
        self.cache_read_tokens = totals.tokens.cache_read;
        self.cache_write_tokens = totals.tokens.cache_write;
        self.total_tokens = totals.tokens.total();
        self.tokens_complete = self.integrity.skipped_lines == 0
            && !totals.gaps.has_unrecorded_requests()
            && totals.subagents.without_transcript + totals.subagents.lower_bounds == 0;
        self.unpriced_models = &totals.gaps.unpriced_models | &totals.subagents.unpriced_models;
        self.unpriced_tokens = totals.gaps.unpriced_tokens;
        self.cost_usd = self.unpriced_models.is_empty().then(|| self.priced_cost_usd.unwrap_or(0.0));
        self.parts = totals.parts;
    }

    pub fn amount(&self) -> Amount {
        let is_lower_bound = !self.tokens_complete || self.cost_usd.is_none();
        Amount { usd: self.cost_usd.or(self.priced_cost_usd), tokens: self.total_tokens, is_lower_bound }
    }

    /// "limit" where that is why it failed.
    pub fn status_word(&self) -> &str {
        if self.stopped_by_limit.is_some() { "limit" } else { &self.completion_status }
    }

    pub fn began(&self) -> Option<Millis> {
        clock::parse(self.started_at.as_deref()?)
    }

    pub fn ended(&self) -> Option<Millis> {
        clock::parse(self.ended_at.as_deref()?)
    }

    /// The first warning or error of each title.
    pub fn serious_findings(&self) -> impl Iterator<Item = &FindingRow> {
        let mut seen = BTreeSet::new();
        self.findings
            .iter()
            .filter(move |finding| finding.severity > Severity::Info && seen.insert(finding.title()))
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

fn tokens_of<'a>(steps: impl IntoIterator<Item = &'a ModelStep>) -> Tokens {
    steps.into_iter().map(|step| step.response.request.tokens).sum()
}

impl FindingRow {
    /// What kind of finding it is, in a few words.
    pub fn title(&self) -> &'static str {
        if self.limit.is_some() {
            "Usage limit"
        } else if self.failure_type == Rule::S01 && self.cause.is_some_and(Cause::cuts_off) {
            "Subagent cut off"
        } else {
            rules::title(self.failure_type)
        }
    }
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
        run.tool_calls = Some(agent.calls.len() as u64);
        run.model = agent.steps.last().map(|step| step.response.request.model.to_string());
    }
    Some(AgentRow {
        total_tokens: run.total_tokens(),
        cut_off: run.is_cut_off(),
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
        EventPlace { seq: at + 1, file: trace.files[event.file].to_string_lossy().into(), line: event.line }
    };
    let evidence: Vec<EventPlace> = finding.evidence.iter().map(place).collect();
    let seqs: Vec<usize> = evidence.iter().map(|place| place.seq).collect();
    FindingRow {
        failure_id: format!("{}-{}-{}", finding.rule.into_str(), seqs[0], seqs[seqs.len() - 1]),
        failure_type: finding.rule,
        severity: finding.severity,
        cause: finding.cause,
        limit: finding.limit,
        advice: rules::advice(&finding, trace).map(String::from),
        quote: quote::for_finding(&finding, trace),
        subject: finding.subject,
        message: finding.message,
        evidence_event_seqs: seqs,
        evidence,
    }
}
