//! Finds where settings, skills, commands, workflows, hooks and CLAUDE.md (with its imports) name something.

mod sources;
pub mod walk;
pub mod wording;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ops::Range;
use std::path::{MAIN_SEPARATOR_STR, Path, PathBuf};

use aho_corasick::AhoCorasick;
use anyhow::Result;
use serde::{Deserialize, Serialize};

pub use self::sources::with_home_as_tilde;
use self::sources::{
    MEMORY_FILES, imports, is_github_workflow, is_settings, list_files, read_if_text, runs_unattended,
    scripts,
};
use super::sought::{names_in_calls, path_ending, plugins_short_name};
use super::unreadable::{Affects, Unreadable};
use super::{Definition, Inventory, Key};
use crate::config::places::Places;
use crate::model::Kind;
use crate::model::words::{is_in_quotes, is_plain_word, is_whole_word, reads_as_a_name};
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

/// A file that is being searched.
struct SearchedFile<'a> {
    path: &'a Path,
    owner: &'a Affects,
    text: &'a str,
    /// The same text, with the parts blanked out that need nothing, such as a deny rule.
    searched: &'a str,
    /// A hook or the status line runs it.
    is_script: bool,
    is_agent_file: bool,
}

/// `other_profiles` are further Claude folders whose files count as the user's own.
/// `nested` are instructions from subfolders of projects.
pub fn find(
    inventory: &Inventory,
    places: &Places,
    other_profiles: &[PathBuf],
    nested: BTreeSet<PathBuf>,
) -> Result<Mentions> {
    let terms = search_terms(inventory, places);
    let finder =
        AhoCorasick::builder().ascii_case_insensitive(true).build(terms.iter().map(|(word, _)| word))?;
    let mut found = Mentions::default();
    let agents = || inventory.agents().filter(|agent| !agent.is_broken() && !agent.is_disabled());
    let agent_files: HashSet<&Path> = agents().map(Definition::path).collect();
    let mut waiting = list_files(inventory, places, other_profiles, &mut found.unreadable);
    for path in nested.into_iter().filter(|path| path.is_file()) {
        let project = path.ancestors().find(|folder| inventory.project_folders.contains(*folder));
        waiting.extend(project.map(|project| (path.clone(), Affects::Project(project.into()))));
    }
    waiting.extend(agents().map(|agent| (agent.path().into(), Affects::like(&agent.source))));

    // A file that another imports or runs joins the end of the queue, once.
    let mut imported = HashSet::new();
    let mut run_by_settings = HashSet::new();
    while let Some(file) = waiting.pop_front() {
        let (path, owner) = &file;
        let mut text = match read_if_text(path) {
            Ok(text) => text,
            Err(error) => {
                found.unreadable.push(Unreadable::new(path, error, owner.clone()));
                continue;
            }
        };
        let mut further = scripts(&text, &file, inventory, places);
        run_by_settings.extend(further.iter().cloned());
        if MEMORY_FILES.iter().any(|name| path.ends_with(name)) || imported.contains(&file) {
            further.extend(imports(&text, path, places));
        }
        for next in further.into_iter().map(|next| (next, owner.clone())) {
            if imported.insert(next.clone()) {
                waiting.push_back(next);
            }
        }
        // A link inside a skill, or one that a hook runs, needs the item that it leads into.
        if let Ok(target) = std::fs::read_link(path)
            && !path.ends_with("SKILL.md")
            && (path.iter().any(|part| part == "skills") || imported.contains(&file))
        {
            text += &format!("\n{}", target.display());
        }
        if finder.is_match(&text) {
            let file = SearchedFile {
                path,
                owner,
                text: &text,
                searched: &wording::without_false_leads(&text, is_settings(path)),
                is_script: run_by_settings.contains(path) || path.iter().any(|part| part == "hooks"),
                is_agent_file: agent_files.contains(path.as_path()),
            };
            for (key, mention) in mentions_in(&file, &finder, &terms, places) {
                let known = found.of.entry(key.clone()).or_default();
                if known.last().is_none_or(|last| last.path != *path) {
                    known.push(mention);
                }
            }
        }
    }
    Ok(found)
}

/// Every name and path to look for, each with the definitions that it may mean.
fn search_terms<'a>(inventory: &'a Inventory, places: &Places) -> Vec<(String, Vec<&'a Definition>)> {
    let mut by_word: BTreeMap<String, Vec<&Definition>> = BTreeMap::new();
    for definition in inventory.working() {
        let mut words = names_in_calls(definition);
        words.extend(plugins_short_name(definition).map(String::from));
        for path in paths_to(definition, places) {
            // On Windows a path may have either slash, and in JSON a backslash is doubled.
            for slash in [MAIN_SEPARATOR_STR.into(), MAIN_SEPARATOR_STR.replace('\\', r"\\")] {
                words.insert(path.replace('/', &slash));
            }
            words.insert(path);
        }
        for word in words.into_iter().filter(|word| !word.is_empty()) {
            by_word.entry(word).or_default().push(definition);
        }
    }
    by_word.into_iter().collect()
}

