//! A Claude Code session as a trace. Its subagents are the ledger's own runs, so the two agree.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use anyhow::{Context, Result};

use super::{Options, empty_trace};
use crate::cost::sessions::SessionBill;
use crate::history::join;
use crate::history::join::{Run, Session};
use crate::model::event::{Event, EventKind};
use crate::model::invocation::Via;
use crate::model::{Actor, call_key};
use crate::report::bill;
use crate::report::trace::build::{Lane, build};
use crate::report::trace::{Harness, SessionTrace};
use crate::sys::files;
use crate::transcripts::claude::discover::FileKind;
use crate::transcripts::claude::events::{Events, Origin};
use crate::transcripts::claude::scan::ReadFrom;
use crate::transcripts::claude::{discover, events, scan};

/// A session with everything needed to read it.
pub struct SessionFiles {
    pub id: String,
    pub project: Option<String>,
    pub family: Arc<FamilyFiles>,
    /// `None` for a transcript that history does not know.
    pub bill: Option<SessionBill>,
}

/// A session and its relatives. What they have in common is worked out once for them all.
#[derive(Default)]
pub struct FamilyFiles {
    pub sessions: Vec<Session>,
    pub files: Vec<SourceFile>,
    runs: OnceLock<Vec<Run>>,
}

pub struct SourceFile {
    pub path: PathBuf,
    pub session: String,
    pub actor: Actor,
    /// Its events without content, where a sync has just read them.
    pub events: Mutex<Option<Events>>,
}

impl SessionFiles {
    /// For a transcript that history does not know, read with whatever lies beside it.
    pub fn alone(main: &Path) -> Result<Self> {
        let id: String = main.file_stem().unwrap_or_default().to_string_lossy().into();
        let mut session = Session { id: id.clone(), ..Session::default() };
        let mut waiting = discover::with_agents(main, &id);
        let mut files = Vec::new();
        while let Some(file) = waiting.pop() {
            let scan = scan::scan(&file, ReadFrom::Beginning, u64::MAX);
            let found = scan.with_context(|| format!("cannot read {}", file.path.display()))?.found;
            if file.kind == FileKind::Main {
                let named: HashSet<&str> =
                    found.facts.answers.iter().filter_map(|answer| answer.agent_id.as_deref()).collect();
                waiting.extend(named.into_iter().filter_map(|agent| discover::flat_agent(main, agent)));
            }
            session.span.merge(found.span);
            session.transcripts.entry(file.actor.clone()).or_default().merge(found.facts);
            if file.kind.has_messages() {
                files.push(SourceFile {
                    path: file.path,
                    session: id.clone(),
                    actor: file.actor,
                    events: Mutex::default(),
                });
            }
        }
        files.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(Self {
            id,
            project: session.span.cwd.clone(),
            family: FamilyFiles::new(vec![session], files),
            bill: None,
        })
    }
}

impl FamilyFiles {
    pub fn new(sessions: Vec<Session>, files: Vec<SourceFile>) -> Arc<Self> {
        Arc::new(Self { sessions, files, ..Self::default() })
    }

    pub fn runs(&self, options: Options<'_>) -> &[Run] {
        self.runs.get_or_init(|| join::join(&self.sessions, &[], options.prices, options.now).runs)
    }

    fn mains_of<'a>(&'a self, session: &'a str) -> impl Iterator<Item = &'a SourceFile> {
        self.files.iter().filter(move |file| file.session == session && file.actor == Actor::Main)
    }
}

pub fn read(sources: &SessionFiles, options: Options<'_>) -> Result<SessionTrace> {
    let family = &*sources.family;
    let session = family.sessions.iter().find(|session| session.id == sources.id);
    let session = session.context("the session is not in history")?;
    let mut trace = empty_trace(&session.id, Harness::Claude);
    trace.project.clone_from(&sources.project);
    trace.is_over = options.now > session.deadline();
    let is_own =
        |run: &&Run| run.invocation.session_id == session.id && run.invocation.via != Some(Via::Session);
    let runs: Vec<Run> = family.runs(options).iter().filter(is_own).cloned().collect();

    let mut main = events_of(family.mains_of(&session.id), &mut trace, options)?;
    let inherited = take_inherited(&mut main, sources.bill.as_ref());
    note_inherited(&mut trace, Actor::Main, inherited);
    // The session's own lane comes first, then one for each run.
    let mut lanes: Vec<Lane> = std::iter::repeat_with(Lane::default).take(runs.len() + 1).collect();
    deal_main_events(main, &runs, &mut lanes);
    deal_agent_files(&runs, &mut lanes[1..], family, &mut trace, options)?;

    for (lane, run) in lanes[1..].iter_mut().zip(runs) {
        lane.has_own_session = run.extent.own_session.is_some();
        lane.run = Some(run.invocation);
    }
    for lane in &mut lanes {
        lane.events = with_model_changes(std::mem::take(&mut lane.events));
    }
    let mut trace = build(trace, lanes, options.prices);
    trace.bill = sources.bill.clone().unwrap_or_else(|| bill::of_unknown_log(&trace));
    Ok(trace)
}

