//! What a live session's subagents have spent so far, for the budget guard and the status line.
//!
//! Both run often and may wait for no lock, so they read the transcripts themselves. How far each has been
//! read is kept in small files under `meters/`. These are only a cache: any may be lost or overwritten.

use std::collections::{BTreeMap, HashSet};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::cut_off::{self, Exits, Standing};
use crate::config::places::Places;
use crate::config::prices;
use crate::config::prices::Prices;
use crate::history::requests::PricedRequest;
use crate::history::store::Store;
use crate::model::call_key;
use crate::model::{Actor, Cause, Request};
use crate::sys::files::{Access, Stamp};
use crate::sys::platform;
use crate::sys::{files, stable_hash};
use crate::transcripts::claude::discover::{FileKind, Transcript};
use crate::transcripts::claude::facts::{Meta, is_internal_helper};
use crate::transcripts::claude::scan::{Collected, Cursor, PARSER_VERSION, ReadFrom};
use crate::transcripts::claude::{discover, scan, sidecars};

const KEPT_FOR: Duration = Duration::from_secs(7 * 24 * 3600);
const MOST_BYTES: u64 = 16 << 20;
const SESSION_FILE: &str = "session.json";
const MAIN_FILE: &str = "main.json";

pub struct Meter<'a> {
    session: &'a str,
    /// The main transcript, as Claude Code names it.
    hint: Option<&'a Path>,
    places: &'a Places,
    prices: &'a Prices,
    /// Changes with the prices and the parser, which invalidates what was saved.
    version: u64,
}

/// What some subagents have spent.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Spent {
    pub agents: u64,
    pub usd: f64,
    pub is_lower_bound: bool,
    /// How many the guard has refused a call.
    pub stopped: u64,
    /// How many runs `rescue` could continue. Only the status line asks for this.
    pub cut_off: u64,
}

/// What is known of one agent's transcript.
#[derive(Default, Serialize, Deserialize)]
struct MeteredTranscript {
    cursor: Cursor,
    /// By the key of each response, since a response is written again and again.
    requests: BTreeMap<u64, Request>,
    is_warmup: bool,
    was_stopped: bool,
    standing: Standing,
}

impl Spent {
    fn add(&mut self, other: Self) {
        self.agents += other.agents;
        self.usd = prices::round(self.usd + other.usd);
        self.is_lower_bound |= other.is_lower_bound;
        self.stopped += other.stopped;
    }
}

impl<'a> Meter<'a> {
    /// `None` for an id that could lead out of a folder.
    pub fn new(
        session: &'a str,
        hint: Option<&'a Path>,
        places: &'a Places,
        prices: &'a Prices,
    ) -> Option<Self> {
        let version = prices.fingerprint().wrapping_add(PARSER_VERSION.into());
        discover::is_plain_name(session).then_some(Self { session, hint, places, prices, version })
    }

    /// One agent's spend, and its definition's name where its meta file gives one.
    pub fn agent(&self, id: &str) -> io::Result<(Spent, Option<String>)> {
        let actor = Actor::Agent(id.into());
        let search = || self.transcripts().into_iter().find(|transcript| transcript.actor == actor);
        let mut spent = Spent::default();
        let Some(transcript) = self.in_usual_place(id).or_else(search) else { return Ok((spent, None)) };
        let meta = meta_of(&transcript);
        spent.add(self.read(&transcript, meta.as_ref())?.0);
        Ok((spent, meta.and_then(|meta| meta.definition().map(String::from))))
    }

    /// All the subagents' spend.
    pub fn session(&self) -> Spent {
        self.agents().0
    }

    pub fn session_with_cut_off(&self) -> Spent {
        let (spent, agents) = self.agents();
        let exits = if agents.iter().any(Standing::is_undecided) { self.exits() } else { None };
        Spent { cut_off: cut_off::count(&agents, &exits.unwrap_or_default()), ..spent }
    }

