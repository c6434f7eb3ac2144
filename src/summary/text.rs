//! The usage summary in its four formats. People grep the text form's fixed lines.

use super::json::{Unused, Used};
use super::overview::Overview;
use crate::history::tally::Tally;
use crate::inventory::{Definition, Scope};
use crate::output::table::{Column, table};
use crate::output::{BOLD, DIM, View, csv, markdown, units};
use crate::sys::clock;
use crate::sys::clock::DAY;
use crate::sys::text::{counted, one_line, some_of};

const COLUMNS: [Column; 7] = [
    Column::Name("agent"),
    Column::Right("calls"),
    Column::Right("failed"),
    Column::Right("median"),
    Column::Right("tokens"),
    Column::Right("cost"),
    Column::Right("last use"),
];

pub fn text(overviews: &[Overview<'_>], top: usize, view: View<'_>) -> String {
    let mut sections = Vec::new();
    for overview in overviews {
        let mut out = view.paint(BOLD, &format!("=== Agent usage ({}) ===", overview.window.phrase())) + "\n";
        out += &format!("{}\n", totals(overview));
        for remark in remarks(overview, view) {
            out += &view.paragraph(0, &remark);
        }
        out += &format!("\n{}\n", view.paint(BOLD, &format!("Top {top}:")));
        if overview.agents.is_empty() {
            out += "  (none)\n";
        } else {
            out += &table(view, 2, &COLUMNS, rows(overview, top, view));
        }
        out += &format!("\n{}\n", view.paint(BOLD, &unused_heading(overview)));
        for definition in unused_in_order(overview) {
            let scope = scope_note(definition, view)
                .map_or(String::new(), |note| view.paint(DIM, &format!("  ({note})")));
            out += &format!("  - {}{scope}\n", one_line(definition.name()));
        }
        if let Some(cost) = idle_cost(overview) {
            out += &view.paragraph(0, &cost);
        }
        sections.push(out);
    }
    sections.join("\n")
}

pub fn markdown(overviews: &[Overview<'_>], top: usize, view: View<'_>) -> String {
    let mut blocks = Vec::new();
    for overview in overviews {
        blocks.push(format!("## Agent usage ({})\n\n{}\n", overview.window.phrase(), totals(overview)));
        blocks.extend(remarks(overview, view).iter().map(|remark| markdown::escape(remark) + "\n"));
        blocks.push(format!("Top {top}:\n\n{}", markdown::table(&COLUMNS, rows(overview, top, view))));
        blocks.push(unused_heading(overview) + "\n");
        let mut list = String::new();
        for definition in unused_in_order(overview) {
            let scope = scope_note(definition, view).map_or(String::new(), |note| format!(" ({note})"));
            list += &format!("  - {}\n", markdown::escape(&format!("{}{scope}", definition.name())));
        }
        if !list.is_empty() {
            blocks.push(list);
        }
        blocks.extend(idle_cost(overview).map(|cost| cost + "\n"));
    }
    blocks.join("\n")
}

/// A row for each agent that ran, then one with 0 calls for each that did not.
pub fn csv(overviews: &[Overview<'_>]) -> std::io::Result<String> {
    let columns = [
        "window",
        "name",
        "calls",
        "errors",
        "median_duration_ms",
        "tokens",
        "cost_usd",
        "cost_complete",
        "last_used",
        "scope",
        "path",
        "failed",
    ];
    let mut rows = Vec::new();
    for overview in overviews {
        let first = rows.len();
        for (name, tally) in &overview.agents {
            rows.push(serde_json::to_value(Used::new(name, tally))?);
        }
        for definition in &overview.unused {
            let mut row = serde_json::to_value(Unused::new(definition))?;
            row["calls"] = 0.into();
            row["errors"] = 0.into();
            row["failed"] = 0.into();
            rows.push(row);
        }
        for row in &mut rows[first..] {
            row["window"] = overview.window.label.as_str().into();
        }
    }
    csv::text(&columns, rows)
}

fn totals(overview: &Overview<'_>) -> String {
    format!("total invocations: {}  unique types: {}", overview.total.calls, overview.agents.len())
}

fn remarks(overview: &Overview<'_>, view: View<'_>) -> Vec<String> {
    let total = &overview.total;
    let mut remarks = Vec::new();
    if total.tokens.is_some() {
        remarks.push(format!(
            "cost: {} at list price, for {} tokens",
            units::cost_of(total),
            units::count(total.tokens)
        ));
    }
    if total.running > 0 {
        remarks.push(format!("still running: {}", total.running));
    }
    remarks.extend(gaps(total));
    if let Some(first) = overview.history_starts {
        let only = if overview.window.is_all() { "" } else { "only " };
        let days = counted((view.now - first) / DAY, "day");
        remarks.push(format!("History reaches back {only}to {} ({days}).", clock::local_date(first)));
    }
    remarks
}

/// What a total leaves out.
pub fn gaps(total: &Tally) -> Option<String> {
    let unpriced =
        format!("on an unpriced model ({}; see `prices` in config.toml)", some_of(&total.unpriced_models, 3));
    let parts = [
        (total.without_transcript, "with no transcript"),
        (total.unpriced, &unpriced),
        (total.lower_bounds, "only partly counted"),
    ];
    let parts: Vec<String> = parts
        .iter()
        .filter(|(runs, _)| *runs > 0)
        .map(|(runs, why)| format!("{} {why}", counted(*runs, "run")))
        .collect();
    (!parts.is_empty()).then(|| format!("Costs leave something out (+): {}.", parts.join(", ")))
}

fn rows(overview: &Overview<'_>, top: usize, view: View<'_>) -> Vec<Vec<String>> {
    let row = |(name, tally): &(String, Tally)| {
        vec![
            name.clone(),
            tally.calls.to_string(),
            tally.failed.to_string(),
            units::duration(tally.median_ms()),
            units::count(tally.tokens),
            units::cost_of(tally),
            units::ago(tally.last_used, view.now),
        ]
    };
    overview.agents.iter().take(top).map(row).collect()
}

fn unused_heading(overview: &Overview<'_>) -> String {
    let window = if overview.window.is_all() { "all time" } else { &overview.window.label };
    format!("0-call agents (defined locally but not used in {window}): {}", overview.unused.len())
}

fn unused_in_order<'a>(overview: &Overview<'a>) -> Vec<&'a Definition> {
    let mut unused = overview.unused.clone();
    unused.sort_by_key(|definition| {
        (definition.source.scope != Scope::User, definition.source.scope, &definition.source.project)
    });
    unused
}

/// The user's own agents go unmarked, so that their lines hold the name alone.
pub fn scope_note(definition: &Definition, view: View<'_>) -> Option<String> {
    let scope = definition.source.scope.into_str();
    if definition.source.scope == Scope::User {
        None
    } else if let Some(project) = definition.source.worktree.as_ref().or(definition.source.project.as_ref()) {
        Some(format!("{scope} {}", view.path(project)))
    } else if definition.only_in.is_empty() {
        Some(scope.into())
    } else {
        Some(format!(
            "{scope}, on in {}",
            some_of(definition.only_in.iter().map(|folder| view.path(folder)), 2)
        ))
    }
}

fn idle_cost(overview: &Overview<'_>) -> Option<String> {
    let tokens = |in_project: bool| {
        let agents = overview.unused.iter().filter(|definition| definition.is_everywhere() != in_project);
        agents.map(|definition| definition.context_tokens).sum::<u64>()
    };
    let cost = match (tokens(false), tokens(true)) {
        (0, 0) => return None,
        (0, local) => format!("{} tokens of context in their projects' sessions", units::count(Some(local))),
        (all, 0) => format!("{} tokens of context in every session", units::count(Some(all))),
        (all, local) => format!(
            "{} tokens of context in every session, and {} more in their projects",
            units::count(Some(all)),
            units::count(Some(local))
        ),
    };
    let unmarked = if overview.unused.iter().any(|definition| definition.source.scope == Scope::User) {
        "Unmarked agents have user scope. "
    } else {
        ""
    };
    Some(format!("{unmarked}By estimate these take {cost}. `agentctl prune` says which can go."))
}
