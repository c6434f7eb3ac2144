//! `doctor`'s checks, a line each with the fix below.

use unicode_width::UnicodeWidthStr;

use super::{Check, Health};
use crate::output::{GREEN, RED, View, YELLOW};
use crate::sys::shell;
use crate::sys::text::printable;

const STATUS_WIDTH: usize = 9;
const MARGIN: usize = 23;

pub fn text(checks: &[Check], view: View<'_>) -> String {
    let mut out = String::new();
    for check in checks {
        let style = match check.status {
            Health::Ok => GREEN,
            Health::Warning => YELLOW,
            Health::Fault => RED,
        };
        let word: &str = check.status.into();
        let found = view.field(&format!("{word:STATUS_WIDTH$}{}", check.name), MARGIN, &check.message);
        out += &found.replacen(word, &view.paint(style, word), 1);
        if let Some(fix) = &check.fix {
            out += &fix_line(fix, view);
        }
    }
    out
}

/// A command stays on one line, so that it can be pasted.
fn fix_line(fix: &str, view: View<'_>) -> String {
    let line = format!("fix: {fix}");
    let fits = MARGIN + line.width() <= view.width;
    if fits || !shell::is_command(fix) {
        return view.field("", MARGIN, &line);
    }
    let margin = view.width.saturating_sub(line.width());
    format!("{:margin$}{}\n", "", printable(&line))
}
