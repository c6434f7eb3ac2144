//! Our entries in Claude Code's settings.json, and the `/observe` command.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Value, json};

use super::{Target, as_text};
use crate::change::json_file::{JsonFile, refusal};
use crate::change::step;
use crate::change::step::Step;
use crate::config::places::Places;
use crate::sys::fault::fault;
use crate::sys::files::Access;
use crate::sys::{files, platform, shell};

const SNIPPET: &str = include_str!("../../hooks/settings.json");
const OBSERVE_SNIPPET: &str = include_str!("../../hooks/observe-settings.json");
const REMINDER_SNIPPET: &str = include_str!("../../hooks/remind-settings.json");
const GUARD_SNIPPET: &str = include_str!("../../hooks/guard-settings.json");
const OBSERVE_COMMAND: &str = include_str!("../../hooks/observe.md");

pub const EVENTS: [&str; 2] = ["Stop", "SessionEnd"];
pub const OBSERVE_EVENT: &str = "UserPromptExpansion";
pub const GUARD_EVENT: &str = "PreToolUse";
pub const REMINDER_EVENT: &str = "SessionStart";

/// The user's settings.json, seen as a list of hooks.
pub struct HookFile<'a> {
    pub json: JsonFile,
    /// Whether hooks are written as a program with `args`.
    pub avoids_the_shell: bool,
    target: &'a Target<'a>,
}

/// One hook in the settings, at `hooks.EVENT[GROUP].hooks[INDEX]`.
pub struct Hook {
    event: String,
    group: String,
    index: String,
    /// Its command and arguments, to search in.
    pub command: String,
    /// Set if the hook is ours.
    call: Option<HookCommand>,
}

/// What a hook of ours runs.
pub struct HookCommand {
    pub program: PathBuf,
    pub data_folder: Option<PathBuf>,
}

impl Hook {
    fn keys(&self) -> Vec<&str> {
        vec!["hooks", &self.event, &self.group, "hooks", &self.index]
    }

    pub fn is_ours(&self) -> bool {
        self.call.is_some()
    }
}

impl<'a> HookFile<'a> {
    pub fn load(target: &'a Target<'a>) -> Result<Self> {
        let path = target.places.settings();
        let json = JsonFile::load(&path)?;
        let hooks = json.get(&["hooks"]);
        if !json.get(&[]).is_object() || !(hooks.is_object() || hooks.is_null()) {
            return Err(refusal(&path, ": the settings and their `hooks` must be JSON objects"));
        }
        let file = Self { json, target, avoids_the_shell: false };
        for event in [EVENTS[0], EVENTS[1], OBSERVE_EVENT] {
            file.check_list(event)?;
        }
        Ok(file)
    }

    fn check_list(&self, event: &str) -> Result<()> {
        if self.json.get(&["hooks"]).get(event).is_some_and(|groups| !groups.is_array()) {
            return Err(refusal(
                &self.target.places.settings(),
                &format!(": `hooks.{event}` must be a list"),
            ));
        }
        Ok(())
    }

    pub fn hooks(&self) -> Vec<Hook> {
        let mut found = Vec::new();
        let Some(events) = self.json.get(&["hooks"]).as_object() else { return found };
        for (event, groups) in events {
            for (group, entry) in items(groups).iter().enumerate() {
                for (index, hook) in items(&entry["hooks"]).iter().enumerate() {
                    found.push(Hook {
                        event: event.clone(),
                        group: group.to_string(),
                        index: index.to_string(),
                        command: format!("{} {}", hook["command"], hook["args"]),
                        call: call_of("hook", hook, self.target),
                    });
                }
            }
        }
        found
    }

    pub fn our_call(&self, event: &str) -> Option<HookCommand> {
        self.hooks().into_iter().filter(|hook| hook.event == event).find_map(|hook| hook.call)
    }

    /// Adds the hooks that record, or points the ones that are there at this binary.
    pub fn install_recording(&mut self) -> Result<()> {
        for event in EVENTS {
            self.install_one(event, SNIPPET)?;
        }
        Ok(())
    }

    pub fn remove_recording(&mut self) -> Result<()> {
        self.remove(|hook| hook.is_ours() && EVENTS.contains(&hook.event.as_str()))
    }

    pub fn install_observe(&mut self) -> Result<()> {
        self.install_one(OBSERVE_EVENT, OBSERVE_SNIPPET)
    }

    /// Adds each if it is wanted, and points one that is there at this binary.
    pub fn install_guard_and_reminder(&mut self, wants_guard: bool, wants_reminder: bool) -> Result<()> {
        for (event, snippet, is_wanted) in
            [(GUARD_EVENT, GUARD_SNIPPET, wants_guard), (REMINDER_EVENT, REMINDER_SNIPPET, wants_reminder)]
        {
            if is_wanted || self.our_call(event).is_some() {
                self.check_list(event)?;
                self.install_one(event, snippet)?;
            }
        }
        Ok(())
    }

    fn install_one(&mut self, event: &str, snippet: &str) -> Result<()> {
        let words = command_words("hook", self.target)?;
        let command = json!(shell_line(&words));
        let mut ours = self.hooks();
        ours.retain(|hook| hook.event == event && hook.is_ours());
        let Some((first, repeats)) = ours.split_first() else {
            let mut group = serde_json::from_str::<Value>(snippet)?["hooks"][event][0].take();
            group["hooks"][0]["command"] = command;
            if self.avoids_the_shell {
                group["hooks"][0]["command"] = json!(words[0]);
                group["hooks"][0]["args"] = json!(words[1..]);
            }
            return self.json.push(&["hooks", event], &group);
        };
        let command_key = [first.keys(), vec!["command"]].concat();
        let args_key = [first.keys(), vec!["args"]].concat();
        if self.avoids_the_shell || self.json.get(&args_key).is_array() {
            self.json.set(&command_key, &json!(words[0]))?;
            self.json.set(&args_key, &json!(words[1..]))?;
        } else {
            self.json.set(&command_key, &command)?;
        }
        self.remove_all(repeats)
    }

