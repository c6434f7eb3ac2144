//! Finds transcripts in every layout that Claude Code has used.

use std::fs;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::record;
use crate::model::Actor;
use crate::sys::files;
use crate::sys::files::Stamp;
use crate::sys::jsonl::Skips;
use crate::sys::lines::Lines;

#[derive(Clone, Debug)]
pub struct Transcript {
    pub path: PathBuf,
    pub kind: FileKind,
    /// Unknown from the path of a 2.0 agent file, which lies beside the sessions.
    pub session: Option<String>,
    pub actor: Actor,
    pub stamp: Stamp,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FileKind {
    Main,
    Agent,
    WorkflowAgent,
    Meta,
    /// A workflow's account of its agents.
    Journal,
}

impl FileKind {
    pub fn has_messages(self) -> bool {
        !matches!(self, Self::Meta | Self::Journal)
    }
}

const JOURNAL: &str = "journal.jsonl";

#[derive(Default)]
pub struct FoundTranscripts {
    pub transcripts: Vec<Transcript>,
    /// Folders that could not be listed.
    pub skips: Skips,
}

/// `roots` are the `projects` folders of every Claude folder that is read.
pub fn everything(roots: &[PathBuf]) -> FoundTranscripts {
    let mut all = FoundTranscripts::default();
    let in_project = |project: PathBuf| {
        let mut found = FoundTranscripts::default();
        for (path, stamp) in found.list(&project) {
            match (stamp, path.file_name().and_then(|name| name.to_str())) {
                (Some(stamp), _) => found.transcripts.extend(beside_sessions(path, stamp)),
                (None, Some(session)) => found.add_agents(&path.join("subagents"), session, 0),
                (None, None) => {}
            }
        }
        found
    };
    let mut folders = Vec::new();
    for root in roots {
        if root.is_symlink() {
            all.check_link(root);
        }
        for entry in all.entries(root) {
            let is_link = entry.file_type().is_ok_and(|kind| kind.is_symlink());
            if !is_link || all.check_link(&entry.path()) {
                folders.push(entry.path());
            }
        }
    }
    for found in folders.into_par_iter().map(in_project).collect::<Vec<_>>() {
        all.transcripts.extend(found.transcripts);
        all.skips.absorb(found.skips);
    }
    all
}

/// One session's files, under whichever project folders they lie, and beside `hint`.
pub fn session(roots: &[PathBuf], session: &str, hint: Option<&Path>) -> FoundTranscripts {
    let mut found = FoundTranscripts::default();
    if !is_plain_name(session) {
        return found;
    }
    let mut folders: Vec<PathBuf> =
        roots.iter().flat_map(fs::read_dir).flatten().flatten().map(|entry| entry.path()).collect();
    folders.extend(
        hint.and_then(Path::parent).map(Path::to_path_buf).filter(|folder| !folders.contains(folder)),
    );
    folders.sort();
    for folder in folders {
        found.transcripts.extend(file(&folder.join(format!("{session}.jsonl"))));
        found.add_agents(&folder.join(session).join("subagents"), session, 0);
    }
    found
}

/// A main transcript under any name, with the agent files in the folder beside it.
pub fn with_agents(main: &Path, session: &str) -> Vec<Transcript> {
    let mut found = FoundTranscripts::default();
    found.add_agents(&main.with_file_name(session).join("subagents"), session, 0);
    found.transcripts.push(Transcript {
        path: main.into(),
        kind: FileKind::Main,
        session: Some(session.into()),
        actor: Actor::Main,
        stamp: Stamp::read(main).unwrap_or_default(),
    });
    found.transcripts
}

/// The file that Claude Code 2.0 would have written for an agent of this main transcript.
pub fn flat_agent(main: &Path, agent: &str) -> Option<Transcript> {
    file(&main.with_file_name(format!("agent-{agent}.jsonl"))).filter(|_| is_plain_name(agent))
}

/// Whose messages a file holds, by its name. `None` for a meta file or a journal.
pub fn actor_of(path: &Path) -> Option<Actor> {
    let name = path.file_name()?.to_str().filter(|name| *name != JOURNAL)?;
    Some(match name.strip_suffix(".jsonl")?.strip_prefix("agent-") {
        Some(id) => Actor::Agent(id.into()),
        None => Actor::Main,
    })
}

/// The other sessions in a main transcript's folder.
pub fn neighbours(main: &Path) -> Vec<Transcript> {
    let entries = FoundTranscripts::default().list(main.parent().unwrap_or(main));
    let files = entries.into_iter().filter_map(|(path, stamp)| beside_sessions(path, stamp?));
    files.filter(|file| file.kind == FileKind::Main && file.path != main).collect()
}

/// `name@team`, if a session is that of a teammate in a pane.
pub fn pane_of(main: &Path) -> Option<String> {
    let mut lines = Lines::new(fs::File::open(main).ok()?);
    let mut first_message = None;
    while first_message.is_none() {
        record::each(&lines.next().ok()??, |record| {
            if record.is_message() {
                first_message.get_or_insert(record.pane());
            }
        });
    }
    first_message?
}

fn file(path: &Path) -> Option<Transcript> {
    beside_sessions(path.into(), Stamp::read(path)?)
}

/// Ids come from outside, and must not lead out of a folder.
pub fn is_plain_name(name: &str) -> bool {
    !name.is_empty() && !name.starts_with('.') && !name.contains(['/', '\\', '\0'])
}

fn beside_sessions(path: PathBuf, stamp: Stamp) -> Option<Transcript> {
    let actor = actor_of(&path)?;
    let (kind, session) = match actor {
        Actor::Agent(_) => (FileKind::Agent, None),
        Actor::Main => (FileKind::Main, Some(path.file_stem()?.to_str()?.into())),
    };
    Some(Transcript { path, kind, session, actor, stamp })
}

impl FoundTranscripts {
    fn add_agents(&mut self, folder: &Path, session: &str, depth: usize) {
        let in_workflow = folder.ancestors().take(depth).any(|above| above.ends_with("workflows"));
        for (path, stamp) in self.list(folder) {
            let Some(stamp) = stamp else {
                if depth < 4 {
                    self.add_agents(&path, session, depth + 1);
                }
                continue;
            };
            let name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
            let agent =
                |ending| Some(Actor::Agent(name.strip_prefix("agent-")?.strip_suffix(ending)?.into()));
            let (kind, actor) = if let Some(actor) = agent(".meta.json") {
                (FileKind::Meta, actor)
            } else if let Some(actor) = agent(".jsonl") {
                (if in_workflow { FileKind::WorkflowAgent } else { FileKind::Agent }, actor)
            } else if in_workflow && name == JOURNAL {
                (FileKind::Journal, Actor::Main)
            } else {
                continue;
            };
            if actor.id() != Some("") {
                let session = Some(session.into());
                self.transcripts.push(Transcript { path, kind, session, actor, stamp });
            }
        }
    }

