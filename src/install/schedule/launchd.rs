//! The daily job on macOS.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::job::{self, ActiveJob, DailyCommand, DailyJob, JobFailure, JobState, TimeOfDay};
use super::job_file;
use crate::change::step::{OnFailure, Step};
use crate::install::{Target, as_text};
use crate::sys::fault::fault;
use crate::sys::{files, platform, program};

const SHIPPED: &str = include_str!("../../../launchd/local.agentctl.daily.plist");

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

impl Plist {
    fn new(label: &str, command: &DailyCommand, at: TimeOfDay) -> Result<Self> {
        Ok(Self {
            label: label.into(),
            program_arguments: command.words().map(String::from).into(),
            start_calendar_interval: Some(plist::to_value(&at)?),
            ..plist::from_bytes(SHIPPED.as_bytes())?
        })
    }

    pub fn read(path: &Path) -> Option<Self> {
        plist::from_bytes(&files::read_bytes(path).ok()??).ok()
    }

    fn time(&self) -> Option<TimeOfDay> {
        plist::from_value(self.start_calendar_interval.as_ref()?).ok()
    }

    fn text(&self) -> Result<String> {
        let mut xml = Vec::new();
        plist::to_writer_xml_with_options(
            &mut xml,
            self,
            &plist::XmlWriteOptions::default().indent(b' ', 2),
        )?;
        Ok(String::from_utf8(xml)? + "\n")
    }
}

fn is_unedited(text: &str) -> bool {
    let written_anew = || {
        let job: Plist = plist::from_bytes(text.as_bytes()).ok()?;
        let command = DailyCommand::parse(&job.program_arguments)?;
        Plist::new(&job.label, &command, job.time()?).ok()?.text().ok()
    };
    text == SHIPPED || written_anew().is_some_and(|anew| anew == text)
}

pub fn folder(target: &Target<'_>) -> PathBuf {
    target.places.home.join("Library/LaunchAgents")
}

fn label(target: &Target<'_>) -> String {
    job::name_for_profile("local.agentctl.daily", target)
}

fn path(target: &Target<'_>) -> PathBuf {
    folder(target).join(label(target) + ".plist")
}

fn domain() -> String {
    format!("gui/{}", platform::user_id())
}

/// How `launchctl` is told which job is meant.
fn in_domain(label: &str) -> String {
    format!("{}/{label}", domain())
}

pub fn job(target: &Target<'_>) -> Option<DailyJob> {
    let file = Some(path(target)).filter(|file| files::is_there(file))?;
    let plist = Plist::read(&file).unwrap_or_default();
    Some(DailyJob { file, at: plist.time(), program: plist.program_arguments.first().map(PathBuf::from) })
}

pub fn state(target: &Target<'_>) -> JobState {
    let label = label(target);
    let loaded = program::run(&["launchctl", "print", &in_domain(&label)]);
    let disabled = program::run(&["launchctl", "print-disabled", &domain()]);
    // Older systems say `true`.
    let is_disabled =
        |list: &str| ["disabled", "true"].iter().any(|word| list.contains(&format!("\"{label}\" => {word}")));
    match (loaded, disabled) {
        // Over ssh, a user who is not logged in at the screen has no domain to ask.
        (Err(_), Err(cause)) => JobState::Unknown(cause),
        (_, Ok(list)) if is_disabled(&list) => JobState::Inactive("launchd has it disabled"),
        (Err(_), Ok(_)) => JobState::Inactive("launchd has not loaded it"),
        (Ok(loaded), _) if differs_from_file(&loaded, &path(target)) => JobState::Outdated,
        (Ok(loaded), _) => {
            JobState::Active(ActiveJob { failure: last_failure(&loaded, &label), ..ActiveJob::default() })
        }
    }
}

