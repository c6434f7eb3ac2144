//! Reads what is new in one transcript.

use std::collections::{BTreeSet, HashSet};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;

use super::collect::Collector;
pub use super::collect::{Collected, Memory};
use super::discover::{FileKind, Transcript};
use super::events::Events;
use super::{discover, events, record, sidecars};
use crate::sys::clock::Millis;
use crate::sys::files::Stamp;
use crate::sys::jsonl::{Damage, Skips};
use crate::sys::lines::{Line, Lines, Position};
use crate::sys::{files, stable_hash};

/// Raise this when a record comes to mean something else. Every transcript is then read again, and
/// what is found replaces what older parsers made of the same records.
pub const PARSER_VERSION: u32 = 4;

/// A result can be written just before its call, and so before the place where a read resumes.
const LOOK_BACK: u64 = 16 << 20;

/// How far a file has been read.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Cursor {
    pub stamp: Stamp,
    pub position: Position,
    /// A hash of the file's first bytes and of those before `position`.
    pub check: u64,
    pub memory: Memory,
}

pub enum ReadFrom {
    /// Where the last read stopped, if the file has only grown since.
    After(Cursor),
    Beginning,
    /// From the beginning, keeping the events too, so that a report need not read the file again.
    WithEvents,
    /// From the beginning, to replace what is stored about the records that are still there.
    Correction,
}

#[derive(Default)]
pub struct Scan {
    pub found: Collected,
    pub cursor: Cursor,
    pub skips: Skips,
    pub bytes: u64,
    pub is_from_beginning: bool,
    /// It stopped at its limit, with more to read.
    pub is_partial: bool,
    /// For a correction, the time of every record.
    pub corrected_times: HashSet<Millis>,
    pub events: Option<Events>,
}

struct Scanner<'a> {
    transcript: &'a Transcript,
    collector: Collector,
    events: Option<events::Reader<'a>>,
    scan: Scan,
    is_correction: bool,
}

/// Reads about `limit` bytes at most.
pub fn scan(transcript: &Transcript, start: ReadFrom, limit: u64) -> io::Result<Scan> {
    if transcript.kind == FileKind::Meta {
        return scan_meta(transcript);
    }
    let mut file = File::open(&transcript.path)?;
    let mut stamp = Stamp::from(&file.metadata()?);
    let is_correction = matches!(start, ReadFrom::Correction);
    let session = transcript.session.as_deref().unwrap_or_default();
    let events =
        matches!(start, ReadFrom::WithEvents).then(|| events::Reader::new(session, Default::default()));
    let Cursor { position: from, memory, .. } = match start {
        ReadFrom::After(cursor) if can_resume(transcript, &file, stamp, &cursor) => cursor,
        _ => Cursor::default(),
    };
    let mut scanner = Scanner {
        transcript,
        collector: Collector::new(transcript.kind != FileKind::Main, memory),
        scan: Scan { is_from_beginning: from.offset == 0, ..Scan::default() },
        events,
        is_correction,
    };
    scanner.collector.found.facts.in_workflow = transcript.kind == FileKind::WorkflowAgent;

    file.seek(SeekFrom::Start(from.offset))?;
    let length = stamp.size - from.offset;
    let mut lines = Lines::resuming((&file).take(length), from, length);
    while let Some(line) = lines.next()? {
        let has_message = scanner.take(&line);
        // A message with a spoiled time borrows one from the lines before it.
        if has_message && scanner.collector.found.span.newest.is_none() && from.offset > 0 {
            return scan(transcript, ReadFrom::Beginning, u64::MAX);
        }
        let reached = lines.position().offset;
        let can_stop = !is_correction && is_resumable(transcript, &scanner.collector.memory);
        if can_stop && reached - from.offset >= limit && reached < stamp.size {
            stamp = Stamp { size: reached, modified_ns: 0 };
            scanner.scan.is_partial = true;
            break;
        }
    }
    let position = lines.position();
    drop(lines);
    scanner.take_early_results(&file, from.offset..stamp.size)?;

    let (mut found, memory) = scanner.collector.finish();
    found.session = transcript.session.clone().or(found.session);
    let cursor = Cursor { stamp, position, check: content_check(&file, position.offset)?, memory };
    let events = scanner.events.map(|reader| reader.found);
    Ok(Scan { found, cursor, events, bytes: stamp.size - from.offset, ..scanner.scan })
}

/// The version of Claude Code in the newest transcript that names one.
pub fn newest_client(projects: &std::path::Path) -> Option<String> {
    let mut mains = discover::everything(&[projects.into()]).transcripts;
    mains.retain(|file| file.kind == FileKind::Main);
    mains.sort_by_key(|file| file.stamp.modified_ns);
    mains.iter().rev().find_map(|file| scan(file, ReadFrom::Beginning, u64::MAX).ok()?.found.span.version)
}

