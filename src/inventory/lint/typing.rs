//! What is wrong with how a file was typed or saved. An editor shows little of it.

use std::path::Path;

use crate::inventory::agent_file::Flaw;
use crate::inventory::frontmatter;
use crate::sys::files;

const MAX_FILE: u64 = 16 << 20;
const MOST_LINES: usize = 200;
const KEYS: [&str; 6] = ["name", "description", "tools", "model", "when_to_use", "allowed-tools"];
const DASHES: &str = "-‐‑‒–—―−－﹣─ー_*+=~";
const INVISIBLE: [char; 5] = ['\u{200b}', '\u{200c}', '\u{200d}', '\u{2060}', '\u{feff}'];

#[derive(Default)]
pub struct Typing {
    /// It is not UTF-8.
    pub encoding: Option<Flaw>,
    /// Claude Code does not see its frontmatter, or a key in it.
    pub frontmatter: Option<Flaw>,
}

/// A file that cannot be read, or is UTF-16, is reported as one that does not load.
pub fn check(path: &Path) -> Typing {
    let Ok(bytes) = files::read_bounded(path, MAX_FILE) else { return Typing::default() };
    if files::is_utf16(&bytes) || bytes.contains(&0) {
        return Typing::default();
    }
    let encoding = std::str::from_utf8(&bytes).err().map(|error| {
        let line = bytes[..error.valid_up_to()].iter().filter(|byte| **byte == b'\n').count() + 1;
        Flaw::new("not-utf8", line, "it is not UTF-8, so the model gets garbled text", "save it as UTF-8")
    });
    Typing { encoding, frontmatter: mistyped(&files::decode(&bytes)) }
}

fn mistyped(text: &str) -> Option<Flaw> {
    let flaw = |line, message: &str, fix| Some(Flaw::new("frontmatter-mistyped", line, message, fix));
    let mut lines = text.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty()).take(MOST_LINES);
    let (opening, first) = lines.next().filter(|(line, _)| looks_like_fence(line))?;
    let mut block = Vec::new();
    let mut closing = None;
    for (line, number) in lines {
        // An indented rule is part of a value.
        if looks_like_fence(line) && !line.starts_with([' ', '\t']) {
            closing = Some((line, number));
            break;
        }
        block.extend(key_of(line).map(|(key, rest)| (key, rest, number)));
    }
    if !block.iter().any(|(key, _, _)| KEYS.contains(key)) {
        return None;
    }
    let fence_fix = "type three plain hyphens, and nothing else, on that line";
    if opening.trim() != "---" {
        return flaw(first, "the line that should open the frontmatter is not `---`", fence_fix);
    }
    let fields = frontmatter::parse(text).ok().map(|found| found.fields);
    if let Some((_, number)) = closing.filter(|(line, _)| !line.contains("---"))
        && fields.is_none()
    {
        return flaw(number, "the line that should close the frontmatter is not `---`", fence_fix);
    }
    for (key, rest, number) in block {
        let cause = match rest.strip_prefix(':').map(|value| value.chars().next()) {
            _ if fields.as_ref().is_some_and(|fields| fields.contains_key(key)) => continue,
            None => "has a full-width colon, or another that only looks like `:`",
            Some(None | Some(' ' | '\t')) => continue,
            Some(Some('\u{a0}')) => "has a no-break space after its colon",
            Some(Some(c)) if c.is_whitespace() => "has an unusual space after its colon",
            Some(Some(_)) if KEYS.contains(&key) => "has no space after its colon",
            Some(Some(_)) => continue,
        };
        return flaw(
            number,
            &format!("`{key}` {cause}"),
            "type a plain `:` and an ordinary space after the key",
        );
    }
    None
}

fn looks_like_fence(line: &str) -> bool {
    let shown = line.replace(INVISIBLE, "");
    let shown = shown.trim();
    // A word processor makes one long dash of three hyphens.
    shown.len() >= 2 && shown.chars().all(|c| DASHES.contains(c) || c == ' ' || c == '\\')
}

/// A top-level key, and the rest of its line from the colon on.
fn key_of(line: &str) -> Option<(&str, &str)> {
    let end = line.find(|c: char| !c.is_ascii_alphanumeric() && !"_-".contains(c))?;
    let rest = line[end..].trim_start();
    (line.starts_with(|c: char| c.is_ascii_alphabetic()) && rest.starts_with([':', '：', '﹕', '∶', '꞉']))
        .then_some((&line[..end], rest))
}
