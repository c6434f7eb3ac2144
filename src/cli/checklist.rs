//! The checklist that `--apply` shows at a terminal. It changes nothing: it only returns the choices.

use std::collections::HashMap;
use std::path::PathBuf;

use ::console::{Key, Term};
use anyhow::Result;
use unicode_width::UnicodeWidthStr;

use super::{console, environment};
use crate::output::{BOLD, DIM};
use crate::sys::platform::QuietKeyboard;
use crate::sys::text::{cut, one_line, printable};

const WIDEST_NAME: usize = 28;
/// The title, two rules, the notice and the keys, with a line to spare for the cursor.
const FRAME_LINES: usize = 6;
/// The first words of a description are left out if so many rows have them, up to so many words.
const ROWS_THAT_SHARE: usize = 3;
const LONGEST_OPENING: usize = 8;

pub struct ChecklistRow {
    pub name: String,
    /// The evidence in a few words, as clauses that `; ` separates.
    pub summary: String,
    /// What it is for, in its own words.
    pub description: String,
    /// Wrapped lines, shown while the cursor is on this row.
    pub details: String,
    /// What the editor opens.
    pub files: Vec<PathBuf>,
    pub can_be_kept: bool,
    /// The rows that must stay if this one does.
    pub needs: Vec<usize>,
    pub choice: Choice,
}

#[derive(Clone, PartialEq)]
pub enum Choice {
    Ticked,
    Unticked,
    /// With the reason.
    Kept(String),
}

#[derive(Default)]
struct Checklist {
    title: String,
    rows: Vec<ChecklistRow>,
    /// The clauses that most rows have, which are said once above them.
    usual: Vec<String>,
    /// An index of `rows`.
    cursor: usize,
    /// How many of the rows that match the filter are above the screen.
    top: usize,
    /// What the last key did, where that needs saying.
    notice: String,
    /// The reason for a keep, while it is being typed.
    reason: Option<String>,
    /// Only the rows that have this text are shown.
    filter: String,
    is_typing_filter: bool,
}

/// Returns a choice for each row, or `None` if the user left without applying.
pub fn ask(title: &str, mut rows: Vec<ChecklistRow>) -> Result<Option<Vec<Choice>>> {
    drop_shared_openings(&mut rows);
    let terminal = Term::stderr();
    let mut list =
        Checklist { title: title.into(), usual: usual_clauses(&rows), rows, ..Checklist::default() };
    let mut keyboard = QuietKeyboard::start();
    loop {
        let (height, width) = terminal.size();
        let lines = list.draw(height.into(), width.into());
        anstream::eprintln!("{}", lines.join("\n"));
        let key = terminal.read_key_raw()?;
        terminal.clear_last_lines(lines.len())?;
        list.notice.clear();
        if let Some(reason) = list.reason.take() {
            list.type_reason(reason, key);
            continue;
        }
        if list.is_typing_filter {
            list.type_filter(key);
            continue;
        }
        match key {
            // Nothing is applied to a row that the user cannot see.
            Key::Enter | Key::Escape if !list.filter.is_empty() => {
                list.filter.clear();
                list.notice = "These are all the rows again. Enter applies what is ticked.".into();
            }
            Key::Char('/') => list.is_typing_filter = true,
            Key::Enter => return Ok(Some(list.choices())),
            Key::Char('q' | '\u{4}') | Key::Escape | Key::CtrlC => {
                if list.rows.iter().any(|row| matches!(row.choice, Choice::Kept(_))) {
                    console::note("The keeps were not saved, since you quit. Only Enter saves them.");
                }
                return Ok(None);
            }
            Key::Char('k') if list.rows[list.cursor].can_be_kept => list.reason = Some(String::new()),
            Key::Char('o' | 'e') => {
                // The editor needs the terminal as the user had it.
                drop(keyboard);
                list.open();
                keyboard = QuietKeyboard::start();
            }
            other => list.press(other),
        }
    }
}

/// Many descriptions open alike, as with "Use this agent when you need to", and the line ends before they differ.
fn drop_shared_openings(rows: &mut [ChecklistRow]) {
    let mut counts: HashMap<String, usize> = HashMap::new();
    for row in rows.iter() {
        for (end, _) in row.description.match_indices(' ').take(LONGEST_OPENING) {
            *counts.entry(row.description[..end].into()).or_default() += 1;
        }
    }
    for row in rows {
        let ends = row.description.match_indices(' ').map(|(end, _)| end).take(LONGEST_OPENING);
        let shared = ends.skip(1).take_while(|end| counts[&row.description[..*end]] >= ROWS_THAT_SHARE);
        if let Some(end) = shared.last() {
            row.description = format!("…{}", &row.description[end + 1..]);
        }
    }
}

