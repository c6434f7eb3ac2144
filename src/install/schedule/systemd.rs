//! The daily job on Linux: a service and its timer.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::job::{self, ActiveJob, DailyCommand, DailyJob, JobFailure, JobState, TimeOfDay};
use super::systemctl::UnitProperties;
use super::{job_file, systemctl};
use crate::change::step::{OnFailure, Step};
use crate::install::Target;
use crate::sys::fault::fault;
use crate::sys::files;

const SHIPPED_SERVICE: &str = include_str!("../../../systemd/agentctl-daily.service");
const SHIPPED_TIMER: &str = include_str!("../../../systemd/agentctl-daily.timer");

/// The names of the job's two units.
struct Units {
    timer: String,
    service: String,
}

impl Units {
    fn new(target: &Target<'_>) -> Self {
        let name = job::name_for_profile("agentctl-daily", target);
        Self { timer: format!("{name}.timer"), service: format!("{name}.service") }
    }

    fn are_in(&self, folder: &Path) -> bool {
        files::is_there(&folder.join(&self.timer)) || files::is_there(&folder.join(&self.service))
    }

    /// What systemd says of the timer, and of the service.
    fn ask(&self) -> Result<[UnitProperties; 2], String> {
        Ok([UnitProperties::ask(&self.timer)?, UnitProperties::ask(&self.service)?])
    }

    /// The links that `systemctl enable` has made for the timer.
    fn enabling_links(&self, folder: &Path) -> Vec<PathBuf> {
        let mut links = Vec::new();
        for wants in files::paths_in(folder) {
            if wants.extension().is_some_and(|ending| ending == "wants") {
                links.push(wants.join(&self.timer));
            }
        }
        links.retain(|link| link.is_symlink());
        links
    }
}

/// Where the units may be. systemd starts before any shell, so it often lacks the shell's `XDG_CONFIG_HOME`.
fn unit_folders(target: &Target<'_>) -> Vec<PathBuf> {
    let homes = [target.config_home.clone(), target.places.home.join(".config")];
    distinct(homes.map(|home| home.join("systemd/user")))
}

/// With `Persistent=true`, systemd keeps the time of the timer's last run in a file, and never removes that.
fn stamps(units: &Units, target: &Target<'_>) -> Vec<PathBuf> {
    let homes = [target.data_home.clone(), target.places.home.join(".local/share")];
    let mut stamps = distinct(homes.map(|home| home.join(format!("systemd/timers/stamp-{}", units.timer))));
    stamps.retain(|stamp| files::is_there(stamp));
    stamps
}

fn distinct([first, second]: [PathBuf; 2]) -> Vec<PathBuf> {
    if files::real_path(&first) == files::real_path(&second) { vec![first] } else { vec![first, second] }
}

pub fn job(target: &Target<'_>) -> Option<DailyJob> {
    let units = Units::new(target);
    let folder = unit_folders(target).into_iter().find(|folder| units.are_in(folder))?;
    let words = command_in(&job_file::text(&folder.join(&units.service)));
    let file = folder.join(&units.timer);
    Some(DailyJob {
        at: time_in(&job_file::text(&file)),
        program: words.first().map(|program| target.places.expand(program)),
        file,
    })
}

pub fn state(target: &Target<'_>) -> JobState {
    let units = Units::new(target);
    let [timer, service] = match units.ask() {
        Ok(answers) => answers,
        Err(cause) => return JobState::Unknown(cause),
    };
    let mut masked = Vec::new();
    for (name, properties) in [(&units.timer, &timer), (&units.service, &service)] {
        if properties.get("LoadState") == "masked" {
            masked.push(name.clone());
        }
    }
    let either_has = |name, value| timer.get(name) == value || service.get(name) == value;
    if !masked.is_empty() {
        JobState::Masked(masked)
    } else if either_has("LoadState", "not-found") {
        JobState::Inactive("systemd does not find its files")
    } else if timer.get("LoadState") != "loaded" || service.get("LoadState") != "loaded" {
        JobState::Inactive("systemd cannot load its files")
    } else if !timer.is_active() {
        JobState::Inactive("its timer is stopped")
    } else if timer.get("UnitFileState") != "enabled" {
        JobState::Inactive("its timer will not start at the next login")
    } else if either_has("NeedDaemonReload", "yes") {
        JobState::Outdated
    } else {
        JobState::Active(ActiveJob {
            times: Some(describe_times(&timer.calendars())),
            program: service.program(),
            failure: service.has_failed().then(|| describe_failure(&service, &units.service)),
        })
    }
}

/// A drop-in file may give the timer other times than ours, or several.
fn describe_times(calendars: &[&str]) -> String {
    match calendars {
        [] => "at times of your own".into(),
        [calendar] if let Some(at) = time_in_calendar(calendar) => job::daily_at(at),
        _ => format!("at {}", calendars.join(" and ")),
    }
}

