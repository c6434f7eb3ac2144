//! Lint problems, in the `file:line:` form that editors and CI logs link.

use std::path::Path;

use super::{DIM, RED, View, YELLOW};
use crate::catalog::lint::{Level, Problem};
use crate::sys::text::counted;

pub fn text(problems: &[Problem], agents: usize, cwd: &Path, view: View<'_>) -> String {
    let mut out = String::new();
    for problem in problems {
        let style = match problem.severity {
            Level::Error => RED,
            Level::Warning => YELLOW,
            Level::Note => DIM,
        };
        let path = view.path(problem.path.strip_prefix(cwd).unwrap_or(&problem.path));
        out += &format!(
            "{path}:{}: {} [{}]\n",
            problem.line,
            view.paint(style, problem.severity.word()),
            problem.rule
        );
        out += &view.paragraph(2, &problem.message);
        out += &view.field("  fix:", 7, &problem.fix);
    }
    let count = |level: Level| {
        counted(problems.iter().filter(|problem| problem.severity == level).count(), level.word())
    };
    let verdict = if problems.is_empty() {
        "no problems".into()
    } else {
        [Level::Error, Level::Warning, Level::Note].map(count).join(", ")
    };
    let gap = if problems.is_empty() { "" } else { "\n" };
    format!("{out}{gap}{} loaded: {verdict}.\n", counted(agents, "agent"))
}
