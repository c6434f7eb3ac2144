//! Streams the lines of a file of any size through one bounded buffer.

use std::io::{self, Read};

pub const MAX_LINE: usize = 64 << 20;
const CHUNK: usize = 128 << 10;

pub struct Lines<R> {
    source: R,
    buffer: Vec<u8>,
    /// The bytes of `buffer` that have been read and not yet handed out.
    start: usize,
    end: usize,
    position: Position,
}

/// A place between two lines.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Position {
    pub offset: u64,
    pub lines: u64,
}

pub struct Line<'a> {
    /// Counted from 1.
    pub number: u64,
    pub offset: u64,
    /// `None` for a line over [`MAX_LINE`].
    pub bytes: Option<&'a [u8]>,
    /// False for a last line with no newline, which may still be growing.
    pub ended: bool,
}

impl<R: Read> Lines<R> {
    pub fn new(source: R) -> Self {
        // It grows as it fills, so a small file has little of it to clear.
        Self::resuming(source, Position::default(), CHUNK as u64 / 8)
    }

    /// For a source that is already at `position`, with about `length` bytes to come.
    pub fn resuming(source: R, position: Position, length: u64) -> Self {
        let buffer = vec![0; length.min(2 * CHUNK as u64) as usize + 1];
        Self { source, buffer, start: 0, end: 0, position }
    }

    /// The place after the last line that had a newline.
    pub fn position(&self) -> Position {
        self.position
    }

    pub fn next(&mut self) -> io::Result<Option<Line<'_>>> {
        let mut searched = 0;
        let mut dropped = 0;
        let (length, ended) = loop {
            let waiting = &self.buffer[self.start..self.end];
            if let Some(found) = memchr::memchr(b'\n', &waiting[searched..]) {
                break (searched + found, true);
            }
            searched = waiting.len();
            if dropped > 0 || searched > MAX_LINE {
                dropped += searched as u64;
                self.start = self.end;
                searched = 0;
            }
            if self.fill()? == 0 {
                break (searched, false);
            }
        };
        if !ended && length == 0 && dropped == 0 {
            return Ok(None);
        }
        let before = self.position;
        let first = self.start;
        self.start += length + usize::from(ended);
        if ended {
            self.position =
                Position { offset: before.offset + dropped + length as u64 + 1, lines: before.lines + 1 };
        }
        let bytes = (dropped == 0 && length <= MAX_LINE).then(|| &self.buffer[first..first + length]);
        Ok(Some(Line { number: before.lines + 1, offset: before.offset, bytes, ended }))
    }

    fn fill(&mut self) -> io::Result<usize> {
        let was_full = self.end == self.buffer.len();
        if self.start > 0 {
            self.buffer.copy_within(self.start..self.end, 0);
            self.end -= self.start;
            self.start = 0;
        }
        if was_full && self.buffer.len() - self.end < CHUNK {
            let length = (self.buffer.len() * 2).min(MAX_LINE + CHUNK);
            self.buffer.reserve_exact(length - self.buffer.len());
            self.buffer.resize(length, 0);
        }
        // Small reads stay in the processor's cache while they are searched.
        let limit = self.buffer.len().min(self.end + CHUNK);
        loop {
            match self.source.read(&mut self.buffer[self.end..limit]) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                read => return read.inspect(|count| self.end += count),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lengths(source: impl Read) -> (Vec<(Option<usize>, bool)>, Position) {
        let (mut lines, mut seen) = (Lines::new(source), Vec::new());
        while let Some(line) = lines.next().unwrap() {
            seen.push((line.bytes.map(<[u8]>::len), line.ended));
        }
        (seen, lines.position())
    }

    #[test]
    fn an_open_last_line_is_given_but_not_passed() {
        let (seen, position) = lengths(&b"ab\n\ncde"[..]);
        assert_eq!(seen, [(Some(2), true), (Some(0), true), (Some(3), false)]);
        assert_eq!(position, Position { offset: 4, lines: 2 });
    }

    #[test]
    fn a_line_over_the_limit_costs_only_itself() {
        let long = |length: usize| io::repeat(b'x').take(length as u64).chain(&b"\n"[..]);
        let (seen, position) = lengths(long(MAX_LINE).chain(long(MAX_LINE + 3 * CHUNK)).chain(long(2)));
        assert_eq!(seen, [(Some(MAX_LINE), true), (None, true), (Some(2), true)]);
        assert_eq!(position.offset as usize, 2 * MAX_LINE + 3 * CHUNK + 5);
    }
}
