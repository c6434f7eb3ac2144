//! The sample behind `--demo`: a made-up month of work, written as real transcripts and agent files.

pub mod extensions;
pub mod month;
mod sizes;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use anyhow::Result;
use serde::Deserialize;

use crate::change::journal::{Journal, JournalEntry};
use crate::change::key_edit::{KeyEdit, Tuning};
use crate::config::places::Places;
use crate::sys::clock::{DAY, Millis};

#[derive(Deserialize)]
struct SampleHome {
    agents: Vec<SampleAgent>,
    /// Other files, by their path under the home folder.
    files: std::collections::BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct SampleAgent {
    name: String,
    about: String,
    model: Option<String>,
    tools: Option<String>,
    /// Its file under the home folder, where that is not the user's own. Built-ins have none.
    file: Option<String>,
    built_in: bool,
    age_days: Option<i64>,
    /// How likely it is to be picked, and the most recent day on which it was.
    weight: u64,
    idle_days: i64,
    fails_one_in: u64,
    tasks: Vec<String>,
    /// The command that asks for it.
    started_by: Option<String>,
    /// When `tune` gave it its model. Before that, it ran on the session's.
    tuned_days_ago: Option<i64>,
    /// A program that it has tried to run in the last days, and that is not installed.
    lacks_program: Option<String>,
    /// An agent that it calls in turn.
    calls: Option<String>,
}

/// Writes the sample under `home`, and returns its places and a working folder.
pub fn write(home: &Path, now: Millis) -> Result<(Places, PathBuf)> {
    let sample: SampleHome = toml::from_str(include_str!("sample.toml"))?;
    let put = |relative: &str, text: &str| -> Result<fs::File> {
        let path = home.join(relative);
        fs::create_dir_all(path.parent().unwrap_or(home))?;
        fs::write(&path, text)?;
        Ok(fs::File::options().write(true).open(path)?)
    };
    for agent in sample.agents.iter().filter(|agent| !agent.built_in) {
        let optional = |key: &str, value: &Option<String>| {
            value.as_ref().map_or(String::new(), |value| format!("{key}: {value}\n"))
        };
        let (name, model, tools) = (
            agent.name.rsplit(':').next().unwrap_or_default(),
            optional("model", &agent.model),
            optional("tools", &agent.tools),
        );
        let text = format!(
            "---\nname: {name}\ndescription: {}\n{model}{tools}---\nDo the task, then report briefly.\n",
            agent.about
        );
        let file = put(&agent.file.clone().unwrap_or(format!(".claude/agents/{name}.md")), &text)?;
        file.set_modified(
            UNIX_EPOCH + Duration::from_millis((now - agent.age_days.unwrap_or(120) * DAY).max(0) as u64),
        )?;
    }
    let mut journal = Journal::default();
    for agent in &sample.agents {
        let Some(days) = agent.tuned_days_ago else { continue };
        let mut entry = JournalEntry::new("tune", now - days * DAY);
        entry.edited.push(KeyEdit {
            kind: Tuning::Model,
            agent: Some(agent.name.clone()),
            file: format!("~/.claude/agents/{}.md", agent.name),
            key: "model".into(),
            value: agent.model.clone().into(),
            replaced: Some(String::new()),
            created: None,
        });
        journal.add(entry);
    }
    put(".claude/agentctl/journal.toml", &toml::to_string(&journal)?)?;
    let extensions: extensions::Extensions = toml::from_str(include_str!("extensions.toml"))?;
    let plugins = sample.agents.iter().filter_map(|agent| Some(agent.name.split_once(':')?.0));
    for (path, text) in extensions.files(plugins.collect()) {
        put(&path, &text)?
            .set_modified(UNIX_EPOCH + Duration::from_millis((now - 120 * DAY).max(0) as u64))?;
    }
    let transcripts = month::transcripts(&sample.agents, &extensions, home, now);
    for (path, text) in sample.files.into_iter().chain(transcripts) {
        put(&path, &text)?;
    }
    Ok((Places::under(home), home.join(month::PROJECTS[0])))
}
