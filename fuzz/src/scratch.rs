//! A file for the parsers that take a path.

use std::io::Write;

use tempfile::NamedTempFile;

use crate::model::Actor;
use crate::transcripts::claude::discover::{FileKind, Transcript};
use crate::transcripts::claude::scan::{self, ReadFrom, Scan};

pub struct Scratch(pub NamedTempFile);

impl Scratch {
    pub fn new(bytes: impl AsRef<[u8]>) -> Self {
        let mut file = NamedTempFile::new().unwrap();
        file.write_all(bytes.as_ref()).unwrap();
        Self(file)
    }

    pub fn append(&mut self, text: &str) {
        self.0.write_all(text.as_bytes()).unwrap();
    }

    pub fn scan(&self, kind: FileKind, start: ReadFrom) -> Scan {
        let transcript = Transcript {
            path: self.0.path().into(),
            kind,
            session: Some("s".into()),
            actor: Actor::Main,
            stamp: Default::default(),
        };
        scan::scan(&transcript, start, u64::MAX).unwrap()
    }
}
