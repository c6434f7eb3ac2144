//! The rules: pure functions from a trace to findings, a file for each family.

pub mod agents;
pub mod calls;
pub mod causes;
pub mod loops;
pub mod turns;

use super::trace::{At, SessionTrace, TracedAgent, TracedCall};
use crate::config::rule_limits::{Rule, RuleLimits};
use crate::model::limit::LimitKind;
use crate::model::{Cause, Severity};
pub use causes::advice;

/// Raise this when a rule or a count changes, and cached summaries are made again.
pub const VERSION: u32 = 7;

#[derive(Debug)]
pub struct Finding {
    pub rule: Rule,
    pub severity: Severity,
    /// The tool, agent or hook that it is about. Findings with the same rule and subject fold together.
    pub subject: String,
    /// Made of metadata only.
    pub message: String,
    pub cause: Option<Cause>,
    /// The usage limit that refused a request among its events.
    pub limit: Option<LimitKind>,
    pub evidence: Vec<At>,
}

/// What a rule may look at.
#[derive(Clone, Copy)]
struct Case<'a> {
    trace: &'a SessionTrace,
    limits: &'a RuleLimits,
}

type SessionRule = fn(Case<'_>) -> Vec<Finding>;
type AgentRule = fn(Case<'_>, &TracedAgent) -> Vec<Finding>;

const SESSION_RULES: [SessionRule; 3] = [calls::slow, calls::failure_rate, turns::failed_hooks];
const AGENT_RULES: [AgentRule; 14] = [
    calls::unanswered,
    calls::answered_twice,
    calls::failed,
    loops::repeated,
    loops::failing_steps,
    loops::cycles,
    loops::denials,
    turns::retried,
    turns::ended_badly,
    turns::changes,
    turns::compactions,
    turns::blocked_stops,
    agents::failed,
    agents::ran_away,
];

/// The worst first, then in the order of the session.
pub fn run(trace: &SessionTrace, limits: &RuleLimits) -> Vec<Finding> {
    let case = Case { trace, limits };
    let mut findings = Vec::new();
    for rule in SESSION_RULES {
        findings.extend(rule(case));
    }
    for agent in &trace.agents {
        for rule in AGENT_RULES {
            findings.extend(rule(case, agent));
        }
    }
    findings.retain(|finding| !limits.off.contains(&finding.rule) && !finding.evidence.is_empty());
    for finding in &mut findings {
        finding.cause = causes::shared_by_events(finding, trace);
        finding.limit = causes::limit_behind(finding, trace);
    }
    // History finds the sessions with a serious finding by their first one, so the worst must come first.
    findings.sort_by_key(|finding| (std::cmp::Reverse(finding.severity), finding.evidence[0], finding.rule));
    findings
}

fn finding(
    rule: Rule,
    severity: Severity,
    subject: &str,
    message: String,
    evidence: impl IntoIterator<Item = At>,
) -> Finding {
    let mut evidence: Vec<At> = evidence.into_iter().collect();
    evidence.sort_unstable();
    evidence.dedup();
    Finding { rule, severity, subject: subject.into(), message, cause: None, limit: None, evidence }
}

/// " in code-reviewer", or nothing for the session's own agent.
fn within(agent: &TracedAgent) -> String {
    agent.run.as_ref().map_or(String::new(), |run| format!(" in {}", run.subagent_type))
}

pub fn title(rule: Rule) -> &'static str {
    match rule {
        Rule::F01 => "Call never finished",
        Rule::F02 => "Second result",
        Rule::F03 => "Repeated call",
        Rule::F04 => "Tool keeps failing",
        Rule::F05 => "Request retried",
        Rule::F07 => "Turn cut short",
        Rule::F08 => "Slow call",
        Rule::F09 => "Most calls fail",
        Rule::F10 => "Unsteady setup",
        Rule::T01 => "Tool failed",
        Rule::L01 => "Loop",
        Rule::L02 => "Retrying after a denial",
        Rule::L03 => "Compaction thrash",
        Rule::S01 => "Subagent failed",
        Rule::S02 => "Subagent ran away",
        Rule::H01 => "Hook trouble",
    }
}

impl Case<'_> {
    fn polls(&self, call: &TracedCall) -> bool {
        call.sleeps || self.is_polling_tool(call)
    }

    fn is_polling_tool(&self, call: &TracedCall) -> bool {
        const KNOWN: [&str; 9] = [
            "TaskOutput",
            "BashOutput",
            "AgentOutputTool",
            "TaskList",
            "TaskGet",
            "Monitor",
            "ScheduleWakeup",
            "Sleep",
            "job_output",
        ];
        KNOWN.contains(&&*call.tool) || self.limits.polling_tools.contains(&call.tool)
    }

    fn waits(&self, call: &TracedCall) -> bool {
        const KNOWN: [&str; 6] = ["Agent", "Task", "Skill", "Workflow", "SendMessage", "workflow"];
        let tool = &call.tool;
        KNOWN.contains(&&**tool)
            || asks_user(call)
            || tool.starts_with("subagent")
            || self.limits.waiting_tools.contains(tool)
            || self.is_polling_tool(call)
    }
}

fn edits(call: &TracedCall) -> bool {
    ["Edit", "MultiEdit", "Write", "NotebookEdit"].iter().any(|tool| call.tool.eq_ignore_ascii_case(tool))
}

fn asks_user(call: &TracedCall) -> bool {
    ["AskUserQuestion", "EnterPlanMode", "ExitPlanMode", "ask_user_question"].contains(&&*call.tool)
}
