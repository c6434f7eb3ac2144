//! Which files may name an item: those that Claude Code loads, and those that they import or run.

use std::collections::{BTreeSet, HashSet, VecDeque};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::walk;
use crate::config::places::Places;
use crate::inventory::Inventory;
use crate::inventory::unreadable::{Affects, Unreadable};
use crate::model::{Id, Kind};
use crate::sys::files::{self, Resolve};

const IN_CLAUDE_FOLDER: [&str; 11] = [
    "settings.json",
    "settings.local.json",
    "CLAUDE.md",
    "rules",
    "skills",
    "commands",
    "workflows",
    "hooks",
    "output-styles",
    "scheduled-tasks",
    "scheduled_tasks.json",
];
pub const MEMORY_FILES: [&str; 3] = ["CLAUDE.md", "CLAUDE.local.md", "AGENTS.md"];

const GITHUB_WORKFLOWS: &str = ".github/workflows";

/// A file to search, and its owner.
pub type File = (PathBuf, Affects);

pub fn list_files(
    inventory: &Inventory,
    places: &Places,
    other_profiles: &[PathBuf],
    unreadable: &mut Vec<Unreadable>,
) -> VecDeque<File> {
    let mut roots: Vec<File> = Vec::new();
    let mut add = |folder: &Path, names: &[&str], owner: Affects| {
        roots.extend(names.iter().map(|name| (folder.join(name), owner.clone())));
    };
    add(&places.claude, &IN_CLAUDE_FOLDER, Affects::Everything);
    add(&places.claude, &["remote-settings.json"], Affects::Everything);
    for claude in other_profiles {
        add(claude, &IN_CLAUDE_FOLDER, Affects::Everything);
    }
    add(&places.managed, &["managed-settings.json", "managed-settings.d", "CLAUDE.md"], Affects::Everything);
    add(&places.managed.join(".claude"), &IN_CLAUDE_FOLDER, Affects::Everything);
    // Unlike agents, CLAUDE.md is also read from above the repository's root.
    let mut above: BTreeSet<&Path> = places.home.ancestors().collect();
    for project in &inventory.project_folders {
        add(&project.join(".claude"), &IN_CLAUDE_FOLDER, Affects::Project(project.clone()));
        add(project, &[GITHUB_WORKFLOWS], Affects::Project(project.clone()));
        above.extend(project.ancestors());
    }
    for folder in above {
        add(folder, &MEMORY_FILES, Affects::Project(folder.into()));
    }
    for (worktree, project) in &inventory.worktrees {
        add(&worktree.join(".claude"), &IN_CLAUDE_FOLDER, Affects::Project(project.clone()));
        add(worktree, &MEMORY_FILES, Affects::Project(project.clone()));
    }
    for plugin in inventory.plugins_on() {
        let mut paths = vec![plugin.folder.join("SKILL.md"), plugin.manifest_path()];
        paths.extend(IN_CLAUDE_FOLDER.iter().flat_map(|name| plugin.paths(name)));
        roots.extend(paths.into_iter().map(|path| (path, Affects::Plugin(plugin.id.clone()))));
    }

    let plugin_folders: HashSet<&Path> =
        inventory.plugins.iter().map(|plugin| plugin.folder.as_path()).collect();
    let mut files = VecDeque::new();
    for (root, owner) in roots {
        if root.is_symlink() && !root.exists() {
            unreadable.push(Unreadable::new(&root, "the link leads nowhere", owner.clone()));
        }
        for found in walk::files_under(&root) {
            // A plugin in the skills folder is not the user's own writing.
            let is_in_plugin = found
                .path
                .ancestors()
                .take_while(|above| *above != root)
                .any(|above| plugin_folders.contains(above));
            let is_off = || {
                part_at(&root, &found.path)
                    .is_some_and(|id| inventory.switches.is_off_everywhere(&id, owner.project()))
            };
            if (owner.plugin().is_none() && (is_in_plugin || is_off())) || is_for_people(&root, &found.path) {
                continue;
            }
            match found.flaw {
                None => files.push_back((found.path, owner.clone())),
                Some(flaw) if flaw.rule == "symlink-loop" => {}
                Some(flaw) => unreadable.push(Unreadable::new(found.path, flaw.message, owner.clone())),
            }
        }
    }
    files
}

/// A README or a changelog, which Claude Code does not load. Among rules or commands, though, any file is loaded,
/// and `changelog.md` may well be one that does something.
fn is_for_people(root: &Path, file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    if root.ends_with("commands") {
        return name == "README.md" || name == "CHANGELOG.md";
    }
    let name = name.to_ascii_lowercase();
    let is_prose = !name.contains('.') || [".md", ".txt", ".rst"].iter().any(|ending| name.ends_with(ending));
    let stem = name.split(['.', '_']).next().unwrap_or_default();
    (root.ends_with("skills") || root.ends_with("hooks"))
        && is_prose
        && ["readme", "changelog"].contains(&stem)
}

/// Whether it holds prompts that run with nobody there, and maybe too seldom for a transcript to show it.
pub fn runs_unattended(path: &Path) -> bool {
    is_github_workflow(path)
        || path.iter().any(|part| part == "scheduled-tasks" || part == "scheduled_tasks.json")
}

pub fn is_github_workflow(path: &Path) -> bool {
    path.ancestors().any(|folder| folder.ends_with(GITHUB_WORKFLOWS))
}