fn describe_failure(service: &UnitProperties, name: &str) -> JobFailure {
    let status = service.get("ExecMainStatus");
    let how = match service.get("Result") {
        "exit-code" => format!("exit code {status}"),
        "signal" | "core-dump" => format!("signal {status}"),
        "oom-kill" => "out of memory".into(),
        other => other.into(),
    };
    // Such as `Mon 2026-06-15 10:15:07 CEST`, in the same zone as this program's own times.
    let ended = service.get("InactiveEnterTimestamp");
    JobFailure {
        is_own_error: how == "exit code 2",
        how,
        minute: ended.split_once(' ').and_then(|(_weekday, time)| time.get(..16)).map(String::from),
        fix: format!(
            "correct what `systemctl --user status {name}` shows, then run `systemctl --user start {name}`"
        ),
    }
}

pub fn install(target: &Target<'_>, at: TimeOfDay, starts: bool) -> Result<Vec<Step>> {
    let units = Units::new(target);
    let command = DailyCommand::new(target)?;
    refuse_unusable_program(&command)?;
    let folder = choose_folder(&units, target, starts)?;
    let state = starts.then(|| state(target));
    refuse_masked(&units, &folder, state.as_ref())?;

    let mut steps = Vec::new();
    for other in unit_folders(target).into_iter().filter(|other| *other != folder) {
        steps.extend(remove_from(&other, &units));
    }
    let timer = folder.join(&units.timer);
    steps.extend(job_file::write(folder.join(&units.service), service_text(&command), is_unedited_service)?);
    steps.extend(job_file::write(timer.clone(), timer_text(at), is_unedited_timer)?);
    let is_in_effect = steps.is_empty() && matches!(state, Some(JobState::Active(_)));
    if !starts || is_in_effect {
        return Ok(steps);
    }

    // A timer that was linked from elsewhere is enabled by a link to there, which `enable` refuses to replace.
    for link in units.enabling_links(&folder) {
        if link.read_link().is_ok_and(|enabled| enabled != timer) {
            steps.push(Step::Remove(link));
        }
    }
    steps.push(systemctl::step(&["daemon-reload"], OnFailure::Stop));
    // That was a failure of the job as it was before.
    if UnitProperties::ask(&units.service).is_ok_and(|service| service.has_failed()) {
        steps.push(systemctl::step(&["reset-failed", &units.service], OnFailure::Ignore));
    }
    steps.push(systemctl::step(&["enable", &units.timer], OnFailure::Stop));
    steps.push(systemctl::step(&["restart", &units.timer], OnFailure::Stop));
    Ok(steps)
}

/// The folder in which systemd says that it looks. Where it is not asked or does not answer, the units stay where
/// they are.
fn choose_folder(units: &Units, target: &Target<'_>, asks: bool) -> Result<PathBuf> {
    let folders = unit_folders(target);
    for folder in &folders {
        match asks.then(|| systemctl::searches(folder)).flatten() {
            Some(true) => return Ok(folder.clone()),
            Some(false) => {}
            None => return Ok(folders.iter().find(|folder| units.are_in(folder)).unwrap_or(folder).clone()),
        }
    }
    Err(fault(
        format!("systemd does not look for units in {}", target.places.shorten(&folders[0])),
        "set XDG_CONFIG_HOME as `systemctl --user show-environment` shows it, or pass --scheduler none; \
         nothing was changed",
    ))
}

fn refuse_unusable_program(command: &DailyCommand) -> Result<()> {
    let [program, ..] = command.words();
    if program.contains(['\'', '"', '\\']) {
        let cause = format!("systemd cannot run {program}, whose path has a quote or backslash");
        return Err(fault(cause, "put agentctl in /usr/local/bin, or pass --scheduler none"));
    }
    Ok(())
}

/// A mask is the user's decision, so `install` does not lift it. Most masks are a link to /dev/null in the unit's
/// own place, which can be seen even where systemd does not answer.
fn refuse_masked(units: &Units, folder: &Path, state: Option<&JobState>) -> Result<()> {
    let mut masked = vec![units.timer.clone(), units.service.clone()];
    masked.retain(|name| {
        files::link_target(&folder.join(name)) == Path::new("/dev/null")
            || matches!(state, Some(JobState::Masked(names)) if names.contains(name))
    });
    if masked.is_empty() {
        return Ok(());
    }
    Err(fault(
        format!("systemd will not start the daily job, since you masked {}", masked.join(" and ")),
        format!(
            "run `systemctl --user unmask {}`, or pass --scheduler none; nothing was changed",
            masked.join(" ")
        ),
    ))
}

