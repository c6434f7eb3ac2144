//! One definition of an agent, or of anything else that can be added to Claude Code.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::agent_file::{AgentSpec, Flaw};
use super::skill_file::Skill;
use crate::config::servers::Launch;
use crate::config::settings::Switch;
use crate::model::{Id, Kind};
use crate::sys::clock::Millis;

/// Where an item is defined, highest precedence first. Among skills, though, `User` beats `Project`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[derive(serde::Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case", const_into_str)]
pub enum Scope {
    Managed,
    /// A server that `~/.claude.json` defines for one project.
    Local,
    Project,
    User,
    Plugin,
}

/// Tells definitions apart: several files can define one name.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Key {
    pub id: Id,
    /// A plugin's is its folder.
    pub path: PathBuf,
    /// The project under which `~/.claude.json` defines a local server.
    pub section: Option<PathBuf>,
}

/// A folder that Claude Code loads definitions from.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Source {
    pub scope: Scope,
    pub folder: PathBuf,
    /// The folder that holds a project's `.claude`.
    pub project: Option<PathBuf>,
    /// For an item that only a worktree has: the worktree's equivalent of `project`.
    pub worktree: Option<PathBuf>,
    /// `name@marketplace`.
    pub plugin: Option<String>,
}

#[derive(Clone, Debug)]
pub enum State {
    On,
    /// Off wherever it would load.
    Disabled(Switch),
    /// Claude Code silently skips it.
    Broken(Flaw),
}

/// The fields specific to each kind.
#[derive(Clone, Debug)]
pub enum Details {
    None,
    Agent(AgentSpec),
    /// Also used for commands.
    Skill(Skill),
    Server(Launch),
    Plugin {
        /// The parts whose use cannot be detected, such as "hooks".
        unseen_parts: Vec<&'static str>,
    },
}

#[derive(Clone, Debug)]
pub struct Definition {
    pub key: Key,
    pub source: Source,
    pub state: State,
    /// The folders whose settings switch it on, if it is off elsewhere.
    pub only_in: Vec<PathBuf>,
    /// For a part that only some installed versions of its plugin have: the folders of those.
    pub only_in_versions: Vec<PathBuf>,
    /// It loads, but a session's opening listing leaves it out.
    pub(super) is_unlisted: bool,
    /// An estimate of what it adds to each session that loads it.
    pub context_tokens: u64,
    /// What it is allowed to call, by name.
    pub needs: Vec<Id>,
    pub modified: Millis,
    /// The file behind a symlink, or under a symlinked folder.
    pub link_target: Option<PathBuf>,
    pub is_under_link: bool,
    pub details: Details,
}

/// When each definition, by [`Definition::stored_as`], was first known to exist.
pub type FirstSeen = BTreeMap<(String, String), Millis>;

impl Source {
    pub fn new(scope: Scope, folder: PathBuf) -> Self {
        Self { scope, folder, project: None, worktree: None, plugin: None }
    }
}

impl Definition {
    pub fn new(id: Id, path: PathBuf, source: Source) -> Self {
        Self {
            key: Key { id, path, section: None },
            source,
            state: State::On,
            only_in: Vec::new(),
            only_in_versions: Vec::new(),
            is_unlisted: false,
            context_tokens: 0,
            needs: Vec::new(),
            modified: 0,
            link_target: None,
            is_under_link: false,
            details: Details::None,
        }
    }

    pub fn kind(&self) -> Kind {
        self.key.id.kind
    }

    pub fn name(&self) -> &str {
        &self.key.id.name
    }

    pub fn path(&self) -> &Path {
        &self.key.path
    }

    /// Its place and name, as history keeps them.
    pub fn stored_as(&self) -> (String, String) {
        let place = match &self.key.section {
            Some(section) => format!("{}#{}", self.path().display(), section.display()),
            None => self.path().to_string_lossy().into(),
        };
        (place, self.name().into())
    }

    /// The earliest time at which it is known to have existed. An edit must not make it new.
    pub fn known_since(&self, first_seen: &FirstSeen) -> Millis {
        first_seen.get(&self.stored_as()).map_or(self.modified, |time| self.modified.min(*time))
    }

    pub fn agent(&self) -> Option<&AgentSpec> {
        match &self.details {
            Details::Agent(agent) => Some(agent),
            _ => None,
        }
    }

    pub fn skill(&self) -> Option<&Skill> {
        match &self.details {
            Details::Skill(skill) => Some(skill),
            _ => None,
        }
    }

    pub fn unseen_parts(&self) -> &[&'static str] {
        match &self.details {
            Details::Plugin { unseen_parts } => unseen_parts,
            _ => &[],
        }
    }

    /// The description that the model uses to choose it.
    pub fn description(&self) -> Option<&str> {
        match &self.details {
            Details::Agent(agent) => Some(&agent.description),
            Details::Skill(skill) => Some(&skill.description),
            _ => None,
        }
    }

    /// False for a skill or command that Claude Code loads, but leaves out of a session's opening listing.
    pub fn is_listed_when_loaded(&self) -> bool {
        !self.is_unlisted
    }

    pub fn is_broken(&self) -> bool {
        matches!(self.state, State::Broken(_))
    }

    pub fn is_disabled(&self) -> bool {
        matches!(self.state, State::Disabled(_))
    }

    /// Whether sessions get it whatever their folder.
    pub fn is_everywhere(&self) -> bool {
        self.source.project.is_none() && self.only_in.is_empty()
    }

    /// Whether Claude Code picks this one where it loads both.
    pub fn hides(&self, other: &Self) -> bool {
        let is_nearer = match (&self.source.project, &other.source.project) {
            (Some(own), Some(other)) => own != other && own.starts_with(other),
            _ => false,
        };
        if self.kind().namespace() != other.kind().namespace() || self.name() != other.name() {
            return false;
        }
        let scope = self.source.scope;
        let other_scope = other.source.scope;
        match self.kind() {
            Kind::Agent => scope < other_scope || is_nearer,
            // If a server of `.mcp.json` is switched off, the user's server of that name loads instead.
            Kind::Mcp => !self.is_disabled() && (scope < other_scope || scope == other_scope && is_nearer),
            Kind::Plugin => false,
            _ if scope == Scope::Plugin || other_scope == Scope::Plugin => false,
            _ => {
                self.skill_rank() < other.skill_rank() || self.skill_rank() == other.skill_rank() && is_nearer
            }
        }
    }

    /// The lowest wins.
    fn skill_rank(&self) -> (Kind, bool, bool) {
        (self.kind(), self.source.scope != Scope::Managed, self.source.scope != Scope::User)
    }

    /// Two files with one name in one folder. Only one of them loads, and they move together.
    pub fn is_duplicate_of(&self, other: &Self) -> bool {
        self.key.id == other.key.id && self.source == other.source && self.is_broken() == other.is_broken()
    }

    /// Whether some session in the project at `root` loads it.
    pub fn is_in_project(&self, root: &Path) -> bool {
        self.is_loaded_in(root) || self.source.project.as_ref().is_some_and(|folder| folder.starts_with(root))
    }

    /// Whether a session started in `folder` loads it, hidden or not.
    pub fn is_loaded_in(&self, folder: &Path) -> bool {
        self.source.project.as_ref().is_none_or(|project| folder.starts_with(project))
    }
}
