//! `traces.jsonl`. It stands apart from the database, so a trace outlasts that and never waits for its lock.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::config::Env;
use crate::config::places::Places;
use crate::model::traces::{Place, Trace, Traces};
use crate::sys::clock::Millis;
use crate::sys::files::Access;
use crate::sys::{clock, files};

const SCHEMA: u32 = 2;

#[derive(Serialize, Deserialize)]
struct TraceLine {
    #[serde(default)]
    schema: u32,
    #[serde(with = "clock::as_iso")]
    ts: Millis,
    #[serde(flatten)]
    trace: Trace,
    cwd: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    place: Option<Place>,
}

/// What the file holds.
pub struct StoredTraces {
    pub traces: Traces,
    /// Whether it has lines of an earlier release, which are still to be converted.
    pub has_old_lines: bool,
}

pub fn read(places: &Places) -> Result<StoredTraces> {
    let mut has_old_lines = false;
    let traces = read_with(places, |line, _| has_old_lines |= is_whole(line))?;
    Ok(StoredTraces { traces, has_old_lines })
}

fn is_whole(line: &str) -> bool {
    serde_json::from_str::<serde::de::IgnoredAny>(line).is_ok()
}

/// Hands the lines that are no trace to `other_line`. They are an earlier release's, or were torn by a kill, in
/// which case their transcripts are searched again.
fn read_with(places: &Places, mut other_line: impl FnMut(&str, &mut Traces)) -> Result<Traces> {
    let path = places.traces();
    let cannot_read = || format!("cannot read {}", path.display());
    let mut traces = Traces::default();
    let file = match files::open_regular(&path, File::options().read(true)) {
        Err(error) if files::is_absent(&error) => return Ok(traces),
        file => file.with_context(cannot_read)?,
    };
    for bytes in BufReader::new(file).split(b'\n') {
        let text = files::decode(&bytes.with_context(cannot_read)?);
        match serde_json::from_str::<TraceLine>(&text) {
            Ok(line) => traces.add(line.trace, line.cwd, line.ts, line.place),
            Err(_) => other_line(&text, &mut traces),
        }
    }
    Ok(traces)
}

pub fn append(traces: Traces, env: Env<'_>) -> Result<()> {
    append_as_they_are(masked(traces, env), env.places)
}

/// For traces that are masked already.
pub fn append_as_they_are(traces: Traces, places: &Places) -> Result<()> {
    if traces.0.is_empty() {
        return Ok(());
    }
    let path = places.traces();
    let write = || -> Result<()> {
        let _lock = lock(places)?;
        let mut file = files::open_to_append(&path)?;
        let start = if files::ends_with_newline(&mut file)? { "" } else { "\n" };
        Ok(file.write_all(format!("{start}{}", lines(traces)).as_bytes())?)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// Writes the file anew, masked and with only the latest of each trace. `other_line` gets each line that is no
/// trace. It may add traces for it, and returns the line that is to stand in its place. Returns the new size.
pub fn rewrite(
    env: Env<'_>,
    mut other_line: impl FnMut(&str, &mut Traces) -> Option<String>,
) -> Result<usize> {
    let _lock = lock(env.places)?;
    let mut text = String::new();
    let traces = read_with(env.places, |line, traces| {
        if let Some(line) = other_line(line, traces) {
            text += &line;
            text.push('\n');
        }
    })?;
    text += &lines(masked(traces, env));
    files::replace(&env.places.traces(), Access::Private, &text)?;
    Ok(text.len())
}

/// Takes the repeats out, and masks the rest again. Returns the new size.
pub fn compact(env: Env<'_>) -> Result<usize> {
    // A whole line that is no trace is an earlier release's, and stays until it has been converted.
    rewrite(env, |line, _| is_whole(line).then(|| line.into()))
}

/// Held only while the file is written.
fn lock(places: &Places) -> Result<File> {
    files::create_folder(&places.data, Access::Private)?;
    let file = files::open_to_append(&places.data.join("traces.lock"))?;
    file.lock()?;
    Ok(file)
}

fn masked(traces: Traces, env: Env<'_>) -> Traces {
    let mask = |text: &mut String| *text = env.config.redactor.mask(text).into_owned();
    let shorten_and_mask = |path: &mut String| {
        *path = env.places.shorten(&*path);
        mask(path);
    };
    let mut masked = Traces::default();
    for ((mut trace, mut cwd), mut seen) in traces.0 {
        cwd.iter_mut().for_each(shorten_and_mask);
        match &mut trace {
            Trace::Use(id) | Trace::Named(id) => mask(&mut id.name),
            Trace::File { id, folder } => {
                mask(&mut id.name);
                folder.iter_mut().for_each(mask);
            }
            Trace::Instructions { path } => shorten_and_mask(path),
        }
        if let Some(Place::Record(Some(kind))) = &mut seen.place {
            mask(kind);
        }
        masked.add(trace, cwd, seen.ts, seen.place);
    }
    masked
}

fn lines(traces: Traces) -> String {
    let mut text = String::new();
    for ((trace, cwd), seen) in traces.0 {
        let line = TraceLine { schema: SCHEMA, ts: seen.ts, trace, cwd, place: seen.place };
        text += &serde_json::to_string(&line).expect("string keys");
        text.push('\n');
    }
    text
}
