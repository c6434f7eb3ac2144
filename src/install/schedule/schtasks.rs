//! The daily job on Windows. Task Scheduler keeps its own copy of the file, and ours says what was installed.

use std::path::PathBuf;

use anyhow::Result;
use quick_xml::escape::{partial_escape, unescape};

use super::job::{self, ActiveJob, DailyCommand, DailyJob, JobState, TimeOfDay};
use super::job_file;
use crate::change::step::{OnFailure, Step};
use crate::install::{Target, as_text};
use crate::sys::fault::fault;
use crate::sys::{files, program, stable_hash};

const SHIPPED: &str = include_str!("../../../schtasks/agentctl-daily.xml");

/// The name of our file, and up to version 0.3 of the task too.
fn short_name(target: &Target<'_>) -> String {
    job::name_for_profile("agentctl-daily", target)
}

/// All users of a machine share one set of task names, so this one ends in a hash of the user's home folder.
fn task_name(target: &Target<'_>) -> String {
    // Windows ignores the case of a path, and shells spell it in different ways.
    let user = stable_hash(target.places.home.to_string_lossy().to_lowercase()) as u32;
    format!("{}-user-{user:08x}", short_name(target))
}

/// Like the other schedulers' files, it is in one place whatever the data folder.
fn path(target: &Target<'_>) -> PathBuf {
    target.places.home.join("AppData").join("Local").join("agentctl").join(short_name(target) + ".xml")
}

/// The task as Task Scheduler has it. This asks for XML, since the other forms are in the user's language.
fn registered(name: &str) -> Option<String> {
    program::run(&["schtasks", "/query", "/tn", name, "/xml"]).ok()
}

/// The task that an earlier version made under the short name, unless it is another user's.
fn earlier_task(target: &Target<'_>) -> Option<String> {
    if !files::is_there(&path(target)) {
        return None;
    }
    let task = registered(&short_name(target))?;
    // The answer is in the console's code page, so only its ASCII can be compared.
    let ascii = |text: &str| text.chars().filter(char::is_ascii).collect::<String>();
    let own_folder = format!("--claude-dir {} ", quoted(&target.places.claude.to_string_lossy()));
    ascii(&element(&task, "Arguments")?).contains(&ascii(&own_folder)).then_some(task)
}

pub fn job(target: &Target<'_>) -> Option<DailyJob> {
    let file = path(target);
    let task = files::read_text(&file).ok()??;
    Some(DailyJob { file, at: time_in(&task), program: command_in(&task).first().map(PathBuf::from) })
}

pub fn state(target: &Target<'_>) -> JobState {
    let Some(task) = registered(&task_name(target)).or_else(|| earlier_task(target)) else {
        return JobState::Inactive("Task Scheduler does not have it");
    };
    if task.contains("<Enabled>false</Enabled>") {
        return JobState::Inactive("Task Scheduler has it disabled");
    }
    JobState::Active(ActiveJob { times: time_in(&task).map(job::daily_at), ..ActiveJob::default() })
}

pub fn install(target: &Target<'_>, at: TimeOfDay, starts: bool) -> Result<Vec<Step>> {
    let path = path(target);
    let mut steps = job_file::write(path.clone(), task_text(&DailyCommand::new(target)?, at), is_unedited)?;
    // Creating a task does not run it, and an earlier attempt may have failed, so it is created every time.
    if starts {
        let words = ["schtasks", "/create", "/tn", &task_name(target), "/xml", as_text(&path)?, "/f"];
        steps.push(Step::run(&words, OnFailure::Stop));
        steps.extend(earlier_task(target).map(|_| delete(&short_name(target))));
    }
    Ok(steps)
}

pub fn uninstall(target: &Target<'_>, stops: bool) -> Vec<Step> {
    let path = path(target);
    let Some(removal) = job_file::remove(path.clone(), is_unedited) else { return Vec::new() };
    let mut steps = Vec::new();
    if stops {
        steps.push(delete(&task_name(target)));
        steps.extend(earlier_task(target).map(|_| delete(&short_name(target))));
    }
    steps.push(removal);
    steps.extend(path.parent().map(|folder| Step::RemoveIfEmpty(folder.into())));
    steps
}

fn delete(name: &str) -> Step {
    Step::run(&["schtasks", "/delete", "/tn", name, "/f"], OnFailure::Ignore)
}

pub fn confirm_stopped(target: &Target<'_>) -> Result<()> {
    let name = task_name(target);
    if registered(&name).is_some_and(|task| task.contains("<Task")) {
        return Err(fault(
            "the daily job's file is gone, but Task Scheduler still has the task",
            format!("run `schtasks /delete /tn {name} /f`, as an administrator if you installed as one"),
        ));
    }
    Ok(())
}

fn task_text(command: &DailyCommand, at: TimeOfDay) -> String {
    let [program, arguments @ ..] = command.words().map(quoted);
    let mut task = SHIPPED.replace("T10:15", &format!("T{at}"));
    for (name, text) in [("Command", program), ("Arguments", arguments.join(" "))] {
        let shipped = element(SHIPPED, name).unwrap_or_default();
        task = task.replace(&format!("<{name}>{shipped}<"), &format!("<{name}>{}<", as_ascii(&text)));
    }
    task
}

/// From a start such as `2026-01-01T10:15:00`.
fn time_in(task: &str) -> Option<TimeOfDay> {
    element(task, "StartBoundary")?.split_once('T')?.1.get(..5)?.parse().ok()
}

/// The program and its arguments, without their quotes.
fn command_in(task: &str) -> Vec<String> {
    let Some(program) = element(task, "Command") else { return Vec::new() };
    let mut words = vec![program.trim_matches('"').to_owned()];
    let arguments = element(task, "Arguments").unwrap_or_default();
    for (index, part) in arguments.split('"').enumerate() {
        let is_in_quotes = index % 2 == 1;
        if is_in_quotes {
            words.push(part.into());
        } else {
            words.extend(part.split_whitespace().map(String::from));
        }
    }
    words
}

fn is_unedited(text: &str) -> bool {
    let written_anew = || Some(task_text(&DailyCommand::parse(&command_in(text))?, time_in(text)?));
    text == SHIPPED || written_anew().is_some_and(|anew| anew == text)
}

/// The text of the first element of this name.
fn element(xml: &str, name: &str) -> Option<String> {
    let escaped = xml.split_once(&format!("<{name}>"))?.1.split('<').next()?;
    Some(unescape(escaped).ok()?.into_owned())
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
        let task =
            task_text(&DailyCommand::parse(&words.map(String::from)).unwrap(), "07:05".parse().unwrap());
        for line in [
            r#"<Command>"C:\R&amp;D tools\agentctl.exe"<"#,
            r#"<Arguments>daily --claude-dir C:\Zo&#235; --data-dir "D:\my data"<"#,
            "<StartBoundary>2026-01-01T07:05:00<",
        ] {
            assert!(task.contains(line), "{task}");
        }
        assert_eq!(command_in(&task), words);
        assert!(is_unedited(&task) && !is_unedited(&task.replace("PT1H", "PT2H")));
    }
}
