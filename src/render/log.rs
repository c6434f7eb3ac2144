//! Invocations, a line each.

use super::table::{Column, table};
use super::{View, units};
use crate::sys::clock;
use crate::usage::invocation::Invocation;

pub fn text(runs: &[Invocation], view: View<'_>) -> String {
    let columns = [
        Column::Left("time"),
        Column::Text("agent"),
        Column::Left("status"),
        Column::Right("took"),
        Column::Right("cost"),
        Column::Text("description"),
    ];
    let this_year = &clock::local_date(view.now)[..5];
    let row = |run: &Invocation| {
        let time = clock::local_minute(run.ts);
        vec![
            time.strip_prefix(this_year).unwrap_or(&time).into(),
            run.subagent_type.clone(),
            run.status.word().into(),
            units::duration(run.duration_ms),
            units::money(run.cost_usd),
            run.description.clone(),
        ]
    };
    table(view, 0, &columns, runs.iter().map(row))
}
