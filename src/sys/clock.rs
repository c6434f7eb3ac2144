//! Times and windows. The only module that uses chrono.

use std::ops::RangeInclusive;
use std::str::FromStr;
use std::time::{SystemTime, UNIX_EPOCH};

use chrono::{DateTime, Local, NaiveDate, NaiveDateTime, NaiveTime, SecondsFormat};

/// Milliseconds since the Unix epoch, or a span of them.
pub type Millis = i64;

pub const SECOND: Millis = 1000;
pub const MINUTE: Millis = 60 * SECOND;
pub const HOUR: Millis = 60 * MINUTE;
pub const DAY: Millis = 24 * HOUR;

/// A period of time. It ends at the clock, unless it was given an earlier end.
#[derive(Clone, Debug, PartialEq)]
pub struct Window {
    pub label: String,
    /// For a number of hours, days or weeks up to the clock.
    pub length: Option<Millis>,
    /// Fixed bounds, both included.
    first: Option<Millis>,
    last: Option<Millis>,
}

impl Window {
    pub fn days(days: i64) -> Self {
        Self { label: format!("{days}d"), length: Some(days * DAY), ..Self::all() }
    }

    pub fn all() -> Self {
        Self { label: "all".into(), length: None, first: None, last: None }
    }

    /// The same start, with an earlier end.
    pub fn until(&self, end: &WindowEnd, now: Millis) -> Self {
        let first = (!self.is_all()).then(|| self.start(now));
        let from = match first {
            None => "the start".into(),
            Some(_) if self.length.is_some() => format!("{} ago", self.label),
            Some(first) => local_date(first),
        };
        Self { label: format!("{from} to {}", end.label()), length: None, first, last: Some(end.time(now)) }
    }

    /// The same length, moved back to an earlier end.
    pub fn moved_to(&self, end: &WindowEnd, now: Millis) -> Self {
        let Some(length) = self.length else { return self.until(end, now) };
        let last = end.time(now);
        let label = format!("{} to {}", self.label, end.label());
        Self { label, length: None, first: Some(last - length + 1), last: Some(last) }
    }

    pub fn is_all(&self) -> bool {
        self.length.is_none() && self.first.is_none() && self.last.is_none()
    }

    pub fn start(&self, now: Millis) -> Millis {
        self.first.or(self.length.map(|length| now.saturating_sub(length))).unwrap_or(Millis::MIN)
    }

    pub fn end(&self, now: Millis) -> Millis {
        self.last.map_or(now, |last| last.min(now))
    }

    /// Every moment in the window. Both ends are included.
    pub fn range(&self, now: Millis) -> RangeInclusive<Millis> {
        self.start(now)..=self.end(now)
    }

    /// "last 7d", "all time" or "2026-05-01 to 2026-05-31".
    pub fn phrase(&self) -> String {
        match self.length {
            Some(_) => format!("last {}", self.label),
            None if self.is_all() => "all time".into(),
            None => self.label.clone(),
        }
    }
}

impl FromStr for Window {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text == "all" {
            Ok(Self::all())
        } else if let Some(length) = parse_length(text) {
            Ok(Self { label: text.into(), length: Some(length), ..Self::all() })
        } else if let Some(day) = parse_day(text) {
            Ok(Self { label: format!("{day} to now"), first: Some(start_of(day)), ..Self::all() })
        } else {
            Err("a window is hours, days or weeks (24h, 7d, 12w), a date (2026-05-01), or `all`".into())
        }
    }
}

/// The value of `--until`.
#[derive(Clone, Debug)]
pub enum WindowEnd {
    /// The last moment of a local day.
    Day(Millis),
    Ago(String, Millis),
}

impl WindowEnd {
    fn time(&self, now: Millis) -> Millis {
        match self {
            Self::Day(last) => now.min(*last),
            Self::Ago(_, length) => now - length,
        }
    }

    fn label(&self) -> String {
        match self {
            Self::Day(last) => local_date(*last),
            Self::Ago(text, _) => format!("{text} ago"),
        }
    }
}

impl FromStr for WindowEnd {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if let Some(length) = parse_length(text) {
            return Ok(Self::Ago(text.into(), length));
        }
        match parse_day(text).and_then(|day| day.succ_opt()) {
            Some(next_day) => Ok(Self::Day(start_of(next_day) - 1)),
            None => Err("give a date (2026-05-31), or hours, days or weeks ago (24h, 7d, 12w)".into()),
        }
    }
}

fn parse_length(text: &str) -> Option<Millis> {
    [('h', HOUR), ('d', DAY), ('w', 7 * DAY)].into_iter().find_map(|(suffix, unit)| {
        let count: u32 = text.strip_suffix(suffix)?.parse().ok()?;
        (count > 0).then(|| i64::from(count) * unit)
    })
}

