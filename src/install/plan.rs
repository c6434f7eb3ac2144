//! The plans of `install` and `uninstall`.

use anyhow::Result;

use super::blockers::Blocker;
use super::hooks::{EVENTS, Hook, HookFile, OBSERVE_EVENT};
use super::schedule::choice::ScheduleChoice;
use super::schedule::job::{TimeOfDay, USUAL_TIME};
use super::schedule::{SCHEDULERS, Scheduler};
use super::{Target, blockers, hooks, lasting, legacy, plugin, schedule, statusline};
use crate::change::settings_file;
use crate::change::step::Step;
use crate::config::client::Client;
use crate::sys::clock::Millis;
use crate::sys::fault::fault;
use crate::sys::text::printable;
use crate::sys::{files, platform};
use crate::transcripts::claude::scan;

pub struct Choices {
    pub scheduler: Scheduler,
    pub schedule: ScheduleChoice,
    pub starts: bool,
    pub observe: bool,
    pub guard: bool,
    pub remind: bool,
    pub statusline: bool,
    pub replace_legacy: bool,
}

/// Fills in what the flags leave open: from the job that is installed, else from the last `install`, else with
/// the defaults.
pub fn choose_schedule(
    target: &Target<'_>,
    asked_scheduler: Option<Scheduler>,
    asked_time: Option<TimeOfDay>,
    now: Millis,
) -> (Scheduler, ScheduleChoice) {
    let earlier = ScheduleChoice::read(target.places);
    let (installed, job) = schedule::installed(target).unzip();
    let declined_earlier = earlier.as_ref().filter(|choice| choice.is_declined).map(|_| Scheduler::None);
    let chosen = asked_scheduler.or(installed).or(declined_earlier);
    let scheduler = chosen.unwrap_or_else(Scheduler::of_this_machine);

    let earlier_time = job.and_then(|job| job.at).or(earlier.as_ref().map(|choice| choice.at));
    let is_same_scheduler = scheduler == installed.unwrap_or(Scheduler::None);
    let choice = ScheduleChoice {
        is_declined: chosen == Some(Scheduler::None),
        at: asked_time.or(earlier_time).unwrap_or(USUAL_TIME),
        since: earlier.filter(|_| is_same_scheduler).map_or(now, |choice| choice.since),
    };
    (scheduler, choice)
}

pub fn plan(target: &Target<'_>, choices: &Choices) -> Result<Vec<Step>> {
    let mut file = HookFile::load(target)?;
    file.avoids_the_shell = !platform::HAS_POSIX_SHELL && !newest_client(target).needs_a_shell_for_hooks();
    let has_plugin = plugin::supplier(target).is_some();
    if has_plugin {
        file.remove_recording()?;
    } else {
        file.install_recording()?;
    }
    let has_observe_hook = file.our_call(OBSERVE_EVENT).is_some();
    // The plugin has an /observe too, but one in the user's commands takes the short name.
    let has_own_observe = has_observe_hook || hooks::has_observe_command(target.places);
    let adds_observe = choices.observe && (!has_plugin || has_own_observe);
    if adds_observe {
        check_client(target)?;
    }
    if adds_observe || has_observe_hook {
        file.install_observe()?;
    }
    file.install_guard_and_reminder(choices.guard, choices.remind)?;
    statusline::install(&mut file, choices.statusline, target)?;
    let mut retiring = Vec::new();
    if choices.replace_legacy {
        retiring = legacy::retire(&mut file, target, choices.starts)?;
    }

    let mut steps = Vec::new();
    steps.extend(lasting::refresh(target));
    steps.extend(Step::save_with_backup(&file.json));
    steps.extend(settings_file::note_if_created(target.places)?);
    if adds_observe {
        steps.extend(hooks::add_observe_command(target.places)?);
    }
    steps.append(&mut retiring);
    steps.extend(choices.schedule.save(target.places)?);
    if let Some(replaced) = replaced_scheduler(target, choices) {
        steps.extend(replaced.uninstall(target, choices.starts));
    }
    steps.extend(choices.scheduler.install(target, choices.schedule.at, choices.starts)?);
    Ok(steps)
}

/// The scheduler that has the job now, if `install` is to take it from there.
pub fn replaced_scheduler(target: &Target<'_>, choices: &Choices) -> Option<Scheduler> {
    let (scheduler, _) = schedule::installed(target)?;
    (scheduler != choices.scheduler).then_some(scheduler)
}

/// Asks the newest transcript rather than history, which a first install does not have yet.
fn newest_client(target: &Target<'_>) -> Client {
    Client(scan::newest_client(&target.places.projects()))
}

fn check_client(target: &Target<'_>) -> Result<()> {
    let client = newest_client(target);
    if client.skips_settings_with_an_unknown_hook() {
        let cause = format!(
            "your last session ran Claude Code {}, which would skip all of settings.json for the /observe hook",
            printable(client.version())
        );
        return Err(fault(cause, "update it and run a session, or leave out --observe; nothing was changed"));
    }
    Ok(())
}

/// What the user should know about an install, from the files as they are before it.
pub fn warnings(target: &Target<'_>, choices: &Choices) -> Result<Vec<String>> {
    let file = HookFile::load(target)?;
    let mut warnings = Vec::new();
    if let Some(found) = legacy::describe(&file, target).filter(|_| !choices.replace_legacy) {
        warnings.push(format!("{found}. `agentctl install --replace-legacy` retires it"));
    }
    if let Some(folder) = file.our_call(EVENTS[0]).and_then(|call| target.other_data_folder(call)) {
        warnings.push(format!(
            "history so far is in {folder}; to go on recording there, install with that as --data-dir"
        ));
    }
    if let Some(Blocker { cause, fix }) = blockers::find(target) {
        warnings.push(format!("the hook will not run: {cause}; {fix}"));
    }
    warnings.extend(statusline::obstacle(&file, target).filter(|_| choices.statusline));
    Ok(warnings)
}

/// Removes the hooks, and the jobs of these schedulers.
pub fn plan_removal(target: &Target<'_>, schedulers: &[Scheduler], stops: bool) -> Result<Vec<Step>> {
    let mut file = HookFile::load(target)?;
    statusline::remove(&mut file, target)?;
    file.remove(Hook::is_ours)?;
    let mut steps = settings_file::save_or_remove(&file.json, target.places);
    if hooks::has_observe_command(target.places) {
        steps.push(Step::Remove(hooks::observe_path(target.places)));
    }
    for scheduler in schedulers {
        steps.extend(scheduler.uninstall(target, stops));
    }
    let a_job_stays =
        SCHEDULERS.iter().any(|other| !schedulers.contains(other) && other.job(target).is_some());
    if !a_job_stays {
        let own_files = [target.places.schedule_choice(), target.places.program_copy()];
        steps.extend(own_files.into_iter().filter(|path| files::is_there(path)).map(Step::Remove));
    }
    Ok(steps)
}