    /// A folder's files, each with its stamp, and its folders, with none.
    fn list(&mut self, folder: &Path) -> Vec<(PathBuf, Option<Stamp>)> {
        let described = |entry: fs::DirEntry| {
            let kind = entry.file_type().ok()?;
            if kind.is_dir() {
                return Some((entry.path(), None));
            }
            let meta = if kind.is_symlink() { fs::metadata(entry.path()) } else { entry.metadata() }.ok()?;
            (meta.is_file() || meta.is_dir())
                .then(|| (entry.path(), meta.is_file().then(|| Stamp::from(&meta))))
        };
        self.entries(folder).into_iter().filter_map(described).collect()
    }

    /// Says whether a link leads anywhere. If not, it may be to a disk that is not mounted today, with uses on it.
    fn check_link(&mut self, link: &Path) -> bool {
        let exists = link.exists();
        if !exists {
            self.skips.add(link, 0, "it is a link that leads nowhere");
        }
        exists
    }

    fn entries(&mut self, folder: &Path) -> Vec<fs::DirEntry> {
        match fs::read_dir(folder) {
            Ok(entries) => entries.flatten().collect(),
            Err(error) => {
                if !files::is_absent(&error) {
                    self.skips.add(folder, 0, error);
                }
                Vec::new()
            }
        }
    }
}