/// A word of a command, with `~` in place of any variable for the home folder.
pub fn with_home_as_tilde(word: &str) -> String {
    let mut word = word.replace(['{', '}'], "");
    for home in ["$HOME", "$USERPROFILE", "$env:USERPROFILE", "%USERPROFILE%"] {
        word = word.replace(home, "~");
    }
    word
}

/// The skill or command that a file under `root` belongs to.
fn part_at(root: &Path, file: &Path) -> Option<Id> {
    let parts: Vec<_> = file.strip_prefix(root).ok()?.iter().map(|part| part.to_string_lossy()).collect();
    match root.file_name()?.to_str()? {
        "skills" => Some(Id::new(Kind::Skill, parts.first()?.clone())),
        "commands" => Some(Id::new(Kind::Command, parts.join(":").strip_suffix(".md")?)),
        _ => None,
    }
}

pub fn is_settings(path: &Path) -> bool {
    let names = ["settings.json", "settings.local.json", "managed-settings.json", "remote-settings.json"];
    names.iter().any(|name| path.ends_with(name))
        || path.parent().is_some_and(|folder| folder.ends_with("managed-settings.d"))
}

/// Empty for a pipe, a folder or a binary file, of which only the start is read.
pub fn read_if_text(path: &Path) -> io::Result<String> {
    if !path.metadata()?.is_file() {
        return Ok(String::new());
    }
    let mut start = Vec::with_capacity(1024);
    std::fs::File::open(path)?.take(1024).read_to_end(&mut start)?;
    if start.contains(&0) && !files::is_utf16(&start) {
        return Ok(String::new());
    }
    let bytes = if start.len() < 1024 { start } else { files::read_bounded(path, 64 << 20)? };
    Ok(files::decode(&bytes))
}

/// The scripts that the hooks and the status line of a settings file run.
pub fn scripts(text: &str, (path, owner): &File, inventory: &Inventory, places: &Places) -> Vec<PathBuf> {
    let mut found = Vec::new();
    // A hook starts in the session's project, which for the user's own settings may be any.
    let start_folders: Vec<&Path> = match owner.project() {
        Some(project) => vec![project],
        None => inventory.project_folders.iter().chain([&places.claude]).map(PathBuf::as_path).collect(),
    };
    let settings =
        Some(text).filter(|_| is_settings(path)).and_then(|text| serde_json::from_str::<Value>(text).ok());
    let mut waiting: Vec<&Value> =
        settings.iter().flat_map(|settings| [&settings["hooks"], &settings["statusLine"]]).collect();
    while let Some(value) = waiting.pop() {
        waiting.extend(
            value
                .as_array()
                .into_iter()
                .flatten()
                .chain(value.as_object().into_iter().flat_map(|fields| fields.values())),
        );
        let Some(line) = value.as_str() else { continue };
        let words = possible_paths(line, places);
        for start in &start_folders {
            // Any folder in the command may be one that it changes to.
            let mut folders = vec![start.to_path_buf()];
            for word in &words {
                let paths: Vec<PathBuf> = folders.iter().map(|folder| folder.join(word)).collect();
                found.extend(paths.iter().filter(|path| path.is_file()).cloned());
                folders.extend(paths.into_iter().rfind(|path| path.is_dir()));
            }
        }
    }
    found
}

/// Whatever in a hook's command may be a path, in its order. No shell's syntax is followed exactly: a file too many is
/// only searched in vain.
fn possible_paths(line: &str, places: &Places) -> Vec<PathBuf> {
    static WITH_DEFAULT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\$\{(\w+):?[-=?](?:[^{}]|\{[^{}]*\})*\}").expect("a fixed pattern"));
    // A log that the hook writes to may name anything, and needs nothing.
    static OUTPUT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#">>?\s*(?:"[^"]*"|[^\s;&|)'"])+"#).expect("a fixed pattern"));
    let line = WITH_DEFAULT.replace_all(line, "$$$1");
    let line = OUTPUT.replace_all(&line, "");
    // It may be one of `args`, which no shell reads, or a line for Windows.
    let slashed = line.replace('\\', "/");
    let mut words = vec![line.to_string()];
    words.extend([&*line, &slashed].into_iter().filter_map(shlex::split).flatten());
    let ends_a_word = |c: char| c.is_whitespace() || ";&|()<>`=".contains(c);
    words.extend(slashed.replace(['"', '\''], "").split(ends_a_word).map(String::from));

    let mut paths = Vec::new();
    for word in words.iter().filter(|word| !word.is_empty()) {
        let word = with_home_as_tilde(word).replace("$CLAUDE_PROJECT_DIR", ".").replace("$PWD", ".");
        let path = places.expand(word.replace("$CLAUDE_CONFIG_DIR", &places.claude.to_string_lossy()));
        if !paths.contains(&path) {
            paths.push(path);
        }
    }
    paths
}

/// The files that `@path` pulls into a CLAUDE.md.
pub fn imports(text: &str, path: &Path, places: &Places) -> Vec<PathBuf> {
    let folder = path.parent().unwrap_or(path);
    text.split_whitespace()
        .filter_map(|word| word.trim_start_matches(['*', '_', '(']).strip_prefix('@')?.split('#').next())
        .map(|word| word.trim_end_matches(['.', ',', ';', ':', ')', '*', '_']))
        .filter_map(|word| folder.join(places.expand(word)).resolved().ok())
        .collect()
}
