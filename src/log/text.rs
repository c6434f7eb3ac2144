//! Invocations, a line each.

use crate::model::invocation::Invocation;
use crate::output::table::{Column, table};
use crate::output::{View, units};

pub fn text(runs: &[Invocation], view: View<'_>) -> String {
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
            run.status.into_str().into(),
            units::duration(run.duration_ms),
            units::money(run.cost_usd),
            run.description.clone(),
        ]
    };
    table(view, 0, &columns, runs.iter().map(row))
}
