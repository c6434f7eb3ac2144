//! The dashboard: where the calls and the money go, and what to prune. It holds totals only, so its
//! size does not grow with history.

use std::collections::{BTreeMap, BTreeSet};

use maud::{Markup, html};

use super::breakdown::{Breakdown, Pair};
use super::charts::Share;
use super::removed::TakenOut;
use super::{charts, removed};
use crate::cost::spend::Spend;
use crate::cost::totals::{Totals, UNKNOWN, Unit};
use crate::history::tally::Tally;
use crate::inventory::agents;
use crate::model::Severity;
use crate::output::html::{badge, cell, number, stat, text};
use crate::output::parts;
use crate::output::{View, html, units};
use crate::prune::Item;
use crate::prune::plan::{Effect, Fate, Plan};
use crate::prune::reason::Verdict;
use crate::prune::text::reasons;
use crate::report::files;
use crate::report::summary::SessionSummary;
use crate::summary::overview::Overview;
use crate::sys::clock;
use crate::sys::text::{counted, last_part, short_id};
use crate::{cost, inventory, summary};

const MOST_AGENTS: usize = 1200;
const MOST_LINES: usize = 8;
/// The view that the page opens on.
const FIRST_SHOWN: usize = 1;

pub struct Dashboard<'a> {
    /// One of each for every view.
    pub overviews: &'a [Overview<'a>],
    pub breakdowns: &'a [Breakdown],
    pub spends: &'a [Spend<'a>],
    pub opening: Markup,
    /// What a plain `prune --apply` would do.
    pub plan: &'a Plan<'a>,
    /// The review of each agent.
    pub agents: &'a [&'a Item<'a>],
    pub taken_out: &'a [TakenOut],
    /// Those with a warning or an error.
    pub sessions: &'a [SessionSummary],
    /// Numbers the projects, and leaves out every path and every text that might hold one.
    pub is_anonymous: bool,
    pub context_chart: Markup,
    /// False for the scheduled refresh, which may not open project folders.
    pub knows_projects: bool,
}

impl Dashboard<'_> {
    /// A project keeps its number all over the page.
    fn project_labels(&self) -> impl Fn(&str) -> String {
        let mut numbers: BTreeMap<&str, usize> = BTreeMap::new();
        let in_history = self
            .spends
            .iter()
            .flat_map(|spend| spend.projects())
            .map(|(name, _)| name)
            .filter(|name| *name != UNKNOWN);
        for project in in_history.chain(self.taken_out.iter().filter_map(|entry| entry.project.as_deref())) {
            let next = numbers.len() + 1;
            numbers.entry(project).or_insert(next);
        }
        move |project| match numbers.get(project) {
            Some(number) if self.is_anonymous => format!("project {number}"),
            _ => project.into(),
        }
    }

    /// A model's id may be a path, or hold a cloud account's number.
    fn model_label(&self, model: &str) -> String {
        if self.is_anonymous { last_part(model).into() } else { model.into() }
    }

    /// For a tooltip that may hold a path or a name.
    fn private(&self, words: &str) -> Option<String> {
        (!self.is_anonymous).then(|| text(words))
    }
}

