//! `agentctl context`: what a session carries, and how much of it is idle.

use std::collections::HashSet;

use super::rows::{AGENT_LIMIT, ContextCosts, Load, LoadState, Row, USUAL_SKILL_BUDGET, Warning};
use crate::model::Kind;
use crate::output::table::{Column, table};
use crate::output::{BOLD, View, YELLOW, units};
use crate::prune::plan::Plan;
use crate::sys::text::{counted, last_part, one_line, some_of};

const MOST_PLUGINS: usize = 8;
const MOST_OF_EACH_KIND: usize = 3;
const MOST_OF_ONE_KIND: usize = 20;
pub const PARTS: [Kind; 4] = [Kind::Agent, Kind::Skill, Kind::Command, Kind::Mcp];

pub struct Shown<'a> {
    pub footprint: &'a ContextCosts<'a>,
    pub kind: Option<Kind>,
    pub all: bool,
    /// What `prune --kind` would offer.
    pub plan: &'a Plan<'a>,
}

pub fn text(shown: &Shown<'_>, view: View<'_>) -> String {
    let footprint = shown.footprint;
    let is_wanted = |row: &&Row<'_>| shown.kind.is_none_or(|kind| row.id.kind == kind);
    let wanted: Vec<&Row> = footprint.rows.iter().filter(is_wanted).collect();
    if wanted.is_empty() {
        let what = shown.kind.map_or("agents, skills, commands, MCP servers or plugins".into(), plural);
        return view.paragraph(0, &format!("No {what} were found in {}.", view.path(&view.places.claude)));
    }
    let session = format!("A session in {}", view.path(&footprint.folder));
    let mut out = view.paint(BOLD, &view.paragraph(0, &answer(footprint, shown.kind, &session)));
    for warning in footprint.warnings() {
        let about =
            if matches!(warning, Warning::AgentsOverLimit { .. }) { Kind::Agent } else { Kind::Skill };
        if shown.kind.is_none_or(|kind| kind.namespace() == about) {
            out += &view.paint(YELLOW, &view.paragraph(0, &self::warning(&warning)));
        }
    }
    if shown.kind.is_none() {
        out += "\n";
        out += &by_kind(footprint, view);
    }
    let (plugins, parts): (Vec<&Row>, Vec<&Row>) =
        largest(&wanted, shown).into_iter().partition(|row| row.id.kind == Kind::Plugin);
    let left_out = wanted.len() - plugins.len() - parts.len();
    if !plugins.is_empty() {
        out += "\n";
        out += &plugin_table(&plugins, footprint, view);
    }
    if !parts.is_empty() {
        out += "\n";
        out += &part_table(&parts, footprint, view);
    }
    out += "\n";
    out += &trouble(&wanted, shown, view);
    let more = if left_out > 0 { format!(" --all lists the other {left_out}.") } else { String::new() };
    out + &view.paragraph(
        0,
        &format!(
            "Tokens are estimates, at four bytes each.{more} `agentctl show NAME` says why one is not picked."
        ),
    )
}

pub fn plural(kind: Kind) -> String {
    format!("{}s", kind.noun())
}

pub fn answer(footprint: &ContextCosts<'_>, kind: Option<Kind>, session: &str) -> String {
    let load = footprint.load(kind);
    let carries = format!(
        "{session} carries about {} tokens of {}",
        units::count(Some(load.tokens)),
        kind.map_or("agents, skills, commands and MCP servers".into(), plural)
    );
    let bundled = match footprint.bundled_tokens(kind) {
        0 => String::new(),
        tokens => format!(", {} of them Claude Code's own", units::count(Some(tokens))),
    };
    let period = if footprint.window.is_all() { "all history" } else { &footprint.window.label };
    if footprint.sessions == 0 {
        return format!(
            "{carries}{bundled}. No session in {period} recorded what it was sent, so what is idle and what it costs are not known yet."
        );
    }
    format!(
        "{carries}{bundled}. {} ({}%) had no use in {period}, and cost {} over {}.",
        units::count(Some(load.idle_tokens)),
        100 * load.idle_tokens / load.tokens.max(1),
        cost(load.idle_usd, footprint),
        counted(footprint.sessions, "session")
    )
}

pub fn warning(warning: &Warning) -> String {
    let count = |tokens: u64| units::count(Some(tokens));
    match warning {
        Warning::AgentsOverLimit { tokens } => format!(
            "Agents' descriptions take {} tokens, past Claude Code's limit of {}.",
            count(*tokens),
            count(AGENT_LIMIT)
        ),
        Warning::DescriptionsDropped { skills } => format!(
            "The skill listing is over its budget: {} went out with no description. Removing a skill makes room for another's, and saves nothing.",
            counted(*skills, "skill")
        ),
        Warning::SkillsOverUsualBudget { tokens } => format!(
            "Skills' descriptions take {} tokens. Their listing's budget is 1% of the context window, {} at 200k; past it, the least used lose their descriptions.",
            count(*tokens),
            count(USUAL_SKILL_BUDGET)
        ),
    }
}

pub fn cost(usd: f64, footprint: &ContextCosts<'_>) -> String {
    if footprint.sessions == 0 || footprint.is_lower_bound && usd == 0.0 {
        return units::UNKNOWN.into();
    }
    units::cost(usd, footprint.is_lower_bound)
}

