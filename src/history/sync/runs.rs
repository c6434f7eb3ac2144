//! Joins the sessions that have changed, and lays the result over the invocations already stored.

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;

use super::masking::Mask;
use super::{Ingest, origin};
use crate::history::join;
use crate::history::join::{Joined, Run, Session};
use crate::history::store::runs::RunRow;
use crate::history::store::sessions::Waiting;
use crate::history::traces;
use crate::model::invocation::{Invocation, LineSource, SCHEMA, Status};
use crate::model::traces::{Trace, Traces};
use crate::model::{Id, Kind};

impl Ingest<'_> {
    pub fn join(&mut self, mut changed: BTreeSet<String>) -> Result<()> {
        while let Some(id) = changed.pop_first() {
            let group = self.store.relatives(&id)?;
            for id in &group {
                changed.remove(id);
            }
            self.join_group(&group)?;
        }
        Ok(())
    }

    /// A session with relatives waits until they have been read too.
    pub fn join_if_alone(&mut self, id: &str) -> Result<()> {
        if !self.store.is_changed(id)? || self.store.has_relatives(id)? {
            return Ok(());
        }
        self.join_group(&[id.to_owned()].into())
    }

    fn join_group(&mut self, group: &BTreeSet<String>) -> Result<()> {
        let mut sessions = Vec::new();
        let mut in_ledgers = Vec::new();
        for id in group {
            sessions.extend(self.store.session(id)?);
            in_ledgers.extend(self.store.ledger_only_runs(id)?);
        }
        let mut joined = join::join(&sessions, &in_ledgers, self.env.prices, self.env.now);
        self.mark_joined(&sessions, &joined)?;
        for run in &mut joined.runs {
            self.merge_forked_skill(run)?;
            self.complete(run)?;
        }
        self.store_runs(joined.runs, group)
    }

    fn mark_joined(&self, sessions: &[Session], joined: &Joined) -> Result<()> {
        for session in sessions {
            let is_open =
                |run: &Run| run.source_session == session.id && !run.invocation.status.has_outcome();
            let waiting = Waiting {
                deadline: joined.runs.iter().any(is_open).then(|| session.deadline()),
                is_expired: self.env.now > session.deadline(),
                is_watched: sessions.len() > 1
                    || session.main().is_some_and(|main| !main.session_agents.is_empty()),
            };
            let runs = joined.runs.iter().chain(&joined.ledger_only_runs);
            self.store.save_extents(&session.id, runs.filter(|run| run.source_session == session.id))?;
            self.store.mark_joined(&session.id, &waiting, &joined.uncounted)?;
        }
        let mut traces = Traces::default();
        for seen in &joined.uncounted {
            let session = sessions.iter().find(|session| session.id == seen.session);
            traces.add(
                Trace::agent_use(&seen.agent),
                session.and_then(|session| session.span.cwd.clone()),
                seen.ts,
                None,
            );
        }
        traces::append(traces, self.env)
    }

    /// Adds what the join cannot know.
    fn complete(&mut self, run: &mut Run) -> Result<()> {
        let line = &mut run.invocation;
        line.project =
            self.store.project_of(&run.source_session)?.or_else(|| Some(self.project_of(line.cwd.as_ref()?)));
        if let Some(cwd) = line.cwd.as_ref().filter(|_| line.session_cwd.is_some()) {
            self.note_if_elsewhere(
                &Id::new(Kind::Agent, &line.subagent_type),
                &run.source_session,
                cwd,
                line.ts,
            )?;
        }
        for folder in line.cwd.iter_mut().chain(&mut line.session_cwd) {
            *folder = self.env.places.shorten(&folder);
        }
        line.schema = SCHEMA;
        line.source = LineSource::Transcript;
        line.origin = Some(origin(self.store, self.env)?);
        line.mask(&self.env.config.redactor);
        Ok(())
    }

    fn store_runs(&mut self, runs: Vec<Run>, group: &BTreeSet<String>) -> Result<()> {
        let mut held: HashMap<String, Vec<RunRow>> = HashMap::new();
        for id in group {
            for row in self.store.runs_held_by(id)? {
                held.entry(row.invocation.tool_use_id.clone()).or_default().push(row);
            }
        }
        for run in runs {
            let rows = held.remove(&run.invocation.tool_use_id).unwrap_or_default();
            self.store_run(run, rows, group)?;
        }
        for row in held.values().flatten() {
            self.store.delete_run(row)?;
        }
        Ok(())
    }

    /// Stores one run, and deletes its duplicates. A fork repeats a call under its own session's id, so the call may
    /// have several rows: `copies` are those that earlier joins of this group stored.
    fn store_run(&mut self, run: Run, mut copies: Vec<RunRow>, group: &BTreeSet<String>) -> Result<()> {
        let key = run.invocation.key();
        let before = match copies.iter().position(|row| row.key() == key) {
            Some(at) => Some(copies.remove(at)),
            None => self.store.run_row(key)?,
        };
        // A ledger's line with this call's id is the same call if it is of this group, or has the same time.
        for other in self.store.same_call(key)? {
            let line = &other.invocation;
            if other.is_ledger_only() && (group.contains(&line.session_id) || line.ts == run.invocation.ts) {
                copies.push(other);
            }
        }

        // The ledger may remember the session that made the call, of which this one is only a copy.
        let is_original = |row: &RunRow| {
            row.is_ledger_only()
                && row.invocation.source == LineSource::Transcript
                && !group.contains(&row.invocation.session_id)
        };
        for copy in copies.iter().filter(|row| !is_original(row)) {
            self.store.delete_run(copy)?;
        }
        if copies.iter().any(is_original) {
            return before.map_or(Ok(()), |row| self.store.delete_run(&row));
        }

        let mut row = overlay(run, before.as_ref());
        // The hook must not append what the ledger already has under another session's id.
        row.written |= copies.iter().any(|copy| copy.written);
        if self.store.put_run(&row, before.as_ref())? {
            self.synced.runs.count(before.is_none() && copies.is_empty());
        }
        Ok(())
    }
}

