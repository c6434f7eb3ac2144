//! One agent: what it is, how it has done, and the verdict.

use super::obstacle_text;
use super::obstacles::Obstacle;
use super::tool_calls::ToolCallCounts;
use crate::config::PruneLimits;
use crate::cost::gather::Account;
use crate::history::tally::Tally;
use crate::inventory::Definition;
use crate::inventory::agents::BUILT_IN;
use crate::model::invocation::{Invocation, Status};
use crate::model::startup::Startup;
use crate::output::{BOLD, View, units};
use crate::problems::similar::SimilarRuns;
use crate::problems::{self, AgentProblem};
use crate::prune::Item;
use crate::prune::notes::Note;
use crate::prune::text::{painted_verdict, reasons};
use crate::sys::clock;
use crate::sys::text::{counted, description_line, one_line, short_id, some_of};
use crate::tune::profile::{Profile, WEEKS, weekly_calls};
use crate::{cost, summary};

pub const MARGIN: usize = 14;

pub struct AgentDetails<'a> {
    pub name: &'a str,
    /// `None` for an agent that is known only from its runs.
    pub item: Option<&'a Item<'a>>,
    pub runs: &'a [Invocation],
    pub profile: Profile,
    pub account: Account<'a>,
    /// Of its latest run.
    pub startup: Option<Startup>,
    pub obstacles: Vec<Obstacle>,
    /// Each with its fix.
    pub problems: Vec<(AgentProblem, String)>,
    pub similar_runs: Vec<SimilarRuns>,
    pub limits: PruneLimits,
}

