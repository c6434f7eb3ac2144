//! The one lookup by name: turns what the user typed into the items that it can mean.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{Definition, Inventory};
use crate::config::places::Places;
use crate::config::project::normalize;
use crate::model::{Id, Kind};
use crate::sys::fault::fault;
use crate::sys::files::Resolve;
use crate::sys::files::real_path;
use crate::sys::shell;
use crate::sys::text::{composed, is_same_name, one_line};

pub struct NamedItem<'a> {
    pub id: Id,
    /// `None` for an item that is built in, or that only history or a switch knows.
    pub definition: Option<&'a Definition>,
}

/// The ways to write an item's name.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Spelling {
    Exact,
    /// As agentctl prints it, with secrets masked.
    Printed,
    WithoutMarketplace,
    /// A skill's alias, or a plugin's part without its prefix.
    Alias,
}

/// From the path as it is written to the file behind every link. Two links to one file are two items,
/// which only the earlier forms tell apart.
const PATH_FORMS: [fn(&Path) -> PathBuf; 3] = [normalize, real_place, real_path];

/// Built once for a command, so that each lookup takes constant time.
pub struct NameIndex<'a> {
    inventory: &'a Inventory,
    items: Vec<NamedItem<'a>>,
    by_name: HashMap<(Spelling, String), Vec<usize>>,
    /// One map for each of `PATH_FORMS`. Resolving links reads the disk, so it waits until it is needed.
    by_path: [OnceCell<HashMap<PathBuf, Vec<usize>>>; 3],
    cwd: &'a Path,
    places: &'a Places,
}

impl<'a> NameIndex<'a> {
    pub fn new(
        inventory: &'a Inventory,
        without_file: impl IntoIterator<Item = Id>,
        cwd: &'a Path,
        places: &'a Places,
    ) -> Self {
        let mut items = Vec::new();
        for definition in &inventory.definitions {
            items.push(NamedItem { id: definition.key.id.clone(), definition: Some(definition) });
        }
        let mut seen = HashSet::new();
        for id in without_file {
            if seen.insert(id.clone()) {
                items.push(NamedItem { id, definition: None });
            }
        }
        let mut by_name: HashMap<_, Vec<usize>> = HashMap::new();
        for (at, item) in items.iter().enumerate() {
            for (spelling, name) in spellings(item) {
                by_name.entry((spelling, composed(&name))).or_default().push(at);
            }
        }
        Self { inventory, items, by_name, by_path: Default::default(), cwd, places }
    }

