//! What DeepSeek Harness's results and endings mean.

use serde_json::Value;

use crate::model::event::Ending;
use crate::model::{Cause, Outcome};

/// How the persistent shell's verdicts start.
const SHELL_FINISHED: &str = "Command finished with exit code ";
const SHELL_TIMED_OUT: &str = "Command timed out or OOM";
const SHELL_KILLED: &str = "shell killed by signal";
const SHELL_EXITED: &str = "shell exited: code ";

/// The result in a `tool/result` event, and the id of its call. Each format has its own place for them.
pub fn locate(data: &Value) -> Option<(&Value, &str)> {
    let message = &data["message"];
    let places = [(message, "toolCallId"), (&message["content"][0], "toolCallId"), (data, "callId")];
    places.into_iter().find_map(|(place, key)| Some((place, place[key].as_str()?)))
}

/// `refusal` is what a hook or the user decided about the call before it could run.
pub fn outcome(tool: &str, result: &Value, error: &Value, refusal: Option<Outcome>) -> Outcome {
    match error["code"].as_str() {
        Some("ABORTED" | "ABORTED_BEFORE_DISPATCH") => Outcome::Cancelled,
        Some("FS_SANDBOX_DENIED") if result["isError"] == true => Outcome::Denied,
        _ if result["isError"] == true => refusal.unwrap_or(Outcome::Failure),
        _ if matches!(tool, "bash" | "pwsh") => shell_outcome(&text_blocks(&result["content"]).join("\n")),
        _ => Outcome::Success,
    }
}

/// A shell command's result is never marked as an error. Only its bracketed lines tell.
fn shell_outcome(output: &str) -> Outcome {
    let markers = markers(output);
    let has = |start: &str| markers.iter().any(|marker| marker.starts_with(start));
    let failures = ["killed by signal: ", SHELL_KILLED, "sandbox: the sandbox runner itself failed"];
    if has("stopped: ") {
        Outcome::Cancelled
    } else if has("sandbox: file access denied") {
        Outcome::Denied
    } else if shell_cause(&markers).is_some() || failures.into_iter().any(has) {
        Outcome::Failure
    } else {
        Outcome::Success
    }
}

/// The bracketed lines at the end, and the persistent shell's last verdict, which more text can follow.
fn markers(output: &str) -> Vec<&str> {
    let lines = output.trim_end().lines().rev().map(|line| line.strip_prefix('[')?.strip_suffix(']'));
    let mut markers: Vec<&str> = lines.clone().map_while(|marker| marker).collect();
    let is_verdict = |marker: &str| {
        [SHELL_FINISHED, SHELL_TIMED_OUT, SHELL_KILLED, SHELL_EXITED]
            .iter()
            .any(|start| marker.starts_with(start))
    };
    // Any verdict before the last is the command's own output.
    markers.retain(|marker| !is_verdict(marker));
    markers.extend(lines.flatten().find(|marker| is_verdict(marker)));
    markers
}

fn shell_cause(markers: &[&str]) -> Option<Cause> {
    if markers.iter().any(|marker| marker.starts_with("timed out after ") || *marker == SHELL_TIMED_OUT) {
        return Some(Cause::Timeout);
    }
    for marker in markers {
        for start in ["exit code: ", SHELL_FINISHED, SHELL_EXITED] {
            if let Some(code) = marker.strip_prefix(start).and_then(|code| code.parse::<i64>().ok()) {
                // Windows writes its codes without a sign, so the large ones wrap.
                return (code != 0).then_some(Cause::Exit(code as i32));
            }
        }
    }
    None
}

/// Why a call failed.
pub fn call_cause(output: &str, error: &Value) -> Option<Cause> {
    shell_cause(&markers(output)).or_else(|| error_cause(error))
}

/// The error that ends the stream of an `assistant/attempt`.
pub fn failure_of_attempt(data: &Value) -> &Value {
    let last = data["stream"].as_array().and_then(|chunks| chunks.last());
    last.map_or(&Value::Null, |last| &last["chunk"]["reason"]["failure"])
}

/// What an object with a `code` and perhaps a `status` states.
pub fn error_cause(error: &Value) -> Option<Cause> {
    if let Some(status @ 100..600) = error["status"].as_u64() {
        return Some(Cause::Http(status as u16));
    }
    match error["code"].as_str()? {
        "TIMEOUT" => Some(Cause::Timeout),
        "CONTEXT_WINDOW_EXCEEDED" => Some(Cause::TokenLimit),
        _ => None,
    }
}

pub fn ending(reason: &Value) -> Option<Ending> {
    match reason.as_str()? {
        "completed" | "forked" => Some(Ending::Completed),
        "aborted" | "blocked" => Some(Ending::Cancelled),
        "interrupted" => Some(Ending::Crash),
        "error" => Some(Ending::Error),
        "max-tokens" => Some(Ending::TokenLimit),
        _ => None,
    }
}

/// Reasoning text is never captured.
pub fn text_blocks(content: &Value) -> Vec<&str> {
    let Some(blocks) = content.as_array() else { return Vec::from_iter(content.as_str()) };
    blocks.iter().filter(|block| block["type"] == "text").filter_map(|block| block["text"].as_str()).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_markers_and_error_objects_state_a_cause() {
        assert_eq!(call_cause("oops\n[exit code: 2]\n", &Value::Null), Some(Cause::Exit(2)));
        assert_eq!(call_cause("[timed out after 5s]\n[exit code: 143]", &Value::Null), Some(Cause::Timeout));
        assert_eq!(call_cause("[exit code: 2]\nmore output", &Value::Null), None);
        assert_eq!(error_cause(&json!({"message": "refused", "status": 403})), Some(Cause::Http(403)));
        assert_eq!(error_cause(&json!({"message": "the page said HTTP 403"})), None);
        assert_eq!(error_cause(&json!({"message": "full", "code": "UNKNOWN"})), None);
    }
}
