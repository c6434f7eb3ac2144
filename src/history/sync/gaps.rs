//! Notices when transcripts may have come and expired between two syncs.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Ingest;
use crate::config::settings::Settings;
use crate::history::store::evidence::UNREAD_UNTIL;
use crate::sys::clock::{DAY, Millis};
use crate::sys::protected;
use crate::transcripts::claude::discover::{FileKind, Transcript};

const LAST_SYNC: &str = "last_sync";

#[derive(Serialize, Deserialize)]
struct LastSync {
    at: Millis,
    cleanup_days: i64,
    /// The newest transcript in each `projects` folder, with its time. Claude Code deletes the oldest
    /// first, so while that one is there, all later ones are too.
    newest: BTreeMap<String, (String, Millis)>,
}

impl Ingest<'_> {
    /// Call it before the transcripts are read.
    pub fn note_any_gap(&self, roots: &[PathBuf], transcripts: &[Transcript]) -> Result<()> {
        let now = self.env.now;
        let cleanup_days = Settings::global(self.env.places).cleanup_days().clamp(1, 100_000);
        let mut this = LastSync { at: now, cleanup_days, newest: BTreeMap::new() };
        let mains = || transcripts.iter().filter(|file| file.kind == FileKind::Main);
        for root in roots {
            let root = root.to_string_lossy();
            let inside = mains().filter(|file| file.path.to_string_lossy().starts_with(&*root));
            if let Some(file) = inside.max_by_key(|file| file.stamp.modified_ns) {
                this.newest.insert(root.into(), (file.path.to_string_lossy().into(), file.stamp.modified()));
            }
        }

        let stored = self.store.remembered::<String>(LAST_SYNC)?;
        let last = match stored.and_then(|json| serde_json::from_str(&json).ok()) {
            Some(last) => last,
            // Only hooks have written so far, or a release that kept no such note.
            None => LastSync {
                at: self.store.newest_record()?.unwrap_or(now),
                cleanup_days,
                newest: BTreeMap::new(),
            },
        };
        // The daily job may not see the settings, and then must not take the usual period for the user's.
        if !protected::allows(&self.env.places.settings()) {
            this.cleanup_days = last.cleanup_days;
        }
        let is_still_there = |(path, modified): &(String, Millis)| {
            mains().any(|file| file.stamp.modified() == *modified && file.path.as_os_str() == path.as_str())
        };
        let expired_until = now - cleanup_days.min(last.cleanup_days) * DAY;
        if last.at < expired_until && (last.newest.is_empty() || !last.newest.values().all(is_still_there)) {
            self.store.remember(UNREAD_UNTIL, expired_until)?;
        } else if last.newest == this.newest && (0..DAY / 24).contains(&(now - last.at)) {
            // A sync with nothing new should not have to write.
            return Ok(());
        }
        self.store.remember(LAST_SYNC, serde_json::to_string(&this)?)
    }
}
