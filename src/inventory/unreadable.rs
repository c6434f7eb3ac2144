//! Evidence that could not be read. No item that it might affect gets the verdict `remove`.

use std::path::{Path, PathBuf};

use super::{Definition, Key, Source};
use crate::model::Kind;
use crate::sys::files::are_nested;

#[derive(Clone, Debug)]
pub struct Unreadable {
    pub path: PathBuf,
    pub cause: String,
    pub affects: Affects,
}

/// The definitions that a file can affect.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Affects {
    Everything,
    AllButAgents,
    Servers,
    /// Whatever loads in this folder, or below it.
    Project(PathBuf),
    Plugin(String),
    Only(Vec<Key>),
}

impl Unreadable {
    pub fn new(path: impl Into<PathBuf>, cause: impl ToString, affects: Affects) -> Self {
        Self { path: path.into(), cause: cause.to_string(), affects }
    }
}

impl Affects {
    pub fn like(source: &Source) -> Self {
        match (&source.plugin, &source.project) {
            (Some(plugin), _) => Self::Plugin(plugin.clone()),
            (None, Some(project)) => Self::Project(project.clone()),
            (None, None) => Self::Everything,
        }
    }

    pub fn project(&self) -> Option<&Path> {
        if let Self::Project(folder) = self { Some(folder) } else { None }
    }

    pub fn plugin(&self) -> Option<&str> {
        if let Self::Plugin(id) = self { Some(id) } else { None }
    }

    pub fn may_include_agents(&self) -> bool {
        match self {
            Self::AllButAgents | Self::Servers => false,
            Self::Only(keys) => keys.iter().any(|key| key.id.kind == Kind::Agent),
            Self::Everything | Self::Project(_) | Self::Plugin(_) => true,
        }
    }

    pub fn includes(&self, definition: &Definition) -> bool {
        let source = &definition.source;
        match self {
            Self::Everything => true,
            Self::AllButAgents => definition.kind() != Kind::Agent,
            Self::Servers => definition.kind() == Kind::Mcp,
            Self::Project(folder) => {
                source.project.as_ref().is_none_or(|project| are_nested(project, folder))
            }
            Self::Plugin(id) => source.plugin.as_ref() == Some(id),
            Self::Only(keys) => keys.contains(&definition.key),
        }
    }
}
