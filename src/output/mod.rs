//! What every feature writes with: wrapped text, tables, Markdown, CSV, JSON and HTML. Each escapes outside text.

pub mod csv;
pub mod html;
pub mod markdown;
pub mod parts;
pub mod table;
pub mod units;

use anstyle::{AnsiColor, Style};
use serde::Serialize;

use crate::config::places::Places;
use crate::inventory::agent_file::Flaw;
use crate::sys::clock::Millis;
use crate::sys::{redact, text};

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const RED: Style = AnsiColor::Red.on_default().bold();
pub const YELLOW: Style = AnsiColor::Yellow.on_default().bold();
pub const GREEN: Style = AnsiColor::Green.on_default().bold();

/// What text is being written for.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub places: &'a Places,
    pub now: Millis,
    pub width: usize,
    /// Only a terminal gets colour and rules.
    pub is_terminal: bool,
}

impl View<'_> {
    /// For text that goes to a file.
    pub fn plain(self) -> Self {
        Self { width: 80, is_terminal: false, ..self }
    }

    pub fn paint(&self, style: Style, text: &str) -> String {
        if self.is_terminal { format!("{style}{text}{style:#}") } else { text.into() }
    }

    pub fn path(&self, path: impl AsRef<std::path::Path>) -> String {
        text::printable(&self.places.shorten(path)).replace(['\n', '\t'], "\u{fffd}")
    }

    /// "path:line: what is wrong".
    pub fn flaw(&self, path: &std::path::Path, flaw: &Flaw) -> String {
        format!("{}:{}: {}", self.path(path), flaw.line, flaw.message)
    }

    /// The last line of every change.
    pub fn how_to_undo(&self) -> String {
        format!("To undo it: {}\n", text::printable(&self.places.command("restore --last")))
    }

    /// Wrapped text, indented.
    pub fn paragraph(&self, indent: usize, text: &str) -> String {
        text::wrap(text, &" ".repeat(indent), &" ".repeat(indent), self.width)
    }

    /// A label in the margin, with wrapped text beside it.
    pub fn field(&self, label: &str, margin: usize, text: &str) -> String {
        text::wrap(text, &format!("{label:margin$}"), &" ".repeat(margin), self.width)
    }
}

/// A `--json` document.
pub fn document(body: impl Serialize) -> String {
    #[derive(Serialize)]
    struct Document<T> {
        schema: u32,
        #[serde(flatten)]
        body: T,
    }
    let json = serde_json::to_string_pretty(&Document { schema: 1, body });
    inert_json(json.expect("a struct with string keys")) + "\n"
}

/// Masks secrets. JSON escapes ASCII controls but not the 8-bit ones, which some terminals obey too.
pub fn inert_json(json: String) -> String {
    let json = redact::current().mask_json(&json);
    let steers = |c: char| ('\u{7f}'..='\u{9f}').contains(&c);
    if json.is_ascii() || !json.contains(steers) {
        return json.into();
    }
    json.chars().map(|c| if steers(c) { format!("\\u{:04x}", c as u32) } else { c.into() }).collect()
}
