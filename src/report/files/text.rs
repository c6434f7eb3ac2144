//! The report as text: brief for a terminal, whole for report.txt.

use std::collections::{BTreeMap, BTreeSet};

use super::findings::{headline, sentence, tally};
use super::{Report, cost, integrity_notes, tree_name};
use crate::model::Severity;
use crate::model::invocation::Status;
use crate::output::parts;
use crate::output::table::{Column, table};
use crate::output::{BOLD, DIM, GREEN, RED, View, YELLOW, units};
use crate::report::fold::FindingGroup;
use crate::report::summary::{AgentRow, FindingRow, Summary};
use crate::report::{fold, rules};
use crate::sys::text::{counted, cut, one_line, some_of};
use crate::sys::{clock, text};

/// What is lost at the end of a wrapped line.
const WRAPPING_SLACK: usize = 10;
const BRIEF_FINDINGS: usize = 7;
const BRIEF_AGENTS: usize = 8;
const MARGIN: usize = 15;

/// Fits one screen for an ordinary session.
pub fn brief(report: &Report<'_>, view: View<'_>) -> String {
    let summary = report.summary;
    let groups = fold::by_calls(&summary.findings, report.trace);
    let mut out = heading(summary, groups.len(), view, clock::local_minute);
    let mut advised = BTreeSet::new();
    for group in groups.iter().take(BRIEF_FINDINGS) {
        out += &entry(group.first(), &folded_line(group), view);
        for line in quote(group.first()) {
            let two_lines = cut(&line, 2 * (view.width - MARGIN) - WRAPPING_SLACK);
            out += &(view.paint(DIM, view.paragraph(MARGIN, &two_lines).trim_end()) + "\n");
        }
        let advice = group.causes().first().map(|(cause, _)| rules::advice(*cause));
        if let Some(advice) = advice.filter(|advice| advised.insert(*advice)) {
            out += &view.paragraph(MARGIN, &format!("→ {advice}"));
        }
    }
    if let Some(more @ 1..) = groups.len().checked_sub(BRIEF_FINDINGS) {
        out += &format!("  and {more} more in the full report\n");
    }
    out + &agents(&summary.agents, BRIEF_AGENTS, view) + &integrity(summary, view)
}

fn folded_line(group: &FindingGroup<'_>) -> String {
    let mut line = headline(group);
    if !group.also.is_empty() {
        let rules: Vec<&str> = group.also.iter().map(|rule| rule.into_str()).collect();
        line += &format!("; also {}", rules.join(", "));
    }
    let seqs: BTreeSet<usize> = group.seqs().collect();
    let cited: Vec<String> = seqs.iter().take(3).map(|seq| format!("#{seq}")).collect();
    let more = if seqs.len() > cited.len() { "…" } else { "" };
    // With no space in it, the list is never wrapped in two.
    format!("{line} [{}{more}]", cited.join(","))
}

fn quote(finding: &FindingRow) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some(quote) = &finding.quote {
        lines.extend(quote.command.as_ref().map(|command| format!("call: {command}")));
        lines.extend(quote.error.as_ref().map(|error| format!("error: {error}")));
    }
    lines
}

pub fn full(report: &Report<'_>, view: View<'_>) -> String {
    let summary = report.summary;
    let mut out = heading(summary, summary.findings.len(), view, |time| {
        clock::iso(time)[..16].replace('T', " ") + " UTC"
    });
    for finding in &summary.findings {
        out += &entry(finding, &sentence(finding), view);
        for line in quote(finding) {
            out += &view.paragraph(MARGIN, &line);
        }
        if let Some(cause) = finding.cause {
            out += &view.paragraph(MARGIN, &format!("→ {cause}: {}", rules::advice(cause)));
        }
        let mut by_file: BTreeMap<&str, Vec<String>> = BTreeMap::new();
        for place in &finding.evidence {
            by_file
                .entry(text::last_part(&place.file))
                .or_default()
                .push(format!("{} (#{})", place.line, place.seq));
        }
        for (file, lines) in by_file {
            out += &view.paragraph(MARGIN, &format!("{file} line {}", some_of(lines, 20)));
        }
    }
    out += &agents(&summary.agents, usize::MAX, view);
    out += &integrity(summary, view);
    for skip in &summary.integrity.skipped {
        out += &format!("  {}:{}: {}\n", view.path(&skip.file), skip.line, one_line(&skip.cause));
    }
    out
}

