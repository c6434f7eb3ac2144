//! What a tool's result means: how the call ended, why, and what it says of an agent.

use super::facts::{Answer, Notice};
use super::problems::{self, Decision, HOOK_OPENINGS};
use super::record::{Block, Record, text_of};
use super::{api_errors, notices};
use crate::model::problem::Problem;
use crate::model::{BUDGET_REFUSAL, Cause, Outcome};
use crate::sys::clock::Millis;
use crate::sys::raw::Raw;
use crate::sys::raw::json_fields;

pub const INTERRUPTED: &str = "[Request interrupted";
const CANCELLED_OPENINGS: [&str; 6] = [
    "The user doesn't want to",
    INTERRUPTED,
    "Sibling tool call errored",
    "Cancelled: parallel tool call",
    "User rejected tool use",
    "Interrupted by user",
];
const DENIED_OPENINGS: [&str; 7] = [
    "File is in a directory that is denied by your permission settings",
    "Permission to use ",
    "Permission for this action was denied",
    "Permission for this action has been denied",
    "Claude requested permissions to",
    "This command requires approval",
    "This Bash command contains multiple operations",
];

/// What the first line of an error holds, and the cause that this states.
const CAUSES: [(&str, Cause); 17] = [
    ("temporarily unavailable", Cause::Unavailable),
    ("Agent stalled", Cause::Timeout),
    (BUDGET_REFUSAL, Cause::Budget),
    ("Unknown skill", Cause::UnknownSkill),
    ("Unknown slash command", Cause::UnknownSkill),
    ("No such tool available", Cause::UnknownTool),
    ("skillOverrides", Cause::SwitchedOff),
    ("has been denied by permission rule", Cause::SwitchedOff),
    ("InputValidationError", Cause::InvalidInput),
    ("File does not exist", Cause::NoSuchFile),
    ("Path does not exist", Cause::NoSuchFile),
    ("File has not been read yet", Cause::StaleRead),
    ("File has been modified since read", Cause::StaleRead),
    ("String to replace not found", Cause::NoMatch),
    ("matches of the string to replace", Cause::ManyMatches),
    ("exceeds maximum allowed", Cause::TooLarge),
    ("timed out", Cause::Timeout),
];

pub struct ToolResult<'a> {
    pub call: String,
    pub outcome: Outcome,
    pub cause: Option<Cause>,
    /// Set where the failure is no ordinary one. Its subject is left to the caller, unless that is a program.
    pub problem: Option<Problem>,
    pub content: Raw<'a>,
    /// How an agent with a schema answers.
    pub ends_turn: bool,
    details: Raw<'a>,
}

json_fields! {
    /// `toolUseResult`, where it is an object.
    struct Details {
        status = "status",
        agent_id = "agentId",
        resumed_agent_id = "resumedAgentId",
        agent_type = "agentType",
        resolved_model = "resolvedModel",
        name = "name",
        turn_limit = "turnLimit",
        content = "content",
        message = "message",
        task: Task<'a> = "task",
        task_id = "task_id",
        team = "team_name",
        run_id = "runId",
        script_path = "scriptPath",
        is_in_pane = "is_splitpane",
    }
}

json_fields! {
    struct Task {
        task_id = "task_id",
        status = "status",
    }
}

impl<'a> ToolResult<'a> {
    pub fn read(record: &Record<'a>, block: &Block<'a>) -> Option<Self> {
        // A fork's file answers the calls that it inherited with this placeholder.
        if block.content.json().len() < 400 && text_of(block.content).starts_with("Fork started") {
            return None;
        }
        // The details belong to the record, so with several results they describe none for sure.
        let is_alone = record.blocks("tool_result").count() == 1;
        let mut result = Self {
            call: block.tool_use_id.string()?,
            outcome: Outcome::Success,
            cause: None,
            problem: None,
            content: block.content,
            ends_turn: record.tool_ends_turn.is_true(),
            details: if is_alone { record.tool_use_result } else { Raw::default() },
        };
        if block.is_error.is_true() {
            let text = text_of(block.content);
            let text = text.trim_start().trim_start_matches("<tool_use_error>").trim_start_matches("Error: ");
            // Only the opening counts: a failed command's output may quote anything.
            let opening = text.lines().next().unwrap_or_default();
            result.outcome = outcome_of_error(record, opening);
            result.cause = cause_of_error(opening, text);
            result.problem = problems::behind_error(record, text, result.outcome, result.cause);
        }
        // A later resume closes a call so, if Claude Code died under it.
        if record.tool_call_ended.is("end_unknown") {
            result.outcome = Outcome::Cancelled;
            result.cause = Some(Cause::SessionEnded);
        }
        Some(result)
    }

