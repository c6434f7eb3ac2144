//! Every change to a user's files. A [`Change`] takes the lock, plans against the disk, and applies the whole
//! plan or none of it. Nothing here prints, so a closed pipe cannot stop it half-way.

pub mod archive;
mod archiving;
mod client_lock;
mod draft;
pub mod file_edit;
pub mod frontmatter_edit;
pub mod index;
pub mod journal;
pub mod json_file;
pub mod keep;
pub mod key_edit;
mod leftovers;
pub mod settings_file;
pub mod step;
mod switches;
mod tuning;
pub mod undo;

use std::cell::OnceCell;
use std::fs::File;

use anyhow::Result;

use crate::config::places::Places;
use crate::sys::clock::Millis;
use crate::sys::fault::fault_from;
use crate::sys::files::Access;
use crate::sys::{fault, files};
use draft::Draft;
use file_edit::ChangedMeanwhile;
use journal::JournalEntry;
use leftovers::Underway;
use step::{FileDiff, Step};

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

pub struct Made<T> {
    /// What the planning returned.
    pub value: T,
    /// A line for each step that was taken, or in a dry run for each that would be.
    pub report: Vec<String>,
    /// What changed, or would change, in each of the user's files that is written.
    pub diffs: Vec<FileDiff>,
    /// The change before this one was killed part-way, and what it left has been cleared up.
    pub follows_a_kill: bool,
}

impl<'a> Change<'a> {
    pub fn new(places: &'a Places, command: &'static str, now: Millis, is_dry_run: bool) -> Self {
        Self { places, command, now, is_dry_run, lock: OnceCell::new() }
    }

    /// Waits for other changes, and keeps them out until this one is dropped. [`Self::make`] does that too, so
    /// call this only where what to change is decided from files that another change might edit.
    pub fn lock(&self) -> Result<&File> {
        if let Some(file) = self.lock.get() {
            return Ok(file);
        }
        // This is not history's lock, since a long sync may hold that.
        let take = || -> std::io::Result<File> {
            files::create_folder(&self.places.data, Access::Private)?;
            let file = files::open_to_rewrite(&self.places.data.join(LOCK))?;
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
        Ok(self.lock.get_or_init(|| file))
    }

    /// Calls `plan`, perhaps more than once, and applies the steps that it drafts.
    pub fn make<T>(&self, plan: impl Fn(&mut Draft<'a>) -> Result<T>) -> Result<Made<T>> {
        // A change that is refused, or has nothing to do, should leave no trace, not even the lock.
        if self.is_dry_run || !self.places.data.join(LOCK).exists() {
            let (value, steps) = self.draft(&plan)?;
            if self.is_dry_run || steps.is_empty() {
                let report = steps.iter().filter_map(|step| step.preview(self.places)).collect();
                return Ok(Made { value, report, diffs: self.diffs(&steps), follows_a_kill: false });
            }
        }
        let lock = self.lock()?;
        let follows_a_kill = self.clear_up_after_a_kill(lock)?;
        let mut attempt = 1;
        loop {
            leftovers::clear(self.places);
            let (value, steps) = self.draft(&plan)?;
            leftovers::clear_beside(steps.iter().filter_map(Step::destination));
            Underway::new(&steps, self.places).write_to(lock);
            let done = apply_steps(&steps, self.places);
            leftovers::clear(self.places);
            Underway::erase(lock);
            match done {
                Ok(report) => return Ok(Made { value, report, diffs: self.diffs(&steps), follows_a_kill }),
                Err(error) if error.is::<ChangedMeanwhile>() && attempt < ATTEMPTS => attempt += 1,
                Err(error) => return Err(error),
            }
        }
    }

    fn draft<T>(&self, plan: impl Fn(&mut Draft<'a>) -> Result<T>) -> Result<(T, Vec<Step>)> {
        let mut draft = Draft::new(self.places, JournalEntry::new(self.command, self.now));
        let value = plan(&mut draft)?;
        Ok((value, draft.into_steps()?))
    }

    fn diffs(&self, steps: &[Step]) -> Vec<FileDiff> {
        steps.iter().filter_map(|step| step.diff(self.places)).collect()
    }

    /// Returns whether the change before this one was killed.
    fn clear_up_after_a_kill(&self, lock: &File) -> Result<bool> {
        let Some(killed) = Underway::read_from(lock) else { return Ok(false) };
        killed.clear(self.places);
        let missing = killed.settings_left_blank(self.places);
        if !missing.is_empty() {
            let ((), steps) = self.draft(|draft| draft.forget_changes_in(&missing))?;
            apply_steps(&steps, self.places)?;
        }
        Underway::erase(lock);
        Ok(true)
    }
}

/// If a step on a file fails, the earlier steps are rolled back.
fn apply_steps(steps: &[Step], places: &Places) -> Result<Vec<String>> {
    let mut report = Vec::new();
    let mut inverses = Vec::new();
    for step in steps {
        match step.apply(places, &mut inverses) {
            Ok(line) => report.extend(line),
            // Programs run after the files are written. Those are right even if the scheduler refuses them.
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