/// `entries` is how many the findings are folded into.
fn heading(
    summary: &Summary,
    entries: usize,
    view: View<'_>,
    format_time: fn(clock::Millis) -> String,
) -> String {
    let style = match &*summary.completion_status {
        "completed" => GREEN,
        "failed" => RED,
        _ => YELLOW,
    };
    let mut out = format!(
        "{}: {}\n",
        view.paint(BOLD, &format!("Session {}", one_line(&summary.session_id))),
        view.paint(style, &summary.completion_status)
    );
    let began = summary.began().map(format_time);
    let place = [summary.project.clone(), began, Some(units::duration(Some(summary.session_duration_ms)))];
    out += &view.paragraph(0, &place.into_iter().flatten().collect::<Vec<_>>().join(", "));
    let outcomes = [
        (summary.tool_failure_count, "failed"),
        (summary.tool_denied_count, "denied"),
        (summary.tool_cancelled_count, "cancelled"),
        (summary.tool_pending_count, "pending"),
    ];
    let outcomes: Vec<String> = outcomes
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, word)| format!("{count} {word}"))
        .collect();
    let calls = counted(summary.tool_call_count, "tool call")
        + &if outcomes.is_empty() { String::new() } else { format!(" ({})", outcomes.join(", ")) };
    let spent = format!("{} tokens, {}", units::count(Some(summary.total_tokens)), cost(summary));
    out += &view.paragraph(
        0,
        &format!(
            "{}, {}, {calls}, {spent}",
            counted(summary.turn_count, "turn"),
            counted(summary.step_count, "step")
        ),
    );
    if summary.parts.total() > 0.0 {
        let peak = units::count(Some(summary.peak_context_tokens));
        out += &view.paragraph(
            0,
            &format!("Spent on {}. Largest context: {peak}.", parts::shares(&summary.parts, 3)),
        );
    }
    out + &format!("\n{}\n", view.paint(BOLD, &format!("Findings: {}", tally(summary, entries))))
}

fn entry(finding: &FindingRow, words: &str, view: View<'_>) -> String {
    let style = match finding.severity {
        Severity::Error => RED,
        Severity::Warning => YELLOW,
        Severity::Info => DIM,
    };
    let word = finding.severity.into_str();
    let label = format!("  {word:8}{:5}", finding.failure_type.into_str());
    text::wrap(words, &label, &" ".repeat(MARGIN), view.width).replacen(word, &view.paint(style, word), 1)
}

/// The tree of subagents. Where it is cut, the runs that went wrong stay, with their parents.
fn agents(all: &[AgentRow], most: usize, view: View<'_>) -> String {
    if all.is_empty() {
        return String::new();
    }
    let went_wrong = |at: usize| {
        let descendants = all[at + 1..].iter().take_while(|other| other.depth > all[at].depth);
        descendants.chain([&all[at]]).any(|run| run.status != Status::Ok || run.failed)
    };
    let mut shown: Vec<usize> = (0..all.len()).collect();
    shown.sort_by_cached_key(|at| !went_wrong(*at));
    shown.truncate(most);
    shown.sort_unstable();
    let row = |at: &usize| {
        let run = &all[*at];
        let name = tree_name(run);
        vec![
            name,
            run.status.word(run.failed).into(),
            units::duration(run.duration_ms),
            units::count(run.tool_calls),
            units::count(run.total_tokens),
            units::money(run.cost_usd),
        ]
    };
    let columns = [
        Column::Text("subagent"),
        Column::Left("status"),
        Column::Right("took"),
        Column::Right("tools"),
        Column::Right("tokens"),
        Column::Right("cost"),
    ];
    let more = if all.len() > most {
        format!("  and {} more in the full report\n", all.len() - most)
    } else {
        String::new()
    };
    format!("\n{}{more}", table(view, 2, &columns, shown.iter().map(row)))
}

fn integrity(summary: &Summary, view: View<'_>) -> String {
    let notes = integrity_notes(summary);
    if notes.is_empty() {
        String::new()
    } else {
        format!("\n{}", view.paragraph(0, &format!("Integrity: {}.", notes.join("; "))))
    }
}
