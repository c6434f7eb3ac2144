//! How Claude Code interprets a `SKILL.md` or a command's file. It loads even if its frontmatter is invalid.

use gray_matter::Pod;

use super::agent_file::Flaw;
use super::frontmatter::Failure;
use super::{agent_file, frontmatter};
use crate::model::listing::tokens;

/// Claude Code cuts an entry's text at this many characters.
pub const LONGEST_ENTRY: usize = 1536;
const LONGEST_FIRST_LINE: usize = 100;

#[derive(Clone, Debug, Default)]
pub struct Skill {
    /// With `when_to_use`. Without either, the first line of the body.
    pub description: String,
    pub description_line: usize,
    /// Whether the description is the frontmatter's.
    pub is_described: bool,
    /// The frontmatter's `name`.
    pub alias: Option<String>,
    /// The line of `disable-model-invocation`, which keeps it out of the listing.
    pub typed_only: Option<usize>,
    /// Its `paths` pick some files. A skill is then listed only once such a file has been read.
    pub is_conditional: bool,
    /// Why its frontmatter is ignored.
    pub flaw: Option<Flaw>,
}

impl Skill {
    pub fn read(text: &str) -> Self {
        let mut skill = Self { description_line: 1, ..Self::default() };
        let mut body = text;
        match frontmatter::parse(text) {
            Ok(found) => {
                let string = |key: &str| match found.fields.get(key) {
                    Some(Pod::String(value)) if !value.trim().is_empty() => Some(value.trim().to_owned()),
                    _ => None,
                };
                let parts: Vec<String> =
                    ["description", "when_to_use"].into_iter().filter_map(string).collect();
                skill.description = parts.join(" - ");
                skill.is_described = !parts.is_empty();
                skill.description_line = found.line_of("description");
                skill.alias = string("name");
                let key = "disable-model-invocation";
                if found.fields.get(key).is_some_and(is_true) {
                    skill.typed_only = Some(found.line_of(key));
                }
                skill.is_conditional = found.fields.get("paths").is_some_and(picks_some_files);
                body = &text["---".len() + found.source.len() + "---".len()..];
            }
            Err(Failure::NotAtStart) => {}
            Err(failure) => {
                skill.flaw = Some(agent_file::unparsed(failure, text));
                body = text.splitn(3, "---").nth(2).unwrap_or(text);
            }
        }
        if skill.description.is_empty() {
            let first = body.lines().map(str::trim).find(|line| !line.is_empty()).unwrap_or_default();
            skill.description =
                first.trim_start_matches(['#', ' ']).chars().take(LONGEST_FIRST_LINE).collect();
        }
        skill
    }

    /// An estimate of its entry in a listing.
    pub fn context_tokens(&self, name: &str) -> u64 {
        let text: String = self.description.chars().take(LONGEST_ENTRY).collect();
        tokens(format!("- {name}: {text}\n").len())
    }
}

fn is_true(value: &Pod) -> bool {
    match value {
        Pod::Boolean(flag) => *flag,
        Pod::Integer(number) => *number == 1,
        Pod::String(word) => ["true", "yes", "on", "1"].contains(&word.trim().to_lowercase().as_str()),
        _ => false,
    }
}

/// No patterns, or only patterns that match every file, mean that it is always listed.
fn picks_some_files(paths: &Pod) -> bool {
    match paths {
        Pod::String(patterns) => patterns
            .split(',')
            .map(str::trim)
            .any(|pattern| !["", "**"].contains(&pattern.strip_suffix("/**").unwrap_or(pattern))),
        Pod::Array(items) => items.iter().any(picks_some_files),
        _ => false,
    }
}