/// This removes the links itself, since `systemctl disable` needs systemd to answer and the files to be there.
pub fn uninstall(target: &Target<'_>, stops: bool) -> Vec<Step> {
    let units = Units::new(target);
    let mut removals = Vec::new();
    for folder in unit_folders(target) {
        removals.extend(remove_from(&folder, &units));
    }
    removals.extend(stamps(&units, target).into_iter().map(Step::Remove));
    if !stops || (removals.is_empty() && !has_outlived_its_files(&units)) {
        return removals;
    }
    let mut steps = vec![systemctl::step(&["stop", &units.timer, &units.service], OnFailure::Ignore)];
    steps.extend(removals);
    steps.push(systemctl::step(&["daemon-reload"], OnFailure::Ignore));
    // systemd goes on listing a failed unit after its file is gone.
    steps.push(systemctl::step(&["reset-failed", &units.timer, &units.service], OnFailure::Ignore));
    steps
}

fn remove_from(folder: &Path, units: &Units) -> Vec<Step> {
    let mut steps: Vec<Step> = units.enabling_links(folder).into_iter().map(Step::Remove).collect();
    steps.extend(job_file::remove(folder.join(&units.service), is_unedited_service));
    steps.extend(job_file::remove(folder.join(&units.timer), is_unedited_timer));
    steps
}

/// As after an `uninstall` that could not reach systemd. A unit whose file still exists somewhere else is not ours.
fn has_outlived_its_files(units: &Units) -> bool {
    let is_left_over = |unit: &UnitProperties| {
        (unit.is_active() || unit.has_failed()) && !Path::new(unit.get("FragmentPath")).exists()
    };
    units.ask().is_ok_and(|answers| answers.iter().any(is_left_over))
}

/// Files that were only written, as by `--no-start`, have neither a link nor a stamp.
pub fn may_be_running(target: &Target<'_>) -> bool {
    let units = Units::new(target);
    let is_enabled = unit_folders(target).iter().any(|folder| !units.enabling_links(folder).is_empty());
    is_enabled || !stamps(&units, target).is_empty() || has_outlived_its_files(&units)
}

pub fn confirm_stopped(target: &Target<'_>) -> Result<()> {
    let timer = Units::new(target).timer;
    match UnitProperties::ask(&timer) {
        Ok(properties) if properties.is_active() => Err(fault(
            "the daily job's files are gone, but systemd still runs its timer",
            format!("run `systemctl --user stop {timer}`"),
        )),
        Ok(_) => Ok(()),
        Err(cause) => Err(fault(
            format!(
                "the daily job's files are gone, but its timer may still run: systemd does not answer here ({cause})"
            ),
            "run this again in a login session, not under su or sudo; the timer also ends at the next reboot",
        )),
    }
}

fn timer_text(at: TimeOfDay) -> String {
    SHIPPED_TIMER.replace("10:15", &at.to_string())
}

fn time_in(timer: &str) -> Option<TimeOfDay> {
    timer.lines().find_map(|line| time_in_calendar(line.strip_prefix("OnCalendar=")?.trim()))
}

/// `None` unless it is every day at one time.
fn time_in_calendar(calendar: &str) -> Option<TimeOfDay> {
    let time = calendar.strip_prefix("*-*-* ").unwrap_or(calendar);
    time.parse().ok().or_else(|| time.strip_suffix(":00")?.parse().ok())
}

fn is_unedited_timer(text: &str) -> bool {
    time_in(text).is_some_and(|at| timer_text(at) == text)
}

fn service_text(command: &DailyCommand) -> String {
    let quoted =
        |word: &str| format!("\"{}\"", word.replace('\\', "\\\\").replace('"', "\\\"").replace('%', "%%"));
    let [program, arguments @ ..] = command.words();
    let mut line = vec![quoted(program)];
    for word in arguments {
        // systemd expands variables in arguments, but not in the program's path.
        line.push(if word.starts_with('/') { quoted(&word.replace('$', "$$")) } else { word.into() });
    }
    SHIPPED_SERVICE.replace("%h/.cargo/bin/agentctl daily", &line.join(" "))
}

/// The words that a service runs, with the home folder's `%h` as `~`.
fn command_in(service: &str) -> Vec<String> {
    let line = service.lines().find_map(|line| line.strip_prefix("ExecStart="));
    let mut words = line.and_then(shlex::split).unwrap_or_default();
    for (index, word) in words.iter_mut().enumerate() {
        if let Some(rest) = word.strip_prefix("%h") {
            *word = format!("~{rest}");
        }
        *word = word.replace("%%", "%");
        if index > 0 {
            *word = word.replace("$$", "$");
        }
    }
    words
}

fn is_unedited_service(text: &str) -> bool {
    text == SHIPPED_SERVICE
        || DailyCommand::parse(&command_in(text)).is_some_and(|command| service_text(&command) == text)
}
