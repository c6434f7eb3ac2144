//! What can be wrong with a skill or a command. It needs no key, and loads whatever its frontmatter.

use std::path::Path;

use super::{Level, LintProblem, typing};
use crate::inventory::agent_file::{Flaw, Reading};
use crate::inventory::skill_file::{LONGEST_ENTRY, Skill};
use crate::inventory::{agent_file, skills};
use crate::sys::files;

/// Adds the file's problems, and says whether it loads.
pub fn check(path: &Path, problems: &mut Vec<LintProblem>) -> bool {
    let mut report = |severity, flaw| problems.push(LintProblem::new(path, severity, flaw));
    let skill = match skills::read(path) {
        Ok(skill) => skill,
        Err(flaw) => {
            report(Level::Error, flaw);
            return false;
        }
    };
    let typing = typing::check(path);
    if let Some(flaw) = typing.encoding {
        report(Level::Warning, flaw);
    }
    if let Some(flaw) = typing.frontmatter.or(skill.flaw.clone()).or_else(|| misplaced_frontmatter(path)) {
        let message = format!("it loads, but not with its frontmatter: {}", flaw.message);
        report(Level::Warning, Flaw { message, ..flaw });
    } else if !skill.is_described && path.ends_with("SKILL.md") && skill.typed_only.is_none() {
        let message = "it has no `description`, so the model chooses it by its first line";
        report(
            Level::Note,
            Flaw::new("missing-description", 1, message, "say what it does, and when to use it"),
        );
    }
    if let Some(flaw) = description_long(&skill) {
        report(Level::Warning, flaw);
    }
    true
}

/// Frontmatter below the first line is mere text to Claude Code.
fn misplaced_frontmatter(path: &Path) -> Option<Flaw> {
    match agent_file::read(&files::read_text(path).ok()??, "") {
        Reading::Broken(flaw) if flaw.rule == "frontmatter-not-first" => Some(flaw),
        _ => None,
    }
}

fn description_long(skill: &Skill) -> Option<Flaw> {
    let length = skill.description.chars().count();
    let message = format!("the description has {length} characters, and is cut at {LONGEST_ENTRY}");
    let fix = "say only when to use it, and move the rest to the body";
    (length > LONGEST_ENTRY).then(|| Flaw::new("description-long", skill.description_line, message, fix))
}
