//! The seven files of a reliability report. The same input gives the same bytes.

mod cost_charts;
pub mod data;
pub mod findings;
pub mod page;
mod story;
pub mod text;
pub mod timeline;
pub mod tree;

use std::io::Write;

use anyhow::Result;

use super::summary::{AgentRow, SessionSummary};
use super::trace::SessionTrace;
use crate::cost::totals::Unit;
use crate::output::{self, View};
use crate::sys::text::{counted, some_of};
pub use findings::sentence;

pub struct Report<'a> {
    pub trace: &'a SessionTrace,
    pub summary: &'a SessionSummary,
    pub has_content: bool,
}

type Writer = fn(&Report<'_>, View<'_>, &mut dyn Write) -> Result<()>;

pub const FILES: [(&str, Writer); 7] = [
    ("report.html", |report, view, out| Ok(out.write_all(page::page(report, view).as_bytes())?)),
    ("report.txt", |report, view, out| Ok(out.write_all(text::full(report, view).as_bytes())?)),
    ("trace.json", |report, _, out| tree::write(report, out)),
    ("trace.jsonl", |report, _, out| data::events(report.trace, out)),
    ("summary.json", |report, _, out| Ok(out.write_all(output::document(report.summary).as_bytes())?)),
    ("summary.csv", |report, _, out| data::summary_csv(report.summary, out)),
    ("eval.jsonl", |report, _, out| data::eval_cases(report, out)),
];

/// A subagent's name, marked with how deep in the tree it ran.
fn tree_name(run: &AgentRow) -> String {
    format!("{}{}", "└ ".repeat(run.depth.saturating_sub(1).min(8)), run.subagent_type)
}

/// A session's cost, with `+` where it leaves something out.
pub fn cost(summary: &SessionSummary) -> String {
    if summary.amount().usd.is_none() { "unpriced".into() } else { Unit::Dollars.cell(summary.amount()) }
}

/// What the logs lack or repeat, in words.
fn integrity_notes(summary: &SessionSummary) -> Vec<String> {
    let integrity = &summary.integrity;
    let counts = [
        (integrity.skipped_lines, "damaged line", "skipped"),
        (
            integrity.agents_without_transcript as u64,
            "subagent",
            "with no transcript, whose calls are not counted",
        ),
        (
            integrity.agents_in_own_sessions as u64,
            "teammate",
            "in a pane, whose calls are in its own session's report",
        ),
        (integrity.results_without_call, "result", "with no call"),
        (integrity.repeated_records, "record", "written twice and counted once"),
        (integrity.inherited_events, "event", "inherited from a parent and left out"),
    ];
    let mut notes = Vec::new();
    for (count, noun, what) in counts {
        if count > 0 {
            notes.push(format!("{} {what}", counted(count, noun)));
        }
    }
    if integrity.is_paid_by_its_lead {
        notes.push("this is a teammate's pane, whose cost is in the session that started it".into());
    }
    if !summary.unpriced_models.is_empty() {
        notes.push(format!("no price for {}", some_of(&summary.unpriced_models, 3)));
    }
    notes
}
