//! Runs and uses, a line each.

use crate::model::invocation::Invocation;
use crate::model::uses::Use;
use crate::output::table::{Column, table};
use crate::output::{View, units};
use crate::sys::text::last_part;

pub fn runs(runs: &[Invocation], view: View<'_>) -> String {
    let columns = [
        Column::Left("time"),
        Column::Text("agent"),
        Column::Left("status"),
        Column::Right("took"),
        Column::Right("cost"),
        Column::Text("description"),
    ];
    let row = |run: &Invocation| {
        vec![
            units::moment(run.ts, view.now),
            run.subagent_type.clone(),
            if run.is_cut_off() { "cut off" } else { run.status.word(run.failed) }.into(),
            units::duration(run.duration_ms),
            units::money(run.cost_usd),
            run.description.clone(),
        ]
    };
    table(view, 0, &columns, runs.iter().map(row))
}

pub fn uses(uses: &[Use], view: View<'_>) -> String {
    let columns = [
        Column::Left("time"),
        Column::Left("kind"),
        Column::Text("name"),
        Column::Left("how"),
        Column::Left("status"),
        Column::Text("project"),
    ];
    let cells = |line: &Use| {
        vec![
            units::moment(line.ts, view.now),
            line.kind.into_str().into(),
            line.name.clone(),
            line.how.into_str().into(),
            line.status.into_str().into(),
            line.project.as_deref().or(line.cwd.as_deref()).map_or(units::UNKNOWN, last_part).into(),
        ]
    };
    table(view, 0, &columns, uses.iter().map(cells))
}