pub fn page(board: &Dashboard<'_>, view: View<'_>) -> String {
    let is_empty = board.overviews.iter().all(|overview| overview.total.calls == 0)
        && board.agents.is_empty()
        && board.taken_out.is_empty()
        && board.sessions.is_empty()
        && board.spends.iter().all(|spend| spend.sessions().is_empty());
    // If the last month has no calls, open on a longer view.
    let first_shown =
        if board.overviews[FIRST_SHOWN].total.calls == 0 { board.overviews.len() - 1 } else { FIRST_SHOWN };
    // An agent keeps its colour in every view.
    let mut seen = BTreeSet::new();
    let ranked =
        board.overviews[FIRST_SHOWN..].iter().flat_map(|overview| &overview.agents).map(|(name, _)| &**name);
    let coloured: Vec<&str> = ranked.filter(|name| seen.insert(*name)).take(charts::COLOURS).collect();
    let header = html! {
        h1 { "Subagent usage" }
        p.note { "As of " (clock::local_minute(view.now)) ". Costs are at list price." }
    };
    let body = html! {
        @if is_empty {
            section {
                h2 { "Nothing to show yet" }
                p { "No transcripts or agents were found in " code { (board.private(&view.path(&view.places.claude)).unwrap_or("the Claude folder".into())) } "." }
                p { code { "agentctl install" } " records runs from now on, and " code { "agentctl --demo dashboard --open" } " shows this page on a sample." }
            }
        } @else {
            (board.opening)
            nav aria-label="Period" {
                @for (at, overview) in board.overviews.iter().enumerate() {
                    button type="button" aria-controls={ "view-" (overview.window.label) } aria-pressed=(at == first_shown) {
                        (overview.window.length.map_or("All time", |_| &overview.window.label))
                    }
                }
            }
            @for (at, (overview, breakdown)) in board.overviews.iter().zip(board.breakdowns).enumerate() {
                div id={ "view-" (overview.window.label) } hidden[at != first_shown] { (period(board, overview, breakdown, &board.spends[at], &coloured, view)) }
            }
            @if !board.taken_out.is_empty() { (removed::section(board.taken_out, board.project_labels())) }
            @if !board.knows_projects { footer.note { "The daily refresh leaves out agents defined in projects, or linked from a folder such as Documents; " code { "agentctl dashboard" } " has them." } }
        }
    };
    html::page("Subagent usage", header, body)
}

fn period(
    board: &Dashboard<'_>,
    overview: &Overview<'_>,
    breakdown: &Breakdown,
    spend: &Spend<'_>,
    coloured: &[&str],
    view: View<'_>,
) -> Markup {
    let (total, totals) = (&overview.total, &spend.totals);
    let unit = totals.unit();
    let failures = match total.cut_off {
        0 => format!("{} of calls", units::share(total.failed as f64, total.calls.max(1) as f64)),
        count => format!("and {count} cut off from outside"),
    };
    let idle_tokens = units::count(Some(overview.idle_context_tokens()));
    let ready = Effect::of_removing(&board.plan.taken_by_yes());
    let ready_remark = match board.plan.count(Fate::Left) {
        0 => "see agentctl prune".into(),
        more => format!("and {more} idle in projects or plugins"),
    };
    let each = match breakdown.days_a_period {
        1 => "per day".into(),
        7 => "per week".into(),
        days => format!("per {} weeks", days / 7),
    };
    let idle_agents = overview.unused.iter().filter(|definition| !definition.is_disabled()).count();
    let idle_remark = match idle_agents {
        0 => "defined, but not called".into(),
        _ => format!("about {idle_tokens} tokens a session"),
    };
    html! {
        .stats {
            (stat("Calls", &total.calls.to_string(), &format!("by {}", counted(overview.agents.len(), "agent"))))
            (cost::remarks::stats(totals))
            (stat("Failed runs", &total.own_failures().to_string(), &failures))
            (stat("Idle agents", &idle_agents.to_string(), &idle_remark))
            (stat("Ready to prune", &ready.archived.to_string(), &ready_remark))
            @if !board.taken_out.is_empty() { (stat("Taken out", &board.taken_out.len().to_string(), &removed::saving_everywhere(board.taken_out))) }
        }
        @if let Some(gaps) = cost::remarks::gaps(totals, |model| board.model_label(model)) { p.note { (text(&gaps)) } }
        section {
            h2 { "Whole sessions' " (unit.title()) " " (each) " " @if unit == Unit::Dollars { span.note { (parts::shares(&totals.parts, 3)) } } }
            (charts::whole_bill(breakdown, spend))
            p.note {
                code { "agentctl cost" } " says what each part is"
                @if !spend.limits_hit.is_empty() { ", and " code { "agentctl cost all --by limit" } " what used a limit up" } "."
            }
        }
        .pair {
            section { h2 { "Calls " (each) } (charts::by_agent(breakdown, coloured, |amounts| amounts.calls as f64, |calls| format!("{calls}"))) }
            section { h2 { "Subagents' " (unit.title()) " " (each) } (charts::by_agent(breakdown, coloured, |runs| unit.size(runs.amount), |size| charts::in_words(size, unit))) }
        }
        (board.context_chart)
        section { h2 { "Agents" } (agents(board, overview, breakdown, view)) }
        .pair {
            section { h2 { "Context spent on idle agents " span.note { "estimated tokens, every session" } } (idle(overview)) }
            section { h2 { "Sessions with the worst findings" } (worst_sessions(board, breakdown)) }
            section { h2 { "By project " span.note { "whole sessions" } } (split(&spend.projects(), unit, board.project_labels())) }
            section { h2 { "By model " span.note { "whole sessions" } } (split(&spend.models(), unit, |model| board.model_label(model))) }
            section { h2 { "Used together" } (pairs(&breakdown.used_together(), "+", "session", "No session used two different agents.")) }
            section { h2 { "Who calls whom" } (pairs(&breakdown.calls_between(), "→", "call", "No agent called another.")) }
        }
    }
}

