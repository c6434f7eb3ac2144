//! The table of invocations.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use anyhow::Result;
use rusqlite::types::{FromSqlError, ValueRef};

use super::ledgers::Ledger;
use super::{Store, json_column};
use crate::history::tally::{Gap, RunStats};
use crate::inventory::Caller;
use crate::model::invocation::{Invocation, Status};
use crate::model::is_unique_call_id;
use crate::sys::clock::Millis;

pub(super) const STATS_COLUMNS: &str =
    "ts, agent, cwd, project, origin, imported, status, duration_ms, tokens, cost_usd, gap, failed,
     cut_off, tool_calls, bad_tool_calls";

#[derive(Clone, PartialEq)]
pub struct RunRow {
    pub invocation: Invocation,
    /// The session whose facts give this row. `None` for a line carried in from a ledger.
    pub source_session: Option<String>,
    /// Whether the ledger has a line for it, current or not.
    pub written: bool,
}

impl RunRow {
    /// Whether it is known only from a ledger's line, and not from a transcript.
    pub fn is_ledger_only(&self) -> bool {
        self.source_session.is_none()
    }

    pub fn key(&self) -> (&str, &str) {
        self.invocation.key()
    }

    pub(super) fn read(row: &rusqlite::Row<'_>) -> rusqlite::Result<Self> {
        Ok(Self { invocation: json_column(row, 0)?, source_session: row.get(1)?, written: row.get(2)? })
    }
}

/// Which invocations to read. An empty list allows everything.
pub struct Filter<'a> {
    pub time: RangeInclusive<Millis>,
    pub agents: &'a [String],
    pub statuses: &'a [Status],
    pub only_failed: bool,
    /// A session id, or the start of one.
    pub session: Option<&'a str>,
    pub origin: Option<&'a str>,
    /// The most expensive last, in place of the newest.
    pub by_cost: bool,
}

impl Filter<'_> {
    pub fn during(time: RangeInclusive<Millis>) -> Self {
        Self {
            time,
            agents: &[],
            statuses: &[],
            only_failed: false,
            session: None,
            origin: None,
            by_cost: false,
        }
    }
}

impl Store {
    pub fn run_row(&self, key: (&str, &str)) -> Result<Option<RunRow>> {
        let sql = "SELECT line, holder, written FROM invocations WHERE tool_use_id = ? AND session_id = ?";
        self.select_one("invocations", sql, key, RunRow::read)
    }

    /// Rows of other sessions that may be the same call. Only an id too long to recur by chance has any.
    pub fn same_call(&self, key: (&str, &str)) -> Result<Vec<RunRow>> {
        if !is_unique_call_id(key.0) {
            return Ok(Vec::new());
        }
        let sql = "SELECT line, holder, written FROM invocations WHERE tool_use_id = ? AND session_id != ? AND NOT imported LIMIT 100";
        self.select("invocations", sql, key, RunRow::read)
    }

    pub fn runs_held_by(&self, session: &str) -> Result<Vec<RunRow>> {
        self.select(
            "invocations",
            "SELECT line, holder, written FROM invocations WHERE holder = ?",
            [session],
            RunRow::read,
        )
    }

