//! Which sessions' Claude Code processes live, by the `sessions/<pid>.json` that a kill leaves behind.

use std::path::Path;

use anyhow::Result;
use serde::Deserialize;
use serde_json::Value;

use super::Ingest;
use crate::config::{Env, profiles};
use crate::sys::files;
use crate::sys::platform::{self, Birth};

const MOST_BYTES: u64 = 1 << 20;

/// The Claude Code processes that have left a file, in every Claude folder that is read.
pub struct Clients {
    known: Vec<RunningClient>,
    /// The pids of files that cannot be read. Such a process may have any session open.
    unknown: Vec<u32>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RunningClient {
    pid: u32,
    session_id: String,
    pid_domain: Option<String>,
    #[serde(default)]
    proc_start: Value,
    #[serde(default)]
    started_at: Value,
}

impl Clients {
    pub fn read(env: Env<'_>) -> Self {
        let mut clients = Self { known: Vec::new(), unknown: Vec::new() };
        let mut folders = profiles::configured(env.places, env.config);
        folders.push(env.places.claude.clone());
        for path in folders.iter().flat_map(|folder| files::paths_in(&folder.join("sessions"))) {
            // The `.key` files beside these are secrets, so the name decides what is opened.
            let Some(pid) = pid_in_name(&path) else { continue };
            match RunningClient::read(&path).filter(|client| client.pid == pid) {
                Some(client) => clients.known.push(client),
                None => clients.unknown.push(pid),
            }
        }
        clients
    }

    /// Whether a process had the session, and none can have it still. In doubt, one has.
    pub fn has_died(&self, session: &str) -> bool {
        self.in_session(session).next().is_some()
            && self.in_session(session).all(RunningClient::is_gone)
            && self.unknown.iter().all(|pid| platform::is_gone(*pid, Birth::default()))
    }

    /// Whether a process on this machine has the session open.
    pub fn is_open(&self, session: &str) -> bool {
        self.in_session(session).any(|client| client.is_here() && !client.is_gone())
    }

    fn in_session(&self, session: &str) -> impl Iterator<Item = &RunningClient> {
        self.known.iter().filter(move |client| client.session_id == session)
    }
}

impl RunningClient {
    fn read(path: &Path) -> Option<Self> {
        // A link could lead to a key.
        if path.is_symlink() {
            return None;
        }
        serde_json::from_slice(&files::read_bounded(path, MOST_BYTES).ok()?).ok()
    }

    /// The pid of a container or of another machine says nothing here.
    fn is_here(&self) -> bool {
        let host = gethostname::gethostname();
        self.pid_domain
            .as_ref()
            .is_some_and(|domain| platform::is_own_domain(domain, &host.to_string_lossy()))
    }

    fn is_gone(&self) -> bool {
        let ticks = self.proc_start.as_str().and_then(|text| text.parse().ok());
        self.is_here() && platform::is_gone(self.pid, Birth { ticks, by: self.started_at.as_i64() })
    }
}

fn pid_in_name(path: &Path) -> Option<u32> {
    path.file_name()?.to_str()?.strip_suffix(".json")?.parse().ok().filter(|pid| *pid > 0)
}

impl Ingest<'_> {
    /// A client that is killed writes nothing and runs no hook, so its runs would look alive for a day.
    pub(super) fn end_sessions_of_dead_clients(&mut self) -> Result<()> {
        // Only a join tells which runs have no outcome.
        self.join(self.store.changed_sessions()?)?;
        let waiting = self.store.sessions_with_open_runs()?;
        if waiting.is_empty() {
            return Ok(());
        }
        let clients = Clients::read(self.env);
        for id in waiting {
            if clients.has_died(&id) {
                self.store.end_session(&id)?;
            }
        }
        Ok(())
    }
}
