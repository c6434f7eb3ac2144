//! `doctor`'s checks of the daily job: that the scheduler has it, and that it runs.

use anyhow::Result;

use super::CheckResult::{Broken, Fine, Warning};
use super::{CheckResult, cannot_run, last_entry};
use crate::install::Target;
use crate::install::schedule::choice::ScheduleChoice;
use crate::install::schedule::job::{self, ActiveJob, DailyJob, JobFailure, JobState};
use crate::install::schedule::{self, Scheduler};
use crate::sys::clock::{self, DAY, Millis};
use crate::sys::files;

/// How `daily.log` starts the line of a run that went well.
pub const DAILY_OK: &str = "ok";
pub const OVERDUE: Millis = 3 * DAY;

/// How the job has run, as far as its own log and files tell.
pub enum DailyRuns {
    /// With the time of the last run, if there was one.
    InOrder(Option<Millis>),
    Failed {
        time: Millis,
        outcome: String,
    },
    /// It has run before, but not lately.
    Stopped {
        last: Millis,
    },
    NeverRan {
        installed: Millis,
    },
}

impl DailyRuns {
    /// This asks no scheduler, so that `status` can afford it.
    pub fn read(target: &Target<'_>, now: Millis) -> Result<Self> {
        let last = match last_entry(&target.places.daily_log())? {
            Some((time, outcome)) if outcome != DAILY_OK => return Ok(Self::Failed { time, outcome }),
            entry => entry.map(|(time, _)| time),
        };
        let choice = ScheduleChoice::read(target.places);
        let installed = match (schedule::installed(target), choice) {
            (Some(_), Some(choice)) if !choice.is_declined => Some(choice.since),
            // The job was set up by hand, or by a version that did not note the time.
            (Some((_, job)), _) => {
                Some(files::modified(&job.file)).filter(|time| *time > 0 && last.is_none())
            }
            (None, Some(choice)) if choice.is_declined => return Ok(Self::InOrder(last)),
            (None, _) => None,
        };
        let is_overdue = last.max(installed).is_some_and(|time| now - time > OVERDUE);
        Ok(match (last, installed) {
            (Some(last), _) if is_overdue => Self::Stopped { last },
            (None, Some(installed)) if is_overdue => Self::NeverRan { installed },
            _ => Self::InOrder(last),
        })
    }
}

/// The checks `schedule` and `daily runs`, which share the scheduler's answer.
pub fn check(target: &Target<'_>, now: Millis) -> (CheckResult, Result<CheckResult>) {
    let runs = DailyRuns::read(target, now);
    let has_run_lately = match runs {
        Ok(DailyRuns::InOrder(Some(time)) | DailyRuns::Failed { time, .. }) => now - time <= OVERDUE,
        _ => false,
    };
    let Some((scheduler, job)) = schedule::installed(target) else {
        let runs = runs.map(|runs| check_runs(runs, None, Scheduler::None, target));
        return (check_without_a_job(has_run_lately, target), runs);
    };
    let state = scheduler.state(target);
    let failure = if let JobState::Active(active) = &state { active.failure.as_ref() } else { None };
    let runs = runs.map(|runs| check_runs(runs, failure, scheduler, target));
    (check_job(scheduler, job, state, has_run_lately, target), runs)
}

fn check_without_a_job(has_run_lately: bool, target: &Target<'_>) -> CheckResult {
    if has_run_lately {
        return Fine("no scheduled job, but cron or you ran `daily` lately".into());
    }
    if ScheduleChoice::read(target.places).is_some_and(|choice| choice.is_declined) {
        return Fine("no scheduled job, as you chose with --scheduler none".into());
    }
    let mut fix = target.places.command("install");
    if Scheduler::of_this_machine() == Scheduler::None {
        let daily = target.places.command("daily");
        fix = format!("add the crontab line that `{fix}` prints, then run `{daily}`");
    }
    Warning("no scheduled job is installed".into(), fix)
}

