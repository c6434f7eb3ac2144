//! Folds the meanings of a whole transcript into the events of a report.

use std::collections::HashSet;
use std::fs::File;
use std::io;
use std::path::Path;

use super::meaning::Meaning;
use super::record::{Record, text_of};
use super::{meaning, record};
use crate::model::Cause;
use crate::model::event::{Capture, Ending, Event, EventKind};
use crate::sys::clock::Millis;
use crate::sys::jsonl::{Damage, Skips};
use crate::sys::lines::Lines;
use crate::sys::raw::Raw;
use crate::sys::stable_hash;

#[derive(Default)]
pub struct Events {
    pub events: Vec<(Origin, Event)>,
    pub skips: Skips,
    /// Records that were written again, and read once.
    pub repeats: u64,
}

/// The record that an event came from.
#[derive(Clone, Copy, Default)]
pub struct Origin {
    pub uuid: u64,
    /// A 1.x subagent's message in the main transcript.
    pub is_sidechain: bool,
    /// It says that another session made it.
    pub is_copy: bool,
}

#[derive(Default)]
pub(super) struct Reader<'a> {
    pub found: Events,
    session: &'a str,
    capture: Capture<'a>,
    seen: HashSet<u64>,
    origin: Origin,
    ts: Millis,

    line: u64,
    /// The first event of the current line.
    line_start: usize,
    has_answered: bool,
    /// Since the last response: the event of a Stop hook's failure, and whether the stop was blocked.
    stop_failure: Option<usize>,
    stop_was_blocked: bool,
}

/// Each event's `file` is left at 0, for the caller to number.
pub fn read(path: &Path, session: &str, capture: Capture<'_>) -> io::Result<Events> {
    let mut reader = Reader::new(session, capture);
    let mut lines = Lines::new(File::open(path)?);
    while let Some(line) = lines.next()? {
        reader.start_line(line.number);
        if let Some(damage) = record::each(&line, |record| reader.take(record)) {
            reader.add_gap(path, damage);
        }
    }
    Ok(reader.found)
}

/// The events of some lines alone, by their numbers.
pub fn read_lines(
    path: &Path,
    wanted: &std::collections::BTreeSet<u64>,
    capture: Capture<'_>,
) -> io::Result<Events> {
    let mut reader = Reader { capture, ..Reader::default() };
    let mut lines = Lines::new(File::open(path)?);
    while let Some(line) = lines.next()? {
        if wanted.contains(&line.number) {
            reader.line = line.number;
            record::each(&line, |record| reader.take(record));
        }
    }
    Ok(reader.found)
}

/// Whether one of a file's first records is Claude Code's.
pub fn is_transcript(path: &Path) -> io::Result<bool> {
    let mut lines = Lines::new(File::open(path)?);
    let mut found = false;
    while let Some(line) = lines.next()?.filter(|line| !found && line.number <= 1000) {
        record::each(&line, |record| {
            let is_message = record.uuid.is_present() && record.is_message();
            found |= is_message || record.kind.is_present() && record.session_id.is_present();
        });
    }
    Ok(found)
}

impl<'a> Reader<'a> {
    pub fn new(session: &'a str, capture: Capture<'a>) -> Self {
        Self { session, capture, ..Self::default() }
    }

    pub fn start_line(&mut self, number: u64) {
        self.line = number;
        self.line_start = self.found.events.len();
    }

    fn add(&mut self, kind: EventKind, cause: Option<Cause>, content: Option<String>) {
        let event = Event { ts: self.ts, file: 0, line: self.line, kind, cause, limit: None, content };
        self.found.events.push((self.origin, event));
    }

    /// What was lost came before the line's whole records.
    pub fn add_gap(&mut self, path: &Path, damage: Damage) {
        self.found.skips.add(path, self.line, damage);
        self.origin = Origin::default();
        self.add(EventKind::Gap, None, None);
        self.found.events[self.line_start..].rotate_right(1);
        self.stop_failure = None;
    }

    pub fn take(&mut self, record: &Record<'_>) {
        if !record.is_message() && !record.kind.is("system") && !record.kind.is("attachment") {
            return;
        }
        let uuid =
            record.uuid.text().map_or_else(|| identity_without_uuid(record), |uuid| stable_hash(&*uuid));
        if !self.seen.insert(uuid) {
            self.found.repeats += 1;
            return;
        }
        let is_copy = record.copied_from().is_some_and(|session| session != self.session);
        self.origin = Origin { uuid, is_sidechain: record.is_sidechain.is_true(), is_copy };
        self.ts = record.time().unwrap_or(self.ts);
        meaning::read(record, self.ts, &mut |meaning| self.take_meaning(meaning, record));
    }

    fn take_meaning(&mut self, meaning: Meaning<'_>, record: &Record<'_>) {
        let capture = self.capture;
        let said = || capture.text(|| record.texts().collect::<Vec<_>>().join("\n"));
        match meaning {
            Meaning::Prompt { may_be_local } => self.add(EventKind::Prompt { may_be_local }, None, said()),
            Meaning::Interrupt => self.add(EventKind::TurnEnd(Ending::Cancelled), None, None),
            Meaning::ApiError { ending, cause, limit } => {
                self.add(EventKind::TurnEnd(ending), cause, said());
                if let Some((_, event)) = self.found.events.last_mut() {
                    event.limit = limit;
                }
            }
            Meaning::Retry(cause) => self.add(EventKind::Retry, cause, None),
            Meaning::Response(response) => {
                self.has_answered = true;
                self.stop_failure = None;
                self.stop_was_blocked = false;
                self.add(EventKind::Response(Box::new(response)), None, said());
            }
            Meaning::Call(call) => {
                self.add(
                    EventKind::call(call.id, call.tool, call.input),
                    None,
                    capture.arguments(call.input),
                );
            }
            Meaning::Result(result) => {
                let body = stable_hash(result.content.json());
                let kind = EventKind::Result { call: result.call, outcome: result.outcome, body };
                self.add(kind, result.cause, capture.text(|| text_of(result.content)));
            }
            Meaning::Compaction { is_automatic } => {
                self.add(EventKind::Compaction { is_automatic }, None, None)
            }
            // Several hooks can answer one stop.
            Meaning::StopBlocked if !self.stop_was_blocked => {
                self.stop_was_blocked = true;
                self.add(EventKind::StopBlocked, None, said());
            }
            Meaning::HookFailure { hook, output, cause } => {
                if hook == "Stop" {
                    self.stop_failure.get_or_insert(self.found.events.len());
                }
                self.add(EventKind::HookFailure(hook), cause, capture.text(|| text_of(output)));
            }
            // They repeat what an attachment may have said.
            Meaning::StopErrors(errors) => match self.stop_failure {
                Some(at) => self.found.events[at].1.line = self.line,
                None if self.stop_was_blocked => {}
                None => self.add(EventKind::HookFailure("Stop".into()), None, capture.text(|| errors.json())),
            },
            Meaning::ToolSetChange if self.has_answered => {
                self.add(EventKind::Change("tool set"), None, None)
            }
            _ => {}
        }
    }
}

fn identity_without_uuid(record: &Record<'_>) -> u64 {
    let message = &record.message;
    let mut parts = vec![record.kind, record.subtype, record.timestamp, message.id, message.content.text];
    for block in &message.content.blocks {
        parts.extend([block.id, block.tool_use_id, block.text, block.content]);
    }
    stable_hash(parts.into_iter().map(Raw::json).collect::<Vec<_>>().join("\0"))
}
