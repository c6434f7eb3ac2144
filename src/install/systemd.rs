//! The daily job on Linux: a service and its timer.

use std::path::PathBuf;

use anyhow::Result;

use super::schedule::{DailyJob, Scheduler, TimeOfDay};
use super::{Target, schedule};
use crate::change::step::{OnFailure, Step};
use crate::sys::fault::fault;
use crate::sys::files::Access;
use crate::sys::{files, program};

const SERVICE: &str = include_str!("../../systemd/agentctl-daily.service");
const TIMER: &str = include_str!("../../systemd/agentctl-daily.timer");

fn unit(target: &Target<'_>, kind: &str) -> String {
    format!("{}.{kind}", schedule::job_name("agentctl-daily", target))
}

fn path(target: &Target<'_>, kind: &str) -> PathBuf {
    target.config_home.join("systemd/user").join(unit(target, kind))
}

pub fn installed(target: &Target<'_>) -> Option<DailyJob> {
    let service = files::read_text(&path(target, "service")).ok()??;
    let timer = files::read_text(&path(target, "timer")).ok()??;
    let time = timer.lines().find_map(|line| line.strip_prefix("OnCalendar=*-*-* ")?.get(..5));
    let command = service.lines().find_map(|line| shlex::split(line.strip_prefix("ExecStart=")?));
    let program = command.unwrap_or_default().first().map(|word| match word.strip_prefix("%h") {
        Some(rest) => target.places.expand(format!("~{rest}")),
        None => word.replace("%%", "%").into(),
    });
    Some(DailyJob { scheduler: Scheduler::Systemd, at: time.and_then(|time| time.parse().ok()), program })
}

pub fn install(target: &Target<'_>, at: TimeOfDay, starts: bool) -> Result<Vec<Step>> {
    let mut steps = Vec::new();
    steps.extend(Step::write(path(target, "service"), service(target)?, Access::Shared)?);
    steps.extend(Step::write(
        path(target, "timer"),
        TIMER.replace("10:15", &at.to_string()),
        Access::Shared,
    )?);
    if starts && !(steps.is_empty() && is_active(target) && !has_older_units(target)) {
        steps.push(systemctl(&["daemon-reload"], OnFailure::Stop));
        steps.push(systemctl(&["enable", &unit(target, "timer")], OnFailure::Stop));
        steps.push(systemctl(&["restart", &unit(target, "timer")], OnFailure::Stop));
    }
    Ok(steps)
}

pub fn uninstall(target: &Target<'_>, stops: bool) -> Vec<Step> {
    // With `Persistent=true`, systemd keeps the time of the last run in a file, and never removes that.
    let stamp = target.data_home.join(format!("systemd/timers/stamp-{}", unit(target, "timer")));
    let paths = [path(target, "service"), path(target, "timer"), stamp];
    let mut steps: Vec<Step> =
        paths.into_iter().filter(|path| files::is_there(path)).map(Step::Remove).collect();
    if stops && !steps.is_empty() {
        steps.insert(0, systemctl(&["disable", "--now", &unit(target, "timer")], OnFailure::Ignore));
        steps.push(systemctl(&["daemon-reload"], OnFailure::Ignore));
    }
    steps
}

/// Running now, and after the next login too.
pub fn is_active(target: &Target<'_>) -> bool {
    let timer = unit(target, "timer");
    ["is-active", "is-enabled"]
        .iter()
        .all(|question| program::run(&["systemctl", "--user", question, &timer]).is_ok())
}

/// As after `--no-start`, or a reload that failed.
fn has_older_units(target: &Target<'_>) -> bool {
    let [service, timer] = ["service", "timer"].map(|kind| unit(target, kind));
    let answer =
        program::run(&["systemctl", "--user", "show", "--property=NeedDaemonReload", &service, &timer]);
    answer.is_ok_and(|answer| answer.contains("=yes"))
}

pub fn answers() -> bool {
    program::run(&["systemctl", "--user", "show-environment"]).is_ok()
}

fn systemctl(arguments: &[&str], on_failure: OnFailure) -> Step {
    Step::run(&[&["systemctl", "--user"], arguments].concat(), on_failure)
}

fn service(target: &Target<'_>) -> Result<String> {
    let [program, arguments @ ..] = schedule::daily_words(target)?;
    if program.contains(['\'', '"', '\\']) {
        let cause = format!("systemd cannot run {program}, whose path has a quote or backslash");
        return Err(fault(cause, "put agentctl in /usr/local/bin, or pass --scheduler none"));
    }
    let quoted =
        |word: &str| format!("\"{}\"", word.replace('\\', "\\\\").replace('"', "\\\"").replace('%', "%%"));
    let mut line = vec![quoted(program)];
    for word in arguments {
        // systemd expands variables in arguments, but not in the program's path.
        line.push(if word.starts_with('/') { quoted(&word.replace('$', "$$")) } else { word.into() });
    }
    Ok(SERVICE.replace("%h/.cargo/bin/agentctl daily", &line.join(" ")))
}
