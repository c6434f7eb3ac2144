//! Where our copy of Claude Code's loading rules disagrees with what sessions really listed.

use std::collections::BTreeSet;

use anyhow::Result;

use super::UsageIndex;
use crate::inventory::{Definition, is_bundled};
use crate::model::{Id, Kind};
use crate::sys::clock::Millis;

/// One unusual session, such as a script's with its own settings, does not count as drift.
const SESSIONS_THAT_DECIDE: usize = 3;

impl UsageIndex<'_> {
    /// Whether the newest sessions that should have listed it did not. It may then be in use under a name
    /// that we do not know.
    pub fn is_unlisted(&self, definition: &Definition) -> Result<bool> {
        let sessions = self.sessions()?;
        if definition.kind() == Kind::Plugin {
            for part in self.parts(definition) {
                if part.kind() != Kind::Mcp && !part.is_broken() && self.is_unlisted(part)? {
                    return Ok(true);
                }
            }
            return Ok(false);
        }
        if !definition.is_listed_when_loaded() || definition.is_disabled() || sessions.is_failing(definition)
        {
            return Ok(false);
        }
        let (known_since, item) = (self.known_since(definition), sessions.numbered(&definition.key.id));
        // The newest sessions that should have listed it, with whether they did, the newest first.
        let mut newest: Vec<(Millis, bool)> = Vec::new();
        for folder in &sessions.folders {
            if !self.is_on_in(definition, folder)
                || !self.inventory.wins_at(definition, folder.here.as_deref())
            {
                continue;
            }
            // Groups stand in the order of their first sessions, so from the end most are soon too old to matter.
            for group in folder.groups.iter().rev() {
                let oldest_that_decides = newest.get(SESSIONS_THAT_DECIDE - 1).map(|(began, _)| *began);
                if group.times.last().map(|(began, _)| *began) < oldest_that_decides {
                    continue;
                }
                let Some(is_listed) = group.lists(&item) else { continue };
                for &(began, _) in group.times.iter().rev().take(SESSIONS_THAT_DECIDE) {
                    let place = newest.partition_point(|other| *other > (began, is_listed));
                    if place < SESSIONS_THAT_DECIDE && (is_listed || began > known_since) {
                        newest.insert(place, (began, is_listed));
                        newest.truncate(SESSIONS_THAT_DECIDE);
                    }
                }
            }
        }
        Ok(!newest.is_empty() && newest.iter().all(|(_, is_listed)| !is_listed))
    }

    /// What the newest sessions listed that is neither Claude Code's own nor in any file that we know.
    pub fn unplaced_names(&self) -> Result<BTreeSet<Id>> {
        let sessions = self.sessions()?;
        let ever_defined = self.names_ever_defined();
        let mut unplaced = BTreeSet::new();
        for session in sessions.newest_with_listings().take(SESSIONS_THAT_DECIDE) {
            for id in sessions.listed_in(session).ids() {
                let is_connector = id.name.starts_with("claude.ai ") || id.name.starts_with("claude_ai_");
                let is_known = self.inventory.named(&id).next().is_some()
                    || !self.inventory.named_with_folder(&id).is_empty();
                if !(is_known || is_connector || is_bundled(&id) || ever_defined.contains(&id.name)) {
                    unplaced.insert(id);
                }
            }
        }
        Ok(unplaced)
    }
}
