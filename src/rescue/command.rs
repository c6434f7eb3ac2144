//! The prompt that continues a run, and the command that gives it to Claude Code.

use std::path::Path;

use crate::config::places::Places;
use crate::sys::shell;

pub fn agent_prompt(agent_id: &str) -> String {
    format!("Agent {agent_id} was cut off. Use SendMessage to have it continue from where it stopped.")
}

pub fn workflow_prompt(script: &str, run_id: &str) -> String {
    format!(
        "A workflow was cut off. Call Workflow once, with resumeFromRunId {run_id} and scriptPath {script}"
    )
}

/// Where a session can be resumed.
pub struct Resume<'a> {
    pub session: &'a str,
    pub folder: Option<&'a Path>,
    /// The Claude folder that holds it, unless that is the usual one.
    pub claude: Option<&'a Path>,
}

impl Resume<'_> {
    pub fn command(&self, prompt: &str, places: &Places) -> String {
        if cfg!(windows) { self.for_powershell(prompt) } else { self.for_posix(prompt, places) }
    }

    fn for_posix(&self, prompt: &str, places: &Places) -> String {
        let mut line = String::new();
        if let Some(folder) = self.folder {
            let folder = if folder == places.home { "~".into() } else { places.for_shell(folder) };
            line += &format!("cd {folder} && ");
        }
        if let Some(claude) = self.claude {
            line += &format!("CLAUDE_CONFIG_DIR={} ", shell::quote(&claude.to_string_lossy()));
        }
        line + &format!("claude --resume {} {}", shell::quote(self.session), shell::quote(prompt))
    }

    fn for_powershell(&self, prompt: &str) -> String {
        let mut line = String::new();
        if let Some(folder) = self.folder {
            line += &format!("cd -LiteralPath {} -ErrorAction Stop; ", literal(&folder.to_string_lossy()));
        }
        if let Some(claude) = self.claude {
            line += &format!("$env:CLAUDE_CONFIG_DIR = {}; ", literal(&claude.to_string_lossy()));
        }
        line + &format!("claude --resume {} {}", literal(self.session), literal(prompt))
    }
}

/// PowerShell takes curly quotes for quotes too.
fn literal(text: &str) -> String {
    let mut out = String::from("'");
    for c in text.chars() {
        if matches!(c, '\'' | '\u{2018}'..='\u{201b}') {
            out.push(c);
        }
        out.push(c);
    }
    out + "'"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn folders_are_quoted_for_the_shell() {
        let resume =
            Resume { session: "s1", folder: Some(Path::new("/it's $x")), claude: Some(Path::new("/w")) };
        let line = resume.for_posix("Go on.", &Places::under(Path::new("/home/dev")));
        let words = ["cd", "/it's $x", "&&", "CLAUDE_CONFIG_DIR=/w", "claude", "--resume", "s1", "Go on."];
        assert_eq!(shlex::split(&line).unwrap(), words);
        assert!(resume.for_powershell("Go on.").starts_with("cd -LiteralPath '/it''s $x' "));
    }
}
