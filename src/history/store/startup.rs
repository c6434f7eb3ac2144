//! What conversations started with, and what their hooks did.

use anyhow::Result;

use super::{Store, json_column};
use crate::model::Actor;
use crate::model::startup::{HookRun, Opening};

impl Store {
    pub fn opening(&self, session: &str, actor: &Actor) -> Result<Option<Opening>> {
        let sql = "SELECT json FROM openings WHERE session = ? AND agent = ?";
        self.select_one(sql, (session, actor), |row| json_column(row, 0))
    }

    pub fn save_opening(&self, session: &str, actor: &Actor, opening: &Opening) -> Result<()> {
        self.execute(
            "REPLACE INTO openings VALUES (?, ?, ?)",
            (session, actor, serde_json::to_string(opening)?),
        )
        .map(drop)
    }

    pub fn add_hook_run(&self, session: &str, run: &HookRun) -> Result<()> {
        let HookRun { id, ts, event, command, is_run, has_failed, has_timed_out, duration_ms } = run;
        let values = (
            ts,
            *id as i64,
            session,
            event,
            command,
            is_run,
            has_failed,
            has_timed_out,
            (*duration_ms).min(u32::MAX.into()),
        );
        self.execute("REPLACE INTO hook_runs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", values).map(drop)
    }
}
