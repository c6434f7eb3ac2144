//! Edits of a settings file, held against the same edits of a parsed value.
//!
//! The input's first line is a place, as keys between slashes. The second is a value, the rest the file.

use anyhow::Result;
use serde_json::{Value, json};

use crate::change::json_file::JsonFile;
use crate::scratch::Scratch;

/// serde_json refuses JSON that is nested 128 deep, which an edit must not reach.
const MOST_BRACKETS: usize = 100;
const MOST_KEYS: usize = 5;

pub fn check(input: &[u8]) {
    let Ok(input) = str::from_utf8(input) else { return };
    let [place, value, before] = input.splitn(3, '\n').collect::<Vec<_>>()[..] else { return };
    let keys: Vec<&str> = place.split('/').take(MOST_KEYS).collect();
    let value = serde_json::from_str(value).ok().filter(|value: &Value| !value.is_null());
    let value = value.unwrap_or(json!("off"));
    if input.matches(['[', '{']).count() > MOST_BRACKETS {
        return;
    }
    let Some(old) = parse(before) else {
        let is_blank = before.trim_start_matches('\u{feff}').trim().is_empty();
        assert_eq!(JsonFile::load(Scratch::new(before).0.path()).is_ok(), is_blank);
        return;
    };

    let mut expected = old.clone();
    let fits = make_place(&mut expected, &keys).map(|place| *place = value.clone()).is_some();
    let after = edit(before, |file| file.set(&keys, &value));
    assert_eq!(after.as_deref().map(parsed), fits.then_some(expected), "set");
    if let Some(after) = after {
        check_undo(before, &after, &old, &keys);
    }

    let mut expected = old.clone();
    let index = make_place(&mut expected, &keys).and_then(|place| push(place, &value));
    let after = edit(before, |file| file.push(&keys, &value));
    assert_eq!(after.as_deref().map(parsed), index.map(|_| expected), "push");
    if let (Some(after), Some(index)) = (after, index) {
        check_undo(before, &after, &old, &[&keys[..], &[&index.to_string()]].concat());
    }

    let mut expected = old.clone();
    remove(&mut expected, &keys);
    assert_eq!(parsed(&edit(before, |file| file.remove(&keys)).unwrap()), expected, "remove");
}

/// The text that would be saved, or `None` if the edit is refused.
fn edit(before: &str, change: impl FnOnce(&mut JsonFile) -> Result<()>) -> Option<String> {
    let mut file = JsonFile::load(Scratch::new(before).0.path()).unwrap();
    if change(&mut file).is_err() {
        assert!(file.edited_text().is_none(), "a refused edit would be saved");
        return None;
    }
    Some(file.edited_text().unwrap_or(before.into()))
}

/// Removing the outermost thing that an edit added gives the same bytes. What it replaced is gone.
fn check_undo(before: &str, after: &str, old: &Value, keys: &[&str]) {
    let mut old = old.clone();
    for depth in 1..=keys.len() {
        if find(&mut old, &keys[..depth - 1]).is_some_and(|parent| parent.is_null()) {
            return;
        }
        if find(&mut old, &keys[..depth]).is_none() {
            assert_eq!(edit(after, |file| file.remove(&keys[..depth])).unwrap(), before, "undo");
            return;
        }
    }
}

fn parse(text: &str) -> Option<Value> {
    serde_json::from_str(text.trim_start_matches('\u{feff}')).ok()
}

fn parsed(text: &str) -> Value {
    parse(text).expect("the result is JSON")
}

fn find<'a>(mut value: &'a mut Value, keys: &[&str]) -> Option<&'a mut Value> {
    for key in keys {
        value = match value {
            Value::Array(items) => items.get_mut(key.parse::<usize>().ok()?)?,
            other => other.get_mut(key)?,
        };
    }
    Some(value)
}

fn make_place<'a>(mut value: &'a mut Value, keys: &[&str]) -> Option<&'a mut Value> {
    for key in keys {
        value = if value.is_null() || value.is_object() { &mut value[key] } else { find(value, &[key])? };
    }
    Some(value)
}

/// Returns the new item's index.
fn push(list: &mut Value, item: &Value) -> Option<usize> {
    if list.is_null() {
        *list = json!([]);
    }
    let items = list.as_array_mut()?;
    items.push(item.clone());
    Some(items.len() - 1)
}

fn remove(value: &mut Value, keys: &[&str]) {
    if find(value, keys).is_none() {
        return;
    }
    let (key, parent) = keys.split_last().unwrap();
    match find(value, parent) {
        Some(Value::Array(items)) => drop(items.remove(key.parse().unwrap())),
        Some(Value::Object(fields)) => drop(fields.shift_remove(*key)),
        _ => {}
    }
}
