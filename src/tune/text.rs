//! `tune` in words: what earlier changes did, and then the proposals.

use std::collections::{BTreeMap, BTreeSet};

use super::check::EditCheck;
use super::findings::{Findings, Proposal};
use super::settings::MAIN_CACHE;
use super::significance::{FEWEST_A_SIDE, Trend};
use super::tools::FEWEST_RUNS;
use crate::change::key_edit::{KeyEdit, Tuning};
use crate::output::{BOLD, View, YELLOW, units};
use crate::sys::clock;
use crate::sys::text::{counted, one_line, some_of};

const MOST_PROPOSALS: usize = 5;

/// `is_lower_bound` is about the bill. `all` lists every proposal, and not only the largest.
pub fn text(findings: &Findings, is_lower_bound: bool, all: bool, view: View<'_>) -> String {
    let mut out = earlier_changes(&findings.applied, view);
    let count = findings.proposals.len();
    let bill = units::cost(findings.bill_usd, is_lower_bound);
    let about = format!("a bill of {bill} ({})", findings.window.phrase());
    let heading = if count == 0 {
        format!("There is nothing to propose for {about}.")
    } else {
        format!("{} for {about}", counted(count, "proposal"))
    };
    out += &view.paint(BOLD, &view.paragraph(0, &heading));
    if count == 0 {
        out += &why_there_is_none(findings, view);
    }
    let shown = if all { count } else { count.min(MOST_PROPOSALS) };
    for proposal in &findings.proposals[..shown] {
        let heading = format!("{}: {}", title(&proposal.edit), saving(proposal, findings));
        out += &format!("\n{}{}", view.paint(BOLD, &view.paragraph(0, &heading)), details(proposal, view));
    }

    let mut notes = Vec::new();
    if shown < count {
        notes.push(format!("--all lists the other {}.", count - shown));
    }
    if count > 1 {
        notes.push("The savings overlap, so do not add them up.".into());
    }
    if !findings.waiting.is_empty() {
        let each = findings.waiting.iter().take(3).map(|(agent, more)| format!("{agent} needs {more} more"));
        let agents = each.collect::<Vec<_>>().join(", ");
        notes.push(format!("An agent's tools are judged after {FEWEST_RUNS} runs: {agents}."));
    }
    if is_lower_bound {
        notes.push("+ means at least: some requests were not fully recorded, or have no price.".into());
    }
    if !notes.is_empty() {
        out += &format!("\n{}", view.paragraph(0, &notes.join(" ")));
    }
    if findings.proposals.iter().any(|proposal| proposal.by_hand.is_none()) {
        out += &format!("To choose among them: {}\n", view.places.command("tune --apply"));
    }
    out
}

fn earlier_changes(checks: &[EditCheck], view: View<'_>) -> String {
    if checks.is_empty() {
        return String::new();
    }
    let mut out = format!("{}\n", view.paint(BOLD, "What earlier changes did"));
    for check in checks {
        out += &result(check, view);
    }
    if checks.iter().any(|check| check.after.figures().runs > 0) {
        out += "  The tasks differed too, so this is evidence and not proof.\n";
    }
    out + "\n"
}

/// A paragraph for each kind of proposal, in which agents with the same reason share a sentence.
fn why_there_is_none(findings: &Findings, view: View<'_>) -> String {
    if !findings.has_activity {
        return view.paragraph(2, "No session ran in that time.");
    }
    if findings.bill_usd == 0.0 && !findings.unpriced_models.is_empty() {
        let models = some_of(&findings.unpriced_models, 3);
        let words = format!(
            "No saving can be worked out without a price for {models}. [prices] in config.toml gives one."
        );
        return view.paragraph(2, &words);
    }
    let labels = [
        (Tuning::Model, "A cheaper model"),
        (Tuning::Tools, "Fewer tools"),
        (Tuning::CacheTtl, "The cache"),
        (Tuning::CompactEarlier, "Earlier compaction"),
    ];
    let mut out = String::new();
    for (kind, label) in labels {
        let mut sentences = Vec::new();
        let mut agents_by_reason: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
        for dismissal in findings.dismissals.iter().filter(|dismissal| dismissal.kind == kind) {
            if let Some(agent) = &dismissal.agent {
                agents_by_reason.entry(&dismissal.reason).or_default().insert(agent);
            } else {
                sentences.push(dismissal.reason.clone());
            }
        }
        for (reason, agents) in agents_by_reason {
            sentences.push(format!("{} {reason}.", some_of(agents, 3)));
        }
        if !sentences.is_empty() {
            out += &view.paragraph(2, &format!("{label}: {}", sentences.join(" ")));
        }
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
            let share = units::share(usd, findings.bill_usd);
            format!("saves {}, {share} of the bill", units::cost(usd, proposal.is_lower_bound))
        }
        _ => "the saving is not known".into(),
    };
    format!("{words} [{}]", proposal.edit.kind.into_str())
}

pub fn details(proposal: &Proposal, view: View<'_>) -> String {
    let edit = proposal.by_hand.clone().unwrap_or_else(|| format!("Sets {}.", proposal.assignment()));
    let mut more = format!("{} {}", proposal.assumes, proposal.risk);
    if !proposal.also_affects.is_empty() {
        more += &format!(" It also changes {}.", some_of(&proposal.also_affects, 3));
    }
    view.paragraph(2, &edit) + &view.paragraph(2, &more)
}

/// What one earlier edit did, and how to take it back if that was harm.
fn result(check: &EditCheck, view: View<'_>) -> String {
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
        let more = counted(FEWEST_A_SIDE - after.runs, &format!("more {noun}"));
        out += &view.paragraph(4, &format!("A verdict needs {more}."));
    }
    if check.has_done_harm() {
        out += &way_back(check, view);
    }
    out
}

fn way_back(check: &EditCheck, view: View<'_>) -> String {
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
        Trend::Lower | Trend::Higher => ", which is unlikely to be chance",
        Trend::Unclear => ", which may be chance",
        Trend::TooFewRuns => "",
    }
}
