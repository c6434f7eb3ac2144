//! The prompt that continues a run, and the command that gives it to Claude Code.

use std::path::PathBuf;

use crate::config::places::Places;
use crate::sys::platform;
use crate::sys::shell::{quote, quote_for_posix, quote_for_powershell};

pub fn agents_prompt(agent_ids: &[&str]) -> String {
    match agent_ids {
        [only] => {
            format!("Agent {only} was cut off. Use SendMessage to have it continue from where it stopped.")
        }
        all => format!(
            "Agents {} were cut off. Use SendMessage to have each continue from where it stopped.",
            all.join(", ")
        ),
    }
}

pub fn workflow_prompt(script: &str, run_id: &str) -> String {
    format!(
        "A workflow was cut off. Call Workflow once, with resumeFromRunId {run_id} and scriptPath {script}"
    )
}

/// Where a session can be resumed.
pub struct Resume {
    pub session: String,
    pub folder: Option<PathBuf>,
    /// The Claude folder that holds it, unless that is the usual one.
    pub claude: Option<PathBuf>,
}

impl Resume {
    pub fn command(&self, prompt: &str, places: &Places) -> String {
        if platform::HAS_POSIX_SHELL { self.for_posix(prompt, places) } else { self.for_powershell(prompt) }
    }

    /// The same for a person to paste. cmd.exe and PowerShell share no way to chain commands, but both take these
    /// two lines. Only PowerShell's form can name another Claude folder.
    pub fn lines_to_paste(&self, prompt: &str, places: &Places) -> Vec<String> {
        if platform::HAS_POSIX_SHELL || self.claude.is_some() {
            return vec![self.command(prompt, places)];
        }
        let go_there = self.folder.iter().map(|folder| format!("pushd {}", quote(&folder.to_string_lossy())));
        go_there.chain([format!("claude --resume {} {}", quote(&self.session), quote(prompt))]).collect()
    }

    fn for_posix(&self, prompt: &str, places: &Places) -> String {
        let mut line = String::new();
        if let Some(folder) = &self.folder {
            let folder = if *folder == places.home { "~".into() } else { places.for_shell(folder) };
            line += &format!("cd {folder} && ");
        }
        if let Some(claude) = &self.claude {
            line += &format!("CLAUDE_CONFIG_DIR={} ", quote_for_posix(&claude.to_string_lossy()));
        }
        line + &format!("claude --resume {} {}", quote_for_posix(&self.session), quote_for_posix(prompt))
    }

    fn for_powershell(&self, prompt: &str) -> String {
        let mut line = String::new();
        if let Some(folder) = &self.folder {
            line += &format!(
                "cd -LiteralPath {} -ErrorAction Stop; ",
                quote_for_powershell(&folder.to_string_lossy())
            );
        }
        if let Some(claude) = &self.claude {
            // A bare word here would be run as a command, but a path on Windows is always quoted.
            line +=
                &format!("$env:CLAUDE_CONFIG_DIR = {}; ", quote_for_powershell(&claude.to_string_lossy()));
        }
        line + &format!(
            "claude --resume {} {}",
            quote_for_powershell(&self.session),
            quote_for_powershell(prompt)
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn folders_are_quoted_for_the_shell() {
        let resume =
            Resume { session: "s1".into(), folder: Some("/it's $x".into()), claude: Some("/w".into()) };
        let line = resume.for_posix("Go on.", &Places::under("/home/dev".as_ref()));
        let words = ["cd", "/it's $x", "&&", "CLAUDE_CONFIG_DIR=/w", "claude", "--resume", "s1", "Go on."];
        if platform::HAS_POSIX_SHELL {
            assert_eq!(shlex::split(&line).unwrap(), words);
        }
        assert!(resume.for_powershell("Go on.").starts_with("cd -LiteralPath '/it''s $x' "));
    }
}
