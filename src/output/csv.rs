//! CSV that is safe to open in a spreadsheet.

use std::io::{self, Write};

use serde_json::Value;

use crate::sys::text::printable;

/// A spreadsheet runs a cell that starts with one of these as a formula.
const FORMULA_STARTS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];

/// Writes the same columns of every row, whatever else a row holds.
pub struct Sheet<'a, W: Write> {
    columns: &'a [&'a str],
    out: csv::Writer<W>,
}

impl<'a, W: Write> Sheet<'a, W> {
    pub fn new(out: W, columns: &'a [&'a str]) -> io::Result<Self> {
        let mut out = csv::Writer::from_writer(out);
        out.write_record(columns).map_err(into_io)?;
        Ok(Self { columns, out })
    }

    pub fn add(&mut self, row: &Value) -> io::Result<()> {
        self.out.write_record(self.columns.iter().map(|column| cell(&row[column]))).map_err(into_io)
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.out.flush()
    }
}

pub fn text(columns: &[&str], rows: impl IntoIterator<Item = Value>) -> io::Result<String> {
    let mut bytes = Vec::new();
    let mut sheet = Sheet::new(&mut bytes, columns)?;
    rows.into_iter().try_for_each(|row| sheet.add(&row))?;
    sheet.finish()?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// Keeps the kind of an I/O error, so that a closed pipe is still known as one.
fn into_io(error: csv::Error) -> io::Error {
    match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    }
}

fn cell(value: &Value) -> String {
    let text = match value {
        Value::Null => return String::new(),
        Value::Number(number) => {
            return number
                .as_f64()
                .filter(|_| number.is_f64())
                .map_or(number.to_string(), |real| real.to_string());
        }
        Value::String(text) => printable(text),
        other => printable(&other.to_string()),
    };
    // Where the list separator is `;` or a tab, a spreadsheet starts a new cell there, quoted or not.
    let mut safe = String::from(if text.starts_with('\t') { "'" } else { "" });
    for piece in text.split_inclusive([';', '\t', '\n']) {
        if piece.trim_start_matches(|c: char| c.is_whitespace() || c == '"').starts_with(FORMULA_STARTS) {
            safe.push('\'');
        }
        safe += piece;
    }
    safe
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn no_other_separator_starts_a_formula() {
        let row = json!({"a": "x;=1;\"@2\t+3\n-4; ok"});
        assert_eq!(super::cell(&row["a"]), "x;'=1;'\"@2\t'+3\n'-4; ok");
    }

    #[test]
    fn formulas_become_text_and_numbers_stay_numbers() {
        let rows = [json!({"a": " =1+1", "b": 0.0000001}), json!({"a": "x,\"y\"\u{1b}", "b": null})];
        assert_eq!(
            super::text(&["a", "b"], rows).unwrap(),
            "a,b\n' =1+1,0.0000001\n\"x,\"\"y\"\"\u{fffd}\",\n"
        );
    }
}
