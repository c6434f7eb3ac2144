//! The daily job on macOS.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::schedule::{DailyJob, Scheduler, TimeOfDay};
use super::{Target, as_text, schedule};
use crate::change::step::{OnFailure, Step};
use crate::sys::files::Access;
use crate::sys::{files, platform, program};

const SHIPPED: &[u8] = include_bytes!("../../launchd/local.agentctl.daily.plist");

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Plist {
    pub label: String,
    program_arguments: Vec<String>,
    /// A user's own job may have a list of times here.
    start_calendar_interval: Option<plist::Value>,
    run_at_load: bool,
    process_type: String,
}

pub fn folder(target: &Target<'_>) -> PathBuf {
    target.places.home.join("Library/LaunchAgents")
}

fn label(target: &Target<'_>) -> String {
    schedule::job_name("local.agentctl.daily", target)
}

fn path(target: &Target<'_>) -> PathBuf {
    folder(target).join(label(target) + ".plist")
}

pub fn read(path: &Path) -> Option<Plist> {
    plist::from_bytes(&files::read_bytes(path).ok()??).ok()
}

pub fn installed(target: &Target<'_>) -> Option<DailyJob> {
    let path = path(target);
    let plist = path.exists().then(|| read(&path).unwrap_or_default())?;
    Some(DailyJob {
        scheduler: Scheduler::Launchd,
        at: plist.start_calendar_interval.and_then(|time| plist::from_value(&time).ok()),
        program: plist.program_arguments.first().map(PathBuf::from),
    })
}

pub fn install(target: &Target<'_>, at: TimeOfDay, starts: bool) -> Result<Vec<Step>> {
    let path = path(target);
    let job = Plist {
        label: label(target),
        program_arguments: schedule::daily_words(target)?.map(String::from).into(),
        start_calendar_interval: Some(plist::to_value(&at)?),
        ..plist::from_bytes(SHIPPED)?
    };
    let mut steps = Vec::new();
    if read(&path).as_ref() != Some(&job) {
        let mut xml = Vec::new();
        plist::to_writer_xml_with_options(
            &mut xml,
            &job,
            &plist::XmlWriteOptions::default().indent(b' ', 2),
        )?;
        steps.extend(Step::write(path.clone(), String::from_utf8(xml)? + "\n", Access::Shared)?);
    }
    // launchd refuses a file that others may write, as a umask of 002 would leave it.
    if !steps.is_empty() || files::mode_if_others_may_write(&path).is_some() {
        steps.push(Step::Protect(path.clone()));
    }
    // Loading a job runs it, so one that is loaded and unchanged is left alone.
    if starts && !(steps.is_empty() && active_job(target).is_some_and(|loaded| !is_older(&loaded, &job, at)))
    {
        steps.push(stop(&job.label));
        // A label that was once disabled stays so, whatever becomes of its file.
        steps.push(Step::run(
            &["launchctl", "enable", &format!("{}/{}", domain(), job.label)],
            OnFailure::Ignore,
        ));
        // `bootout` returns before the job has gone, and until then `bootstrap` fails.
        steps.push(Step::run(&["launchctl", "bootstrap", &domain(), as_text(&path)?], OnFailure::Retry));
    }
    Ok(steps)
}

pub fn uninstall(target: &Target<'_>, stops: bool) -> Vec<Step> {
    let mut steps = Vec::new();
    if files::is_there(&path(target)) {
        steps.extend(stops.then(|| stop(&label(target))));
        steps.push(Step::Remove(path(target)));
    }
    steps
}

pub fn is_active(target: &Target<'_>) -> bool {
    active_job(target).is_some()
}

/// What launchd says of the job, if it is loaded now and will be after the next login too.
fn active_job(target: &Target<'_>) -> Option<String> {
    let label = label(target);
    let is_disabled = |list: String| {
        ["disabled", "true"].iter().any(|word| list.contains(&format!("\"{label}\" => {word}")))
    };
    let loaded = program::run(&["launchctl", "print", &format!("{}/{label}", domain())]).ok()?;
    (!program::run(&["launchctl", "print-disabled", &domain()]).is_ok_and(is_disabled)).then_some(loaded)
}

/// Whether launchd has loaded an earlier file, as after `--no-start`. It lists a job's words and times.
fn is_older(loaded: &str, job: &Plist, at: TimeOfDay) -> bool {
    let lines: Vec<&str> = loaded.lines().map(str::trim).collect();
    let times = [format!("\"Hour\" => {}", at.hour), format!("\"Minute\" => {}", at.minute)];
    lines.contains(&"arguments = {")
        && !job.program_arguments.iter().chain(&times).all(|line| lines.contains(&&**line))
}

pub fn stop(label: &str) -> Step {
    Step::run(&["launchctl", "bootout", &format!("{}/{label}", domain())], OnFailure::Ignore)
}

fn domain() -> String {
    format!("gui/{}", platform::user_id())
}
