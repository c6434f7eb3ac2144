//! Sets one key of an agent's frontmatter, and touches no other byte.

use std::ops::Range;

use serde_json::{Value, json};

use crate::inventory::agent_file::{self, Reading};
use crate::inventory::frontmatter;

pub struct Edited {
    pub text: String,
    /// The key's old lines, which are empty if it had none.
    pub replaced: String,
}

/// `value` is a text or a list of texts. `None` unless the agent then loads with that value, and with every
/// other key as it was.
pub fn set(text: &str, key: &str, value: &Value) -> Option<Edited> {
    let span = lines_of(text, key)?;
    let line_end = line_end_before(text, &span);
    let items = value.as_array().map_or(vec![value], |items| items.iter().collect());
    let words = items.into_iter().filter_map(Value::as_str).collect::<Vec<_>>().join(", ");
    let old: Vec<&str> = text[span.clone()].lines().collect();
    let comments_below = |lines: &[&str]| -> String {
        let comments = lines.iter().filter_map(|line| comment(line));
        comments.map(|comment| format!("  {}{line_end}", comment.trim_start())).collect()
    };
    let beside = old.first().and_then(|line| comment(line)).unwrap_or_default();
    // The first spelling that reads back right is taken. Where the frontmatter is not valid YAML, Claude Code
    // quotes each odd value and tries again, and a comment beside a value then becomes part of that value. So
    // the second spelling moves the comment below, and the third also quotes the value.
    let spellings = [
        format!("{key}: {words}{beside}{line_end}{}", comments_below(old.get(1..).unwrap_or_default())),
        format!("{key}: {words}{line_end}{}", comments_below(&old)),
        format!("{key}: {}{line_end}{}", json!(words), comments_below(&old)),
    ];
    for lines in spellings {
        let edited = spliced(text, &span, &lines);
        if value_of(&edited, key).as_ref() == Some(value) && differ_only_in(text, &edited, key) {
            return Some(Edited { text: edited, replaced: text[span].into() });
        }
    }
    None
}

/// Puts back what [`set`] replaced, and keeps the comments that the user has added to the key's lines since.
/// `None` where the rest of the frontmatter would then read otherwise.
pub fn put_back(text: &str, key: &str, replaced: &str) -> Option<String> {
    let span = lines_of(text, key)?;
    let line_end = line_end_before(text, &span);
    let added = added_comments(replaced, &text[span.clone()]);

    // A single comment stays beside the key, if the key had a line before and that has no comment of its own.
    let mut spellings = Vec::new();
    if let ([only], Some(first)) = (&added[..], replaced.lines().next())
        && comment(first).is_none()
    {
        spellings.push(format!("{}{only}{}", first.trim_end(), &replaced[first.len()..]));
    }
    let on_own_lines: String =
        added.iter().map(|comment| format!("{}{line_end}", comment.trim_start())).collect();
    spellings.push(on_own_lines + replaced);

    let old_value = value_of(&spliced(text, &span, replaced), key);
    let mut candidates = spellings.iter().map(|lines| spliced(text, &span, lines));
    candidates.find(|restored| value_of(restored, key) == old_value && differ_only_in(text, restored, key))
}

/// The comments in `now` that `before` lacks. [`set`] carries the old ones over, so these are the user's.
fn added_comments<'a>(before: &str, now: &'a str) -> Vec<&'a str> {
    let old: Vec<&str> = before.lines().filter_map(comment).map(str::trim).collect();
    now.lines().filter_map(comment).filter(|comment| !old.contains(&comment.trim())).collect()
}

fn spliced(text: &str, span: &Range<usize>, lines: &str) -> String {
    [&text[..span.start], lines, &text[span.end..]].concat()
}

fn line_end_before(text: &str, span: &Range<usize>) -> &'static str {
    if text[..span.start].ends_with("\r\n") { "\r\n" } else { "\n" }
}

/// The file without a key's lines.
pub fn without(text: &str, key: &str) -> String {
    lines_of(text, key).map_or(text.into(), |span| spliced(text, &span, ""))
}

/// The value of `model` or `tools`, as Claude Code reads it. `None` if the agent does not load.
pub fn value_of(text: &str, key: &str) -> Option<Value> {
    let Reading::Loads(agent) = agent_file::read(without_mark(text), "") else { return None };
    Some(if key == "tools" { json!(agent.tools) } else { json!(agent.model) })
}

fn differ_only_in(before: &str, after: &str, key: &str) -> bool {
    let others = |text| {
        let mut fields = frontmatter::parse(without_mark(text)).ok()?.fields;
        fields.remove(key);
        Some(fields)
    };
    others(before).is_some_and(|fields| Some(fields) == others(after))
}

fn without_mark(text: &str) -> &str {
    text.trim_start_matches('\u{feff}')
}

/// A line's comment, with the spaces before it. A `#` starts one only after a space or at the line's start.
fn comment(line: &str) -> Option<&str> {
    let starts = |at: &usize| *at == 0 || line[..*at].ends_with([' ', '\t']);
    let at = line.match_indices('#').map(|(at, _)| at).find(starts)?;
    Some(&line[line[..at].trim_end().len()..])
}

