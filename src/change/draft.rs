//! A change while it is being planned. Each kind of edit adds its methods to [`Draft`] in its own file.

use anyhow::Result;

use super::journal::{Journal, JournalEntry, KeepKey};
use super::step::Step;
use crate::config::places::Places;

pub struct Draft<'a> {
    pub(super) places: &'a Places,
    pub(super) steps: Vec<Step>,
    /// What `restore --last` would have to undo.
    pub(super) entry: JournalEntry,
    /// A keep that the user writes again, so that it no longer belongs to an earlier change.
    pub(super) renewed_keep: Option<KeepKey>,
    /// Whether the journal must be brought up to date before the first step.
    pub(super) affects_journal: bool,
}

impl<'a> Draft<'a> {
    pub(super) fn new(places: &'a Places, entry: JournalEntry) -> Self {
        Self { places, steps: Vec::new(), entry, renewed_keep: None, affects_journal: false }
    }

    /// For steps that have an undo of their own, as `install` has `uninstall`.
    pub fn add(&mut self, steps: impl IntoIterator<Item = Step>) {
        self.steps.extend(steps);
    }

    /// The steps in the order in which to apply them. Fails if one of them is bound to be refused.
    pub(super) fn into_steps(self) -> Result<Vec<Step>> {
        let mut steps = self.steps;
        // Removing a spare copy cannot be rolled back, so it waits until all else has worked.
        steps.sort_by_key(|step| matches!(step, Step::DropCopy { .. }));
        // The journal is written first, so that an interrupted change can be undone.
        if self.affects_journal {
            let mut journal = Journal::load(self.places)?;
            for earlier in &mut journal.entries {
                earlier.kept.retain(|key| Some(key) != self.renewed_keep.as_ref());
            }
            journal.add(self.entry);
            steps.splice(0..0, journal.save(self.places)?);
        }
        for step in &steps {
            step.check()?;
        }
        Ok(steps)
    }
}
