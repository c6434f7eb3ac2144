//! Which definitions a use counts for. In doubt it counts for every one that it could mean, since reporting a
//! used agent as unused could make the user remove it.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use foldhash::HashMap;

use super::agents::BUILT_IN;
use super::loading::{loads_at, may_be_missing_at};
use super::numbered::Numbered;
use super::skills::BUNDLED;
use super::{Definition, FirstSeen, Inventory, Scope};
use crate::config::project::Located;
use crate::config::{Env, project};
use crate::model::listing::tool_prefix;
use crate::model::{Id, Kind};
use crate::sys::clock::Millis;
use crate::sys::files::Resolve;
use crate::sys::redact::{MASK, could_be};
use crate::sys::text::composed;

/// Stands for a masked name that every item fits. It holds [`MASK`], as all masked names do.
const ANY_NAME: &str = "[REDACTED]*";
/// The number of [`Whereabouts::Anywhere`] among the places.
const ANYWHERE: usize = 0;

/// Where a use was made, in the ledger's spelling.
#[derive(Clone, Copy)]
pub struct Caller<'a> {
    pub cwd: Option<&'a str>,
    pub project: Option<&'a str>,
    /// The place says nothing about which definition was meant, as on another machine.
    pub is_anywhere: bool,
}

impl<'a> Caller<'a> {
    pub fn in_session(cwd: &'a Option<String>, project: &'a Option<String>) -> Self {
        Self { cwd: cwd.as_deref(), project: project.as_deref(), is_anywhere: false }
    }

    fn is_masked(self) -> bool {
        self.cwd.iter().chain(&self.project).any(|folder| folder.contains(MASK))
    }
}

/// Where a use was made, as far as that is known.
enum Whereabouts {
    /// It may have meant the definition of any project.
    Anywhere,
    /// Its transcript names no folder.
    Unknown,
    /// With the root of its project.
    At(Rc<Located>, Rc<Path>),
}

/// The definitions that a name may stand for, wherever they load.
struct Candidates<'a> {
    id: Id,
    definitions: Vec<&'a Definition>,
    /// The name has a folder as its prefix, as in `apps/web:deploy`. It then means the same wherever it is used.
    names_its_folder: bool,
    /// Whether one of them, or another definition of its name, belongs to a project.
    may_differ_by_folder: bool,
}

/// What a name means in one place.
struct Resolution<'a> {
    /// The definitions that it means now, then those that are now shadowed.
    definitions: Vec<&'a Definition>,
    /// For each shadowed one, since when it is known to be shadowed. The latest comes first.
    hidden_since: Vec<Millis>,
}

/// What one use counts for.
#[derive(Clone, Copy)]
pub struct Resolved<'a, 'r> {
    pub definitions: &'r [&'a Definition],
    /// The root of the project that it was made in. `None` might be any project.
    pub project: Option<&'r Rc<Path>>,
}

pub struct Resolver<'a> {
    first_seen: FirstSeen,
    /// A name that was masked whole before this time may be any name, since the pattern that did it is gone.
    patterns_dropped_at: Option<Millis>,
    inventory: &'a Inventory,
    env: Env<'a>,
    by_loose_name: HashMap<Id, Vec<&'a Definition>>,
    located: HashMap<String, Rc<Located>>,
    /// History asks about the same few names and folders a million times. So each is looked up once and numbered,
    /// and answering allocates nothing. With an answer for each name in each folder, this was 7% of the instructions
    /// of `status` after a year.
    names: Numbered<Candidates<'a>>,
    places: Numbered<Whereabouts>,
    /// By the numbers of the name and the place. For a name that means the same in every known folder, one answer
    /// with `None` for the place serves them all.
    answers: HashMap<(usize, Option<usize>), Resolution<'a>>,
}

