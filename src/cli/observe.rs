//! The hook's two extras: the answer to `/observe`, and `auto_report`.

use std::path::Path;

use anyhow::{Context as _, Result};

use super::find_session::FoundSession;
use super::{Context, detach};
use crate::budget::json::Block;
use crate::config::Env;
use crate::history::store::LockWait;
use crate::history::sync::hook;
use crate::model::event::Capture;
use crate::report::files::Report;
use crate::report::read::claude::SessionFiles;
use crate::report::read::quotes;
use crate::report::summary::SessionSummary;
use crate::report::{cache, files};
use crate::sys::clock::Millis;
use crate::sys::text::short_id;
use crate::sys::{clock, platform};

/// What the hook prints to have Claude Code show `words` and make no model request.
pub fn answer(words: &str) -> String {
    serde_json::to_string(&Block::new(words)).expect("two strings") + "\n"
}

pub fn report(session: &str, transcript: Option<&Path>, env: Env<'_>, context: &Context) -> Result<String> {
    let from_history = || -> Result<Option<SessionFiles>> {
        let store = context.open_store(LockWait::OneSecond)?;
        hook::record_session(&store, session, transcript, false, env)?;
        let is_known = store
            .sessions(session, Millis::MIN..=Millis::MAX)?
            .iter()
            .any(|known| known.id == session && known.has_transcript);
        is_known.then(|| cache::sources(&store, env, session)).transpose()
    };
    // History may be busy with a long sync, and the transcript alone is enough.
    let sources = match (from_history(), transcript.filter(|path| path.is_file())) {
        (Ok(Some(sources)), _) => sources,
        (_, Some(path)) => SessionFiles::alone(path)?,
        (found, None) => return found.map(|_| "Nothing has happened in this session yet.".into()),
    };
    let mut trace = FoundSession::claude(sources).read(env, Capture::default())?;
    quotes::add(&mut trace, &env.config.rules, &env.config.redactor);
    let summary = SessionSummary::new(&trace, &env.config.rules);
    let brief = files::text::brief(
        &Report { trace: &trace, summary: &summary, has_content: false },
        context.view().plain(),
    );
    Ok(format!("{brief}\nFor the full report: agentctl report {} --open", short_id(session)))
}

/// Starts a process that writes the session's report, and does not wait for it.
pub fn start_report(session: &str, context: &Context) -> Result<()> {
    let mut command = detach::command("report", context)?;
    command.args(["--no-sync", "--now", &clock::iso(context.now), "--", session]);
    platform::spawn_detached(&mut command).map(drop).context("cannot start the automatic report")
}