fn sparkline(counts: &[u64]) -> String {
    let most = counts.iter().copied().max().unwrap_or(0).max(1);
    counts
        .iter()
        .map(|count| ['·', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'][(count * 8).div_ceil(most) as usize])
        .collect()
}

pub fn counts(ranked: &[(String, u64)]) -> String {
    some_of(ranked.iter().map(|(name, count)| format!("{name} ({count})")), 10)
}

pub fn field(label: &str, text: &str, view: View<'_>) -> String {
    view.field(&format!("  {label}"), MARGIN, text)
}

pub fn text(shown: &AgentDetails<'_>, view: View<'_>) -> String {
    let mut out = view.paint(BOLD, &one_line(shown.name)) + "\n";
    for (problem, fix) in &shown.problems {
        let last = units::ago(Some(problem.last.ts), view.now);
        out += &field(
            "problem",
            &one_line(&format!("{}, the latest {last}", problems::text::summary(problem))),
            view,
        );
        out += &field("fix", &one_line(fix), view);
        out += "\n";
    }
    let definition = shown.item.map(|item| item.definition);
    let defined = match definition {
        Some(file) => format!("{} ({} scope)", view.path(file.path()), file.source.scope.into_str()),
        None if BUILT_IN.contains(&shown.name) => "built into Claude Code".into(),
        None => "in no folder that agentctl knows".into(),
    };
    out += &field("defined", &defined, view);
    if let Some(file) = definition
        && let Some(agent) = file.agent()
    {
        out += &field("says", &description_line(&agent.description, 400), view);
        out += &field("model", agent.model.as_deref().unwrap_or("inherit"), view);
        out += &field("tools", &agent.tools_text(), view);
        out += &field("context", &context(file), view);
    }
    out += "\n";
    out += &usage(shown.runs, &shown.profile, view);
    for (label, text) in cost::text::fields(&shown.account, view) {
        out += &field(label, &text, view);
    }
    if let Some(startup) = &shown.startup {
        out += &field("starts with", &first_request(startup), view);
    }
    if let Some(item) = shown.item {
        out += &verdict(item, shown.limits, view);
    }
    out + &obstacle_text::text(&shown.obstacles, MARGIN, view) + &why_not_picked(shown, view)
}

/// For an agent that is idle, or whose job other agents seem to get.
fn why_not_picked(shown: &AgentDetails<'_>, view: View<'_>) -> String {
    let Some(item) =
        shown.item.filter(|item| item.evidence.recent.calls == 0 || !shown.similar_runs.is_empty())
    else {
        return String::new();
    };
    let mut lines = Vec::new();
    if shown.obstacles.is_empty() && !item.evidence.is_unlisted {
        lines.push(match item.evidence.available.sessions {
            0 => "It loads, and is listed in sessions that start from now on.".into(),
            sessions => format!(
                "It loads and is listed, so far in {}. Claude chooses by the description.",
                counted(sessions, "session")
            ),
        });
    }
    for SimilarRuns { agent, runs, examples } in &shown.similar_runs {
        let examples: Vec<String> =
            examples.iter().map(|example| format!("\"{}\"", description_line(example, 60))).collect();
        lines.push(format!(
            "{agent} had {} that may be its job: {}.",
            counted(*runs, "run"),
            examples.join(", ")
        ));
    }
    let mut out = String::new();
    for (at, line) in lines.iter().enumerate() {
        out += &if at == 0 {
            "\n".to_owned() + &field("not picked?", line, view)
        } else {
            field("", line, view)
        };
    }
    if let Some(other) = shown.similar_runs.first() {
        let example = description_line(&other.examples[0], 60);
        let rule = format!("say in CLAUDE.md to use {} for such tasks, and not {}", shown.name, other.agent);
        let fix = match item.definition.source.plugin {
            Some(_) => format!("If those were its job, {rule}."),
            None => format!(
                "If those were its job, keep it and add to its description: \"Use proactively for tasks such as: {example}\". Or {rule}."
            ),
        };
        out += &field("fix", &fix, view);
    }
    out
}

pub fn verdict(item: &Item<'_>, limits: PruneLimits, view: View<'_>) -> String {
    let mut out = format!("\n{:MARGIN$}{}\n", "  verdict", painted_verdict(item.verdict(), view));
    out += &field("", &reasons::reason(item, limits, view), view);
    // Similar runs are shown in full further down.
    for note in item.notes.iter().filter(|note| !matches!(note, Note::SimilarRuns(_))) {
        out += &field("", &reasons::note(note, view), view);
    }
    out
}

fn first_request(startup: &Startup) -> String {
    let whole = format!("{} tokens in its latest run", units::count(Some(startup.tokens)));
    let mut parts = Vec::new();
    for part in startup.parts.iter().filter(|part| part.tokens > 0) {
        parts.push(format!("{} {}", part.name.into_str(), units::count(Some(part.tokens))));
    }
    if parts.len() > 1 { format!("{whole}: {}", parts.join(", ")) } else { whole }
}

fn context(definition: &Definition) -> String {
    if definition.is_disabled() {
        return "none while it is switched off".into();
    }
    let sessions = if definition.is_everywhere() { "every session" } else { "each session that loads it" };
    format!("an estimated {} tokens in {sessions}", definition.context_tokens)
}

fn usage(runs: &[Invocation], profile: &Profile, view: View<'_>) -> String {
    let Some(first) = runs.first() else { return field("calls", "none in history", view) };
    let tally: Tally = runs.iter().collect();
    let weeks = weekly_calls(runs, view.now);
    let last = units::ago(tally.last_used, view.now);
    let last_error = runs.iter().rfind(|run| run.failed).map(|run| {
        format!(
            "the last failure was {}: agentctl report {}",
            units::ago(Some(run.ts), view.now),
            short_id(&run.session_id)
        )
    });
    let duration = tally.median_ms().map(|median| {
        format!("median {}, p95 {}", units::duration(Some(median)), units::duration(tally.p95_ms()))
    });
    let price = tally.cost_usd().map_or(String::new(), |_| format!("{} for ", units::cost_of(&tally)));
    let cost = tally.tokens.map(|tokens| format!("{price}{} tokens", units::count(Some(tokens))));
    let fields = [
        ("calls", format!("{} since {}, the last {last}", tally.calls, clock::local_date(first.ts))),
        ("by week", format!("{} over {WEEKS} weeks; {} in the last 7d", sparkline(&weeks), weeks[WEEKS - 1])),
        ("duration", duration.unwrap_or_default()),
        ("failures", failures(runs)),
        ("", last_error.unwrap_or_default()),
        ("cost", cost.unwrap_or_default()),
        ("", summary::text::gaps(&tally).unwrap_or_default()),
        ("ran on", counts(&profile.models)),
        ("tool calls", tool_calls(&ToolCallCounts::new(runs))),
        ("tools used", counts(&profile.tools_used)),
        ("never used", profile.tools_never_used.join(", ")),
    ];
    fields.iter().filter(|(_, text)| !text.is_empty()).map(|(label, text)| field(label, text, view)).collect()
}

fn tool_calls(calls: &ToolCallCounts) -> String {
    let mut parts = Vec::new();
    if let Some(share) = calls.bad_tool_call_share.filter(|share| *share > 0.0) {
        parts.push(format!(
            "{} failed and {} denied, {:.0}% of all",
            calls.failed_tool_calls,
            calls.denied_tool_calls,
            100.0 * share
        ));
    }
    if calls.runs_without_tools > 0 {
        parts.push(format!("{} called no tool", counted(calls.runs_without_tools, "run")));
    }
    parts.join("; ")
}

fn failures(runs: &[Invocation]) -> String {
    let mut parts = Vec::new();
    let tally: Tally = runs.iter().collect();
    parts.extend((tally.own_failures() > 0).then(|| format!("{} failed", tally.own_failures())));
    parts.extend((tally.cut_off > 0).then(|| format!("{} cut off from outside", tally.cut_off)));
    for status in [Status::Cancelled, Status::Denied, Status::Unfinished] {
        let count = runs.iter().filter(|run| run.status == status && !run.failed).count();
        parts.extend((count > 0).then(|| format!("{count} {}", status.into_str())));
    }
    if parts.is_empty() { "none".into() } else { parts.join(", ") }
}
