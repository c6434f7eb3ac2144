//! Why an agent, a skill or a command does not load, or will misbehave.

pub mod rules;
pub mod skills;
pub mod targets;
pub mod typing;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::agent_file::{Flaw, Reading};
use super::descriptions::Descriptions;
use super::folder::FolderEntry;
use super::{Inventory, agent_file};
use crate::sys::text;
pub use rules::{is_built_in_tool, lack_of_tools};
pub use targets::{LintReport, check_here, check_paths};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[derive(Serialize, strum::IntoStaticStr, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case", const_into_str)]
pub enum Level {
    Note,
    Warning,
    Error,
}

#[derive(Clone, Debug, Serialize)]
pub struct LintProblem {
    #[serde(serialize_with = "text::path_as_text")]
    pub path: PathBuf,
    pub line: usize,
    pub severity: Level,
    pub rule: &'static str,
    pub message: String,
    pub fix: String,
}

impl LintProblem {
    fn new(path: &Path, severity: Level, flaw: Flaw) -> Self {
        let Flaw { line, rule, message, fix, .. } = flaw;
        Self { path: path.into(), line, severity, rule, message, fix }
    }
}

/// The problems of files that load together. `is_model` knows full model ids.
pub fn check(entries: &[FolderEntry], is_model: &dyn Fn(&str) -> bool) -> Vec<LintProblem> {
    let mut problems = Vec::new();
    let mut first_with_name = HashMap::new();
    for entry in entries {
        let mut report = |severity, flaw| problems.push(LintProblem::new(&entry.path, severity, flaw));
        let typing::Typing { encoding, frontmatter: mistyped } = match entry.reading {
            Reading::PassedOver(_) => Default::default(),
            _ => typing::check(&entry.path),
        };
        if let Some(flaw) = encoding {
            report(Level::Warning, flaw);
        }
        match &entry.reading {
            Reading::Broken(flaw) => {
                // Report the typing mistake, since the broken rule is only its symptom.
                let cause = mistyped.unwrap_or_else(|| flaw.clone());
                let message = format!("will not load: {}", cause.message);
                report(Level::Error, Flaw { rule: flaw.rule, message, ..cause });
            }
            Reading::PassedOver(flaw) => {
                report(if flaw.rule == "unreadable" { Level::Error } else { Level::Warning }, flaw.clone())
            }
            Reading::NoAgent
                if entry
                    .path
                    .file_stem()
                    .is_some_and(|stem| agent_file::is_documentation(&stem.to_string_lossy())) => {}
            Reading::NoAgent => {
                if let Some(flaw) = mistyped {
                    report(
                        Level::Warning,
                        Flaw { message: format!("will not load: {}", flaw.message), ..flaw },
                    );
                    continue;
                }
                let fix =
                    "if it is meant as one, start it with frontmatter that has `name` and `description`";
                report(Level::Note, Flaw::new("not-an-agent", 1, "it is not loaded as an agent", fix));
            }
            Reading::Loads(agent) => {
                let first: &FolderEntry = first_with_name.entry(&agent.name).or_insert(entry);
                if first.path != entry.path {
                    let shared = first.path.iter().zip(&entry.path).take_while(|(a, b)| a == b).count();
                    let other: PathBuf = first.path.iter().skip(shared).collect();
                    let message = format!(
                        "{} is also named `{}`, and only one of them loads",
                        other.display(),
                        agent.name
                    );
                    report(
                        Level::Warning,
                        Flaw::new("duplicate-name", agent.line_of("name"), message, "rename or remove one"),
                    );
                }
                if let Some(flaw) = mistyped {
                    report(Level::Warning, flaw);
                }
                for (severity, flaw) in rules::flaws(agent, is_model) {
                    report(severity, flaw);
                }
            }
        }
    }
    problems
}

/// A note for each agent whose description is much like another's.
fn overlaps<'a>(entries: impl IntoIterator<Item = &'a FolderEntry>) -> Vec<LintProblem> {
    let mut agents = Vec::new();
    for entry in entries {
        if let Reading::Loads(agent) = &entry.reading {
            agents.push((&entry.path, agent));
        }
    }
    let descriptions = Descriptions::new(agents.iter().map(|(_, agent)| agent.description.as_str()));
    let mut problems = Vec::new();
    for (at, (path, agent)) in agents.iter().enumerate() {
        let mut others = descriptions.overlapping(at).into_iter().map(|other| &agents[other].1.name);
        if let Some(other) = others.find(|other| **other != agent.name) {
            let message = format!("`{other}` has much the same description");
            let fix = "say in each when to choose it over the other, or keep only one";
            let flaw = Flaw::new("overlaps", agent.line_of("description"), message, fix);
            problems.push(LintProblem::new(path, Level::Note, flaw));
        }
    }
    problems
}

/// Names that a scope of higher precedence overrides.
fn shadowing(inventory: &Inventory) -> Vec<LintProblem> {
    let mut problems = Vec::new();
    for hidden in inventory.working() {
        let Some(agent) = hidden.agent() else { continue };
        for winner in inventory.named(&hidden.key.id).filter(|other| other.hides(hidden)) {
            let scope = winner.source.scope.into_str();
            let message =
                format!("`{}` is shadowed by the {scope} agent {}", agent.name, winner.path().display());
            let flaw =
                Flaw::new("shadowed", agent.line_of("name"), message, "rename one, unless that is meant");
            problems.push(LintProblem::new(hidden.path(), Level::Warning, flaw));
        }
    }
    problems
}

/// The tool that an entry such as `Bash(git log:*)` grants.
pub fn tool_name(entry: &str) -> &str {
    entry.split('(').next().unwrap_or_default()
}
