//! Reads from history the runs that were cut off, and what it takes to continue each.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::RangeInclusive;
use std::path::PathBuf;

use anyhow::Result;

use super::CutOff;
use super::choose::{self, Attempt, Lost};
use super::command::{self, Resume};
use crate::config::project::FolderAccess;
use crate::config::{Env, prices};
use crate::cost::limits::{self, LimitHit};
use crate::history::join::Session;
use crate::history::store::{Filter, Store};
use crate::history::sync::clients::Clients;
use crate::model::Actor;
use crate::model::invocation::{Status, Via};
use crate::model::limit::Limit;
use crate::sys::clock::Millis;
use crate::transcripts::claude::discover;

/// A session, with those of its transcripts that have not expired.
struct StoredSession {
    session: Session,
    project: Option<String>,
    files: HashMap<String, PathBuf>,
}

/// The runs that began during `time` and can be continued, the most expensive first.
pub fn cut_off_runs(
    store: &Store,
    env: Env<'_>,
    time: RangeInclusive<Millis>,
    session: Option<&str>,
) -> Result<Vec<CutOff>> {
    let mut sessions = BTreeSet::new();
    store.each_invocation(&Filter { session, only_failed: true, ..Filter::during(time.clone()) }, |run| {
        if choose::cause_of(&run).is_some() {
            sessions.extend(store.run_row(run.key())?.and_then(|row| row.source_session));
        }
        Ok(())
    })?;
    if sessions.is_empty() {
        return Ok(Vec::new());
    }

    let (clients, limits_hit) = (Clients::read(env), limits::hits(store)?);
    let mut all = Vec::new();
    while let Some(id) = sessions.pop_first() {
        let mut related = BTreeMap::new();
        let mut attempts = Vec::new();
        // A copy of the session may have resumed the agent, or done its task again.
        for id in store.relatives(&id)? {
            sessions.remove(&id);
            let Some(stored) = StoredSession::read(store, &id)? else { continue };
            attempts.extend(stored.attempts(store)?);
            related.insert(id, stored);
        }
        attempts.sort_by(|a, b| (a.run.ts, &a.run.tool_use_id).cmp(&(b.run.ts, &b.run.tool_use_id)));
        for lost in choose::lost_work(&attempts) {
            let run = &lost.last.run;
            if time.contains(&run.ts) && session.is_none_or(|id| run.session_id.starts_with(id)) {
                let stored = related.get(&run.session_id);
                all.extend(stored.and_then(|stored| stored.cut_off(&lost, &clients, &limits_hit, env)));
            }
        }
    }
    all.sort_by(|a, b| b.cost_usd.unwrap_or(0.0).total_cmp(&a.cost_usd.unwrap_or(0.0)).then(b.ts.cmp(&a.ts)));
    Ok(all)
}

impl StoredSession {
    fn read(store: &Store, id: &str) -> Result<Option<Self>> {
        let Some(session) = store.session(id)? else { return Ok(None) };
        let mut files = HashMap::new();
        for (path, _) in store.files_of(id)? {
            if let Some(name) = path.file_name().filter(|_| path.is_file()) {
                files.insert(name.to_string_lossy().into_owned(), path.clone());
            }
        }
        Ok(Some(Self { session, project: store.project_of(id)?, files }))
    }

    fn agent_file(&self, agent_id: &str) -> Option<&PathBuf> {
        self.files.get(&format!("agent-{agent_id}.jsonl"))
    }

