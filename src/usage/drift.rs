//! Where our copy of Claude Code's loading rules disagrees with what sessions really listed.

use std::collections::BTreeSet;

use anyhow::Result;

use super::UsageIndex;
use crate::inventory::{Definition, is_bundled};
use crate::model::{Id, Kind};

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
        let (id, known_since) = (&definition.key.id, self.known_since(definition));
        let switched_on = self.sessions_where_it_wins(definition)?.switched_on;
        let listing = sessions.that_listed(id);
        let mut deciding = Vec::new();
        for at in (&switched_on & &sessions.with_known_listing(id.kind, &listing)).ones().rev() {
            // A session from before its file was there could not have listed it.
            if listing.contains(at) || sessions.all[at].stored.began > known_since {
                deciding.push(at);
            }
            if deciding.len() == SESSIONS_THAT_DECIDE {
                break;
            }
        }
        Ok(!deciding.is_empty() && !deciding.iter().any(|at| listing.contains(*at)))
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
