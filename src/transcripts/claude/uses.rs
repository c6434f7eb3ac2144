//! Uses of skills, commands and MCP servers, as the transcript spells them.
//!
//! One use is spread over a call, its result and the skill's text, which different reads may find.

use serde::{Deserialize, Serialize};

use super::results::ToolResult;
use crate::model::invocation::Status;
use crate::model::uses::How;
use crate::model::{Cause, Outcome};
use crate::sys::clock::Millis;
use crate::sys::raw::Raw;
use crate::sys::raw::json_fields;

/// Calls that never get a result must not pile up in a cursor.
const MOST_OPEN: usize = 200;
const LONGEST_NAME: usize = 300;
const PRINTING_PROGRAMS: [&str; 5] = ["cat", "head", "tail", "sed", "bat"];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum UseTarget {
    /// `name` may be an alias, or lack its plugin's prefix. `folder` settles that.
    Skill {
        name: String,
        folder: Option<String>,
        is_command: bool,
    },
    /// `mcp__server__tool`, in which either part may hold `__`.
    Tool(String),
    Server(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FoundUse {
    /// The same in every copy of the session.
    pub id: String,
    pub call: Option<String>,
    pub ts: Millis,
    pub target: UseTarget,
    pub how: How,
    pub status: Status,
    pub cause: Option<Cause>,
    pub copied_from: Option<String>,
    /// Where the session was at the time.
    pub cwd: Option<String>,
}

/// Puts the parts of each use together.
#[derive(Default)]
pub struct Tracker {
    /// Those that a later record may still add to.
    pub open: Vec<FoundUse>,
    pub closed: Vec<FoundUse>,
}

impl UseTarget {
    pub fn skill(name: &str) -> Self {
        // A model can write anything here, arguments too, and the name is stored.
        let name = name.trim().trim_start_matches('/').lines().next().unwrap_or_default();
        Self::Skill { name: name.chars().take(LONGEST_NAME).collect(), folder: None, is_command: false }
    }
}

impl Tracker {
    pub fn add(&mut self, found: FoundUse) {
        if self.open.iter().any(|open| open.id == found.id) {
            return;
        }
        if self.open.len() >= MOST_OPEN {
            self.closed.push(self.open.remove(0));
        }
        self.open.push(found);
    }

    pub fn awaited_calls(&self) -> impl Iterator<Item = &str> {
        self.open.iter().filter(|open| open.status == Status::Running).filter_map(|open| open.call.as_deref())
    }

    /// Says whether the result was one of a skill. Only a call's first result counts.
    pub fn add_result(&mut self, result: &ToolResult<'_>) -> bool {
        let mut running = self.open.iter_mut().filter(|open| open.status == Status::Running);
        let Some(found) = running.find(|open| open.call.as_ref() == Some(&result.call)) else {
            return false;
        };
        let is_skill = matches!(found.target, UseTarget::Skill { .. });
        // A server's tool that fails has run. A skill that fails has not been loaded.
        let has_run = !is_skill && result.cause != Some(Cause::UnknownTool);
        found.status = match result.outcome {
            Outcome::Failure if !has_run => Status::Denied,
            outcome => outcome.into(),
        };
        found.cause = result.cause;
        is_skill && found.how == How::Tool
    }

    pub fn add_body(&mut self, call: Option<&str>, body_folder: Option<String>) {
        let Some(found) = self.open.iter_mut().rfind(|open| open.call.as_deref() == call) else { return };
        if let UseTarget::Skill { folder: folder @ None, is_command: is_command @ false, .. } =
            &mut found.target
            && found.status != Status::Denied
        {
            *is_command = body_folder.is_none();
            *folder = body_folder;
        }
    }

    /// Once the model has gone on, nothing more comes for a use that has its result.
    pub fn close_finished(&mut self) {
        self.closed.extend(self.open.extract_if(.., |open| open.status != Status::Running));
    }
}

pub(super) fn of_call(tool: &str, input: Raw<'_>) -> Option<(UseTarget, How)> {
    json_fields! {
        struct Input {
            skill = "skill",
            command = "command",
            server = "server",
            file_path = "file_path",
        }
    }

    let input = || input.split::<Input>();
    match tool {
        "Skill" => Some((UseTarget::skill(&input().skill.text().or(input().command.text())?), How::Tool)),
        "SlashCommand" => {
            Some((UseTarget::skill(input().command.text()?.split_whitespace().next()?), How::Tool))
        }
        "ReadMcpResourceTool" | "ListMcpResourcesTool" => {
            Some((UseTarget::Server(input().server.string()?), How::Resource))
        }
        "Read" => of_file(&input().file_path.text()?),
        _ if tool.starts_with("mcp__") => Some((UseTarget::Tool(tool.into()), How::Tool)),
        _ => None,
    }
}

pub(super) fn of_file(path: &str) -> Option<(UseTarget, How)> {
    let folder = path.strip_suffix("/SKILL.md").or(path.strip_suffix("\\SKILL.md"))?;
    let name = folder.rsplit(['/', '\\']).next()?.into();
    Some((UseTarget::Skill { name, folder: Some(folder.into()), is_command: false }, How::Read))
}

/// The skills whose `SKILL.md` a Bash call prints.
pub(super) fn of_bash_call(input: Raw<'_>) -> Vec<(UseTarget, How)> {
    if !input.json().contains("SKILL.md") {
        return Vec::new();
    }
    let command =
        input.fields().into_iter().find(|(key, _)| *key == "command").and_then(|(_, value)| value.text());
    of_shell(&command.unwrap_or_default())
}

/// The same for a command that the user typed after `!`.
pub(super) fn of_typed_shell(text: &str) -> Vec<(UseTarget, How)> {
    let command = text.strip_prefix("<bash-input>").unwrap_or_default();
    of_shell(command.trim_end().trim_end_matches("</bash-input>"))
}

fn of_shell(command: &str) -> Vec<(UseTarget, How)> {
    let mut found = Vec::new();
    let mut is_printing = false;
    let mut folder = "";
    let mut previous = "";
    let words = shlex::split(command).unwrap_or_default();
    for whole in &words {
        let word = whole.trim_end_matches([';', '|', '&']);
        if previous == "cd" {
            folder = word.trim_end_matches('/');
        } else if is_printing && !word.starts_with('>') && !word.contains("*/") {
            let is_here = word.trim_start_matches("./") == "SKILL.md" && !folder.is_empty();
            found.extend(if is_here { of_file(&format!("{folder}/SKILL.md")) } else { of_file(word) });
        }
        let ends_inputs = word != whole || word.starts_with('>');
        is_printing = !ends_inputs && (is_printing || PRINTING_PROGRAMS.contains(&word));
        previous = word;
    }
    found
}

/// A typed or preloaded skill, or a server's prompt. Local commands open with another tag.
pub(super) fn of_command(text: &str, is_meta: bool) -> Option<(UseTarget, How)> {
    let rest = text.strip_prefix("<command-message>")?;
    let spelled = rest.split_once("<command-name>")?.1.split_once("</command-name>")?.0.trim();
    let name = spelled.trim_start_matches('/');
    if name.starts_with("mcp__") {
        Some((UseTarget::Tool(name.into()), How::Prompt))
    } else if let Some(prompt) = name.strip_suffix(" (MCP)") {
        Some((UseTarget::Server(prompt.rsplit_once(':')?.0.into()), How::Prompt))
    } else {
        Some((UseTarget::skill(name), if is_meta && name == spelled { How::Preload } else { How::Typed }))
    }
}

/// Claude Code's answer to a typed skill that is switched off, or that only the model may call.
pub(super) fn of_refusal(text: &str) -> Option<UseTarget> {
    let text = text.strip_prefix("<local-command-stdout>")?;
    let is_refusal = text.starts_with("This skill can only be invoked by")
        || text.starts_with("Skill \"") && text.contains("skillOverrides");
    text.split('"').nth(1).filter(|_| is_refusal).map(UseTarget::skill)
}

/// The agent's id and the skill's name.
pub(super) fn of_launch(text: &str) -> Option<(String, String)> {
    let json = text.rsplit_once("<forked-skill-launch>")?.1.split_once("</forked-skill-launch>")?.0;
    let launch: serde_json::Value = serde_json::from_str(json).ok()?;
    Some((
        launch["agentId"].as_str()?.into(),
        launch["skillName"].as_str()?.chars().take(LONGEST_NAME).collect(),
    ))
}

pub(super) fn skill_folder(body: &str) -> Option<String> {
    Some(body.strip_prefix("Base directory for this skill: ")?.lines().next()?.trim().into())
}