fn agents(board: &Dashboard<'_>, overview: &Overview<'_>, breakdown: &Breakdown, view: View<'_>) -> Markup {
    let mut defined: BTreeMap<&str, Vec<&Item>> = BTreeMap::new();
    for item in board.agents {
        defined.entry(item.definition.name()).or_default().push(item);
    }
    let nothing = Tally::default();
    let mut listed = BTreeSet::new();
    let used = overview.agents.iter().map(|(name, tally)| (&**name, tally));
    let all: Vec<(&str, &Tally)> = used
        .chain(board.agents.iter().map(|item| (item.definition.name(), &nothing)))
        .filter(|(name, _)| listed.insert(*name))
        .collect();
    let row = |(name, tally): &(&str, &Tally)| {
        let items = defined.get(name).map_or(&[][..], Vec::as_slice);
        let last_used = items.iter().map(|item| item.evidence.last_used).fold(tally.last_used, Option::max);
        let count = |count: Option<u64>, shown: String| number(count.map(|count| count as f64), &shown);
        html! {
            tr {
                (cell(name))
                td.badges[items.len() > 1] {
                    @for item in items {
                        div title=[board.private(&format!("{}: {}", item.definition.source.scope.into_str(), reasons::reason(item, board.plan.review.limits, view)))] {
                            (badge(item.verdict().into_str()))
                            @if items.len() > 1 { " " span.note { (text(&whose(item, items, board, view))) } }
                        }
                    }
                    @if items.is_empty() { span.note { (without_a_verdict(name, board)) } }
                }
                (count(Some(tally.calls), tally.calls.to_string()))
                (number(tally.cost_usd(), &units::cost_of(tally)))
                (count(Some(tally.own_failures()), tally.own_failures().to_string()))
                (count(Some(tally.cut_off), tally.cut_off.to_string()))
                (number(tally.bad_tool_call_share(), &units::bad_tool_calls(tally)))
                (count(tally.median_ms(), units::duration(tally.median_ms())))
                (count(tally.tokens, units::count(tally.tokens)))
                (charts::trend(breakdown.by_agent.get(*name)))
                (number(last_used.map(|time| time as f64), &units::ago(last_used, view.now)))
            }
        }
    };
    let titles = [
        "Agent",
        "Verdict",
        ">Calls",
        ">Cost",
        ">Failed",
        ">Cut off",
        ">Tool errors",
        ">Median time",
        ">Tokens",
        ">Trend",
        ">Last use",
    ];
    html! {
        (html::filterable("Filter: name, verdict", &titles, html! { @for agent in all.iter().take(MOST_AGENTS) { (row(agent)) } }))
        @if all.len() > MOST_AGENTS { p.note { "The first " (MOST_AGENTS) " of " (all.len()) "." } }
        @let verdicts: BTreeMap<_, _> = board.agents.iter().map(|item| (item.verdict().into_str(), meaning(item.verdict()))).collect();
        ul.legend.note.verdicts { @for (word, meaning) in verdicts { li { (badge(word)) " " (meaning) } } }
    }
}

