//! Decides whether a name, found at some place in a text, refers to the item of that name.

use std::ops::Range;

/// A word beside one of these names an item, as in "the planner agent" or `subagent_type: planner`.
const KINDS_OF_ITEM: [&str; 6] = ["agent", "skill", "command", "plugin", "server", "mcp"];
/// What follows these is a folder, which may be an item's.
const ENTERING_A_FOLDER: [&str; 2] = ["cd", "pushd"];
const QUOTES: &str = "\"'`“”‘’„«»「」";
/// How many bytes on either side of a name are looked at.
const REACH: usize = 200;

/// Only ASCII counts, since Chinese and Japanese put no space around a name.
fn belongs_to_a_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '-' || c == '_'
}

/// Whether a name may also be an ordinary word or a number, as `planner` may.
pub fn is_plain_word(name: &str) -> bool {
    name.bytes().all(|byte| byte.is_ascii_alphabetic()) || name.bytes().all(|byte| byte.is_ascii_digit())
}

pub fn is_whole_word(text: &str, word: Range<usize>) -> bool {
    let (before, name, after) = (&text[..word.start], &text[word.clone()], &text[word.end..]);
    // In JSON and in scripts, a name may follow an escaped line break or tab.
    let follows_a_mark = ["@agent-", "\\n", "\\r", "\\t"].iter().any(|mark| before.ends_with(mark));
    let starts_a_word =
        follows_a_mark || !name.starts_with(belongs_to_a_word) || !before.ends_with(belongs_to_a_word);
    let is_server_of_a_tool = name.starts_with("mcp__") && after.starts_with("__");
    let ends_a_word =
        is_server_of_a_tool || !name.ends_with(belongs_to_a_word) || !after.starts_with(belongs_to_a_word);
    starts_a_word && ends_a_word
}

/// Whether a plain word stands here as a name, and not as part of running prose.
pub fn reads_as_a_name(text: &str, word: Range<usize>) -> bool {
    let before = &text[text.ceil_char_boundary(word.start.saturating_sub(REACH))..word.start];
    let after = &text[word.end..text.floor_char_boundary(word.end + REACH)];
    let is_whole_value = before.trim().is_empty() && after.trim().is_empty();
    let follows_a_mark = before.ends_with(['/', '\\', '@'])
        || before.ends_with("@agent-")
        || before.trim_end_matches(' ').ends_with("name:");
    is_whole_value
        || follows_a_mark
        || is_in_quotes(before, after.trim_start_matches(['.', ',', '!', '?']))
        || opens_code(before)
        || is_in_braces(before, after)
        || is_joined_to_a_word(before, after)
        || is_beside_a_telling_word(before, after)
}

/// A quote inside JSON inside a string has a backslash before it.
pub fn is_in_quotes(before: &str, after: &str) -> bool {
    let is_quote = |c: char| QUOTES.contains(c);
    before.ends_with(is_quote) && after.trim_start_matches('\\').starts_with(is_quote)
}

/// Whether a backtick has just opened a piece of code, as before `planner --fast`.
fn opens_code(before: &str) -> bool {
    before.strip_suffix('`').is_some_and(|rest| rest.is_empty() || rest.ends_with([' ', '\n', '(']))
}

/// As in `{planner}` or `{tester, planner}`.
fn is_in_braces(before: &str, after: &str) -> bool {
    before.rfind('{') > before.rfind('}')
        && before.trim_end().ends_with(['{', ','])
        && after.trim_start().starts_with(['}', ','])
}

/// As in `kit:planner`, `planner.md` or `planner/run.py`. A full stop or a colon in a sentence has a space after it.
fn is_joined_to_a_word(before: &str, after: &str) -> bool {
    before.strip_suffix([':', '.']).is_some_and(|rest| rest.ends_with(belongs_to_a_word))
        || after.strip_prefix([':', '.']).is_some_and(|rest| rest.starts_with(belongs_to_a_word))
        || after.starts_with(['/', '\\'])
}

fn is_beside_a_telling_word(before: &str, after: &str) -> bool {
    // A word in another sentence is not beside it.
    let separates = |c: char| !belongs_to_a_word(c) && !".!?".contains(c);
    let ends_a_word = |c: char| !belongs_to_a_word(c);
    let previous = before.trim_end_matches(separates).rsplit(ends_a_word).next().unwrap_or_default();
    let next = after.trim_start_matches(separates).split(ends_a_word).next().unwrap_or_default();
    let names_a_kind = |word: &str| {
        let word = word.to_ascii_lowercase();
        KINDS_OF_ITEM.iter().any(|kind| word.contains(kind))
    };
    names_a_kind(previous) || names_a_kind(next) || ENTERING_A_FOLDER.contains(&previous)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn counts(text: &str) -> bool {
        let start = text.find("planner").unwrap();
        let word = start..start + "planner".len();
        is_whole_word(text, word.clone()) && reads_as_a_name(text, word)
    }

    #[test]
    fn a_plain_word_counts_where_it_reads_as_a_name() {
        for text in [
            " planner\n",
            "Try \"planner\" next",
            "Try `planner` next",
            "Run `planner --fast` next",
            "Try \"planner.\"",
            r#"send {\"to\":\"planner\"} next"#,
            "for x in {tester,planner}; do",
            "Go on with /planner now",
            "Ask @planner now",
            "Ask @agent-planner now",
            "It has name: planner in it",
            "Ask kit:planner now",
            "Read planner.md now",
            "Run planner/x.py now",
            "Ask the planner agent",
            "Ask the **planner** subagent",
            "claude --agent planner -p",
            "with subagent_type=planner now",
            "Use the MCP planner for it",
            "cd planner && ./run",
        ] {
            assert!(counts(text), "{text}");
        }
    }

    #[test]
    fn a_plain_word_does_not_count_in_prose() {
        for text in [
            "The query planner is slow.",
            "Fix the planner. The server is fine",
            "Fix the planner: it is slow",
            "git commit -m \"Fix the planner at last\"",
            "if (x) { start the planner, then stop }",
            "the planners agent",
        ] {
            assert!(!counts(text), "{text}");
        }
    }
}