    /// The items that fit `wanted` best. Skills and commands share their names, so either kind finds both.
    pub fn matches(&self, wanted: &str, kind: Option<Kind>) -> Vec<&NamedItem<'a>> {
        let mut found = self.best_matches(wanted, kind);
        if wanted.starts_with('/') {
            prefer(&mut found, |item| item.id.kind.namespace() == Kind::Skill);
        }
        prefer(&mut found, |item| Some(item.id.kind) == kind);
        // A broken copy may have the name of an item that works. Only its path means the copy.
        let is_broken = |item: &NamedItem<'_>| item.definition.is_some_and(Definition::is_broken);
        let working: Vec<Kind> =
            found.iter().filter(|item| !is_broken(item)).map(|item| item.id.kind.namespace()).collect();
        found.retain(|item| !is_broken(item) || !working.contains(&item.id.kind.namespace()));
        found
    }

    fn best_matches(&self, wanted: &str, kind: Option<Kind>) -> Vec<&NamedItem<'a>> {
        let items = |indexes: Option<&Vec<usize>>, has_file: bool| -> Vec<&NamedItem<'a>> {
            let all = indexes.into_iter().flatten().map(|at| &self.items[*at]);
            all.filter(|item| item.definition.is_some() == has_file && fits(item, kind)).collect()
        };
        let spelled = |spelling: Spelling, has_file: bool| {
            let named = |name: &str| items(self.by_name.get(&(spelling, composed(name))), has_file);
            match (named(wanted), wanted.strip_prefix('/')) {
                (found, Some(name)) if found.is_empty() => named(name),
                (found, _) => found,
            }
        };
        for has_file in [true, false] {
            for spelling in [Spelling::Exact, Spelling::Printed, Spelling::WithoutMarketplace] {
                let found = spelled(spelling, has_file);
                if !found.is_empty() {
                    return found;
                }
            }
        }
        let path = self.cwd.join(self.places.expand(wanted));
        if !wanted.is_empty() && (path.exists() || normalize(&path).is_symlink()) {
            for (form, paths) in PATH_FORMS.iter().zip(&self.by_path) {
                let found = items(paths.get_or_init(|| self.paths(*form)).get(&form(&path)), true);
                if !found.is_empty() {
                    return found;
                }
            }
        }
        spelled(Spelling::Alias, true)
    }

    fn paths(&self, form: fn(&Path) -> PathBuf) -> HashMap<PathBuf, Vec<usize>> {
        let mut paths: HashMap<_, Vec<usize>> = HashMap::new();
        for (at, item) in self.items.iter().enumerate() {
            let Some(path) = item.definition.map(Definition::path) else { continue };
            let skill_folder = path.parent().filter(|_| path.ends_with("SKILL.md"));
            for path in [path].into_iter().chain(skill_folder) {
                paths.entry(form(path)).or_default().push(at);
            }
        }
        paths
    }

    /// As [`Self::matches`], but it is an error if nothing fits.
    pub fn find(&self, wanted: &str, kind: Option<Kind>) -> Result<Vec<&NamedItem<'a>>> {
        let found = self.matches(wanted, kind);
        if found.is_empty() { Err(self.unknown(wanted, kind)) } else { Ok(found) }
    }

    /// Whether `wanted` means an agent to a command whose default is the agent, where kinds share a name.
    pub fn means_agent(&self, wanted: &str, kind: Option<Kind>) -> bool {
        let found = self.matches(wanted, kind);
        found.iter().any(|item| item.id.kind == Kind::Agent)
            && found.iter().all(|item| item.id.kind == Kind::Agent || item.id.name == found[0].id.name)
    }

    /// The one name that is meant, for a switch or a keep. Several files may define it.
    pub fn find_id(&self, wanted: &str, kind: Option<Kind>) -> Result<Id> {
        let mut found = self.find(wanted, kind)?;
        found.retain(|item| !item.definition.is_some_and(Definition::is_broken));
        let mut ids: Vec<&Id> = found.iter().map(|item| &item.id).collect();
        ids.sort_by_key(|id| (id.kind.namespace(), &id.name, id.kind));
        ids.dedup_by_key(|id| id.in_namespace());
        match ids[..] {
            [only] => Ok(only.clone()),
            [] => Err(fault(
                format!("`{wanted}` does not load, so there is nothing to switch off or keep"),
                "`agentctl lint` says why",
            )),
            _ => {
                let words =
                    |id: &&Id| shell::with_name("", &id.name, &format!("--kind {}", id.kind.into_str()));
                Err(ambiguous(wanted, ids.iter().map(words), "give one of those; nothing was changed"))
            }
        }
    }

    /// The files of the one agent that is meant. Files with one name in one folder are one agent.
    pub fn find_agent_files(&self, wanted: &str) -> Result<Vec<&'a Definition>> {
        let found = self.find(wanted, Some(Kind::Agent))?;
        let defined: Vec<&Definition> = found.iter().filter_map(|item| item.definition).collect();
        let mut files = defined.clone();
        files.retain(|file| self.inventory.is_listed_agent(file));
        let Some(first) = files.first().copied() else {
            return Err(without_verdict(wanted, defined.first().copied(), self.places));
        };
        let is_same_agent =
            |file: &Definition| file.name() == first.name() && file.source.folder == first.source.folder;
        if !files.iter().all(|file| is_same_agent(file)) {
            let paths = files.iter().map(|file| self.places.shorten(file.path()));
            return Err(ambiguous(wanted, paths, GIVE_THE_PATH));
        }
        if first.is_broken() {
            return Ok(files);
        }
        Ok(self.inventory.named(&first.key.id).filter(|file| is_same_agent(file)).collect())
    }

    fn unknown(&self, wanted: &str, kind: Option<Kind>) -> anyhow::Error {
        let known = || self.items.iter().filter(|item| fits(item, kind));
        let near = nearest(wanted, known().map(|item| item.id.name.as_str()));
        let near_kind = known().find(|item| Some(item.id.name.as_str()) == near).map(|item| item.id.kind);
        let cause = match kind.or(near_kind) {
            Some(kind) => format!("there is no {} named `{wanted}`", kind.noun()),
            None => format!("there is no agent named `{wanted}`, nor anything of another kind"),
        };
        let hint = match (self.matches(wanted, None).first(), near) {
            (Some(other), _) => {
                format!(
                    "for the {} of that name, pass --kind {}",
                    other.id.kind.noun(),
                    other.id.kind.into_str()
                )
            }
            (None, Some(name)) => format!("did you mean `{name}`?"),
            (None, None) => "`agentctl context --all` lists them all".into(),
        };
        fault(cause, hint)
    }
}

fn fits(item: &NamedItem<'_>, kind: Option<Kind>) -> bool {
    kind.is_none_or(|kind| kind.namespace() == item.id.kind.namespace())
}

/// Keeps only the preferred items, if there are any.
fn prefer(items: &mut Vec<&NamedItem<'_>>, is_preferred: impl Fn(&NamedItem<'_>) -> bool) {
    if items.iter().any(|item| is_preferred(item)) {
        items.retain(|item| is_preferred(item));
    }
}

