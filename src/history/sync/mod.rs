//! Brings transcripts and ledgers into the store, and keeps the ledgers equal to it.

pub mod clients;
pub mod gaps;
pub mod hook;
pub mod import;
pub mod ledger;
pub mod lines;
pub mod masking;
pub mod naming;
pub mod old_traces;
pub mod runs;
pub mod search;
pub mod stray_uses;
pub mod transcripts;
pub mod uses;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::store::Store;
use super::store::ledgers::Ledger;
use super::traces;
use crate::config::project::FolderAccess;
use crate::config::{Env, project};
use crate::history::store::listings::KnownEntries;
use crate::sys::clock::Millis;
use crate::sys::files::Stamp;
use crate::sys::jsonl::Skips;
use crate::sys::stable_hash;
use crate::transcripts::claude::discover;
use crate::transcripts::claude::events::Events;
use crate::transcripts::claude::facts::Span;
use crate::transcripts::claude::scan::PARSER_VERSION;

const JOINED_WITH: &str = "joined_with";
/// The size of `traces.jsonl` when its repeats were last taken out.
const COMPACTED_TRACES: &str = "traces_compacted_size";
const SMALLEST_TO_COMPACT: u64 = 32 << 10;

pub type EventsByFile = HashMap<PathBuf, Events>;

/// What a sync did.
#[derive(Default)]
pub struct Synced {
    pub files_found: u64,
    pub files_read: u64,
    pub bytes_read: u64,
    pub runs: Changes,
    pub uses: Changes,
    pub skips: Skips,
    pub damaged_ledgers_kept_at: Vec<PathBuf>,
    /// Of the files that were read whole, if they were asked for.
    pub events: EventsByFile,
}

#[derive(Clone, Copy, Default)]
pub struct Changes {
    pub added: u64,
    pub updated: u64,
    /// Those that only the ledger had.
    pub restored: u64,
}

/// Told the bytes read so far, and the bytes to read.
pub type OnProgress<'a> = &'a dyn Fn(u64, u64);

/// One pass over what has changed.
struct Ingest<'a> {
    store: &'a Store,
    env: Env<'a>,
    synced: Synced,
    unreadable: Vec<PathBuf>,
    /// The project of each working folder met so far.
    projects: HashMap<String, String>,
    naming: naming::Naming,
    known_entries: KnownEntries,
    has_new_patterns: bool,
}

/// Reads every transcript that has changed. Cursors, facts and invocations change in one
/// transaction, so a kill loses only time. `events_since` is for a caller that will summarise the
/// sessions since then.
pub fn sync(
    store: &Store,
    env: Env<'_>,
    events_since: Option<Millis>,
    progress: OnProgress<'_>,
) -> Result<Synced> {
    let ((), synced) = Ingest::run(store, env, |ingest| {
        let roots = env.transcript_roots();
        let mut found = discover::FoundTranscripts::default();
        let mut last_reads = rayon::in_place_scope(|scope| {
            scope.spawn(|_| found = discover::everything(&roots));
            store.last_reads(None)
        })?;
        ingest.unreadable.extend(found.skips.first.iter().map(|skip| skip.file.clone()));
        ingest.synced.skips.absorb(found.skips);
        store.take_held_skips(&mut ingest.synced.skips)?;

        ingest.note_any_gap(&roots, &found.transcripts)?;
        let mut jobs = ingest.jobs(found.transcripts, &mut last_reads)?;
        if let Some(since) = events_since {
            transcripts::keep_events(&mut jobs, since);
        }
        if store.remembered(JOINED_WITH)? != Some(fingerprint(env)) {
            store.mark_all_changed()?;
            store.remember(JOINED_WITH, fingerprint(env))?;
        }
        ingest.read_and_join(jobs, progress)?;
        store.set_unreadable_files(&ingest.unreadable)?;
        last_reads.remove(&*env.places.older_ledger().to_string_lossy());
        for vanished in last_reads.keys() {
            store.drop_cursor(vanished)?;
        }
        ingest.merge_older_ledger()?;
        ingest.mark_outdated()
    })?;
    Ok(synced)
}

/// Makes the ledgers and the database agree, without reading any transcript.
pub fn reconcile(store: &Store, env: Env<'_>) -> Result<Synced> {
    Ok(Ingest::run(store, env, |_| Ok(()))?.1)
}

