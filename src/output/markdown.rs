//! Markdown in which other people's text stays text.

use super::table::Column;
use crate::sys::text::one_line;

pub fn escape(text: &str) -> String {
    let text = one_line(text);
    let mut out = String::with_capacity(text.len());
    let mut is_in_word = false;
    for (at, c) in text.char_indices() {
        // Inside a word an underscore means nothing, and `mcp__tool` reads better bare. The first of a
        // run of underscores decides for all of them, so that a long run is read only once.
        if c == '_' && !text[..at].ends_with('_') {
            is_in_word = text[..at].ends_with(char::is_alphanumeric)
                && text[at..].trim_start_matches('_').starts_with(char::is_alphanumeric);
        }
        match c {
            '\\' => out += "&#92;",
            '_' if is_in_word => out.push(c),
            '|' | '<' | '>' | '&' | '[' | ']' | '*' | '_' | '`' | '~' | '$' => out.extend(['\\', c]),
            '#' | '+' if at == 0 => out.extend(['\\', c]),
            _ => out.push(c),
        }
    }
    out
}

pub fn table(columns: &[Column], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
    let rule = |column: &Column| if matches!(column, Column::Right(_)) { "--:" } else { "---" }.to_owned();
    let head =
        [columns.iter().map(|column| column.title().into()).collect(), columns.iter().map(rule).collect()];
    head.into_iter()
        .chain(rows.into_iter().map(|row| row.iter().map(|cell| escape(cell)).collect()))
        .map(line)
        .collect()
}

/// Text in a fence that nothing in it can close.
pub fn fenced(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}text\n{text}{fence}\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_is_inert() {
        assert_eq!(escape("a|b\n<i> [x](y) _it_ mcp__a \\|"), r"a\|b \<i\> \[x\](y) \_it\_ mcp__a &#92;\|");
        assert_eq!(fenced("````\n"), "`````text\n````\n`````\n");
    }
}
