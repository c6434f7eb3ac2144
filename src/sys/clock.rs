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

/// A stretch of time that ends at the clock.
#[derive(Clone, Debug, PartialEq)]
pub struct Window {
    pub label: String,
    /// `None` for all of history.
    pub length: Option<Millis>,
}

impl Window {
    pub fn days(days: i64) -> Self {
        Self { label: format!("{days}d"), length: Some(days * DAY) }
    }

    pub fn all() -> Self {
        Self { label: "all".into(), length: None }
    }

    pub fn start(&self, now: Millis) -> Millis {
        self.length.map_or(Millis::MIN, |length| now.saturating_sub(length))
    }

    pub fn end(&self, now: Millis) -> Millis {
        now
    }

    /// Every moment in the window. Both ends are included.
    pub fn range(&self, now: Millis) -> RangeInclusive<Millis> {
        self.start(now)..=self.end(now)
    }

    /// "last 7d" or "all time".
    pub fn phrase(&self) -> String {
        self.length.map_or("all time".into(), |_| format!("last {}", self.label))
    }
}

impl FromStr for Window {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text == "all" {
            return Ok(Self::all());
        }
        let length = [('h', HOUR), ('d', DAY), ('w', 7 * DAY)].into_iter().find_map(|(suffix, unit)| {
            let count: u32 = text.strip_suffix(suffix)?.parse().ok()?;
            (count > 0).then(|| i64::from(count) * unit)
        });
        match length {
            Some(_) => Ok(Self { label: text.into(), length }),
            None => Err("a window is hours, days or weeks (24h, 7d, 12w), or `all`".into()),
        }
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
