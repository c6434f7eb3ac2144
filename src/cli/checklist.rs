//! The checklist that `--apply` shows at a terminal. It changes nothing: it only returns the choices.

use std::path::PathBuf;

use anyhow::Result;
use dialoguer::console::{Key, Term};
use unicode_width::UnicodeWidthStr;

use super::{console, environment};
use crate::output::{BOLD, DIM};
use crate::sys::platform::QuietKeyboard;
use crate::sys::text::{cut, one_line, printable};

const WIDEST_NAME: usize = 28;
/// The title, two rules, the notice and the keys, with a line to spare for the cursor.
const FRAME_LINES: usize = 6;

pub struct ChecklistRow {
    pub name: String,
    /// The evidence in a few words.
    pub summary: String,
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

struct Checklist {
    title: String,
    rows: Vec<ChecklistRow>,
    cursor: usize,
    /// The first row on the screen.
    top: usize,
    /// What the last key did, where that needs saying.
    notice: String,
    /// The reason for a keep, while it is being typed.
    reason: Option<String>,
}

/// Returns a choice for each row, or `None` if the user left without applying.
pub fn ask(title: &str, rows: Vec<ChecklistRow>) -> Result<Option<Vec<Choice>>> {
    let terminal = Term::stderr();
    let mut list =
        Checklist { title: title.into(), rows, cursor: 0, top: 0, notice: String::new(), reason: None };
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
        match key {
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

impl Checklist {
    fn press(&mut self, key: Key) {
        let last = self.rows.len() - 1;
        match key {
            Key::ArrowUp => self.cursor = self.cursor.saturating_sub(1),
            Key::ArrowDown => self.cursor = last.min(self.cursor + 1),
            Key::PageUp => self.cursor = self.cursor.saturating_sub(10),
            Key::PageDown => self.cursor = last.min(self.cursor + 10),
            Key::Home => self.cursor = 0,
            Key::End => self.cursor = last,
            Key::Char(' ') => {
                if let Some(caller) = self.needed_by()[self.cursor] {
                    self.notice = format!("Tick {} first, which needs it.", self.rows[caller].name);
                    return;
                }
                let choice = &mut self.rows[self.cursor].choice;
                *choice = if *choice == Choice::Ticked { Choice::Unticked } else { Choice::Ticked };
            }
            Key::Char(letter @ ('a' | 'n')) => {
                for row in self.rows.iter_mut().filter(|row| !matches!(row.choice, Choice::Kept(_))) {
                    row.choice = if letter == 'a' { Choice::Ticked } else { Choice::Unticked };
                }
            }
            _ => {}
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
        let room = height.saturating_sub(FRAME_LINES).max(2);
        let longest_details = self.rows.iter().map(|row| row.details.lines().count()).max().unwrap_or(0);
        let detail_lines = longest_details.min(room / 2);
        let visible = self.rows.len().min(room - detail_lines);
        self.top = self.top.clamp((self.cursor + 1).saturating_sub(visible), self.cursor);

        let choices = self.choices();
        let ticked = choices.iter().filter(|choice| **choice == Choice::Ticked).count();
        let title = fit(&format!("{} ({ticked} of {} ticked)", self.title, self.rows.len()));
        let mut lines = vec![format!("{BOLD}{title}{BOLD:#}")];
        let needed_by = self.needed_by();
        for (at, caller) in needed_by.iter().enumerate().skip(self.top).take(visible) {
            let line = fit(&self.line(at, *caller));
            lines.push(if at == self.cursor { format!("{BOLD}{line}{BOLD:#}") } else { line });
        }
        lines.push(dim(&match (self.top, self.rows.len() - self.top - visible) {
            (0, 0) => String::new(),
            (above, below) => format!("  {above} more above, {below} more below"),
        }));
        let row = &self.rows[self.cursor];
        lines.extend(row.details.lines().chain(std::iter::repeat("")).take(detail_lines).map(fit));
        if let Some(reason) = &self.reason {
            let question = format!("Why keep {}? ", cut(&one_line(&row.name), WIDEST_NAME));
            let answer =
                ending(&format!("{}_", printable(reason)), width.saturating_sub(question.width() + 1));
            lines.push(fit(&format!("{question}{answer}")));
            lines.push(dim("Enter keep, Esc go back"));
            return lines;
        }
        lines.push(fit(&one_line(&self.notice)));
        let keep = if row.can_be_kept { "k keep, " } else { "" };
        lines.push(dim(&format!("↑↓ move, space tick, a all, n none, o open, {keep}Enter apply, q quit")));
        lines
    }

    fn line(&self, at: usize, caller: Option<usize>) -> String {
        let row = &self.rows[at];
        let (mark, summary) = match (&row.choice, caller) {
            (_, Some(caller)) => (' ', format!("stays, since {} needs it", self.rows[caller].name)),
            (Choice::Kept(reason), _) => ('k', format!("keep: {reason}")),
            (Choice::Ticked, _) => ('x', row.summary.clone()),
            (Choice::Unticked, _) => (' ', row.summary.clone()),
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
