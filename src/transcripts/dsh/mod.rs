//! DeepSeek Harness's logs: finding them, and which belong together.

pub mod events;
pub mod results;

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::io::{self, Read};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};
use serde::Deserialize;

use crate::sys::clock::Millis;
use crate::sys::jsonl;
use crate::sys::lines::Lines;

const ZSTD_MAGIC: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];

/// A log's first line.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Header {
    #[serde(rename = "type")]
    kind: String,
    pub version: u32,
    pub id: String,
    pub created_at: Millis,
    pub cwd: Option<String>,
    origin: Option<String>,
    pub parent_session: Option<String>,
    seed_length: u64,
}

#[derive(Clone, Debug)]
pub struct Log {
    pub path: PathBuf,
    pub header: Header,
}

impl Log {
    /// `None` where the file is not a DeepSeek Harness log.
    pub fn open(path: &Path) -> io::Result<Option<Self>> {
        let mut lines = Lines::new(decoded(path)?);
        let mut first: Option<Header> = None;
        while let Ok(Some(line)) = lines.next() {
            let damage = jsonl::read(&line, "createdAt", &mut |text| {
                first.get_or_insert(serde_json::from_str(text)?);
                Ok(())
            });
            if first.is_some() || damage.is_some() {
                break;
            }
        }
        let header = first.filter(|header| header.kind == "session" && !header.id.is_empty());
        Ok(header.map(|header| Self { path: path.into(), header }))
    }

    pub fn is_subagent(&self) -> bool {
        self.header.origin.as_deref() == Some("subagent")
    }

    /// This log, then those of its subagents at any depth.
    pub fn family<'a>(&'a self, all: &'a [Log]) -> Vec<&'a Log> {
        let mut family = vec![self];
        let mut seen = HashSet::from([&self.header.id]);
        let mut next = 0;
        while let Some(&parent) = family.get(next) {
            for log in all {
                let is_child =
                    log.is_subagent() && log.header.parent_session.as_ref() == Some(&parent.header.id);
                if is_child && seen.insert(&log.header.id) {
                    family.push(log);
                }
            }
            next += 1;
        }
        family
    }

    /// The logs that could be this one's subagents: in the sessions beside it, and in its folder.
    pub fn neighbours(&self) -> Vec<Log> {
        let mut logs = Vec::new();
        let Some(folder) = self.path.parent() else { return logs };
        if let Some(project) = folder.parent()
            && project.file_name().is_some_and(|name| name.to_string_lossy().starts_with("--"))
        {
            logs = newest_logs(project, "*/");
        }
        logs.extend(matching(folder, "session.[0-9]*.jsonl").iter().filter_map(|path| Log::open(path).ok()?));
        logs
    }
}

/// Every session under a DeepSeek Harness home.
pub fn discover(home: &Path) -> Vec<Log> {
    newest_logs(home, "sessions/*/*/")
}

/// The log with the highest format number in each folder that matches.
pub fn newest_logs(root: &Path, folders: &str) -> Vec<Log> {
    let mut newest: BTreeMap<PathBuf, (u32, PathBuf)> = BTreeMap::new();
    for path in matching(root, &format!("{folders}session*.jsonl*")) {
        let Some(format) = format_in_name(&path) else { continue };
        let best = newest.entry(path.with_file_name("")).or_default();
        if format >= best.0 {
            *best = (format, path);
        }
    }
    let mut logs = Vec::new();
    for (format, path) in newest.into_values() {
        if let Ok(Some(mut log)) = Log::open(&path) {
            log.header.version = log.header.version.max(format);
            logs.push(log);
        }
    }
    logs
}

fn format_in_name(path: &Path) -> Option<u32> {
    match path.file_name()?.to_str()?.trim_end_matches(".zstd").strip_suffix(".jsonl")? {
        "session" => Some(0),
        stem => stem.strip_prefix("session.v")?.parse().ok(),
    }
}

/// Sorted by name.
fn matching(root: &Path, pattern: &str) -> Vec<PathBuf> {
    let pattern = format!("{}/{pattern}", glob::Pattern::escape(&root.to_string_lossy()));
    let Ok(paths) = glob::glob(&pattern) else { return Vec::new() };
    paths.flatten().filter(|path| path.is_file()).collect()
}

fn decoded(path: &Path) -> io::Result<Box<dyn Read>> {
    let mut file = BufReader::new(File::open(path)?);
    if !file.fill_buf()?.starts_with(&ZSTD_MAGIC) {
        return Ok(Box::new(file));
    }
    Ok(Box::new(ZstdFrames { file, decoder: FrameDecoder::new() }))
}

/// The harness appends a frame each time that it writes, and `ruzstd`'s own reader stops after the first.
struct ZstdFrames {
    file: BufReader<File>,
    decoder: FrameDecoder,
}

impl Read for ZstdFrames {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while self.decoder.can_collect() == 0 {
            if !self.decoder.is_finished() {
                self.decoder
                    .decode_blocks(&mut self.file, BlockDecodingStrategy::UptoBlocks(1))
                    .map_err(io::Error::other)?;
            } else if self.file.fill_buf()?.is_empty() {
                return Ok(0);
            } else {
                self.decoder.reset(&mut self.file).map_err(io::Error::other)?;
            }
        }
        self.decoder.read(out)
    }
}
