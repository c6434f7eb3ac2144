//! `doctor`'s checks of the hook: that it is registered, can run, and does.

use std::path::Path;

use anyhow::Result;

use super::CheckResult::{Broken, Fine, Warning};
use super::{CheckResult, HOOK_LAST_RUN, cannot_run, last_entry};
use crate::config::client::Client;
use crate::install::blockers::Blocker;
use crate::install::hooks::{EVENTS, HookFile, OBSERVE_EVENT, REMINDER_EVENT};
use crate::install::plugin::OwnPlugin;
use crate::install::{Target, blockers, hooks, lasting, plugin, schedule};
use crate::sys::clock::Millis;
use crate::sys::text::counted;
use crate::sys::{clock, files, platform, shell};
use crate::usage::UsageIndex;

/// One or two sessions may still be open, with no finished turn.
const MISSED_SESSIONS: usize = 3;

pub fn hook(target: &Target<'_>) -> Result<CheckResult> {
    let places = target.places;
    let file = HookFile::load(target)?;
    let missing: Vec<&str> = EVENTS.into_iter().filter(|event| file.our_call(event).is_none()).collect();
    // A plugin that only this project enables does not replace a registered hook.
    if let Some(plugin) = plugin::find(target)
        && (plugin.is_on_by_default || !missing.is_empty())
    {
        return Ok(plugin_hook(&plugin, missing.len() < EVENTS.len(), target));
    }
    if !missing.is_empty() {
        let path = places.shorten(places.settings());
        return Ok(Broken(
            format!("{path} has no agentctl hook for {}", missing.join(" or ")),
            target.places.command("install"),
        ));
    }
    for call in EVENTS.iter().filter_map(|event| file.our_call(event)) {
        if let Some(problem) = cannot_run(&call.program, target) {
            return Ok(Broken(format!("it {problem}"), target.places.command("install")));
        }
    }
    if let Some(Blocker { cause, fix }) = blockers::find(target) {
        return Ok(Broken(cause, fix));
    }
    if let Some(other) = file.our_call(EVENTS[0]).and_then(|call| target.other_data_folder(call)) {
        let message =
            format!("it records in {other}, but this command reads {}", places.shorten(&places.data));
        let install = target.places.command("install");
        return Ok(Warning(
            message,
            format!("set AGENTCTL_DATA_DIR to the first, or run `{install}` to use the second"),
        ));
    }
    Ok(Fine(format!("registered for {}", EVENTS.join(" and "))))
}

fn plugin_hook(plugin: &OwnPlugin, is_also_registered: bool, target: &Target<'_>) -> CheckResult {
    let supplied = format!("the plugin {} supplies it", plugin.id);
    if let Some(Blocker { cause, fix }) = blockers::find(target) {
        Broken(cause, fix)
    } else if !plugin.is_on_by_default {
        Warning(format!("{supplied}, but only in this project"), target.places.command("install"))
    } else if is_also_registered {
        let settings = target.places.shorten(target.places.settings());
        Warning(format!("{supplied}, and {settings} runs it a second time"), target.places.command("install"))
    } else if !plugin.is_on_here {
        let fix = "take it out of `enabledPlugins` in this project's settings";
        Broken(format!("{supplied}, but this project switches the plugin off"), fix.into())
    } else {
        Fine(supplied)
    }
}

/// An older program cannot write to history that a newer one has upgraded.
pub fn older_program(file: &HookFile<'_>, target: &Target<'_>) -> Option<CheckResult> {
    let message = |program: &Path| format!("{} is older than this agentctl", target.places.shorten(program));
    if let Some(plugin) = plugin::find(target).filter(|plugin| lasting::is_older(&plugin.program)) {
        let fix = format!("claude plugin update {}", shell::quote(&plugin.id));
        return Some(Warning(message(&plugin.program), fix));
    }
    let mut programs = Vec::new();
    programs.extend(file.our_call(EVENTS[0]).map(|call| call.program));
    programs.extend(schedule::installed(target).and_then(|(_, job)| job.program));
    // Where `install` would name the copy, so does the crontab line that it printed.
    if target.copy_from.is_some() {
        programs.push(target.binary.clone());
    }
    let older = programs.iter().find(|program| lasting::is_older(program))?;
    Some(Warning(message(older), target.places.command("install")))
}

