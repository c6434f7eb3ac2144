//! Other machines' ledgers.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::lines::LedgerLine;
use super::{Ingest, Synced, lines};
use crate::config::Env;
use crate::config::project::windows_project;
use crate::history::store::Store;
use crate::history::store::ledgers::Ledger;
use crate::model::invocation::LineSource;
use crate::sys::fault::fault;
use crate::sys::jsonl::Skips;
use crate::sys::text::some_of;

#[derive(Default)]
pub struct Imported {
    pub lines: u64,
    pub origins: BTreeSet<String>,
    /// Files with no line, as a new machine has and a failed copy leaves.
    pub empty: Vec<PathBuf>,
}

pub struct Forgotten {
    pub runs: usize,
    pub uses: usize,
}

/// Takes every file or none. `origin` replaces the one that the lines have.
pub fn import(
    store: &Store,
    files: &[PathBuf],
    origin: Option<&str>,
    env: Env<'_>,
) -> Result<(Imported, Synced)> {
    Ingest::run(store, env, |ingest| {
        let mut imported = Imported::default();
        for path in files {
            import_file(ingest, path, origin, &mut imported)?;
        }
        Ok(imported)
    })
}

fn import_file(
    ingest: &mut Ingest<'_>,
    path: &Path,
    origin: Option<&str>,
    imported: &mut Imported,
) -> Result<()> {
    let file_stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let mut skips = Skips::default();
    let count = lines::read(path, &mut skips, |mut line| {
        let (source, own_origin, project) = match &mut line {
            LedgerLine::Use(line) => (&mut line.source, &mut line.origin, &mut line.project),
            LedgerLine::Run(run) => (&mut run.source, &mut run.origin, &mut run.project),
        };
        let origin = origin.or(own_origin.as_deref()).unwrap_or(&file_stem).to_owned();
        imported.origins.insert(origin.clone());
        if let Some(folded) = project.as_deref().and_then(windows_project) {
            *project = Some(folded);
        }
        *source = LineSource::Import;
        *own_origin = Some(origin);
        ingest.merge_line(line, false)
    })?;
    if count == 0 {
        if let Some(first) = skips.first.first() {
            return Err(fault(
                format!("{} is not a ledger: line {}: {}", path.display(), first.line, first.cause),
                "give the other machine's agent-invocations.jsonl or extension-uses.jsonl, one JSON object a line; \
                 nothing was imported",
            ));
        }
        imported.empty.push(path.into());
    }
    imported.lines += count;
    ingest.synced.skips.absorb(skips);
    Ok(())
}

/// Removes what was imported from one origin.
pub fn forget(store: &Store, origin: &str, env: Env<'_>) -> Result<(Forgotten, Synced)> {
    Ingest::run(store, env, |ingest| {
        let known = store.imported_origins()?;
        if !known.contains(origin) {
            let hint = if known.is_empty() {
                "nothing has been imported".into()
            } else {
                format!("imported origins: {}", some_of(known, 20))
            };
            return Err(fault(format!("nothing was imported from `{origin}`"), hint));
        }
        let runs = store.delete_imported(Ledger::Runs, origin)?;
        let uses = store.delete_imported(Ledger::Uses, origin)?;
        // An imported line may have replaced one from the older ledger.
        store.drop_cursor(&env.places.older_ledger().to_string_lossy())?;
        ingest.merge_older_ledger()?;
        Ok(Forgotten { runs, uses })
    })
}
