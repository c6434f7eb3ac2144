//! What `status` says when runs are not being recorded. `doctor` has the details.

use super::doctor::{self, CheckResult, HOOK_LAST_RUN, OVERDUE, hooks};
use super::hooks::{EVENTS, HookFile};
use super::{Target, plugin, schedule};
use crate::config::project::FolderAccess;
use crate::model::next_step::{Concern, NextStep};
use crate::sys::clock::Millis;
use crate::usage::UsageIndex;

pub const DAILY_FAILED: &str = "The daily job failed.";

/// `is_daily` is for the daily job itself, whose earlier runs no longer matter.
pub fn of(target: &Target<'_>, index: &UsageIndex<'_>, is_daily: bool) -> Option<NextStep> {
    let step = |message: &str, words: &str| {
        Some(NextStep::new(Concern::Recording, message, target.places.command(words)))
    };
    let last_run: Option<Millis> = index.store.remembered(HOOK_LAST_RUN).ok()?;
    // The daily job cannot see a plugin in a project's folder, but it can see that the hook runs.
    let is_seen_to_run = target.reach != FolderAccess::Projects
        && last_run.is_some_and(|time| index.env.now - time <= OVERDUE);
    if !is_seen_to_run && !matches!(hooks::hook(target), Ok(CheckResult::Fine(_) | CheckResult::Warning(..)))
    {
        let is_missing = HookFile::load(target).is_ok_and(|file| file.our_call(EVENTS[0]).is_none());
        if is_missing && plugin::find(target).is_none() {
            return step(
                "Nothing records your runs yet. `agentctl install` sets that up.",
                "install --dry-run",
            );
        }
        return step("The hook cannot record your runs.", "doctor");
    }
    if matches!(hooks::hook_runs(index, target), Ok(CheckResult::Warning(..))) {
        return step("The hook has missed some of your sessions.", "doctor");
    }
    match doctor::daily_runs(target, index.env.now) {
        Ok(CheckResult::Broken(..)) if !is_daily => step(DAILY_FAILED, "doctor"),
        Ok(CheckResult::Warning(..)) if !is_daily && schedule::installed(target).is_some() => {
            step("The daily job has stopped running.", "doctor")
        }
        _ => None,
    }
}