    pub fn is_empty(&self) -> bool {
        let json = self.content.json();
        json.len() < 64 && !json.contains("\"image\"") && text_of(self.content).trim().is_empty()
    }

    /// The result of a call that starts or wakes an agent.
    pub fn answer(&self, ts: Millis) -> Answer {
        let details: Details = self.details.split();
        let text = text_of(self.content);
        let is_stub = text.starts_with("Async agent launched");
        let is_teammate = details.status.is("teammate_spawned");
        let mut woken = details.resumed_agent_id.string();
        if woken.is_none() && text.starts_with('{') {
            woken = word_after(&text, "\"resumedAgentId\":\"");
        }
        let is_launch = is_stub || is_teammate || woken.is_some() || details.status.is("async_launched");
        let mut agent_id = woken.or(details.agent_id.string());
        if agent_id.is_none() && is_stub {
            agent_id = word_after(&text, "agentId: ");
        }

        let cause = if self.outcome != Outcome::Success {
            self.cause
        } else if details.turn_limit.is_present()
            || text.trim_start().starts_with("NOTE: this agent stopped at")
        {
            Some(Cause::TurnLimit)
        } else if text.trim_start().starts_with("Agent terminated early due to an API error") {
            api_errors::cause_in_words(&text)
        } else if details.content.json() == "[]" {
            Some(Cause::NoAnswer)
        } else {
            None
        };
        let teammate = details.name.string().filter(|_| is_teammate);
        let team = details.team.string().filter(|_| details.is_in_pane.is_true());
        Answer {
            call: self.call.clone(),
            ts,
            outcome: (!is_launch || self.outcome != Outcome::Success).then_some(self.outcome),
            cause,
            agent_id,
            agent_type: details.agent_type.string(),
            model: details.resolved_model.string(),
            pane: teammate.as_ref().zip(team).map(|(name, team)| format!("{name}@{team}")),
            teammate,
            from_skill: details.status.is("forked"),
            is_empty: self.is_empty(),
        }
    }

    /// The id of the workflow that it launched, and the path of its script.
    pub fn workflow(&self) -> Option<(String, String)> {
        let details: Details = self.details.split();
        details.run_id.string().zip(details.script_path.string())
    }

    /// `TaskOutput` and `TaskStop` report a task's end too.
    pub fn task_notice(&self, ts: Millis) -> Option<Notice> {
        let details: Details = self.details.split();
        if let Some(task) = details.task.task_id.string() {
            return Some(Notice::new(task, ts, notices::outcome_of_status(&details.task.status.text()?)?));
        }
        let was_stopped = details.message.text()?.starts_with("Successfully stopped");
        was_stopped.then_some(Notice::new(details.task_id.string()?, ts, Outcome::Cancelled))
    }
}

