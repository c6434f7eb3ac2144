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
    let line_end = if text[..span.start].ends_with("\r\n") { "\r\n" } else { "\n" };
    let items = value.as_array().map_or(vec![value], |items| items.iter().collect());
    let words = items.into_iter().filter_map(Value::as_str).collect::<Vec<_>>().join(", ");
    let old: Vec<&str> = text[span.clone()].lines().collect();
    let below = |lines: &[&str]| -> String {
        lines
            .iter()
            .filter_map(|line| comment(line))
            .map(|comment| format!("  {}{line_end}", comment.trim_start()))
            .collect()
    };
    let beside = old.first().and_then(|line| comment(line)).unwrap_or_default();
    // Claude Code's second attempt at odd YAML takes a comment beside a value for a part of it.
    let spellings = [
        format!("{key}: {words}{beside}{line_end}{}", below(old.get(1..).unwrap_or_default())),
        format!("{key}: {words}{line_end}{}", below(&old)),
        format!("{key}: {}{line_end}{}", json!(words), below(&old)),
    ];
    let mut edits = spellings.iter().map(|lines| [&text[..span.start], lines, &text[span.end..]].concat());
    let edited = edits
        .find(|edited| value_of(edited, key).as_ref() == Some(value) && differ_only_in(text, edited, key))?;
    Some(Edited { text: edited, replaced: text[span].into() })
}

/// Puts back what [`set`] replaced. `None` where the rest of the frontmatter would then read otherwise.
pub fn put_back(text: &str, key: &str, replaced: &str) -> Option<String> {
    let span = lines_of(text, key)?;
    let restored = [&text[..span.start], replaced, &text[span.end..]].concat();
    differ_only_in(text, &restored, key).then_some(restored)
}

/// The file without a key's lines.
pub fn without(text: &str, key: &str) -> String {
    lines_of(text, key).map_or(text.into(), |span| [&text[..span.start], &text[span.end..]].concat())
}

/// Of `model` or `tools`, as Claude Code reads it. `None` if the agent does not load.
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

/// With the spaces before it.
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
