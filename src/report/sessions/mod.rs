//! The list of sessions, and what fails most across them.

pub mod json;

use std::collections::{BTreeMap, HashMap};

use super::ranking;
use super::summary::{FindingRow, SessionSummary};
use crate::cost::totals::Unit;
use crate::model::Severity;
use crate::output::table::{Column, table};
use crate::output::{BOLD, DIM, View, units};
use crate::sys::clock::Window;
use crate::sys::text::{counted, cut, last_part, one_line, short_id};

const MOST_RANKED: usize = 5;

pub struct List<'a> {
    pub all: &'a [SessionSummary],
    pub shown: &'a [SessionSummary],
    /// What the shown ones are, such as "newest".
    pub pick: &'static str,
    /// By session id. Titles are content, so no file gets them.
    pub titles: HashMap<&'a str, String>,
    pub window: &'a Window,
}

pub fn text(list: &List<'_>, view: View<'_>) -> String {
    let mut heading = format!("{} ({})", counted(list.all.len(), "session"), list.window.phrase());
    if list.shown.len() < list.all.len() {
        heading += &format!(", the {} {} shown", list.pick, list.shown.len());
    }
    let mut out = view.paint(BOLD, &heading) + "\n";
    if list.all.is_empty() {
        return out;
    }
    let unit = ranking::unit(list.all);
    out += &sessions(list, unit, view);
    out += &format!(
        "  Total of {}: {}\n",
        counted(list.all.len(), "session"),
        unit.words(ranking::total(list.all))
    );
    out +=
        &ranked("What goes wrong most:", ["what", "sessions", "findings"], serious_findings(list.all), view);
    let mut rows = Vec::new();
    for count in ranking::tools_by_failures(list.all) {
        rows.push(vec![count.name.into(), count.failures.to_string(), count.calls.to_string()]);
    }
    out += &ranked("Tools that fail most:", ["tool", "failures", "calls"], rows, view);
    out + "\n`agentctl report SESSION` has the evidence.\n"
}

/// The warnings and errors by title, those in the most sessions first. Failed calls have a table of their own.
fn serious_findings(all: &[SessionSummary]) -> Vec<Vec<String>> {
    let mut counts: BTreeMap<&str, (usize, usize)> = BTreeMap::new();
    for session in all {
        for first in session.serious_findings() {
            let is_alike =
                |other: &&FindingRow| other.severity > Severity::Info && other.title() == first.title();
            let (sessions, times) = counts.entry(first.title()).or_default();
            *sessions += 1;
            *times += session.findings.iter().filter(is_alike).count();
        }
    }
    let mut ranked: Vec<_> = counts.into_iter().collect();
    ranked.sort_by_key(|(_, counts)| std::cmp::Reverse(*counts));
    ranked
        .into_iter()
        .map(|(title, (sessions, times))| vec![title.into(), sessions.to_string(), times.to_string()])
        .collect()
}

fn sessions(list: &List<'_>, unit: Unit, view: View<'_>) -> String {
    let columns = [
        Column::Left("session"),
        Column::Left("last active"),
        Column::Text("project"),
        Column::Left("status"),
        Column::Right(unit.title()),
        Column::Text("findings"),
    ];
    let table = table(view, 2, &columns, list.shown.iter().map(|session| row(session, unit, view)));
    // A title goes under its row, since 80 columns leave no room beside it.
    let lines: Vec<&str> = table.lines().collect();
    let (header, rows) = lines.split_at(lines.len() - list.shown.len());
    let mut out = header.join("\n") + "\n";
    for (row, session) in rows.iter().zip(list.shown) {
        out += &format!("{row}\n");
        if let Some(title) = list.titles.get(session.session_id.as_str()) {
            let title = cut(&one_line(title), view.width - 12);
            out += &format!("{:12}{}\n", "", view.paint(DIM, &title));
        }
    }
    out
}

fn ranked(heading: &str, titles: [&'static str; 3], rows: Vec<Vec<String>>, view: View<'_>) -> String {
    if rows.is_empty() {
        return String::new();
    }
    let columns = [Column::Name(titles[0]), Column::Right(titles[1]), Column::Right(titles[2])];
    format!(
        "\n{}\n{}",
        view.paint(BOLD, heading),
        table(view, 2, &columns, rows.into_iter().take(MOST_RANKED))
    )
}

fn row(session: &SessionSummary, unit: Unit, view: View<'_>) -> Vec<String> {
    let serious: Vec<String> =
        session.serious_findings().map(|finding| finding.title().to_lowercase()).collect();
    // Only the worst fits into 80 columns.
    let findings = match &serious[..] {
        _ if session.integrity.expired_unsummarised => "(expired)".into(),
        [] => String::new(),
        [only] => only.clone(),
        [worst, others @ ..] => format!("{worst} +{}", others.len()),
    };
    vec![
        short_id(&session.session_id),
        session.ended().map_or(units::UNKNOWN.into(), |time| units::moment(time, view.now)),
        session.project.as_deref().map_or(units::UNKNOWN, last_part).into(),
        session.status_word().into(),
        unit.cell(session.amount()),
        findings,
    ]
}