    /// Reads on in the main transcript.
    fn exits(&self) -> Option<Exits> {
        let all = discover::session(&[self.places.projects()], self.session, self.hint).transcripts;
        let main =
            all.into_iter().filter(|file| file.kind == FileKind::Main).max_by_key(|file| file.stamp.size)?;
        let (cursor, mut exits): (Cursor, Exits) = self.load(MAIN_FILE).unwrap_or_default();
        if cursor.stamp != main.stamp {
            let scan = scan::scan(&main, ReadFrom::After(cursor), u64::MAX).ok()?;
            exits.add(&scan.found.facts);
            self.save(MAIN_FILE, &(scan.cursor, &exits));
        }
        Some(exits)
    }

    /// For a transcript that has not changed, the session's cached total is used.
    fn agents(&self) -> (Spent, Vec<Standing>) {
        let known: BTreeMap<u64, (Spent, Standing)> = self.load(SESSION_FILE).unwrap_or_default();
        let mut current = BTreeMap::new();
        let mut total = Spent::default();
        for transcript in self.transcripts() {
            let Stamp { size, modified_ns } = transcript.stamp;
            let has_meta = transcript.path.with_extension("meta.json").exists();
            let key = stable_hash(format!("{} {size} {modified_ns} {has_meta}", transcript.path.display()));
            match known
                .get(&key)
                .cloned()
                .map_or_else(|| self.read(&transcript, meta_of(&transcript).as_ref()), Ok)
            {
                Ok((spent, standing)) => {
                    total.add(spent);
                    current.insert(key, (spent, standing));
                }
                Err(_) => total.is_lower_bound = true,
            }
        }
        if !current.keys().eq(known.keys()) {
            self.save(SESSION_FILE, &current);
        }
        let standings: Vec<Standing> = current.into_values().map(|(_, standing)| standing).collect();
        total.add(self.without_a_file(&standings).unwrap_or_default());
        (total, standings)
    }

    /// What history knows of the session's other agents: those whose files have expired, and teammates in panes.
    fn without_a_file(&self, with_a_file: &[Standing]) -> Option<Spent> {
        let ids: Vec<&str> = with_a_file.iter().map(|standing| standing.agent.as_str()).collect();
        let runs = Store::glance(self.places)?.runs_of_other_agents(self.session, &ids).ok()?;
        let agents: HashSet<_> = runs.iter().map(|run| &run.agent_id).collect();
        Some(Spent {
            agents: agents.len() as u64,
            usd: runs.iter().filter_map(|run| run.cost_usd).sum(),
            is_lower_bound: runs.iter().any(|run| run.cost_usd.is_none() || !run.tokens_complete),
            ..Spent::default()
        })
    }

    fn in_usual_place(&self, id: &str) -> Option<Transcript> {
        let folder = self.hint?.with_file_name(self.session).join("subagents");
        let path = folder.join(format!("agent-{id}.jsonl"));
        let stamp = Stamp::read(&path).filter(|_| discover::is_plain_name(id))?;
        let session = Some(self.session.into());
        Some(Transcript { path, kind: FileKind::Agent, session, actor: Actor::Agent(id.into()), stamp })
    }

    /// Each agent's transcript. Of one that a move to a worktree left in two places, the longer.
    fn transcripts(&self) -> Vec<Transcript> {
        let mut all = discover::session(&[self.places.projects()], self.session, self.hint).transcripts;
        all.retain(|file| {
            file.kind.has_messages() && file.actor.id().is_some_and(|id| !is_internal_helper(id))
        });
        all.sort_by(|a, b| a.actor.cmp(&b.actor).then(b.stamp.size.cmp(&a.stamp.size)));
        all.dedup_by(|a, b| a.actor == b.actor);
        all
    }

