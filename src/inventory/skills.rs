//! Skills and commands, which share one set of names: where they are, and what each file defines.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::agent_file::Flaw;
use super::plugins::Plugin;
use super::skill_file::Skill;
use super::unreadable::{Affects, Unreadable};
use super::{Definition, Details, Inventory, Scope, Source, State};
use crate::config::places::Places;
use crate::config::project::FolderAccess;
use crate::model::{Id, Kind};
use crate::sys::files;
use crate::sys::files::Resolve;

/// What comes with Claude Code. A newer client may list more, whose scope is then unknown.
pub const BUNDLED: [&str; 20] = [
    "batch",
    "claude-api",
    "code-review",
    "dataviz",
    "debug",
    "deep-research",
    "fewer-permission-prompts",
    "init",
    "insights",
    "keybindings-help",
    "loop",
    "plugin-authoring",
    "review",
    "run",
    "schedule",
    "security-review",
    "simplify",
    "update-config",
    "verify",
    "workflow-authoring",
];
const MAX_FILE: u64 = 16 << 20;

struct FoundSkills {
    id: Id,
    path: PathBuf,
    source: Source,
}

struct Finder {
    reach: FolderAccess,
    found: Vec<FoundSkills>,
    closed_folders: Vec<(PathBuf, Source, Flaw)>,
}

pub fn load(inventory: &mut Inventory, places: &Places, reach: FolderAccess) {
    let mut finder = Finder { reach, found: Vec::new(), closed_folders: Vec::new() };
    finder.in_claude_folder(Source::new(Scope::Managed, places.managed.join(".claude")));
    finder.in_claude_folder(Source::new(Scope::User, places.claude.clone()));
    for project in &inventory.project_folders {
        let source = Source::new(Scope::Project, project.join(".claude"));
        finder.in_claude_folder(Source { project: Some(project.clone()), ..source });
    }
    for (worktree, project) in &inventory.worktrees {
        let source = Source::new(Scope::Project, worktree.join(".claude"));
        finder.in_claude_folder(Source {
            project: Some(project.clone()),
            worktree: Some(worktree.clone()),
            ..source
        });
    }
    for plugin in &inventory.plugins {
        finder.in_plugin(plugin);
    }
    for (folder, source, flaw) in finder.closed_folders {
        inventory.pass_over(folder, &source, flaw);
    }
    let mut in_main_checkouts = HashSet::new();
    for found in finder.found {
        let key = (found.id.clone(), found.source.project.clone());
        if found.source.worktree.is_none() {
            in_main_checkouts.insert(key);
        } else if in_main_checkouts.contains(&key) {
            // A file that the main checkout also has is judged there.
            continue;
        }
        add(inventory, found);
    }
}

/// The files of the skills and commands in one Claude folder.
pub(super) fn files_in(claude: &Path) -> Vec<PathBuf> {
    let mut finder = Finder { reach: FolderAccess::Projects, found: Vec::new(), closed_folders: Vec::new() };
    finder.in_claude_folder(Source::new(Scope::User, claude.into()));
    finder.found.into_iter().map(|found| found.path).collect()
}

impl Finder {
    fn in_claude_folder(&mut self, claude: Source) {
        let skills = Source { folder: claude.folder.join("skills"), ..claude.clone() };
        for folder in self.skill_folders(&skills.folder, &skills) {
            self.push(Kind::Skill, name_of(&folder), folder.join("SKILL.md"), &skills);
        }
        let commands = Source { folder: claude.folder.join("commands"), ..claude };
        self.commands_in(&commands.folder, "", &commands, &mut HashSet::new());
    }

    fn in_plugin(&mut self, plugin: &Plugin) {
        let source = plugin.source();
        let prefix = format!("{}:", plugin.prefix);
        let own_file = plugin.folder.join("SKILL.md");
        if plugin.is_in_skills_folder() {
            // That file loads as an ordinary skill, but switching the plugin off also switches it off.
            for found in self.found.iter_mut().filter(|found| found.path == own_file) {
                found.source.plugin = Some(plugin.id.clone());
            }
        } else if own_file.is_file() {
            // The folder of an installed plugin is named after its version.
            let written =
                files::read_text(&own_file).ok().flatten().and_then(|text| Skill::read(&text).alias);
            let name = plugin.skill_name(written.as_ref().unwrap_or(&plugin.prefix));
            self.push(Kind::Skill, name, own_file, &source);
        }
        for root in plugin.listed_paths("skills") {
            let is_skill = root.join("SKILL.md").is_file();
            let folders = if is_skill { vec![root] } else { self.skill_folders(&root, &source) };
            for folder in folders.into_iter().filter(|folder| *folder != plugin.folder) {
                self.push(
                    Kind::Skill,
                    plugin.skill_name(&name_of(&folder)),
                    folder.join("SKILL.md"),
                    &source,
                );
            }
        }
        for root in plugin.paths("commands") {
            if root.is_file() {
                self.command_file(root, &prefix, &source);
            } else {
                self.commands_in(&root, &prefix, &source, &mut HashSet::new());
            }
        }
    }

