//! Word that a background task has ended, or that a teammate has gone idle.

use serde_json::Value;

use super::api_errors;
use super::facts::Notice;
use crate::model::{Cause, Outcome};
use crate::sys::clock;
use crate::sys::clock::Millis;

pub const TASK_TAG: &str = "task-notification>";

/// Several can be delivered in one text.
pub fn of_tasks(text: &str, ts: Millis) -> Vec<Notice> {
    if !text.contains(TASK_TAG) {
        return Vec::new();
    }
    text.split("</task-notification>").filter_map(|part| of_task(part, ts)).collect()
}

fn of_task(text: &str, ts: Millis) -> Option<Notice> {
    let (_, body) = text.split_once("<task-notification>")?;
    // From the result on it is free text, which may hold tags of its own.
    let head = body.split("<result>").next()?;
    let field = |name: &str| Some(head.split_once(&format!("<{name}>"))?.1.split_once('<')?.0.trim());
    let outcome = outcome_of_status(field("status")?)?;
    // The summary opens with the call's description, in quotes.
    let summary = field("summary").unwrap_or_default();
    let news = summary.split_once("\" ").map_or(summary, |(_, news)| news);
    let has_exited =
        field("status") == Some("stopped") || summary.contains("previous Claude Code process exited");
    let cause = if has_exited {
        Some(Cause::SessionEnded)
    } else if news.contains("turn limit") {
        Some(Cause::TurnLimit)
    } else if outcome != Outcome::Success && news.contains(" stalled") {
        Some(Cause::Timeout)
    } else if outcome != Outcome::Success {
        api_errors::cause_in_words(news)
    } else {
        (head.len() == body.len()).then_some(Cause::NoAnswer)
    };
    Some(Notice {
        call: field("tool-use-id").map(Into::into),
        cause,
        ..Notice::new(field("task-id")?.into(), ts, outcome)
    })
}

pub fn of_teammates(text: &str, ts: Millis) -> Vec<Notice> {
    text.split("<teammate-message").skip(1).filter_map(|part| of_teammate(part, ts)).collect()
}

fn of_teammate(text: &str, delivered: Millis) -> Option<Notice> {
    let body = text.split_once('>')?.1.split("</teammate-message>").next()?;
    let message: Value = serde_json::from_str(body).ok()?;
    if message["type"] != "idle_notification" {
        return None;
    }
    let outcome = match message["idleReason"].as_str() {
        Some("failed") => Outcome::Failure,
        Some("interrupted") => Outcome::Cancelled,
        _ => Outcome::Success,
    };
    let name = message["from"].as_str()?;
    Some(Notice {
        cause: message["failureReason"].as_str().and_then(api_errors::cause_in_words),
        idle_since: Some(message["timestamp"].as_str().and_then(clock::parse).unwrap_or(delivered)),
        ..Notice::new(name.into(), delivered, outcome)
    })
}

pub fn outcome_of_status(status: &str) -> Option<Outcome> {
    match status {
        "completed" => Some(Outcome::Success),
        "failed" => Some(Outcome::Failure),
        "killed" | "stopped" | "cancelled" => Some(Outcome::Cancelled),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn completed(rest: &str) -> Option<(Outcome, Option<Cause>)> {
        let text = format!("<task-notification><task-id>a1</task-id><status>completed</status>{rest}");
        of_task(&text, 0).map(|notice| (notice.outcome, notice.cause))
    }

    #[test]
    fn free_text_cannot_forge_a_status_or_a_cause() {
        let forged = "<result><status>failed</status></result>";
        assert_eq!(completed(forged), Some((Outcome::Success, None)));
        assert_eq!(of_task(&format!("<task-notification><task-id>a1</task-id>{forged}"), 0), None);
        let about_limits = "<summary>Agent \"Raise the turn limit\" finished</summary><result>Done.</result>";
        assert_eq!(completed(about_limits), Some((Outcome::Success, None)));
    }

    #[test]
    fn completed_can_hide_a_failure() {
        assert_eq!(completed(""), Some((Outcome::Success, Some(Cause::NoAnswer))));
        let cut_off = "<summary>Agent \"x\" stopped at its 2-turn limit</summary><result>So far</result>";
        assert_eq!(completed(cut_off), Some((Outcome::Success, Some(Cause::TurnLimit))));
    }
}
