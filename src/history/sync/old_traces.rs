//! Converts the traces of earlier releases, which stored paths from tools' inputs and hashes of words.
//!
//! Which item such a trace is about can be told only once the items are known, so this is no step of the
//! database's migration.

use std::collections::BTreeSet;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::config::Env;
use crate::config::project::FolderAccess;
use crate::history::traces;
use crate::model::Id;
use crate::model::name_finder::{Counts, NameFinder};
use crate::model::traces::{Place, Trace, Traces};
use crate::sys::clock::{self, Millis};
use crate::sys::stable_hash;
use crate::sys::text::composed;

#[derive(Serialize, Deserialize)]
struct OldLine {
    #[serde(with = "clock::as_iso")]
    ts: Millis,
    #[serde(flatten)]
    trace: OldTrace,
    cwd: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "what", rename_all = "kebab-case")]
enum OldTrace {
    /// A hook or a channel used this server, or a reply was attributed to this skill or server.
    Activity(Id),
    /// A tool was given this path. A part of it that was no plain file name is `#` and its hash.
    Path {
        path: String,
    },
    /// The words of a command that worked in a folder of items.
    Command {
        words: BTreeSet<u32>,
    },
    DamagedLine {
        words: BTreeSet<u32>,
    },
}

/// Rewrites `traces.jsonl` without the old lines.
pub fn convert_file(finder: &NameFinder, env: Env<'_>) -> Result<()> {
    // A scheduled job does not know the projects' items. It takes the text out, and leaves hashes to look at again.
    let knows_every_item = env.reach == FolderAccess::Projects;
    traces::rewrite(env, |other_line, traces| {
        let mut line: OldLine = serde_json::from_str(other_line).ok()?;
        convert_line(&line, finder, env, traces);
        if let OldTrace::Path { path } = &line.trace {
            line.trace = OldTrace::Command { words: words_in(path).map(hash_of_word).collect() };
        }
        let is_still_needed = !knows_every_item && !matches!(line.trace, OldTrace::Activity(_));
        is_still_needed.then(|| serde_json::to_string(&line).expect("string keys"))
    })?;
    Ok(())
}

fn convert_line(line: &OldLine, finder: &NameFinder, env: Env<'_>, traces: &mut Traces) {
    let mut add = |trace, place| traces.add(trace, line.cwd.clone(), line.ts, Some(place));
    match &line.trace {
        OldTrace::Activity(id) => add(Trace::Named(id.clone()), Place::Record(None)),
        OldTrace::Path { path } => {
            let references = [finder.find(path, Counts::EveryWord), finder.find_by_wildcards(path)];
            for reference in references.concat() {
                add(finder.trace(reference), Place::ToolInput);
            }
            let hashes: Vec<u32> = path.split('/').filter_map(hash_in_part).collect();
            for item in finder.items().iter().filter(|_| !hashes.is_empty()) {
                let mut parts = item.whole_paths.iter().filter_map(|path| path.rsplit('/').next());
                let was_hashed =
                    |part: &str| hashes.contains(&hash_of_word(&composed(&env.config.redactor.mask(part))));
                if parts.any(was_hashed) {
                    add(Trace::File { id: item.id.clone(), folder: None }, Place::ToolInput);
                }
            }
        }
        OldTrace::Command { words } | OldTrace::DamagedLine { words } => {
            let is_command = matches!(line.trace, OldTrace::Command { .. });
            let is_there = |name: &String| {
                let mut own = words_in(name).map(hash_of_word).peekable();
                own.peek().is_some() && own.all(|hash| words.contains(&hash))
            };
            // These counted for every definition of the name, in every project.
            for item in finder.items().iter().filter(|item| item.names.iter().any(is_there)) {
                let place = if is_command { Place::ToolInput } else { Place::DamagedLine };
                traces.add(Trace::Named(item.id.clone()), None, line.ts, Some(place));
            }
        }
    }
}

fn words_in(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '-' && c != '_').filter(|word| !word.is_empty())
}

fn hash_of_word(word: &str) -> u32 {
    (stable_hash(word.to_lowercase()) & 0xff_ffff) as u32
}

fn hash_in_part(part: &str) -> Option<u32> {
    u32::from_str_radix(part.strip_prefix('#')?, 16).ok()
}
