//! Finds where settings, skills, commands, workflows, hooks and CLAUDE.md (with its imports) name something.

mod sources;
pub mod walk;
pub mod wording;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::{MAIN_SEPARATOR_STR, Path, PathBuf};

use aho_corasick::AhoCorasick;
use anyhow::Result;
use serde::{Deserialize, Serialize};

use self::sources::{MEMORY_FILES, imports, is_settings, list_files, read_if_text, scripts};
use super::unreadable::{Affects, Unreadable};
use super::{Definition, Inventory, Key};
use crate::config::places::Places;
use crate::model::Kind;
use crate::model::listing::tool_prefix;
use crate::sys::files::Resolve;
use crate::sys::{files, text};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mention {
    #[serde(serialize_with = "text::path_as_text")]
    pub path: PathBuf,
    pub line: usize,
    /// The project that the file belongs to.
    pub project: Option<String>,
    /// The same, in full. It is not stored.
    #[serde(skip)]
    pub project_folder: Option<PathBuf>,
    /// The plugin that the file belongs to.
    pub plugin: Option<String>,
    /// The line itself. It may hold a secret, so it is never stored.
    #[serde(skip)]
    pub text: String,
}

#[derive(Default)]
pub struct Mentions {
    /// At most one for each file.
    pub of: HashMap<Key, Vec<Mention>>,
    pub unreadable: Vec<Unreadable>,
}

/// `other_profiles` are further Claude folders whose files count as the user's own.
/// `nested` are instructions from subfolders of projects.
pub fn find(
    inventory: &Inventory,
    places: &Places,
    other_profiles: &[PathBuf],
    nested: BTreeSet<PathBuf>,
) -> Result<Mentions> {
    let mut by_word: BTreeMap<String, Vec<&Definition>> = BTreeMap::new();
    for definition in inventory.working() {
        let mut words = BTreeSet::from([definition.name().to_owned()]);
        if definition.kind() == Kind::Mcp {
            words.insert(tool_prefix(definition.name()).strip_suffix("__").unwrap_or_default().into());
        }
        words.extend(definition.name().rsplit_once(':').map(|(_, bare)| bare.to_owned()));
        words.extend(definition.skill().and_then(|skill| skill.alias.clone()));
        for path in paths_to(definition, places) {
            // On Windows a path may have either slash, and in JSON a backslash is doubled.
            words.extend(
                [MAIN_SEPARATOR_STR.into(), MAIN_SEPARATOR_STR.replace('\\', r"\\")]
                    .map(|slash| path.replace('/', &slash)),
            );
            words.insert(path);
        }
        for word in words {
            by_word.entry(word).or_default().push(definition);
        }
    }
    by_word.remove("");
    let words: Vec<_> = by_word.into_iter().collect();
    let finder =
        AhoCorasick::builder().ascii_case_insensitive(true).build(words.iter().map(|(word, _)| word))?;

    let mut found = Mentions::default();
    let mut waiting = list_files(inventory, places, other_profiles, &mut found.unreadable);
    for path in nested.into_iter().filter(|path| path.is_file()) {
        let project = path.ancestors().find(|folder| inventory.project_folders.contains(*folder));
        waiting.extend(project.map(|project| (path.clone(), Affects::Project(project.into()))));
    }
    // An agent's file needs another agent only through its `tools`, or by that one's path.
    let mut agent_files = HashSet::new();
    for agent in inventory.agents().filter(|agent| !agent.is_broken() && !agent.is_disabled()) {
        agent_files.insert(agent.path());
        waiting.push_back((agent.path().into(), Affects::like(&agent.source)));
    }
    let mut imported = HashSet::new();
    while let Some(file) = waiting.pop_front() {
        let (path, owner) = &file;
        let mut text = match read_if_text(path) {
            Ok(text) => text,
            Err(error) => {
                found.unreadable.push(Unreadable::new(path, error, owner.clone()));
                continue;
            }
        };
        if MEMORY_FILES.iter().any(|name| path.ends_with(name)) || imported.contains(&file) {
            for import in imports(&text, path, places) {
                if imported.insert((import.clone(), owner.clone())) {
                    waiting.push_back((import, owner.clone()));
                }
            }
        }
        for script in scripts(&text, &file, places).into_iter().map(|script| (script, owner.clone())) {
            if imported.insert(script.clone()) {
                waiting.push_back(script);
            }
        }
        // A link inside a skill, or one that a hook runs, needs the item that it leads into.
        if let Ok(target) = std::fs::read_link(path)
            && !path.ends_with("SKILL.md")
            && (path.iter().any(|part| part == "skills") || imported.contains(&file))
        {
            text += &format!("\n{}", target.display());
        }
        if !finder.is_match(&text) {
            continue;
        }
        // A server's arguments, headers and environment are never shown, so no line near them is.
        let defines_servers = text.contains("mcpServers") || path.to_string_lossy().ends_with("mcp.json");
        let searched = wording::without_false_leads(&text, is_settings(path));
        let line_ends: Vec<usize> = memchr::memchr_iter(b'\n', text.as_bytes()).collect();
        for hit in finder.find_overlapping_iter(&searched).filter(|hit| {
            wording::is_whole_word(&searched, hit.range()) || wording::has_mcp_suffix(&searched, hit.range())
        }) {
            let (word, meanings) = &words[hit.pattern()];
            // In settings, a server's tools are named by permissions and matchers, which call nothing.
            if word.starts_with("mcp__") && is_settings(path) {
                continue;
            }
            let names_a_server = || wording::names_a_server(&searched, hit.range(), is_settings(path));
            let is_picked = |definition: &Definition| match definition.kind() {
                Kind::Mcp => names_a_server(),
                _ => wording::picks(&searched, hit.range()),
            };
            for definition in meant(word, meanings, owner, is_picked) {
                let is_chance = match definition.kind() {
                    Kind::Mcp => !names_a_server(),
                    _ if wording::has_mcp_suffix(&searched, hit.range()) => true,
                    _ => is_settings(path) && wording::is_word_of_a_command(&text, hit.range()),
                };
                if is_chance {
                    continue;
                }
                let is_agents_name = definition.kind() == Kind::Agent && !word.ends_with(".md");
                if is_own_file(definition, path) || is_agents_name && agent_files.contains(path.as_path()) {
                    continue;
                }
                let line = if defines_servers { "" } else { wording::line_around(&text, hit.range()) };
                let mentions = found.of.entry(definition.key.clone()).or_default();
                if mentions.last().is_none_or(|last| last.path != *path) {
                    mentions.push(Mention {
                        path: path.clone(),
                        line: line_ends.partition_point(|end| *end < hit.start()) + 1,
                        project: owner.project().map(|folder| places.shorten(folder)),
                        project_folder: owner.project().map(Into::into),
                        plugin: owner.plugin().map(Into::into),
                        text: line.into(),
                    });
                }
            }
        }
    }
    Ok(found)
}