/// The first mention of each definition in one file.
fn mentions_in<'a>(
    file: &SearchedFile<'_>,
    finder: &AhoCorasick,
    terms: &[(String, Vec<&'a Definition>)],
    places: &Places,
) -> HashMap<&'a Key, Mention> {
    let SearchedFile { path, owner, text, searched, .. } = *file;
    // A server's arguments, headers and environment are never shown, so no line near them is.
    let defines_servers = text.contains("mcpServers") || path.to_string_lossy().ends_with("mcp.json");
    let line_ends: Vec<usize> = memchr::memchr_iter(b'\n', text.as_bytes()).collect();
    let mut mentions = HashMap::new();
    for hit in finder.find_overlapping_iter(searched) {
        if !is_whole_word(searched, hit.range()) && !wording::has_mcp_suffix(searched, hit.range()) {
            continue;
        }
        let (word, meanings) = &terms[hit.pattern()];
        let is_picked = |definition: &Definition| match definition.kind() {
            Kind::Mcp => wording::names_a_server(searched, hit.range(), is_settings(path)),
            _ => wording::picks(searched, hit.range()),
        };
        for definition in meant(word, meanings, owner, is_picked) {
            if !mentions.contains_key(&definition.key) && file.needs(definition, word, hit.range()) {
                let line = if defines_servers { "" } else { wording::line_around(text, hit.range()) };
                let mention = Mention {
                    path: path.into(),
                    line: line_ends.partition_point(|end| *end < hit.start()) + 1,
                    project: owner.project().map(|folder| places.shorten(folder)),
                    project_folder: owner.project().map(Into::into),
                    plugin: owner.plugin().map(Into::into),
                    text: line.into(),
                };
                mentions.insert(&definition.key, mention);
            }
        }
    }
    mentions
}

impl SearchedFile<'_> {
    /// Whether `word`, at this place, shows that the file needs the definition, and does not match by chance.
    fn needs(&self, definition: &Definition, word: &str, place: Range<usize>) -> bool {
        let in_settings = is_settings(self.path);
        if is_own_file(definition, self.path) {
            return false;
        }
        if definition.kind() == Kind::Mcp {
            if runs_unattended(self.path) && !is_plain_word(word) {
                return true;
            }
            // In settings, a server's tools are named by permissions and matchers, which call nothing.
            return !(in_settings && word.starts_with("mcp__"))
                && wording::names_a_server(self.searched, place, in_settings);
        }
        if plugins_short_name(definition) == Some(word) {
            return self.is_script
                && is_in_quotes(&self.searched[..place.start], &self.searched[place.end..]);
        }
        // An agent's file needs another agent only through its `tools`, or by that one's path.
        if self.is_agent_file && definition.kind() == Kind::Agent && !word.ends_with(".md") {
            return false;
        }
        // A workflow is full of words such as `test` and `release`.
        if is_github_workflow(self.path) && is_plain_word(word) {
            return reads_as_a_name(self.searched, place);
        }
        let is_part_of_a_servers_name = wording::has_mcp_suffix(self.searched, place.clone());
        let is_an_ordinary_word = in_settings && wording::is_word_of_a_command(self.text, place);
        !is_part_of_a_servers_name && !is_an_ordinary_word
    }
}

/// How a file that reads, imports or runs it would write the end of its path. A skill's folder is named after
/// the skill, unless it is behind a link.
fn paths_to(definition: &Definition, places: &Places) -> Vec<String> {
    match definition.kind() {
        Kind::Agent | Kind::Command => path_ending(definition).into_iter().collect(),
        Kind::Skill => {
            let real = definition.own_path().and_then(|own| own.resolved().ok());
            let renamed =
                real.filter(|real| real.file_name() != definition.own_path().and_then(Path::file_name));
            let home = files::real_path(&places.home);
            let ending = |real: PathBuf| text::with_slashes(real.strip_prefix(&home).unwrap_or(&real)) + "/";
            renamed.map(ending).into_iter().collect()
        }
        Kind::Plugin => {
            let in_home = definition.path().strip_prefix(&places.home).unwrap_or(definition.path());
            let mut paths = vec![format!("{}/", text::with_slashes(in_home))];
            paths.extend(plugins_short_name(definition).map(|name| format!("cache/*/{name}")));
            paths.extend(path_ending(definition));
            paths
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
    // Outside its plugin, a part goes by its whole name. A skill can also be preloaded without its prefix. People leave
    // the prefix out too, which shows where the rest is no ordinary word and nothing else has that name.
    let is_telling = !is_plain_word(word) && meanings.iter().all(|definition| definition.name() != word);
    let is_named = |definition: &&Definition| {
        definition.name() == word
            || is_telling
            || word.ends_with(".md")
            || definition.kind() == Kind::Plugin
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
