//! What conversations started with, and what their hooks did.

use std::ops::RangeInclusive;

use anyhow::Result;

use super::{Store, json_column};
use crate::model::Actor;
use crate::model::startup::{HookRun, HookTotals, Opening};
use crate::sys::clock::Millis;

impl Store {
    /// `None` also for one that cannot be decoded.
    pub fn opening(&self, session: &str, actor: &Actor) -> Result<Option<Opening>> {
        let sql = "SELECT json FROM openings WHERE session = ? AND agent = ?";
        Ok(self.select_one("openings", sql, (session, actor), |row| Ok(json_column(row, 0).ok()))?.flatten())
    }

    /// `None` also unless the transcript recorded its system prompt and tools.
    pub fn opening_with_snapshot(&self, session: &str, actor: &Actor) -> Result<Option<Opening>> {
        Ok(self.opening(session, actor)?.filter(|opening| opening.has_snapshot))
    }

    /// Those that recorded their system prompt and tools, the newest first.
    pub fn sessions_with_snapshots(&self, most: usize) -> Result<Vec<String>> {
        let sql = r#"SELECT id FROM openings JOIN sessions ON id = session
                     WHERE agent = ? AND instr(json, '"has_snapshot":true') ORDER BY began DESC LIMIT ?"#;
        self.select("openings", sql, (Actor::Main, most as i64), |row| row.get(0))
    }

    /// For each session, each of its hooks.
    pub fn hook_totals(&self, time: RangeInclusive<Millis>) -> Result<Vec<(String, HookTotals)>> {
        let sql = "SELECT session, event, command, sum(is_run), sum(has_failed), sum(has_timed_out), sum(duration_ms),
                          max(exit_code)
                   FROM hook_runs WHERE ts BETWEEN ? AND ? GROUP BY session, event, command";
        self.select("hook_runs", sql, time.into_inner(), |row| {
            let (session, event, command, runs, failures, timeouts, total_ms, exit_code) = row.try_into()?;
            Ok((session, HookTotals { event, command, runs, failures, timeouts, total_ms, exit_code }))
        })
    }

    pub fn save_opening(&self, session: &str, actor: &Actor, opening: &Opening) -> Result<()> {
        self.execute(
            "REPLACE INTO openings VALUES (?, ?, ?)",
            (session, actor, serde_json::to_string(opening)?),
        )
        .map(drop)
    }

    pub fn add_hook_run(&self, session: &str, run: &HookRun) -> Result<()> {
        let HookRun { id, ts, event, command, is_run, has_failed, has_timed_out, duration_ms, exit_code } =
            run;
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
            exit_code,
        );
        self.execute("REPLACE INTO hook_runs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", values).map(drop)
    }
}
