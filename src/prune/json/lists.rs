//! The JSON of `keep` and `restore`.

use serde::Serialize;

use crate::change::archive::Archived;
use crate::config::keep::Kept;
use crate::config::places::Places;
use crate::switches;
use crate::sys::clock;
use crate::tune::json::EditJson;

#[derive(Serialize)]
pub struct KeptAgents<'a> {
    pub agents: Vec<&'a Kept>,
    pub extensions: Vec<&'a Kept>,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Restore {
    Agents(Vec<ArchivedAgent>),
    Restored(Vec<ArchivedAgent>),
}

/// `restore --last`.
#[derive(Serialize)]
pub struct UndoneJson {
    pub restored: Vec<ArchivedAgent>,
    pub enabled: Vec<switches::json::SwitchJson>,
    pub no_longer_kept: Vec<Kept>,
    pub reverted: Vec<EditJson>,
}

#[derive(Serialize)]
pub struct ArchivedAgent {
    name: String,
    archived_at: String,
    paths: Vec<String>,
    folder: String,
}

impl ArchivedAgent {
    pub fn new(Archived { folder, manifest }: &Archived, places: &Places) -> Self {
        Self {
            name: manifest.name.clone(),
            archived_at: clock::iso(manifest.archived_at),
            paths: manifest
                .files
                .iter()
                .map(|file| places.expand(&file.path).display().to_string())
                .collect(),
            folder: folder.display().to_string(),
        }
    }
}
