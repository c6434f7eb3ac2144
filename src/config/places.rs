//! The paths of every file and folder that agentctl uses.

use std::path::{Path, PathBuf};

use crate::sys::text::with_slashes;
use crate::sys::{platform, shell};

#[derive(Clone, Debug)]
pub struct Places {
    pub home: PathBuf,
    pub claude: PathBuf,
    pub data: PathBuf,
    pub plugins: PathBuf,
    /// `.claude.json`, or the `.config.json` in the Claude folder that replaces it.
    pub client_state: PathBuf,
    /// Where an administrator puts agents and settings for every user.
    pub managed: PathBuf,
    /// The files in which macOS keeps a configuration profile's settings, the strongest first.
    pub managed_preferences: Vec<PathBuf>,
    /// The flags that lead another command to the same folders, each with a space before it.
    pub flags: String,
}

impl Places {
    pub fn under(home: &Path) -> Self {
        let claude = home.join(".claude");
        Self {
            home: home.into(),
            data: Self::usual_data(&claude),
            plugins: claude.join("plugins"),
            client_state: home.join(".claude.json"),
            claude,
            managed: home.join("managed"),
            managed_preferences: Vec::new(),
            flags: String::new(),
        }
    }

    /// The data folder when neither a flag nor the environment names one.
    pub fn usual_data(claude: &Path) -> PathBuf {
        claude.join("agentctl")
    }

    pub fn projects(&self) -> PathBuf {
        self.claude.join("projects")
    }

    pub fn agents(&self) -> PathBuf {
        self.claude.join("agents")
    }

    pub fn settings(&self) -> PathBuf {
        self.claude.join("settings.json")
    }

    pub fn older_ledger(&self) -> PathBuf {
        self.claude.join("logs").join("agent-invocations.jsonl")
    }

    pub fn ledger(&self) -> PathBuf {
        self.data.join("agent-invocations.jsonl")
    }

    pub fn uses_ledger(&self) -> PathBuf {
        self.data.join("extension-uses.jsonl")
    }

    pub fn traces(&self) -> PathBuf {
        self.data.join("traces.jsonl")
    }

    pub fn database(&self) -> PathBuf {
        self.data.join("history.db")
    }

    pub fn config(&self) -> PathBuf {
        self.data.join("config.toml")
    }

    pub fn keep_list(&self) -> PathBuf {
        self.data.join("keep.toml")
    }

    pub fn switch_list(&self) -> PathBuf {
        self.data.join("switches.toml")
    }

    pub fn archive(&self) -> PathBuf {
        self.data.join("archive")
    }

    pub fn daily_summary(&self) -> PathBuf {
        self.claude.join("logs").join("agent-usage-latest.md")
    }

    pub fn daily_log(&self) -> PathBuf {
        self.data.join("daily.log")
    }

    pub fn schedule_choice(&self) -> PathBuf {
        self.data.join("schedule.json")
    }

    /// It is there while `install`'s hooks are in a settings file that agentctl created.
    pub fn created_settings_mark(&self) -> PathBuf {
        self.data.join("created-settings")
    }

    pub fn dashboard(&self) -> PathBuf {
        self.data.join("dashboard.html")
    }

    pub fn reports(&self) -> PathBuf {
        self.data.join("reports")
    }

    pub fn meters(&self) -> PathBuf {
        self.data.join("meters")
    }

    pub fn reminder(&self) -> PathBuf {
        self.data.join("reminder.json")
    }

    pub fn reminded(&self) -> PathBuf {
        self.data.join("reminded.json")
    }

    /// What the hook and the daily job run, where the program's own folder may not last.
    pub fn program_copy(&self) -> PathBuf {
        self.data.join("bin").join(format!("agentctl{}", std::env::consts::EXE_SUFFIX))
    }

    pub fn hook_log(&self) -> PathBuf {
        self.data.join("hook.log")
    }

    /// A path with the home folder as `~`. That form has slashes on every system, so that a ledger or a keep list
    /// suits any machine.
    pub fn shorten(&self, path: impl AsRef<Path>) -> String {
        let path = path.as_ref();
        match path.strip_prefix(&self.home) {
            Ok(_) if self.home.parent().is_none() => path.display().to_string(),
            Ok(rest) if rest.as_os_str().is_empty() => "~".into(),
            Ok(rest) => format!("~/{}", with_slashes(rest)),
            Err(_) => platform::usual_spelling(path).display().to_string(),
        }
    }

    pub fn journal(&self) -> PathBuf {
        self.data.join("journal.toml")
    }

    /// A command for the user to paste, which acts on the same folders as this one.
    pub fn command(&self, words: &str) -> String {
        if words.contains(" -- ") {
            format!("agentctl{} {words}", self.flags)
        } else {
            format!("agentctl {words}{}", self.flags)
        }
    }

    /// A path to type into a shell.
    pub fn for_shell(&self, path: &Path) -> String {
        let short = self.shorten(path);
        match short.strip_prefix("~/") {
            // PowerShell would take that for two words. agentctl expands a quoted `~` itself.
            Some(rest) if platform::HAS_POSIX_SHELL || shell::quote(rest) == rest => {
                format!("~/{}", shell::quote(rest))
            }
            _ => shell::quote(&short),
        }
    }

    pub fn expand(&self, path: impl AsRef<Path>) -> PathBuf {
        let path = path.as_ref();
        path.strip_prefix("~").map_or_else(
            |_| platform::usual_spelling(path),
            |rest| self.home.components().chain(rest.components()).collect(),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_home_folder_itself_becomes_a_tilde() {
        let places = Places::under(Path::new("/home/dev"));
        for (long, short) in [("/home/dev", "~"), ("/home/dev/a", "~/a"), ("/home/devon/a", "/home/devon/a")]
        {
            assert_eq!(places.shorten(long), short);
            assert_eq!(places.expand(short), Path::new(long));
        }
    }
}