/// Tells apart the definitions of one name.
fn whose(item: &Item<'_>, all: &[&Item<'_>], board: &Dashboard<'_>, view: View<'_>) -> String {
    let definition = item.definition;
    let scope = definition.source.scope.into_str();
    let has_neighbour = all.iter().filter(|other| other.definition.source == definition.source).count() > 1;
    if board.is_anonymous {
        scope.into()
    } else if has_neighbour {
        view.path(definition.path())
    } else {
        summary::text::scope_note(definition, view).unwrap_or(scope.into())
    }
}

fn meaning(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Broken => "does not load",
        Verdict::Refine => "most used, worth tuning",
        Verdict::Active => "in use",
        Verdict::Hold => "not used lately",
        Verdict::Disabled => "switched off",
        Verdict::Kept => "you chose to keep it",
        Verdict::Needed => "named elsewhere",
        Verdict::TooEarly => "too new to judge",
        Verdict::Remove => "available but unused",
    }
}

fn idle(overview: &Overview<'_>) -> Markup {
    let share = |definition: &&inventory::Definition| {
        let tokens = definition.context_tokens;
        Share { label: definition.name().into(), size: tokens as f64, remark: tokens.to_string() }
    };
    charts::shares(
        overview.unused.iter().filter(|definition| !definition.is_disabled()).map(share).collect(),
        MOST_LINES,
        "No agent file went unused.",
    )
}

fn split(rows: &[(&str, &Totals)], unit: Unit, label_of: impl Fn(&str) -> String) -> Markup {
    let share = |(label, totals): &(&str, &Totals)| Share {
        label: label_of(label),
        size: unit.size(totals.amount()),
        remark: format!("{} · {}", unit.words(totals.amount()), counted(totals.subagents.calls, "call")),
    };
    charts::shares(rows.iter().map(share).collect(), MOST_LINES, "No session ran in this period.")
}

fn pairs(pairs: &[Pair<'_>], sign: &str, noun: &str, if_none: &str) -> Markup {
    let share = |(a, b, count): &Pair<'_>| Share {
        label: format!("{a} {sign} {b}"),
        size: *count as f64,
        remark: counted(*count, noun),
    };
    charts::shares(pairs.iter().map(share).collect(), MOST_LINES, if_none)
}

fn worst_sessions(board: &Dashboard<'_>, breakdown: &Breakdown) -> Markup {
    let ended = |session: &SessionSummary| session.ended().unwrap_or(0);
    let badness =
        |session: &SessionSummary| (session.count_of(Severity::Error), session.count_of(Severity::Warning));
    let mut worst: Vec<&SessionSummary> = board
        .sessions
        .iter()
        .filter(|session| ended(session) >= breakdown.from && badness(session) > (0, 0))
        .collect();
    worst.sort_by_cached_key(|session| std::cmp::Reverse((badness(session), ended(session))));
    let rows = html! {
        @for session in worst.iter().take(MOST_LINES - 2) {
            tr {
                td title=[session.project.as_deref().and_then(|project| board.private(project))] { code { (text(&short_id(&session.session_id))) } }
                td { (clock::local_date(ended(session))) }
                td.badges { (worst_rules(session, board)) }
                (number(session.amount().usd, &files::cost(session)))
            }
        }
    };
    html! {
        @if worst.is_empty() { p.empty { "No session had a warning or an error." } } @else {
            (html::sortable(&["Session", "Date", "Findings", ">Cost"], rows))
            p.note { code { "agentctl report SESSION" } " has the evidence." }
        }
    }
}

/// A badge for each rule behind a warning or an error. Findings come worst first.
fn worst_rules(session: &SessionSummary, board: &Dashboard<'_>) -> Markup {
    html! {
        @for finding in session.serious_findings() {
            span class={ "badge " (finding.severity.into_str()) } title=[board.private(&files::sentence(finding))] { (finding.title()) } " "
        }
    }
}

fn without_a_verdict(agent: &str, board: &Dashboard<'_>) -> &'static str {
    if agents::BUILT_IN.contains(&agent) {
        return "built-in";
    }
    board.taken_out.iter().find_map(|entry| entry.state_of(agent)).unwrap_or("no file")
}