/// `launchctl print` gives each of a job's words a line, and has lines such as `"Hour" => 10`. Apple promises
/// nothing about that form, so an answer that lacks the list of words is taken to agree.
fn differs_from_file(loaded: &str, file: &Path) -> bool {
    let lines: Vec<&str> = loaded.lines().map(str::trim).collect();
    let plist = Plist::read(file).unwrap_or_default();
    let mut expected = plist.program_arguments.clone();
    if let Some(at) = plist.time() {
        expected.extend([format!("\"Hour\" => {}", at.hour), format!("\"Minute\" => {}", at.minute)]);
    }
    lines.contains(&"arguments = {") && expected.iter().any(|line| !lines.contains(&line.as_str()))
}

/// The value in a line such as `last exit code = 78: EX_CONFIG`.
fn field<'a>(loaded: &'a str, name: &str) -> Option<&'a str> {
    loaded.lines().find_map(|line| line.trim().strip_prefix(name)?.strip_prefix(" = "))
}

fn last_failure(loaded: &str, label: &str) -> Option<JobFailure> {
    let how = match (field(loaded, "last terminating signal"), field(loaded, "last exit code")) {
        (Some(signal), _) => format!("signal {signal}"),
        (None, None | Some("0" | "(never exited)")) => return None,
        (None, Some(code)) => format!("exit code {code}"),
    };
    Some(JobFailure {
        is_own_error: how.split(':').next() == Some("exit code 2"),
        how,
        minute: None,
        fix: format!(
            "allow agentctl under System Settings > General > Login Items, then run `launchctl kickstart {}`",
            in_domain(label)
        ),
    })
}

pub fn install(target: &Target<'_>, at: TimeOfDay, starts: bool) -> Result<Vec<Step>> {
    let path = path(target);
    let job = Plist::new(&label(target), &DailyCommand::new(target)?, at)?;
    let mut steps = Vec::new();
    // Only our own keys are compared, so a key that the user added stays until one of ours has to change.
    if Plist::read(&path).as_ref() != Some(&job) {
        steps = job_file::write(path.clone(), job.text()?, is_unedited)?;
    }
    // launchd refuses a file that others may write, as a umask of 002 would leave it.
    if !steps.is_empty() || files::mode_if_others_may_write(&path).is_some() {
        steps.push(Step::Protect(path.clone()));
    }
    // Loading a job runs it, so one that is loaded and unchanged is left alone.
    if !starts || (steps.is_empty() && matches!(state(target), JobState::Active(_))) {
        return Ok(steps);
    }
    steps.push(stop(&job.label));
    // A label that was once disabled stays so, whatever becomes of its file.
    steps.push(Step::run(&["launchctl", "enable", &in_domain(&job.label)], OnFailure::Ignore));
    // `bootout` returns before the job has gone, and until then `bootstrap` fails.
    steps.push(Step::run(&["launchctl", "bootstrap", &domain(), as_text(&path)?], OnFailure::Retry));
    Ok(steps)
}

pub fn uninstall(target: &Target<'_>, stops: bool) -> Vec<Step> {
    match job_file::remove(path(target), is_unedited) {
        Some(removal) if stops => vec![stop(&label(target)), removal],
        removal => Vec::from_iter(removal),
    }
}

pub fn stop(label: &str) -> Step {
    Step::run(&["launchctl", "bootout", &in_domain(label)], OnFailure::Ignore)
}

/// `bootout` returns before the job has gone, so this waits for up to three seconds.
pub fn confirm_stopped(target: &Target<'_>) -> Result<()> {
    let job = in_domain(&label(target));
    for pause in [0, 100, 200, 400, 800, 1600] {
        std::thread::sleep(Duration::from_millis(pause));
        let loaded = program::run(&["launchctl", "print", &job]).unwrap_or_default();
        if field(&loaded, "state").is_none() {
            return Ok(());
        }
    }
    Err(fault(
        "the daily job's file is gone, but launchd still has the job",
        format!("run `launchctl bootout {job}`; the job also ends when you log out"),
    ))
}
