//! `report.html`: the context and the cost first, then the findings, the timeline, the tables and the events.

use std::collections::{BTreeSet, HashMap};

use maud::{Markup, html};

use super::cost_charts;
use super::data::{EventRow, window};
use super::findings::{counts_by_severity, headline};
use super::story::story;
use super::timeline::timeline;
use super::{Report, cost, integrity_notes, tree_name};
use crate::model::Severity;
use crate::output::html::{badge, cell, number, sortable, stat, text, time_of_day};
use crate::output::{View, html, units};
use crate::report::fold;
use crate::report::fold::FindingGroup;
use crate::report::summary::SessionSummary;
use crate::report::trace::At;
use crate::sys;
use crate::sys::clock;
use crate::sys::text::{counted, last_part, short_id};

/// More rows make a browser slow, so only the events around findings are listed.
const MOST_EVENTS: usize = 4000;
const MOST_LINKS: usize = 24;
const MOST_GROUPS: usize = 100;

pub fn page(report: &Report<'_>, view: View<'_>) -> String {
    let Report { trace, summary, .. } = report;
    let groups = fold::by_calls(&summary.findings, trace);
    let listed: BTreeSet<At> = if trace.timeline.len() <= MOST_EVENTS {
        (0..trace.timeline.len()).collect()
    } else {
        let linked = groups
            .iter()
            .take(MOST_GROUPS)
            .flat_map(|group| group.seqs().take(MOST_LINKS))
            .map(|seq| seq - 1);
        let around =
            summary.findings.iter().flat_map(|finding| window(trace, finding, 12)).take(MOST_EVENTS / 2);
        linked.chain(around).collect()
    };
    let short_id = short_id(&summary.session_id);
    let header = html! {
        h1 { "Session " (text(&short_id)) " " (badge(summary.status_word())) }
        p.note {
            @if let Some(project) = &summary.project { (text(project)) " · " }
            @if let Some(began) = &summary.started_at { (began[..16].replace('T', " ")) " UTC · " }
            (text(&summary.session_id))
        }
    };
    let body = html! {
        .stats {
            (stat("Duration", &units::duration(Some(summary.session_duration_ms)), &counted(summary.turn_count, "turn")))
            (stat("Model steps", &summary.step_count.to_string(), &format!("{} retried", summary.retry_count)))
            (stat("Tool calls", &summary.tool_call_count.to_string(), &format!("{} failed, {} denied", summary.tool_failure_count, summary.tool_denied_count)))
            (stat("Cost", &cost(summary), &format!("{} tokens", units::count(Some(summary.total_tokens)))))
        }
        .pair {
            section {
                h2 { "Size of the context" }
                @if let Some(story) = story(report, |time| html::day_and_minute(time) + " UTC") { p { (story) } }
                (cost_charts::context_size(trace))
            }
            section { h2 { "What the cost was for" } (cost_charts::parts(&summary.parts)) }
        }
        section #findings {
            h2 { "Findings " span.note { (counts_by_severity(summary)) } }
            @if groups.is_empty() { p.empty { "No rule fired in this session." } }
            @for group in groups.iter().take(MOST_GROUPS) { (finding(group)) }
            @if groups.len() > MOST_GROUPS { p.note { "summary.json has the rest." } }
        }
        section { h2 { "Timeline" } (timeline(trace, &|at| listed.contains(&at))) }
        .pair { section { h2 { "Tools" } (tools(summary)) } section { h2 { "Agents" } (agents(report)) } }
        @let notes = integrity_notes(summary);
        @if !notes.is_empty() {
            section {
                h2 { "Integrity" }
                ul {
                    @for note in notes { li { (text(&note)) } }
                    @for skip in summary.integrity.skipped.iter().take(50) { li.note { (view.path(&skip.file)) ":" (skip.line) ": " (text(&skip.cause)) } }
                }
            }
        }
        section { h2 { "Events" } (events(report, &listed)) }
        footer.note { @if report.has_content { "Holds prompts, arguments and results, with known secrets masked." } @else { "Metadata only: no prompt, argument or result is in this page." } }
    };
    html::page(&format!("Session {short_id}"), header, body)
}

