//! Captures only the content that findings quote. Masking a whole long session would keep the user waiting.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io;

use crate::config::rule_limits::RuleLimits;
use crate::model::event::{Capture, Event, EventKind};
use crate::report::trace::{At, Harness, SessionTrace};
use crate::report::{quote, rules};
use crate::sys::jsonl::Skips;
use crate::sys::redact::Redactor;
use crate::transcripts::{claude, dsh};

/// For a session that was read without content.
pub fn add(trace: &mut SessionTrace, limits: &RuleLimits, redactor: &Redactor) {
    if redactor.withholds_free_text() {
        return;
    }
    let mut by_file: BTreeMap<usize, BTreeSet<At>> = BTreeMap::new();
    for finding in rules::run(trace, limits) {
        let quoted = quote::events_of(&finding, trace);
        for at in [quoted.call, quoted.error].into_iter().flatten() {
            by_file.entry(trace.timeline[at].event.file).or_default().insert(at);
        }
    }
    for (file, wanted) in by_file {
        let lines = wanted.iter().map(|at| trace.timeline[*at].event.line).collect();
        // A file that has just gone leaves its findings without a quote.
        let Ok(found) = read_again(trace, file, &lines, Capture(Some(redactor))) else { continue };
        let mut by_line: HashMap<u64, Vec<Event>> = HashMap::new();
        for event in found {
            by_line.entry(event.line).or_default().push(event);
        }
        for at in wanted {
            let event = &mut trace.timeline[at].event;
            let same_event =
                by_line.get(&event.line).and_then(|all| all.iter().find(|quoted| is_same(quoted, event)));
            event.content = same_event.and_then(|same_event| same_event.content.clone());
        }
    }
}

/// The events of at least these lines.
fn read_again(
    trace: &SessionTrace,
    file: usize,
    lines: &BTreeSet<u64>,
    capture: Capture<'_>,
) -> io::Result<Vec<Event>> {
    let path = &trace.files[file];
    if trace.harness == Harness::Claude {
        let found = claude::events::read_lines(path, lines, capture)?;
        return Ok(found.events.into_iter().map(|(_, event)| event).collect());
    }
    // A row of this log means something only after those before it.
    let Some(log) = dsh::Log::open(path)? else { return Ok(Vec::new()) };
    Ok(dsh::events::read(&log, file, capture, &mut Skips::default())?.events)
}

/// Of two events from one line.
fn is_same(a: &Event, b: &Event) -> bool {
    match (&a.kind, &b.kind) {
        (EventKind::Call { id: a, .. }, EventKind::Call { id: b, .. }) => a == b,
        (EventKind::Result { call: a, .. }, EventKind::Result { call: b, .. }) => a == b,
        (a, b) => std::mem::discriminant(a) == std::mem::discriminant(b),
    }
}
