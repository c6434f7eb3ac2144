//! Stores the uses that transcripts show.

use std::collections::HashSet;

use anyhow::Result;

use super::masking::Mask;
use super::{Ingest, origin};
use crate::history::copies::originals_first;
use crate::history::join::{Run, SESSION_TIMEOUT, Session};
use crate::history::store::uses::UseRow;
use crate::model::Actor;
use crate::model::invocation::{LineSource, SCHEMA, Status, Via};
use crate::model::uses::{How, Use};
use crate::sys::clock::Millis;
use crate::transcripts::claude::uses::{FoundUse, UseTarget};

impl Ingest<'_> {
    pub fn merge_uses(
        &mut self,
        session: &str,
        actor: &Actor,
        found: Vec<FoundUse>,
        corrected: &HashSet<Millis>,
    ) -> Result<()> {
        let source_session = (session.to_owned(), actor.clone());
        if !corrected.is_empty() {
            let ids: HashSet<&str> = found.iter().map(|found| &*found.id).collect();
            for row in self.store.uses_held_by(session)? {
                let is_outdated = corrected.contains(&row.line.ts) && !ids.contains(&*row.line.id);
                if is_outdated && row.source_session.as_ref() == Some(&source_session) {
                    self.store.delete_use(&row)?;
                    // It may be the use of a forked skill, which only the join finds.
                    self.store.mark_changed(session)?;
                }
            }
        }
        if found.is_empty() {
            return Ok(());
        }
        let cwd = self.store.session_head(session)?.and_then(|head| head.span.cwd);
        let project = self.store.project_of(session)?;
        let origin = origin(self.store, self.env)?;
        let names = self.naming.in_session(session, self.store, self.env)?;
        let named: Vec<_> = found.into_iter().map(|found| (names.name_for(&found), found)).collect();
        for (named, found) in named {
            let has_moved = found.cwd != cwd && found.status != Status::Denied;
            if let Some(folder) = found.cwd.as_ref().filter(|_| has_moved) {
                self.note_if_elsewhere(&named.id, session, folder, found.ts)?;
            }
            let line = Use {
                schema: SCHEMA,
                ts: found.ts,
                session_id: found.copied_from.unwrap_or_else(|| session.into()),
                kind: named.id.kind,
                name: named.id.name,
                how: found.how,
                status: found.status,
                plugin: named.plugin,
                project: project.clone(),
                origin: Some(origin.clone()),
                id: found.id,
                cwd: cwd.as_ref().map(|cwd| self.env.places.shorten(cwd)),
                tool: if let UseTarget::Tool(tool) = found.target { Some(tool) } else { None },
                cause: found.cause,
                source: LineSource::Transcript,
                extra: Default::default(),
            };
            self.store_use(UseRow { line, source_session: Some(source_session.clone()), written: false })?;
        }
        Ok(())
    }

    fn store_use(&mut self, mut row: UseRow) -> Result<()> {
        row.line.mask(&self.env.config.redactor);
        let before = self.store.use_row(&row.line.id)?;
        if let Some(before) = before.as_ref().filter(|before| before.line.source == LineSource::Transcript) {
            if !self.should_replace(&row, before)? {
                return Ok(());
            }
            // Only the session's own transcript says where it ran, and that may be gone.
            if row.line.cwd.is_none() {
                row.line.cwd.clone_from(&before.line.cwd);
                row.line.project.clone_from(&before.line.project);
            }
            // A plugin that has been removed since can no longer be told from its folder.
            if before.line.plugin.is_some() && row.line.plugin.is_none() {
                row.line = Use { status: row.line.status, cause: row.line.cause, ..before.line.clone() };
            }
        }
        if let Some(before) = &before {
            row.line.extra.clone_from(&before.line.extra);
            row.written = before.written;
        }
        if self.store.put_use(&row, before.as_ref())? {
            self.synced.uses.count(before.is_none());
        }
        Ok(())
    }

    /// Branches and forks hold copies of a use. It counts once, for the transcript that made it.
    fn should_replace(&self, found: &UseRow, known: &UseRow) -> Result<bool> {
        // The result may exist only in a copy, so whichever has one wins.
        let has_outcome = found.line.status.has_outcome();
        if has_outcome != known.line.status.has_outcome() {
            return Ok(has_outcome);
        }

        // A line from the ledger gives way only to the finished use of the same session.
        let name_the_same_session = found.line.session_id == known.line.session_id;
        let (Some((session, actor)), Some((known_session, known_actor))) =
            (&found.source_session, &known.source_session)
        else {
            return Ok(has_outcome && name_the_same_session);
        };

        // Within one session, a forked agent's file repeats the main transcript, which sorts first. A use that was
        // given up on does not go back to running.
        if session == known_session {
            let is_news = has_outcome || known.line.status == Status::Running;
            return Ok(actor <= known_actor && is_news);
        }

        // A copy with a mark gives its uses the original's id.
        if name_the_same_session {
            return Ok(found.line.session_id == *session);
        }
        let mut both = Vec::new();
        for id in [session, known_session] {
            both.extend(self.store.session_head(id)?);
        }
        originals_first(&mut both, Session::age);
        Ok(both.first().is_some_and(|original| original.id == *session))
    }

    /// A typed skill that forks appears only as a subagent run. One that was called is recorded by its call.
    pub fn merge_forked_skill(&mut self, run: &mut Run) -> Result<()> {
        let line = &run.invocation;
        let id = line.tool_use_id.clone();
        if let Some(target) = run.typed_skill.take() {
            // With its session's transcript gone, a skill that was called looks typed. The ledger knows which it was.
            if run.is_orphan
                && self
                    .store
                    .run_row((&id, &line.session_id))?
                    .is_some_and(|row| row.source_session.is_none())
            {
                return Ok(());
            }
            let found = FoundUse {
                id,
                call: None,
                ts: line.ts,
                target,
                how: How::Typed,
                status: Status::Ok,
                cause: None,
                copied_from: None,
                cwd: None,
            };
            let actor = line.agent_id.clone().map_or(Actor::Main, Actor::Agent);
            return self.merge_uses(&run.source_session, &actor, vec![found], &HashSet::new());
        }
        if line.via == Some(Via::Skill)
            && let Some(row) = self.store.use_row(&id)?.filter(|row| row.source_session.is_some())
        {
            self.store.delete_use(&row)?;
        }
        Ok(())
    }

    /// Follows a session to its project, once that is known.
    pub fn move_uses(&mut self, session: &str) -> Result<()> {
        let rows = self.store.uses_held_by(session)?;
        if rows.is_empty() {
            return Ok(());
        }
        let project = self.store.project_of(session)?;
        let cwd = self.store.session_head(session)?.and_then(|head| head.span.cwd);
        let cwd = cwd.map(|cwd| self.env.places.shorten(cwd));
        for before in rows {
            let mut row = before.clone();
            row.line.project.clone_from(&project);
            row.line.cwd.clone_from(&cwd);
            row.line.mask(&self.env.config.redactor);
            self.store.put_use(&row, Some(&before))?;
        }
        Ok(())
    }

    /// A call that never got its result may still have run.
    pub fn give_up_on_old_uses(&mut self) -> Result<()> {
        for before in self.store.uses_running_since(self.env.now - SESSION_TIMEOUT)? {
            let mut row = before.clone();
            row.line.status = Status::Unfinished;
            self.store.put_use(&row, Some(&before))?;
        }
        Ok(())
    }
}
