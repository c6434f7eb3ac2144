//! The daily job, whichever scheduler runs it. None gives it the user's environment.

use std::path::PathBuf;
use std::str::FromStr;

use anyhow::Result;

use super::{Target, as_text, launchd, schtasks, systemd};
use crate::change::step::Step;
use crate::sys::platform::{self, System};
use crate::sys::{shell, stable_hash};

#[derive(Clone, Copy, PartialEq, strum::Display, clap::ValueEnum)]
#[strum(serialize_all = "lowercase")]
pub enum Scheduler {
    Launchd,
    Systemd,
    Schtasks,
    None,
}

/// Serialized as launchd spells it.
#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct TimeOfDay {
    pub hour: u8,
    pub minute: u8,
}

pub const USUAL_TIME: TimeOfDay = TimeOfDay { hour: 10, minute: 15 };

/// A job whose files are in place.
pub struct DailyJob {
    pub scheduler: Scheduler,
    pub at: Option<TimeOfDay>,
    pub program: Option<PathBuf>,
}

impl FromStr for TimeOfDay {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.split_once(':').map(|(hour, minute)| (hour.parse(), minute.parse())) {
            Some((Ok(hour @ 0..24), Ok(minute @ 0..60))) => Ok(Self { hour, minute }),
            _ => Err("a time of day looks like 10:15 or 22:30"),
        }
    }
}

impl std::fmt::Display for TimeOfDay {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{:02}:{:02}", self.hour, self.minute)
    }
}

impl Scheduler {
    pub fn of_this_machine() -> Self {
        match platform::SYSTEM {
            System::MacOs => Self::Launchd,
            System::Windows => Self::Schtasks,
            System::Linux if systemd::answers() => Self::Systemd,
            System::Linux => Self::None,
        }
    }

    pub fn install(self, target: &Target<'_>, at: TimeOfDay, starts: bool) -> Result<Vec<Step>> {
        match self {
            Self::Launchd => launchd::install(target, at, starts),
            Self::Systemd => systemd::install(target, at, starts),
            Self::Schtasks => schtasks::install(target, at, starts),
            Self::None => Ok(Vec::new()),
        }
    }

    pub fn uninstall(self, target: &Target<'_>, stops: bool) -> Vec<Step> {
        match self {
            Self::Launchd => launchd::uninstall(target, stops),
            Self::Systemd => systemd::uninstall(target, stops),
            Self::Schtasks => schtasks::uninstall(target, stops),
            Self::None => Vec::new(),
        }
    }

    pub fn is_active(self, target: &Target<'_>) -> bool {
        match self {
            Self::Launchd => launchd::is_active(target),
            Self::Systemd => systemd::is_active(target),
            Self::Schtasks => schtasks::is_active(target),
            Self::None => false,
        }
    }
}

pub fn installed(target: &Target<'_>) -> Option<DailyJob> {
    launchd::installed(target).or_else(|| systemd::installed(target)).or_else(|| schtasks::installed(target))
}

/// A second Claude profile gets a job of its own.
pub(super) fn job_name(name: &str, target: &Target<'_>) -> String {
    let profile = stable_hash(target.places.claude.as_os_str().as_encoded_bytes()) as u32;
    if target.has_usual_claude_folder() { name.into() } else { format!("{name}-{profile:08x}") }
}

/// For a machine with no scheduler that agentctl knows.
pub fn cron_line(target: &Target<'_>, at: TimeOfDay) -> Result<String> {
    // cron reads a bare % as a line break, and leaves the backslash if it is inside quotes.
    let quoted = |word: &str| word.split('%').map(shell::quote).collect::<Vec<_>>().join(r"\%");
    Ok(format!("{} {} * * * {} >/dev/null", at.minute, at.hour, daily_words(target)?.map(quoted).join(" ")))
}

pub(super) fn daily_words<'a>(target: &'a Target<'_>) -> Result<[&'a str; 6]> {
    let claude = as_text(&target.places.claude)?;
    Ok([
        as_text(&target.binary)?,
        "daily",
        "--claude-dir",
        claude,
        "--data-dir",
        as_text(&target.places.data)?,
    ])
}