/// How a file that reads, imports or runs it would write the end of its path. A skill's folder is named after
/// the skill, unless it is behind a link.
fn paths_to(definition: &Definition, places: &Places) -> Vec<String> {
    let folder = &definition.source.folder;
    match definition.kind() {
        Kind::Agent | Kind::Command => {
            let base = if definition.source.plugin.is_some() { Some(&**folder) } else { folder.parent() };
            let inside = base.and_then(|base| definition.path().strip_prefix(base).ok());
            inside.map(text::with_slashes).into_iter().collect()
        }
        Kind::Skill => {
            let real = definition.own_path().and_then(|own| own.resolved().ok());
            let renamed =
                real.filter(|real| real.file_name() != definition.own_path().and_then(Path::file_name));
            let home = files::real_path(&places.home);
            let ending = |real: PathBuf| text::with_slashes(real.strip_prefix(&home).unwrap_or(&real)) + "/";
            renamed.map(ending).into_iter().collect()
        }
        Kind::Plugin => {
            let (name, market) = definition.name().split_once('@').unwrap_or_default();
            let in_home = definition.path().strip_prefix(&places.home).unwrap_or(definition.path());
            vec![
                format!("cache/{market}/{name}"),
                format!("cache/*/{name}"),
                format!("{}/", text::with_slashes(in_home)),
            ]
        }
        Kind::Tool | Kind::Mcp => Vec::new(),
    }
}

/// An item that names itself does not count as needed.
fn is_own_file(definition: &Definition, file: &Path) -> bool {
    match definition.kind() {
        Kind::Plugin => file.starts_with(definition.path()),
        _ if definition.path().ends_with("SKILL.md") => {
            definition.path().parent().is_some_and(|folder| file.starts_with(folder))
        }
        _ => file == definition.path(),
    }
}

/// Which of the definitions that match `word` are meant in a file of `owner`.
fn meant<'a>(
    word: &str,
    meanings: &[&'a Definition],
    owner: &Affects,
    is_picked: impl Fn(&Definition) -> bool,
) -> Vec<&'a Definition> {
    // Outside its plugin, a part goes by its whole name. A skill can also be preloaded without its prefix.
    let is_named = |definition: &&Definition| {
        definition.name() == word
            || word.ends_with(".md")
            || definition.kind() == Kind::Plugin && word.contains(['/', '\\'])
            || definition.kind() == Kind::Mcp && word.starts_with("mcp__")
            || definition.skill().is_some()
                && (definition.source.plugin.is_none() && !definition.name().contains(':')
                    || is_picked(definition))
    };
    let by_full_name = meanings.iter().copied().filter(is_named);
    if owner.plugin().is_none() {
        return by_full_name.filter(|definition| owner.includes(definition)).collect();
    }
    // A plugin that has a part of that name means its own part. Its prose never refers to items outside it.
    let mut meant: Vec<_> =
        meanings.iter().copied().filter(|definition| owner.includes(definition)).collect();
    let own_kinds: Vec<Kind> = meant.iter().map(|definition| definition.kind().namespace()).collect();
    meant.extend(
        by_full_name.filter(|other| !own_kinds.contains(&other.kind().namespace()) && is_picked(other)),
    );
    meant
}
