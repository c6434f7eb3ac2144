//! Uses that the ledgers miss, or credit to another folder. Each leaves a trace.

use anyhow::Result;

use super::Ingest;
use crate::history::traces;
use crate::model::Id;
use crate::model::traces::{Trace, Traces};
use crate::sys::clock::Millis;
use crate::sys::files::Stamp;
use crate::transcripts::claude::discover::Transcript;
use crate::transcripts::claude::facts::Meta;

impl Ingest<'_> {
    /// A session can go on in another project, by `/cd` or by being resumed there.
    pub fn note_if_elsewhere(&mut self, id: &Id, session: &str, cwd: &str, ts: Millis) -> Result<()> {
        if self.store.project_of(session)?.is_some_and(|project| project != self.project_of(cwd)) {
            traces::append(Traces::one(Trace::Use(id.clone()), Some(cwd.into()), ts), self.env)?;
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
        if !is_saved && let Some(stamp) = Stamp::read(&file.path) {
            traces::append(Traces::one(Trace::agent_use(name), None, stamp.modified()), self.env)?;
        }
        Ok(())
    }
}
