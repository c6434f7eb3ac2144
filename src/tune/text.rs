//! `tune` in words: what earlier changes did, and then the proposals.

use serde_json::Value;

use super::check::Check;
use super::overrides::MAIN_CACHE;
use super::rank_test::{FEWEST_A_SIDE, Trend};
use super::tools::FEWEST_RUNS;
use super::{Findings, Proposal, WORTH_READING_USD};
use crate::change::key_edit::{KeyEdit, Tuning};
use crate::output::{BOLD, View, YELLOW, units};
use crate::sys::clock;
use crate::sys::text::{counted, one_line, some_of};

const MOST_PROPOSALS: usize = 5;

pub fn text(findings: &Findings, all: bool, view: View<'_>) -> String {
    let mut out = String::new();
    if !findings.applied.is_empty() {
        out += &format!("{}\n", view.paint(BOLD, "What earlier changes did"));
        for check in &findings.applied {
            out += &result(check, view);
        }
        if findings.applied.iter().any(|check| check.after.figures().runs > 0) {
            out += "  The tasks differed too, so this is evidence and not proof.\n";
        }
        out += "\n";
    }
    let count = findings.proposals.len();
    let about = format!("a bill of {} ({})", units::money(Some(findings.bill_usd)), findings.window.phrase());
    let heading = if count == 0 {
        format!("There is nothing to propose for {about}.")
    } else {
        format!("{} for {about}", counted(count, "proposal"))
    };
    out += &view.paint(BOLD, &view.paragraph(0, &heading));
    let shown = if all { count } else { count.min(MOST_PROPOSALS) };
    for proposal in &findings.proposals[..shown] {
        out += &format!(
            "\n{}",
            view.paint(
                BOLD,
                &view.paragraph(0, &format!("{}: {}", title(&proposal.edit), saving(proposal, findings)))
            )
        );
        out += &details(proposal, view);
    }
    let mut notes = Vec::new();
    notes.extend((shown < count).then(|| format!("--all lists the other {}.", count - shown)));
    notes.extend((count > 1).then(|| "The savings overlap, so do not add them up.".to_owned()));
    if !findings.waiting.is_empty() {
        let each = findings.waiting.iter().map(|(agent, more)| format!("{agent} needs {more} more"));
        notes.push(format!(
            "An agent's tools are judged after {FEWEST_RUNS} runs: {}.",
            each.take(3).collect::<Vec<_>>().join(", ")
        ));
    }
    if count == 0 && findings.waiting.is_empty() {
        notes.push(format!("A proposal needs runs on which it would have saved {}, and one of fewer tools needs {FEWEST_RUNS} runs of the agent.", units::money(Some(WORTH_READING_USD))));
    }
    if !notes.is_empty() {
        out += &format!("\n{}", view.paragraph(0, &notes.join(" ")));
    }
    if findings.proposals.iter().any(|proposal| proposal.by_hand.is_none()) {
        out += &format!("To choose among them: {}\n", view.places.command("tune --apply"));
    }
    out
}

pub fn title(edit: &KeyEdit) -> String {
    let (agent, value) = (edit.agent.as_deref().unwrap_or_default(), edit.value.as_str().unwrap_or_default());
    match edit.kind {
        Tuning::Model => format!("Run {agent} on {value}"),
        Tuning::Tools => format!("Give {agent} fewer tools"),
        Tuning::CacheTtl if edit.key == MAIN_CACHE.key => format!("Keep the main cache for {value}"),
        Tuning::CacheTtl => format!("Keep subagents' cache for {value}"),
        Tuning::CompactEarlier => "Compact earlier".into(),
    }
}

fn saving(proposal: &Proposal, findings: &Findings) -> String {
    let words = match proposal.saving_usd {
        usd if usd > 0.0 => {
            format!("saves {}, {} of the bill", units::money(Some(usd)), units::share(usd, findings.bill_usd))
        }
        _ => "the saving is not known".into(),
    };
    format!("{words} [{}]", proposal.edit.kind.into_str())
}

pub fn details(proposal: &Proposal, view: View<'_>) -> String {
    let edit = proposal.by_hand.clone().unwrap_or_else(|| format!("Sets {}.", assignment(&proposal.edit)));
    let mut more = format!("{} {}", proposal.assumes, proposal.risk);
    if !proposal.also_affects.is_empty() {
        more += &format!(" It also moves {}.", some_of(&proposal.also_affects, 3));
    }
    view.paragraph(2, &edit) + &view.paragraph(2, &more)
}

/// Such as "`model: sonnet` in ~/.claude/agents/scout.md".
pub fn assignment(edit: &KeyEdit) -> String {
    let value = match &edit.value {
        Value::Array(items) => items.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(", "),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    format!("`{}: {value}` in {}", edit.key, edit.file)
}

fn result(check: &Check, view: View<'_>) -> String {
    let noun = if check.is_of_sessions() { "session" } else { "run" };
    let effect = match check.took_effect() {
        Some(true) => "it took effect".into(),
        Some(false) => "it did not take effect; look for a setting that overrides it".into(),
        None => format!("no later {noun} shows yet whether it took effect"),
    };
    let mut out =
        view.paragraph(2, &format!("{} ({}): {effect}.", title(&check.edit), clock::local_date(check.at)));
    let (before, after) = (check.before.figures(), check.after.figures());
    if before.runs > 0 && after.runs > 0 {
        let medians = [&before, &after].map(|side| units::money(side.median_cost_usd));
        let cost =
            format!("The median {noun} went from {} to {}{}.", medians[0], medians[1], trend(check.cost()));
        let failures = format!(
            "Failures went from {} of {} to {} of {}{}.",
            before.failed,
            before.runs,
            after.failed,
            after.runs,
            trend(check.failures())
        );
        let failures = if before.failed + after.failed == 0 { "None failed.".into() } else { failures };
        out += &view.paragraph(4, &format!("{cost} {failures}"));
    }
    if before.runs < FEWEST_A_SIDE {
        out += &view.paragraph(4, &format!("There were too few {noun}s before it for a verdict."));
    } else if after.runs < FEWEST_A_SIDE {
        out += &view.paragraph(
            4,
            &format!("A verdict needs {}.", counted(FEWEST_A_SIDE - after.runs, &format!("more {noun}"))),
        );
    }
    if check.has_done_harm() {
        out += &way_back(check, view);
    }
    out
}

fn way_back(check: &Check, view: View<'_>) -> String {
    let harm = if !check.missing_tools.is_empty() {
        format!("It has since asked for {}, which it no longer has.", some_of(&check.missing_tools, 5))
    } else if check.failures() == Trend::Higher {
        "It fails more often now.".into()
    } else {
        "It costs more now.".into()
    };
    let edit = &check.edit;
    let by_hand = match edit.replaced.as_deref().map(one_line).filter(|old| !old.is_empty()) {
        Some(old) => format!("`{}` was `{old}` in {}", edit.key, edit.file),
        None => format!("{} had no `{}`", edit.file, edit.key),
    };
    let times = match check.later_changes {
        0 => "This goes back:".into(),
        later => format!("This goes back if you run it {} times, undoing later changes first:", later + 1),
    };
    let words = view.paragraph(4, &format!("{harm} Before, {by_hand}. {times}"));
    view.paint(YELLOW, &words) + &format!("    {}\n", view.places.command("restore --last"))
}

fn trend(trend: Trend) -> &'static str {
    match trend {
        Trend::Lower | Trend::Higher => ", which is more than noise",
        Trend::Unclear => ", which may be noise",
        Trend::TooFewRuns => "",
    }
}