fn outcome_of_error(record: &Record<'_>, opening: &str) -> Outcome {
    let opens_with = |openings: &[&str]| openings.iter().any(|start| opening.starts_with(start));
    if record.tool_denial_by_person.is_true() || opens_with(&CANCELLED_OPENINGS) {
        return Outcome::Cancelled;
    }
    // With nobody at the terminal, a refusal by the settings is also filed as "user-rejected".
    let Decision { decision, source, reason_code } = record.permission_decision.split();
    // A file tool that a deny rule refuses has the source `user_reject` too.
    let is_by_a_rule = reason_code.text().is_some_and(|code| code.starts_with("rule:"));
    let is_by_user = !is_by_a_rule && source.text().is_some_and(|source| source.starts_with("user"));
    if decision.is("reject") && !is_by_user
        || opens_with(&DENIED_OPENINGS)
        || opens_with(&HOOK_OPENINGS)
        || opening.starts_with(BUDGET_REFUSAL)
        || opening.contains("has been denied by permission rule")
    {
        return Outcome::Denied;
    }
    match record.tool_denial_kind.text().as_deref() {
        None => Outcome::Failure,
        Some("user-rejected" | "interrupted" | "cancelled") => Outcome::Cancelled,
        Some(_) => Outcome::Denied,
    }
}

fn cause_of_error(opening: &str, text: &str) -> Option<Cause> {
    if let Some(code) = opening.strip_prefix("Exit code ") {
        let was_stopped = text.lines().nth(1).is_some_and(|line| line.starts_with("Command timed out"));
        return if was_stopped { Some(Cause::Timeout) } else { code.trim().parse().ok().map(Cause::Exit) };
    }
    if opening.starts_with("Agent type ") && opening.contains(" not found") {
        return Some(Cause::UnknownAgent);
    }
    let stated = CAUSES.iter().find(|(words, _)| opening.contains(words));
    stated.map(|(_, cause)| *cause).or_else(|| api_errors::cause_in_words(opening))
}

fn word_after(text: &str, marker: &str) -> Option<String> {
    let rest = text.split_once(marker)?.1;
    let word = rest.split(|c: char| !c.is_ascii_alphanumeric() && !"_-".contains(c)).next()?;
    (!word.is_empty()).then(|| word.into())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn outcome(text: &str, mut record: Value) -> Outcome {
        record["message"] = json!({"content": [{"type": "tool_result", "tool_use_id": "t", "is_error": true, "content": text}]});
        let line = record.to_string();
        let record: Record = Raw::new(&line).split();
        ToolResult::read(&record, record.blocks("tool_result").next().unwrap()).unwrap().outcome
    }

    #[test]
    fn not_every_error_is_a_failure() {
        for (text, want) in [
            ("The user doesn't want to proceed", Outcome::Cancelled),
            ("<tool_use_error>Sibling tool call errored</tool_use_error>", Outcome::Cancelled),
            ("Agent type 'Plan' has been denied by permission rule 'Agent(Plan)'", Outcome::Denied),
            ("Permission to use Bash with command rm has been denied.", Outcome::Denied),
            ("PreToolUse:Agent hook error: no", Outcome::Denied),
            ("Exit code 1\nThis command requires approval", Outcome::Failure),
            ("Agent type 'nope' not found.", Outcome::Failure),
        ] {
            assert_eq!(outcome(text, json!({})), want, "{text}");
        }
    }

    #[test]
    fn newer_records_say_who_refused() {
        let rejected = |source| json!({"toolDenialKind": "user-rejected", "permissionDecision": {"decision": "reject", "source": source}});
        assert_eq!(outcome("needs approval", rejected("config")), Outcome::Denied);
        assert_eq!(outcome("not now", rejected("user_reject")), Outcome::Cancelled);
        assert_eq!(outcome("boom", json!({"permissionDecision": {"decision": "accept"}})), Outcome::Failure);
    }

    #[test]
    fn an_error_states_its_cause_in_its_opening() {
        for (text, want) in [
            ("Agent type 'nope' not found. Available agents: a", Some(Cause::UnknownAgent)),
            ("Exit code 2\nFile does not exist", Some(Cause::Exit(2))),
            ("Exit code 143\nCommand timed out after 2m", Some(Cause::Timeout)),
            ("Agent terminated early due to an API error: API Error: 401 no", Some(Cause::Http(401))),
            ("It broke\nAPI Error: 500", None),
        ] {
            assert_eq!(cause_of_error(text.lines().next().unwrap(), text), want, "{text}");
        }
    }
}
