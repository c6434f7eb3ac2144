//! Edits a user's JSON file by splicing its text. Removing what was added gives the same bytes again.
//!
//! A place in the file is a list of keys, where a number means an item of a list. Each edit parses
//! the whole file, so many children of one list or object are edited in one call.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jsonc_parser::ast;
use jsonc_parser::common::Ranged;
use serde_json::{Value, json};

use crate::sys::fault::fault;
use crate::sys::files;

const MARK: &str = "\u{feff}";

pub struct JsonFile {
    path: PathBuf,
    on_disk: Option<Vec<u8>>,
    /// Without its byte order mark.
    text: String,
    value: Value,
    /// A line for each value that was added or removed.
    edits: Vec<String>,
}

/// Where a value is in the text, and where each of its items or properties is.
struct ValueSpan {
    whole: Range<usize>,
    parts: Vec<ChildSpan>,
}

struct ChildSpan {
    /// A property's name, or an item's index.
    key: String,
    whole: Range<usize>,
    value: Range<usize>,
}

/// An item or a property's value, as the file spells it.
pub struct Child {
    pub text: String,
    pub line: usize,
}

/// How the file ends its lines, and what it indents by.
struct Layout<'a> {
    line_end: &'static str,
    unit: &'a str,
}

impl JsonFile {
    /// A missing or blank file is an empty object.
    pub fn load(path: &Path) -> Result<Self> {
        let on_disk = files::read_bytes(path)?;
        let text = str::from_utf8(on_disk.as_deref().unwrap_or_default());
        let text = text.map_err(|_| refusal(path, " is not UTF-8"))?.trim_start_matches(MARK);
        let text = if text.trim().is_empty() { "{}\n" } else { text }.to_owned();
        let value = serde_json::from_str(&text).map_err(|error| {
            let cause = error.to_string();
            let cause = cause.split(" at line ").next().unwrap_or_default();
            refusal(path, &format!(":{}:{}: not valid JSON: {cause}", error.line(), error.column()))
        })?;
        Ok(Self { path: path.into(), on_disk, text, value, edits: Vec::new() })
    }

