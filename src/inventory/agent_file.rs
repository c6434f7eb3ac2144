//! How Claude Code interprets one agent file.

use gray_matter::Pod;

use super::frontmatter;
use super::frontmatter::{Failure, Frontmatter, REPEATED};
use crate::model::listing::tokens;

#[derive(Clone, Debug, PartialEq)]
pub enum Reading {
    Loads(AgentSpec),
    /// Meant as an agent, but silently skipped by Claude Code.
    Broken(Flaw),
    /// A README, or other notes.
    NoAgent,
    /// Unreadable, binary, oversized or looping.
    PassedOver(Flaw),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Flaw {
    pub rule: &'static str,
    pub line: usize,
    pub message: String,
    pub fix: String,
    /// The name that the file was probably meant to have.
    pub name: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct AgentSpec {
    pub name: String,
    pub description: String,
    pub model: Option<String>,
    /// `None` grants every tool.
    pub tools: Option<Vec<String>>,
    pub disallowed_tools: Vec<String>,
    /// An agent that Claude Code starts to watch this one.
    pub observer: Option<String>,
    /// Each top-level key with its line.
    pub keys: Vec<(String, usize)>,
    /// What cut the description short, and the text that was lost.
    pub cut: Option<(&'static str, String)>,
}

impl Flaw {
    pub fn new(rule: &'static str, line: usize, message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { rule, line, message: message.into(), fix: fix.into(), name: None }
    }

    pub fn unreadable(error: &std::io::Error) -> Self {
        let fix = "fix its link or permissions, or remove it";
        Self::new("unreadable", 1, format!("it cannot be read: {error}"), fix)
    }

    pub fn utf16() -> Self {
        Self::new("not-utf8", 1, "it is saved as UTF-16", "save it as UTF-8")
    }
}

pub fn read(text: &str, file_stem: &str) -> Reading {
    let flaw = match frontmatter::parse(text)
        .map_err(|failure| unparsed(failure, text))
        .and_then(|found| checked(&found, text))
    {
        Ok(agent) => return Reading::Loads(agent),
        Err(flaw) => flaw,
    };
    // An opening `---` near the top, then a key that only an agent would have.
    let lines = || text.split(['\n', '\r']).map(str::trim).filter(|line| !line.is_empty());
    let opens = lines().take(4).position(|line| line.starts_with("---"));
    let value_of = |key: &str| {
        let block = lines().skip(opens? + 1).take_while(|line| *line != "---").take(200);
        block
            .filter_map(|line| line.split_once(':'))
            .find(|(found, _)| found.trim().eq_ignore_ascii_case(key))
            .map(|(_, value)| value)
    };
    // `changelog.md` with a name is an agent that writes changelogs.
    let could_be_agent = value_of("name").is_some() && !is_upper_case(file_stem);
    if is_documentation(file_stem) && !could_be_agent
        || ["name", "description", "tools", "model"].into_iter().all(|key| value_of(key).is_none())
    {
        return Reading::NoAgent;
    }
    let name = value_of("name")
        .map(|name| name.trim().trim_matches(['"', '\'']).to_owned())
        .filter(|name| !name.is_empty());
    Reading::Broken(Flaw { name, ..with_invisible_cause(flaw, text) })
}

/// A plugin's files always load, under their stem if need be.
pub fn read_in_plugin(text: &str, file_stem: &str) -> AgentSpec {
    let agent = frontmatter::parse(text).map(|found| fields(&found, text)).unwrap_or_default();
    AgentSpec { name: if agent.name.is_empty() { file_stem.into() } else { agent.name }, ..agent }
}

/// `README_CN` is documentation; `readme_writer` is not.
pub fn is_documentation(file_stem: &str) -> bool {
    let separators: &[char] = if is_upper_case(file_stem) { &['.', '_'] } else { &['.'] };
    let stem = file_stem.split(separators).next().unwrap_or_default().to_ascii_lowercase();
    ["readme", "index", "changelog", "contributing", "license", "claude", "agents"].contains(&stem.as_str())
}

fn is_upper_case(file_stem: &str) -> bool {
    !file_stem.split(['.', '_']).next().unwrap_or_default().contains(char::is_lowercase)
}

/// Reports a cause that is invisible in an editor, instead of its symptom.
fn with_invisible_cause(flaw: Flaw, text: &str) -> Flaw {
    let mut block = text.lines().enumerate().skip(1).take_while(|(_, line)| !line.starts_with("---"));
    let has_hard_space =
        |line: &str| line.split_once(':').is_some_and(|(_, rest)| rest.starts_with('\u{a0}'));
    let (line, message, fix) = if text.starts_with("---\r") && !text.starts_with("---\r\n") {
        (1, "its lines end in a bare carriage return", "save it with LF or CRLF line endings")
    } else if let Some((at, _)) = block.find(|(_, line)| has_hard_space(line)) {
        (at + 1, "a no-break space follows the colon", "type an ordinary space in its place")
    } else {
        return flaw;
    };
    Flaw::new(flaw.rule, line, message, fix)
}

pub(super) fn unparsed(failure: Failure, text: &str) -> Flaw {
    match failure {
        Failure::NotAtStart => {
            let line =
                text.lines().position(|line| line.trim_start().starts_with("---")).map_or(1, |at| at + 1);
            let fix = "put `---` alone on the very first line, with nothing above or before it";
            Flaw::new("frontmatter-not-first", line, "the file does not start with its frontmatter", fix)
        }
        Failure::Unclosed => Flaw::new(
            "frontmatter-unclosed",
            1,
            "the frontmatter is never closed",
            "add a `---` line after its last key",
        ),
        Failure::Yaml { line, cause } => {
            let fix =
                "quote the value; for text of several lines write `description: |` and indent each line";
            Flaw::new("invalid-yaml", line, format!("the frontmatter is not valid YAML ({cause})"), fix)
        }
    }
}

fn checked(found: &Frontmatter<'_>, text: &str) -> Result<AgentSpec, Flaw> {
    let agent = fields(found, text);
    for (key, rule, value) in
        [("name", "missing-name", &agent.name), ("description", "missing-description", &agent.description)]
    {
        if !value.is_empty() {
            continue;
        }
        let other_case = found.fields.keys().filter(|other| other.eq_ignore_ascii_case(key)).min();
        return Err(match (found.fields.get(key), other_case) {
            (Some(Pod::Null | Pod::String(_)), _) => {
                Flaw::new(rule, found.line_of(key), format!("`{key}` is empty"), "give it a value")
            }
            (Some(_), _) => {
                Flaw::new(rule, found.line_of(key), format!("`{key}` is not text"), "put its value in quotes")
            }
            (None, Some(other)) => Flaw::new(
                rule,
                found.line_of(other),
                format!("`{other}` is not `{key}`"),
                "write the key in lower case",
            ),
            (None, None) if found.ends_mid_line => {
                let message = format!("a `---` inside a line ends the frontmatter before `{key}`");
                Flaw::new(rule, found.source.lines().count(), message, "remove that `---`")
            }
            (None, None) => Flaw::new(
                rule,
                1,
                format!("there is no `{key}`"),
                format!("add a `{key}:` line to the frontmatter"),
            ),
        });
    }
    if agent.name.contains([':', '：']) || agent.name.starts_with('-') || agent.name.chars().count() >= 300 {
        return Err(Flaw::new(
            "invalid-name",
            found.line_of("name"),
            "a name cannot hold `:`, start with `-` or be very long",
            "rename the agent",
        ));
    }
    Ok(agent)
}

fn fields(found: &Frontmatter<'_>, text: &str) -> AgentSpec {
    let string = |key: &str| found.fields.get(key).and_then(|value| value.as_string().ok());
    let list = |key: &str| match found.fields.get(key) {
        Some(Pod::String(text)) => split_tools(text),
        // YAML splits `[Agent(a, b)]` at its comma, so the items are joined first.
        Some(Pod::Array(items)) => {
            split_tools(&items.iter().filter_map(|item| item.as_string().ok()).collect::<Vec<_>>().join(", "))
        }
        _ => Vec::new(),
    };
    let description = string("description").unwrap_or_default();
    let mut keys: Vec<&String> = found.fields.keys().filter(|key| !key.starts_with(REPEATED)).collect();
    keys.sort();
    keys.truncate(200);
    let keys = keys.into_iter().map(|key| (key.clone(), found.line_of(key))).collect();
    AgentSpec {
        name: string("name").unwrap_or_default(),
        cut: cut(found, text, &description),
        description: description.replace("\\n", "\n"),
        model: string("model").filter(|model| !model.trim().is_empty()),
        tools: found
            .fields
            .get("tools")
            .map(|_| list("tools"))
            .filter(|tools| !tools.iter().any(|tool| tool == "*")),
        disallowed_tools: list("disallowedTools"),
        observer: string("observer"),
        keys,
    }
}

fn cut(found: &Frontmatter<'_>, text: &str, description: &str) -> Option<(&'static str, String)> {
    if found.ends_mid_line {
        return Some(("---", text.get(3 + found.source.len()..)?.lines().next()?.into()));
    }
    let lost = found.find("description")?.1.strip_prefix(description)?.trim_start();
    lost.starts_with('#').then(|| ("#", lost.into()))
}

/// Splits at commas and spaces outside parentheses.
pub fn split_tools(text: &str) -> Vec<String> {
    let mut depth = 0_usize;
    let is_separator = |c: char| {
        depth = if c == ')' { depth.saturating_sub(1) } else { depth + usize::from(c == '(') };
        depth == 0 && (c == ',' || c.is_whitespace())
    };
    text.split(is_separator).filter(|tool| !tool.is_empty()).map(Into::into).collect()
}

impl AgentSpec {
    /// "Read, Bash", "All tools" or "All tools except Write".
    pub fn tools_text(&self) -> String {
        match &self.tools {
            Some(tools) if tools.is_empty() => "None".into(),
            Some(tools) => tools.join(", "),
            None if self.disallowed_tools.is_empty() => "All tools".into(),
            None => format!("All tools except {}", self.disallowed_tools.join(", ")),
        }
    }

    /// An estimate of its line in every session's agent listing.
    pub fn context_tokens(&self) -> u64 {
        tokens(format!("- {}: {} (Tools: {})\n", self.name, self.description, self.tools_text()).len())
    }

    /// The agents that `Agent(…)` in its tools lets it call.
    pub fn callees(&self) -> Vec<&str> {
        let lists = self
            .tools
            .iter()
            .flatten()
            .filter_map(|tool| tool.strip_prefix("Agent(").or(tool.strip_prefix("Task(")));
        lists.flat_map(|list| list.trim_end_matches(')').split(',')).map(str::trim).collect()
    }

    pub fn line_of(&self, key: &str) -> usize {
        self.keys.iter().find(|(name, _)| name == key).map_or(1, |(_, line)| *line)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn front(yaml: &str) -> Reading {
        read(&format!("---\n{yaml}\n---\nBody.\n"), "file")
    }

    fn loaded(yaml: &str) -> AgentSpec {
        match front(yaml) {
            Reading::Loads(agent) => agent,
            other => panic!("{yaml:?} gave {other:?}"),
        }
    }

    #[test]
    fn claude_codes_leniencies_apply() {
        for (yaml, description) in [
            ("name: a\ndescription: When: tests fail", "When: tests fail"),
            ("name: a\r\ndescription: @team says: \"go\"\r", "@team says: \"go\""),
            ("name:\ta\ndescription:\tTabbed\ntools:\n\t- Read", "Tabbed"),
            ("name: a\ndescription: first\nhooks:\n  x: 1\n  x: 2\ndescription: last", "last"),
            ("name: a\ndescription: >-\n  one\n  two", "one two"),
        ] {
            assert_eq!(loaded(yaml).description, description);
        }
    }

    #[test]
    fn what_does_not_load_says_why_and_where() {
        for (text, rule, line) in [
            ("\n---\nname: a\ndescription: d\n---\n", "frontmatter-not-first", 2),
            ("---\nname: a\ndescription: d\n", "frontmatter-unclosed", 1),
            ("---\nname: a\ndescription: one\n  more: two\n---\n", "invalid-yaml", 4),
            ("---\nname: 404\ndescription: d\n---\n", "missing-name", 2),
            ("---\nname: a\nDescription: d\n---\n", "missing-description", 3),
            ("---\ndescription: d\nname: kit:a\n---\n", "invalid-name", 3),
        ] {
            let Reading::Broken(flaw) = read(text, "file") else { panic!("{text:?} is not broken") };
            assert_eq!((flaw.rule, flaw.line), (rule, line), "{text:?}");
        }
    }

    #[test]
    fn a_file_reads_the_same_every_time() {
        let many: String = (0..300).map(|n| format!("\nk{n}: x")).collect();
        for yaml in ["Name: a\nNAME: b\nnAme: c".into(), format!("name: a\ndescription: d{many}")] {
            assert!((0..10).all(|_| front(&yaml) == front(&yaml)));
        }
    }

    #[test]
    fn notes_are_not_broken_agents() {
        assert_eq!(read("# Notes\n\nSome text.\n", "notes"), Reading::NoAgent);
        assert_eq!(front("title: Our agents"), Reading::NoAgent);
        assert_eq!(read("---\ndescription: About\n---\n", "README"), Reading::NoAgent);
    }

    #[test]
    fn cut_descriptions_are_noticed() {
        assert_eq!(loaded("name: a\ndescription: Top #1 pick").cut, Some(("#", "#1 pick".into())));
        assert_eq!(
            loaded("name: a\ndescription: Fast --- and safe").cut,
            Some(("---", "--- and safe".into()))
        );
        assert_eq!(loaded("name: a\ndescription: \"Top #1\" # a comment").cut, None);
    }

    #[test]
    fn tools_split_outside_parentheses() {
        let agent = loaded("name: a\ndescription: d\ntools: Read Bash(git log:*), Agent(scout, Big Helper)");
        assert_eq!(agent.tools.as_ref().map(Vec::len), Some(3));
        assert_eq!(agent.callees(), ["scout", "Big Helper"]);
        assert_eq!(loaded("name: a\ndescription: d\ntools: *").tools, None);
    }

    #[test]
    fn yaml_bombs_are_refused() {
        let aliases: String = (1..40).map(|n| format!("\nk{n}: &k{n} [*k{0}, *k{0}]", n - 1)).collect();
        for yaml in
            [format!("name: a\nk0: &k0 x{aliases}"), format!("name: a\nx:\n{}y", "- ".repeat(100_000))]
        {
            assert!(matches!(front(&yaml), Reading::Broken(_)));
        }
    }
}
