//! How far each file has been read, and what could not be read.

use std::path::{Path, PathBuf};

use anyhow::Result;
use foldhash::HashMap;
use rusqlite::Row;

use super::Store;
use crate::sys::files::Stamp;
use crate::sys::jsonl::Skips;
use crate::sys::lines::Position;
use crate::transcripts::claude::scan::{Cursor, PARSER_VERSION};

/// Enough of the last read to tell whether a file needs another.
#[derive(Clone, Copy)]
pub struct LastRead {
    pub stamp: Stamp,
    pub parser: u32,
    /// Its free text was left out, because the config could not be read.
    pub is_withheld: bool,
}

pub struct StoredCursor {
    /// `None` where what was stored cannot be decoded, and the file must be read from its start.
    pub cursor: Option<Cursor>,
    pub session: Option<String>,
}

impl Store {
    /// By path; of one session's files, or of all.
    pub fn last_reads(&self, session: Option<&str>) -> Result<HashMap<String, LastRead>> {
        const ALL: &str = "SELECT path, size, modified_ns, parser, withheld FROM cursors";
        let read = |row: &Row<'_>| {
            let (path, size, modified_ns, parser, is_withheld) = row.try_into()?;
            Ok((path, LastRead { stamp: Stamp { size, modified_ns }, parser, is_withheld }))
        };
        match session {
            Some(id) => self.select("cursors", &format!("{ALL} WHERE session = ?"), [id], read),
            None => self.select("cursors", ALL, (), read),
        }
    }

    pub fn cursor(&self, path: &Path) -> Result<Option<StoredCursor>> {
        let sql = "SELECT size, modified_ns, offset, lines, content_check, memory, session FROM cursors WHERE path = ?";
        self.select_one("cursors", sql, [path.to_string_lossy()], |row| {
            let (size, modified_ns, offset, lines, check, memory, session): (_, _, _, _, i64, String, _) =
                row.try_into()?;
            let cursor = serde_json::from_str(&memory).ok().map(|memory| Cursor {
                stamp: Stamp { size, modified_ns },
                position: Position { offset, lines },
                check: check as u64,
                memory,
            });
            Ok(StoredCursor { cursor, session })
        })
    }

    pub fn save_cursor(
        &self,
        path: &Path,
        session: Option<&str>,
        cursor: &Cursor,
        skipped: u64,
        is_withheld: bool,
    ) -> Result<()> {
        let sql =
            "INSERT INTO cursors VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11) ON CONFLICT DO UPDATE
                   SET session = ?2, parser = ?3, size = ?4, modified_ns = ?5, offset = ?6, lines = ?7,
                       content_check = ?8, skipped = max(skipped, ?9), memory = ?10, withheld = ?11";
        let Cursor { stamp, position, check, memory } = cursor;
        let path = path.to_string_lossy();
        let memory = serde_json::to_string(memory)?;
        let values = rusqlite::params![
            path,
            session,
            PARSER_VERSION,
            stamp.size,
            stamp.modified_ns,
            position.offset,
            position.lines,
            *check as i64,
            skipped,
            memory,
            is_withheld
        ];
        self.execute(sql, values)?;
        Ok(())
    }

    pub fn drop_cursor(&self, path: &str) -> Result<()> {
        self.execute("DELETE FROM cursors WHERE path = ?", [path])?;
        self.execute("DELETE FROM searches WHERE path = ?", [path])?;
        Ok(())
    }

    /// Has the next sync read every transcript anew.
    pub fn outdate_cursors(&self) -> Result<()> {
        self.execute("UPDATE cursors SET parser = 0", ())?;
        Ok(())
    }

    pub fn files_of(&self, session: &str) -> Result<Vec<(PathBuf, Stamp)>> {
        self.select(
            "cursors",
            "SELECT path, size, modified_ns FROM cursors WHERE session = ? ORDER BY path",
            [session],
            |row| {
                let (path, size, modified_ns): (String, _, _) = row.try_into()?;
                Ok((path.into(), Stamp { size, modified_ns }))
            },
        )
    }

    /// Transcripts, and folders of them, that the last sync could not open.
    pub fn unreadable_files(&self) -> Result<Vec<String>> {
        self.select("unreadable", "SELECT path FROM unreadable ORDER BY path", (), |row| row.get(0))
    }

    pub fn set_unreadable_files(&self, paths: &[PathBuf]) -> Result<()> {
        self.execute("DELETE FROM unreadable WHERE true", ())?;
        self.add_unreadable_files(paths)
    }

    pub fn add_unreadable_files(&self, paths: &[PathBuf]) -> Result<()> {
        for path in paths {
            self.execute("REPLACE INTO unreadable VALUES (?)", [path.to_string_lossy()])?;
        }
        Ok(())
    }

    /// The hook has nobody to tell, so its skips wait for the next command.
    pub fn hold_skips(&self, skips: &Skips) -> Result<()> {
        for skip in &skips.first {
            self.execute(
                "REPLACE INTO untold_skips VALUES (?, ?, ?)",
                (skip.file.to_string_lossy(), skip.line, &skip.cause),
            )?;
        }
        Ok(())
    }

    pub fn take_held_skips(&self, skips: &mut Skips) -> Result<()> {
        let held: Vec<(String, u64, String)> =
            self.select("untold_skips", "DELETE FROM untold_skips RETURNING *", (), |row| row.try_into())?;
        for (file, line, cause) in held {
            skips.add(file, line, cause);
        }
        Ok(())
    }
}
