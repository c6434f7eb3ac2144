//! `agentctl context`: what fills a session's context, and how much of it is unused.

use std::collections::HashSet;

use super::rows::{AGENT_LIMIT, ContextCosts, ContextWarning, Load, LoadState, Row, USUAL_SKILL_BUDGET};
use super::startup::StartupContext;
use crate::model::Kind;
use crate::output::table::{Column, table};
use crate::output::{BOLD, View, YELLOW, units};
use crate::prune::plan::{Candidate, Plan};
use crate::sys::text::{capitalised, counted, last_part, one_line, some_of};

const MOST_PLUGINS: usize = 8;
const MOST_OF_EACH_KIND: usize = 3;
const MOST_OF_ONE_KIND: usize = 20;
const NO_FILE: &str = "no file";
pub const PARTS: [Kind; 4] = [Kind::Agent, Kind::Skill, Kind::Command, Kind::Mcp];

pub struct ShownRows<'a> {
    pub costs: &'a ContextCosts<'a>,
    pub kind: Option<Kind>,
    pub all: bool,
    pub startup: &'a StartupContext,
    /// What `prune --kind` would suggest removing.
    pub plan: &'a Plan<'a>,
}

pub fn text(shown: &ShownRows<'_>, view: View<'_>) -> String {
    let costs = shown.costs;
    let is_wanted = |row: &&Row<'_>| shown.kind.is_none_or(|kind| row.id.kind == kind);
    let wanted: Vec<&Row> = costs.rows.iter().filter(is_wanted).collect();
    if wanted.is_empty() {
        let what = shown.kind.map_or("agents, skills, commands, MCP servers or plugins".into(), plural);
        let none = view.paragraph(0, &format!("No {what} were found in {}.", view.path(&view.places.claude)));
        return if shown.kind.is_none() { none + &shown.startup.text(shown.all, view) } else { none };
    }
    let session = format!("a session in {}", view.path(&costs.folder));
    let mut out = view.paint(BOLD, &view.paragraph(0, &answer(costs, shown.kind, &session)));
    for warning in costs.warnings() {
        let about =
            if matches!(warning, ContextWarning::AgentsOverLimit { .. }) { Kind::Agent } else { Kind::Skill };
        if shown.kind.is_none_or(|kind| kind.namespace() == about) {
            out += &view.paint(YELLOW, &view.paragraph(0, &self::warning(&warning)));
        }
    }
    if shown.kind.is_none() {
        out += &shown.startup.text(shown.all, view);
        out += "\n";
        out += &by_kind(costs, view);
    }
    let (plugins, parts): (Vec<&Row>, Vec<&Row>) =
        largest(&wanted, shown).into_iter().partition(|row| row.id.kind == Kind::Plugin);
    let left_out = wanted.len() - plugins.len() - parts.len();
    if !plugins.is_empty() {
        out += "\n";
        out += &plugin_table(&plugins, costs, view);
    }
    if !parts.is_empty() {
        out += "\n";
        out += &part_table(&parts, costs, view);
    }
    out += "\n";
    out += &trouble(&wanted, shown, view);
    let ratio = (costs.scale.bytes_per_token * 10.0).round() / 10.0;
    if parts.iter().any(|row| remark(row, view) == NO_FILE) {
        let words = format!(
            "`{NO_FILE}`: a session had it, but nothing here defines it, so agentctl cannot remove it."
        );
        out += &view.paragraph(0, &words);
    }
    let more = if left_out > 0 {
        format!(" --all lists {}.", counted(left_out, "more item"))
    } else {
        String::new()
    };
    out + &view.paragraph(0, &format!("Tokens are estimates, at {ratio} bytes each.{more}"))
}

pub fn plural(kind: Kind) -> String {
    format!("{}s", kind.noun())
}

pub fn answer(costs: &ContextCosts<'_>, kind: Option<Kind>, session: &str) -> String {
    let load = costs.load(kind);
    let kinds = kind.map_or("agents, skills, commands and MCP servers".into(), plural);
    let total =
        format!("{} add about {} tokens to {session}", capitalised(&kinds), units::count(Some(load.tokens)));
    let bundled = match costs.bundled_tokens(kind) {
        0 => String::new(),
        tokens => format!(" ({} are for Claude Code's own)", units::count(Some(tokens))),
    };
    let period = if costs.window.is_all() { "all history" } else { &costs.window.label };
    if costs.sessions == 0 && load.tokens == 0 {
        return format!(
            "No session in {period} recorded which {kinds} it loaded, and no file here gives their size."
        );
    }
    if costs.sessions == 0 {
        return format!(
            "{total}{bundled}. No session in {period} recorded what was listed, so the unused items and their cost are not known yet."
        );
    }
    format!(
        "{total}{bundled}. Of those, {} ({}%) had no use in {period}, and cost {} over {}.",
        units::count(Some(load.idle_tokens)),
        100 * load.idle_tokens / load.tokens.max(1),
        cost(load.idle_usd, costs),
        counted(costs.sessions, "session")
    )
}

