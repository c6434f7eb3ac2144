//! The words for findings, which every form of the report shares.

use crate::config::rule_limits::Rule;
use crate::model::{Cause, Severity};
use crate::report::fold::{FindingGroup, by_frequency};
use crate::report::summary::{FindingRow, SessionSummary};
use crate::sys::text::counted;

const MOST_CAUSES: usize = 3;

/// A finding's message, with its cause.
pub fn sentence(finding: &FindingRow) -> String {
    match reason(finding) {
        Some(phrase) => format!("{}: {phrase}", finding.message),
        None => finding.message.clone(),
    }
}

/// One sentence for a group of findings.
pub fn headline(group: &FindingGroup<'_>) -> String {
    let first = group.first();
    let count = group.findings.len();
    if count == 1 {
        return sentence(first);
    }
    let what = if first.failure_type == Rule::T01 {
        format!("{} failed {count} times", first.subject)
    } else if group.findings.iter().all(|other| other.message == first.message) {
        format!("{} ({count} times)", first.message)
    } else {
        format!("{} (and {} more like it)", first.message, count - 1)
    };
    let reasons = by_frequency(group.findings.iter().filter_map(|finding| reason(finding)));
    let mut causes = Vec::new();
    let mut rest = count;
    for (words, times) in reasons.into_iter().take(MOST_CAUSES) {
        causes.push(if times == count { words } else { format!("{words} ({times})") });
        rest -= times;
    }
    if causes.is_empty() {
        return what;
    }
    // The counts must add up to the total.
    if rest > 0 {
        causes.push(format!("other ({rest})"));
    }
    format!("{what}: {}", causes.join(", "))
}

/// `None` where there is none, or the rule's message has said it.
fn reason(finding: &FindingRow) -> Option<String> {
    match finding.limit {
        Some(_) if finding.failure_type == Rule::F07 => None,
        Some(kind) => Some(format!("the {}", kind.noun())),
        None => phrase(finding.cause?, finding.failure_type),
    }
}

fn phrase(cause: Cause, rule: Rule) -> Option<String> {
    let words = match cause {
        Cause::TurnLimit | Cause::NoAnswer | Cause::Budget if rule == Rule::S01 => return None,
        Cause::TokenLimit | Cause::Refusal if rule == Rule::F07 => return None,
        Cause::Other => return None,
        Cause::Http(status) => return Some(format!("HTTP {status}")),
        Cause::Exit(code) => return Some(format!("exit code {code}")),
        Cause::UnknownAgent => "agent type not found",
        Cause::UnknownSkill => "skill not found",
        Cause::UnknownTool => "tool not available",
        Cause::SwitchedOff => "forbidden in settings",
        Cause::TurnLimit => "turn limit reached",
        Cause::NoAnswer => "no answer",
        Cause::Budget => "over budget",
        Cause::AllDenied => "every call was denied",
        Cause::SessionEnded => "Claude Code exited",
        Cause::Connection => "the connection was lost",
        Cause::ContextFull => "its context was full",
        Cause::Unavailable => "auto mode was unavailable",
        Cause::Timeout => "timed out",
        Cause::TokenLimit => "token limit reached",
        Cause::Refusal => "the model declined",
        Cause::InvalidInput => "invalid arguments",
        Cause::NoSuchFile => "no such file",
        Cause::StaleRead => "file unread or changed",
        Cause::NoMatch => "text not found",
        Cause::ManyMatches => "text found more than once",
        Cause::TooLarge => "too large",
    };
    Some(words.into())
}

/// The findings of severity `info` in a few words, such as "23 calls failed or were slow".
pub fn minor<'a>(findings: impl IntoIterator<Item = &'a FindingRow>) -> Option<String> {
    let (mut failed, mut slow, mut is_unsteady) = (0, 0, false);
    for finding in findings.into_iter().filter(|finding| finding.severity == Severity::Info) {
        match finding.failure_type {
            Rule::T01 => failed += 1,
            Rule::F08 => slow += 1,
            _ => is_unsteady = true,
        }
    }
    let were = if failed + slow == 1 { "was" } else { "were" };
    let mut parts = Vec::from_iter(match (failed, slow) {
        (0, 0) => None,
        (_, 0) => Some(format!("{} failed", counted(failed, "call"))),
        (0, _) => Some(format!("{} {were} slow", counted(slow, "call"))),
        _ => Some(format!("{} failed or were slow", counted(failed + slow, "call"))),
    });
    parts.extend(is_unsteady.then(|| "the model or the tools changed often".into()));
    (!parts.is_empty()).then(|| parts.join(", and "))
}

/// "1 error, 2 warnings, 5 info".
pub fn counts_by_severity(summary: &SessionSummary) -> String {
    let mut parts = Vec::new();
    for severity in [Severity::Error, Severity::Warning, Severity::Info] {
        match summary.count_of(severity) {
            0 => {}
            count if severity == Severity::Info => parts.push(format!("{count} info")),
            count => parts.push(counted(count, severity.into_str())),
        }
    }
    if parts.is_empty() { "none".into() } else { parts.join(", ") }
}