impl<'a> Resolver<'a> {
    pub fn new(
        inventory: &'a Inventory,
        env: Env<'a>,
        first_seen: FirstSeen,
        patterns_dropped_at: Option<Millis>,
    ) -> Self {
        let mut by_loose_name: HashMap<Id, Vec<&Definition>> = HashMap::default();
        for definition in inventory.working() {
            by_loose_name
                .entry(loose(definition.key.id.kind, definition.name()))
                .or_default()
                .push(definition);
            let mut others = BTreeSet::new();
            if let Some((prefix, bare)) =
                definition.name().rsplit_once(':').filter(|_| definition.kind() != Kind::Mcp)
            {
                others.insert(loose(definition.kind(), bare));
                others.extend(
                    alias(definition).map(|alias| loose(definition.kind(), &format!("{prefix}:{alias}"))),
                );
            }
            others.extend(alias(definition).map(|alias| loose(definition.kind(), alias)));
            others.extend(real_folder(definition).map(|folder| loose(definition.kind(), folder)));
            others.remove(&loose(definition.kind(), definition.name()));
            for other in others {
                by_loose_name.entry(other).or_default().push(definition);
            }
        }
        Self {
            first_seen,
            patterns_dropped_at,
            inventory,
            env,
            by_loose_name,
            located: HashMap::default(),
            names: Numbered::new(Vec::new()),
            places: Numbered::new(vec![Whereabouts::Anywhere]),
            answers: HashMap::default(),
        }
    }

    /// A use of a plugin's part also counts for the plugin. A use from before a definition is known to have
    /// existed also counts for the definitions that it shadows.
    pub fn resolve(&mut self, kind: Kind, name: &str, caller: Caller<'_>, ts: Millis) -> Resolved<'a, '_> {
        let name = if name == MASK && Some(ts) <= self.patterns_dropped_at { ANY_NAME } else { name };
        let name_number = match self.names.find(kind.into_str(), name) {
            Some(number) => number,
            None => self.names.add(kind.into_str(), name, self.candidates(Id::new(kind, name))),
        };
        let place = self.number_of_place(caller);
        let (candidates, whereabouts) = (&self.names.values[name_number], &self.places.values[place]);
        let project = if let Whereabouts::At(_, root) = whereabouts { Some(root) } else { None };
        let is_in_a_known_folder = project.is_some();
        let is_the_common_answer = is_in_a_known_folder && !candidates.may_differ_by_folder;
        let question = (name_number, if is_the_common_answer { None } else { Some(place) });
        if !self.answers.contains_key(&question) {
            self.answers.insert(question, self.answer(candidates, whereabouts));
        }
        let answer = &self.answers[&question];
        let hidden_by_then = answer.hidden_since.iter().filter(|since| **since <= ts).count();
        Resolved { definitions: &answer.definitions[..answer.definitions.len() - hidden_by_then], project }
    }

    fn number_of_place(&mut self, caller: Caller<'_>) -> usize {
        if caller.is_anywhere {
            return ANYWHERE;
        }
        let (cwd, project) = (caller.cwd.unwrap_or(""), caller.project.unwrap_or(""));
        if let Some(number) = self.places.find(cwd, project) {
            return number;
        }
        let whereabouts = match self.locate(caller) {
            Some(here) => Whereabouts::At(here.clone(), here.root.as_path().into()),
            None if caller.is_masked() => Whereabouts::Anywhere,
            None => Whereabouts::Unknown,
        };
        self.places.add(cwd, project, whereabouts)
    }

    pub fn names_ever_defined(&self) -> HashSet<String> {
        self.first_seen.keys().map(|(_, name)| name.clone()).collect()
    }

    /// What an undefined name may have meant: the same name with another prefix or none.
    pub fn with_same_ending(&self, id: &Id) -> &[&'a Definition] {
        let ending = id.name.rsplit(':').next().unwrap_or_default();
        self.by_loose_name.get(&loose(id.kind, ending)).map_or(&[], Vec::as_slice)
    }

    pub fn known_since(&self, definition: &Definition) -> Millis {
        definition.known_since(&self.first_seen)
    }