/// A copy starts with all that it took over. History's bill says where that ends, even after the original has
/// expired. Of a transcript on its own, only the records' marks can tell.
fn take_inherited(main: &mut Vec<(Origin, Event)>, bill: Option<&SessionBill>) -> Vec<Event> {
    let is_inherited = |(origin, event): &(Origin, Event)| match (bill, &event.kind) {
        (Some(bill), EventKind::Response(response)) => bill.last_inherited == Some(response.key),
        (Some(_), _) => false,
        (None, _) => origin.is_copy,
    };
    let Some(last) = main.iter().rposition(is_inherited) else { return Vec::new() };
    // That response's calls and their results were taken over with it. The copy's own part starts with a prompt.
    let is_own = |(_, event): &&(Origin, Event)| {
        matches!(event.kind, EventKind::Prompt { .. } | EventKind::Response(_))
    };
    let after_it = main[last + 1..].iter().take_while(|entry| !is_own(entry)).count();
    main.drain(..=last + after_it).map(|(_, event)| event).collect()
}

/// They count for nothing, but their requests say what the context already held.
fn note_inherited(trace: &mut SessionTrace, actor: Actor, events: Vec<Event>) {
    trace.integrity.inherited_events += events.len() as u64;
    let requests = trace.inherited_requests.entry(actor).or_default();
    let mut last = None;
    for event in events {
        match event.kind {
            EventKind::Response(response) => {
                last = Some(response.key);
                response.request.merge_into(requests, response.key);
            }
            EventKind::Call { id, tool, .. } => {
                if let Some(request) = last.and_then(|key| requests.get_mut(&key)) {
                    request.tools.insert(call_key(&id), tool.into());
                }
            }
            _ => {}
        }
    }
}

/// Claude Code 1.x wrote its subagents' messages into the main transcript.
fn deal_main_events(main: Vec<(Origin, Event)>, runs: &[Run], lanes: &mut [Lane]) {
    let mut lane_of: HashMap<u64, usize> = HashMap::new();
    for (at, run) in runs.iter().enumerate() {
        lane_of.extend(run.extent.inline.iter().map(|uuid| (*uuid, at + 1)));
    }
    for (origin, event) in main {
        if matches!(event.kind, EventKind::Gap) {
            // The lost record could have been any inline agent's that had begun.
            for lane in lanes[1..].iter_mut().filter(|lane| !lane.events.is_empty()) {
                lane.events.push(event.clone());
            }
        }
        if !origin.is_sidechain {
            lanes[0].events.push(event);
        } else if let Some(at) = lane_of.get(&origin.uuid) {
            lanes[*at].events.push(event);
        }
    }
}

/// A resumed agent's file is read once, and dealt out to its runs by time.
fn deal_agent_files(
    runs: &[Run],
    lanes: &mut [Lane],
    family: &FamilyFiles,
    trace: &mut SessionTrace,
    options: Options<'_>,
) -> Result<()> {
    let mut files_of: HashMap<Option<&str>, Vec<&SourceFile>> = HashMap::new();
    for file in &family.files {
        files_of.entry(file.actor.id()).or_default().push(file);
    }
    let mut runs_of: HashMap<&str, Vec<usize>> = HashMap::new();
    for (at, run) in runs.iter().enumerate() {
        for agent in &run.extent.agents {
            runs_of.entry(agent).or_default().push(at);
        }
    }
    for agent in runs.iter().flat_map(|run| &run.extent.agents) {
        let Some(files) = files_of.remove(&Some(&**agent)) else { continue };
        let (mut response, mut inherited) = (None, Vec::new());
        for (_, event) in events_of(files.into_iter(), trace, options)? {
            response = match &event.kind {
                EventKind::Response(part) => Some(part.key),
                EventKind::Call { .. } => response,
                _ => None,
            };
            match runs_of[&**agent].iter().find(|at| runs[**at].extent.holds(response, event.ts)) {
                Some(at) => lanes[*at].events.push(event),
                None => inherited.push(event),
            }
        }
        note_inherited(trace, Actor::Agent(agent.clone()), inherited);
    }
    Ok(())
}

/// The events of one agent's files. A moved transcript can lie in two places, and counts once.
fn events_of<'a>(
    files: impl Iterator<Item = &'a SourceFile>,
    trace: &mut SessionTrace,
    options: Options<'_>,
) -> Result<Vec<(Origin, Event)>> {
    let mut all: Vec<(Origin, Event)> = Vec::new();
    for file in files {
        let read = || events::read(&file.path, &trace.session_id, options.capture);
        let mut found =
            match file.events.lock().ok().and_then(|mut events| events.take()).map_or_else(read, Ok) {
                Err(error) if files::is_absent(&error) && file.actor != Actor::Main => continue,
                found => found.with_context(|| format!("cannot read {}", file.path.display()))?,
            };
        for (_, event) in &mut found.events {
            event.file = trace.files.len();
        }
        trace.files.push(file.path.clone());
        trace.integrity.skips.absorb(found.skips);
        trace.integrity.repeated_records += found.repeats;
        if all.is_empty() {
            all = found.events;
            continue;
        }
        let known: HashSet<u64> =
            all.iter().map(|(origin, _)| origin.uuid).filter(|uuid| *uuid != 0).collect();
        found.events.retain(|(origin, _)| !known.contains(&origin.uuid));
        let start = |events: &[(Origin, Event)]| events.first().map(|(_, event)| event.ts);
        let at = if start(&found.events) < start(&all) { 0 } else { all.len() };
        all.splice(at..at, found.events);
    }
    Ok(all)
}

/// Claude Code leaves no record of a change of model but the next response.
fn with_model_changes(events: Vec<Event>) -> Vec<Event> {
    let mut all = Vec::with_capacity(events.len());
    let mut model = None;
    for event in events {
        if let EventKind::Response(response) = &event.kind
            && model.as_ref() != Some(&response.request.model)
        {
            if model.is_some() {
                all.push(Event { kind: EventKind::Change("model"), content: None, ..event });
            }
            model = Some(response.request.model.clone());
        }
        all.push(event);
    }
    all
}
