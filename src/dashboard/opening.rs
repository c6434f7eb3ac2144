//! The top of the dashboard, which says what `status` says.

use maud::{Markup, html};

use crate::output::html::text;
use crate::output::table::Column;
use crate::status::text::Spenders;
use crate::status::{self, Standing};

pub fn section(status: &Standing<'_>, spenders: &Spenders, is_anonymous: bool) -> Markup {
    let Spenders { columns, rows } = spenders;
    let is_number = |column: &Column| matches!(column, Column::Right(_));
    html! {
        .pair.opening {
            section {
                h2 { (status::text::headline(status)) }
                @if !rows.is_empty() {
                    .scroll tabindex="0" {
                        table {
                            thead { tr { @for column in columns { th.number[is_number(column)] scope="col" { (column.title()) } } } }
                            tbody { @for row in rows { tr { @for (cell, column) in row.iter().zip(columns) { td.number[is_number(column)] { (text(cell)) } } } } }
                        }
                    }
                }
            }
            section {
                h2 { "Next steps" }
                @if status.next_steps().is_empty() { p.empty { "Nothing needs your attention." } }
                ol {
                    @for step in status.next_steps() {
                        li.fault[step.is_about_a_fault()] {
                            (text(&step.message.replace('`', ""))) " "
                            code { (text(&if is_anonymous { without_paths(&step.command) } else { step.command.clone() })) }
                        }
                    }
                }
            }
        }
    }
}

/// A path can only come after a command's own words.
fn without_paths(command: &str) -> String {
    let is_own =
        |word: &&str| word.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') && !word.ends_with("-dir");
    command.split(' ').take_while(is_own).collect::<Vec<_>>().join(" ")
}