fn parse_day(text: &str) -> Option<NaiveDate> {
    // chrono would read `26-05-01` as a day in the year 26.
    NaiveDate::parse_from_str(text, "%Y-%m-%d").ok().filter(|_| text.find('-') == Some(4))
}

/// The first moment of a local day. Where summer time begins at midnight, that is a later hour.
fn start_of(day: NaiveDate) -> Millis {
    let at_hour = |hour| day.and_hms_opt(hour, 0, 0)?.and_local_timezone(Local).earliest();
    match (0..24).find_map(at_hour) {
        Some(time) => time.timestamp_millis(),
        None => day.and_time(NaiveTime::MIN).and_utc().timestamp_millis(),
    }
}

pub fn from_system(time: SystemTime) -> Millis {
    time.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as Millis)
}

/// Reads the ISO 8601 spellings of a time. One without a zone is UTC.
pub fn parse(text: &str) -> Option<Millis> {
    match DateTime::parse_from_rfc3339(text) {
        Ok(time) => Some(time.timestamp_millis()),
        Err(_) => parse_loosely(text),
    }
    .filter(|time| (0..YEAR_10000).contains(time))
}

const YEAR_10000: Millis = 253_402_300_800_000;

fn parse_loosely(text: &str) -> Option<Millis> {
    let text = text.trim().to_ascii_uppercase().replace(',', ".").replacen(' ', "T", 1).replace(' ', "");
    let text = text.strip_suffix("UTC").map_or(text.clone(), |rest| format!("{rest}Z"));
    let zoned = |form: &str| DateTime::parse_from_str(&text, &format!("{form}%#z")).ok().map(|t| t.to_utc());
    let plain = |form: &str| NaiveDateTime::parse_from_str(&text, form).ok().map(|t| t.and_utc());
    let date = || Some(NaiveDate::parse_from_str(&text, "%Y-%m-%d").ok()?.and_time(NaiveTime::MIN).and_utc());
    ["%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%dT%H:%M", "%Y%m%dT%H%M%S%.f"]
        .into_iter()
        .find_map(|form| zoned(form).or_else(|| plain(form)))
        .or_else(date)
        .map(|time| time.timestamp_millis())
}

/// `2026-05-28T16:27:41.766Z`, as Claude Code writes times.
pub fn iso(time: Millis) -> String {
    DateTime::from_timestamp_millis(time).unwrap_or_default().to_rfc3339_opts(SecondsFormat::Millis, true)
}

fn local(time: Millis) -> DateTime<Local> {
    DateTime::from_timestamp_millis(time).unwrap_or_default().with_timezone(&Local)
}

pub fn local_date(time: Millis) -> String {
    local(time).format("%Y-%m-%d").to_string()
}

pub fn local_minute(time: Millis) -> String {
    local(time).format("%Y-%m-%d %H:%M").to_string()
}

/// The local calendar day, as a number that goes up by one a day.
pub fn local_day(time: Millis) -> i64 {
    local(time).naive_local().and_utc().timestamp_millis().div_euclid(DAY)
}

pub fn date_of_day(day: i64) -> String {
    iso(day * DAY)[..10].into()
}

/// For serde fields that are a time in code and RFC 3339 text in a file.
pub mod as_iso {
    pub fn serialize<S: serde::Serializer>(time: &super::Millis, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_str(&super::iso(*time))
    }

    pub fn deserialize<'de, D: serde::Deserializer<'de>>(input: D) -> Result<super::Millis, D::Error> {
        let text: String = serde::Deserialize::deserialize(input)?;
        super::parse(&text)
            .ok_or_else(|| serde::de::Error::custom(format!("{text:?} is not an ISO 8601 time")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_iso_spelling_gives_the_same_time() {
        for text in [
            "2026-05-28T16:27:00Z",
            "2026-05-28T16:27:00.000000Z",
            "2026-05-28 16:27:00+00:00",
            "2026-05-29T01:27:00+0900",
            "2026-05-28 18:27:00+02",
            "2026-05-28 18:27:00 +0200",
            "2026-05-28t16:27:00,000z",
            "2026-05-28 16:27:00 UTC",
            "2026-05-28T16:27Z",
            "2026-05-28T16:27:00",
            "20260528T162700Z",
        ] {
            assert_eq!(parse(text).map(iso).as_deref(), Some("2026-05-28T16:27:00.000Z"), "{text}");
        }
        for text in ["", "05/06/2026", "yesterday", "2026-13-01T00:00:00Z"] {
            assert_eq!(parse(text), None, "{text}");
        }
    }

    #[test]
    fn windows() {
        let length = |text: &str| text.parse::<Window>().map(|window| window.length);
        assert_eq!(length("24h"), Ok(Some(DAY)));
        assert_eq!(length("12w"), Ok(Some(84 * DAY)));
        assert_eq!(length("all"), Ok(None));
        for text in ["7", "7x", "0d", "-1d", "d", "七d", "99999999999d"] {
            assert!(length(text).is_err(), "{text}");
        }
    }
}