    pub fn remove(&mut self, is_unwanted: impl Fn(&Hook) -> bool) -> Result<()> {
        let mut unwanted = self.hooks();
        unwanted.retain(is_unwanted);
        self.remove_all(&unwanted)
    }

    /// Also removes what this leaves empty, unless it was there and empty before `install`.
    fn remove_all(&mut self, hooks: &[Hook]) -> Result<()> {
        if hooks.is_empty() {
            return Ok(());
        }
        let original = self.before_install();
        // Backwards, so that the numbers of the others stay right.
        for hook in hooks.iter().rev() {
            let all_events = ["hooks"];
            let event = ["hooks", &hook.event];
            let group = ["hooks", &hook.event, &hook.group];
            let has_siblings = items(&self.json.get(&group)["hooks"]).len() > 1;
            if has_siblings {
                self.json.remove(&hook.keys())?;
            } else {
                self.json.remove(&group)?;
            }
            for parent in [&event[..], &all_events] {
                let value = self.json.get(parent);
                let is_empty = *value == json!([]) || *value == json!({});
                let was_so_before = original.as_ref().is_some_and(|old| old.json.get(parent) == value);
                if is_empty && !was_so_before {
                    self.json.remove(parent)?;
                }
            }
        }
        Ok(())
    }

    /// The newest backup without a hook of ours.
    fn before_install(&self) -> Option<Self> {
        let backups = step::backups(&self.target.places.settings());
        let loaded = backups.iter().rev().filter_map(|path| JsonFile::load(path).ok());
        loaded.map(|json| Self { json, ..*self }).find(|old| !old.hooks().iter().any(Hook::is_ours))
    }
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// With a POSIX shell, the line stays quiet where the program has gone.
pub fn shell_line(words: &[String]) -> String {
    if platform::HAS_POSIX_SHELL {
        format!("{} 2>/dev/null || true", shell::join(words))
    } else {
        for_either_shell(words)
    }
}

/// A line that Git Bash and PowerShell read alike. PowerShell would take a program that starts with a quote for a
/// string, so the drive stays outside the quotes.
fn for_either_shell(words: &[String]) -> String {
    let quote = |text: &str| {
        if text.contains('\'') { format!("\"{text}\"") } else { shell::quote_for_powershell(text) }
    };
    let Some((program, arguments)) = words.split_first() else { return String::new() };
    let (drive, rest) = program.split_at(program.find('/').map_or(0, |at| at + 1));
    let mut line = vec![format!("{drive}{}", quote(rest))];
    line.extend(arguments.iter().map(|word| quote(word)));
    line.join(" ")
}

pub fn command_words(subcommand: &str, target: &Target<'_>) -> Result<Vec<String>> {
    let mut words = vec![as_text(&target.binary)?, subcommand];
    for (flag, folder) in target.folder_flags() {
        words.extend([flag, as_text(folder)?]);
    }
    // A shell on Windows would lose the backslashes.
    Ok(words.iter().map(|word| word.replace(std::path::MAIN_SEPARATOR, "/")).collect())
}

/// A command that does more than run that subcommand of ours is the user's own, and is left alone.
pub fn call_of(wanted: &str, hook: &Value, target: &Target<'_>) -> Option<HookCommand> {
    let command = hook["command"].as_str()?;
    let words = match hook["args"].as_array() {
        // With `args` there is no shell, and the command is the program's literal path.
        Some(args) => [vec![command.to_owned()], serde_json::from_value(json!(args)).ok()?].concat(),
        None => shlex::split(command.trim_end_matches("|| true").trim_end().trim_end_matches("2>/dev/null"))?,
    };
    let [program, subcommand, flags @ ..] = &words[..] else { return None };
    let name = Path::new(program).file_name()?;
    let is_agentctl =
        name.to_string_lossy().starts_with("agentctl") || Some(name) == target.binary.file_name();
    if !is_agentctl || subcommand != wanted {
        return None;
    }
    let expand =
        |word: &str| target.places.expand(word.replacen("${HOME}", "~", 1).replacen("$HOME", "~", 1));
    let mut call = HookCommand { program: expand(program), data_folder: None };
    for pair in flags.chunks(2) {
        match pair {
            [flag, folder] if flag == "--data-dir" => call.data_folder = Some(expand(folder)),
            [flag, _] if flag == "--claude-dir" => {}
            _ => return None,
        }
    }
    Some(call)
}

pub fn observe_path(places: &Places) -> PathBuf {
    places.claude.join("commands").join("observe.md")
}

pub fn has_observe_command(places: &Places) -> bool {
    let text = files::read_text(&observe_path(places)).ok().flatten();
    text.is_some_and(|text| text.contains("The agentctl hook should have answered"))
}

pub fn add_observe_command(places: &Places) -> Result<Option<Step>> {
    let path = observe_path(places);
    if path.exists() && !has_observe_command(places) {
        let cause = format!("{} is a command of your own", path.display());
        return Err(fault(cause, "rename it, or install without --observe"));
    }
    Step::write(path, OBSERVE_COMMAND.into(), Access::Shared)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_for_windows_starts_without_a_quote() {
        let words =
            ["C:/Program Files/agentctl.exe", "statusline", "--data-dir", "D:/kim's"].map(String::from);
        let line = for_either_shell(&words);
        assert_eq!(line, r#"C:/'Program Files/agentctl.exe' statusline --data-dir "D:/kim's""#);
        assert_eq!(shlex::split(&line).unwrap(), words);
    }
}