    fn answer(&self, candidates: &Candidates<'a>, whereabouts: &Whereabouts) -> Resolution<'a> {
        let id = &candidates.id;
        let mut definitions = match whereabouts {
            Whereabouts::At(here, _) if !candidates.names_its_folder => self.meant_at(candidates, here),
            Whereabouts::Unknown if !candidates.names_its_folder => {
                not_hidden_by_managed(&candidates.definitions)
            }
            _ => candidates.definitions.clone(),
        };
        let mut loaded: Vec<&Definition> = Vec::new();
        for winner in &definitions {
            loaded.extend(self.inventory.named(&winner.key.id));
        }
        if let Whereabouts::At(here, _) = whereabouts {
            loaded.retain(|definition| loads_at(definition, here));
        }
        let mut hidden: Vec<(Millis, &Definition)> = Vec::new();
        for &definition in &loaded {
            let hiders = loaded.iter().filter(|other| other.hides(definition));
            let is_listed = definitions.iter().any(|other| other.key == definition.key)
                || hidden.iter().any(|(_, other)| other.key == definition.key);
            if !is_listed && let Some(since) = hiders.map(|other| self.known_since(other)).min() {
                hidden.push((since, definition));
            }
        }
        hidden.sort_by_key(|(since, _)| Reverse(*since));
        if id.kind != Kind::Plugin {
            definitions.extend(self.plugins_of(id, &definitions));
        }
        definitions.extend(hidden.iter().map(|(_, definition)| *definition));
        let hidden_since = hidden.iter().map(|(since, _)| *since).collect();
        Resolution { definitions, hidden_since }
    }

    fn plugins_of(&self, id: &Id, parts: &[&'a Definition]) -> Vec<&'a Definition> {
        let mut ids: BTreeSet<&String> =
            parts.iter().filter_map(|definition| definition.source.plugin.as_ref()).collect();
        // An update may have dropped or renamed the part, but the plugin was used anyway.
        if parts.is_empty() {
            for plugin in &self.inventory.plugins {
                let is_its_part = if id.kind == Kind::Mcp {
                    let start = tool_prefix(&format!("plugin:{}", plugin.prefix));
                    tool_prefix(&id.name).starts_with(&start[..start.len() - 1])
                } else {
                    id.name.split_once(':').is_some_and(|(prefix, _)| prefix == plugin.prefix)
                };
                if is_its_part {
                    ids.insert(&plugin.id);
                }
            }
        }
        ids.into_iter().flat_map(|id| self.inventory.named(&Id::new(Kind::Plugin, id))).collect()
    }

    fn candidates(&self, id: Id) -> Candidates<'a> {
        let mut definitions: Vec<&Definition> = self.inventory.named(&id).collect();
        let in_subfolders = self.inventory.named_with_folder(&id);
        let names_its_folder = !in_subfolders.is_empty();
        if names_its_folder {
            definitions.extend(in_subfolders);
        } else {
            // Two servers whose tools are spelled alike cannot be told apart.
            if (definitions.is_empty() || id.kind == Kind::Mcp) && !is_bundled(&id) {
                definitions = self.by_loose_name.get(&loose(id.kind, &id.name)).cloned().unwrap_or_default();
            }
            if id.name.contains(MASK) {
                let fits = |definition: &&Definition| {
                    definition.kind().namespace() == id.kind.namespace()
                        && (id.name == ANY_NAME || could_be(&id.name, definition.name()))
                };
                definitions.extend(self.inventory.working().filter(fits));
            }
        }
        let mut of_their_names = definitions.iter().flat_map(|one| self.inventory.named(&one.key.id));
        let may_differ_by_folder = of_their_names.any(|definition| {
            definition.source.project.is_some() || definition.source.scope == Scope::Project
        });
        Candidates { id, definitions, names_its_folder, may_differ_by_folder }
    }

    /// Those of the candidates that a session in this folder may have run.
    fn meant_at(&self, candidates: &Candidates<'a>, here: &Located) -> Vec<&'a Definition> {
        let mut meant = candidates.definitions.clone();
        let loaded: Vec<_> = meant.iter().copied().filter(|definition| loads_at(definition, here)).collect();
        if loaded.is_empty() && !is_bundled(&candidates.id) {
            return meant;
        }
        // A worktree's branch may lack a file of the main checkout, so the definition that it shadows runs
        // instead.
        let mut surely_loaded = loaded.clone();
        surely_loaded.retain(|definition| !may_be_missing_at(definition, here));
        let winners = [strongest(&loaded), strongest(&surely_loaded)].concat();
        // A winner may be a link to one of the others, which is then in use too.
        let is_used = |definition: &Definition, winner: &Definition| {
            definition.key == winner.key
                || (winner.link_target.is_some() && winner.link_target == definition.path().resolved().ok())
        };
        // A skill in a deeper folder loads once a file there has been read.
        let may_load_later = |definition: &Definition| {
            let is_below = |project: &PathBuf| *project != here.folder && project.starts_with(&here.folder);
            definition.skill().is_some()
                && definition.source.project.as_ref().is_some_and(is_below)
                && self.inventory.shadowed_by(definition).is_none()
        };
        let is_projects = winners.iter().any(|winner| winner.source.scope == Scope::Project);
        meant.retain(|definition| {
            winners.iter().any(|winner| is_used(definition, winner))
                || may_load_later(definition)
                || is_projects && self.is_in_sibling_checkout(definition, here)
        });
        meant
    }

    /// Such a file is the same file to git, so removing it there would remove it here.
    fn is_in_sibling_checkout(&self, definition: &Definition, here: &Located) -> bool {
        let Some(project) = &definition.source.project else { return false };
        if definition.source.worktree.is_some() {
            return here.folder.starts_with(project) && project.starts_with(&here.root);
        }
        here.bare_repository.is_some()
            && !project.starts_with(&here.root)
            && project::locate(project, &self.env.places.home, self.env.reach).bare_repository
                == here.bare_repository
    }

    /// The folder in the main checkout whose definitions a session loaded.
    pub fn locate(&mut self, caller: Caller<'_>) -> Option<Rc<Located>> {
        if caller.is_masked() {
            return None;
        }
        let by_cwd = caller.cwd.map(|folder| self.locate_folder(folder));
        let by_project = caller.project.map(|folder| self.locate_folder(folder));
        match (by_cwd, by_project) {
            // A worktree that has been removed is known only by its project.
            (Some(here), Some(project)) if !here.folder.starts_with(&project.root) => Some(project),
            (by_cwd, by_project) => by_cwd.or(by_project),
        }
    }

    fn locate_folder(&mut self, folder: &str) -> Rc<Located> {
        let Env { places, reach, .. } = self.env;
        let locate = || Rc::new(project::locate(&places.expand(folder), &places.home, reach));
        self.located.entry(folder.into()).or_insert_with(locate).clone()
    }
}

/// Whether Claude Code comes with something of this name.
pub fn is_bundled(id: &Id) -> bool {
    match id.kind {
        Kind::Agent => BUILT_IN.contains(&id.name.as_str()),
        Kind::Skill | Kind::Command => BUNDLED.contains(&id.name.as_str()),
        Kind::Mcp | Kind::Plugin => false,
        Kind::Tool => true,
    }
}

fn alias(definition: &Definition) -> Option<&str> {
    definition.skill()?.alias.as_deref()
}

/// A read of `SKILL.md` is recorded under its folder's name. Behind a symlink, or at a plugin's root,
/// that is not the skill's.
fn real_folder(definition: &Definition) -> Option<&str> {
    let file = definition.link_target.as_deref().unwrap_or(definition.path());
    if definition.skill().is_none() || !file.ends_with("SKILL.md") {
        return None;
    }
    file.parent()?.file_name()?.to_str()
}

/// A managed definition wins in every folder, so what it hides is ruled out even where the folder is unknown.
fn not_hidden_by_managed<'a>(all: &[&'a Definition]) -> Vec<&'a Definition> {
    let is_hidden = |definition: &Definition| {
        all.iter().any(|other| other.source.scope == Scope::Managed && other.hides(definition))
    };
    all.iter().copied().filter(|definition| !is_hidden(definition)).collect()
}

fn strongest<'a>(all: &[&'a Definition]) -> Vec<&'a Definition> {
    all.iter().copied().filter(|definition| !all.iter().any(|other| other.hides(definition))).collect()
}

/// Claude Code runs `code-reviewer` when asked for `Code Reviewer`.
fn loose(kind: Kind, name: &str) -> Id {
    if kind == Kind::Mcp {
        return Id::new(kind, tool_prefix(name));
    }
    Id::new(
        kind.namespace(),
        composed(name).replace(|c: char| c.is_whitespace() || c == '-' || c == '_', "").to_lowercase(),
    )
}
