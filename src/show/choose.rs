//! Of several definitions of one name, `show` takes the one that loads in the current folder.

use std::path::Path;

use anyhow::Result;

use super::gather::loaded_in;
use crate::context::rows::Row;
use crate::inventory::names::{NameIndex, NamedItem};
use crate::inventory::{Definition, names};
use crate::model::Kind;
use crate::usage::UsageIndex;

/// The agent's name and files. It has no file if it is built in, archived or only in history.
pub fn agent<'a>(
    wanted: &str,
    names: &NameIndex<'a>,
    index: &'a UsageIndex<'_>,
    cwd: &Path,
) -> Result<(String, Vec<&'a Definition>)> {
    let found = names.find(wanted, Some(Kind::Agent))?;
    let name = found[0].id.name.clone();
    let definitions: Vec<&Definition> = found.iter().filter_map(|item| item.definition).collect();
    if definitions.is_empty() {
        return Ok((name, definitions));
    }
    let loaded = loaded_in(index, &definitions, cwd);
    match names.find_agent_files(wanted) {
        Err(_) if is_one_name(&found) && !loaded.is_empty() => Ok((name, loaded)),
        files => Ok((name, files?)),
    }
}

/// The row of a skill, command, MCP server or plugin.
pub fn row<'a>(
    wanted: &str,
    kind: Option<Kind>,
    names: &NameIndex<'_>,
    rows: &'a [Row<'a>],
    index: &'a UsageIndex<'_>,
    cwd: &Path,
) -> Result<&'a Row<'a>> {
    let places = index.env.places;
    let items = names.find(wanted, kind)?;
    let is_found = |row: &&Row<'_>| {
        let key = row.definition().map(|definition| &definition.key);
        items.iter().any(|item| item.id == row.id && item.definition.map(|definition| &definition.key) == key)
    };
    let found: Vec<&Row> = rows.iter().filter(is_found).collect();
    match found[..] {
        [] => return Err(names::without_verdict(wanted, items[0].definition, places)),
        [only] => return Ok(only),
        _ => {}
    }
    let is_one_kind = found.iter().all(|row| row.id.kind.namespace() == found[0].id.kind.namespace());
    let definitions: Vec<&Definition> = found.iter().filter_map(|row| row.definition()).collect();
    if is_one_kind
        && let [loaded] = loaded_in(index, &definitions, cwd)[..]
        && let Some(row) =
            found.iter().find(|row| row.definition().is_some_and(|each| each.key == loaded.key))
    {
        return Ok(row);
    }
    let choice = |row: &&Row<'_>| {
        let place =
            row.definition().map(|definition| definition.key.section.as_deref().unwrap_or(definition.path()));
        let place = place.map_or(row.scope().into(), |path| places.shorten(path));
        format!("{} {} ({place})", row.id.kind.into_str(), row.id.name)
    };
    let hint = if is_one_kind { "give the path, or run this in its project" } else { "add --kind" };
    Err(names::ambiguous(wanted, found.iter().map(choice), hint))
}

fn is_one_name(items: &[&NamedItem<'_>]) -> bool {
    items.iter().all(|item| item.id == items[0].id)
}
