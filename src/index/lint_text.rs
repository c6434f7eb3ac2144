//! Lint problems, in the `file:line:` form that editors and CI logs link.

use std::collections::BTreeMap;
use std::path::Path;

use crate::inventory::lint::{Level, LintReport};
use crate::output::{DIM, RED, View, YELLOW};
use crate::sys::text::counted;

/// A collection with a key of its own would otherwise get a note on every file.
const NOTES_PER_RULE: usize = 5;

pub fn text(report: &LintReport, cwd: &Path, view: View<'_>) -> String {
    let problems = &report.problems;
    let mut out = String::new();
    let mut notes: BTreeMap<&str, usize> = BTreeMap::new();
    for problem in problems {
        if problem.severity == Level::Note {
            let seen = notes.entry(problem.rule).or_default();
            *seen += 1;
            if *seen > NOTES_PER_RULE {
                continue;
            }
        }
        let style = match problem.severity {
            Level::Error => RED,
            Level::Warning => YELLOW,
            Level::Note => DIM,
        };
        let path = view.path(problem.path.strip_prefix(cwd).unwrap_or(&problem.path));
        out += &format!(
            "{path}:{}: {} [{}]\n",
            problem.line,
            view.paint(style, problem.severity.into_str()),
            problem.rule
        );
        out += &view.paragraph(2, &problem.message);
        out += &view.field("  fix:", 7, &problem.fix);
    }
    for (rule, seen) in notes.into_iter().filter(|(_, seen)| *seen > NOTES_PER_RULE) {
        out += &format!(
            "{} [{rule}] not shown; --json has them all.\n",
            counted(seen - NOTES_PER_RULE, "more note")
        );
    }
    let count = |level: Level| {
        counted(problems.iter().filter(|problem| problem.severity == level).count(), level.into_str())
    };
    let verdict = if problems.is_empty() {
        "no problems".into()
    } else {
        [Level::Error, Level::Warning, Level::Note].map(count).join(", ")
    };
    let gap = if problems.is_empty() { "" } else { "\n" };
    let loaded = match (report.agents, report.skills) {
        (agents, 0) => counted(agents, "agent"),
        (0, skills) => counted(skills, "skill"),
        (agents, skills) => format!("{} and {}", counted(agents, "agent"), counted(skills, "skill")),
    };
    format!("{out}{gap}{loaded} loaded: {verdict}.\n")
}
