//! The daily job, whichever scheduler runs it.

pub mod choice;
pub mod job;
mod job_file;
pub mod launchd;
mod schtasks;
mod systemctl;
mod systemd;

use anyhow::Result;

use super::Target;
use crate::change::step::Step;
use crate::sys::platform::{self, System};
use crate::sys::shell;
use job::{DailyCommand, DailyJob, JobState, TimeOfDay};

#[derive(Clone, Copy, PartialEq, strum::Display, clap::ValueEnum)]
#[strum(serialize_all = "lowercase")]
pub enum Scheduler {
    Launchd,
    Systemd,
    Schtasks,
    None,
}

pub const SCHEDULERS: [Scheduler; 3] = [Scheduler::Launchd, Scheduler::Systemd, Scheduler::Schtasks];

impl Scheduler {
    pub fn of_this_machine() -> Self {
        match platform::SYSTEM {
            System::MacOs => Self::Launchd,
            System::Windows => Self::Schtasks,
            System::Linux if systemctl::answers() => Self::Systemd,
            System::Linux => Self::None,
        }
    }

    /// The job, if it has a file for this scheduler.
    pub fn job(self, target: &Target<'_>) -> Option<DailyJob> {
        match self {
            Self::Launchd => launchd::job(target),
            Self::Systemd => systemd::job(target),
            Self::Schtasks => schtasks::job(target),
            Self::None => None,
        }
    }

    /// Asks the scheduler.
    pub fn state(self, target: &Target<'_>) -> JobState {
        match self {
            Self::Launchd => launchd::state(target),
            Self::Systemd => systemd::state(target),
            Self::Schtasks => schtasks::state(target),
            Self::None => JobState::Inactive("there is no scheduler"),
        }
    }

    /// Without `starts`, the scheduler is neither asked nor told anything.
    pub fn install(self, target: &Target<'_>, at: TimeOfDay, starts: bool) -> Result<Vec<Step>> {
        match self {
            Self::Launchd => launchd::install(target, at, starts),
            Self::Systemd => systemd::install(target, at, starts),
            Self::Schtasks => schtasks::install(target, at, starts),
            Self::None => Ok(Vec::new()),
        }
    }

    /// A command to stop the job also fails where the job is not running, so these steps ignore its failure.
    /// [`Self::confirm_stopped`] tells the two apart.
    pub fn uninstall(self, target: &Target<'_>, stops: bool) -> Vec<Step> {
        match self {
            Self::Launchd => launchd::uninstall(target, stops),
            Self::Systemd => systemd::uninstall(target, stops),
            Self::Schtasks => schtasks::uninstall(target, stops),
            Self::None => Vec::new(),
        }
    }

    /// Whether there is a job to stop. This must be asked while its files are still there.
    pub fn may_be_running(self, target: &Target<'_>) -> bool {
        match self {
            Self::Systemd => systemd::may_be_running(target),
            _ => self.job(target).is_some(),
        }
    }

    /// Fails if a job that was running has outlived its files, or may have.
    pub fn confirm_stopped(self, target: &Target<'_>) -> Result<()> {
        match self {
            Self::Launchd => launchd::confirm_stopped(target),
            Self::Systemd => systemd::confirm_stopped(target),
            Self::Schtasks => schtasks::confirm_stopped(target),
            Self::None => Ok(()),
        }
    }
}

/// The job that has files, and its scheduler.
pub fn installed(target: &Target<'_>) -> Option<(Scheduler, DailyJob)> {
    SCHEDULERS.into_iter().find_map(|scheduler| Some((scheduler, scheduler.job(target)?)))
}

/// For a machine with no scheduler that agentctl knows.
pub fn cron_line(target: &Target<'_>, at: TimeOfDay) -> Result<String> {
    // cron reads a bare % as a line break, and leaves the backslash if it is inside quotes.
    let quoted = |word: &str| word.split('%').map(shell::quote).collect::<Vec<_>>().join(r"\%");
    let command = DailyCommand::new(target)?.words().map(quoted).join(" ");
    Ok(format!("{} {} * * * {command} >/dev/null", at.minute, at.hour))
}
