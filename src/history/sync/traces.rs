//! `traces.jsonl`. It stands apart from the database, so a trace outlasts that and never waits for its lock.

use std::fs::File;
use std::io::Write;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::Ingest;
use super::masking::Mask;
use crate::config::Env;
use crate::config::places::Places;
use crate::model::Id;
use crate::model::traces::stored_name;
use crate::model::traces::{Trace, Traces};
use crate::sys::clock::Millis;
use crate::sys::files::{Access, Stamp};
use crate::sys::{clock, files};
use crate::transcripts::claude::discover::Transcript;
use crate::transcripts::claude::facts::Meta;

/// The size of the file when its repeats were last taken out. A key of history's settings.
const COMPACTED_SIZE: &str = "traces_compacted_size";

#[derive(Serialize, Deserialize)]
struct Line {
    #[serde(default)]
    schema: u32,
    #[serde(with = "clock::as_iso")]
    ts: Millis,
    #[serde(flatten)]
    trace: Trace,
    cwd: Option<String>,
}

/// Lines that cannot be read were torn by a kill, and their transcripts are read again.
pub fn read(places: &Places) -> Result<Traces> {
    files::check_regular(&places.traces())?;
    let mut traces = Traces::default();
    for line in files::read_text(&places.traces())?.unwrap_or_default().lines() {
        if let Ok(line) = serde_json::from_str::<Line>(line) {
            traces.add(line.trace, line.cwd, line.ts);
        }
    }
    Ok(traces)
}

pub fn append(traces: Traces, env: Env<'_>) -> Result<()> {
    if traces.0.is_empty() {
        return Ok(());
    }
    let path = env.places.traces();
    let write = || -> Result<()> {
        let _lock = lock(env.places)?;
        let mut file = files::open_to_append(&path)?;
        let start = if files::ends_with_newline(&mut file)? { "" } else { "\n" };
        Ok(file.write_all(format!("{start}{}", text_of(traces, env)).as_bytes())?)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// Held only while the file is written.
fn lock(places: &Places) -> Result<File> {
    files::create_folder(&places.data, Access::Private)?;
    let file = files::open_to_append(&places.data.join("traces.lock"))?;
    file.lock()?;
    Ok(file)
}

fn text_of(traces: Traces, env: Env<'_>) -> String {
    let mut text = String::new();
    for ((mut trace, cwd), ts) in traces.0 {
        let mut cwd = cwd.map(|cwd| env.places.shorten(cwd));
        cwd.mask(&env.config.redactor);
        match &mut trace {
            Trace::Use(id) | Trace::Activity(id) => id.name.mask(&env.config.redactor),
            Trace::Path { path } => {
                let short = env.config.redactor.mask(&env.places.shorten(&*path)).into_owned();
                *path = short.split('/').map(stored_name).collect::<Vec<_>>().join("/");
            }
            Trace::Instructions { path } => {
                *path = env.config.redactor.mask(&env.places.shorten(&*path)).into()
            }
            Trace::Command { .. } | Trace::DamagedLine { .. } => {}
        }
        text += &serde_json::to_string(&Line { schema: 1, ts, trace, cwd }).expect("string keys");
        text.push('\n');
    }
    text
}

impl Ingest<'_> {
    /// Keeps the latest of each trace, once the file has doubled or has to be masked again.
    pub fn compact_traces(&self, must_mask: bool) -> Result<()> {
        append(self.store.take_old_traces()?, self.env)?;
        let path = self.env.places.traces();
        let Some(stamp) = Stamp::of(&path) else { return Ok(()) };
        if must_mask || stamp.size > 2 * self.store.remembered(COMPACTED_SIZE)?.unwrap_or(0).max(16u64 << 10)
        {
            let _lock = lock(self.env.places)?;
            let text = text_of(read(self.env.places)?, self.env);
            files::replace(&path, Access::Private, &text)?;
            self.store.remember(COMPACTED_SIZE, text.len())?;
        }
        Ok(())
    }

    /// A session can go on in another project, by `/cd` or by being resumed there.
    pub fn note_if_elsewhere(&mut self, id: &Id, session: &str, cwd: &str, ts: Millis) -> Result<()> {
        if self.store.project_of(session)?.is_some_and(|project| project != self.project_of(cwd)) {
            append(Traces::one(Trace::Use(id.clone()), Some(cwd.into()), ts), self.env)?;
        }
        Ok(())
    }

    /// Under `--no-session-persistence`, an agent's meta file is all that Claude Code writes.
    pub fn note_if_unsaved(&self, file: &Transcript, session: &str, meta: &Meta) -> Result<()> {
        let Some((name, agent)) = meta.definition().zip(file.actor.id()) else { return Ok(()) };
        let Some(folder) = file.path.ancestors().find(|folder| folder.ends_with(session)) else {
            return Ok(());
        };
        let is_saved = folder.with_file_name(format!("{session}.jsonl")).exists()
            || file.path.with_file_name(format!("agent-{agent}.jsonl")).exists();
        if !is_saved && let Some(stamp) = Stamp::of(&file.path) {
            append(Traces::one(Trace::agent_use(name), None, stamp.modified()), self.env)?;
        }
        Ok(())
    }
}