/// The clauses that more than half of the rows have, in the order of the first such row.
fn usual_clauses(rows: &[ChecklistRow]) -> Vec<String> {
    let mut counts: HashMap<&str, usize> = HashMap::new();
    for clause in rows.iter().flat_map(|row| row.summary.split("; ")) {
        *counts.entry(clause).or_default() += 1;
    }
    let mut usual = Vec::new();
    for clause in rows.iter().flat_map(|row| row.summary.split("; ")) {
        if counts.remove(clause).is_some_and(|count| count > 1 && 2 * count > rows.len()) {
            usual.push(clause.to_owned());
        }
    }
    usual
}

impl Checklist {
    /// The indices of the rows that match the filter.
    fn shown(&self) -> Vec<usize> {
        let filter = self.filter.to_lowercase();
        let matches = |row: &ChecklistRow| {
            [&row.name, &row.summary, &row.description]
                .iter()
                .any(|text| text.to_lowercase().contains(&filter))
        };
        (0..self.rows.len()).filter(|at| matches(&self.rows[*at])).collect()
    }

    fn press(&mut self, key: Key) {
        let shown = self.shown();
        let place = shown.iter().position(|at| *at == self.cursor).unwrap_or(0);
        let last = shown.len() - 1;
        match key {
            Key::ArrowUp => self.cursor = shown[place.saturating_sub(1)],
            Key::ArrowDown => self.cursor = shown[last.min(place + 1)],
            Key::PageUp => self.cursor = shown[place.saturating_sub(10)],
            Key::PageDown => self.cursor = shown[last.min(place + 10)],
            Key::Home => self.cursor = shown[0],
            Key::End => self.cursor = shown[last],
            Key::Char(' ') => {
                if let Some(caller) = self.needed_by()[self.cursor] {
                    self.notice = format!("Tick {} first, which needs it.", self.rows[caller].name);
                    return;
                }
                let choice = &mut self.rows[self.cursor].choice;
                *choice = if *choice == Choice::Ticked { Choice::Unticked } else { Choice::Ticked };
            }
            Key::Char(letter @ ('a' | 'n')) => {
                for at in shown {
                    let choice = &mut self.rows[at].choice;
                    if !matches!(choice, Choice::Kept(_)) {
                        *choice = if letter == 'a' { Choice::Ticked } else { Choice::Unticked };
                    }
                }
            }
            _ => {}
        }
    }

    /// A filter that leaves no row does not outlast the typing, so the other keys always have a row to act on.
    fn type_filter(&mut self, key: Key) {
        match key {
            Key::Enter if !self.shown().is_empty() => self.is_typing_filter = false,
            Key::Enter | Key::Escape | Key::CtrlC | Key::Char('\u{4}') => {
                (self.filter, self.is_typing_filter) = (String::new(), false)
            }
            Key::Backspace => drop(self.filter.pop()),
            Key::Char(letter) if !letter.is_control() => self.filter.push(letter),
            _ => {}
        }
        let shown = self.shown();
        if !shown.contains(&self.cursor) {
            self.cursor = shown.first().copied().unwrap_or(self.cursor);
        }
    }

    fn type_reason(&mut self, mut reason: String, key: Key) {
        match key {
            Key::Escape | Key::CtrlC | Key::Char('\u{4}') => return,
            Key::Enter => {
                if !reason.trim().is_empty() {
                    self.rows[self.cursor].choice = Choice::Kept(reason.trim().into());
                }
                return;
            }
            Key::Backspace => drop(reason.pop()),
            Key::Char('\u{15}') => reason.clear(),
            Key::Char(letter) if !letter.is_control() => reason.push(letter),
            _ => {}
        }
        self.reason = Some(reason);
    }

    fn open(&mut self) {
        let row = &mut self.rows[self.cursor];
        if row.files.is_empty() {
            self.notice = "It has no file of its own to open.".into();
        }
        for path in &row.files {
            let before = std::fs::read(path).ok();
            if let Err(error) = environment::edit(path) {
                self.notice = error.to_string();
            } else if std::fs::read(path).ok() != before && row.choice == Choice::Ticked {
                row.choice = Choice::Unticked;
                self.notice = "Unticked, since you edited it.".into();
            }
        }
    }

    /// For each ticked row, a row that stays and needs it, directly or through others.
    fn needed_by(&self) -> Vec<Option<usize>> {
        let mut needed_by = vec![None; self.rows.len()];
        let is_ticked = |at: usize| self.rows[at].choice == Choice::Ticked;
        let mut staying: Vec<usize> = (0..self.rows.len()).filter(|at| !is_ticked(*at)).collect();
        while let Some(caller) = staying.pop() {
            for &needed in &self.rows[caller].needs {
                if is_ticked(needed) && needed_by[needed].is_none() {
                    needed_by[needed] = Some(caller);
                    staying.push(needed);
                }
            }
        }
        needed_by
    }