/// The first few of each kind. What is off, bundled or gone is not worth a line.
fn largest<'a>(rows: &[&'a Row<'a>], shown: &Shown<'_>) -> Vec<&'a Row<'a>> {
    let mut picked = Vec::new();
    for kind in Kind::ALL {
        let most = match (shown.kind, kind) {
            _ if shown.all => usize::MAX,
            (Some(_), _) => MOST_OF_ONE_KIND,
            (None, Kind::Plugin) => MOST_PLUGINS,
            (None, _) => MOST_OF_EACH_KIND,
        };
        let is_worth_a_line = |row: &&&Row<'_>| {
            shown.all || shown.kind.is_some() || row.state == LoadState::On && !row.is_bundled()
        };
        picked.extend(rows.iter().filter(|row| row.id.kind == kind).filter(is_worth_a_line).take(most));
    }
    picked
}

fn idle(load: Load, footprint: &ContextCosts<'_>) -> String {
    units::count((footprint.sessions > 0).then_some(load.idle_tokens))
}

fn by_kind(footprint: &ContextCosts<'_>, view: View<'_>) -> String {
    let columns = [
        Column::Left("kind"),
        Column::Right("loaded"),
        Column::Right("unused"),
        Column::Right("tokens"),
        Column::Right("idle"),
        Column::Right("idle cost"),
    ];
    let row = |kind: Kind| {
        let load = footprint.load(Some(kind));
        let is_known = kind != Kind::Mcp || footprint.of_kind(kind).any(|row| row.sent.is_some());
        vec![
            plural(kind),
            load.count.to_string(),
            units::count((footprint.sessions > 0).then_some(load.idle_count)),
            units::count(is_known.then_some(load.tokens)),
            idle(load, footprint),
            cost(load.idle_usd, footprint),
        ]
    };
    table(
        view,
        2,
        &columns,
        PARTS.into_iter().filter(|kind| footprint.of_kind(*kind).next().is_some()).map(row),
    )
}

fn plugin_table(rows: &[&Row<'_>], footprint: &ContextCosts<'_>, view: View<'_>) -> String {
    let columns = [
        Column::Name("plugin"),
        Column::Right("uses"),
        Column::Right("tokens"),
        Column::Right("idle"),
        Column::Right("idle cost"),
        Column::Text("verdict"),
    ];
    let cells = |row: &&Row<'_>| {
        vec![
            row.id.name.clone(),
            row.uses.to_string(),
            units::count(Some(row.context_tokens)),
            idle(row.load, footprint),
            cost(row.idle_usd, footprint),
            remark(row, view),
        ]
    };
    table(view, 2, &columns, rows.iter().map(cells))
}

fn part_table(rows: &[&Row<'_>], footprint: &ContextCosts<'_>, view: View<'_>) -> String {
    let columns = [
        Column::Name("name"),
        Column::Left("kind"),
        Column::Right("uses"),
        Column::Right("tokens"),
        Column::Right("cost"),
        Column::Text("verdict"),
    ];
    let cells = |row: &&Row<'_>| {
        // Only a session can tell what a server sends.
        let is_known = row.id.kind != Kind::Mcp || row.sent.is_some() || row.state != LoadState::On;
        vec![
            row.id.name.clone(),
            row.id.kind.into_str().into(),
            row.uses.to_string(),
            units::count(is_known.then_some(row.context_tokens)),
            cost(row.carrying_usd, footprint),
            remark(row, view),
        ]
    };
    table(view, 2, &columns, rows.iter().map(cells))
}

fn remark(row: &Row<'_>, view: View<'_>) -> String {
    let verdict = match row.verdict() {
        _ if row.state != LoadState::On => row.state.into_str(),
        Some(verdict) => verdict.into_str(),
        None if row.is_bundled() => "bundled",
        None => "no file",
    };
    match &row.idle_in[..] {
        [] => verdict.into(),
        [project] => format!("{verdict}; idle in {}", last_part(&view.path(project))),
        projects => format!("{verdict}; idle in {} projects", projects.len()),
    }
}

/// What is broken, and what to do next.
fn trouble(rows: &[&Row<'_>], shown: &Shown<'_>, view: View<'_>) -> String {
    let mut out = String::new();
    for (state, label) in [
        (LoadState::Broken, "Not loading"),
        (LoadState::Failing, "Failing"),
        (LoadState::Shadowed, "Shadowed"),
    ] {
        let found = rows.iter().filter(|row| row.state == state);
        let names: Vec<String> =
            found.map(|row| format!("{} {}", row.id.kind.noun(), one_line(&row.id.name))).collect();
        if !names.is_empty() {
            out += &view.paragraph(0, &format!("{label}: {}.", some_of(names, 4)));
        }
    }
    let unreadable = &shown.plan.review.unreadable;
    if !unreadable.is_empty() {
        let paths = unreadable.iter().map(|file| view.path(&file.path));
        out += &view.paragraph(0, &format!("Cannot be read: {}.", some_of(paths, 3)));
    }
    let listed: HashSet<_> =
        rows.iter().filter_map(|row| row.definition()).map(|definition| &definition.key).collect();
    let removable =
        shown.plan.candidates.iter().filter(|candidate| listed.contains(&candidate.definition().key)).count();
    if removable > 0 {
        let kind = shown.kind.map_or("all", |kind| kind.into_str());
        out += &format!("{removable} can go: `agentctl prune --kind {kind}` has the evidence.\n");
    }
    out
}
