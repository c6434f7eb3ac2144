//! The daily job in terms that suit every scheduler: its time, its command, and what the scheduler says of it.

use std::path::PathBuf;
use std::str::FromStr;

use anyhow::Result;

use crate::install::{Target, as_text};
use crate::sys::stable_hash;

pub const USUAL_TIME: TimeOfDay = TimeOfDay { hour: 10, minute: 15 };

/// Serialized as launchd spells it.
#[derive(Clone, Copy, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct TimeOfDay {
    pub hour: u8,
    pub minute: u8,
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

/// What the job runs. It names both folders, since no scheduler gives it the user's variables.
pub struct DailyCommand {
    program: String,
    claude: String,
    data: String,
}

impl DailyCommand {
    pub fn new(target: &Target<'_>) -> Result<Self> {
        Ok(Self {
            program: as_text(&target.binary)?.into(),
            claude: as_text(&target.places.claude)?.into(),
            data: as_text(&target.places.data)?.into(),
        })
    }

    /// `None` for a command that `install` would never write.
    pub fn parse(words: &[String]) -> Option<Self> {
        let [program, _, _, claude, _, data] = words else { return None };
        let command = Self { program: program.clone(), claude: claude.clone(), data: data.clone() };
        (command.words() == words).then_some(command)
    }

    pub fn words(&self) -> [&str; 6] {
        [&self.program, "daily", "--claude-dir", &self.claude, "--data-dir", &self.data]
    }
}

/// What a job's files say. The scheduler may have loaded something else.
pub struct DailyJob {
    /// The file that has its time.
    pub file: PathBuf,
    pub at: Option<TimeOfDay>,
    pub program: Option<PathBuf>,
}

/// What the scheduler itself says of the job.
pub enum JobState {
    /// The scheduler cannot be asked, for this reason.
    Unknown(String),
    /// The user has forbidden systemd to start these units.
    Masked(Vec<String>),
    /// It will not run, or not after the next login, for this reason.
    Inactive(&'static str),
    /// The scheduler runs an earlier version of the files, as after `--no-start`.
    Outdated,
    Active(ActiveJob),
}

/// The job as the scheduler has it. A field is `None` where the scheduler does not tell.
#[derive(Default)]
pub struct ActiveJob {
    /// Such as "daily at 10:15".
    pub times: Option<String>,
    pub program: Option<PathBuf>,
    /// Set if the last run failed. A run that never starts, or is killed, leaves no sign of that in `daily.log`.
    pub failure: Option<JobFailure>,
}

pub struct JobFailure {
    /// Such as "exit code 203".
    pub how: String,
    /// Whether it exited as agentctl does on an error, which `daily` then tries to log.
    pub is_own_error: bool,
    /// In local time, as `2026-06-15 10:15`.
    pub minute: Option<String>,
    pub fix: String,
}

pub fn daily_at(at: TimeOfDay) -> String {
    format!("daily at {at}")
}

/// A second Claude profile gets a job of its own.
pub fn name_for_profile(name: &str, target: &Target<'_>) -> String {
    if target.has_usual_claude_folder() {
        return name.into();
    }
    let profile = stable_hash(target.places.claude.as_os_str().as_encoded_bytes()) as u32;
    format!("{name}-{profile:08x}")
}