/// An opening is read in one piece, so that a session's first time is that of its first record.
fn is_resumable(transcript: &Transcript, memory: &Memory) -> bool {
    memory.past_opening || transcript.kind != FileKind::Main
}

fn can_resume(transcript: &Transcript, file: &File, stamp: Stamp, cursor: &Cursor) -> bool {
    is_resumable(transcript, &cursor.memory)
        && stamp.size > cursor.stamp.size
        && content_check(file, cursor.position.offset).is_ok_and(|now| now == cursor.check)
}

impl Scanner<'_> {
    /// Says whether the line held a message.
    fn take(&mut self, line: &Line<'_>) -> bool {
        let collector = &mut self.collector;
        let mut has_message = false;
        if let Some(reader) = &mut self.events {
            reader.start_line(line.number);
        }
        let damage = if self.transcript.kind == FileKind::Journal {
            sidecars::journal_line(line, &mut collector.found.facts.workflow_outcomes)
        } else {
            record::each(line, |record| {
                collector.take(record, line.offset);
                has_message |= record.is_message();
                if let Some(reader) = &mut self.events {
                    reader.take(record);
                }
                if self.is_correction {
                    self.scan.corrected_times.extend(record.time());
                }
            })
        };
        if let Some(damage) = damage {
            let is_agent = matches!(self.transcript.kind, FileKind::Agent | FileKind::WorkflowAgent);
            collector.found.facts.damaged |= is_agent && line.ended;
            if line.ended && self.transcript.kind.has_messages() {
                collector.found.facts.last_gap =
                    collector.found.span.newest.or(Some(self.transcript.stamp.modified()));
            }
            self.scan.skips.add(&self.transcript.path, line.number, &damage);
            if let Some(reader) = &mut self.events {
                reader.add_gap(&self.transcript.path, damage);
            }
        }
        has_message
    }

    /// Reads again the results that were written before their calls. `new` is what has just been read.
    fn take_early_results(&mut self, file: &File, new: Range<u64>) -> io::Result<()> {
        let mut offsets = BTreeSet::new();
        for (call, offset) in &self.collector.early_results {
            if self.collector.awaits(*call) {
                offsets.insert(*offset);
            }
        }
        for offset in offsets {
            if let Some(line) = lines_in(file, offset..new.end)?.next()? {
                record::each(&line, |record| self.collector.take(record, offset));
            }
        }

        let facts = &self.collector.found.facts;
        let answered: HashSet<&str> = facts.answers.iter().map(|answer| &*answer.call).collect();
        let mut unanswered: Vec<String> = facts.calls.iter().map(|call| call.id.clone()).collect();
        unanswered.retain(|id| !answered.contains(&**id));
        if unanswered.is_empty() || new.start == 0 {
            return Ok(());
        }
        let mut lines = lines_in(file, new.start.saturating_sub(LOOK_BACK)..new.start)?;
        while let Some(line) = lines.next()? {
            let bytes = line.bytes.unwrap_or_default();
            if unanswered.iter().any(|id| memchr::memmem::find(bytes, id.as_bytes()).is_some()) {
                record::each(&line, |record| self.collector.take(record, new.start));
            }
        }
        Ok(())
    }
}

fn lines_in(mut file: &File, range: Range<u64>) -> io::Result<Lines<io::Take<&File>>> {
    file.seek(SeekFrom::Start(range.start))?;
    Ok(Lines::new(file.take(range.end - range.start)))
}

fn scan_meta(transcript: &Transcript) -> io::Result<Scan> {
    let text = files::decode(&files::read_bounded(&transcript.path, 1 << 20)?);
    let mut scan = Scan { bytes: text.len() as u64, ..Scan::default() };
    scan.found.session = transcript.session.clone();
    scan.cursor.stamp = transcript.stamp;
    match sidecars::meta(&text) {
        Ok(meta) => scan.found.facts.meta = Some(meta),
        Err(_) if text.trim().is_empty() => {}
        Err(error) => scan.skips.add(&transcript.path, error.line() as u64, Damage::Torn),
    }
    Ok(scan)
}

/// Tells a file that has grown from one that was rewritten.
pub fn content_check(mut file: &File, offset: u64) -> io::Result<u64> {
    let length = offset.min(2048);
    let mut sample = vec![0; 2 * length as usize];
    for (start, half) in [0, offset - length].into_iter().zip(sample.chunks_mut(length.max(1) as usize)) {
        file.seek(SeekFrom::Start(start))?;
        file.read_exact(half)?;
    }
    Ok(stable_hash(sample))
}