    fn choices(&self) -> Vec<Choice> {
        let mut choices = Vec::new();
        for (row, caller) in self.rows.iter().zip(self.needed_by()) {
            choices.push(if caller.is_some() { Choice::Unticked } else { row.choice.clone() });
        }
        choices
    }

    /// No line reaches the right edge, since one that wrapped could not be erased by counting lines.
    fn draw(&mut self, height: usize, width: usize) -> Vec<String> {
        let fit = |text: &str| cut(text, width.saturating_sub(1));
        let dim = |text: &str| format!("{DIM}{}{DIM:#}", fit(text));
        let room = height.saturating_sub(FRAME_LINES + usize::from(!self.usual.is_empty())).max(2);
        let longest_details = self.rows.iter().map(|row| row.details.lines().count()).max().unwrap_or(0);
        let detail_lines = longest_details.min(room / 2);
        let shown = self.shown();
        let place = shown.iter().position(|at| *at == self.cursor).unwrap_or(0);
        let visible = shown.len().min(room - detail_lines);
        self.top = self.top.max((place + 1).saturating_sub(visible)).min(place).min(shown.len() - visible);

        let choices = self.choices();
        let ticked = choices.iter().filter(|choice| **choice == Choice::Ticked).count();
        let title = fit(&format!("{} ({ticked} of {} ticked)", self.title, self.rows.len()));
        let mut lines = vec![format!("{BOLD}{title}{BOLD:#}")];
        if !self.usual.is_empty() {
            lines.push(dim(&one_line(&format!("Unless a row says otherwise: {}", self.usual.join("; ")))));
        }
        let needed_by = self.needed_by();
        for &at in shown.iter().skip(self.top).take(visible) {
            let line = fit(&self.line(at, needed_by[at]));
            lines.push(if at == self.cursor { format!("{BOLD}{line}{BOLD:#}") } else { line });
        }
        lines.push(dim(&match (self.top, shown.len() - self.top - visible) {
            (0, 0) => String::new(),
            (above, below) => format!("  {above} more above, {below} more below"),
        }));
        let row = &self.rows[self.cursor];
        let details = if shown.is_empty() { "" } else { &row.details };
        lines.extend(details.lines().chain(std::iter::repeat("")).take(detail_lines).map(fit));
        if let Some(reason) = &self.reason {
            let question = format!("Why keep {}? ", cut(&one_line(&row.name), WIDEST_NAME));
            let answer =
                ending(&format!("{}_", printable(reason)), width.saturating_sub(question.width() + 1));
            lines.push(fit(&format!("{question}{answer}")));
            lines.push(dim("Enter keep, Esc go back"));
            return lines;
        }
        let cursor = if self.is_typing_filter { "_" } else { "" };
        let filter = format!("/{}{cursor}  {} of {} rows. ", self.filter, shown.len(), self.rows.len());
        let is_filtered = self.is_typing_filter || !self.filter.is_empty();
        lines.push(fit(&one_line(&format!("{}{}", if is_filtered { &filter } else { "" }, self.notice))));
        if self.is_typing_filter {
            lines.push(dim("Type to filter, Enter done, Esc go back"));
            return lines;
        }
        let enter = if is_filtered { "show all" } else { "apply" };
        let keep = if row.can_be_kept { "k keep, " } else { "" };
        lines.push(dim(&format!("space tick, a all, n none, / filter, o open, {keep}Enter {enter}, q quit")));
        lines
    }

    fn line(&self, at: usize, caller: Option<usize>) -> String {
        let row = &self.rows[at];
        let mut own: Vec<&str> = row
            .summary
            .split("; ")
            .filter(|clause| !self.usual.iter().any(|usual| usual == clause))
            .collect();
        own.extend(Some(row.description.as_str()).filter(|description| !description.is_empty()));
        let (mark, summary) = match (&row.choice, caller) {
            (_, Some(caller)) => (' ', format!("stays, since {} needs it", self.rows[caller].name)),
            (Choice::Kept(reason), _) => ('k', format!("keep: {reason}")),
            (Choice::Ticked, _) => ('x', own.join("; ")),
            (Choice::Unticked, _) => (' ', own.join("; ")),
        };
        let margin = self.rows.iter().map(|row| row.name.width()).max().unwrap_or(0).min(WIDEST_NAME);
        let name = cut(&one_line(&row.name), WIDEST_NAME);
        let padding = " ".repeat(margin.saturating_sub(name.width()));
        let pointer = if at == self.cursor { '>' } else { ' ' };
        format!("{pointer} [{mark}] {name}{padding}  {}", one_line(&summary))
    }
}

/// Cuts text at its start, so that what is being typed stays in view.
fn ending(text: &str, width: usize) -> String {
    let backwards: String = text.chars().rev().collect();
    cut(&backwards, width).chars().rev().collect()
}
