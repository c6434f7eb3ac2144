//! `sync` and `import`.

use std::collections::BTreeSet;

use serde::Serialize;

use super::sync::Synced;
use super::sync::import::Imported;
use crate::sys::jsonl::Skip;

#[derive(Serialize)]
pub struct Sync<'a> {
    files_found: u64,
    files_read: u64,
    bytes_read: u64,
    invocations_added: u64,
    invocations_updated: u64,
    invocations_restored: u64,
    uses_added: u64,
    lines_skipped: u64,
    skipped: &'a [Skip],
}

#[derive(Serialize)]
pub struct Import<'a> {
    pub added: u64,
    pub updated: u64,
    pub known: u64,
    origins: &'a BTreeSet<String>,
    pub lines_skipped: u64,
    skipped: &'a [Skip],
}

#[derive(Serialize)]
pub struct ForgottenJson {
    pub removed: usize,
}

impl<'a> Sync<'a> {
    pub fn new(synced: &'a Synced) -> Self {
        Self {
            files_found: synced.files_found,
            files_read: synced.files_read,
            bytes_read: synced.bytes_read,
            invocations_added: synced.runs.added,
            invocations_updated: synced.runs.updated,
            invocations_restored: synced.runs.restored,
            uses_added: synced.uses.added,
            lines_skipped: synced.skips.count,
            skipped: &synced.skips.first,
        }
    }
}

impl<'a> Import<'a> {
    pub fn new(imported: &'a Imported, synced: &'a Synced) -> Self {
        let added = synced.runs.added + synced.uses.added;
        let updated = synced.runs.updated + synced.uses.updated;
        Self {
            added,
            updated,
            known: imported.lines.saturating_sub(added + updated),
            origins: &imported.origins,
            lines_skipped: synced.skips.count,
            skipped: &synced.skips.first,
        }
    }
}