    fn attempts(&self, store: &Store) -> Result<Vec<Attempt>> {
        let calls = self.session.transcripts.values().flat_map(|facts| facts.calls.iter());
        let prompts: HashMap<&str, u64> = calls.filter_map(|call| Some((&*call.id, call.prompt?))).collect();
        let mut attempts = Vec::new();
        for row in store.runs_held_by(&self.session.id)? {
            let run = row.invocation;
            let agent_id = run.agent_id.clone().unwrap_or_default();
            let folder = self.agent_file(&agent_id).and_then(|file| file.parent()?.file_name()?.to_str());
            let workflow = folder.filter(|_| run.via == Some(Via::Workflow)).map(String::from);
            // A fork's transcript opens with its parent's prompt, so the call is asked first.
            let asked = prompts.get(&*run.tool_use_id).copied().filter(|_| run.via != Some(Via::Resume));
            let own = self.session.transcripts.get(&Actor::Agent(agent_id));
            let prompt = asked.or(own.and_then(|facts| facts.work.prompt).map(|(_, prompt)| prompt));
            attempts.push(Attempt { run, prompt, workflow });
        }
        Ok(attempts)
    }

    /// `None` where no command could continue it.
    fn cut_off(
        &self,
        lost: &Lost<'_>,
        clients: &Clients,
        limits_hit: &[LimitHit],
        env: Env<'_>,
    ) -> Option<CutOff> {
        let (run, session) = (&lost.last.run, &self.session.id);
        let agent_id = run.agent_id.as_ref().filter(|id| is_id(id) && is_id(session))?;
        // Claude Code can continue an agent only while its transcript is there.
        self.agent_file(agent_id)?;
        if run.status == Status::Unfinished && run.cause.is_none() && clients.is_open(session) {
            return None;
        }
        let main = self.files.get(&format!("{session}.jsonl"))?;
        let prompt = match &lost.last.workflow {
            Some(id) => command::workflow_prompt(self.script_of(id)?, id),
            None => command::agents_prompt(&[agent_id]),
        };
        let usual = env.places.home.join(".claude");
        let resume = Resume {
            session: session.clone(),
            folder: self.folder_to_resume_in(env),
            // The transcript is `<Claude folder>/projects/<project>/<session>.jsonl`.
            claude: main.ancestors().nth(3).filter(|claude| *claude != usual).map(Into::into),
        };
        let hit = limits_hit.iter().rfind(|hit| hit.has_refused(agent_id, run.ts));
        Some(CutOff {
            ts: run.ts,
            agent: run.subagent_type.clone(),
            agent_id: agent_id.clone(),
            session_id: session.clone(),
            description: run.description.clone(),
            cause: lost.cause,
            tool_calls: lost.tool_calls,
            cost_usd: lost.cost_usd.map(prices::round),
            workflow: lost.last.workflow.clone(),
            resume,
            limit: hit.map(|hit| Limit { kind: hit.kind, resets_at: hit.resets_at }),
            prompt,
            is_session_open: clients.is_open(session),
        })
    }

    /// Claude Code also finds a worktree's session from the main checkout, which is all that is left once the worktree
    /// has been removed.
    fn folder_to_resume_in(&self, env: Env<'_>) -> Option<PathBuf> {
        let cwd = PathBuf::from(self.session.span.cwd.as_ref()?);
        // The daily job may not look at projects' folders, and takes them to be there.
        let is_gone = env.reach == FolderAccess::Projects && !cwd.is_dir();
        let checkout = self.project.as_ref().map(|project| env.places.expand(project));
        let folder = match checkout {
            Some(checkout) if is_gone && checkout.is_dir() => checkout,
            // A `cd` that fails would stop the command, and Claude Code may find the session from where the user is.
            _ if is_gone => return None,
            _ => cwd,
        };
        folder.has_root().then_some(folder)
    }

    fn script_of(&self, run_id: &str) -> Option<&String> {
        let script = self.session.transcripts.values().find_map(|facts| facts.workflow_scripts.get(run_id));
        script.filter(|script| is_id(run_id) && !script.contains(char::is_control))
    }
}

/// An id comes from a transcript, and must pass neither for a flag nor for more words of the prompt.
fn is_id(id: &str) -> bool {
    discover::is_plain_name(id) && !id.starts_with('-') && !id.contains(char::is_whitespace)
}
