//! The substring test that spares most bytes of a main transcript from being parsed.
//!
//! It knows only two kinds of line that can be passed over: progress records, and results of calls
//! that nothing waits for. Everything else is parsed. Only a new kind of record that has no
//! `parentUuid` needs a clue here, since it may follow a torn one on the same line.
//! A clue is a whole JSON string, so the text inside a long one is never looked at.

use std::sync::LazyLock;

use memchr::memmem::Finder;

use super::notices::TASK_TAG;
use crate::sys::clock::Millis;
use crate::sys::split::string_end;
use crate::sys::{clock, stable_hash};

#[derive(Clone, Copy)]
enum Clue {
    Time,
    ResultId,
    Sidechain,
    /// A second one means that two records share the line.
    Parent,
    Response,
    /// A record that matters and has no parent.
    News,
}

/// The bytes within which a result names its role.
const OPENING: usize = 600;

static PROGRESS: LazyLock<Finder> = LazyLock::new(|| Finder::new(r#""type":"progress""#));
static USER: LazyLock<Finder> = LazyLock::new(|| Finder::new(r#""user""#));
static TASK_END: LazyLock<Finder> = LazyLock::new(|| Finder::new(TASK_TAG));

fn clue_in(string: &[u8]) -> Option<Clue> {
    Some(match string {
        b"timestamp" => Clue::Time,
        b"tool_use_id" => Clue::ResultId,
        b"isSidechain" => Clue::Sidechain,
        b"parentUuid" => Clue::Parent,
        b"assistant" => Clue::Response,
        b"agent-setting" | b"cost-state" | b"worktree-state" | b"api-request-shape" | b"ai-title"
        | b"custom-title" => Clue::News,
        _ => return None,
    })
}

/// What is known of a line without parsing it.
pub struct Glance {
    pub time: Millis,
    /// A hash of the id of the call that it answers. `None` for a progress record.
    pub answers: Option<u64>,
}

/// `None` means that the line must be parsed.
pub fn glance(line: &[u8]) -> Option<Glance> {
    let line = line.trim_ascii_end();
    if !(line.starts_with(b"{") && line.ends_with(b"}")) {
        return None;
    }
    let head = &line[..memchr::memchr(b'{', &line[1..])?];
    let is_progress = PROGRESS.find(head).is_some();
    // Parsing is always right, so a line that does not open like a result is not searched further.
    if !is_progress && USER.find(&line[..line.len().min(OPENING)]).is_none() {
        return None;
    }
    let mut time: Option<Millis> = None;
    let mut answers = None;
    let mut parents = 0;
    let mut at = 0;
    while let Some(gap) = line[at..].iter().position(|byte| matches!(byte, b'"' | b'\\')) {
        let start = at + gap;
        // After a tear inside a string, the quotes do not pair up, or an escape stands outside them.
        at = string_end(line, start).filter(|_| line[start] == b'"')?;
        let Some(clue) = clue_in(&line[start + 1..at - 1]) else { continue };
        let rest = &line[at..];
        match clue {
            // A record's own time cannot be told from one nested in it; the earliest is never too new.
            Clue::Time => time = time.into_iter().chain(string_value(rest).and_then(clock::parse)).min(),
            Clue::Parent => parents += 1,
            Clue::News => return None,
            _ if is_progress => {}
            Clue::ResultId if answers.is_none() => answers = Some(stable_hash(string_value(rest)?)),
            Clue::Sidechain if value(rest)?.starts_with(b"false") => {}
            Clue::ResultId | Clue::Sidechain | Clue::Response => return None,
        }
    }
    let can_be_passed = parents < 2 && (is_progress || answers.is_some()) && TASK_END.find(line).is_none();
    can_be_passed.then_some(Glance { time: time?, answers })
}

fn value(after_key: &[u8]) -> Option<&[u8]> {
    Some(after_key.trim_ascii_start().strip_prefix(b":")?.trim_ascii_start())
}

fn string_value(after_key: &[u8]) -> Option<&str> {
    let text = value(after_key)?.strip_prefix(b"\"")?;
    let end = memchr::memchr2(b'"', b'\\', text).filter(|end| text[*end] == b'"')?;
    str::from_utf8(&text[..end]).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_passed(fields: &str) -> bool {
        let result = r#""timestamp": "2026-01-01T00:00:00Z","message":{"role":"user","tool_use_id" : "t1"}"#;
        glance(format!(r#"{{"parentUuid":null,{fields},{result}}}"#).as_bytes()).is_some()
    }

    #[test]
    fn plain_results_and_progress_are_passed() {
        assert!(is_passed(r#""isSidechain" : false,"text":"an \"assistant\"""#));
        assert!(is_passed(r#""type":"progress","data":{"type":"assistant","tool_use_id":"t2"}"#));
    }

    #[test]
    fn a_record_without_a_parent_is_parsed_after_a_torn_one() {
        for kind in ["agent-setting", "worktree-state", "api-request-shape", "ai-title", "custom-title"] {
            assert!(!is_passed(&format!(r#""torn{{"type":"{kind}""#)), "{kind}");
        }
    }

    #[test]
    fn whatever_may_hold_more_is_parsed() {
        for fields in [
            r#""isSidechain": true"#,
            r#""text":"\u003ctask-notification>""#,
            r#""a":{"tool_use_id":"x"}"#,
            r#""torn{"parentUuid":null"#,
            r#""input":{"type":"progress"},"type":"assistant""#,
        ] {
            assert!(!is_passed(fields), "{fields}");
        }
    }
}
