//! Which files `lint` checks, and which of them would load together.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{Level, LintProblem, rules};
use crate::config::places::Places;
use crate::config::project;
use crate::config::project::FolderAccess;
use crate::inventory::agent_file::{Flaw, Reading};
use crate::inventory::folder::FolderEntry;
use crate::inventory::{Inventory, agents, folder, lint, skills};
use crate::sys::fault::fault;
use crate::sys::files::is_there;

#[derive(serde::Serialize)]
pub struct LintReport {
    /// How many load.
    pub agents: usize,
    /// How many load, with the commands.
    pub skills: usize,
    /// The worst last.
    pub problems: Vec<LintProblem>,
}

/// The user's own agents, skills and commands, and those of the project in `cwd`.
pub fn check_here(cwd: &Path, places: &Places, is_model: &dyn Fn(&str) -> bool) -> LintReport {
    let inventory = Inventory::load(places, [cwd.into()], FolderAccess::Projects);
    let mut groups = vec![folder::read(&places.agents())];
    let mut skill_files = BTreeSet::from_iter(skills::files_in(&places.claude));
    // The inventory folds a worktree into its main checkout, but the files being edited are the worktree's.
    let folded = project::locate(cwd, &places.home, FolderAccess::Projects).folder;
    for (project, here) in folded.ancestors().zip(cwd.ancestors()) {
        if inventory.project_folders.contains(project) {
            groups.push(folder::read(&here.join(".claude").join("agents")));
            skill_files.extend(skills::files_in(&here.join(".claude")));
        }
    }
    report(groups, skill_files, lint::shadowing(&inventory), is_model)
}

pub fn check_paths(paths: &[PathBuf], is_model: &dyn Fn(&str) -> bool) -> Result<LintReport> {
    let mut groups: BTreeMap<PathBuf, BTreeMap<PathBuf, FolderEntry>> = BTreeMap::new();
    let mut skill_files = BTreeSet::new();
    for path in paths {
        if !is_there(path) {
            return Err(fault(format!("there is no file or folder at {}", path.display()), "check the path"));
        }
        let mut entries = folder::read(path);
        entries.retain(|entry| {
            let role = role_of(&entry.path);
            let is_vendored = entry
                .path
                .strip_prefix(path)
                .is_ok_and(|inside| inside.iter().any(|part| part == "node_modules"));
            if role == Role::Skill && !is_vendored {
                skill_files.insert(entry.path.clone());
            }
            role == Role::Agent
        });
        // A whole repository has other files with frontmatter too, and may itself be called `agents`.
        let is_in_inner_folder =
            |entry: &FolderEntry| agents_folder(&entry.path).is_some_and(|folder| !path.starts_with(folder));
        let is_repository = path.join(".git").exists() || agents_folder(&path.join("x")).is_none();
        if is_repository && entries.iter().any(is_in_inner_folder) {
            entries.retain(|entry| {
                is_in_inner_folder(entry) && !entry.path.iter().any(|part| part == "node_modules")
            });
        }
        let otherwise = if path.is_dir() { path } else { Path::new("") };
        for entry in entries {
            let group = agents_folder(&entry.path).unwrap_or(otherwise);
            groups.entry(group.into()).or_default().insert(entry.path.clone(), entry);
        }
    }
    let mut problems = Vec::new();
    let mut together = Vec::new();
    for (folder, entries) in groups {
        together.push(match plugin_name(&folder) {
            Some(plugin) => read_as_plugin(&folder, &plugin, &entries, &mut problems),
            None => entries.into_values().collect(),
        });
    }
    Ok(report(together, skill_files, problems, is_model))
}

#[derive(PartialEq)]
enum Role {
    Agent,
    /// Also used for commands.
    Skill,
    /// A supporting file of a skill.
    Material,
}

/// A file's kind, from the nearest parent folder that indicates one.
fn role_of(file: &Path) -> Role {
    if file.ancestors().any(|folder| folder.ends_with(".claude/agents")) {
        return Role::Agent;
    }
    if file.ends_with("SKILL.md") {
        return Role::Skill;
    }
    let is_root = |folder: &Path| folder.join(".git").exists() || folder.join(".claude-plugin").is_dir();
    let is_skill = |folder: &Path| folder.join("SKILL.md").is_file();
    for (folder, above) in file.ancestors().skip(1).zip(file.ancestors().skip(2)) {
        let is_in_skill = is_skill(above) && !is_root(above);
        if is_skill(folder) {
            return Role::Material;
        } else if folder.ends_with("agents") && !is_in_skill || is_root(folder) {
            break;
        } else if folder.ends_with("commands")
            && !is_in_skill
            && (!above.ends_with("agents") || is_root(above))
        {
            return Role::Skill;
        }
    }
    Role::Agent
}

/// The plugin that an `agents` folder belongs to. One in a marketplace needs no manifest.
fn plugin_name(folder: &Path) -> Option<String> {
    let root = folder.parent().filter(|root| folder.ends_with("agents") && !root.ends_with(".claude"))?;
    let is_plugin = root.join(".claude-plugin").is_dir()
        || root.ancestors().any(|above| above.join(".claude-plugin").join("marketplace.json").is_file());
    is_plugin.then(|| root.file_name().unwrap_or_default().to_string_lossy().into())
}

/// Reads files again by a plugin's rules, under which every one of them loads.
fn read_as_plugin(
    folder: &Path,
    plugin: &str,
    wanted: &BTreeMap<PathBuf, FolderEntry>,
    problems: &mut Vec<LintProblem>,
) -> Vec<FolderEntry> {
    let mut entries = agents::read_in_plugin(folder, &format!("{plugin}:"));
    entries.retain(|entry| wanted.contains_key(&entry.path));
    for entry in &entries {
        let Reading::Loads(agent) = &entry.reading else { continue };
        problems.extend(
            rules::ignored_in_plugin(agent).map(|flaw| LintProblem::new(&entry.path, Level::Note, flaw)),
        );
        if !agent.description.is_empty() {
            continue;
        }
        let loads = format!("it loads as `{}` with no description", agent.name);
        if let Reading::Broken(flaw) = &wanted[&entry.path].reading {
            let flaw = Flaw { message: format!("{loads}: {}", flaw.message), ..flaw.clone() };
            problems.push(LintProblem::new(&entry.path, Level::Warning, flaw));
        } else {
            let fix = "give it frontmatter with a `description`, or move it out of the folder";
            problems.push(LintProblem::new(
                &entry.path,
                Level::Note,
                Flaw::new("no-frontmatter", 1, loads, fix),
            ));
        }
    }
    entries
}

fn report(
    groups: Vec<Vec<FolderEntry>>,
    skill_files: BTreeSet<PathBuf>,
    mut problems: Vec<LintProblem>,
    is_model: &dyn Fn(&str) -> bool,
) -> LintReport {
    let mut skills = 0;
    for file in &skill_files {
        skills += usize::from(lint::skills::check(file, &mut problems));
    }
    problems.extend(groups.iter().flat_map(|entries| lint::check(entries, is_model)));
    problems.extend(lint::overlaps(groups.iter().flatten()));
    problems.sort_by_cached_key(|problem| (problem.severity, problem.path.clone(), problem.line));
    let agents = groups.iter().flatten().filter(|entry| matches!(entry.reading, Reading::Loads(_))).count();
    LintReport { agents, skills, problems }
}

fn agents_folder(file: &Path) -> Option<&Path> {
    let nearest = |name: &str| file.ancestors().skip(1).find(|folder| folder.ends_with(name));
    nearest(".claude/agents").or_else(|| nearest("agents"))
}
