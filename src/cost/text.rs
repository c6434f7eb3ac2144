//! Where the money goes, and what to change.

use super::agent_spend::{AgentSpend, Outlier};
use super::gather::Account;
use super::limits::LimitUse;
use super::remarks::{gaps, more};
use super::spend::Spend;
use super::totals::{Amount, Totals, Unit};
use super::{limit_text, overview};
use crate::config::families::short_model;
use crate::output::parts;
use crate::output::table::{Column, table};
use crate::output::{BOLD, View, units};
use crate::sys::clock::Window;
use crate::sys::text::short_id;
use crate::tune;
use crate::tune::model_text::{finding, remedy};
use crate::tune::models::AdviceKind;

const MOST_OUTLIERS: usize = 5;
const QUALITY: &str = "Savings are for the same tokens, and say nothing of the answers' quality.";

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum By {
    Agent,
    Part,
    Session,
    Day,
    Skill,
    Model,
    Project,
    Limit,
}

/// `limit_uses` are those of the last `top` hits, for the table of limits.
pub fn text(
    account: &Account<'_>,
    window: &Window,
    by: By,
    limit_uses: &[LimitUse<'_>],
    top: usize,
    view: View<'_>,
) -> String {
    let spend = &account.spend;
    let totals = &spend.totals;
    let mut out = overview::headline(account, window, view);
    out += &match by {
        By::Agent => {
            agents(spend, top, view)
                + &advice(account, window, top, view)
                + &outliers(&spend.outliers(), view)
        }
        By::Limit => return out + &limit_text::list(limit_uses, spend.limits_hit.len(), spend, view),
        By::Part => overview::parts_in_detail(spend, top, view),
        By::Session => {
            let table = overview::sessions(spend, top, view);
            format!("\n{table}{}  `agentctl report SESSION` shows why.\n", more(spend.sessions().len(), top))
        }
        By::Day => {
            let days = spend.days();
            let days: Vec<_> = days.iter().rev().map(|(day, totals)| (day.as_str(), *totals)).collect();
            groups("day", &days, totals, top, view)
        }
        By::Skill => skills(spend, top, view),
        By::Model => groups("model", &spend.models(), totals, top, view),
        By::Project => groups("project", &spend.projects(), totals, top, view),
    };
    if let Some(gaps) = gaps(totals, str::to_owned) {
        out += &format!("\n{}", view.paragraph(0, &gaps));
    }
    out
}

fn advice(account: &Account<'_>, window: &Window, top: usize, view: View<'_>) -> String {
    if account.advice.is_empty() {
        return String::new();
    }
    let mut out = format!("\n{}\n", view.paint(BOLD, "What to change:"));
    for advice in account.advice.iter().take(top) {
        out += &view.paragraph(2, &format!("{}: {}", advice.agent, finding(advice)));
        out += &view.paragraph(4, &remedy(advice, view));
    }
    // A window with an end of its own has no one word.
    let is_one_word = !window.label.contains(' ') && window.label != tune::default_window().label;
    let tune = if is_one_word { format!("tune {}", window.label) } else { "tune".into() };
    let closing = format!("{QUALITY} {}", check_first(&tune));
    out + &more(account.advice.len(), top) + &view.paragraph(2, &closing)
}

/// Only `tune` looks at the client, the provider and the other settings, any of which can make the advice harmful.
fn check_first(tune: &str) -> String {
    format!("Before an edit, run `agentctl {tune}`, which checks that it is safe in your setup.")
}

fn skills(spend: &Spend<'_>, top: usize, view: View<'_>) -> String {
    let all = spend.skills();
    let unit = spend.totals.unit();
    let row = |(name, totals): &(Option<&str>, &Totals)| {
        let amount = Amount::from(&totals.subagents);
        let is_known = !totals.are_most_runs_unknown(unit);
        let share = if is_known { unit.share(amount, spend.totals.amount()) } else { units::UNKNOWN.into() };
        vec![
            name.unwrap_or("(no skill)").into(),
            totals.subagents.calls.to_string(),
            unit.cell(amount),
            share,
        ]
    };
    let columns = [
        Column::Name("runs started by"),
        Column::Right("runs"),
        Column::Right(unit.title()),
        Column::Right("share"),
    ];
    format!("\n{}{}", table(view, 2, &columns, all.iter().take(top).map(row)), more(all.len(), top))
}

fn agents(spend: &Spend<'_>, top: usize, view: View<'_>) -> String {
    let all = spend.agents();
    if all.is_empty() {
        return String::new();
    }
    let unit = spend.totals.unit();
    let columns = [
        Column::Name("agent"),
        Column::Right("runs"),
        Column::Right(unit.title()),
        Column::Right("per run"),
        Column::Text("mostly on"),
        Column::Text("cheaper per run"),
    ];
    let row = |(name, agent): &(&str, &AgentSpend)| {
        let cheaper = agent.alternatives(&spend.families).into_iter().next();
        let per_run =
            Amount { usd: agent.cost_per_run_usd(), tokens: agent.tokens_per_run(), is_lower_bound: false };
        vec![
            name.to_string(),
            agent.tally.calls.to_string(),
            unit.cell((&agent.tally).into()),
            unit.cell(per_run),
            agent.model().map_or(units::UNKNOWN.into(), short_model),
            cheaper.map_or(String::new(), |on| {
                format!("{} on {}", units::money(Some(on.usd_per_run)), short_model(&on.family.newest))
            }),
        ]
    };
    let is_partly_priced = |agent: &AgentSpend| {
        agent.tally.without_transcript + agent.tally.unpriced > 0 && agent.tally.cost_usd().is_some()
    };
    let shown = &all[..top.min(all.len())];
    let note = if unit == Unit::Dollars && shown.iter().any(|(_, agent)| is_partly_priced(agent)) {
        "  \"per run\" is over the runs that have a price.\n"
    } else {
        ""
    };
    format!("\n{}{}{note}", table(view, 2, &columns, shown.iter().map(row)), more(all.len(), top))
}

fn groups(
    title: &'static str,
    all: &[(&str, &Totals)],
    whole: &Totals,
    top: usize,
    view: View<'_>,
) -> String {
    if all.is_empty() {
        return String::new();
    }
    let unit = whole.unit();
    let knows_runs = unit.size((&whole.subagents).into()) > 0.0;
    let mut columns =
        vec![Column::Name(title), Column::Right(unit.title()), Column::Right("share"), Column::Right("runs")];
    columns.extend(knows_runs.then_some(Column::Right(if unit == Unit::Dollars {
        "their cost"
    } else {
        "their tokens"
    })));
    columns.extend((unit == Unit::Dollars).then_some(Column::Left("largest part")));
    let row = |(name, totals): &(&str, &Totals)| {
        let (amount, runs) = (totals.amount(), &totals.subagents);
        let mut cells = vec![
            name.to_string(),
            unit.cell(amount),
            unit.share(amount, whole.amount()),
            runs.calls.to_string(),
        ];
        cells.extend(knows_runs.then(|| unit.cell(runs.into())));
        cells.extend((unit == Unit::Dollars).then(|| parts::shares(&totals.parts, 1)));
        cells
    };
    format!("\n{}{}", table(view, 2, &columns, all.iter().take(top).map(row)), more(all.len(), top))
}

fn outliers(all: &[Outlier<'_>], view: View<'_>) -> String {
    if all.is_empty() {
        return String::new();
    }
    let columns = [
        Column::Name("agent"),
        Column::Left("time"),
        Column::Right("cost"),
        Column::Right("median"),
        Column::Left("session"),
    ];
    let row = |outlier: &Outlier<'_>| {
        vec![
            outlier.run.subagent_type.clone(),
            units::moment(outlier.run.ts, view.now),
            units::money(Some(outlier.usd)),
            units::money(Some(outlier.median_usd)),
            short_id(&outlier.run.session_id),
        ]
    };
    format!(
        "\n{}\n{}  `agentctl report SESSION` shows what they did.\n",
        view.paint(BOLD, "Runs far above their agent's median:"),
        table(view, 2, &columns, all.iter().take(MOST_OUTLIERS).map(row))
    )
}

/// The labelled lines that `show` adds about one agent's cost.
pub fn fields(account: &Account<'_>, view: View<'_>) -> Vec<(&'static str, String)> {
    let mut fields = Vec::new();
    let agents = account.spend.agents();
    let Some((_, agent)) = agents.first().filter(|(_, agent)| agent.tally.cost_usd().is_some()) else {
        return fields;
    };
    let mean = units::money(agent.cost_per_run_usd());
    fields.push(("per run", format!("{mean}, median {}", units::money(agent.median_usd()))));
    fields.extend((agent.parts.total() > 0.0).then(|| ("spent on", parts::shares(&agent.parts, usize::MAX))));
    let mut cheaper = Vec::new();
    for alternative in agent.alternatives(&account.spend.families) {
        cheaper.push(format!(
            "{} on {}",
            units::money(Some(alternative.usd_per_run)),
            short_model(&alternative.family.newest)
        ));
    }
    if !cheaper.is_empty() {
        fields.push(("cheaper", format!("a run with the same tokens would cost {}", cheaper.join(", "))));
    }
    if let Some(outlier) = account.spend.outliers().first() {
        let cost = units::money(Some(outlier.usd));
        fields.push((
            "costliest run",
            format!("{cost}: agentctl report {}", short_id(&outlier.run.session_id)),
        ));
    }
    for advice in &account.advice {
        let mut words = format!("It {} {}", finding(advice), remedy(advice, view));
        if advice.kind == AdviceKind::InheritsModel {
            words += &format!(" {}", check_first("tune"));
        }
        fields.push(("advice", words));
    }
    fields
}
