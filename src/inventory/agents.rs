//! Agents: where Claude Code looks for them, and what each file defines.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::agent_file::{Flaw, Reading};
use super::folder::FolderEntry;
use super::{Definition, Details, Inventory, Scope, Source, State, agent_file, folder};
use crate::config::places::Places;
use crate::model::{Id, Kind};

pub const BUILT_IN: [&str; 8] = [
    "general-purpose",
    "Explore",
    "Plan",
    "claude",
    "claude-code-guide",
    "statusline-setup",
    "fork",
    "workflow-subagent",
];

pub fn load(inventory: &mut Inventory, places: &Places) {
    let mut sources = vec![
        Source::new(Scope::Managed, places.managed.join(".claude").join("agents")),
        Source::new(Scope::User, places.agents()),
    ];
    for project in &inventory.project_folders {
        let source = Source::new(Scope::Project, project.join(".claude").join("agents"));
        sources.push(Source { project: Some(project.clone()), ..source });
    }
    let mut found = Vec::new();
    for source in sources {
        for entry in folder::read(&source.folder) {
            found.push((source.clone(), entry));
        }
    }
    let mut names_by_project: HashMap<&Path, HashSet<String>> = HashMap::new();
    for (worktree, project) in &inventory.worktrees {
        let main = project.join(".claude").join("agents");
        let source = Source {
            project: Some(project.clone()),
            worktree: Some(worktree.clone()),
            ..Source::new(Scope::Project, worktree.join(".claude").join("agents"))
        };
        // A file that the main checkout also has is judged there.
        let in_main = names_by_project
            .entry(project)
            .or_insert_with(|| folder::read(&main).iter().map(name_of).collect());
        for entry in
            folder::read(&source.folder).into_iter().filter(|entry| !in_main.contains(&name_of(entry)))
        {
            found.push((source.clone(), entry));
        }
    }
    for plugin in &inventory.plugins {
        let source = plugin.source();
        for root in plugin.paths("agents") {
            for entry in read_in_plugin(&root, &format!("{}:", plugin.prefix)) {
                found.push((source.clone(), entry));
            }
        }
    }
    for (source, entry) in found {
        add(inventory, source, entry);
    }
}

/// A plugin's agent is called `plugin:name`, or `plugin:folder:name` in a subfolder.
pub fn read_in_plugin(root: &Path, prefix: &str) -> Vec<FolderEntry> {
    let mut entries =
        folder::read_with(root, |text, stem| Reading::Loads(agent_file::read_in_plugin(text, stem)));
    for entry in &mut entries {
        let Reading::Loads(agent) = &mut entry.reading else { continue };
        let mut name = prefix.to_owned();
        if let Some(subfolders) = entry.path.strip_prefix(root).ok().and_then(|inside| inside.parent()) {
            for subfolder in subfolders {
                name += &format!("{}:", subfolder.to_string_lossy());
            }
        }
        agent.name.insert_str(0, &name);
    }
    entries
}

/// The name that a file has, or was probably meant to have.
fn name_of(entry: &FolderEntry) -> String {
    match &entry.reading {
        Reading::Loads(agent) => agent.name.clone(),
        Reading::Broken(Flaw { name: Some(name), .. }) => name.clone(),
        _ => entry.path.file_stem().unwrap_or_default().to_string_lossy().into(),
    }
}

fn add(inventory: &mut Inventory, source: Source, entry: FolderEntry) {
    let mut definition = Definition {
        modified: entry.modified,
        link_target: entry.link_target.clone(),
        is_under_link: entry.is_under_link,
        ..Definition::new(Id::new(Kind::Agent, name_of(&entry)), entry.path.clone(), source)
    };
    match entry.reading {
        Reading::Loads(agent) => {
            definition.context_tokens = agent.context_tokens();
            definition.needs = agent
                .callees()
                .into_iter()
                .chain(agent.observer.as_deref())
                .map(|name| Id::new(Kind::Agent, name))
                .collect();
            definition.details = Details::Agent(agent);
        }
        Reading::Broken(flaw) => definition.state = State::Broken(flaw),
        Reading::NoAgent if agent_file::is_documentation(definition.name()) => return,
        Reading::NoAgent => {
            let fix = "start it with frontmatter that has `name` and `description`";
            definition.state =
                State::Broken(Flaw::new("not-an-agent", 1, "it has no agent's frontmatter", fix));
        }
        Reading::PassedOver(flaw) => return inventory.pass_over(entry.path, &definition.source, flaw),
    }
    inventory.definitions.push(definition);
}
