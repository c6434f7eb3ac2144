//! Decides which occurrences of a name refer to the item of that name.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use crate::model::words::is_whole_word;

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a fixed pattern")
}

/// A URL, or a line of frontmatter that forbids tools.
static ANYWHERE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?m-u)://[A-Za-z0-9._~:/?#@!$&+=%-]+|^(?:disallowedTools|disallowed-tools):[ -~]*")
});

/// A deny list, or else any one string, with the colon that makes it a key.
static IN_SETTINGS: LazyLock<Regex> = LazyLock::new(|| {
    let string = r#""(?:[^"\\]|\\.)*""#;
    pattern(&format!(
        r#""(?:deny|(?:dis|en)abledMcpjsonServers|(?:denied|allowed)McpServers)"\s*:\s*\[(?:{string}|[\s,:{{}}])*\]|{string}(?:\s*:)?"#
    ))
});

/// A list of permissions that are granted in advance, and an entry of it for a skill or a command.
static ALLOW_LIST: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#""allow"\s*:\s*\[(?:"(?:[^"\\]|\\.)*"|[\s,])*\]"#));
static RULE_FOR_A_SKILL: LazyLock<Regex> = LazyLock::new(|| pattern(r#""(?:Skill|SlashCommand)[(:][^"]*""#));

/// The text before a name where a file selects an agent, a skill or a server, rather than just mentions one.
static PICKS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?-u)(?:(?:subagent_type|agentType|\bagent)["'`]?\s*[:=]\s*["'`]?|--agent[ =]["']?|(?:Agent|Task)\((?:[\w:-]+,\s*)*["']?|@agent-|Skill\(["']?|\b(?:skills?|mcpServers)["'`]?\s*[:=](?:[\s\["'`-]|[\w:-]+["']?(?:,|\s+-\s))*|(?:^|[\s`"(])/)$"#,
    )
});

/// The text with the parts that are not dependencies blanked out. Byte offsets are unchanged.
pub fn without_false_leads(text: &str, is_settings: bool) -> String {
    let mut ranges: Vec<Range<usize>> = ANYWHERE.find_iter(text).map(|found| found.range()).collect();
    if is_settings {
        let is_value = |found: &regex::Match<'_>| found.as_str().ends_with('"');
        ranges
            .extend(IN_SETTINGS.find_iter(text).filter(|found| !is_value(found)).map(|found| found.range()));
        // Claude Code adds such a rule when the user allows a skill once, and nobody takes it out again.
        for list in ALLOW_LIST.find_iter(text) {
            let rules = RULE_FOR_A_SKILL.find_iter(list.as_str());
            ranges.extend(rules.map(|rule| list.start() + rule.start()..list.start() + rule.end()));
        }
    }
    let mut rest = text.to_owned();
    for range in ranges {
        rest.replace_range(range.clone(), &" ".repeat(range.len()));
    }
    rest
}

/// Whether the word is more than prose: a qualified name, or the value of `subagent_type` or the like.
pub fn picks(text: &str, word: Range<usize>) -> bool {
    let before = &text[text.floor_char_boundary(word.start.saturating_sub(120))..word.start];
    text[word.clone()].starts_with("mcp__") || text[word].contains([':', '@']) || PICKS.is_match(before)
}

/// Servers are often named with ordinary words, so only `mcp__name`, a setting, or "MCP" or "server" beside
/// it counts.
pub fn names_a_server(text: &str, word: Range<usize>, is_settings: bool) -> bool {
    // Between the two may stand punctuation, a line break, a few words that introduce it, and other names of a list.
    static BEFORE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i)(?:^|[^a-z])(?:mcp|(?:mcp)?servers?)(?:_?name)?[^a-z0-9.]+(?:(?:called|named|tools?|get|add|and|or|[a-z0-9_-]+[`*]*(?:,| and| or|\n\s*[-*]))[^a-z0-9.]+)*$",
        )
    });
    static AFTER: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i)^(?:'s)?(?:[`*]*(?:,? and|,? or|,) [`*]*[a-z0-9_-]+)*[^a-z0-9.]{1,6}(?:mcps?|servers?)(?:$|[^a-z])",
        )
    });
    let before = &text[text.floor_char_boundary(word.start.saturating_sub(120))..word.start];
    let after = &text[word.end..text.floor_char_boundary(word.end + 120)];
    let is_whole_value = is_settings && before.ends_with('"') && after.starts_with('"');
    let is_resource = before.ends_with(['@', '/']) && after.starts_with(':');
    let is_in_list = before.contains("mcpServers") && PICKS.is_match(before);
    text[word.clone()].starts_with("mcp__")
        || text[word].contains(':')
        || is_whole_value
        || is_resource
        || is_in_list
        || BEFORE.is_match(before)
        || AFTER.is_match(after)
}

/// As in "the notes-mcp server".
pub fn has_mcp_suffix(text: &str, word: Range<usize>) -> bool {
    let end = word.end + "-mcp".len();
    text.get(word.end..end).is_some_and(|suffix| suffix.eq_ignore_ascii_case("-mcp"))
        && is_whole_word(text, word.start..end)
}

/// In settings: whether it is an ordinary word in a permission rule or a hook's command, as in `npm test`.
pub fn is_word_of_a_command(text: &str, word: Range<usize>) -> bool {
    let (before, after) = (&text[..word.start], &text[word.end..]);
    let is_whole_value = before.ends_with('"') && after.starts_with('"');
    let is_in_its_path = before.trim_end_matches(['/', '\\']).ends_with("skills")
        && before.ends_with(['/', '\\'])
        || text[word.clone()].contains(['/', '\\']);
    let line = &before[before
        .rfind('\n')
        .map_or(0, |at| at + 1)
        .max(before.floor_char_boundary(before.len().saturating_sub(2000)))..];
    let value = line
        .rsplit(": \"")
        .next()
        .unwrap_or(line)
        .rsplit(", \"")
        .next()
        .unwrap_or(line)
        .trim_start_matches([' ', '\t', '"', '[']);
    static RULE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"(?:^|")(?:Bash|PowerShell|Read|Edit|Write|Glob|Grep|WebFetch)\([^"]*$"#));
    let is_argument = text[word.clone()].chars().all(char::is_alphabetic)
        && line.contains("\"command\"")
        && !value.contains("claude");
    !is_whole_value
        && !is_in_its_path
        && !picks(text, word)
        && (RULE.is_match(value) || is_argument && !value.contains("echo"))
}

/// The line around a word. Of a very long line, enough that a secret near the word is still whole.
pub fn line_around(text: &str, word: Range<usize>) -> &str {
    let from = text.floor_char_boundary(word.start.saturating_sub(1000));
    let until = text.floor_char_boundary(word.end + 1000);
    let start = text[from..word.start].rfind('\n').map_or(from, |at| from + at + 1);
    let end = text[word.end..until].find('\n').map_or(until, |at| word.end + at);
    text[start..end].trim()
}