/// For a store that cannot be written now. If it differs from the ledgers, a copy that they have put right.
pub fn readable(store: Store, env: Env<'_>) -> Result<Store> {
    if ledger::agree(&store, env.places)? {
        return Ok(store);
    }
    let store = store.scratch_copy()?;
    store.in_transaction(|| Ingest::new(&store, env).merge_changed_ledgers(&Ledger::ALL, true))?;
    Ok(store)
}

/// The configured name, else the one first used: a laptop's host name changes with its network.
pub fn origin(store: &Store, env: Env<'_>) -> Result<String> {
    if let Some(origin) = env.config.origin.clone().or(store.remembered("origin")?) {
        return Ok(origin);
    }
    let host = gethostname::gethostname();
    let origin = host.to_string_lossy().split('.').next().unwrap_or_default().to_owned();
    if !store.is_read_only {
        store.remember("origin", &origin)?;
    }
    Ok(origin)
}

impl<'a> Ingest<'a> {
    fn new(store: &'a Store, env: Env<'a>) -> Self {
        Self {
            store,
            env,
            synced: Synced::default(),
            unreadable: Vec::new(),
            projects: HashMap::new(),
            naming: naming::Naming::default(),
            known_entries: KnownEntries::default(),
            has_new_patterns: false,
        }
    }

    /// Does `work` between reading the ledgers and writing them.
    fn run<T>(
        store: &'a Store,
        env: Env<'a>,
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<(T, Synced)> {
        let mut ingest = Self::new(store, env);
        let (value, has_masked) = store.in_transaction(|| {
            ingest.merge_changed_ledgers(&Ledger::ALL, true)?;
            let has_masked = ingest.mask_history()?;
            let value = work(&mut ingest)?;
            ingest.join(store.changed_sessions()?)?;
            ingest.compact_traces()?;
            Ok((value, has_masked))
        })?;
        if has_masked {
            store.erase_old_text()?;
        }
        let mut synced = ingest.synced;
        for ledger in Ledger::ALL {
            synced.damaged_ledgers_kept_at.extend(ledger::write(store, ledger, env.places)?);
        }
        synced.skips.first.sort_by(|a, b| (&a.file, a.line).cmp(&(&b.file, b.line)));
        Ok((value, synced))
    }

    /// Takes the repeats out of the traces once their file has doubled, or when it has to be masked again.
    fn compact_traces(&self) -> Result<()> {
        let Some(stamp) = Stamp::read(&self.env.places.traces()) else { return Ok(()) };
        let compacted_size: u64 = self.store.remembered(COMPACTED_TRACES)?.unwrap_or(0);
        if self.has_new_patterns || stamp.size > SMALLEST_TO_COMPACT.max(2 * compacted_size) {
            self.store.remember(COMPACTED_TRACES, traces::compact(self.env)?)?;
        }
        Ok(())
    }

    /// Marks the sessions whose invocations change with the clock, or with a look at their process or folder.
    fn mark_outdated(&mut self) -> Result<()> {
        let store = self.store;
        store.mark_expired(self.env.now)?;
        self.give_up_on_old_uses()?;
        if self.env.reach == FolderAccess::Projects {
            for id in store.unplaced_sessions()? {
                self.place(&id, &store.session_head(&id)?.unwrap_or_default().span)?;
                self.move_uses(&id)?;
                store.mark_changed(&id)?;
            }
        }
        self.end_sessions_of_dead_clients()
    }

    fn place(&mut self, id: &str, span: &Span) -> Result<()> {
        let project = span.checkout.as_ref().or(span.cwd.as_ref()).map(|cwd| self.project_of(cwd));
        self.store.set_project(id, project.as_deref(), self.env.reach == FolderAccess::Projects)
    }

    fn project_of(&mut self, cwd: &str) -> String {
        let Env { places, reach, .. } = self.env;
        let find = || places.shorten(project::locate(Path::new(cwd), &places.home, reach).root);
        self.projects.entry(cwd.into()).or_insert_with(find).clone()
    }
}

impl Changes {
    fn count(&mut self, is_new: bool) {
        if is_new {
            self.added += 1;
        } else {
            self.updated += 1;
        }
    }
}

/// Changes with anything that would make a join of the same facts come out differently.
pub fn fingerprint(env: Env<'_>) -> i64 {
    let inputs = (
        env!("CARGO_PKG_VERSION"),
        PARSER_VERSION,
        env.prices.fingerprint(),
        &env.config.origin,
        &env.config.redact,
    );
    stable_hash(format!("{inputs:?}")) as i64
}
