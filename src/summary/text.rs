//! The usage summary in its four formats. People grep the text form's fixed lines.

use super::json::{Unused, Used};
use super::overview::Overview;
use crate::history::tally::Tally;
use crate::inventory::{Definition, Scope};
use crate::output::table::{Column, natural_width, table};
use crate::output::{BOLD, DIM, View, csv, markdown, units};
use crate::sys::clock;
use crate::sys::clock::DAY;
use crate::sys::text::{counted, one_line, some_of};

/// The columns that the text has no room for are left out in this order.
const OPTIONAL_COLUMNS: [&str; 2] = ["tokens", "median"];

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
            let (columns, rows) = fitted(agent_table(overview, top, view), overview, view);
            out += &table(view, 2, &columns, rows);
            out.extend(
                key(&overview.total).map(|key| view.paint(DIM, view.paragraph(2, &key).trim_end()) + "\n"),
            );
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
        let (columns, rows) = agent_table(overview, top, view);
        blocks.push(format!("Top {top}:\n\n{}", markdown::table(&columns, rows)));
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
        "cut_off",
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
            row["cut_off"] = 0.into();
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
        let tokens = units::count(total.tokens);
        remarks.push(match total.cost_usd() {
            Some(_) => format!("cost: {} at list price, for {tokens} tokens", units::cost_of(total)),
            None => format!("tokens: {tokens}"),
        });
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
    let mut reasons = Vec::new();
    if total.lower_bounds > 0 {
        reasons.push(format!(
            "Claude Code did not record all the output of {}",
            counted(total.lower_bounds, "run")
        ));
    }
    reasons.extend(units::runs_without_transcript(total));
    if total.unpriced > 0 {
        reasons.push(units::no_price_for(&some_of(&total.unpriced_models, 3)));
    }
    units::what_is_left_out(total.cost_usd(), &reasons)
}

type Table = (Vec<Column>, Vec<Vec<String>>);

/// A column for cut-off runs, or for tool errors, is there only where some agent had any.
fn agent_table(overview: &Overview<'_>, top: usize, view: View<'_>) -> Table {
    let columns = vec![
        Column::Name("agent"),
        Column::Right("calls"),
        Column::Right("failed"),
        Column::Right("cut off"),
        Column::Right("tool err"),
        Column::Right("median"),
        Column::Right("tokens"),
        Column::Right("cost"),
        Column::Right("last use"),
    ];
    let row = |(name, tally): &(String, Tally)| {
        vec![
            name.clone(),
            tally.calls.to_string(),
            tally.own_failures().to_string(),
            tally.cut_off.to_string(),
            units::bad_tool_calls(tally),
            units::duration(tally.median_ms()),
            units::count(tally.tokens),
            units::cost_of(tally),
            units::ago(tally.last_used, view.now),
        ]
    };
    let mut table = (columns, overview.agents.iter().take(top).map(row).collect());
    for (title, count) in [("cut off", overview.total.cut_off), ("tool err", overview.total.bad_tool_calls)] {
        if count == 0 {
            remove_column(&mut table, title);
        }
    }
    table
}

/// People grep an agent's row by its name, so a name keeps its figures on its line for as long as that can be.
fn fitted(mut table: Table, overview: &Overview<'_>, view: View<'_>) -> Table {
    let has_costs = 2 * overview.total.unpriced <= overview.total.calls;
    for title in OPTIONAL_COLUMNS {
        // Without prices, the tokens are the only measure of cost.
        let title = if title == "tokens" && !has_costs { "cost" } else { title };
        if overview.sorted_by != title && natural_width(&table.0, &table.1) + 2 > view.width {
            remove_column(&mut table, title);
        }
    }
    table
}

fn remove_column((columns, rows): &mut Table, title: &str) {
    if let Some(at) = columns.iter().position(|column| column.title() == title) {
        columns.remove(at);
        for row in rows {
            row.remove(at);
        }
    }
}

fn key(total: &Tally) -> Option<String> {
    let mut parts = Vec::new();
    parts.extend((total.cut_off > 0).then_some("cut off: by a limit, the API or an exit."));
    parts.extend((total.bad_tool_calls > 0).then_some("tool err: failed or denied."));
    (!parts.is_empty()).then(|| parts.join(" "))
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
        "Unmarked agents are your own. "
    } else {
        ""
    };
    Some(format!("{unmarked}By estimate these take {cost}. `agentctl prune` says which can go."))
}