pub fn warning(warning: &ContextWarning) -> String {
    let count = |tokens: u64| units::count(Some(tokens));
    match warning {
        ContextWarning::AgentsOverLimit { tokens } => format!(
            "Agents' descriptions take {} tokens, past Claude Code's limit of {}.",
            count(*tokens),
            count(AGENT_LIMIT)
        ),
        ContextWarning::DescriptionsDropped { skills } => format!(
            "The skill listing is over its budget: {} had no description. Removing a skill makes room for another's, and saves nothing.",
            counted(*skills, "skill")
        ),
        ContextWarning::SkillsOverUsualBudget { tokens } => format!(
            "Skills' descriptions take {} tokens. Their listing's budget is 1% of the context window, {} at 200k; past it, the least used lose their descriptions.",
            count(*tokens),
            count(USUAL_SKILL_BUDGET)
        ),
    }
}

pub fn cost(usd: f64, costs: &ContextCosts<'_>) -> String {
    if costs.sessions == 0 || costs.is_lower_bound && usd == 0.0 {
        return units::UNKNOWN.into();
    }
    units::cost(usd, costs.is_lower_bound)
}

/// The first few of each kind, without disabled, bundled or deleted items.
fn largest<'a>(rows: &[&'a Row<'a>], shown: &ShownRows<'_>) -> Vec<&'a Row<'a>> {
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

fn idle(load: Load, costs: &ContextCosts<'_>) -> String {
    units::count((costs.sessions > 0).then_some(load.idle_tokens))
}

fn by_kind(costs: &ContextCosts<'_>, view: View<'_>) -> String {
    let columns = [
        Column::Left("kind"),
        Column::Right("items"),
        Column::Right("unused"),
        Column::Right("tokens"),
        Column::Right("unused tokens"),
        Column::Right("their cost"),
    ];
    let row = |kind: Kind| {
        let load = costs.load(Some(kind));
        let is_known = kind != Kind::Mcp || costs.of_kind(kind).any(|row| row.sent.is_some());
        vec![
            plural(kind),
            load.count.to_string(),
            units::count((costs.sessions > 0).then_some(load.idle_count)),
            units::count(is_known.then_some(load.tokens)),
            idle(load, costs),
            cost(load.idle_usd, costs),
        ]
    };
    table(view, 2, &columns, PARTS.into_iter().filter(|kind| costs.of_kind(*kind).next().is_some()).map(row))
}

fn plugin_table(rows: &[&Row<'_>], costs: &ContextCosts<'_>, view: View<'_>) -> String {
    let columns = [
        Column::Name("plugin"),
        Column::Right("uses"),
        Column::Right("tokens"),
        Column::Right("unused tokens"),
        Column::Right("their cost"),
        Column::Text("verdict"),
    ];
    let cells = |row: &&Row<'_>| {
        vec![
            row.id.name.clone(),
            row.uses.to_string(),
            units::count(Some(row.context_tokens)),
            idle(row.load, costs),
            cost(row.idle_usd, costs),
            remark(row, view),
        ]
    };
    table(view, 2, &columns, rows.iter().map(cells))
}

fn part_table(rows: &[&Row<'_>], costs: &ContextCosts<'_>, view: View<'_>) -> String {
    let columns = [
        Column::Name("name"),
        Column::Left("kind"),
        Column::Right("uses"),
        Column::Right("tokens"),
        Column::Right("cost"),
        Column::Text("verdict"),
    ];
    let cells = |row: &&Row<'_>| {
        // A server's size is known only from a session that listed it.
        let is_known = row.id.kind != Kind::Mcp || row.sent.is_some() || row.state != LoadState::On;
        vec![
            row.id.name.clone(),
            row.id.kind.into_str().into(),
            row.uses.to_string(),
            units::count(is_known.then_some(row.context_tokens)),
            cost(row.carrying_usd, costs),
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
        None => NO_FILE,
    };
    match &row.idle_in[..] {
        [] => verdict.into(),
        [project] => format!("{verdict}; idle in {}", last_part(&view.path(project))),
        projects => format!("{verdict}; idle in {} projects", projects.len()),
    }
}

/// What is broken, and what to do next.
fn trouble(rows: &[&Row<'_>], shown: &ShownRows<'_>, view: View<'_>) -> String {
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
    let is_listed = |candidate: &Candidate<'_>| listed.contains(&candidate.definition().key);
    let ready = shown.plan.taken_by_yes().into_iter().filter(|candidate| is_listed(candidate)).count();
    let command =
        view.places.command(&format!("prune --kind {}", shown.kind.map_or("all", |kind| kind.into_str())));
    match (ready, shown.plan.candidates.iter().filter(|candidate| is_listed(candidate)).count()) {
        (0, 0) => {}
        (0, optional) => {
            out += &view.paragraph(
                0,
                &format!("{optional} may be unused, but only you can tell: `{command}` says why."),
            )
        }
        _ => out += &view.paragraph(0, &format!("{ready} can be removed: `{command}` has the evidence.")),
    }
    out
}