    /// A session's runs, but for those of these agents and those that started no agent.
    pub fn runs_of_other_agents(&self, session: &str, agent_ids: &[&str]) -> Result<Vec<Invocation>> {
        let sql = "SELECT line FROM (
                       SELECT line FROM invocations WHERE holder = ?1 AND session_id = ?1
                       UNION ALL SELECT line FROM invocations WHERE holder IS NULL AND session_id = ?1
                   ) WHERE line ->> 'agent_id' NOT NULL AND line ->> 'agent_id' NOT IN (SELECT value FROM json_each(?2))";
        self.select("invocations", sql, (session, serde_json::to_string(agent_ids)?), |row| {
            json_column(row, 0)
        })
    }

    /// The runs of a session that only a ledger tells of.
    pub fn ledger_only_runs(&self, session: &str) -> Result<Vec<Invocation>> {
        let sql = "SELECT line FROM invocations WHERE holder IS NULL AND session_id = ? ORDER BY ts";
        self.select("invocations", sql, [session], |row| json_column(row, 0))
    }

    /// Stores `row` in place of `before`, and says whether its line changed.
    pub fn put_run(&self, row: &RunRow, before: Option<&RunRow>) -> Result<bool> {
        if before == Some(row) {
            return Ok(false);
        }
        let has_changed = before.is_none_or(|before| before.invocation != row.invocation);
        if has_changed && before.is_some_and(|before| before.written) {
            self.set_stale(Ledger::Runs, true)?;
        }
        let run = RunStats::from(&row.invocation);
        let (tool_use_id, session_id) = row.key();
        let gap = match run.gap {
            Gap::None => ValueRef::Null,
            Gap::NoTranscript => ValueRef::Integer(1),
            Gap::LowerBound => ValueRef::Integer(2),
            Gap::Unpriced(model) => model.into(),
        };
        let values = rusqlite::params![
            tool_use_id,
            session_id,
            row.source_session,
            row.written,
            run.ts,
            run.agent,
            run.cwd,
            run.project,
            run.origin,
            run.is_imported,
            run.status.into_str(),
            run.duration_ms,
            run.tokens,
            run.cost_usd,
            gap,
            row.invocation.line(),
            run.failed,
            run.is_cut_off,
            run.tool_calls,
            run.bad_tool_calls,
        ];
        self.execute(
            "REPLACE INTO invocations VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            values,
        )?;
        Ok(has_changed)
    }

    pub fn delete_run(&self, row: &RunRow) -> Result<()> {
        if row.written {
            self.set_stale(Ledger::Runs, true)?;
        }
        self.execute("DELETE FROM invocations WHERE tool_use_id = ? AND session_id = ?", row.key()).map(drop)
    }

    /// Visits invocations in time order, reading only what totals need.
    pub fn each_run(&self, time: RangeInclusive<Millis>, mut visit: impl FnMut(&RunStats<'_>)) -> Result<()> {
        let sql = format!("SELECT {STATS_COLUMNS} FROM invocations WHERE ts BETWEEN ? AND ? ORDER BY ts");
        self.each_row("invocations", &sql, time.into_inner(), |row| {
            visit(&read_stats(row)?);
            Ok(())
        })
    }

    /// Visits the time, the agent and the place of each run, in time order. That takes half as long as [`Self::each_run`].
    pub fn each_call(
        &self,
        time: RangeInclusive<Millis>,
        mut visit: impl FnMut(Millis, &str, Caller<'_>),
    ) -> Result<()> {
        let sql =
            "SELECT ts, agent, cwd, project, imported FROM invocations WHERE ts BETWEEN ? AND ? ORDER BY ts";
        self.each_row("invocations", sql, time.into_inner(), |row| {
            let (cwd, project) = (text_column(row, 2)?, text_column(row, 3)?);
            let caller = Caller { cwd, project, is_anywhere: row.get(4)? };
            visit(row.get(0)?, text_column(row, 1)?.unwrap_or_default(), caller);
            Ok(())
        })
    }

    /// The project of the run of this agent that began at exactly this time, in a session that was started in `cwd`.
    pub fn project_of_run_at(&self, ts: Millis, agent: &str, cwd: &str) -> Result<Option<String>> {
        let sql =
            "SELECT project FROM invocations WHERE ts = ? AND agent = ? AND cwd = ? AND project IS NOT NULL";
        self.select_one("invocations", sql, (ts, agent, cwd), |row| row.get(0))
    }

    /// Visits whole invocations in time order.
    pub fn each_invocation(
        &self,
        filter: &Filter<'_>,
        mut visit: impl FnMut(Invocation) -> Result<()>,
    ) -> Result<()> {
        let cost = if filter.by_cost { "cost_usd, " } else { "" };
        let sql = format!(
            "SELECT line FROM invocations WHERE ts BETWEEN ?1 AND ?2
             AND (?3 = '[]' OR agent IN (SELECT value FROM json_each(?3)))
             AND (?4 = '[]' OR status IN (SELECT value FROM json_each(?4)))
             AND (?5 IS NULL OR substr(session_id, 1, length(?5)) = ?5) AND (?6 IS NULL OR origin = ?6)
             AND (failed OR NOT ?7)
             ORDER BY {cost}ts, session_id, tool_use_id"
        );
        let agents = serde_json::to_string(filter.agents)?;
        let statuses = serde_json::to_string(filter.statuses)?;
        let values = (
            filter.time.start(),
            filter.time.end(),
            agents,
            statuses,
            filter.session,
            filter.origin,
            filter.only_failed,
        );
        self.each_row("invocations", &sql, values, |row| visit(json_column(row, 0)?))
    }

    pub fn invocations(&self, filter: &Filter<'_>) -> Result<Vec<Invocation>> {
        let mut all = Vec::new();
        self.each_invocation(filter, |invocation| {
            all.push(invocation);
            Ok(())
        })?;
        Ok(all)
    }

    /// The agent and the description of each run.
    pub fn descriptions(&self, time: RangeInclusive<Millis>) -> Result<Vec<(String, String)>> {
        let sql = "SELECT agent, coalesce(line ->> 'description', '') FROM invocations
                   WHERE ts BETWEEN ? AND ? AND json_valid(line)";
        self.select("invocations", sql, time.into_inner(), |row| row.try_into())
    }

    pub fn agent_names(&self) -> Result<BTreeSet<String>> {
        self.select("invocations", "SELECT DISTINCT agent FROM invocations", (), |row| row.get(0))
    }

    pub fn origins(&self) -> Result<BTreeSet<String>> {
        self.select("invocations", "SELECT origin FROM (SELECT origin FROM invocations UNION SELECT origin FROM uses) WHERE origin IS NOT NULL", (), |row| row.get(0))
    }

    pub fn projects(&self) -> Result<BTreeSet<String>> {
        let sql = "SELECT project FROM (SELECT project FROM sessions UNION SELECT coalesce(project, cwd) FROM invocations) WHERE project IS NOT NULL";
        self.select("sessions", sql, (), |row| row.get(0))
    }

    /// The time of the oldest session or invocation.
    pub fn reaches_back_to(&self) -> Result<Option<Millis>> {
        let sql = "SELECT min(ts) FROM (SELECT min(ts) AS ts FROM invocations UNION ALL SELECT min(began) FROM sessions)";
        Ok(self.select_one("invocations", sql, (), |row| row.get(0))?.flatten())
    }

    /// Whether history has a session that had ended by then, or a run from then that a ledger kept.
    pub fn has_anything_that_ended_by(&self, time: Millis) -> Result<bool> {
        let sql = "SELECT 1 FROM sessions WHERE began IS NOT NULL AND newest <= ?1
                   UNION ALL SELECT 1 FROM invocations WHERE holder IS NULL AND ts <= ?1";
        Ok(self.select_one("sessions", sql, [time], |_| Ok(()))?.is_some())
    }
}

fn text_column<'a>(row: &'a rusqlite::Row<'_>, column: usize) -> rusqlite::Result<Option<&'a str>> {
    Ok(row.get_ref(column)?.as_str_or_null()?)
}

/// Reads [`STATS_COLUMNS`].
pub(super) fn read_stats<'a>(row: &'a rusqlite::Row<'_>) -> rusqlite::Result<RunStats<'a>> {
    let text = |column| text_column(row, column);
    let word = text(6)?;
    let status =
        <Status as clap::ValueEnum>::value_variants().iter().find(|status| Some(status.into_str()) == word);
    Ok(RunStats {
        ts: row.get(0)?,
        agent: text(1)?.unwrap_or_default(),
        cwd: text(2)?,
        project: text(3)?,
        origin: text(4)?,
        is_imported: row.get(5)?,
        status: *status.ok_or(FromSqlError::InvalidType)?,
        duration_ms: row.get(7)?,
        tokens: row.get(8)?,
        cost_usd: row.get(9)?,
        failed: row.get(11)?,
        is_cut_off: row.get(12)?,
        tool_calls: row.get(13)?,
        bad_tool_calls: row.get(14)?,
        gap: match row.get_ref(10)? {
            ValueRef::Null => Gap::None,
            ValueRef::Integer(1) => Gap::NoTranscript,
            ValueRef::Integer(_) => Gap::LowerBound,
            model => Gap::Unpriced(model.as_str()?),
        },
    })
}
