//! Evidence in the user's files, and what history remembers of it.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use rayon::prelude::*;
use serde_json::Value;

use crate::config::profiles;
use crate::config::project::FolderAccess;
use crate::inventory::mentions::{Mention, Mentions, with_home_as_tilde};
use crate::inventory::servers::ServerEntries;
use crate::inventory::unreadable::{Affects, Unreadable};
use crate::inventory::{Definition, Inventory, Key, folder, mentions};
use crate::model::Kind;
use crate::model::name_finder::{Counts, NameFinder};
use crate::model::traces::Trace;
use crate::sys::files::{Resolve, real_path};
use crate::sys::program;
use crate::usage::UsageIndex;

const REMEMBERED: &str = "references";

/// Mentions by the path of what they name.
type Remembered = BTreeMap<String, Vec<Mention>>;

pub struct Search {
    pub mentions: Mentions,
    to_remember: Remembered,
}

/// Looks for the files that name each definition.
pub fn search(index: &UsageIndex<'_>) -> Result<Search> {
    let stored = index.store.remembered::<String>(REMEMBERED)?.unwrap_or_default();
    let mut remembered: Remembered = serde_json::from_str(&stored).unwrap_or_default();
    let mut mentions = Mentions::default();
    let mut to_remember = Remembered::new();
    let mut earlier =
        |definition: &Definition| remembered.remove(&remembered_as(definition)).unwrap_or_default();
    // Skills and hooks are often links into a repository, which a scheduled job must not open.
    if index.env.reach != FolderAccess::Projects {
        mentions.of = index
            .inventory
            .working()
            .map(|definition| (definition.key.clone(), earlier(definition)))
            .collect();
        return Ok(Search { mentions, to_remember });
    }
    let places = index.env.places;
    mentions = mentions::find(
        index.inventory,
        places,
        &profiles::configured(places, index.env.config),
        index.nested_instructions(),
    )?;
    let mut gone: BTreeMap<PathBuf, Vec<Key>> = BTreeMap::new();
    for definition in index.inventory.working() {
        let mut known = mentions.of.get(&definition.key).cloned().unwrap_or_default();
        for mention in earlier(definition) {
            let project = mention.project.as_ref().map(|project| places.expand(project));
            // It may be on a disk that is not mounted today.
            if let Some(project) = project.filter(|project| !project.is_dir()) {
                gone.entry(project).or_default().push(definition.key.clone());
                known.push(mention);
            }
        }
        if !known.is_empty() {
            to_remember.insert(remembered_as(definition), known);
        }
    }
    for (project, keys) in gone {
        mentions.unreadable.push(Unreadable::new(project, "the project has gone", Affects::Only(keys)));
    }
    Ok(Search { mentions, to_remember })
}

/// The real path of each definition that an unread Claude folder loads, with that folder.
pub fn files_of_unread_profiles(index: &UsageIndex<'_>) -> HashMap<PathBuf, PathBuf> {
    let mut files = HashMap::new();
    if index.env.reach != FolderAccess::Projects {
        return files;
    }
    for claude in profiles::unread(index.env.places, index.env.config) {
        let roots = ["agents", "skills", "commands"].map(|name| claude.join(name));
        for found in roots.iter().flat_map(|root| folder::walk(root, &folder::VENDORED)) {
            if let Ok(real) = found.path.resolved() {
                files.insert(real, claude.clone());
            }
        }
    }
    files
}

/// Stores what a later review could not find out: how old each file is, and who names it.
pub fn remember(index: &UsageIndex<'_>, search: &Search) -> Result<()> {
    if index.store.is_read_only {
        return Ok(());
    }
    let known = index.store.first_seen()?;
    let mut news = Vec::new();
    for definition in index.inventory.working() {
        let file = definition.stored_as();
        if known.get(&file).is_none_or(|time| definition.modified < *time) {
            news.push((file, definition.modified));
        }
    }
    index.store.set_first_seen(&news)?;
    if index.env.reach == FolderAccess::Projects {
        index.store.remember(REMEMBERED, serde_json::to_string(&search.to_remember)?)?;
    }
    Ok(())
}