    /// `Null` if the path does not exist.
    pub fn get(&self, keys: &[&str]) -> &Value {
        keys.iter().fold(&self.value, |value, key| match (value, key.parse::<usize>()) {
            (Value::Array(_), Ok(index)) => &value[index],
            _ => &value[key],
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn on_disk(&self) -> Option<&[u8]> {
        self.on_disk.as_deref()
    }

    /// A value as the file spells it.
    pub fn text_of(&self, keys: &[&str]) -> Option<&str> {
        self.span(keys).map(|span| &self.text[span.whole])
    }

    /// By key. Of two properties with one name, the last counts.
    pub fn children(&self, keys: &[&str]) -> HashMap<String, Child> {
        let mut children = HashMap::new();
        let (mut line, mut counted_to) = (1, 0);
        for part in self.span(keys).map_or(Vec::new(), |span| span.parts) {
            line += self.text[counted_to..part.value.start].matches('\n').count();
            counted_to = part.value.start;
            children.insert(part.key, Child { text: self.text[part.value].into(), line });
        }
        children
    }

    /// The line and column where a value starts.
    pub fn position(&self, keys: &[&str]) -> (usize, usize) {
        let before = &self.text[..self.span(keys).map_or(0, |span| span.whole.start)];
        let line = before.rsplit('\n').next().unwrap_or_default();
        (before.matches('\n').count() + 1, line.chars().count() + 1)
    }

    pub fn refusal_at(&self, keys: &[&str], cause: &str) -> anyhow::Error {
        let (line, column) = self.position(keys);
        let what = if keys.is_empty() { "the settings".into() } else { format!("`{}`", keys.join(".")) };
        refusal(&self.path, &format!(":{line}:{column}: {what} {cause}"))
    }

    /// Creates the objects above it as needed.
    pub fn set(&mut self, keys: &[&str], value: &Value) -> Result<()> {
        if self.get(keys) == value {
            return Ok(());
        }
        let (key, parent) = keys.split_last().context("the file has no value")?;
        match self.span(keys) {
            Some(span) => {
                let text = self.format(value, Some(self.indent_at(span.whole.start)), &self.layout());
                self.replace_all(parent, &[(key.to_string(), text)].into())
            }
            None => self.append_all(parent, vec![(Some(key.to_string()), value.clone())]),
        }
    }

    /// Adds an item to a list, which is created as needed.
    pub fn push(&mut self, keys: &[&str], item: &Value) -> Result<()> {
        self.append_all(keys, vec![(None, item.clone())])
    }

    /// Removes an item or a property, if it is there.
    pub fn remove(&mut self, keys: &[&str]) -> Result<()> {
        let Some((key, parent)) = keys.split_last() else { return Ok(()) };
        self.remove_all(parent, &[key.to_string()].into())
    }

    /// Adds properties to an object, or items without a key to a list, laid out like the one before them.
    pub fn append_all(&mut self, keys: &[&str], children: Vec<(Option<String>, Value)>) -> Result<()> {
        let Some((first_key, _)) = children.first() else { return Ok(()) };
        if self.get(keys).is_null() {
            let whole: Value = if first_key.is_some() {
                children.into_iter().map(|(key, value)| (key.unwrap_or_default(), value)).collect()
            } else {
                children.into_iter().map(|(_, value)| value).collect()
            };
            return self.set(keys, &whole);
        }
        let ValueSpan { whole, parts } = self.span(keys).context("there is nothing to add to")?;
        let layout = self.layout();
        let outer = self.indent_at(whole.start);
        // A new child gets the same space before it as the last one has. The first gets a line of its own.
        let (space, indent) = match parts.last() {
            Some(last) => {
                let before = &self.text[..last.whole.start];
                let space = &before[before.trim_end().len()..];
                (space.to_owned(), space.contains('\n').then(|| self.indent_at(last.whole.start).to_owned()))
            }
            None => (
                format!("{}{outer}{}", layout.line_end, layout.unit),
                Some(format!("{outer}{}", layout.unit)),
            ),
        };
        let mut texts = Vec::new();
        let mut edits = Vec::new();
        for (key, value) in &children {
            let label = key.as_ref().map_or(String::new(), |key| format!("{}: ", json!(key)));
            texts.push(format!("{space}{label}{}", self.format(value, indent.as_deref(), &layout)));
            edits.push(edit_line('+', keys, key.as_deref(), &value.to_string()));
        }
        let (at, text) = match parts.last() {
            Some(last) => (last.whole.end, format!(",{}", texts.join(","))),
            None => (whole.end - 1, format!("{}{}{outer}", texts.join(","), layout.line_end)),
        };
        self.splice(vec![(at..at, text)], edits)
    }

    /// Gives children that are there these JSON texts.
    pub fn replace_all(&mut self, keys: &[&str], texts: &HashMap<String, String>) -> Result<()> {
        let mut splices = Vec::new();
        let mut edits = Vec::new();
        // Of two properties with one name the last counts, so the search goes backwards and takes the first.
        let mut seen = HashSet::new();
        for part in self.span(keys).map_or(Vec::new(), |span| span.parts).into_iter().rev() {
            if let Some(text) = texts.get(&part.key).filter(|_| seen.insert(part.key.clone())) {
                edits.push(edit_line('+', keys, Some(&part.key), text));
                edits.push(edit_line('-', keys, Some(&part.key), &self.text[part.value.clone()]));
                splices.push((part.value, text.clone()));
            }
        }
        splices.reverse();
        edits.reverse();
        self.splice(splices, edits)
    }

    /// Removes the children with these keys. Every occurrence of a repeated property is removed, or an
    /// earlier one would take effect.
    pub fn remove_all(&mut self, keys: &[&str], removed: &HashSet<String>) -> Result<()> {
        let Some(ValueSpan { whole, parts }) = self.span(keys) else { return Ok(()) };
        let is_object = self.get(keys).is_object();
        let mut splices = Vec::new();
        let mut edits = Vec::new();
        let first_kept = parts.iter().position(|part| !removed.contains(&part.key));
        for (at, part) in parts.iter().enumerate().filter(|(_, part)| removed.contains(&part.key)) {
            edits.push(edit_line('-', keys, is_object.then_some(&part.key), &self.text[part.value.clone()]));
            // A child goes with the comma before it, which is how it was added. One that no remaining child
            // precedes goes with the comma after it.
            match first_kept {
                Some(kept) if at > kept => {
                    splices.push((parts[at - 1].whole.end..part.whole.end, String::new()))
                }
                Some(_) => splices.push((part.whole.start..parts[at + 1].whole.start, String::new())),
                None => {}
            }
        }
        if let (None, Some(first), Some(last)) = (first_kept, parts.first(), parts.last()) {
            // No child remains. The first was added on a line of its own, so any space before that line was
            // there when the list or object was empty, and stays.
            let space = &self.text[whole.start + 1..first.whole.start];
            let ends_in_lf = self.text[last.whole.end..].starts_with('\n');
            let kept = if ends_in_lf { space.rfind('\n') } else { space.rfind(self.layout().line_end) };
            splices.push((whole.start + 1 + kept.unwrap_or(0)..whole.end - 1, String::new()));
        }
        self.splice(splices, edits)
    }

    /// The text to save. `None` if nothing was edited.
    pub fn edited_text(&self) -> Option<String> {
        let chunks = self.on_disk().unwrap_or_default().chunks(MARK.len());
        let marks = chunks.take_while(|chunk| *chunk == MARK.as_bytes()).count();
        (!self.edits.is_empty()).then(|| MARK.repeat(marks) + &self.text)
    }

    /// The values that were added and removed, and nothing else of the file.
    pub fn summary_of_edits(&self) -> String {
        self.edits.join("\n")
    }

    /// The ranges must be in order. The result is parsed again, so that no edit can leave the file invalid.
    fn splice(&mut self, splices: Vec<(Range<usize>, String)>, mut edits: Vec<String>) -> Result<()> {
        let mut edited = String::new();
        let mut copied_to = 0;
        for (range, text) in splices {
            edited += &self.text[copied_to..range.start];
            edited += &text;
            copied_to = range.end;
        }
        edited += &self.text[copied_to..];
        self.value =
            serde_json::from_str(&edited).map_err(|_| refusal(&self.path, " has an unexpected shape"))?;
        self.text = edited;
        self.edits.append(&mut edits);
        Ok(())
    }

    fn span(&self, keys: &[&str]) -> Option<ValueSpan> {
        let root =
            jsonc_parser::parse_to_ast(&self.text, &Default::default(), &Default::default()).ok()?.value?;
        let mut node = &root;
        for key in keys {
            node = match node {
                // Of two properties with one name, the last counts.
                ast::Value::Object(object) => {
                    &object.properties.iter().rfind(|property| property.name.as_str() == *key)?.value
                }
                ast::Value::Array(list) => list.elements.get(key.parse::<usize>().ok()?)?,
                _ => return None,
            };
        }
        let range = |node: &dyn Ranged| node.start()..node.end();
        let mut parts = Vec::new();
        match node {
            ast::Value::Object(object) => {
                for property in &object.properties {
                    let key = property.name.as_str().into();
                    parts.push(ChildSpan { key, whole: range(property), value: range(&property.value) });
                }
            }
            ast::Value::Array(list) => {
                for (at, item) in list.elements.iter().enumerate() {
                    parts.push(ChildSpan { key: at.to_string(), whole: range(item), value: range(item) });
                }
            }
            _ => {}
        }
        Some(ValueSpan { whole: node.start()..node.end(), parts })
    }

    /// With no indent, all on one line.
    fn format(&self, value: &Value, indent: Option<&str>, layout: &Layout<'_>) -> String {
        let Some(indent) = indent else { return value.to_string() };
        let mut lines = Vec::new();
        for line in format!("{value:#}").lines() {
            lines.push(layout.unit.repeat(indent_of(line).len() / 2) + line.trim_start());
        }
        lines.join(&format!("{}{indent}", layout.line_end))
    }

    fn layout(&self) -> Layout<'_> {
        Layout {
            line_end: if self.text.contains("\r\n") { "\r\n" } else { "\n" },
            unit: self.text.trim().lines().map(indent_of).find(|indent| !indent.is_empty()).unwrap_or("  "),
        }
    }

    fn indent_at(&self, offset: usize) -> &str {
        indent_of(self.text[..offset].rsplit('\n').next().unwrap_or_default())
    }
}

/// Such as `+ skillOverrides.rare: "off"`. A list or object takes several lines.
fn edit_line(sign: char, parent: &[&str], key: Option<&str>, json: &str) -> String {
    let place = parent.iter().copied().chain(key).collect::<Vec<_>>().join(".");
    let value = serde_json::from_str::<Value>(json).map_or(json.into(), |value| format!("{value:#}"));
    format!("{sign} {place}: {}", value.replace('\n', &format!("\n{sign} ")))
}

fn indent_of(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

/// Whether these contents mean no settings at all: there is no file, or it holds nothing but spaces.
pub fn is_blank(contents: Option<&[u8]>) -> bool {
    contents.is_none_or(|bytes| files::decode(bytes).trim().is_empty())
}

/// `cause` follows the path directly.
pub fn refusal(path: &Path, cause: &str) -> anyhow::Error {
    fault(format!("{}{cause}", path.display()), "correct it and try again; it was not changed")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edited(before: &str, edit: impl Fn(&mut JsonFile) -> Result<()>) -> String {
        let scratch = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&scratch, before).unwrap();
        let mut file = JsonFile::load(scratch.path()).unwrap();
        edit(&mut file).unwrap();
        file.edited_text().unwrap()
    }

    #[test]
    fn a_repeated_key_is_removed_every_time_but_an_item_once() {
        assert_eq!(edited(r#"{"a": 1, "b": 2, "a": 3}"#, |file| file.remove(&["a"])), r#"{"b": 2}"#);
        assert_eq!(edited("[1, 1]", |file| file.remove(&["0"])), "[1]");
    }

    #[test]
    fn a_second_mark_and_a_bare_carriage_return_are_kept() {
        for before in ["\u{feff}\u{feff}{}", "{\r}"] {
            let after = edited(before, |file| file.set(&["a"], &json!(1)));
            assert_eq!(edited(&after, |file| file.remove(&["a"])), before);
        }
    }

    #[test]
    fn removing_what_was_added_gives_the_same_bytes_in_any_layout() {
        let tokens =
            ["{", "\"é\"", ":", "1e3", ",", "\"o\"", ":", "{", "}", ",", "\"l\"", ":", "[", "]", "}"];
        let spaces = ["", " ", "\n", "\r\n\t", "\n    "];
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("settings.json");
        for seed in 0..200 {
            let space = |at: usize| spaces[crate::sys::stable_hash([seed, at as u8]) as usize % spaces.len()];
            let before: String =
                tokens.iter().enumerate().map(|(at, token)| format!("{token}{}", space(at))).collect();
            std::fs::write(&path, &before).unwrap();
            let mut file = JsonFile::load(&path).unwrap();
            file.set(&["o", "k"], &json!("off")).unwrap();
            file.push(&["l"], &json!({"a": [1]})).unwrap();
            file.push(&["l"], &json!(2)).unwrap();
            file.push(&["new", "list"], &json!(3)).unwrap();
            let want = json!({"é": 1e3, "o": {"k": "off"}, "l": [{"a": [1]}, 2], "new": {"list": [3]}});
            assert_eq!(file.value, want);
            for keys in [&["l", "0"][..], &["o", "k"], &["new"], &["l", "0"]] {
                file.remove(keys).unwrap();
            }
            assert_eq!(file.text, before);
        }
    }
}
