//! Gets every whole JSON record out of a line, however the line was damaged.

use std::collections::BTreeMap;
use std::collections::HashMap;
use std::fmt;
use std::path::PathBuf;

use serde::Serialize;
use serde::de::IgnoredAny;

use super::lines::Line;
use super::raw::without_lone_surrogates;

/// Why part of a line could not be read.
#[derive(Clone, Debug, PartialEq)]
pub enum Damage {
    TooLong,
    Nul,
    Torn,
    Unended,
    NotARecord,
    Invalid(String),
}

impl fmt::Display for Damage {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::TooLong => "the line is over 64 MiB",
            Self::Nul => "NUL bytes",
            Self::Torn => "a torn record, or not JSON",
            Self::Unended => "the last line is incomplete",
            Self::NotARecord => "not a JSON object",
            Self::Invalid(cause) => cause,
        })
    }
}

/// Something that was skipped, to report to the user.
#[derive(Clone, Debug, PartialEq, Serialize, serde::Deserialize)]
pub struct Skip {
    #[serde(serialize_with = "super::text::path_as_text")]
    pub file: PathBuf,
    /// From 1; 0 means the whole file.
    pub line: u64,
    pub cause: String,
}

impl Skip {
    /// A last line that is still being written is not damage.
    pub fn is_damage(&self) -> bool {
        self.cause != Damage::Unended.to_string()
    }
}

/// Counts every skip and keeps the first few, so that a ruined file cannot fill memory.
#[derive(Clone, Debug, Default)]
pub struct Skips {
    pub count: u64,
    pub first: Vec<Skip>,
    /// Each file's first skip, and how many it has.
    pub by_file: BTreeMap<PathBuf, (Skip, u64)>,
}

impl Skips {
    const KEPT: usize = 1000;

    pub fn add(&mut self, file: impl Into<PathBuf>, line: u64, cause: impl fmt::Display) {
        let skip = Skip { file: file.into(), line, cause: cause.to_string() };
        self.count += 1;
        self.by_file.entry(skip.file.clone()).or_insert_with(|| (skip.clone(), 0)).1 += 1;
        if self.first.len() < Self::KEPT {
            self.first.push(skip);
        }
    }

    pub fn has_damage(&self) -> bool {
        self.first.iter().any(Skip::is_damage)
    }

    pub fn absorb(&mut self, other: Self) {
        self.count += other.count;
        for (file, (first, count)) in other.by_file {
            self.by_file.entry(file).or_insert((first, 0)).1 += count;
        }
        self.first.extend(other.first.into_iter().take(Self::KEPT - self.first.len()));
    }
}

/// Hands each record of a line to `take`, and returns what had to be left out.
///
/// `take` must have no effect when it fails, because the record is then tried again in a simpler form.
/// `anchor` is a key that records have and their nested objects do not: after a truncated record, it
/// distinguishes the next record from a fragment.
pub fn read(
    line: &Line<'_>,
    anchor: &str,
    take: &mut dyn FnMut(&str) -> serde_json::Result<()>,
) -> Option<Damage> {
    let Some(bytes) = line.bytes.map(<[u8]>::trim_ascii) else { return Some(Damage::TooLong) };
    if bytes.is_empty()
        || bytes[0] == b'{' && simdutf8::basic::from_utf8(bytes).is_ok_and(|text| take(text).is_ok())
    {
        return None;
    }
    let lossy = String::from_utf8_lossy(bytes);
    let text = without_lone_surrogates(&lossy);
    let mut damage = text.contains('\0').then_some(Damage::Nul);
    for part in text.split('\0').filter(|part| !part.is_empty()) {
        damage = recover(part, anchor, take).or(damage);
    }
    damage.map(|damage| if damage == Damage::Torn && !line.ended { Damage::Unended } else { damage })
}

fn recover(text: &str, anchor: &str, take: &mut dyn FnMut(&str) -> serde_json::Result<()>) -> Option<Damage> {
    let mut rest = text;
    let mut damage = None;
    // Every brace is a possible start, so a line of nothing but braces needs a bound.
    let mut budget = 16 * text.len();
    loop {
        rest = rest.trim_start_matches(|c: char| c.is_whitespace() || matches!(c, '\u{feff}' | '\u{1a}'));
        if rest.is_empty() {
            return damage;
        }
        match value_length(rest) {
            Ok(length) => {
                damage = try_record(&rest[..length], take).or(damage);
                rest = &rest[length..];
            }
            Err(_) => {
                damage = Some(Damage::Torn);
                rest = next_record(rest, anchor, &mut budget).unwrap_or("");
            }
        }
    }
}

