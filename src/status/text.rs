//! The first screen. The dashboard opens with the same words.

use super::{MOST_AGENTS, Standing};
use crate::cost::spend::Spend;
use crate::cost::totals::{Amount, Totals, Unit};
use crate::cost::totals::{MAIN, UNCLAIMED};
use crate::output::table::{Column, table};
use crate::output::{BOLD, DIM, View, YELLOW, units};
use crate::sys::clock;
use crate::sys::text::{counted, cut, one_line, printable, wrap};

const MOST_LINES: usize = 24;
const LONGEST_NAME: usize = 27;

/// `footer` is a last line, if there is room for it.
pub fn text(status: &Standing<'_>, footer: Option<&str>, view: View<'_>) -> String {
    let mut footer = footer.map(|words| format!("\n{}\n", view.paint(DIM, words)));
    let opening = view.paint(BOLD, view.paragraph(0, &headline(status)).trim_end()) + "\n";
    let steps = next_steps(status, view);
    let mut most_agents = MOST_AGENTS;
    loop {
        let mut out = opening.clone();
        let spenders = Spenders::new(status, most_agents, |_| {});
        if !spenders.rows.is_empty() {
            out += &format!("\n{}", table(view, 2, &spenders.columns, spenders.rows));
        }
        out += &steps;
        out += footer.as_deref().unwrap_or_default();
        if out.lines().count() <= MOST_LINES || footer.is_none() && most_agents == 0 {
            return out;
        }
        // The next steps matter most.
        if most_agents > 3 || footer.take().is_none() {
            most_agents -= 1;
        }
    }
}

pub fn headline(status: &Standing<'_>) -> String {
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
    let unit = spend.totals.unit();
    let sum = |totals: &Totals, unit: Unit| match (unit, totals.total_usd()) {
        (Unit::Dollars, Some(usd)) if !totals.is_complete() => format!("{} or more", units::money(Some(usd))),
        _ => unit.words(totals.amount()),
    };
    let now = match (unit, spend.totals.total_usd()) {
        (Unit::Dollars, None) => return "No cost was recorded for the last 7 days.".into(),
        (Unit::Dollars, _) => format!("The last 7 days cost {} at list price", sum(&spend.totals, unit)),
        (Unit::Tokens, _) => format!("The last 7 days used {}", sum(&spend.totals, unit)),
    };
    if status.account.previous.as_ref().is_some_and(|previous| previous.session_count() == 0) {
        return format!("{now}. No session ran in the 7 before.");
    }
    let before = status.account.previous.as_ref().map(|previous| &previous.totals);
    match before.filter(|totals| totals.total_usd().is_some() || totals.tokens.total() > 0) {
        Some(totals) if unit == Unit::Tokens => {
            format!("{now}, and the 7 before {}.", unit.cell(totals.amount()))
        }
        Some(totals) => format!("{now}, and the 7 before {}.", sum(totals, totals.unit())),
        None => format!("{now}."),
    }
}

/// Who spent the week's total. The rows add up to it. There are none for a week without a session.
pub struct Spenders {
    pub columns: Vec<Column>,
    pub rows: Vec<Vec<String>>,
}

/// One row's figures for one week.
#[derive(Default)]
struct Week {
    /// `None` for what is not a subagent.
    runs: Option<u64>,
    failed: u64,
    cut_off: u64,
    amount: Amount,
}

impl Week {
    fn of_agents(spend: &Spend<'_>, is_wanted: impl Fn(&str) -> bool) -> Self {
        let mut week = Self { runs: Some(0), ..Self::default() };
        for (_, agent) in spend.by_agent.iter().filter(|(name, _)| is_wanted(name)) {
            week.runs = week.runs.map(|runs| runs + agent.tally.calls);
            week.failed += agent.tally.own_failures();
            week.cut_off += agent.tally.cut_off;
            week.amount.add((&agent.tally).into());
        }
        week
    }

    fn in_words(&self, unit: Unit) -> String {
        let amount = (!self.amount.is_nothing()).then(|| unit.cell(self.amount));
        match self.runs {
            None => amount.unwrap_or(units::UNKNOWN.into()),
            Some(0) => "no runs".into(),
            Some(runs) => amount.map_or(String::new(), |amount| amount + ", ") + &counted(runs, "run"),
        }
    }
}

impl Spenders {
    /// The agents after the first `most_agents` share a row. `rename` may hide a name.
    pub fn new(status: &Standing<'_>, most_agents: usize, mut rename: impl FnMut(&mut String)) -> Self {
        let spend = &status.account.spend;
        let previous = status.account.previous.as_ref().filter(|previous| previous.session_count() > 0);
        let unit = spend.totals.unit();
        let has_runs = spend.totals.subagents.calls > 0;
        let has_cut_off = spend.totals.subagents.cut_off > 0;
        let mut columns = vec![Column::Left("who")];
        columns.extend([Column::Right("runs"), Column::Right("failed")].into_iter().filter(|_| has_runs));
        columns.extend(has_cut_off.then_some(Column::Right("cut off")));
        columns.push(Column::Right(unit.title()));
        columns.extend(previous.map(|_| Column::Text("week before")));

        let mut rows = Vec::new();
        let mut add_row = |name: String, week_in: &dyn Fn(&Spend<'_>) -> Week| {
            let now = week_in(spend);
            if now.runs.unwrap_or(0) == 0 && now.amount.is_nothing() {
                return;
            }
            let count = |count: u64| now.runs.map_or(String::new(), |_| count.to_string());
            let mut cells = vec![cut(&one_line(&name), LONGEST_NAME)];
            cells.extend([now.runs.unwrap_or(0), now.failed].map(count).into_iter().filter(|_| has_runs));
            cells.extend(has_cut_off.then(|| count(now.cut_off)));
            cells.push(unit.cell(now.amount));
            cells.extend(previous.map(|previous| week_in(previous).in_words(unit)));
            rows.push(cells);
        };
        add_row(MAIN.into(), &|spend| Week { amount: spend.totals.main, ..Week::default() });
        let top: Vec<&str> =
            status.top_agents().into_iter().take(most_agents).map(|(name, _)| name).collect();
        for agent in &top {
            let mut name = agent.to_string();
            rename(&mut name);
            add_row(name, &|spend| Week::of_agents(spend, |name| name == *agent));
        }
        let others =
            counted(spend.by_agent.len() - top.len(), if top.is_empty() { "agent" } else { "other agent" });
        add_row(format!("({others})"), &|spend| Week::of_agents(spend, |name| !top.contains(&name)));
        add_row(UNCLAIMED.into(), &|spend| Week { amount: spend.totals.unclaimed, ..Week::default() });
        Self { columns, rows }
    }
}

/// They are numbered, since people grep the daily summary for lines that start with a dash.
fn next_steps(status: &Standing<'_>, view: View<'_>) -> String {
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
    if let Some(step) = status.later_steps().first() {
        out += &format!("  After those: {}\n", printable(&step.command));
    }
    out
}
