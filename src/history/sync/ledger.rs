//! Keeps each ledger equal to its table.
//!
//! A ledger is written after the database commits. If the two disagree, its lines are merged in and
//! it is rewritten: that one path covers a crash, a torn line, an edit, and the loss of either file.

use std::fs;
use std::io::{BufWriter, Read, Seek, SeekFrom, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};

use aho_corasick::AhoCorasick;

use super::lines::LedgerLine;
use super::{Changes, Ingest, lines};
use crate::config::places::Places;
use crate::history::store;
use crate::history::store::Store;
use crate::history::store::ledgers::Ledger;
use crate::model::invocation::LineSource;
use crate::sys::files;
use crate::sys::files::{Access, Stamp};
use crate::sys::jsonl::Skips;

pub fn path(ledger: Ledger, places: &Places) -> PathBuf {
    if ledger == Ledger::Runs { places.ledger() } else { places.uses_ledger() }
}

/// Whether the store has all that the ledgers have.
pub fn agree(store: &Store, places: &Places) -> Result<bool> {
    for ledger in Ledger::ALL {
        // A ledger that is gone has nothing that the store lacks.
        let stamp = Stamp::read(&path(ledger, places));
        if stamp.is_some() && (!store.is_unchanged(ledger, stamp)? || has_wrong_rows(store, ledger)?) {
            return Ok(false);
        }
    }
    Ok(true)
}

fn has_wrong_rows(store: &Store, ledger: Ledger) -> Result<bool> {
    if store.was_edited()? {
        return Ok(true);
    }
    // A stale ledger is about to be rewritten, and may have another number of lines until then.
    Ok(!store.is_stale(ledger)? && store.count_written(ledger)? != store.lines_written(ledger)?)
}

impl Ingest<'_> {
    /// Takes in each ledger that the store may not agree with. Only `is_thorough` looks at the rows too.
    pub fn merge_changed_ledgers(&mut self, ledgers: &[Ledger], is_thorough: bool) -> Result<()> {
        let store = self.store;
        for &ledger in ledgers {
            let path = path(ledger, self.env.places);
            files::check_regular(&path)?;
            let stamp = Stamp::read(&path);
            let is_unchanged = store.is_unchanged(ledger, stamp)?;
            let has_wrong_rows = is_thorough && has_wrong_rows(store, ledger)?;
            if is_unchanged && !has_wrong_rows {
                continue;
            }
            let mut rows_deleted = 0;
            if has_wrong_rows {
                store.mark_all_changed()?;
                // The ledger is known to be good, so it replaces the rows.
                if is_unchanged && !store.is_stale(ledger)? {
                    rows_deleted = store.count_written(ledger)?;
                    store.delete_written(ledger)?;
                }
            }
            let before = *self.changes(ledger);
            self.merge_own_ledger(ledger, stamp)?;
            // A line that is read back counts as restored and not as added, unless its row was deleted just above.
            let restored = (self.changes(ledger).added - before.added).saturating_sub(rows_deleted);
            *self.changes(ledger) = Changes { restored, added: before.added, ..*self.changes(ledger) };
        }
        if is_thorough {
            store.clear_edited()?;
        }
        Ok(())
    }

    fn merge_own_ledger(&mut self, ledger: Ledger, stamp: Option<Stamp>) -> Result<()> {
        let store = self.store;
        let mut skips = Skips::default();
        store.mark_all_unwritten(ledger)?;
        if stamp.is_some() {
            let mut has_origin = store.remembered::<String>("origin")?.is_some();
            lines::read(&path(ledger, self.env.places), &mut skips, |line| {
                if let LedgerLine::Run(run) = &line
                    && !has_origin
                    && run.source == LineSource::Transcript
                {
                    store.remember("origin", &run.origin)?;
                    has_origin = true;
                }
                let is_written = line.ledger() == ledger;
                self.merge_line(line, is_written)
            })?;
        }
        store.mark_read(ledger, stamp, skips.count > 0)?;
        self.synced.skips.absorb(skips);
        Ok(())
    }

    /// The hook's write. If the ledger is not as it was left, as after a kill, it may have some of the
    /// new lines already. Searching it for those is far quicker than taking it in, which the next sync does.
    pub fn append_missing_lines(&mut self, ledger: Ledger) -> Result<()> {
        let (store, places) = (self.store, self.env.places);
        let path = path(ledger, places);
        let is_as_left = store.is_unchanged(ledger, Stamp::read(&path))?;
        if !is_as_left && store.has_unwritten(ledger)? {
            let ids = AhoCorasick::new(store.unwritten_ids(ledger)?)?;
            let take =
                |line: LedgerLine| if line.ledger() == ledger { self.merge_line(line, true) } else { Ok(()) };
            store.in_transaction(|| {
                lines::read_some(&path, |line| ids.is_match(line), &mut Skips::default(), take)
            })?;
        }
        append(store, ledger, places, is_as_left)
    }

    fn changes(&mut self, ledger: Ledger) -> &mut Changes {
        if ledger == Ledger::Runs { &mut self.synced.runs } else { &mut self.synced.uses }
    }
}

/// Appends the lines that are final. `is_as_left` says that the store knows every line that is there.
fn append(store: &Store, ledger: Ledger, places: &Places, is_as_left: bool) -> Result<()> {
    if !store.has_unwritten(ledger)? {
        return Ok(());
    }
    let path = path(ledger, places);
    let append = || -> Result<()> {
        let mut file = files::open_to_append(&path)?;
        let mut last = [b'\n'];
        if file.seek(SeekFrom::End(-1)).is_ok() {
            file.read_exact(&mut last)?;
        }
        let mut out = BufWriter::with_capacity(1 << 16, file);
        if last != [b'\n'] {
            out.write_all(b"\n")?;
        }
        store.write_lines(ledger, true, &mut out)?;
        Ok(out.flush()?)
    };
    append().with_context(|| format!("cannot write {}", path.display()))?;
    store.in_transaction(|| store.mark_appended(ledger, Stamp::read(&path).filter(|_| is_as_left)))
}

/// Brings a ledger up to date. Returns where the old one was kept, if it had unreadable lines.
pub fn write(store: &Store, ledger: Ledger, places: &Places) -> Result<Option<PathBuf>> {
    if !store.is_stale(ledger)? {
        append(store, ledger, places, true)?;
        return Ok(None);
    }
    let path = path(ledger, places);
    let mut kept = None;
    if path.exists() {
        // The ledger is the only backup.
        store.verify(ledger)?;
        kept = store.is_damaged(ledger)?.then(|| store::damaged_name(&path));
    }
    // A rewrite that was killed leaves a file as large as the ledger.
    files::clear_partials(&places.data);
    let mut lines = 0;
    let mut rewrite = || {
        if let Some(kept) = &kept {
            fs::copy(&path, kept).with_context(|| format!("cannot write {}", kept.display()))?;
        }
        files::replace_with(&path, Access::Private, |out| {
            lines = store.write_lines(ledger, false, out)?;
            Ok(())
        })
    };
    if let Err(error) = rewrite() {
        // On a full disk, every attempt would leave one more copy.
        if let Some(copy) = &kept {
            drop(fs::remove_file(copy));
        }
        return Err(error);
    }
    store.in_transaction(|| store.mark_rewritten(ledger, Stamp::read(&path), lines))?;
    Ok(kept)
}