fn try_record(value: &str, take: &mut dyn FnMut(&str) -> serde_json::Result<()>) -> Option<Damage> {
    if !value.starts_with('{') {
        return Some(Damage::NotARecord);
    }
    // A repeated key is valid JSON that a struct refuses; a round trip keeps the last.
    let taken = take(value).or_else(|_| take(&serde_json::from_str::<serde_json::Value>(value)?.to_string()));
    taken.err().map(|error| {
        let cause = error.to_string();
        Damage::Invalid(cause.rsplit_once(" at line ").map_or(&*cause, |(cause, _)| cause).into())
    })
}

/// The length of the JSON value that `text` starts with, or how far the attempt got.
fn value_length(text: &str) -> Result<usize, usize> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    match values.next() {
        Some(Ok(_)) => Ok(values.byte_offset()),
        Some(Err(error)) => Err(error.column()),
        None => Err(0),
    }
}

fn next_record<'a>(torn: &'a str, anchor: &str, budget: &mut usize) -> Option<&'a str> {
    let mut from = 1;
    loop {
        let start = from + memchr::memchr(b'{', torn.as_bytes().get(from..)?)?;
        let candidate = &torn[start..];
        from = start + 1;
        if !candidate[1..].trim_start().starts_with('"') {
            continue;
        }
        let measured = value_length(candidate);
        *budget = budget.checked_sub(measured.unwrap_or_else(|tried| tried))?;
        let Ok(length) = measured else { continue };
        let may_be_nested = torn[..start].trim_end().ends_with([':', '[', ',']);
        let keys = || serde_json::from_str::<HashMap<String, IgnoredAny>>(&candidate[..length]);
        if !may_be_nested || keys().is_ok_and(|keys| keys.contains_key(anchor)) {
            return Some(candidate);
        }
        from = start + length;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(serde::Deserialize)]
    struct TestRecord {
        n: String,
    }

    fn notes(bytes: &[u8]) -> (String, Option<Damage>) {
        let mut seen = String::new();
        let line = Line { number: 1, offset: 0, bytes: Some(bytes), ended: true };
        let damage =
            read(&line, "id", &mut |text| serde_json::from_str(text).map(|note: TestRecord| seen += &note.n));
        (seen, damage)
    }

    #[test]
    fn odd_but_whole_records_are_no_damage() {
        for (line, want) in [
            (&b"\xef\xbb\xbf{\"n\":\"a\"}\r"[..], "a"),
            (br#"{"n":"a"} {"n":"b"}"#, "ab"),
            (br#"{"n":"x","n":"a"}"#, "a"),
            (br#"{"n":"\ud83d \ud83d\ude00 \\ud83d"}"#, "\u{fffd} \u{1f600} \\ud83d"),
            (b"{\"n\":\"\xff\"}", "\u{fffd}"),
            (b"  ", ""),
        ] {
            assert_eq!(notes(line), (want.into(), None));
        }
    }

    #[test]
    fn damage_never_costs_a_neighbour() {
        assert_eq!(notes(b"{\"n\":\"a\"}\0\0{\"n\":\"b\"}"), ("ab".into(), Some(Damage::Nul)));
        assert_eq!(notes(br#"[1] {"n":"a"}"#), ("a".into(), Some(Damage::NotARecord)));
        let torn = r#"{"id":1,"list":[{"n":"nested"},2],"copy":{"n":"nested"},"n":"é{"}"#.as_bytes();
        for cut in 1..torn.len() {
            assert_eq!(notes(&torn[..cut]), (String::new(), Some(Damage::Torn)), "{cut}");
            let line = [&torn[..cut], br#"{"id":2,"n":"whole"}"#].concat();
            assert_eq!(notes(&line), ("whole".into(), Some(Damage::Torn)), "{cut}");
        }
    }

    #[test]
    fn endless_nesting_is_given_up_on() {
        assert_eq!(notes(r#"{"a":"#.repeat(200_000).as_bytes()), (String::new(), Some(Damage::Torn)));
    }
}
