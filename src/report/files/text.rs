//! The report as text: brief for a terminal, whole for report.txt.

use std::collections::{BTreeMap, BTreeSet};

use super::findings::{self, counts_by_severity, headline, sentence};
use super::story::story;
use super::{Report, cost, integrity_notes, tree_name};
use crate::model::Severity;
use crate::model::invocation::Status;
use crate::output::parts;
use crate::output::table::{Column, table};
use crate::output::{BOLD, DIM, GREEN, RED, View, YELLOW, units};
use crate::report::fold;
use crate::report::fold::FindingGroup;
use crate::report::summary::{AgentRow, FindingRow, SessionSummary};
use crate::sys::text::{counted, cut, one_line, some_of};
use crate::sys::{clock, text};

/// What is lost at the end of a wrapped line.
const WRAPPING_SLACK: usize = 10;
const BRIEF_FINDINGS: usize = 7;
const BRIEF_AGENTS: usize = 8;
const MARGIN: usize = 15;

/// Fits one screen for an ordinary session. The findings of severity `info` are one line.
pub fn brief(report: &Report<'_>, view: View<'_>) -> String {
    let summary = report.summary;
    let (serious, minor): (Vec<_>, Vec<_>) = fold::by_calls(&summary.findings, report.trace)
        .into_iter()
        .partition(|group| group.first().severity > Severity::Info);
    let minor = findings::minor(minor.iter().flat_map(|group| group.findings.iter().copied()));
    let mut out = heading(report, view, clock::local_minute) + "\n";
    if serious.is_empty() {
        out += &match minor {
            Some(minor) => view.paragraph(
                0,
                &format!("Nothing serious. {}; the full report has the details.", text::capitalised(&minor)),
            ),
            None => "Nothing went wrong.\n".into(),
        };
        return out + &agents(&summary.agents, BRIEF_AGENTS, view) + &integrity(summary, view);
    }

    out += &(view.paint(BOLD, "What went wrong") + "\n");
    let mut advised = BTreeSet::new();
    for group in serious.iter().take(BRIEF_FINDINGS) {
        out += &entry(group.first(), &folded_line(group, report), view);
        for line in quote(group.first()) {
            let two_lines = cut(&line, 2 * (view.width - MARGIN) - WRAPPING_SLACK);
            out += &(view.paint(DIM, view.paragraph(MARGIN, &two_lines).trim_end()) + "\n");
        }
        if let Some(advice) = group.advice().first().filter(|advice| advised.insert(**advice)) {
            out += &view.paragraph(MARGIN, &format!("→ {advice}"));
        }
    }
    if let Some(more @ 1..) = serious.len().checked_sub(BRIEF_FINDINGS) {
        out += &format!("  and {more} more in the full report\n");
    }
    out.extend(
        minor.map(|minor| view.paragraph(2, &format!("Besides, {minor}; the full report has the details."))),
    );
    out + &agents(&summary.agents, BRIEF_AGENTS, view) + &integrity(summary, view)
}

/// The terminal has no list of events to number, so it gives the time of the first.
fn folded_line(group: &FindingGroup<'_>, report: &Report<'_>) -> String {
    let mut line = headline(group);
    if let Some(also) = group.also_in_words() {
        line += &format!("; also: {also}");
    }
    let first = group.seqs().min().map(|seq| report.trace.timeline[seq - 1].event.ts).filter(|ts| *ts > 0);
    let time = first
        .map(clock::local_minute)
        .and_then(|minute| Some(format!(" (at {})", minute.split_once(' ')?.1)));
    line + &time.unwrap_or_default()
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
    let mut out = heading(report, view, |time| clock::iso(time)[..16].replace('T', " ") + " UTC");
    out += &format!("\n{}\n", view.paint(BOLD, &format!("Findings: {}", counts_by_severity(summary))));
    for finding in &summary.findings {
        out += &entry(finding, &sentence(finding), view);
        for line in quote(finding) {
            out += &view.paragraph(MARGIN, &line);
        }
        if let Some(advice) = &finding.advice {
            let cause = finding.cause.map_or(String::new(), |cause| format!("{cause}: "));
            out += &view.paragraph(MARGIN, &format!("→ {cause}{advice}"));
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

fn heading(report: &Report<'_>, view: View<'_>, format_time: fn(clock::Millis) -> String) -> String {
    let summary = report.summary;
    let style = match &*summary.completion_status {
        "completed" => GREEN,
        "failed" => RED,
        _ => YELLOW,
    };
    let outcome = match summary.stopped_by_limit {
        Some(kind) => format!("stopped by the {}", kind.noun()),
        None if summary.completion_status == "unknown" => "its end is not recorded".into(),
        None => summary.completion_status.clone(),
    };
    let name = format!("Session {}", one_line(&summary.session_id));
    let mut out = format!("{}: {}\n", view.paint(BOLD, &name), view.paint(style, &outcome));
    let began = summary.began().map(format_time);
    let place = [summary.project.clone(), began, Some(units::duration(Some(summary.session_duration_ms)))];
    out += &view.paragraph(0, &place.into_iter().flatten().collect::<Vec<_>>().join(", "));
    out.extend(story(report, format_time).map(|story| view.paragraph(0, &story)));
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
        out += &view.paragraph(0, &format!("Spent on {}.", parts::shares(&summary.parts, 3)));
    }
    out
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
            run.status.word(run.failed, run.cut_off).into(),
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

fn integrity(summary: &SessionSummary, view: View<'_>) -> String {
    let notes = integrity_notes(summary);
    if notes.is_empty() {
        String::new()
    } else {
        format!("\n{}", view.paragraph(0, &format!("About the data: {}.", notes.join("; "))))
    }
}