/// Where a top-level key's lines are, or else the empty place before the closing `---`. `None` where the key
/// is repeated, or the frontmatter does not end in a line of its own.
fn lines_of(text: &str, key: &str) -> Option<Range<usize>> {
    let mut lines = text.split_inclusive('\n');
    let mut at = lines.next().filter(|line| without_mark(line).trim_end() == "---")?.len();
    let mut found: Option<Range<usize>> = None;
    let mut is_inside = false;
    for line in lines {
        // Claude Code ends the frontmatter at the first `---`, even in the middle of a line.
        if line.contains("---") {
            return (line.trim_end() == "---").then(|| found.unwrap_or(at..at));
        }
        let end = at + line.len();
        if line.strip_prefix(key).is_some_and(|rest| rest.trim_start().starts_with(':')) {
            if found.replace(at..end).is_some() {
                return None;
            }
            is_inside = true;
        } else if !line.trim().is_empty() && !line.starts_with('#') {
            // A value goes on in indented lines, in a list's items, and in the bracket that closes a list.
            is_inside &= line.starts_with([' ', '\t', '-', ']']);
            if let Some(span) = found.as_mut().filter(|_| is_inside) {
                span.end = end;
            }
        }
        at = end;
    }
    None
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const OTHER_LINES: [&str; 7] = [
        "# a note\n",
        "\n",
        "color: red # warm\n",
        "hooks:\n  tools: nested\n",
        "toolsets: other\n",
        "notes: |\n  model: prose\n\n  More.\n",
        "when: It is: odd\n",
    ];
    const SPELLINGS: [&str; 7] = [
        "",
        "KEY: Read, Edit\n",
        "KEY : inherit   # why\n",
        "KEY:\n  - Read # first\n  # between\n  - Edit\n",
        "KEY:\n- Read\n\n- Edit\n",
        "KEY: \"Read, Edit\"\n",
        "KEY:\n",
    ];

    #[test]
    fn odd_frontmatter_is_left_alone() {
        for rest in
            ["model: a\nmodel: b\n---\n", "color: a --- b\n---\n", "model: &m opus\nother: *m\n---\n", ""]
        {
            let text = format!("---\nname: a\ndescription: Works.\n{rest}");
            assert!(set(&text, "model", &json!("sonnet")).is_none(), "{rest}");
        }
    }

    #[test]
    fn an_undo_keeps_a_comment_that_was_added_to_the_line() {
        for (old, now, want) in [
            ("", "model: sonnet # cheap\n", "# cheap\n"),
            ("model: inherit\n", "model: sonnet  # cheap\n", "model: inherit  # cheap\n"),
            ("model: inherit # why\n", "model: sonnet # why\n", "model: inherit # why\n"),
            ("model: inherit # why\n", "model: sonnet # cheap\n", "# cheap\nmodel: inherit # why\n"),
        ] {
            for line_end in ["\n", "\r\n"] {
                let file = |lines: &str| {
                    format!("---\nname: a\n{lines}description: Works.\n---\n").replace('\n', line_end)
                };
                assert_eq!(put_back(&file(now), "model", &old.replace('\n', line_end)), Some(file(want)));
            }
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(24), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn an_edit_changes_only_its_key_and_is_undone_byte_for_byte(
            others in prop::sample::subsequence(&OTHER_LINES[..], 0..=7).prop_shuffle(),
            place in any::<prop::sample::Index>(),
            spelling in prop::sample::select(&SPELLINGS[..]),
            (is_tools, has_mark, is_crlf) in any::<(bool, bool, bool)>(),
        ) {
            let (key, value) = if is_tools { ("tools", json!(["Read", "Agent(a, b)", "mcp__x__*"])) } else { ("model", json!("sonnet")) };
            let (above, below) = others.split_at(place.index(others.len() + 1));
            let ends = |text: String| if is_crlf { text.replace('\n', "\r\n") } else { text };
            let head = ends(format!("{}---\nname: a\n{}", if has_mark { "\u{feff}" } else { "" }, above.concat()));
            let tail = ends(format!("{}description: Works.\n---\nmodel: body\n---\n", below.concat()));
            let text = format!("{head}{}{tail}", ends(spelling.replace("KEY", key)));

            // Odd YAML beside a block of text does not load at all.
            prop_assume!(value_of(&text, key).is_some());
            let edited = set(&text, key, &value).unwrap();
            prop_assert_eq!(value_of(&edited.text, key), Some(value));
            prop_assert_eq!(without(&edited.text, key), head + &tail);
            prop_assert_eq!(edited.text.matches('#').count(), text.matches('#').count());
            prop_assert_eq!(edited.text.matches('\r').count(), if is_crlf { edited.text.matches('\n').count() } else { 0 });
            prop_assert_eq!(put_back(&edited.text, key, &edited.replaced), Some(text));
        }
    }
}
