//! Takes in lines from a ledger: our own, the older script's, or another machine's.

use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result};
use encoding_rs_io::DecodeReaderBytesBuilder;
use serde_json::Value;

use super::masking::Mask;
use super::{Ingest, origin};
use crate::history::store::ledgers::Ledger;
use crate::history::store::runs::RunRow;
use crate::history::store::uses::UseRow;
use crate::model::invocation::{Invocation, LineSource, Status};
use crate::model::uses::Use;
use crate::sys::files::Stamp;
use crate::sys::jsonl;
use crate::sys::jsonl::Skips;
use crate::sys::lines::Lines;
use crate::transcripts::claude::scan::Cursor;

pub enum LedgerLine {
    Run(Box<Invocation>),
    Use(Box<Use>),
}

impl LedgerLine {
    /// A file from another machine may be either ledger, or both in one. Every use has `kind`, `name` and `how`,
    /// and no run has. Either may have fields that the user added, such as a `tool_use_id` on a use.
    fn parse(text: &str) -> serde_json::Result<Self> {
        let fields: serde_json::Map<String, Value> = serde_json::from_str(text)?;
        let has = |key: &str| fields.contains_key(key);
        let is_a_run = has("tool_use_id") && has("subagent_type");
        if has("how") && (has("kind") && has("name") || !has("tool_use_id")) && !is_a_run {
            Ok(Self::Use(Use::from_outside(fields)?.into()))
        } else {
            Ok(Self::Run(Invocation::from_outside(fields)?.into()))
        }
    }

    pub fn ledger(&self) -> Ledger {
        if matches!(self, Self::Run(_)) { Ledger::Runs } else { Ledger::Uses }
    }
}

/// Hands every readable line of a ledger to `take`, and returns how many there were.
pub fn read(path: &Path, skips: &mut Skips, take: impl FnMut(LedgerLine) -> Result<()>) -> Result<u64> {
    read_some(path, |_| true, skips, take)
}

pub fn read_some(
    path: &Path,
    is_wanted: impl Fn(&[u8]) -> bool,
    skips: &mut Skips,
    mut take: impl FnMut(LedgerLine) -> Result<()>,
) -> Result<u64> {
    let cannot_read = || format!("cannot read {}", path.display());
    let file = File::open(path).with_context(cannot_read)?;
    let mut lines = Lines::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).build(file));
    let mut found = Vec::new();
    let mut count = 0;
    while let Some(line) = lines.next().with_context(cannot_read)? {
        if !line.bytes.is_none_or(&is_wanted) {
            continue;
        }
        if let Some(damage) =
            jsonl::read(&line, "session_id", &mut |text| LedgerLine::parse(text).map(|line| found.push(line)))
        {
            skips.add(path, line.number, damage);
        }
        for line in found.drain(..) {
            count += 1;
            take(line)?;
        }
    }
    Ok(count)
}

impl Ingest<'_> {
    /// Stores a line unless the store knows better. Fields that only the line has are always kept.
    /// `is_written` says that it comes from our own ledger.
    pub fn merge_line(&mut self, line: LedgerLine, is_written: bool) -> Result<()> {
        match line {
            LedgerLine::Run(run) => self.merge_run(*run, is_written),
            LedgerLine::Use(line) => self.merge_use(*line, is_written),
        }
    }

    fn merge_run(&mut self, mut line: Invocation, is_written: bool) -> Result<()> {
        line.mask(&self.env.config.redactor);
        let mut row = RunRow { invocation: line, source_session: None, written: is_written };
        let before = self.store.run_row(row.key())?;
        if let Some(before) = &before {
            let mut extra = before.invocation.extra.clone();
            extra.append(&mut row.invocation.extra);
            let may_replace = self.may_replace(Ledger::Runs, is_written, before.source_session.is_some())?;
            if !(may_replace && run_outranks(&row.invocation, &before.invocation)) {
                row = before.clone();
            }
            row.invocation.extra = extra;
            row.written = before.written || is_written;
        } else if row.invocation.source != LineSource::Import {
            // It may be a copy of a call that a transcript gives to another session.
            for source_session in
                self.store.same_call(row.key())?.into_iter().filter_map(|twin| twin.source_session)
            {
                self.store.mark_changed(&source_session)?;
            }
        }
        if self.store.put_run(&row, before.as_ref())? {
            // Its agent's file may be here without the call, and only a join gives that file to this run.
            if row.invocation.agent_id.is_some() {
                self.store.mark_changed(&row.invocation.session_id)?;
            }
            self.synced.runs.count(before.is_none());
        }
        Ok(())
    }

    fn merge_use(&mut self, mut line: Use, is_written: bool) -> Result<()> {
        line.mask(&self.env.config.redactor);
        let mut row = UseRow { line, source_session: None, written: is_written };
        let before = self.store.use_row(&row.line.id)?;
        if let Some(before) = &before {
            let mut extra = before.line.extra.clone();
            extra.append(&mut row.line.extra);
            let may_replace = self.may_replace(Ledger::Uses, is_written, before.source_session.is_some())?;
            if !(may_replace
                && outranks((row.line.source, row.line.status), (before.line.source, before.line.status)))
            {
                row = before.clone();
            }
            row.line.extra = extra;
            row.written = before.written || is_written;
        }
        if self.store.put_use(&row, before.as_ref())? {
            self.synced.uses.count(before.is_none());
        }
        Ok(())
    }

    /// Our ledger is ahead of a database put back from a backup, unless it awaits a rewrite.
    /// Any other line gives way to a row that a transcript vouches for.
    fn may_replace(&self, ledger: Ledger, is_own_line: bool, is_from_transcript: bool) -> Result<bool> {
        Ok(if is_own_line { !self.store.is_stale(ledger)? } else { !is_from_transcript })
    }

    /// The older ledger is small and others may rewrite it, so any change has it read whole.
    pub fn merge_older_ledger(&mut self) -> Result<()> {
        let env = self.env;
        let path = env.places.older_ledger();
        let Some(stamp) = Stamp::read(&path).filter(|_| path != env.places.ledger()) else { return Ok(()) };
        let before = self.store.cursor(&path)?.and_then(|stored| stored.cursor);
        if before.is_some_and(|cursor| cursor.stamp == stamp) {
            return Ok(());
        }
        if let Err(error) = File::open(&path) {
            self.synced.skips.add(&path, 0, error);
            return Ok(());
        }
        let origin = origin(self.store, env)?;
        let mut skips = Skips::default();
        read(&path, &mut skips, |line| {
            let LedgerLine::Run(mut run) = line else { return Ok(()) };
            run.cwd = run.cwd.map(|cwd| env.places.shorten(cwd));
            run.source = LineSource::Legacy;
            run.origin = Some(origin.clone());
            self.merge_run(*run, false)
        })?;
        self.store.save_cursor(&path, None, &Cursor { stamp, ..Cursor::default() }, skips.count, false)?;
        self.synced.skips.absorb(skips);
        Ok(())
    }
}

fn outranks(line: (LineSource, Status), known: (LineSource, Status)) -> bool {
    (line.0, line.1.has_outcome()) > (known.0, known.1.has_outcome())
}

fn run_outranks(line: &Invocation, known: &Invocation) -> bool {
    // The machine that recorded a run may have learned more about it since.
    let is_same_import = line.source == LineSource::Import
        && known.source == LineSource::Import
        && line.origin == known.origin;
    let is_update =
        is_same_import && line.status.has_outcome() && line.total_tokens() >= known.total_tokens();
    is_update || outranks((line.source, line.status), (known.source, known.status))
}
