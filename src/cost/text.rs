//! Where the money goes, and what to change.

use super::gather::Account;
use super::overview;
use super::spend::{AgentSpend, Outlier, Spend, Totals};
use crate::output::html::stat;
use crate::output::parts;
use crate::output::table::{Column, table};
use crate::output::{BOLD, View, units};
use crate::sys::clock::Window;
use crate::sys::text::{counted, short_id, some_of};
use crate::tune::model_text::{finding, remedy, short_model};

const MOST_OUTLIERS: usize = 5;
const QUALITY: &str = "Savings are for the same tokens, and say nothing of the answers' quality.";

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum By {
    Agent,
    Part,
    Session,
    Day,
    Skill,
    Model,
    Project,
}

pub fn text(account: &Account<'_>, window: &Window, by: By, top: usize, view: View<'_>) -> String {
    let spend = &account.spend;
    let totals = &spend.totals;
    let mut out = overview::headline(account, window, view);
    out += &match by {
        By::Agent => {
            agents(spend, top, view) + &advice(account, top, view) + &outliers(&spend.outliers(), view)
        }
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

fn advice(account: &Account<'_>, top: usize, view: View<'_>) -> String {
    if account.advice.is_empty() {
        return String::new();
    }
    let mut out = format!("\n{}\n", view.paint(BOLD, "What to change:"));
    for advice in account.advice.iter().take(top) {
        out += &view.paragraph(2, &format!("{}: {}", advice.agent, finding(advice)));
        out += &view.paragraph(4, &remedy(advice, view));
    }
    let closing = format!("{QUALITY} `agentctl tune` has more, and can make the edits.");
    out + &more(account.advice.len(), top) + &view.paragraph(2, &closing)
}

fn skills(spend: &Spend<'_>, top: usize, view: View<'_>) -> String {
    let all = spend.skills();
    let row = |(name, totals): &(Option<&str>, &Totals)| {
        let known = totals.subagents.cost_usd().filter(|_| !totals.are_most_runs_unknown());
        let share = known.map_or(units::UNKNOWN.into(), |usd| units::share(usd, spend.totals.parts.total()));
        vec![
            name.unwrap_or("(no skill)").into(),
            totals.subagents.calls.to_string(),
            units::cost_of(&totals.subagents),
            share,
        ]
    };
    let columns = [
        Column::Name("runs started by"),
        Column::Right("runs"),
        Column::Right("cost"),
        Column::Right("share"),
    ];
    format!("\n{}{}", table(view, 2, &columns, all.iter().take(top).map(row)), more(all.len(), top))
}

/// The dashboard's figures.
pub fn stats(totals: &Totals) -> maud::Markup {
    let whole = totals.total_usd().map_or(units::UNKNOWN.into(), |_| total(totals));
    let remark = match share(totals) {
        Some(share) => format!("{share} of that, {} tokens", units::count(totals.subagents.tokens)),
        None if totals.subagents.calls == 0 => "no subagent ran".into(),
        None => "not known".into(),
    };
    maud::html! {
        (stat("Sessions' cost", &whole, "see agentctl cost"))
        (stat("Subagents' cost", &units::cost_of(&totals.subagents), &remark))
    }
}

/// With `+` where it leaves something out.
pub fn total(totals: &Totals) -> String {
    match totals.total_usd() {
        None => "an unknown sum".into(),
        Some(usd) => units::cost(usd, !totals.is_complete()),
    }
}

fn share(totals: &Totals) -> Option<String> {
    let whole = totals.total_usd().filter(|usd| *usd > 0.0 && !totals.are_most_runs_unknown())?;
    Some(units::share(totals.subagents.cost_usd()?, whole))
}

pub fn subagents_part(totals: &Totals) -> String {
    let runs = counted(totals.subagents.calls, "run");
    match share(totals) {
        _ if totals.subagents.calls == 0 => "No subagent ran.".into(),
        Some(share) => {
            format!("Subagents: {} of that ({share}), in {runs}.", units::cost_of(&totals.subagents))
        }
        None if totals.subagents.cost_usd().is_some() => {
            format!("Subagents: {runs}, most with no known cost.")
        }
        None => format!("Subagents: {runs}, with no known cost."),
    }
}

pub fn more(count: usize, top: usize) -> String {
    if count > top {
        format!("  and {} more; --top {count} shows them\n", count - top)
    } else {
        String::new()
    }
}

fn agents(spend: &Spend<'_>, top: usize, view: View<'_>) -> String {
    let all = spend.agents();
    if all.is_empty() {
        return String::new();
    }
    let columns = [
        Column::Name("agent"),
        Column::Right("runs"),
        Column::Right("cost"),
        Column::Right("per run"),
        Column::Text("mostly on"),
        Column::Text("if cheaper"),
    ];
    let row = |(name, agent): &(&str, &AgentSpend)| {
        let cheaper = agent.alternatives(&spend.families).into_iter().next();
        vec![
            name.to_string(),
            agent.tally.calls.to_string(),
            units::cost_of(&agent.tally),
            units::money(agent.cost_per_run_usd()),
            agent.model().map_or(units::UNKNOWN.into(), short_model),
            cheaper.map_or(String::new(), |on| format!("{} {}", on.family.name, units::money(Some(on.usd)))),
        ]
    };
    let is_partly_priced = |agent: &AgentSpend| {
        agent.tally.without_transcript + agent.tally.unpriced > 0 && agent.tally.cost_usd().is_some()
    };
    let shown = &all[..top.min(all.len())];
    let note = if shown.iter().any(|(_, agent)| is_partly_priced(agent)) {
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
    let knows_runs = whole.subagents.cost_usd().is_some();
    let mut columns =
        vec![Column::Name(title), Column::Right("cost"), Column::Right("share"), Column::Right("runs")];
    columns.extend(knows_runs.then_some(Column::Right("their cost")));
    columns.push(Column::Left("largest part"));
    let row = |(name, totals): &(&str, &Totals)| {
        let mut cells = vec![
            name.to_string(),
            totals.total_usd().map_or(units::UNKNOWN.into(), |_| total(totals)),
            totals.total_usd().map_or(units::UNKNOWN.into(), |usd| units::share(usd, whole.parts.total())),
            totals.subagents.calls.to_string(),
        ];
        cells.extend(knows_runs.then(|| units::cost_of(&totals.subagents)));
        cells.push(parts::shares(&totals.parts, 1));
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

/// What a total leaves out. `label` says how a model's id is shown.
pub fn gaps(totals: &Totals, label: impl Fn(&str) -> String) -> Option<String> {
    let runs = &totals.subagents;
    let models =
        some_of(totals.gaps.unpriced_models.union(&runs.unpriced_models).map(|model| label(model)), 3);
    let kinds = [
        (totals.gaps.unrecorded_sessions, "session", "whose own requests were never recorded"),
        (totals.gaps.partly_counted_requests, "request", "only partly counted"),
        (totals.gaps.unpriced_requests, "request", "with no price"),
        (totals.gaps.undercounted_sessions, "session", "with requests that no transcript holds"),
        (runs.without_transcript, "run", "with no transcript"),
        (runs.lower_bounds, "run", "only partly counted"),
        (runs.unpriced, "run", "with no price"),
    ];
    let mut parts = Vec::new();
    for (count, noun, why) in kinds {
        if count > 0 {
            parts.push(format!("{} {why}", counted(count, noun)));
        }
    }
    if parts.is_empty() {
        return None;
    }
    let hint =
        if models.is_empty() { models } else { format!(" `prices` in config.toml can price {models}.") };
    Some(format!("A lower bound (+): {}.{hint}", parts.join(", ")))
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
        cheaper.push(format!("{} on {}", units::money(Some(alternative.usd)), alternative.family.name));
    }
    if !cheaper.is_empty() {
        fields.push(("same tokens", cheaper.join(", ")));
    }
    if let Some(outlier) = account.spend.outliers().first() {
        let cost = units::money(Some(outlier.usd));
        fields.push((
            "costliest run",
            format!("{cost}: agentctl report {}", short_id(&outlier.run.session_id)),
        ));
    }
    for advice in &account.advice {
        fields.push(("advice", format!("It {} {}", finding(advice), remedy(advice, view))));
    }
    fields
}
