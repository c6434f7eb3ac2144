//! One run of an agent, as written in the ledger. Its fields are a stable interface for users' scripts.

use std::collections::{BTreeMap, BTreeSet};

use serde::de::Error;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use strum::IntoStaticStr;

use crate::model::problem::Problem;
use crate::model::{Cause, Outcome};
use crate::sys::clock::{self, Millis};
use crate::sys::is_default;

pub const SCHEMA: u32 = 1;
pub const DEFAULT_AGENT: &str = "general-purpose";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Invocation {
    #[serde(with = "clock::as_iso")]
    pub ts: Millis,
    pub session_id: String,
    pub cwd: Option<String>,
    pub tool_use_id: String,
    pub subagent_type: String,
    pub description: String,
    pub duration_ms: Option<u64>,
    pub status: Status,
    pub caller: Value,
    pub via: Option<Via>,
    pub background: Option<bool>,
    pub agent_id: Option<String>,
    pub parent_tool_use_id: Option<String>,
    pub model: Option<String>,
    pub tool_calls: Option<u64>,
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    pub cache_read_tokens: Option<u64>,
    pub cache_write_tokens: Option<u64>,
    pub tokens_complete: bool,
    pub cost_usd: Option<f64>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub unpriced_models: BTreeSet<String>,
    pub tools_used: Option<BTreeMap<String, u64>>,
    pub schema: u32,
    pub source: LineSource,
    pub origin: Option<String>,
    pub project: Option<String>,
    /// Where the session was started, if it has since moved. That folder decides which agents load.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session_cwd: Option<String>,
    /// The `model` that the call gave, which overrides the agent's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub requested_model: Option<String>,
    /// The skill or command that was in effect when it was started.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skill: Option<String>,
    /// How hard the model was told to think.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub effort: Option<String>,
    /// Who served its model, where that was not Anthropic itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cloud: Option<super::Cloud>,
    /// Why it failed or was cut short, where the transcript says.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<Cause>,
    /// How many of its own tool calls failed, and how many were denied.
    #[serde(skip_serializing_if = "is_default")]
    pub failed_tool_calls: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub denied_tool_calls: u64,
    /// What stopped those calls, where that was no ordinary failure.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub tool_problems: BTreeSet<Problem>,
    /// The one answer to whether it failed. `status` is only what the caller recorded.
    pub failed: bool,
    /// Fields that this version does not know.
    #[serde(flatten)]
    pub extra: BTreeMap<String, Value>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[derive(Serialize, Deserialize, IntoStaticStr, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case", const_into_str)]
pub enum Status {
    Ok,
    Error,
    Cancelled,
    Denied,
    Running,
    #[default]
    Unfinished,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case", const_into_str)]
pub enum Via {
    Tool,
    Resume,
    Skill,
    Workflow,
    Session,
    Observer,
}

/// Where a line came from, the least trusted first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[derive(Serialize, Deserialize, IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case", const_into_str)]
pub enum LineSource {
    #[default]
    Legacy,
    Import,
    Transcript,
}

impl Status {
    /// For a table, where a run that failed must not read as `ok`, nor one that was cut off as its own failure.
    pub fn word(self, has_failed: bool, is_cut_off: bool) -> &'static str {
        if is_cut_off {
            "cut off"
        } else if has_failed && matches!(self, Self::Ok | Self::Cancelled) {
            "failed"
        } else {
            self.into_str()
        }
    }

    pub fn has_outcome(self) -> bool {
        !matches!(self, Self::Running | Self::Unfinished)
    }
}

impl From<Outcome> for Status {
    fn from(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Success => Self::Ok,
            Outcome::Failure => Self::Error,
            Outcome::Cancelled => Self::Cancelled,
            Outcome::Denied => Self::Denied,
        }
    }
}

impl Invocation {
    /// What makes its ledger line unique.
    pub fn key(&self) -> (&str, &str) {
        (&self.tool_use_id, &self.session_id)
    }

    pub fn line(&self) -> String {
        serde_json::to_string(self).expect("string keys and finite numbers")
    }

    /// Reads a line that anyone may have written: the older script, another machine, a user.
    pub fn from_outside(mut fields: serde_json::Map<String, Value>) -> serde_json::Result<Self> {
        fields.retain(|key, value| key != "failed" || value.is_boolean());
        fields.retain(|key, value| !(value.is_null() && NEVER_NULL.contains(&key.as_str())));
        for key in ["ts", "session_id", "tool_use_id"] {
            if fields.get(key).and_then(Value::as_str).is_none_or(str::is_empty) {
                return Err(Error::custom(format!("no `{key}`, so it is not a ledger line")));
            }
        }
        fields.iter_mut().for_each(|(key, value)| respell(key, value));
        if fields.get("schema").and_then(Value::as_u64).is_some_and(|schema| schema > SCHEMA.into()) {
            return Err(Error::custom("its `schema` is newer than this agentctl reads"));
        }
        // The older script has words of its own for a call with no result.
        if !fields.contains_key("schema")
            && fields.get("status").is_some_and(|word| Status::deserialize(word).is_err())
        {
            fields.remove("status");
        }
        let mut invocation = Self::deserialize(&fields).map_err(|error| name_the_field(&fields, error))?;
        invocation.schema = SCHEMA;
        if invocation.subagent_type.is_empty() {
            invocation.subagent_type = DEFAULT_AGENT.into();
        }
        if invocation.status == Status::Running {
            invocation.status = Status::Unfinished;
        }
        if !fields.contains_key("failed") {
            invocation.failed = invocation.fails_by_status_and_cause();
        }
        Ok(invocation)
    }

    /// All that a line known only from a ledger can be judged by. The join knows more.
    pub fn fails_by_status_and_cause(&self) -> bool {
        match self.status {
            Status::Error | Status::Unfinished => true,
            Status::Ok => self.cause.is_some(),
            Status::Cancelled | Status::Denied | Status::Running => self.cause == Some(Cause::Budget),
        }
    }

    /// Whether it failed because something outside the agent ended it: any API error, a stall, or the end of its
    /// session.
    pub fn is_cut_off(&self) -> bool {
        match self.cause {
            _ if !self.failed => false,
            Some(cause) if cause.is_the_agents_own() => false,
            // These show that it had started, even where its transcript is not known.
            Some(cause) if cause.cuts_off() => true,
            _ => self.did_work(),
        }
    }

    pub fn total_tokens(&self) -> Option<u64> {
        let counts = [self.input_tokens, self.output_tokens, self.cache_read_tokens, self.cache_write_tokens];
        counts.into_iter().flatten().reduce(u64::saturating_add)
    }

    /// The older ledger's durations are mostly launch times, and a run that never began has none.
    pub fn true_duration(&self) -> Option<u64> {
        self.duration_ms.filter(|_| self.via.is_some() && self.did_work())
    }

    /// Whether tokens were spent, counted or not.
    pub fn did_work(&self) -> bool {
        let never_started =
            self.status == Status::Denied || self.status == Status::Error && self.agent_id.is_none();
        self.input_tokens.is_some() || self.via != Some(Via::Session) && !never_started
    }

    /// Copies the token counts from another record of the same run.
    pub fn adopt_usage(&mut self, other: &Self) {
        let own = std::mem::take(self);
        let other = other.clone();
        *self = Self {
            model: other.model,
            tool_calls: other.tool_calls,
            input_tokens: other.input_tokens,
            output_tokens: other.output_tokens,
            cache_read_tokens: other.cache_read_tokens,
            cache_write_tokens: other.cache_write_tokens,
            tokens_complete: other.tokens_complete,
            cost_usd: other.cost_usd,
            unpriced_models: other.unpriced_models,
            tools_used: other.tools_used,
            failed_tool_calls: other.failed_tool_calls,
            denied_tool_calls: other.denied_tool_calls,
            tool_problems: other.tool_problems,
            effort: other.effort,
            cloud: other.cloud,
            agent_id: other.agent_id,
            subagent_type: other.subagent_type,
            ..own
        };
    }
}

const NEVER_NULL: [&str; 7] =
    ["subagent_type", "description", "status", "tokens_complete", "unpriced_models", "schema", "source"];
const COUNTS: [&str; 6] =
    ["duration_ms", "tool_calls", "input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens"];

/// Undoes what a data frame or a spreadsheet does to a value: `12.0`, `"12"`, `" OK"`.
fn respell(key: &str, value: &mut Value) {
    let number = value.as_f64().or_else(|| value.as_str()?.trim().parse().ok());
    match (key, number, &mut *value) {
        ("cost_usd", Some(usd), _) => *value = (0.0..1e12).contains(&usd).then_some(usd).into(),
        (_, Some(count), _) if key == "schema" || COUNTS.contains(&key) => {
            *value = (count >= 0.0).then(|| count.min(1e15).round() as u64).into();
        }
        ("tools_used", _, Value::Object(tools)) => {
            tools.values_mut().for_each(|calls| respell("tool_calls", calls));
        }
        ("effort", _, Value::Number(number)) => *value = number.to_string().into(),
        ("status" | "via" | "source", _, Value::String(word)) => *word = word.trim().to_ascii_lowercase(),
        _ => {}
    }
}

fn name_the_field(fields: &serde_json::Map<String, Value>, error: serde_json::Error) -> serde_json::Error {
    let fails_alone =
        |(key, value): &(&String, &Value)| Invocation::deserialize(serde_json::json!({*key: value})).is_err();
    match fields.iter().find(fails_alone) {
        Some((key, _)) => Error::custom(format!("`{key}`: {error}")),
        None => error,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(fields: &str) -> Result<Invocation, String> {
        let line = format!(r#"{{"ts":"2026-01-02 03:04:05","session_id":"s","tool_use_id":"t",{fields}}}"#);
        Invocation::from_outside(serde_json::from_str(&line).unwrap()).map_err(|error| error.to_string())
    }

    #[test]
    fn an_older_line_reads_with_its_own_fields() {
        let line =
            read(r#""subagent_type":null,"status":"pending","duration_ms":17.4,"team":{"b":1}"#).unwrap();
        assert_eq!(
            (&*line.subagent_type, line.status, line.duration_ms),
            (DEFAULT_AGENT, Status::Unfinished, Some(17))
        );
        assert_eq!(line.true_duration(), None);
        assert!(line.line().ends_with(r#""team":{"b":1}}"#));
        assert_eq!(Invocation::from_outside(serde_json::from_str(&line.line()).unwrap()).unwrap(), line);
    }

    #[test]
    fn respelled_values_read_like_clean_ones() {
        let clean = read(r#""schema":1,"status":"ok","cost_usd":0.5,"tools_used":{"Read":2}"#).unwrap();
        let respelled = read(r#""schema":1.0,"status":" OK","cost_usd":"0.5","tools_used":{"Read":2.0}"#);
        assert_eq!(respelled, Ok(clean));
        assert_eq!(read(r#""cost_usd":-3"#).unwrap().cost_usd, None);
        assert!(read(r#""schema":"2""#).unwrap_err().contains("newer"));
    }

    #[test]
    fn a_cost_that_would_overflow_a_total_is_unknown() {
        assert_eq!(read(r#""cost_usd":1e300"#).unwrap().cost_usd, None);
    }

    #[test]
    fn a_bad_line_names_its_field() {
        assert!(read(r#""schema":1,"status":"fine""#).unwrap_err().starts_with("`status`"));
        assert!(read(r#""ts":"05/06/2026""#).unwrap_err().starts_with("`ts`"));
        assert!(read(r#""schema":2"#).unwrap_err().contains("newer"));
        assert!(read(r#""session_id":null"#).unwrap_err().contains("`session_id`"));
    }
}
