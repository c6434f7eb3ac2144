//! The hook's work: one session, in small transactions, and only ever an append to a ledger.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use foldhash::HashMap;

use super::transcripts::Job;
use super::{Ingest, JOINED_WITH, fingerprint, ledger};
use crate::config::Env;
use crate::history::store::Store;
use crate::history::store::cursors::LastRead;
use crate::history::store::ledgers::Ledger;
use crate::model::Actor;
use crate::sys::files::Stamp;
use crate::sys::jsonl::Skip;
use crate::transcripts::claude::discover::{FileKind, Transcript};
use crate::transcripts::claude::scan::ReadFrom;
use crate::transcripts::claude::{discover, facts, scan};

/// Restoring from a larger ledger would hold up a turn, so the hook leaves that to a sync, and records all the same.
const RESTORES_UP_TO: u64 = 8 << 20;
/// Claude Code kills a hook that is slow. What was read is saved this often, so the next one goes on from there.
const SAVES_EVERY: u64 = 16 << 20;

/// `hint` is where Claude Code says that the transcript is.
pub fn record_session(
    store: &Store,
    id: &str,
    hint: Option<&Path>,
    has_ended: bool,
    env: Env<'_>,
) -> Result<()> {
    let mut ingest = Ingest::new(store, env);
    let found = discover::session(&env.transcript_roots(), id, hint).transcripts;
    let mains: Vec<PathBuf> =
        found.iter().filter(|file| file.kind == FileKind::Main).map(|file| file.path.clone()).collect();
    let has_agent_folder = found.len() > mains.len();
    let mut last_reads = store.last_reads(Some(id))?;
    let mut jobs = ingest.jobs(found, &mut last_reads)?;

    let is_small = |ledger: &Ledger| {
        Stamp::read(&ledger::path(*ledger, env.places)).is_none_or(|stamp| stamp.size <= RESTORES_UP_TO)
    };
    let small: Vec<Ledger> = Ledger::ALL.into_iter().filter(is_small).collect();
    store.in_transaction(|| {
        ingest.note_other_patterns()?;
        ingest.merge_changed_ledgers(&small, false)
    })?;
    while jobs.iter().map(|job| job.new_bytes).sum::<u64>() > SAVES_EVERY {
        store.in_transaction(|| ingest.read_some(&mut jobs))?;
    }
    store.in_transaction(|| {
        ingest.read_all(jobs, |_, _, _| Ok(()))?;
        if !has_agent_folder {
            let jobs = ingest.jobs(flat_agents(store, id, &mains, &last_reads)?, &mut last_reads)?;
            ingest.read_all(jobs, |_, _, _| Ok(()))?;
        }
        if has_ended {
            store.end_session(id)?;
        }
        if store.is_changed(id)? {
            ingest.read_panes(id, &mains)?;
            ingest.join([id.to_owned()].into())?;
            if store.remembered(JOINED_WITH)? != Some(fingerprint(env)) {
                store.remember(JOINED_WITH, None::<i64>)?;
            }
        }
        ingest.hold_skips()
    })?;
    for ledger in Ledger::ALL {
        ingest.append_missing_lines(ledger)?;
    }
    Ok(())
}

impl Ingest<'_> {
    /// Reads about [`SAVES_EVERY`] bytes, and leaves the rest in `jobs`.
    fn read_some(&mut self, jobs: &mut Vec<Job>) -> Result<()> {
        let mut room = SAVES_EVERY;
        while room > 0
            && let Some(Job { file, start, new_bytes }) = jobs.pop()
        {
            let scan = scan::scan(&file, start, room);
            if let Ok(scan) = &scan {
                room = room.saturating_sub(scan.bytes);
                if scan.is_partial {
                    let start = ReadFrom::After(scan.cursor.clone());
                    jobs.push(Job {
                        file: file.clone(),
                        start,
                        new_bytes: new_bytes.saturating_sub(scan.bytes),
                    });
                }
            }
            self.store_scan(&file, scan)?;
        }
        self.hold_skips()
    }

    /// A teammate in a pane is a session of its own, and one that fails runs no hook.
    fn read_panes(&mut self, id: &str, mains: &[PathBuf]) -> Result<()> {
        let panes: BTreeSet<String> = self
            .store
            .facts(id, &Actor::Main)?
            .answers
            .into_iter()
            .filter_map(|answer| answer.pane)
            .collect();
        if panes.is_empty() {
            return Ok(());
        }
        let redactor = &self.env.config.redactor;
        for file in mains.iter().flat_map(|main| discover::neighbours(main)) {
            let mut last_reads = self.store.last_reads(file.session.as_deref())?;
            let mut jobs = self.jobs(vec![file], &mut last_reads)?;
            jobs.retain(|job| {
                discover::pane_of(&job.file.path).is_some_and(|pane| panes.contains(&*redactor.mask(&pane)))
            });
            self.read_all(jobs, |_, _, _| Ok(()))?;
        }
        Ok(())
    }

    fn hold_skips(&mut self) -> Result<()> {
        let mut skips = std::mem::take(&mut self.synced.skips);
        skips.first.retain(Skip::is_damage);
        self.store.hold_skips(&skips)
    }
}

/// A 2.0 session's agent files: those known already, and those that its results name.
fn flat_agents(
    store: &Store,
    id: &str,
    mains: &[PathBuf],
    known: &HashMap<String, LastRead>,
) -> Result<Vec<Transcript>> {
    let mut agents = BTreeSet::new();
    for path in known.keys() {
        if let Some(Actor::Agent(agent)) = discover::actor_of(Path::new(path)) {
            agents.insert(agent);
        }
    }
    if store.is_changed(id)? {
        let named = store.facts(id, &Actor::Main)?.answers.into_iter().filter_map(|answer| answer.agent_id);
        agents.extend(named.filter(|agent| facts::is_short_id(agent)));
    }
    let mut files = Vec::new();
    for main in mains {
        files.extend(agents.iter().filter_map(|agent| discover::flat_agent(main, agent)));
    }
    Ok(files)
}
