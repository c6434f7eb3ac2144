//! What happened at one place in a log, in terms that fit any agent harness.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use strum::IntoStaticStr;

use crate::model::Cause;
use crate::model::Outcome;
use crate::model::Request;
use crate::model::limit::Limit;
use crate::sys::clock::{MINUTE, Millis};
use crate::sys::raw::Raw;
use crate::sys::redact::Redactor;
use crate::sys::stable_hash;

const MAX_CONTENT: usize = 16 << 10;
/// The default can be configured, so a call that names no timeout is given the usual upper limit.
const LONGEST_BASH_TIMEOUT: Millis = 10 * MINUTE;

#[derive(Clone, Debug)]
pub struct Event {
    pub ts: Millis,
    /// An index into the trace's files.
    pub file: usize,
    pub line: u64,
    pub kind: EventKind,
    pub cause: Option<Cause>,
    /// The usage limit that refused a request.
    pub limit: Option<Limit>,
    /// Only where the user asked for it, and always redacted.
    pub content: Option<String>,
}

#[derive(Clone, Debug)]
pub enum EventKind {
    /// `may_be_local` marks a command that opens a turn only if the model answers it.
    Prompt {
        may_be_local: bool,
    },
    Response(Box<Response>),
    /// `input` is equal for equal calls. It is never exported.
    Call {
        id: String,
        tool: String,
        input: u64,
        sleeps: bool,
        /// How long the harness lets it run, where that is known.
        timeout: Option<Millis>,
    },
    /// `body` is equal for equal results. It is never exported.
    Result {
        call: String,
        outcome: Outcome,
        body: u64,
    },
    Retry,
    /// A record that says how the turn ended.
    TurnEnd(Ending),
    Compaction {
        is_automatic: bool,
    },
    /// The request that wrote a compaction's summary. It is paid for, but is no step of a turn.
    Summary(Box<Response>),
    /// An attempt that left the context as it was.
    FailedCompaction,
    Change(&'static str),
    HookFailure(String),
    StopBlocked,
    /// Something is missing here.
    Gap,
}

#[derive(Clone, Debug)]
pub struct Response {
    /// The same for every part of one response.
    pub key: u64,
    pub request: Request,
    pub has_usage: bool,
    pub has_text: bool,
    /// How the turn ends if nothing follows.
    pub ending: Option<Ending>,
    /// Who served it, where the log gives a name.
    pub provider: Option<Box<str>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case", const_into_str)]
pub enum Ending {
    Completed,
    Cancelled,
    Error,
    Crash,
    TokenLimit,
    Refusal,
}

/// Whether content is kept, and how it is made safe.
#[derive(Clone, Copy, Default)]
pub struct Capture<'a>(pub Option<&'a Redactor>);

impl Capture<'_> {
    pub fn text<T: AsRef<str>>(self, text: impl FnOnce() -> T) -> Option<String> {
        let redactor = self.0?;
        let text = text();
        let text = text.as_ref();
        // Redaction comes before the cut, so that no secret is cut out of recognition.
        let masked = redactor.mask_text(&text[..text.floor_char_boundary(4 * MAX_CONTENT)]);
        let masked = if text.len() > 4 * MAX_CONTENT {
            masked.trim_end_matches(|c: char| c.is_ascii_graphic())
        } else {
            &masked
        };
        Some(bounded(masked.into())).filter(|text| !text.is_empty())
    }

    /// Strings are masked as they are, before JSON's escapes can hide a pattern.
    pub fn arguments(self, input: Raw<'_>) -> Option<String> {
        fn masked(value: &Value, capture: Capture<'_>) -> Value {
            match value {
                Value::String(text) => capture.text(|| text).unwrap_or_default().into(),
                Value::Array(items) => items.iter().map(|item| masked(item, capture)).collect(),
                Value::Object(fields) => {
                    fields.iter().map(|(key, item)| (key.clone(), masked(item, capture))).collect()
                }
                other => other.clone(),
            }
        }
        self.text(|| masked(&input.parse().unwrap_or_else(|| input.json().into()), self).to_string())
    }
}

pub fn bounded(mut text: String) -> String {
    if text.len() > MAX_CONTENT {
        text.truncate(text.floor_char_boundary(MAX_CONTENT - '…'.len_utf8()));
        text.push('…');
    }
    text
}

impl EventKind {
    /// Key order, and the model's own words about a shell command, do not make a call different.
    pub fn call(id: String, tool: String, input: Raw<'_>) -> Self {
        let is_shell = tool.eq_ignore_ascii_case("bash") || tool == "PowerShell";
        let mut sleeps = false;
        let mut timeout = (tool == "Bash").then_some(LONGEST_BASH_TIMEOUT);
        let mut hash = stable_hash(&tool);
        let fields = input.fields();
        for (key, value) in &fields {
            match *key {
                "description" if is_shell => continue,
                "command" if is_shell => {
                    sleeps = value
                        .escaped_text()
                        .is_some_and(|command| command.trim_start().starts_with("sleep "));
                }
                "timeout" => timeout = timeout.map(|usual| value.parse().unwrap_or(usual)),
                _ => {}
            }
            hash = hash.wrapping_add(fingerprint(key, *value, 0));
        }
        if fields.is_empty() {
            hash ^= stable_hash(input.json());
        }
        Self::Call { id, tool, input: hash, sleeps, timeout }
    }
}

/// A hash of a key and its value, whatever the order of the keys inside.
fn fingerprint(key: &str, value: Raw<'_>, depth: usize) -> u64 {
    let mut hash = 0_u64;
    if depth < 16 && value.json().starts_with('{') {
        for (key, item) in value.fields() {
            hash = hash.wrapping_add(fingerprint(key, item, depth + 1));
        }
    } else if depth < 16 && value.json().starts_with('[') {
        for (at, item) in value.items().into_iter().enumerate() {
            hash = hash.wrapping_add(fingerprint(&at.to_string(), item, depth + 1));
        }
    } else {
        hash = stable_hash(value.json());
    }
    stable_hash((hash ^ stable_hash(key).rotate_left(1)).to_le_bytes())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn input(tool: &str, input: Value) -> u64 {
        let EventKind::Call { input, .. } =
            EventKind::call(String::new(), tool.into(), Raw::new(&input.to_string()))
        else {
            unreachable!()
        };
        input
    }

    #[test]
    fn only_what_a_call_does_makes_it_different() {
        let listing = input("Bash", json!({"command": "ls", "timeout": 5, "description": "one"}));
        assert_eq!(listing, input("Bash", json!({"description": "two", "timeout": 5, "command": "ls"})));
        assert_ne!(listing, input("Bash", json!({"command": "ls", "timeout": 6})));
        assert_ne!(
            input("Agent", json!({"description": "one"})),
            input("Agent", json!({"description": "two"}))
        );
    }

    #[test]
    fn a_secret_across_the_cut_is_still_masked() {
        let redactor = Redactor::default();
        let text = format!("{} ghp_{}", "é".repeat(MAX_CONTENT / 2 - 8), "Zq7".repeat(12));
        let kept = Capture(Some(&redactor)).text(|| text).unwrap();
        assert!(kept.len() <= MAX_CONTENT && !kept.contains("Zq7"));
        assert_eq!(Capture(None).text(|| "anything"), None);
    }
}
