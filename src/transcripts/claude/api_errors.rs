//! Why a request to the model failed for good, and whether a usage limit was behind it.

use super::record::Record;
use crate::model::Cause;
use crate::model::limit::{Limit, LimitKind};
use crate::sys::clock::{DAY, Millis};
use crate::sys::raw::json_fields;

/// No limit lasts this long, so such a time is a mistake.
const LATEST_RESET: Millis = 400 * DAY;
const CONNECTION_WORDS: [&str; 7] = [
    "connection lost",
    "connection error",
    "connection closed",
    "socket connection",
    "unable to connect",
    "econnreset",
    "econnrefused",
];

/// For a record with `isApiErrorMessage`. `None` where nothing in it says why.
pub fn cause_of_record(record: &Record<'_>) -> Option<Cause> {
    let stated = cause_in_words(&record.first_text());
    // A prompt that is too long also has the status 400, which says less.
    if record.api_error.is("autocompact_thrashing") || stated == Some(Cause::ContextFull) {
        return Some(Cause::ContextFull);
    }
    // A subscription's usage limit has no status of its own.
    if record.error.is("rate_limit") || kind_in_words(&record.first_text()).is_some() {
        return Some(Cause::Http(429));
    }
    let status = record.api_error_status.parse().map(Cause::Http);
    let has_lost_connection = record.api_error.is("connection_failed") || record.error.is("server_error");
    status.or(stated).or(has_lost_connection.then_some(Cause::Connection))
}

/// The cause that Claude Code's own words about a failed request state.
pub fn cause_in_words(text: &str) -> Option<Cause> {
    let text = text[..text.floor_char_boundary(1000)].to_ascii_lowercase();
    let says_it_is_full = [
        "prompt is too long",
        "input is too long",
        "exceed context limit",
        "autocompact is thrashing",
        // Other vendors' words.
        "maximum context length",
        "context_length_exceeded",
        "exceeded model token limit",
    ];
    if says_it_is_full.iter().any(|words| text.contains(words)) {
        return Some(Cause::ContextFull);
    }
    for marker in ["api error: ", "status code "] {
        for (at, _) in text.match_indices(marker) {
            let word = text[at + marker.len()..].split(|c: char| !c.is_ascii_alphanumeric()).next();
            if let Some(status @ 100..600) = word.and_then(|word| word.parse().ok()) {
                return Some(Cause::Http(status));
            }
        }
    }
    let is_of_a_request = text.contains("api error");
    if is_of_a_request && text.contains("timed out") || text.starts_with("request timed out") {
        Some(Cause::Timeout)
    } else if is_of_a_request && CONNECTION_WORDS.iter().any(|words| text.contains(words)) {
        Some(Cause::Connection)
    } else {
        None
    }
}

/// The limit that refused the request of a record with `isApiErrorMessage`, if one did.
pub fn limit_of_record(record: &Record<'_>, ts: Millis) -> Option<Limit> {
    json_fields! {
        struct Quota {
            status = "status",
            kind = "rateLimitType",
            resets_at = "resetsAt",
        }
    }

    let in_words = kind_in_words(&record.first_text());
    let quota: Quota = record.quota_limits.split();
    let is_still_allowed = quota.status.text().is_some_and(|status| status.starts_with("allowed"));
    if !record.quota_limits.is_present() || !record.error.is("rate_limit") || is_still_allowed {
        return in_words.map(|kind| Limit { kind, resets_at: None });
    }
    let kind = match quota.kind.text().as_deref() {
        Some("five_hour") => LimitKind::FiveHour,
        // One model can have a weekly limit of its own, as `seven_day_opus`.
        Some(name) if name.starts_with("seven_day") => LimitKind::Weekly,
        Some(_) => LimitKind::Other,
        None => in_words.unwrap_or(LimitKind::Other),
    };
    let resets_at = quota.resets_at.count().map(|seconds| seconds as Millis * 1000);
    Some(Limit { kind, resets_at: resets_at.filter(|time| (ts..ts + LATEST_RESET).contains(time)) })
}

/// Older clients have only a sentence, such as "You've hit your weekly limit · resets 9pm".
fn kind_in_words(text: &str) -> Option<LimitKind> {
    let text = text[..text.floor_char_boundary(200)].to_ascii_lowercase().replace('’', "'");
    let was_hit = text.starts_with("you've hit your") && text.contains("limit");
    let was_reached = ["usage", "5-hour", "session", "weekly"]
        .iter()
        .any(|kind| text.contains(&format!("{kind} limit reached")) && !text.starts_with("api error"));
    if !was_hit && !was_reached && !text.starts_with("you're out of extra usage") {
        return None;
    }
    Some(if text.contains("weekly") {
        LimitKind::Weekly
    } else if text.contains("session limit") || text.contains("5-hour") {
        LimitKind::FiveHour
    } else {
        LimitKind::Other
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::sys::raw::Raw;

    const AT: Millis = 1_800_000_000_000;

    fn read(text: &str, mut fields: Value) -> (Option<Cause>, Option<Limit>) {
        fields["message"] = json!({"content": [{"type": "text", "text": text}]});
        let json = fields.to_string();
        let record: Record = Raw::new(&json).split();
        (cause_of_record(&record), limit_of_record(&record, AT))
    }

    #[test]
    fn each_error_has_its_cause_and_is_no_limit() {
        for (text, fields, want) in [
            ("API Error: 529 overloaded", json!({}), Some(Cause::Http(529))),
            ("API Error: Request rejected", json!({"error": "rate_limit"}), Some(Cause::Http(429))),
            ("Prompt is too long", json!({"apiErrorStatus": 400}), Some(Cause::ContextFull)),
            (
                "API Error: 400 This model's maximum context length is 128k",
                json!({}),
                Some(Cause::ContextFull),
            ),
            ("It gave up.", json!({"apiError": "autocompact_thrashing"}), Some(Cause::ContextFull)),
            ("It broke.", json!({"error": "server_error"}), Some(Cause::Connection)),
            ("API Error: Connection error.", json!({"error": "unknown"}), Some(Cause::Connection)),
            ("Context limit reached", json!({"error": "new"}), None),
        ] {
            assert_eq!(read(text, fields), (want, None), "{text}");
        }
    }

    #[test]
    fn a_limit_is_read_from_words_and_from_odd_fields() {
        let quota = |fields: Value| json!({"error": "rate_limit", "quotaLimits": fields});
        let soon = AT / 1000 + 60;
        for (text, fields, kind, resets_at) in [
            ("You’ve hit your session limit · resets 9pm", json!({}), LimitKind::FiveHour, None),
            ("You've hit your weekly limit", json!({}), LimitKind::Weekly, None),
            ("You're out of extra usage", json!({}), LimitKind::Other, None),
            (
                "",
                quota(json!({"rateLimitType": "seven_day", "resetsAt": soon})),
                LimitKind::Weekly,
                Some(soon * 1000),
            ),
            ("", quota(json!({"rateLimitType": "five_hour", "resetsAt": 5})), LimitKind::FiveHour, None),
            ("", quota(json!({"rateLimitType": "new", "resetsAt": 1e300})), LimitKind::Other, None),
            ("", quota(json!({"rateLimitType": 3, "resetsAt": -1})), LimitKind::Other, None),
            ("You've hit your 5-hour limit", quota(json!([])), LimitKind::FiveHour, None),
        ] {
            let want = (Some(Cause::Http(429)), Some(Limit { kind, resets_at }));
            assert_eq!(read(text, fields.clone()), want, "{text} {fields}");
        }
    }
}
