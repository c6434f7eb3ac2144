//! A trace as OTLP/JSON, after OpenTelemetry's GenAI conventions. It holds no content.

pub mod json;

use std::collections::HashMap;

use xxhash_rust::xxh3::xxh3_128;

use super::rules::Finding;
use super::trace::{At, Harness, ModelStep, SessionTrace, TracedAgent, TracedCall, outcome_word};
use crate::config::prices;
use crate::model::Cloud;
use crate::model::event::{Ending, EventKind};
use crate::model::invocation::Status;
use crate::sys::clock::Millis;
use crate::sys::stable_hash;
use json::{AttributesJson, EventJson, RequestJson, SpanJson, SpanStatus};

/// Keeps a request well under the 4 MiB that collectors take by default.
const SPANS_A_REQUEST: usize = 1000;
const KIND_INTERNAL: u8 = 1;
const KIND_CLIENT: u8 = 3;

/// What a span is made from.
#[derive(Clone, Copy)]
enum SpanSubject<'a> {
    Agent,
    Step(&'a ModelStep),
    /// An attempt that got no response.
    FailedRequest(At),
    Call(&'a TracedCall),
}

/// What differs between the spans of agents, steps and calls.
struct Operation<'a> {
    operation: &'static str,
    name: &'a str,
    time: (Millis, Millis),
    attributes: AttributesJson,
    error: Option<String>,
}

struct Exporter<'a> {
    trace: &'a SessionTrace,
    provider: &'a str,
    /// Findings, by the id of the span that they sit on.
    findings: HashMap<String, Vec<&'a Finding>>,
}

/// Parents come before their children.
pub fn requests<'a>(
    trace: &'a SessionTrace,
    findings: &'a [Finding],
    origin: &'a str,
) -> impl Iterator<Item = RequestJson> + 'a {
    let mut exporter = Exporter { trace, provider: provider(trace), findings: HashMap::new() };
    for finding in findings {
        let event = &trace.timeline[finding.evidence[0]];
        let agent = &trace.agents[event.agent];
        let span = exporter
            .id(agent, event.call.map_or(SpanSubject::Agent, |call| SpanSubject::Call(&agent.calls[call])));
        exporter.findings.entry(span).or_default().push(finding);
    }
    let subjects = trace.agents.iter().filter(|_| !trace.timeline.is_empty()).flat_map(|agent| {
        let failures =
            trace.marks(agent, |kind| matches!(kind, EventKind::Retry | EventKind::TurnEnd(Ending::Error)));
        let requests =
            agent.responses().map(SpanSubject::Step).chain(failures.map(SpanSubject::FailedRequest));
        let parts = requests.chain(agent.calls.iter().map(SpanSubject::Call));
        std::iter::once(SpanSubject::Agent).chain(parts).map(move |subject| (agent, subject))
    });
    let mut spans = subjects.map(move |(agent, subject)| exporter.span(agent, subject));
    std::iter::from_fn(move || {
        let spans: Vec<SpanJson> = spans.by_ref().take(SPANS_A_REQUEST).collect();
        let resource =
            AttributesJson::default().text("service.name", harness_name(trace)).text("host.name", origin);
        (!spans.is_empty()).then(|| RequestJson::new(resource, spans))
    })
}

fn harness_name(trace: &SessionTrace) -> &'static str {
    if trace.harness == Harness::Dsh { "deepseek-harness" } else { "claude-code" }
}

/// Who served the session first.
fn provider(trace: &SessionTrace) -> &str {
    let usual = if trace.harness == Harness::Dsh { "deepseek" } else { "anthropic" };
    trace.steps().find_map(provider_of).unwrap_or(usual)
}

/// By OpenTelemetry's name, where there is one.
fn provider_of(step: &ModelStep) -> Option<&str> {
    Some(match (step.response.request.cloud, step.response.provider.as_deref()) {
        (Some(Cloud::Bedrock), _) => "aws.bedrock",
        (Some(Cloud::Vertex), _) => "gcp.vertex_ai",
        (None, Some("deepseek-official")) => "deepseek",
        (None, name) => name?,
    })
}

