//! Turns what the user typed into the session that they mean.

use std::path::Path;

use anyhow::{Context as _, Result};

use super::{Context, environment};
use crate::config::project::FolderAccess;
use crate::config::{Env, project};
use crate::history::store::Store;
use crate::model::event::Capture;
use crate::report::cache::sources;
use crate::report::read;
use crate::report::read::claude::SessionFiles;
use crate::report::read::{Options, claude};
use crate::report::trace::SessionTrace;
use crate::sys::clock::Millis;
use crate::sys::fault::fault;
use crate::sys::text::some_of;
use crate::transcripts::claude::events;
use crate::transcripts::dsh;

const SEE_LIST: &str = "`agentctl sessions --since all` lists them";
const ALL_TIME: std::ops::RangeInclusive<Millis> = Millis::MIN..=Millis::MAX;

pub enum FoundSession {
    Claude(Box<SessionFiles>),
    /// A log, and those that may be its subagents'.
    Dsh(dsh::Log, Vec<dsh::Log>),
}

impl FoundSession {
    pub fn claude(files: SessionFiles) -> Self {
        Self::Claude(Box::new(files))
    }

    pub fn read(&self, env: Env<'_>, capture: Capture<'_>) -> Result<SessionTrace> {
        let options = Options { prices: env.prices, now: env.now, capture };
        match self {
            Self::Claude(sources) => claude::read(sources, options),
            Self::Dsh(log, others) => read::dsh::read(&log.family(others), options),
        }
    }
}

/// The newest session of the current project in which the model answered.
pub fn latest_here(store: &Store, context: &Context) -> Result<FoundSession> {
    let here = context
        .places
        .shorten(project::locate(&context.cwd, &context.places.home, FolderAccess::Projects).root);
    let sessions = store.sessions("", Millis::MIN..=context.now)?;
    let is_here =
        |project: &String| *project == here || project != "~" && Path::new(&here).starts_with(project);
    let candidates = sessions
        .iter()
        .filter(|session| session.has_transcript && session.project.as_ref().is_some_and(is_here));
    match candidates.max_by_key(|session| (session.project.as_ref() == Some(&here), session.is_answered)) {
        Some(session) => {
            Ok(FoundSession::claude(sources(store, context.env(FolderAccess::Projects)?, &session.id)?))
        }
        None => Err(fault(
            format!("no session was started in {here}"),
            format!("run this in a project's folder, or name a session; {SEE_LIST}"),
        )),
    }
}

/// `wanted` is an id, the start of one, or a path.
pub fn named(wanted: &str, store: &Store, context: &Context) -> Result<FoundSession> {
    let path = context.resolve(wanted.as_ref());
    if path.is_file() || wanted.contains(std::path::is_separator) || wanted.contains(".jsonl") {
        return at_path(&path, store, context);
    }
    let mut sessions = store.sessions(wanted, ALL_TIME)?;
    if sessions.iter().any(|session| session.id == wanted) {
        sessions.retain(|session| session.id == wanted);
    }
    let logs = if sessions.is_empty() { dsh::discover(&environment::dsh_home(context)) } else { Vec::new() };
    let matches: Vec<&dsh::Log> = logs.iter().filter(|log| log.header.id.starts_with(wanted)).collect();
    match (&sessions[..], &matches[..]) {
        ([session], _) if session.has_transcript => {
            Ok(FoundSession::claude(sources(store, context.env(FolderAccess::Projects)?, &session.id)?))
        }
        ([session], _) => Err(fault(
            format!("the transcript of session {} is gone", session.id),
            "`agentctl sessions --since all --json` has its summary, if one was made",
        )),
        ([], [log]) => Ok(FoundSession::Dsh((*log).clone(), logs.clone())),
        ([], []) => Err(fault(format!("there is no session `{wanted}`"), SEE_LIST)),
        _ => {
            let ids =
                sessions.iter().map(|session| &session.id).chain(matches.iter().map(|log| &log.header.id));
            Err(fault(
                format!("`{wanted}` could mean several sessions: {}", some_of(ids, 8)),
                "give more of the id",
            ))
        }
    }
}

fn at_path(path: &Path, store: &Store, context: &Context) -> Result<FoundSession> {
    let cannot_read = || format!("cannot read {}", path.display());
    let log = if std::fs::metadata(path).with_context(cannot_read)?.is_file() {
        dsh::Log::open(path).with_context(cannot_read)?
    } else {
        dsh::newest_logs(path, "").pop()
    };
    if let Some(log) = log {
        let others = log.neighbours();
        return Ok(FoundSession::Dsh(log, others));
    }
    if !path.is_file() || !events::is_transcript(path).with_context(cannot_read)? {
        let cause =
            format!("{} is neither a Claude Code transcript nor a DeepSeek Harness log", path.display());
        return Err(fault(cause, "give a session's .jsonl file, or its id"));
    }
    Ok(FoundSession::claude(match store.cursor(path)?.and_then(|stored| stored.session) {
        Some(id) => sources(store, context.env(FolderAccess::Projects)?, &id)?,
        None => SessionFiles::alone(path)?,
    }))
}