/// Its path. Servers share a file, so theirs is followed by the name.
fn remembered_as(definition: &Definition) -> String {
    let path = definition.path().to_string_lossy();
    if definition.kind() == Kind::Mcp { format!("{path}#{}", definition.name()) } else { path.into() }
}

/// The symlinks in other folders that lead to its file.
pub fn links_to(definition: &Definition, inventory: &Inventory) -> Vec<PathBuf> {
    let mut links = Vec::new();
    for other in inventory.named(&definition.key.id) {
        let is_link =
            other.link_target.is_some() && other.source != definition.source && other.path().is_symlink();
        if is_link
            && !definition.path().is_symlink()
            && other.link_target == definition.path().resolved().ok()
        {
            links.push(other.path().into());
        }
    }
    links
}

/// The links that lead to a file of each definition. A hook, git or a bare name can run one without a trace.
/// A link that is a definition or lies in one is for [`links_to`] and the search for mentions.
pub fn links_into<'a>(index: &'a UsageIndex<'_>) -> HashMap<&'a Key, Vec<PathBuf>> {
    let (owners, reach) = (index.owners(), index.env.reach);
    let mut linked: HashMap<&Key, Vec<PathBuf>> = HashMap::new();
    for link in index.inventory.links(index.env.places, reach) {
        let reached = owners.holding(&link.target);
        let is_part_of_an_item = link.holds_items() || !owners.holding(&link.path).is_empty();
        if !is_part_of_an_item && !reached.iter().any(|item| link.only_shares(item)) {
            for item in reached {
                linked.entry(&item.key).or_default().push(link.path.clone());
            }
        }
    }
    linked
}

/// Without git, or outside a repository, nothing is tracked. With 60 folders, asking about several at once takes a
/// sixth off the time of `prune`.
pub fn tracked_by_git(folders: BTreeSet<&Path>) -> HashSet<PathBuf> {
    let tracked_in = |folder: &Path| -> Vec<PathBuf> {
        let output = program::git_in(folder).args(["ls-files", "-z"]).output();
        let listed = output.map(|output| output.stdout).unwrap_or_default();
        String::from_utf8_lossy(&listed).split('\0').map(|file| folder.join(file)).collect()
    };
    folders.into_par_iter().flat_map_iter(tracked_in).collect()
}

/// The items whose files a server is started from, each with that server. No part of a command is kept.
pub fn needed_by_servers<'a>(index: &'a UsageIndex<'_>) -> Result<HashMap<&'a Key, Vec<&'a Definition>>> {
    let inventory = index.inventory;
    let mut needed: HashMap<&Key, Vec<&Definition>> = HashMap::new();
    let servers: Vec<&Definition> =
        inventory.of_kind(Kind::Mcp).filter(|server| !server.is_disabled()).collect();
    if servers.is_empty() {
        return Ok(needed);
    }
    let finder = NameFinder::new(inventory.sought_items(index.env.places, index.env.reach).to_vec())?;
    let mut entries = ServerEntries::default();
    for server in servers {
        // In JSON, each backslash of a Windows path is doubled.
        let entry = entries.entry_for(server).map(Value::to_string).unwrap_or_default().replace(r"\\", "/");
        let mut owners = Vec::new();
        for reference in finder.find(&entry, Counts::OnlyPaths) {
            if let Trace::File { id, .. } = finder.trace(reference) {
                owners.extend(inventory.named(&id));
            }
        }
        // A path may also reach an item through a link, or start with a variable for the home folder.
        for word in entry.split('"').filter(|word| word.contains('/')) {
            let path = server.source.folder.join(index.env.places.expand(with_home_as_tilde(word)));
            if index.env.reach == FolderAccess::Projects {
                owners.extend(index.owners().holding(&real_path(&path)));
            }
        }
        for owner in owners {
            if server.source.plugin.is_none() || owner.source.plugin != server.source.plugin {
                needed.entry(&owner.key).or_default().push(server);
            }
        }
    }
    Ok(needed)
}
