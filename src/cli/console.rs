//! Results go to stdout; progress, warnings and hints to stderr.

use std::io::{self, IsTerminal, Seek, Write};
use std::time::{Duration, Instant};

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};

use super::Exit;
use crate::history::sync::Synced;
use crate::output;
use crate::output::{BOLD, RED, YELLOW};
use crate::sys::fault::Fault;
use crate::sys::jsonl::Skips;
use crate::sys::shell;
use crate::sys::text::{counted, printable, wrap};

/// How many rows a list shows at a terminal.
pub const AT_A_TERMINAL: usize = 20;
const MOST_DAMAGED_FILES: usize = 20;
const MOST_CAUSES: usize = 3;
/// A longer result waits in a temporary file.
const MOST_BYTES_IN_MEMORY: usize = 8 << 20;

pub fn print(text: &str) -> Result<Exit> {
    let mut out = io::stdout().lock();
    // Styles are the only escapes that reach here, and only for a terminal. This honours NO_COLOR.
    if text.contains('\x1b') {
        anstream::AutoStream::auto(out).write_all(text.as_bytes())?
    } else {
        out.write_all(text.as_bytes())?
    }
    io::stdout().flush()?;
    Ok(Exit::Success)
}

/// The steps that a change took, or would take.
pub fn print_steps(lines: &[String]) -> Result<Exit> {
    if lines.is_empty() {
        return print("No file needs changing.\n");
    }
    print(&printable(&(lines.join("\n") + "\n")))
}

pub fn print_json(fields: impl serde::Serialize) -> Result<Exit> {
    print(&output::document(fields))
}

/// For a result that may be too long for memory. Nothing is printed until `write` has finished, since a command
/// that meets damage in history is run again after the repair, and must not print its first lines twice.
pub fn print_long(write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let mut held = io::BufWriter::new(tempfile::spooled_tempfile(MOST_BYTES_IN_MEMORY));
    write(&mut held)?;
    let mut held = held.into_inner().map_err(io::IntoInnerError::into_error)?;
    held.rewind()?;
    io::copy(&mut held, &mut io::stdout().lock())?;
    Ok(io::stdout().flush()?)
}

/// A failure to write to stderr has nowhere to be reported.
fn write_to_stderr(text: &str) {
    drop(anstream::stderr().write_all(text.as_bytes()));
}

pub fn note(text: &str) {
    let mut out = String::new();
    for line in text.lines() {
        let words = line.trim_start();
        let indent = &line[..line.len() - words.len()];
        if !indent.is_empty() && shell::is_command(words) {
            out += &format!("{}\n", printable(line));
        } else {
            out += &wrap(words, indent, "", 80);
        }
    }
    write_to_stderr(&out);
}

pub fn warning(text: &str) {
    write_to_stderr(&format!("{YELLOW}warning:{YELLOW:#} {}\n", after_label("warning: ", text)));
}

pub fn error(error: &anyhow::Error) {
    write_to_stderr(&format!("{RED}error:{RED:#} {}\n", after_label("error: ", &format!("{error:#}"))));
    if let Some(hint) = hint(error) {
        write_to_stderr(&format!("{BOLD}hint:{BOLD:#} {}\n", printable(hint)));
    }
}

/// A terminal would cut a long line in the middle of a word. Elsewhere it stays one line, for `grep`.
fn after_label(label: &str, text: &str) -> String {
    let text = printable(text);
    if !io::stderr().is_terminal() || text.contains('\n') {
        return text;
    }
    wrap(&text, label, "  ", 80).trim_end().replacen(label, "", 1)
}

pub fn hint(error: &anyhow::Error) -> Option<&str> {
    let of_cause = |cause: &(dyn std::error::Error + 'static)| {
        let code = cause.downcast_ref::<rusqlite::Error>().and_then(rusqlite::Error::sqlite_error_code);
        match (cause.downcast_ref::<io::Error>().map(io::Error::kind), code) {
            (
                Some(io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded | io::ErrorKind::FileTooLarge),
                _,
            )
            | (_, Some(rusqlite::ErrorCode::DiskFull | rusqlite::ErrorCode::SystemIoFailure)) => {
                Some("check the disk's free space and run it again; nothing was lost")
            }
            (Some(io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem), _) => {
                Some("check the owner and permissions of that path")
            }
            (Some(io::ErrorKind::NotFound), _) => Some("check the path"),
            _ => None,
        }
    };
    error
        .downcast_ref::<Fault>()
        .map(|fault| fault.hint.as_str())
        .or_else(|| error.chain().find_map(of_cause))
}

/// One warning for each damaged file, with the first line of each cause.
fn report_skips(skips: &Skips) {
    for (first, count) in skips.by_file.values().take(MOST_DAMAGED_FILES) {
        let line = if first.line > 0 { format!(":{}", first.line) } else { String::new() };
        let mut text = format!("{}{line}: skipped: {}", first.file.display(), first.cause);
        let mut causes = vec![&first.cause];
        for other in skips.first.iter().filter(|other| other.file == first.file) {
            if causes.len() < MOST_CAUSES && !causes.contains(&&other.cause) {
                causes.push(&other.cause);
                text += &format!("; line {}: {}", other.line, other.cause);
            }
        }
        if let Some(more @ 1..) = count.checked_sub(causes.len() as u64) {
            text += &format!("; and {}", counted(more, "more line"));
        }
        warning(&text);
    }
    if let Some(more @ 1..) = skips.by_file.len().checked_sub(MOST_DAMAGED_FILES) {
        warning(&format!("lines were skipped in {}", counted(more, "more file")));
    }
}

pub fn report_sync(synced: &Synced) {
    report_skips(&synced.skips);
    for (changes, noun) in [(synced.runs, "invocation"), (synced.uses, "use")] {
        if changes.restored > 0 {
            warning(&format!(
                "history.db lacked {}, now restored from the ledger",
                counted(changes.restored, noun)
            ));
        }
    }
    for path in &synced.damaged_ledgers_kept_at {
        warning(&format!(
            "the ledger was rewritten from history.db; the damaged one is kept as {}",
            path.display()
        ));
    }
}

/// A bar that appears at a terminal once the work proves slow, and clears itself.
pub struct Progress {
    began: Instant,
    label: &'static str,
    bar: std::sync::OnceLock<ProgressBar>,
}

impl Progress {
    pub fn new(label: &'static str) -> Self {
        Self { began: Instant::now(), label, bar: std::sync::OnceLock::new() }
    }

    pub fn show(&self, done_bytes: u64, total_bytes: u64) {
        if self.began.elapsed() < Duration::from_millis(300) {
            return;
        }
        let style = || {
            ProgressStyle::with_template("{msg} {bar:30} {bytes} of {total_bytes}").expect("a fixed template")
        };
        let bar = self
            .bar
            .get_or_init(|| ProgressBar::new(total_bytes).with_style(style()).with_message(self.label));
        bar.set_position(done_bytes);
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some(bar) = self.bar.get() {
            bar.finish_and_clear();
        }
    }
}