fn finding(group: &FindingGroup<'_>) -> Markup {
    let first = group.first();
    let cited = group.seqs().count();
    html! {
        article class={ "finding " (first.severity.into_str()) } {
            div { (badge(first.severity.into_str())) " " b { (first.title()) } " " span.note { (first.failure_type.into_str()) } }
            div { (text(&headline(group))) }
            @if let Some(quote) = &first.quote {
                @for words in [&quote.command, &quote.error].into_iter().flatten() { .detail { code { (text(words)) } } }
            }
            @for advice in group.advice().into_iter().take(3) { .detail { "→ " (text(&advice.replace('`', ""))) } }
            @if let Some(also) = group.also_in_words() { .detail { span.note { "Also on these calls: " (also) } } }
            .links {
                span.note { (if cited == 1 { "Event " } else { "Events " }) }
                @for seq in group.seqs().take(MOST_LINKS) { a href={ "#e" (seq) } { "#" (seq) } " " }
                @if cited > MOST_LINKS { span.note { "and " (cited - MOST_LINKS) " more" } }
            }
        }
    }
}

fn tools(summary: &SessionSummary) -> Markup {
    let count = |count: usize| number(Some(count as f64), &count.to_string());
    let time = |ms: u64| number(Some(ms as f64), &units::duration(Some(ms)));
    let rows = html! {
        @for tool in &summary.tools {
            tr { (cell(&tool.name)) (count(tool.calls)) (count(tool.failures)) (count(tool.denied + tool.cancelled)) (time(tool.duration_ms)) (time(tool.longest_ms)) }
        }
    };
    sortable(&["Tool", ">Calls", ">Failed", ">Stopped", ">Time", ">Longest"], rows)
}

fn agents(report: &Report<'_>) -> Markup {
    let main = &report.trace.agents[0];
    let summary = report.summary;
    let row = |name: &str,
               status: &str,
               took: Option<u64>,
               calls: Option<u64>,
               tokens: Option<u64>,
               cost: Option<f64>| {
        let count = |count: Option<u64>| number(count.map(|count| count as f64), &units::count(count));
        html! { tr { (cell(name)) td { (badge(status)) } (number(took.map(|ms| ms as f64), &units::duration(took))) (count(calls)) (count(tokens)) (number(cost, &units::money(cost))) } }
    };
    let spent = report.trace.bill.totals.main;
    let rows = html! {
        (row("main", &summary.completion_status, Some(summary.session_duration_ms), Some(main.calls.len() as u64), Some(spent.tokens), spent.usd))
        @for run in &summary.agents {
            (row(&tree_name(run), run.status.word(run.failed, run.cut_off), run.duration_ms, run.tool_calls, run.total_tokens, run.cost_usd))
        }
    };
    sortable(&["Agent", "Status", ">Took", ">Tools", ">Tokens", ">Cost"], rows)
}

fn events(report: &Report<'_>, listed: &BTreeSet<At>) -> Markup {
    let trace = report.trace;
    // Findings come worst first, and the worst colours the row.
    let mut cited: HashMap<usize, (Severity, BTreeSet<&str>)> = HashMap::new();
    for finding in &report.summary.findings {
        for seq in &finding.evidence_event_seqs {
            cited.entry(*seq).or_insert((finding.severity, BTreeSet::new())).1.insert(finding.title());
        }
    }
    let rows = html! {
        @for row in listed.iter().map(|at| EventRow::new(trace, *at)) {
            @let finding = cited.get(&row.seq);
            tr id={ "e" (row.seq) } class=[finding.map(|(severity, _)| format!("cited {}", severity.into_str()))] {
                td.number { (row.seq) }
                td { (row.ts.as_deref().and_then(clock::parse).map(time_of_day).unwrap_or_default()) }
                (cell(row.agent))
                td.what {
                    (row.kind.replace('_', " ")) " " b { (text(row.name.unwrap_or_default())) } " "
                    @if let Some(status) = row.status.filter(|status| !["success", "completed"].contains(status)) { (badge(status)) " " }
                    @if let Some(cause) = row.cause { code { (cause.to_string()) } " " }
                    span.note { (row.measure().unwrap_or_default()) }
                    @if let Some(content) = row.content { details { summary { "content" } pre { (sys::text::printable(content)) } } }
                }
                td { @if let Some((_, rules)) = finding { a href="#findings" { (rules.iter().copied().collect::<Vec<_>>().join(", ")) } } }
                td.note { (text(last_part(&row.file))) ":" (row.line) }
            }
        }
    };
    html! {
        @if listed.len() < trace.timeline.len() { p.note { (listed.len()) " of " (trace.timeline.len()) " events, those around the findings. trace.jsonl has them all." } }
        .events { (html::filterable("Filter events", &[">#", "Time", "Agent", "Event", "Findings", "Source"], rows)) }
    }
}
