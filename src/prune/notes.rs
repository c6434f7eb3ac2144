//! What to know before removing something, beyond its verdict.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::Item;
use crate::inventory::agents::BUILT_IN;
use crate::inventory::{Inventory, Scope};
use crate::problems::similar::SimilarRuns;

#[derive(Clone, Debug, PartialEq)]
pub enum Note {
    TrackedByGit,
    Managed,
    MovesOnlyByName(Shared),
    MovesWith(PathBuf),
    Uncovers(PathBuf),
    UncoversBuiltIn,
    ShadowedBy(PathBuf),
    /// These other candidates for removal name it or may call it.
    CalledByIdle(BTreeSet<String>),
    /// Other agents' runs look like its job.
    SimilarRuns(Vec<SimilarRuns>),
    /// `--apply` skips it, since a switch would also affect this file, which is kept.
    SwitchReaches(PathBuf),
    /// `--apply` skips it, since this Claude folder reads the same settings, and its transcripts are not read.
    SettingsSharedWith(PathBuf),
    /// `--apply` skips it, since it also skips this item, which depends on it.
    CallerStays(String),
}

/// Why a file may be in use where history cannot see.
#[derive(Clone, Debug, PartialEq)]
pub enum Shared {
    Project,
    LinkedFolder,
    Profile(PathBuf),
}

impl Note {
    pub fn is_about_moving(&self) -> bool {
        matches!(
            self,
            Self::TrackedByGit
                | Self::MovesOnlyByName(_)
                | Self::MovesWith(_)
                | Self::Uncovers(_)
                | Self::UncoversBuiltIn
        )
    }
}

pub fn why_it_stays(item: &Item<'_>) -> Option<Note> {
    match item.definition.source.scope {
        Scope::Local => None,
        Scope::Managed => Some(Note::Managed),
        Scope::Project => Some(Note::MovesOnlyByName(Shared::Project)),
        Scope::User if item.definition.is_under_link => Some(Note::MovesOnlyByName(Shared::LinkedFolder)),
        Scope::User => {
            item.evidence.shared_with.clone().map(|claude| Note::MovesOnlyByName(Shared::Profile(claude)))
        }
        Scope::Plugin => None,
    }
}

pub fn on_removal(item: &Item<'_>, inventory: &Inventory) -> Vec<Note> {
    let definition = item.definition;
    let callers: BTreeSet<String> =
        item.evidence.idle_callers.iter().map(|caller| caller.key.id.name.clone()).collect();
    let mut notes = Vec::from_iter((!callers.is_empty()).then_some(Note::CalledByIdle(callers)));
    notes.extend(why_it_stays(item));
    for other in inventory.named(&definition.key.id) {
        if other.is_duplicate_of(definition) && other.key != definition.key {
            notes.push(Note::MovesWith(other.path().into()));
        } else if definition.hides(other) {
            notes.push(Note::Uncovers(other.path().into()));
        }
    }
    if definition.agent().is_some() && BUILT_IN.contains(&definition.name()) {
        notes.push(Note::UncoversBuiltIn);
    }
    notes
}

/// Why it may never gather the sessions that a verdict needs.
pub fn on_shadowing(item: &Item<'_>, inventory: &Inventory) -> Vec<Note> {
    let winners = inventory.named(&item.definition.key.id).filter(|other| other.hides(item.definition));
    winners.map(|other| Note::ShadowedBy(other.path().into())).collect()
}
