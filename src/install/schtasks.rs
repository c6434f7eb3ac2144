//! The daily job on Windows. Task Scheduler keeps its own copy of the file, and ours says what was installed.

use std::path::PathBuf;

use anyhow::Result;
use quick_xml::escape::{partial_escape, unescape};

use super::schedule::{DailyJob, Scheduler, TimeOfDay};
use super::{Target, as_text, schedule};
use crate::change::step::{OnFailure, Step};
use crate::sys::files::Access;
use crate::sys::{files, program};

const SHIPPED: &str = include_str!("../../schtasks/agentctl-daily.xml");

fn name(target: &Target<'_>) -> String {
    schedule::job_name("agentctl-daily", target)
}

/// Like the other schedulers' files, it is in one place whatever the data folder.
fn path(target: &Target<'_>) -> PathBuf {
    target.places.home.join("AppData").join("Local").join("agentctl").join(name(target) + ".xml")
}

pub fn installed(target: &Target<'_>) -> Option<DailyJob> {
    let task = files::read_text(&path(target)).ok()??;
    let time = element(&task, "StartBoundary").and_then(|start| start.split_once('T')?.1.get(..5));
    let program = element(&task, "Command").and_then(|command| unescape(command).ok());
    Some(DailyJob {
        scheduler: Scheduler::Schtasks,
        at: time.and_then(|time| time.parse().ok()),
        program: program.map(|program| program.trim_matches('"').into()),
    })
}

pub fn install(target: &Target<'_>, at: TimeOfDay, starts: bool) -> Result<Vec<Step>> {
    let path = path(target);
    let task = task(&schedule::daily_words(target)?, at);
    let mut steps = Vec::from_iter(Step::write(path.clone(), task, Access::Shared)?);
    // Creating a task does not run it, and an earlier attempt may have failed.
    if starts {
        let words = ["schtasks", "/create", "/tn", &name(target), "/xml", as_text(&path)?, "/f"];
        steps.push(Step::run(&words, OnFailure::Stop));
    }
    Ok(steps)
}

pub fn uninstall(target: &Target<'_>, stops: bool) -> Vec<Step> {
    let path = path(target);
    let mut steps = Vec::new();
    if files::is_there(&path) {
        steps.extend(
            stops.then(|| Step::run(&["schtasks", "/delete", "/tn", &name(target), "/f"], OnFailure::Ignore)),
        );
        steps.push(Step::Remove(path.clone()));
        steps.extend(path.parent().map(|folder| Step::RemoveIfEmpty(folder.into())));
    }
    steps
}

/// It asks for XML, since the other forms are in the user's language.
pub fn is_active(target: &Target<'_>) -> bool {
    let task = program::run(&["schtasks", "/query", "/tn", &name(target), "/xml"]);
    task.is_ok_and(|task| !task.contains("<Enabled>false</Enabled>"))
}

fn task([program, arguments @ ..]: &[&str; 6], at: TimeOfDay) -> String {
    let arguments: Vec<String> = arguments.iter().map(|word| quoted(word)).collect();
    let mut task = SHIPPED.replace("T10:15", &format!("T{at}"));
    for (name, text) in [("Command", quoted(program)), ("Arguments", arguments.join(" "))] {
        let shipped = element(SHIPPED, name).unwrap_or_default();
        task = task.replace(&format!("<{name}>{shipped}<"), &format!("<{name}>{}<", as_ascii(&text)));
    }
    task
}

fn element<'a>(xml: &'a str, name: &str) -> Option<&'a str> {
    xml.split_once(&format!("<{name}>"))?.1.split('<').next()
}

/// A path on Windows holds no quote, but a backslash at its end would escape ours.
fn quoted(word: &str) -> String {
    if word.contains(' ') { format!("\"{}\"", word.trim_end_matches('\\')) } else { word.into() }
}

/// schtasks reads a file that is not UTF-16 in the machine's code page.
fn as_ascii(text: &str) -> String {
    let spell = |c: char| if c.is_ascii() { c.to_string() } else { format!("&#{};", u32::from(c)) };
    partial_escape(text).chars().map(spell).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn odd_paths_are_quoted_and_written_as_ascii() {
        let words =
            [r"C:\R&D tools\agentctl.exe", "daily", "--claude-dir", r"C:\Zoë", "--data-dir", r"D:\my data"];
        let task = task(&words, "07:05".parse().unwrap());
        assert_eq!(element(&task, "Command"), Some(r#""C:\R&amp;D tools\agentctl.exe""#));
        assert_eq!(
            element(&task, "Arguments"),
            Some(r#"daily --claude-dir C:\Zo&#235; --data-dir "D:\my data""#)
        );
        assert_eq!(element(&task, "StartBoundary"), Some("2026-01-01T07:05:00"));
    }
}
