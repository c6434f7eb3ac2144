//! The names and paths by which a transcript or a file may refer to each definition.

use std::collections::BTreeSet;
use std::path::Path;

use super::{Definition, Inventory};
use crate::config::places::Places;
use crate::config::project::FolderAccess;
use crate::model::Kind;
use crate::model::listing::tool_prefix;
use crate::model::name_finder::SoughtItem;
use crate::sys::text::{composed, with_slashes};

pub(super) fn sought_items(inventory: &Inventory, places: &Places, reach: FolderAccess) -> Vec<SoughtItem> {
    let mut items = Vec::new();
    for definition in inventory.working() {
        let mut item = SoughtItem {
            id: definition.key.id.clone(),
            folder: places.shorten(&definition.source.folder),
            names: names_in_calls(definition),
            path_endings: BTreeSet::new(),
            whole_paths: BTreeSet::new(),
        };
        if definition.kind() == Kind::Plugin {
            let versions = inventory.plugins.iter().filter(|plugin| plugin.id == definition.name());
            item.names.extend(versions.map(|plugin| plugin.prefix.clone()));
            item.names.extend(plugins_short_name(definition).map(String::from));
        }
        // A plugin that is the root of its marketplace may be the home folder's repository, and so hold everything.
        if let (Some(own), Some(real)) = (definition.own_path(), definition.real_own_path(reach))
            && !places.claude.starts_with(own)
        {
            for path in [own, &real] {
                item.names.extend(name_on_disk(definition, path, places));
                item.whole_paths.extend([with_slashes(path), places.shorten(path)]);
            }
            item.path_endings.extend(path_ending(definition));
        }
        // A file's name on macOS may hold `é` as `e` and an accent, which nobody types.
        let as_typed: Vec<String> = item.names.iter().map(|name| composed(name)).collect();
        item.names.extend(as_typed);
        items.push(item);
    }
    items
}

/// The name that it loads under, and the others that Claude Code accepts for it.
pub fn names_in_calls(definition: &Definition) -> BTreeSet<String> {
    let name = definition.name();
    let mut names = BTreeSet::from([name.to_owned()]);
    names.extend(name.rsplit_once(':').map(|(_, without_prefix)| without_prefix.to_owned()));
    names.extend(definition.skill().and_then(|skill| skill.alias.clone()));
    if definition.kind() == Kind::Mcp {
        names.extend(tool_prefix(name).strip_suffix("__").map(String::from));
    }
    names
}

/// A plugin's name without its marketplace. `None` for another kind.
pub fn plugins_short_name(definition: &Definition) -> Option<&str> {
    let (name, _) = definition.name().split_once('@')?;
    (definition.kind() == Kind::Plugin).then_some(name)
}

/// The stem of an agent's or a command's file, or the name of a skill's or a plugin's folder.
fn name_on_disk(definition: &Definition, path: &Path, places: &Places) -> Option<String> {
    let name = path.file_name()?.to_string_lossy();
    // In Claude Code's cache, a plugin's folder is named after its version.
    if definition.kind() == Kind::Plugin && path.starts_with(places.plugins.join("cache")) {
        return None;
    }
    Some(name.strip_suffix(".md").unwrap_or(&name).to_owned())
}

/// The end that a path to it has under any home, in any worktree and at any version of its plugin.
pub fn path_ending(definition: &Definition) -> Option<String> {
    if definition.kind() == Kind::Plugin {
        let (name, market) = definition.name().split_once('@')?;
        return Some(format!("cache/{market}/{name}"));
    }
    let folder = &definition.source.folder;
    let base = if definition.source.plugin.is_some() { folder } else { folder.parent()? };
    let ending = with_slashes(definition.own_path()?.strip_prefix(base).ok()?);
    // A single word would be a name, and no path.
    Some(ending).filter(|ending| ending.contains(['/', '.']))
}
