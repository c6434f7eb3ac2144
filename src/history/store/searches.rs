//! Which items the transcripts are searched for, and how far each file has been searched.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;

use super::{Store, json_column};
use crate::model::name_finder::SoughtItem;
use crate::sys::files::Stamp;
use crate::transcripts::claude::names::SearchedPart;

/// A transcript with something in it that has not been searched.
pub struct UnsearchedFile {
    pub path: PathBuf,
    /// Where its session was started.
    pub session_folder: Option<String>,
    /// What has been searched for the same items already.
    pub earlier: Option<SearchedPart>,
}

impl Store {
    /// A hash of each item that transcripts have been searched for.
    pub fn sought_hashes(&self) -> Result<BTreeSet<i64>> {
        self.select("sought", "SELECT hash FROM sought", (), |row| row.get(0))
    }

    pub fn sought_items(&self) -> Result<Vec<(i64, SoughtItem)>> {
        let sql = "SELECT hash, json FROM sought WHERE json IS NOT NULL";
        self.select("sought", sql, (), |row| Ok((row.get(0)?, json_column(row, 1)?)))
    }

    /// `json` is `None` for an item whose names must not be stored.
    pub fn add_sought_item(&self, hash: i64, json: Option<&str>) -> Result<()> {
        self.execute("REPLACE INTO sought VALUES (?, ?)", (hash, json))?;
        Ok(())
    }

    /// The next search starts afresh, with the items that are defined then.
    pub fn forget_searches(&self) -> Result<usize> {
        self.execute("DELETE FROM searches", ())?;
        self.execute("DELETE FROM sought", ())
    }

    /// `sought` is a hash of all the items. A file that was searched for other items is searched again.
    pub fn unsearched_files(&self, sought: i64) -> Result<Vec<UnsearchedFile>> {
        let sql = "SELECT cursors.path, sessions.cwd, searches.size, searches.modified_ns, searches.offset,
                          searches.content_check
                   FROM cursors LEFT JOIN sessions ON sessions.id = cursors.session
                   LEFT JOIN searches ON searches.path = cursors.path AND searches.sought = ?
                   WHERE cursors.session IS NOT NULL AND cursors.path LIKE '%.jsonl'
                     AND (searches.size IS NOT cursors.size OR searches.modified_ns IS NOT cursors.modified_ns)";
        self.select("cursors", sql, [sought], |row| {
            let mut earlier = None;
            if let Some(size) = row.get(2)? {
                let stamp = Stamp { size, modified_ns: row.get(3)? };
                earlier =
                    Some(SearchedPart { stamp, offset: row.get(4)?, check: row.get::<_, i64>(5)? as u64 });
            }
            Ok(UnsearchedFile { path: row.get::<_, String>(0)?.into(), session_folder: row.get(1)?, earlier })
        })
    }

    pub fn save_search(&self, file: &UnsearchedFile, sought: i64, part: SearchedPart) -> Result<()> {
        let SearchedPart { stamp, offset, check } = part;
        let values =
            (file.path.to_string_lossy(), sought, stamp.size, stamp.modified_ns, offset, check as i64);
        self.execute("REPLACE INTO searches VALUES (?, ?, ?, ?, ?, ?)", values)?;
        Ok(())
    }
}