fn spellings(item: &NamedItem<'_>) -> Vec<(Spelling, String)> {
    let name = &item.id.name;
    let mut all = vec![(Spelling::Exact, name.clone())];
    let printed = one_line(name);
    if printed != *name {
        all.push((Spelling::Printed, printed));
    }
    if item.id.kind == Kind::Plugin {
        all.extend(name.split_once('@').map(|(short, _)| (Spelling::WithoutMarketplace, short.into())));
    } else if let Some(definition) = item.definition {
        all.extend(
            definition.skill().and_then(|skill| skill.alias.clone()).map(|alias| (Spelling::Alias, alias)),
        );
        if definition.source.plugin.is_some() {
            // A plugin's server is called `plugin:NAME:SERVER`.
            let parts = if item.id.kind == Kind::Mcp { name.rsplit_once(':') } else { name.split_once(':') };
            all.extend(parts.map(|(_, bare)| (Spelling::Alias, bare.into())));
        }
    }
    all.dedup();
    all
}

const GIVE_THE_PATH: &str = "give the path instead; nothing was changed";

/// The refusal that lists what `wanted` could mean.
pub fn ambiguous(wanted: &str, choices: impl Iterator<Item = String>, hint: &str) -> anyhow::Error {
    let lines: String = choices.map(|choice| format!("\n  {choice}")).collect();
    fault(format!("`{wanted}` could mean any of these:{lines}"), hint)
}

/// The refusal for an item that no review covers: it has no file, or its plugin is off.
pub fn without_verdict(wanted: &str, definition: Option<&Definition>, places: &Places) -> anyhow::Error {
    let command = |verb: &str, name: &str| places.command(&shell::with_name(verb, name, ""));
    match definition.and_then(|definition| definition.source.plugin.as_ref()) {
        Some(plugin) => fault(
            format!("`{wanted}` is off with its plugin, so it has no verdict"),
            format!("to see the plugin: {}", command("show", plugin)),
        ),
        None => fault(
            format!("`{wanted}` has no file, so it has no verdict"),
            format!("to switch it off: {}", command("disable", wanted)),
        ),
    }
}

/// The names that a file in the archive goes by: its agent and the path that it came from.
pub struct ArchivedName<'a> {
    pub name: String,
    pub path: &'a Path,
    pub folder: &'a Path,
}

/// Indexes of the files that make up the one archived agent that `wanted` names.
pub fn find_archived(
    wanted: &str,
    files: &[ArchivedName<'_>],
    cwd: &Path,
    places: &Places,
) -> Result<Vec<usize>> {
    let indexes = |fits: &dyn Fn(&ArchivedName<'_>) -> bool| {
        (0..files.len()).filter(|at| fits(&files[*at])).collect::<Vec<_>>()
    };
    let mut found = indexes(&|file| is_same_name(&file.name, wanted));
    if found.is_empty() {
        let path = real_place(&cwd.join(places.expand(wanted)));
        let is_at_path = |file: &&ArchivedName<'_>| {
            file.path.file_name() == path.file_name() && real_place(file.path) == path
        };
        let Some(named) = files.iter().find(is_at_path) else {
            let hint = match nearest(wanted, files.iter().map(|file| file.name.as_str())) {
                Some(name) => format!("did you mean `{name}`?"),
                None => "`agentctl restore` lists them all".into(),
            };
            return Err(fault(format!("there is no archived agent named `{wanted}`"), hint));
        };
        found = indexes(&|file| file.name == named.name && file.folder == named.folder);
    }
    if found.iter().any(|at| files[*at].folder != files[found[0]].folder) {
        return Err(ambiguous(wanted, found.iter().map(|at| places.shorten(files[*at].path)), GIVE_THE_PATH));
    }
    Ok(found)
}

/// A path with its folder resolved, but not the file, which may be a symlink that is meant itself.
fn real_place(path: &Path) -> PathBuf {
    let folder = path.parent().and_then(|folder| folder.resolved().ok());
    folder.zip(path.file_name()).map_or_else(|| normalize(path), |(folder, name)| folder.join(name))
}

/// The name that `wanted` is most likely a misspelling of.
pub fn nearest<'a>(wanted: &str, names: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let wanted = wanted.to_lowercase();
    let mut best = None;
    let mut best_score = 0.55;
    for name in names {
        let lower = name.to_lowercase();
        let at_least = if lower.contains(&wanted) { 0.7 } else { 0.0 };
        let score = strsim::normalized_damerau_levenshtein(&lower, &wanted).max(at_least);
        if score >= best_score {
            best = Some(name);
            best_score = score;
        }
    }
    best
}