    fn skill_folders(&mut self, root: &Path, source: &Source) -> Vec<PathBuf> {
        let mut folders = self.entries(root, source);
        folders.retain(|folder| {
            let file = folder.join("SKILL.md");
            self.reach.may_open(&file) && may_be_there(&file)
        });
        folders
    }

    fn commands_in(&mut self, folder: &Path, prefix: &str, source: &Source, visited: &mut HashSet<PathBuf>) {
        if !self.reach.may_open(folder) || !folder.resolved().is_ok_and(|real| visited.insert(real)) {
            return;
        }
        // A folder with a `SKILL.md` is one command, and the other files in it are supporting files.
        let is_one_command =
            source.plugin.is_none() && *folder != source.folder && self.has_skill_file(folder);
        for path in self.entries(folder, source) {
            if !path.is_dir() {
                if !is_one_command {
                    self.command_file(path, prefix, source);
                }
            } else if !path.ends_with(".git") {
                let name = format!("{prefix}{}", name_of(&path));
                if self.has_skill_file(&path) {
                    self.push(Kind::Command, name.clone(), path.join("SKILL.md"), source);
                    // Only in a plugin does the search end there.
                    if source.plugin.is_some() {
                        continue;
                    }
                }
                self.commands_in(&path, &format!("{name}:"), source, visited);
            }
        }
    }

    fn has_skill_file(&self, folder: &Path) -> bool {
        let file = folder.join("SKILL.md");
        self.reach.may_open(&file) && file.is_file()
    }

    fn command_file(&mut self, path: PathBuf, prefix: &str, source: &Source) {
        if let Some(stem) = name_of(&path).strip_suffix(".md") {
            self.push(Kind::Command, format!("{prefix}{stem}"), path, source);
        }
    }

    fn push(&mut self, kind: Kind, name: String, path: PathBuf, source: &Source) {
        self.found.push(FoundSkills { id: Id::new(kind, name), path, source: source.clone() });
    }

    fn entries(&mut self, folder: &Path, source: &Source) -> Vec<PathBuf> {
        if !self.reach.may_open(folder) {
            return Vec::new();
        }
        let mut paths: Vec<PathBuf> = match fs::read_dir(folder) {
            Ok(entries) => entries.flatten().map(|entry| entry.path()).collect(),
            Err(error) if files::is_absent(&error) => Vec::new(),
            Err(error) => {
                self.closed_folders.push((folder.into(), source.clone(), Flaw::unreadable(&error)));
                Vec::new()
            }
        };
        paths.retain(|path| self.reach.may_open(path));
        paths.sort();
        paths
    }
}

fn may_be_there(file: &Path) -> bool {
    !file.symlink_metadata().is_err_and(|error| files::is_absent(&error))
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}

pub(super) fn read(path: &Path) -> Result<Skill, Flaw> {
    let bytes = files::read_bounded(path, MAX_FILE).map_err(|error| Flaw::unreadable(&error))?;
    if files::is_utf16(&bytes) {
        return Err(Flaw::utf16());
    }
    if bytes.contains(&0) {
        return Err(Flaw::new("binary", 1, "it is not a text file", "restore it, or remove it"));
    }
    Ok(Skill::read(&files::decode(&bytes)))
}

fn add(inventory: &mut Inventory, found: FoundSkills) {
    let mut definition = Definition::new(found.id, found.path, found.source);
    definition.modified = files::modified(definition.path());
    if definition.source.scope != Scope::Plugin {
        let mut below_root =
            definition.path().ancestors().take_while(|above| above.starts_with(&definition.source.folder));
        let is_linked = below_root.any(Path::is_symlink);
        definition.is_under_link = is_linked && !definition.path().is_symlink();
        if is_linked {
            definition.link_target = definition.path().resolved().ok();
        }
    }
    match read(definition.path()) {
        Ok(skill) => {
            if let Some(flaw) = &skill.flaw {
                let affects = Affects::Only(vec![definition.key.clone()]);
                inventory.unreadable.push(Unreadable::new(definition.path(), &flaw.message, affects));
            }
            // A plugin's parts need a description to be listed, and their `paths` hide nothing.
            let is_left_out = if definition.source.scope == Scope::Plugin {
                !skill.is_described
            } else {
                definition.kind() == Kind::Skill && skill.is_conditional
            };
            definition.is_unlisted = is_left_out || skill.typed_only.is_some();
            if definition.is_listed_when_loaded() {
                definition.context_tokens = skill.context_tokens(definition.name());
            }
            definition.details = Details::Skill(skill);
        }
        Err(flaw) => {
            inventory.pass_over(definition.path().into(), &definition.source, flaw.clone());
            definition.state = State::Broken(flaw);
        }
    }
    inventory.definitions.push(definition);
}