/// `/observe` needs its command file and its hook. With neither, nobody has asked for it.
pub fn observe(file: &HookFile<'_>, client: &Client, target: &Target<'_>) -> Option<CheckResult> {
    if client.skips_settings_with_an_unknown_hook() && file.our_call(OBSERVE_EVENT).is_some() {
        let message = format!("Claude Code {} skips all of your settings for this hook", client.version());
        return Some(Warning(message, "update Claude Code, and run a session".into()));
    }
    let problem = match (hooks::has_observe_command(target.places), file.our_call(OBSERVE_EVENT)) {
        (false, None) => return None,
        (false, Some(_)) => "its hook is registered, but commands/observe.md is not agentctl's".into(),
        (true, None) => format!("it has no {OBSERVE_EVENT} hook, so the model would answer it"),
        (true, Some(call)) => match cannot_run(&call.program, target) {
            Some(problem) => format!("it {problem}"),
            None => return Some(Fine("its command and hook are in place".into())),
        },
    };
    let mut fix = target.places.command("install --observe");
    if hooks::observe_path(target.places).exists() && !hooks::has_observe_command(target.places) {
        fix = format!("rename that file, then run `{fix}`");
    }
    Some(Warning(problem, fix))
}

/// Catches causes that the other checks miss, such as a value that invalidates the settings.
fn missed_sessions(
    index: &UsageIndex<'_>,
    target: &Target<'_>,
    last_run: Option<Millis>,
) -> Result<Option<CheckResult>> {
    let places = target.places;
    let Some(stamp) = files::Stamp::read(&places.settings()) else { return Ok(None) };
    let since = stamp.modified().max(last_run.unwrap_or(0));
    let missed =
        index.sessions()?.newest_with_listings().take_while(|session| session.stored.began > since).count();
    if missed < MISSED_SESSIONS || !matches!(hook(target), Ok(Fine(_))) {
        return Ok(None);
    }
    Ok(Some(Warning(
        format!("it did not run in the last {}", counted(missed, "session")),
        "that is normal under --bare or --setting-sources; else run doctor in their project, and start Claude \
         Code, which names any bad value that invalidates your settings".into(),
    )))
}

pub fn hook_runs(index: &UsageIndex<'_>, target: &Target<'_>) -> Result<CheckResult> {
    let store = index.store;
    let log = target.places.hook_log();
    let last_run: Option<Millis> = store.remembered(HOOK_LAST_RUN)?;
    let ran = match last_run {
        Some(time) => format!("it last ran {}", clock::local_minute(time)),
        None => "it has not run yet".into(),
    };
    let last_fault = last_entry(&log)?;
    let last_sign = last_run.max(last_fault.as_ref().map(|(time, _)| *time));
    if let Some(warning) = missed_sessions(index, target, last_sign)? {
        return Ok(warning);
    }
    let Some((time, fault)) = last_fault else { return Ok(Fine(format!("{ran}; no faults"))) };
    let message = format!("{ran}; its last error, {}: {fault}", clock::local_minute(time));
    if last_run.is_some_and(|run| run > time) {
        return Ok(Fine(message));
    }
    let remove = format!("{} {}", platform::REMOVE_COMMAND, shell::quote(&log.to_string_lossy()));
    Ok(Warning(
        message,
        format!("run `{}` to catch up, and `{remove}` once you have read it", target.places.command("sync")),
    ))
}

/// Without its hook, nobody has asked for the reminder.
pub fn reminder(file: &HookFile<'_>, target: &Target<'_>) -> Option<CheckResult> {
    let call = file.our_call(REMINDER_EVENT)?;
    let install = target.places.command("install");
    Some(if let Some(problem) = cannot_run(&call.program, target) {
        Warning(format!("it {problem}"), install)
    } else if let Some(Blocker { cause, fix }) = blockers::find(target) {
        Warning(cause, fix)
    } else if let Some(other) = target.other_data_folder(call) {
        Warning(format!("it reads its news in {other}"), install)
    } else {
        Fine("it is in place".into())
    })
}
