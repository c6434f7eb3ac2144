//! What a session really started with: the parts of its first request, the built-in tools, and the hooks.

use std::collections::HashSet;
use std::path::Path;

use anyhow::Result;
use serde::Serialize;

use super::gather::Question;
use super::hooks::{self, TimedHook};
use crate::config::switched::SwitchList;
use crate::history::{requests, startup};
use crate::model::startup::{Startup, StartupPart};
use crate::model::{Actor, Kind};
use crate::output::table::{Column, table};
use crate::output::{BOLD, View, units};
use crate::switches::tools;
use crate::sys::shell;
use crate::sys::text::some_of;
use crate::usage::UsageIndex;
use crate::usage::sessions::ListedSession;

/// Leaving out a smaller tool is not worth a line.
const LARGE_TOOL_TOKENS: u64 = 200;

#[derive(Default, Serialize)]
pub struct StartupContext {
    startup: Option<Startup>,
    instructions: Vec<Instructions>,
    tools: Vec<Tool>,
    hooks: Vec<TimedHook>,
}

#[derive(Serialize)]
struct Instructions {
    path: String,
    tokens: u64,
}

#[derive(Serialize)]
struct Tool {
    name: String,
    tokens: u64,
    uses: u64,
    /// Switched off since that session.
    #[serde(skip)]
    is_off: bool,
}

/// From the newest session in `folder`. Uses and hooks are over the window.
pub fn gather(index: &UsageIndex<'_>, folder: &Path, question: Question<'_>) -> Result<StartupContext> {
    let (store, time) = (index.store, question.window.range(index.env.now));
    let sessions = &index.sessions()?.all;
    let mut found = StartupContext::default();
    let is_here = |session: &&ListedSession| {
        !session.stored.is_of_other_profile && session.here.as_ref().is_some_and(|here| here.folder == folder)
    };
    for session in sessions.iter().rev().filter(is_here) {
        found.startup = startup::load(store, &session.stored.id, &Actor::Main)?;
        if found.startup.is_some() {
            break;
        }
    }
    let is_in_project =
        |session: &&ListedSession| session.here.as_ref().map(|here| &*here.root) == question.project;
    let in_project: HashSet<&str> =
        sessions.iter().filter(is_in_project).map(|session| &*session.stored.id).collect();
    let is_wanted = |session: &str| question.project.is_none() || in_project.contains(session);
    if let Some(startup) = &found.startup {
        for (path, tokens) in &startup.instructions {
            found.instructions.push(Instructions { path: path.clone(), tokens: *tokens });
        }
        let switches = SwitchList::in_effect(index.env.places, index.env.reach).unwrap_or_default();
        let uses = requests::tool_uses(store, index.env.prices, time.clone(), is_wanted)?;
        for (name, tokens) in &startup.tools {
            found.tools.push(Tool {
                name: name.clone(),
                tokens: *tokens,
                uses: uses.get(name).copied().unwrap_or(0),
                is_off: switches.iter().any(|switch| switch.kind == Kind::Tool && switch.name == *name),
            });
        }
    }
    found.hooks = hooks::gather(index, time, is_wanted)?;
    Ok(found)
}

impl StartupContext {
    /// With `all`, every file, tool and hook has a row.
    pub fn text(&self, all: bool, view: View<'_>) -> String {
        let mut out = String::new();
        if let Some(startup) = &self.startup {
            let whole = format!(
                "In all, the last session started with {} tokens.",
                units::count(Some(startup.tokens))
            );
            out += &format!("\n{}\n", view.paint(BOLD, &whole));
            out += &self.parts(startup, view);
            if all {
                out += &self.files_and_tools(view);
            }
        }
        out + &hooks::text(&self.hooks, all, view)
    }

    fn parts(&self, startup: &Startup, view: View<'_>) -> String {
        if startup.parts.len() == 1 {
            return view.paragraph(0, "That version of Claude Code did not record what it held.");
        }
        let unused: Vec<&Tool> = self
            .tools
            .iter()
            .filter(|tool| {
                tool.uses == 0
                    && !tool.is_off
                    && tool.tokens >= LARGE_TOOL_TOKENS
                    && tools::is_worth_switching_off(&tool.name)
            })
            .collect();
        let sized = |name: &str, tokens: u64| format!("{name} {}", units::count(Some(tokens)));
        let mut rows = Vec::new();
        for part in startup.parts.iter().filter(|part| part.tokens > 0) {
            let about = match part.name {
                StartupPart::System => "Claude Code's own prompt".into(),
                StartupPart::Tools if unused.is_empty() => "Built-in tools".into(),
                StartupPart::Tools => format!(
                    "Unused: {}",
                    some_of(unused.iter().map(|tool| sized(&tool.name, tool.tokens)), 1)
                ),
                StartupPart::Instructions => {
                    let largest = self.instructions.first();
                    largest.map_or(String::new(), |file| {
                        format!("Largest: {}", sized(&view.path(&file.path), file.tokens))
                    })
                }
                StartupPart::Agents | StartupPart::Skills => "Their descriptions".into(),
                StartupPart::Mcp => "Servers' tools and instructions".into(),
                StartupPart::Hooks => "What hooks printed at the start".into(),
                StartupPart::Other if startup.scale.is_some() => "The first prompt, and reminders".into(),
                StartupPart::Other => "What the transcript does not explain".into(),
            };
            let share = units::share(part.tokens as f64, startup.tokens as f64);
            rows.push(vec![part.name.into_str().into(), units::count(Some(part.tokens)), share, about]);
        }
        let columns =
            [Column::Left("part"), Column::Right("tokens"), Column::Right("share"), Column::Text("")];
        let mut out = table(view, 2, &columns, rows);
        if let Some(tool) = unused.first() {
            let command = view.places.command(&shell::with_name("disable", &tool.name, "--kind tool"));
            out += &format!("To leave a tool out: {command}\n");
        }
        out
    }

    fn files_and_tools(&self, view: View<'_>) -> String {
        let mut out = String::new();
        if !self.instructions.is_empty() {
            let rows = self
                .instructions
                .iter()
                .map(|file| vec![view.path(&file.path), units::count(Some(file.tokens))]);
            out += &format!(
                "\n{}",
                table(view, 2, &[Column::Name("instructions"), Column::Right("tokens")], rows)
            );
        }
        if !self.tools.is_empty() {
            let rows = self
                .tools
                .iter()
                .map(|tool| vec![tool.name.clone(), units::count(Some(tool.tokens)), tool.uses.to_string()]);
            let columns = [Column::Name("built-in tool"), Column::Right("tokens"), Column::Right("uses")];
            out += &format!("\n{}", table(view, 2, &columns, rows));
        }
        out
    }
}
