//! Short forms of durations, counts, money and ages. Unknown is a dash, never a zero.

use crate::history::tally::Tally;
use crate::sys::clock;
use crate::sys::clock::{DAY, HOUR, MINUTE, Millis};
use crate::sys::text::counted;

pub const UNKNOWN: &str = "-";
const TWO_DAYS: Millis = 2 * DAY;

pub fn duration(ms: Option<u64>) -> String {
    let Some(ms) = ms else { return UNKNOWN.into() };
    let seconds = ms / 1000;
    match seconds {
        0 => format!("{ms}ms"),
        1..10 => format!("{seconds}.{}s", ms % 1000 / 100),
        10..60 => format!("{seconds}s"),
        60..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        3600..172_800 => format!("{}h{:02}m", seconds / 3600, seconds % 3600 / 60),
        _ => format!("{}d", seconds / 86_400),
    }
}

/// For a wait, where seconds do not matter.
pub fn hours_and_minutes(length: Millis) -> String {
    let minutes = (length + MINUTE / 2) / MINUTE;
    match length {
        ..HOUR => format!("{minutes}m"),
        HOUR..TWO_DAYS => format!("{}h{:02}m", minutes / 60, minutes % 60),
        _ => format!("{} days", (length + DAY / 2) / DAY),
    }
}

/// "once", "twice" or "3 times".
pub fn times(count: usize) -> String {
    match count {
        1 => "once".into(),
        2 => "twice".into(),
        _ => format!("{count} times"),
    }
}

pub fn count(count: Option<u64>) -> String {
    let Some(count) = count else { return UNKNOWN.into() };
    let scaled = [(1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")]
        .into_iter()
        .find(|(unit, _)| count as f64 >= unit * 0.9995);
    match scaled.map(|(unit, letter)| (count as f64 / unit, letter)) {
        None => count.to_string(),
        Some((number, letter)) if number < 99.95 => format!("{number:.1}{letter}"),
        Some((number, letter)) => format!("{number:.0}{letter}"),
    }
}

pub fn money(usd: Option<f64>) -> String {
    match usd {
        None => UNKNOWN.into(),
        Some(usd) if usd > 0.0 && usd < 0.005 => "<$0.01".into(),
        Some(usd) if usd >= 1000.0 => format!("${usd:.0}"),
        Some(usd) => format!("${usd:.2}"),
    }
}

/// A cost, with `+` where it leaves something out.
pub fn cost(usd: f64, is_lower_bound: bool) -> String {
    money(Some(usd)) + if is_lower_bound { "+" } else { "" }
}

/// The sentence that explains a `+`, or a sum that is missing altogether. `None` where there is no reason for either.
pub fn what_is_left_out(usd: Option<f64>, reasons: &[String]) -> Option<String> {
    let opening = if usd.is_some() { "+ means at least" } else { "The cost is not known" };
    (!reasons.is_empty()).then(|| format!("{opening}: {}.", reasons.join("; ")))
}

/// A reason for [`what_is_left_out`]. `None` where every run left a transcript.
pub fn runs_without_transcript(runs: &Tally) -> Option<String> {
    (runs.without_transcript > 0)
        .then(|| format!("{} of {} left no transcript", runs.without_transcript, counted(runs.calls, "run")))
}

/// Another such reason. `models` are in words already.
pub fn no_price_for(models: &str) -> String {
    format!("there is no price for {models} (see `prices` in config.toml)")
}

pub fn share(part: f64, whole: f64) -> String {
    let percent = 100.0 * part / whole;
    match percent {
        _ if !percent.is_finite() => UNKNOWN.into(),
        _ if percent > 0.0 && percent < 1.0 => "<1%".into(),
        _ => format!("{percent:.0}%"),
    }
}

pub fn cost_of(tally: &Tally) -> String {
    tally.cost_usd().map_or(UNKNOWN.into(), |usd| cost(usd, !tally.is_complete()))
}

pub fn bad_tool_calls(tally: &Tally) -> String {
    tally.bad_tool_call_share().map_or(UNKNOWN.into(), |part| share(part, 1.0))
}

/// Local time, without the year if it is this one.
pub fn moment(time: Millis, now: Millis) -> String {
    let full = clock::local_minute(time);
    full.strip_prefix(&clock::local_date(now)[..5]).unwrap_or(&full).into()
}

/// The local date, without the year if it is this one.
pub fn day(time: Millis, now: Millis) -> String {
    let moment = moment(time, now);
    moment.split(' ').next().unwrap_or_default().into()
}

pub fn ago(time: Option<Millis>, now: Millis) -> String {
    match time.map(|time| now - time) {
        None => "never".into(),
        Some(..MINUTE) => "just now".into(),
        Some(age @ ..HOUR) => format!("{}m ago", age / MINUTE),
        Some(age @ ..DAY) => format!("{}h ago", age / HOUR),
        Some(age) => format!("{}d ago", age / DAY),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn edges_round_sensibly() {
        assert_eq!(
            [999, 9_999, 59_999, 60_000, 3_600_000].map(|ms| duration(Some(ms))),
            ["999ms", "9.9s", "59s", "1m00s", "1h00m"]
        );
        assert_eq!([999, 1000, 99_999, 999_999].map(|n| count(Some(n))), ["999", "1.0k", "100k", "1.0M"]);
        assert_eq!(
            [None, Some(0.0), Some(0.001), Some(1234.5)].map(money),
            ["-", "$0.00", "<$0.01", "$1234"]
        );
    }
}