impl Exporter<'_> {
    /// Made from ids in the log, so that it is the same on every export, however the session grows.
    fn id(&self, agent: &TracedAgent, subject: SpanSubject<'_>) -> String {
        let part = match subject {
            SpanSubject::Agent => String::new(),
            SpanSubject::Step(step) => format!("step {}", step.response.key),
            SpanSubject::FailedRequest(at) => {
                let event = &self.trace.timeline[at].event;
                format!("failure {} {}", event.ts, event.line)
            }
            SpanSubject::Call(call) => format!("call {}", call.id),
        };
        let run = agent.run.as_ref().map_or("", |run| &run.tool_use_id);
        format!("{:016x}", stable_hash(format!("{} {run} {part}", self.trace.session_id)))
    }

    fn span(&self, agent: &TracedAgent, subject: SpanSubject<'_>) -> SpanJson {
        let trace = self.trace;
        let work = match subject {
            SpanSubject::Agent => agent_work(trace, agent),
            SpanSubject::Step(step) => step_work(step),
            SpanSubject::FailedRequest(at) => failed_work(trace, agent, at),
            SpanSubject::Call(call) => call_work(call),
        };
        let provider = if let SpanSubject::Step(step) = subject { provider_of(step) } else { None };
        let is_request = matches!(subject, SpanSubject::Step(_) | SpanSubject::FailedRequest(_));
        let attributes = work
            .attributes
            .text("gen_ai.operation.name", work.operation)
            .text("gen_ai.provider.name", provider.unwrap_or(self.provider))
            .text("gen_ai.conversation.id", &trace.session_id)
            .text_if_known("error.type", work.error.as_ref());
        let id = self.id(agent, subject);
        let (began, ended) = work.time;
        SpanJson {
            trace_id: format!("{:032x}", xxh3_128(trace.session_id.as_bytes())),
            name: format!("{} {}", work.operation, work.name).trim_end().into(),
            kind: if is_request { KIND_CLIENT } else { KIND_INTERNAL },
            start_time_unix_nano: nanoseconds(began),
            end_time_unix_nano: nanoseconds(ended.max(began)),
            attributes,
            events: self.findings.get(&id).into_iter().flatten().map(|finding| self.event(finding)).collect(),
            status: SpanStatus::new(work.error.is_some()),
            parent_span_id: self.parent_id(agent, subject),
            span_id: id,
        }
    }

    fn parent_id(&self, agent: &TracedAgent, subject: SpanSubject<'_>) -> Option<String> {
        if !matches!(subject, SpanSubject::Agent) {
            return Some(self.id(agent, SpanSubject::Agent));
        }
        let started_by = self.trace.starting_call(agent).map_or(SpanSubject::Agent, SpanSubject::Call);
        Some(self.id(&self.trace.agents[agent.parent?], started_by))
    }

    fn event(&self, finding: &Finding) -> EventJson {
        EventJson {
            time_unix_nano: nanoseconds(self.trace.timeline[finding.evidence[0]].event.ts),
            name: "agentctl.finding",
            attributes: AttributesJson::default()
                .text("agentctl.rule", finding.rule.into_str())
                .text("agentctl.severity", finding.severity.into_str())
                .text("agentctl.message", &finding.message)
                .text_if_known("agentctl.cause", finding.cause),
        }
    }
}

