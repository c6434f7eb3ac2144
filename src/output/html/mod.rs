//! What the HTML pages share. Each is one file that may load nothing, and maud escapes all text.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::sys::clock;
use crate::sys::clock::Millis;
pub use crate::sys::text::one_line as text;

const POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:";

pub fn page(title: &str, header: Markup, body: Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                link rel="icon" href="data:,";
                title { (text(title)) " · agentctl" }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                header { (header) button #theme type="button" aria-label="Switch between light and dark" title="Light or dark" { "◐" } }
                main { (body) }
                script { (PreEscaped(include_str!("page.js"))) }
            }
        }
    };
    page.into_string() + "\n"
}

/// One of our own words for a status, a severity or a verdict.
pub fn badge(word: &str) -> Markup {
    html! { span class={ "badge " (word) } { (word) } }
}

pub fn stat(label: &str, value: &str, remark: &str) -> Markup {
    html! { .stat { span.note { (label) } b { (value) } span.note { (remark) } } }
}

pub fn cell(words: &str) -> Markup {
    html! { td.name title=[(words.len() > 24).then(|| text(words))] { (text(words)) } }
}

/// A cell that sorts by `value`. The unknown sorts below everything.
pub fn number(value: Option<f64>, shown: &str) -> Markup {
    html! { td.number data-value=(value.unwrap_or(-1.0)) { (shown) } }
}

/// A title that starts with `>` is for a column of numbers.
pub fn sortable(titles: &[&str], rows: Markup) -> Markup {
    html! {
        .scroll tabindex="0" {
            table {
                thead { tr { @for title in titles { th.number[title.starts_with('>')] scope="col" { button type="button" { (title.trim_start_matches('>')) } } } } }
                tbody { (rows) }
            }
        }
    }
}

pub fn filterable(label: &str, titles: &[&str], rows: Markup) -> Markup {
    html! { .filterable { input type="search" placeholder=(label) aria-label=(label); output.note {} (sortable(titles, rows)) } }
}

pub fn time_of_day(time: Millis) -> String {
    clock::iso(time).get(11..19).unwrap_or_default().into()
}

/// Such as "06-15 09:42", in UTC.
pub fn day_and_minute(time: Millis) -> String {
    clock::iso(time).get(5..16).unwrap_or_default().replace('T', " ")
}
