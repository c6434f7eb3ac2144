//! What `status` says when runs are not being recorded. `doctor` has the details.

use super::doctor::daily::{DailyRuns, OVERDUE};
use super::doctor::{CheckResult, HOOK_LAST_RUN, hooks};
use super::hooks::{EVENTS, HookFile};
use super::{Target, plugin, schedule};
use crate::config::project::FolderAccess;
use crate::model::next_step::{Concern, NextStep};
use crate::sys::clock::Millis;
use crate::sys::protected;
use crate::usage::UsageIndex;

pub const DAILY_FAILED: &str = "The daily job failed.";

/// `is_daily` is for the daily job itself, whose earlier runs no longer matter.
pub fn setup_step(target: &Target<'_>, index: &UsageIndex<'_>, is_daily: bool) -> Option<NextStep> {
    let step = |message: &str, words: &str| {
        Some(NextStep::new(Concern::Recording, message, target.places.command(words)).about([message]))
    };
    if is_hook_broken(target, index) {
        let is_missing = HookFile::load(target).is_ok_and(|file| file.our_call(EVENTS[0]).is_none());
        if is_missing && plugin::find(target).is_none() {
            return step(
                "Claude Code deletes old transcripts. `agentctl install` keeps their history.",
                "install --dry-run",
            );
        }
        return step("The hook cannot record your runs.", "doctor");
    }
    if matches!(hooks::hook_runs(index, target), Ok(CheckResult::Warning(..))) {
        return step("The hook has missed some of your sessions.", "doctor");
    }
    if is_daily {
        return None;
    }
    match DailyRuns::read(target, index.env.now).ok()? {
        DailyRuns::Failed { .. } => step(DAILY_FAILED, "doctor"),
        DailyRuns::NeverRan { .. } => step("The daily job has never run.", "doctor"),
        DailyRuns::Stopped { .. } if schedule::installed(target).is_some() => {
            step("The daily job has stopped running.", "doctor")
        }
        DailyRuns::Stopped { .. } | DailyRuns::InOrder(_) => None,
    }
}

fn is_hook_broken(target: &Target<'_>, index: &UsageIndex<'_>) -> bool {
    if target.reach != FolderAccess::Projects {
        // Where the daily job keeps out of the settings or the plugins, it cannot tell.
        if !protected::allows(&target.places.settings()) || !protected::allows(&target.places.plugins) {
            return false;
        }
        // The daily job cannot see a plugin in a project's folder, but it can see that the hook runs.
        let last_run: Option<Millis> = index.store.remembered(HOOK_LAST_RUN).unwrap_or_default();
        if last_run.is_some_and(|time| index.env.now - time <= OVERDUE) {
            return false;
        }
    }
    matches!(hooks::hook(target), Ok(CheckResult::Broken(..)) | Err(_))
}
