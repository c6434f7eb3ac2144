//! Runs and uses, a line each.

use crate::model::invocation::Invocation;
use crate::model::uses::Use;
use crate::output::table::{Column, table};
use crate::output::{View, units};
use crate::sys::text::{last_part, short_id};

pub fn runs(runs: &[Invocation], view: View<'_>) -> String {
    // In a list of failures, the cause and the session to look at matter more than time and money.
    let are_failures = !runs.is_empty() && runs.iter().all(|run| run.failed);
    let mut columns = vec![Column::Left("time"), Column::Text("agent"), Column::Left("status")];
    columns.extend(if are_failures {
        [Column::Left("cause"), Column::Left("session")]
    } else {
        [Column::Right("took"), Column::Right("cost")]
    });
    columns.push(Column::Text("description"));
    let row = |run: &Invocation| {
        let status = run.status.word(run.failed, run.is_cut_off());
        let mut cells = vec![units::moment(run.ts, view.now), run.subagent_type.clone(), status.into()];
        cells.extend(if are_failures {
            [run.cause.map_or(units::UNKNOWN.into(), |cause| cause.to_string()), short_id(&run.session_id)]
        } else {
            [units::duration(run.duration_ms), units::money(run.cost_usd)]
        });
        cells.push(run.description.clone());
        cells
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
