//! Finds the paths in a tool's input that may lead to an agent, skill, command or plugin.
//!
//! It does not try to understand the command around a path: any word may be one.

use std::collections::{BTreeSet, HashMap};
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};
use regex::Regex;
use serde_json::Value;

use crate::sys::raw::Raw;

/// One of these is in the path of every item, unless a link or a marketplace puts the item elsewhere.
const CLUES: [&str; 8] =
    ["skills", "agents/", r"agents\", "commands/", r"commands\", "plugins/", r"plugins\", ".claude"];
const LONGEST_PATH: usize = 1024;
/// Further on, a text is a file's content, of which only the lines with a clue are looked at.
const LONGEST_COMMAND: usize = 4096;
const ENTERING: [&str; 5] = ["cd", "pushd", "Set-Location", "Push-Location", "sl"];
const SHELL_MARKS: &str = ";|&<>()[]=,'\"`@";

pub struct PathFinder {
    clues: AhoCorasick,
    /// The names of the files and folders that hold items and have no clue in their path.
    watched: Vec<String>,
}

/// What earlier words of a command mean for later ones.
#[derive(Clone)]
struct Shell {
    folder: String,
    variables: HashMap<String, String>,
}

impl PathFinder {
    pub fn new(watched: Vec<String>) -> Self {
        let clues = CLUES.into_iter().chain(watched.iter().map(String::as_str));
        // Only this kind of search can use the processor's vector instructions.
        let clues = AhoCorasick::builder().match_kind(MatchKind::LeftmostFirst).build(clues);
        Self { clues: clues.expect("a few short words"), watched }
    }

    /// `cwd` is where the session was at the time, as JSON.
    pub fn in_input(&self, input: Raw<'_>, cwd: Raw<'_>) -> BTreeSet<String> {
        let mut found = BTreeSet::new();
        if !self.clues.is_match(input.json()) && !self.clues.is_match(cwd.json()) {
            return found;
        }
        let cwd = with_slashes(&cwd.string().unwrap_or_default());
        found.extend(self.shortened(&cwd));
        let mut waiting = vec![input.parse::<Value>().unwrap_or_default()];
        while let Some(value) = waiting.pop() {
            match value {
                Value::String(text) => self.in_text(&text, &cwd, &mut found),
                Value::Array(items) => waiting.extend(items),
                Value::Object(fields) => waiting.extend(fields.into_values()),
                _ => {}
            }
        }
        found
    }

    /// Whether a command names a whole folder of items, and may pick one by a loop, a variable or a program.
    pub(super) fn may_pick_an_item(&self, command: &str, cwd: &str) -> bool {
        static FOLDER: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"(?-u)\.claude[\w-]*["'/\\, ]+(?:skills|agents|commands)(?:[/\\]?(?:$|[\s"';)&])|[/\\][${`%])"#).expect("a fixed pattern")
        });
        [command, cwd].iter().any(|text| text.contains(".claude") && FOLDER.is_match(text))
    }

    fn in_text(&self, text: &str, cwd: &str, found: &mut BTreeSet<String>) {
        let mut shell = Shell { folder: cwd.into(), variables: HashMap::new() };
        let mut seen = 0;
        for line in text.lines() {
            seen += line.len();
            if seen - line.len() > LONGEST_COMMAND && !self.clues.is_match(line) {
                continue;
            }
            if line.starts_with(['/', '~']) || is_windows_path(line) {
                self.try_word(line, &shell, found);
            }
            // A POSIX shell drops a backslash, and on Windows it separates folders.
            if line.contains('\\') {
                let mut on_windows = shell.clone();
                self.in_line(&with_slashes(line), &mut on_windows, found);
                if line.contains(r":\") || line.contains(r"\.claude") {
                    shell = on_windows;
                    continue;
                }
            }
            self.in_line(line, &mut shell, found);
        }
    }

    fn in_line(&self, line: &str, shell: &mut Shell, found: &mut BTreeSet<String>) {
        let words = shlex::split(&line.replace('#', " ")).unwrap_or_else(|| vec![line.into()]);
        let mut is_entered = false;
        for word in words {
            // The word itself may hold spaces, or be a whole command in quotes.
            if word.contains([' ', ',']) {
                self.try_word(&word, shell, found);
            }
            let word = shell.expand(word.trim_end_matches([';', '&']));
            if let Some((name, value)) = word.split_once('=').filter(|(_, value)| value.len() < LONGEST_PATH)
            {
                shell.variables.insert(name.into(), value.into());
            }
            for piece in word
                .split(|c: char| c.is_whitespace() || SHELL_MARKS.contains(c))
                .filter(|piece| !piece.is_empty())
            {
                if piece.starts_with('-') && is_entered {
                    continue;
                }
                if is_entered && piece.len() + shell.folder.len() < LONGEST_PATH {
                    shell.folder = shell.resolve(piece);
                    found.extend(self.shortened(&shell.folder));
                } else {
                    self.try_word(piece, shell, found);
                }
                is_entered =
                    piece == "-C" || ENTERING.iter().any(|command| command.eq_ignore_ascii_case(piece));
            }
        }
    }

    fn try_word(&self, word: &str, shell: &Shell, found: &mut BTreeSet<String>) {
        if word.len() > LONGEST_PATH || word.contains("://") && !word.starts_with("file:") {
            return;
        }
        let word = shell.expand(word.trim_start_matches("file://").trim_end_matches(['.', ':']));
        for word in without_braces(&with_slashes(&word)) {
            // A list of folders, or a folder and where to mount it.
            let paths =
                if is_windows_path(&word) { vec![&*word] } else { word.split(':').chain([&*word]).collect() };
            for path in paths.into_iter().filter(|path| path.contains(['/', '.'])) {
                found.extend(self.shortened(&shell.resolve(&shell.expand(path))));
            }
        }
    }

    /// As much of a path as can tell which item it is in. `None` if it cannot be in any.
    pub fn shortened(&self, path: &str) -> Option<String> {
        let parts: Vec<&str> = path.split('/').collect();
        // macOS and Windows ignore case.
        let lower = path.to_ascii_lowercase();
        let lower: Vec<&str> = lower.split('/').collect();
        let mut length = None;
        for (at, part) in lower.iter().enumerate() {
            let is_in_claude_folder = at > 0 && lower[at - 1].starts_with(".claude");
            let below = match (*part, lower.get(at + 1).copied()) {
                _ if self.watched.iter().any(|name| name.eq_ignore_ascii_case(part)) => 4,
                (_, None) => continue,
                ("skills", _) => 2,
                ("agents" | "commands", _) if is_in_claude_folder || path.ends_with(".md") => 8,
                ("plugins", Some("cache" | "marketplaces")) => 8,
                _ => continue,
            };
            length = length.max(Some(at + 1 + below));
        }
        Some(parts[..length?.min(parts.len())].join("/"))
    }
}

impl Shell {
    fn expand(&self, word: &str) -> String {
        let Some(rest) = word.strip_prefix('$') else { return word.into() };
        let (name, inside) = rest.split_once('/').unwrap_or((rest, ""));
        let start = match name.trim_matches(['{', '}']) {
            "HOME" | "USERPROFILE" | "env:USERPROFILE" => "~",
            "PWD" => &self.folder,
            name => match self.variables.get(name) {
                Some(value) => value,
                None => return word.into(),
            },
        };
        format!("{start}/{inside}")
    }

    /// A path that starts with a variable which is not known stays so.
    fn resolve(&self, word: &str) -> String {
        let is_whole = word.starts_with(['/', '~', '$', '%']) || is_windows_path(word);
        let whole = if is_whole { word.into() } else { format!("{}/{word}", self.folder) };
        let mut parts: Vec<&str> = Vec::new();
        for (at, part) in whole.split('/').enumerate() {
            match part {
                "" | "." if at > 0 => {}
                ".." if parts.len() > 1 => drop(parts.pop()),
                part => parts.push(part),
            }
        }
        parts.join("/")
    }
}

fn is_windows_path(text: &str) -> bool {
    matches!(text.as_bytes(), [letter, b':', b'\\' | b'/', ..] if letter.is_ascii_alphabetic())
}

fn with_slashes(path: &str) -> String {
    path.replace('\\', "/")
}

/// `a/{b,c}/d` is two paths.
fn without_braces(word: &str) -> Vec<String> {
    let parts = word.rsplit_once('{').and_then(|(before, rest)| Some((before, rest.split_once('}')?)));
    match parts {
        Some((before, (choices, after))) if choices.contains(',') => {
            choices.split(',').map(|choice| format!("{before}{choice}{after}")).collect()
        }
        _ => vec![word.into()],
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(command: &str) -> BTreeSet<String> {
        let input = serde_json::json!({"command": command}).to_string();
        PathFinder::new(vec!["toolbox".into()]).in_input(Raw::new(&input), Raw::new(r#""/home/a/shop""#))
    }

    #[test]
    fn a_path_is_found_however_a_shell_spells_it() {
        for (command, path) in [
            ("python3 ~/.claude/skills/pdf/fill.py", "~/.claude/skills/pdf/fill.py"),
            (r#"node "${HOME}"/.claude/skills/pdf/a/b/c.js"#, "~/.claude/skills/pdf/a"),
            (r"cat ~/.claude/skills/two\ words/x", "~/.claude/skills/two words/x"),
            ("cd ~/.claude && cd skills; sh pdf/run.sh", "~/.claude/skills/pdf/run.sh"),
            ("D=$HOME/.claude/skills; $D/pdf/run", "~/.claude/skills/pdf/run"),
            ("bash -c 'cat <../shop/.claude/agents/x.md'", "/home/a/shop/.claude/agents/x.md"),
            ("ls ~/.claude/skills/{pdf,api}/", "~/.claude/skills/api"),
            ("it's in --file=$ROOT/skills/pdf/x", "$ROOT/skills/pdf/x"),
            (r"type C:\Users\a\.claude\commands\old.md", "C:/Users/a/.claude/commands/old.md"),
            (r"python .claude\skills\pdf\fill.py", "/home/a/shop/.claude/skills/pdf/fill.py"),
            (r"Set-Location -Path ~\.claude; python skills\pdf\fill.py", "~/.claude/skills/pdf/fill.py"),
            ("cat ~/.claude/Agents/x.md", "~/.claude/Agents/x.md"),
            ("/opt/toolbox/run --fast", "/opt/toolbox/run"),
        ] {
            assert!(found(command).contains(path), "{command}: {:?}", found(command));
        }
    }

    #[test]
    fn other_paths_are_not_kept() {
        assert_eq!(
            found("cat src/commands/add.rs ~/.claude/settings.json https://x.org/skills/pdf skills"),
            [].into()
        );
    }
}