    fn read(&self, transcript: &Transcript, meta: Option<&Meta>) -> io::Result<(Spent, Standing)> {
        let name = format!("{:016x}.json", stable_hash(transcript.path.as_os_str().as_encoded_bytes()));
        let mut progress: MeteredTranscript = self.load(&name).unwrap_or_default();
        if progress.cursor.stamp != transcript.stamp {
            let scan =
                scan::scan(transcript, ReadFrom::After(std::mem::take(&mut progress.cursor)), u64::MAX)?;
            if scan.is_from_beginning {
                progress = MeteredTranscript::default();
            }
            progress.cursor = scan.cursor;
            progress.standing.agent = transcript.actor.id().unwrap_or_default().into();
            if transcript.kind == FileKind::WorkflowAgent {
                let folder = transcript.path.parent().and_then(Path::file_name);
                progress.standing.workflow = folder.map(|name| name.to_string_lossy().into_owned());
            }
            progress.add(scan.found);
            self.save(&name, &progress);
        }
        progress.standing.call = meta.and_then(|meta| meta.call.clone());
        Ok((progress.spent(meta, self.prices), progress.standing))
    }

    fn folder(&self) -> PathBuf {
        self.places.meters().join(self.session)
    }

    fn load<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        let bytes = files::read_bounded(&self.folder().join(name), MOST_BYTES).ok()?;
        let (version, value): (u64, T) = serde_json::from_slice(&bytes).ok()?;
        (version == self.version).then_some(value)
    }

    /// Failing only means that the next read is longer, so nothing is flushed to disk either.
    fn save(&self, name: &str, value: &impl Serialize) {
        let attempt = || -> io::Result<()> {
            let folder = self.folder();
            if !folder.is_dir() {
                remove_old_sessions(&self.places.meters());
                files::create_folder(&self.places.data, Access::Private)?;
                files::create_folder(&folder, Access::Private)?;
            }
            let mut partial = files::partial_in(&folder, Access::Private)?;
            partial.write_all(&serde_json::to_vec(&(self.version, value))?)?;
            platform::put_in_place(partial, &folder.join(name))?;
            Ok(())
        };
        drop(attempt());
    }
}

impl MeteredTranscript {
    fn add(&mut self, found: Collected) {
        let work = found.facts.work;
        self.standing.add(&work);
        if self.requests.is_empty() {
            self.is_warmup |= work.prompt.is_some_and(|(_, prompt)| prompt == stable_hash("Warmup"));
        }
        self.was_stopped |= work.causes.values().any(|cause| *cause == Cause::Budget);
        for (key, request) in work.requests {
            request.merge_into(&mut self.requests, key);
        }
    }

    /// The meta file may come after the transcript, so what it says is never saved.
    fn spent(&self, meta: Option<&Meta>, prices: &Prices) -> Spent {
        // A fork's transcript repeats its parent's, up to the response that started it.
        let own_call = meta.and_then(|meta| meta.call.as_deref()).map(call_key);
        let started_it = |request: &&Request| request.tools.iter().any(|(call, _)| Some(call) == own_call);
        let inherited_until = self.requests.values().find(started_it).map(|request| request.ts);
        if self.is_warmup {
            return Spent::default();
        }
        let mut spent = Spent { agents: 1, stopped: self.was_stopped.into(), ..Spent::default() };
        for (key, request) in self.requests.iter().filter(|(_, request)| Some(request.ts) > inherited_until) {
            let priced = PricedRequest::new(*key, request.clone(), prices);
            spent.is_lower_bound |= !priced.is_exact();
            spent.usd += priced.usd.unwrap_or(0.0);
        }
        spent
    }
}

fn meta_of(transcript: &Transcript) -> Option<Meta> {
    let bytes = files::read_bounded(&transcript.path.with_extension("meta.json"), MOST_BYTES).ok()?;
    sidecars::meta(&files::decode(&bytes)).ok()
}

fn remove_old_sessions(meters: &Path) {
    for folder in files::paths_in(meters) {
        if files::age(&folder).is_some_and(|age| age > KEPT_FOR) {
            drop(std::fs::remove_dir_all(folder));
        }
    }
}