/// Tokens are on the `chat` spans alone, so that a store which adds them up counts each once.
fn agent_work<'a>(trace: &SessionTrace, agent: &'a TracedAgent) -> Operation<'a> {
    let run = agent.run.as_ref();
    let name = run.map_or(harness_name(trace), |run| &run.subagent_type);
    let attributes = AttributesJson::default()
        .text("gen_ai.agent.name", name)
        .text_if_known("gen_ai.agent.id", run.and_then(|run| run.agent_id.as_ref()))
        .text_if_known("agentctl.status", run.map(|run| run.status.into_str()))
        .text_if_known("agentctl.via", run.and_then(|run| run.via).map(|via| via.into_str()))
        .text_if_known("agentctl.project", trace.project.as_ref())
        .double("agentctl.session.cost_usd", trace.bill.totals.total_usd().filter(|_| run.is_none()));
    let time = if run.is_some() { trace.time_span_of(agent) } else { time_of_all_spans(trace) };
    Operation {
        operation: "invoke_agent",
        name,
        time,
        attributes,
        error: agent_error(agent).map(String::from),
    }
}

/// A response ends after the event that stands for it, and a background agent may outlast the main conversation.
fn time_of_all_spans(trace: &SessionTrace) -> (Millis, Millis) {
    let agents = trace.agents.iter().map(|agent| trace.time_span_of(agent));
    let steps = trace.responses().map(|step| (step.began, step.ended));
    let times = agents.chain(steps).chain(trace.time_span()).filter(|(began, _)| *began > 0);
    times.reduce(|(first, last), (began, ended)| (first.min(began), last.max(ended))).unwrap_or_default()
}

fn agent_error(agent: &TracedAgent) -> Option<&'static str> {
    match &agent.run {
        Some(run) => {
            run.failed.then_some(if run.status == Status::Unfinished { "unfinished" } else { "error" })
        }
        None => Some(agent.turns.last()?.end?.0)
            .filter(|ending| !matches!(ending, Ending::Completed | Ending::Cancelled))
            .map(|ending| ending.into_str()),
    }
}

fn step_work(step: &ModelStep) -> Operation<'_> {
    let request = &step.response.request;
    let count = |tokens: u64| step.response.has_usage.then_some(tokens);
    let attributes = AttributesJson::default()
        .text("gen_ai.request.model", &request.model)
        .text("gen_ai.response.model", &request.model)
        .integer("gen_ai.usage.input_tokens", count(request.tokens.prompt()))
        .integer("gen_ai.usage.output_tokens", count(request.tokens.output))
        .integer("gen_ai.usage.cache_read.input_tokens", count(request.tokens.cache_read))
        // Consumers know this count by one name or the other.
        .integer("gen_ai.usage.cache_creation.input_tokens", count(request.tokens.cache_write))
        .integer("gen_ai.usage.cache_write.input_tokens", count(request.tokens.cache_write))
        .double("agentctl.cost_usd", step.cost_usd().map(prices::round));
    Operation {
        operation: "chat",
        name: &request.model,
        time: (step.began, step.ended),
        attributes,
        error: None,
    }
}

/// The log names neither its model nor its start, so it runs from the agent's event before it.
fn failed_work(trace: &SessionTrace, agent: &TracedAgent, at: At) -> Operation<'static> {
    let event = &trace.timeline[at].event;
    let before = agent.events[..agent.events.partition_point(|other| *other < at)].last();
    let began = before.map_or(event.ts, |before| trace.timeline[*before].event.ts.min(event.ts));
    Operation {
        operation: "chat",
        name: "",
        time: (began, event.ts),
        attributes: AttributesJson::default(),
        error: Some(event.cause.map_or("api_error".into(), String::from)),
    }
}

fn call_work(call: &TracedCall) -> Operation<'_> {
    let attributes = AttributesJson::default()
        .text("gen_ai.tool.name", &call.tool)
        .text("gen_ai.tool.call.id", &call.id)
        .text("agentctl.status", outcome_word(call.outcome));
    Operation {
        operation: "execute_tool",
        name: &call.tool,
        time: (call.began, call.ended.unwrap_or(call.began)),
        attributes,
        error: call.has_failed().then(|| "tool_error".into()),
    }
}

fn nanoseconds(time: Millis) -> String {
    (time.max(0) as u64).saturating_mul(1_000_000).to_string()
}
