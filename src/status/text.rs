//! The first screen. The dashboard opens with the same words.

use super::Status;
use crate::cost::spend::Totals;
use crate::cost::text::total;
use crate::history::tally::Tally;
use crate::output::table::{Column, table};
use crate::output::{BOLD, DIM, View, YELLOW, units};
use crate::sys::clock;
use crate::sys::text::{counted, cut, one_line, printable, wrap};

const MOST_LINES: usize = 24;
const LONGEST_NAME: usize = 24;

/// `footer` is a last line, if there is room for it.
pub fn text(status: &Status<'_>, footer: Option<&str>, view: View<'_>) -> String {
    let mut rows = rows(status, |_| {});
    let mut footer = footer.map(|words| format!("\n{}\n", view.paint(DIM, words)));
    let opening = view.paint(BOLD, view.paragraph(0, &headline(status)).trim_end()) + "\n";
    let steps = next_steps(status, view);
    loop {
        let mut out = opening.clone();
        if !rows.is_empty() {
            out += &format!("\n{}", table(view, 2, columns(status), rows.clone()));
        }
        out += &steps;
        out += footer.as_deref().unwrap_or_default();
        if out.lines().count() <= MOST_LINES || footer.is_none() && rows.len() <= 1 {
            return out;
        }
        // The next steps matter most.
        if rows.len() > 4 || footer.take().is_none() {
            rows.pop();
        }
    }
}

pub fn headline(status: &Status<'_>) -> String {
    let Some(last_active) = status.last_active else {
        return "No Claude Code session has been found yet.".into();
    };
    let spend = &status.account.spend;
    if spend.session_count() == 0 {
        return format!(
            "No session ran in the last 7 days. The last was on {}.",
            clock::local_date(last_active)
        );
    }
    let sum = |totals: &Totals| match totals.total_usd() {
        Some(usd) if !totals.is_complete() => format!("{} or more", units::money(Some(usd))),
        _ => total(totals),
    };
    let now = format!("The last 7 days cost {} at list price", sum(&spend.totals));
    match &status.account.previous {
        Some(previous) => format!("{now}, and the 7 before {}.", sum(&previous.totals)),
        None => format!("{now}."),
    }
}

pub fn columns(status: &Status<'_>) -> &'static [Column] {
    const ALL: [Column; 5] = [
        Column::Left("subagent"),
        Column::Right("runs"),
        Column::Right("failed"),
        Column::Right("cost"),
        Column::Text("the 7 days before"),
    ];
    if status.account.previous.is_some() { &ALL } else { &ALL[..4] }
}

/// All subagents together, and then the top ones. Nothing for a week without a session.
/// `rename` may hide a name.
pub fn rows(status: &Status<'_>, mut rename: impl FnMut(&mut String)) -> Vec<Vec<String>> {
    let (spend, previous) = (&status.account.spend, status.account.previous.as_ref());
    let mut row = |name: &str, now: &Tally, before: Option<&Tally>| {
        let mut name = name.to_owned();
        rename(&mut name);
        let name = cut(&one_line(&name), LONGEST_NAME);
        let mut cells = vec![name, now.calls.to_string(), now.failed.to_string(), units::cost_of(now)];
        cells.extend(previous.map(|_| in_words(before)));
        cells
    };
    let mut rows = Vec::new();
    if spend.session_count() > 0 {
        rows.push(row("(all)", &spend.totals.subagents, previous.map(|spend| &spend.totals.subagents)));
    }
    for (name, agent) in status.top_agents() {
        let before = previous.and_then(|spend| spend.by_agent.get(name));
        rows.push(row(name, &agent.tally, before.map(|agent| &agent.tally)));
    }
    rows
}

fn in_words(tally: Option<&Tally>) -> String {
    let Some(tally) = tally.filter(|tally| tally.calls > 0) else { return "no runs".into() };
    let mut words = vec![counted(tally.calls, "run")];
    words.extend((tally.failed > 0).then(|| format!("{} failed", tally.failed)));
    words.extend(tally.cost_usd().map(|_| units::cost_of(tally)));
    words.join(", ")
}

/// They are numbered, since people grep the daily summary for lines that start with a dash.
fn next_steps(status: &Status<'_>, view: View<'_>) -> String {
    if status.next_steps().is_empty() {
        return "\nNothing needs your attention.\n".into();
    }
    let mut out = format!("\n{}\n", view.paint(BOLD, "Next steps"));
    for (at, step) in status.next_steps().iter().enumerate() {
        let number = format!("{}.", at + 1);
        // Five messages of two lines still fit the screen.
        let message = cut(&one_line(&step.message), 2 * view.width.saturating_sub(20));
        let lines = wrap(&message, &format!("  {number} "), "     ", view.width);
        let mark = if step.is_about_a_fault() { view.paint(YELLOW, &number) } else { number.clone() };
        out += &lines.replacen(&number, &mark, 1);
        out += &format!("       {}\n", printable(&step.command));
    }
    out
}
