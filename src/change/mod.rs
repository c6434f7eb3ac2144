//! Every change to a user's files. A [`Change`] takes the lock, plans against the disk, and applies the whole
//! plan or none of it. Nothing here prints, so a closed pipe cannot stop it half-way.

pub mod archive;
pub mod client_lock;
pub mod file_edit;
pub mod frontmatter_edit;
pub mod index;
pub mod journal;
pub mod json_file;
pub mod keep;
pub mod key_edit;
pub mod leftovers;
pub mod settings_file;
pub mod step;
pub mod switches;
pub mod undo;

use std::cell::OnceCell;
use std::fs::File;

use anyhow::Result;

use crate::config::places::Places;
use crate::sys::clock::Millis;
use crate::sys::fault::fault_from;
use crate::sys::files::Access;
use crate::sys::{fault, files};
use file_edit::ChangedMeanwhile;
use journal::{Journal, JournalEntry, KeepKey};
use step::Step;

/// How many times to plan again when another program saves one of the files first.
const ATTEMPTS: usize = 3;
const LOCK: &str = "change.lock";

pub struct Change<'a> {
    places: &'a Places,
    /// The command's name, for the journal.
    command: &'static str,
    now: Millis,
    is_dry_run: bool,
    lock: OnceCell<File>,
}

/// A change while it is being planned. Each kind of edit adds its methods in its own file.
pub struct Draft<'a> {
    places: &'a Places,
    steps: Vec<Step>,
    /// What `restore --last` would have to undo.
    entry: JournalEntry,
    /// A keep that the user writes again, so that it no longer belongs to an earlier change.
    renewed_keep: Option<KeepKey>,
    /// Whether the plan touches anything that the journal can refer to.
    affects_journal: bool,
}

pub struct Made<T> {
    /// What the planning returned.
    pub value: T,
    /// A line for each step that was taken, or in a dry run for each that would be.
    pub report: Vec<String>,
}

impl<'a> Change<'a> {
    pub fn new(places: &'a Places, command: &'static str, now: Millis, is_dry_run: bool) -> Self {
        Self { places, command, now, is_dry_run, lock: OnceCell::new() }
    }

    /// [`Self::make`] does this too. Call it first where what to change is decided from other files.
    pub fn lock(&self) -> Result<()> {
        if self.lock.get().is_some() {
            return Ok(());
        }
        // Separate from history's lock, which a long sync may hold.
        let take = || -> std::io::Result<File> {
            files::create_folder(&self.places.data, Access::Private)?;
            let file = files::open_to_append(&self.places.data.join(LOCK))?;
            file.lock()?;
            Ok(file)
        };
        let file = take().map_err(|error| {
            let message = format!("cannot lock the data folder {}", self.places.data.display());
            fault_from(
                error,
                message,
                "if it is read-only, make it writable or choose another with --data-dir; nothing was changed",
            )
        })?;
        self.lock.get_or_init(|| file);
        Ok(())
    }

    /// Calls `plan`, perhaps more than once, and applies the steps that it drafts.
    pub fn make<T>(&self, plan: impl Fn(&mut Draft<'a>) -> Result<T>) -> Result<Made<T>> {
        // A change that is refused, or has nothing to do, should leave no trace, not even the lock.
        if self.is_dry_run || !self.places.data.join(LOCK).exists() {
            let (value, steps) = self.draft(&plan)?;
            if self.is_dry_run || steps.is_empty() {
                let report = steps.iter().filter_map(|step| step.preview(self.places)).collect();
                return Ok(Made { value, report });
            }
        }
        self.lock()?;
        let mut attempt = 1;
        loop {
            leftovers::clear(self.places);
            let (value, steps) = self.draft(&plan)?;
            leftovers::clear_beside(steps.iter().filter_map(Step::destination));
            let done = apply_steps(&steps, self.places);
            leftovers::clear(self.places);
            match done {
                Err(error) if error.is::<ChangedMeanwhile>() && attempt < ATTEMPTS => attempt += 1,
                done => return done.map(|report| Made { value, report }),
            }
        }
    }

    fn draft<T>(&self, plan: impl Fn(&mut Draft<'a>) -> Result<T>) -> Result<(T, Vec<Step>)> {
        let entry = JournalEntry::new(self.command, self.now);
        let mut draft = Draft {
            places: self.places,
            steps: Vec::new(),
            entry,
            renewed_keep: None,
            affects_journal: false,
        };
        let value = plan(&mut draft)?;
        let Draft { mut steps, entry, renewed_keep, affects_journal, .. } = draft;
        steps.sort_by_key(|step| matches!(step, Step::DropCopy { .. }));
        // The journal is written first, so that an interrupted change can be undone.
        if affects_journal {
            let mut journal = Journal::load(self.places)?;
            for earlier in &mut journal.entries {
                earlier.kept.retain(|key| Some(key) != renewed_keep.as_ref());
            }
            journal.add(entry);
            steps.splice(0..0, journal.save(self.places)?);
        }
        for step in &steps {
            step.check()?;
        }
        Ok((value, steps))
    }
}

impl Draft<'_> {
    /// For steps that have an undo of their own, as `install` has `uninstall`.
    pub fn add(&mut self, steps: impl IntoIterator<Item = Step>) {
        self.steps.extend(steps);
    }
}

/// If a step on a file fails, the earlier steps are rolled back.
fn apply_steps(steps: &[Step], places: &Places) -> Result<Vec<String>> {
    let mut report = Vec::new();
    let mut inverses = Vec::new();
    for step in steps {
        match step.apply(places, &mut inverses) {
            Ok(line) => report.extend(line),
            // The files are right even though the scheduler refused them.
            Err(error) if matches!(step, Step::Run { .. }) => return Err(error),
            Err(error) => return Err(roll_back(&inverses, error, places)),
        }
    }
    Ok(report)
}

/// Stops at a step that cannot be rolled back, so that the journal and the manifests still record it.
fn roll_back(inverses: &[Step], first_error: anyhow::Error, places: &Places) -> anyhow::Error {
    for inverse in inverses.iter().rev() {
        if let Err(error) = inverse.apply(places, &mut Vec::new()) {
            let message = format!("{first_error:#}\nPart of the change was made, and stays: {error:#}");
            let undo = places.command("restore --last --dry-run");
            return fault::fault(message, format!("no file was lost; once that is corrected, see `{undo}`"));
        }
    }
    first_error
}