fn check_job(
    scheduler: Scheduler,
    job: DailyJob,
    state: JobState,
    has_run_lately: bool,
    target: &Target<'_>,
) -> CheckResult {
    let install = target.places.command("install");
    let program = match &state {
        JobState::Active(ActiveJob { program: Some(loaded), .. }) => Some(loaded),
        _ => job.program.as_ref(),
    };
    if let Some(problem) = program.and_then(|program| cannot_run(program, target)) {
        return Broken(format!("the {scheduler} job {problem}"), install);
    }
    match state {
        JobState::Active(active) => {
            let times = active.times.or(job.at.map(job::daily_at));
            Fine(format!("{scheduler}, {}", times.as_deref().unwrap_or("daily")))
        }
        JobState::Outdated => Warning(
            format!("the job's files have changed, and {scheduler} still runs it the old way"),
            install,
        ),
        JobState::Inactive(reason) => {
            Warning(format!("the {scheduler} job is installed, but not active: {reason}"), install)
        }
        JobState::Masked(units) => Warning(
            format!("the {scheduler} job cannot start, since you masked {}", units.join(" and ")),
            format!("run `systemctl --user unmask {}`, then `{install}`", units.join(" ")),
        ),
        JobState::Unknown(_) if has_run_lately => {
            Fine(format!("{scheduler} does not answer in this session, but the job ran lately"))
        }
        JobState::Unknown(cause) => Warning(
            format!(
                "{scheduler} does not answer in this session, so the job may or may not be active ({cause})"
            ),
            format!(
                "run doctor in a login session; if {scheduler} does not answer there either, add the crontab line \
                 that `{}` prints",
                target.places.command("install --scheduler none")
            ),
        ),
    }
}

fn check_runs(
    runs: DailyRuns,
    failure: Option<&JobFailure>,
    scheduler: Scheduler,
    target: &Target<'_>,
) -> CheckResult {
    if let Some(failure) = failure.filter(|failure| !is_covered_by_the_log(failure, &runs)) {
        let run =
            failure.minute.as_ref().map_or("the last run".into(), |minute| format!("the run of {minute}"));
        return Broken(format!("{scheduler} says that {run} failed ({})", failure.how), failure.fix.clone());
    }
    let daily = target.places.command("daily");
    let mut catch_up = format!("run `{daily}`");
    if scheduler == Scheduler::Systemd {
        catch_up += "; a systemd timer stops at logout without `loginctl enable-linger`";
    }
    match runs {
        DailyRuns::InOrder(None) => Fine("it has not run yet".into()),
        DailyRuns::InOrder(Some(last)) => Fine(format!("it last ran {}", clock::local_minute(last))),
        DailyRuns::Stopped { last } => {
            Warning(format!("it last ran {}", clock::local_minute(last)), catch_up)
        }
        DailyRuns::NeverRan { installed } => Warning(
            format!("it has never run, though it was set up on {}", clock::local_date(installed)),
            catch_up,
        ),
        DailyRuns::Failed { time, outcome } => Broken(
            format!("the run of {} {outcome}", clock::local_minute(time)),
            format!("correct that, then run `{daily}`"),
        ),
    }
}

/// Where `daily` itself gave an error, its log has the cause, or else a later run by hand that went well. Any other
/// failure comes from how the scheduler runs it, and a run by hand proves nothing about that.
fn is_covered_by_the_log(failure: &JobFailure, runs: &DailyRuns) -> bool {
    if !failure.is_own_error {
        return false;
    }
    match runs {
        DailyRuns::Failed { .. } => true,
        // An older line means that the run could not even write its log.
        DailyRuns::InOrder(Some(last)) | DailyRuns::Stopped { last } => {
            failure.minute.as_ref().is_none_or(|failed| clock::local_minute(*last) >= *failed)
        }
        DailyRuns::InOrder(None) | DailyRuns::NeverRan { .. } => false,
    }
}
