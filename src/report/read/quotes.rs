//! Captures only the content that findings quote. Masking a whole long session would keep `/observe` waiting.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::config::rule_limits::RuleLimits;
use crate::model::event::{Capture, Event, EventKind};
use crate::report::trace::{At, SessionTrace};
use crate::report::{quote, rules};
use crate::transcripts::claude::events;

/// For a Claude Code session that was read without content.
pub fn add(trace: &mut SessionTrace, limits: &RuleLimits, capture: Capture<'_>) {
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
        let Ok(found) = events::read_lines(&trace.files[file], &lines, capture) else { continue };
        let mut by_line: HashMap<u64, Vec<Event>> = HashMap::new();
        for (_, event) in found.events {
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

/// Of two events from one line.
fn is_same(a: &Event, b: &Event) -> bool {
    match (&a.kind, &b.kind) {
        (EventKind::Call { id: a, .. }, EventKind::Call { id: b, .. }) => a == b,
        (EventKind::Result { call: a, .. }, EventKind::Result { call: b, .. }) => a == b,
        (a, b) => std::mem::discriminant(a) == std::mem::discriminant(b),
    }
}
