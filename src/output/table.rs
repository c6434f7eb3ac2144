//! Terminal tables: no borders, one line a row, within the width.

use comfy_table::{CellAlignment, ColumnConstraint, ContentArrangement, Row, Width, presets};
use unicode_width::UnicodeWidthStr;

use super::{BOLD, DIM, View};
use crate::sys::text::one_line;

const GAP: usize = 2;
/// The minimum width left for a text column when a name is long.
const READABLE_TEXT: usize = 16;

#[derive(Clone, Copy, PartialEq)]
pub enum Column {
    Left(&'static str),
    Right(&'static str),
    /// The first column, never cut because people grep it. A name that is too long gets a line of its own.
    Name(&'static str),
    /// Cut where room is short.
    Text(&'static str),
}

impl Column {
    pub fn title(self) -> &'static str {
        let (Self::Left(title) | Self::Right(title) | Self::Name(title) | Self::Text(title)) = self;
        title
    }
}

pub fn table(
    view: View<'_>,
    indent: usize,
    columns: &[Column],
    rows: impl IntoIterator<Item = Vec<String>>,
) -> String {
    let rows: Vec<Vec<String>> =
        rows.into_iter().map(|row| row.iter().map(|cell| one_line(cell)).collect()).collect();
    let room = view.width.saturating_sub(indent);
    let name_room = room_for_names(columns, &rows, room);
    let overflows = |row: &[String]| matches!(columns[0], Column::Name(_)) && row[0].width() > name_room;

    let mut table = comfy_table::Table::new();
    table.load_style(presets::NOTHING).set_header(columns.iter().map(|column| column.title()));
    // The last column's gap is trimmed off. With a delimiter that never occurs, text is cut mid-word.
    table.set_content_arrangement(ContentArrangement::Dynamic).set_width((room + GAP) as u16);
    table.set_truncation_indicator("…").set_delimiter('\0');
    for cells in &rows {
        let first = if overflows(cells) { "" } else { &cells[0] };
        let mut row = Row::from([first].into_iter().chain(cells[1..].iter().map(String::as_str)));
        row.max_height(1);
        table.add_row(row);
    }
    for (column, kind) in table.column_iter_mut().zip(columns) {
        column.set_padding((0, GAP as u16)).set_constraint(match kind {
            Column::Text(title) => ColumnConstraint::LowerBoundary(Width::Fixed((title.len() + GAP) as u16)),
            _ => ColumnConstraint::ContentWidth,
        });
        if matches!(kind, Column::Right(_)) {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }

    let margin = " ".repeat(indent);
    let mut lines = table.lines();
    let header = lines.next().unwrap_or_default();
    let mut out = format!("{margin}{}\n", view.paint(BOLD, header.trim_end()));
    if view.is_terminal {
        out += &format!("{margin}{}\n", view.paint(DIM, &"─".repeat(header.width().saturating_sub(GAP))));
    }
    for (line, row) in lines.zip(&rows) {
        if overflows(row) {
            out += &format!("{margin}{}\n", row[0]);
        }
        out += &format!("{margin}{}\n", line.trim_end());
    }
    out
}

/// The width that a table needs to have every row whole on one line.
pub fn natural_width(columns: &[Column], rows: &[Vec<String>]) -> usize {
    let width = |(at, column): (usize, &Column)| {
        rows.iter().map(|row| row[at].width()).fold(column.title().len(), usize::max)
    };
    columns.iter().enumerate().map(width).sum::<usize>() + GAP * (columns.len() - 1)
}

/// What the other columns leave for the first.
fn room_for_names(columns: &[Column], rows: &[Vec<String>], mut room: usize) -> usize {
    for (at, column) in columns.iter().enumerate().skip(1) {
        let mut width = rows.iter().map(|row| row[at].width()).max().unwrap_or(0);
        if matches!(column, Column::Text(_)) {
            width = width.min(READABLE_TEXT);
        }
        room = room.saturating_sub(width.max(column.title().len()) + GAP);
    }
    room.max(columns[0].title().len())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::places::Places;

    #[test]
    fn wide_and_long_names_keep_the_columns_straight() {
        let places = Places::under("/h".as_ref());
        let view = View { places: &places, now: 0, width: 24, is_terminal: false };
        let rows = [["レビュー", "1"], ["a-name-too-long-for-the-room", "22"]]
            .map(|row| row.map(String::from).to_vec());
        let want = "agent     calls\nレビュー      1\na-name-too-long-for-the-room\n             22\n";
        assert_eq!(table(view, 0, &[Column::Name("agent"), Column::Right("calls")], rows), want);
    }
}
