//! Makes untrusted text safe to print, and formats counts and lists.

use super::{redact, shell};
use unicode_normalization::UnicodeNormalization;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// A name as a keyboard types it. A file name on macOS may hold `é` as `e` and an accent.
pub fn composed(name: &str) -> String {
    name.nfc().collect()
}

pub fn is_same_name(a: &str, b: &str) -> bool {
    a == b || (!a.is_ascii() && a.nfc().eq(b.nfc()))
}

/// One line that shows no secret, and cannot move the cursor, recolour a terminal or reorder what follows it.
pub fn one_line(text: &str) -> String {
    printable(&text.split_whitespace().collect::<Vec<_>>().join(" "))
}

/// The start of a description from a file. All of it is outside text, so a pattern masks even what looks like a
/// count or a date.
pub fn description_line(text: &str, width: usize) -> String {
    cut(&one_line(&redact::current().mask(text)), width)
}

/// As [`one_line`], for text whose newlines and spacing are meant.
pub fn printable(text: &str) -> String {
    let reorders = |c| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let steers = |c: char| c.is_control() && !matches!(c, '\n' | '\t') || reorders(c);
    let masked = redact::current().mask_output(text);
    masked.chars().filter(|c| *c != '\r').map(|c| if steers(c) { '\u{fffd}' } else { c }).collect()
}

/// Cuts text to a display width, marking the cut.
pub fn cut(text: &str, width: usize) -> String {
    if text.width() <= width {
        return text.into();
    }
    let mut used = 0;
    let fits = |c: &char| {
        used += c.width().unwrap_or(0);
        used < width
    };
    text.chars().take_while(fits).collect::<String>().trim_end().to_owned() + "…"
}

/// Breaks text at spaces to fit a width, with `first` and `rest` before its lines. Paths, flags and
/// commands stay whole, so that they can be pasted.
pub fn wrap(text: &str, first: &str, rest: &str, width: usize) -> String {
    let text = printable(text);
    let mut out = String::from(first);
    let mut used = first.width();
    for (at, word) in words_and_commands(&text).into_iter().enumerate() {
        if at > 0 && used + 1 + word.width() > width {
            out += "\n";
            out += rest;
            used = rest.width();
        } else if at > 0 {
            out += " ";
            used += 1;
        }
        out += word;
        used += word.width();
    }
    out + "\n"
}

/// A command is either in backticks, or follows a colon and ends the line.
fn words_and_commands(text: &str) -> Vec<&str> {
    let mut words: Vec<&str> = Vec::new();
    let mut rest = text.trim();
    while !rest.is_empty() {
        let line = || rest.lines().next().unwrap_or_default();
        let quoted =
            rest.strip_prefix('`').or(rest.strip_prefix("(`")).filter(|inner| shell::is_command(inner));
        let whole_up_to = match quoted {
            Some(inner) => rest.len() - inner.len() + inner.find('`').unwrap_or(0),
            None if shell::is_command(rest) && words.last().is_some_and(|word| word.ends_with(':')) => {
                line().len()
            }
            None => 0,
        };
        let end = rest[whole_up_to..].find(char::is_whitespace).map_or(rest.len(), |at| whole_up_to + at);
        words.push(&rest[..end]);
        rest = rest[end..].trim_start();
    }
    words
}

/// Enough of a session's id to name it to `report`.
pub fn short_id(id: &str) -> String {
    id.chars().take(8).collect()
}

/// "a", "a and b", or "a, b and c".
pub fn listed_with_and(items: &[String]) -> String {
    match items {
        [] => String::new(),
        [only] => only.clone(),
        [first @ .., last] => format!("{} and {last}", first.join(", ")),
    }
}

pub fn capitalised(words: &str) -> String {
    let mut letters = words.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

/// What follows the last separator of a path.
pub fn last_part(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or_default()
}

/// The numbers of `1.2.3`, `v1.2.3` or `1.2.3-beta`.
pub fn version_numbers(text: &str) -> Option<[u32; 3]> {
    let mut parts =
        text.trim_start_matches('v').split(['.', '-', '_', '+', ' ']).map(|part| part.parse().ok());
    Some([parts.next()??, parts.next()??, parts.next()??])
}

/// "1 agent", "2 agents".
pub fn counted(count: impl TryInto<u64>, noun: &str) -> String {
    let count = count.try_into().unwrap_or(0);
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// "a, b, c and 2 more".
pub fn some_of(items: impl IntoIterator<Item = impl AsRef<str>>, most: usize) -> String {
    let items: Vec<String> = items.into_iter().map(|item| item.as_ref().into()).collect();
    match items.len().checked_sub(most) {
        Some(more @ 1..) => format!("{} and {more} more", items[..most].join(", ")),
        _ => items.join(", "),
    }
}

/// A path as it is written in a text that any system may read.
pub fn with_slashes(path: &std::path::Path) -> String {
    path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}

/// For serde, which refuses a path that is not UTF-8.
pub fn path_as_text<S: serde::Serializer>(path: &std::path::Path, out: S) -> Result<S::Ok, S::Error> {
    out.serialize_str(&path.to_string_lossy())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_never_pass() {
        assert_eq!(one_line("a\x1b]0;x\x07\r\n\tb\u{9b}\u{202e}"), "a\u{fffd}]0;x\u{fffd} b\u{fffd}\u{fffd}");
    }

    #[test]
    fn widths_count_cells() {
        assert_eq!(cut("レビュー担当", 7), "レビュ…");
        assert_eq!(cut("short", 5), "short");
        assert_eq!(wrap("one two three", "- ", "  ", 9), "- one two\n  three\n");
    }
}
