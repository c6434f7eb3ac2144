//! Recovery of damaged JSON, and the splitter, both held against serde_json. The input is one line.

use serde::de::IgnoredAny;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::sys::jsonl::{self, Damage};
use crate::sys::lines::Line;
use crate::sys::raw::{self, Raw};
use crate::sys::split::Splitter;
use crate::sys::stable_hash;

const WHOLE: &str = r#"{"sessionId":"the whole one","list":[{"text":"a \"}{\" b"}]}"#;

/// Recovery gives up after this many false starts as long as the line.
const MOST_FALSE_STARTS: usize = 15;

pub fn check(input: &[u8]) {
    let (records, damage) = recover(input);
    check_neighbours(input);

    let Ok(text) = str::from_utf8(input) else { return };
    Raw::new(text).fields();
    Raw::new(text).items();
    let Ok(raw) = serde_json::from_str::<&RawValue>(text) else { return };
    let text = raw.get();
    assert_eq!(Splitter::new(text).value(), Some(text));

    let mended = raw::without_lone_surrogates(text);
    if serde_json::from_str::<Value>(text).is_ok() {
        assert_eq!(mended, text, "sound JSON was changed");
    }
    match serde_json::from_str(&mended) {
        Ok(value) => check_split(Raw::new(text), &value),
        Err(error) => {
            let error = error.to_string();
            assert!(error.contains("out of range") || error.contains("recursion limit"), "{error}");
        }
    }
    if text.starts_with('{') {
        assert_eq!(records, [text]);
        assert_eq!(damage, None);
        check_tear(text, 1 + stable_hash(text) as usize % (text.len() - 1));
    } else {
        assert_eq!(damage, Some(Damage::NotARecord));
    }
}

fn recover(bytes: &[u8]) -> (Vec<String>, Option<Damage>) {
    let mut records = Vec::new();
    let line = Line { number: 1, offset: 0, bytes: Some(bytes), ended: true };
    let damage = jsonl::read(&line, "sessionId", &mut |text| {
        assert!(text.starts_with('{'), "only objects are records");
        serde_json::from_str::<IgnoredAny>(text)?;
        records.push(text.to_owned());
        Ok(())
    });
    (records, damage)
}

/// Nothing costs the record before it, or the one beyond a hole.
fn check_neighbours(input: &[u8]) {
    let (records, damage) = recover(&[WHOLE.as_bytes(), input, b"\0", WHOLE.as_bytes()].concat());
    assert!(records.len() >= 2 && damage.is_some());
    assert_eq!(records[0], WHOLE);
    assert_eq!(records[records.len() - 1], WHOLE);
}

/// A torn record is reported, and the one that is written on after it is found.
fn check_tear(record: &str, cut: usize) {
    let torn = &record.as_bytes()[..cut];
    assert!(recover(torn).1.is_some(), "a tear went unnoticed");
    let line = [torn, WHOLE.as_bytes()].concat();
    if record.matches('{').count() < MOST_FALSE_STARTS {
        assert_eq!(recover(&line).0.last().map(String::as_str), Some(WHOLE), "cut at {cut}");
    }
    for bytes in [torn, &line] {
        let text = String::from_utf8_lossy(bytes);
        let mut json = Splitter::new(&text);
        let is_object = json.object(|_, json| json.value().map(drop)).is_some();
        assert!(!is_object || json.peek().is_some(), "the splitter took {text} for one record");
    }
}

fn check_split(raw: Raw<'_>, value: &Value) {
    assert_eq!(raw.is_present(), !value.is_null());
    assert_eq!(raw.is_true(), value == true);
    assert_eq!(raw.text().as_deref(), value.as_str());
    assert_eq!(raw.count(), value.as_f64().map(|number| (number as u64).min(1 << 44)));

    let items = value.as_array().map_or(&[][..], Vec::as_slice);
    assert_eq!(raw.items().len(), items.len());
    for (raw, item) in raw.items().into_iter().zip(items) {
        check_split(raw, item);
    }

    // Of two fields with one key, the last counts.
    let mut fields = std::collections::HashMap::new();
    for (key, field) in raw.fields() {
        fields.insert(Raw::new(&format!("\"{key}\"")).text().unwrap().into_owned(), field);
    }
    assert_eq!(fields.len(), value.as_object().map_or(0, |object| object.len()));
    for (key, field) in fields {
        check_split(field, &value[key]);
    }
}