/// A transcript outranks any ledger line, except where history was restored from our own ledger
/// and some of the files that the line came from have since been deleted.
fn overlay(run: Run, before: Option<&RunRow>) -> RunRow {
    let mut row =
        RunRow { invocation: run.invocation, source_session: Some(run.source_session), written: false };
    let Some(before) = before else { return row };
    let known = &before.invocation;
    let line = &mut row.invocation;
    line.extra.clone_from(&known.extra);
    row.written = before.written;
    if known.source != LineSource::Transcript {
        return row;
    }

    // A folder stays under `~` when the data folder moves to another home.
    for (folder, known) in [(&mut line.cwd, &known.cwd), (&mut line.session_cwd, &known.session_cwd)] {
        let under_home = known.as_ref().and_then(|known| known.strip_prefix('~'));
        if folder.as_ref().zip(under_home).is_some_and(|(folder, rest)| folder.ends_with(rest)) {
            folder.clone_from(known);
        }
    }
    // A worktree that has been removed no longer leads to its main checkout.
    let folder = |line: &Invocation| line.session_cwd.clone().or(line.cwd.clone());
    if folder(known) == folder(line) && line.project == folder(line) {
        line.project.clone_from(&known.project);
    }
    if before.is_ledger_only() {
        let has_lost_its_end = known.status.has_outcome() && !line.status.has_outcome();
        if run.is_orphan || line.status == Status::Running || has_lost_its_end {
            return before.clone();
        }
        if line.total_tokens().is_none() && known.total_tokens().is_some() {
            line.adopt_usage(known);
            // Only the ledger has these tokens, so the row goes on counting as the ledger's.
            row.source_session = None;
        }
    }
    row
}
