//! `doctor`'s checks. Each says what it found and, unless all is well, the fix.

pub mod daily;
mod extras;
pub mod hooks;
pub mod json;
pub mod switches;
pub mod text;

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use serde::Serialize;

use super::hooks::HookFile;
use super::{Target, legacy};
use crate::config::client::Client;
use crate::config::settings::{Layer, Settings, SettingsFile};
use crate::config::{Config, profiles};
use crate::history::store;
use crate::history::store::Store;
use crate::history::tally::Tally;
use crate::model::Kind;
use crate::sys::clock::{DAY, Millis};
use crate::sys::fault::Fault;
use crate::sys::text::{counted, some_of};
use crate::sys::{clock, files};
use crate::usage::UsageIndex;
use CheckResult::{Broken, Fine, Warning};
use hooks::{hook, hook_runs, observe, older_program};

/// A key of history's settings.
pub const HOOK_LAST_RUN: &str = "hook_last_run";

#[derive(Clone, Copy, PartialEq, Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Health {
    Ok,
    Warning,
    Fault,
}

#[derive(Serialize)]
pub struct Check {
    pub name: &'static str,
    pub status: Health,
    pub message: String,
    pub fix: Option<String>,
}

/// What one check found, before it has its name.
pub enum CheckResult {
    Fine(String),
    /// The message, then the fix.
    Warning(String, String),
    Broken(String, String),
}

/// Fails only on damage to history, which the caller repairs before it asks again.
pub fn run(target: &Target<'_>, index: Result<UsageIndex<'_>>, now: Millis) -> Result<Vec<Check>> {
    let mut checks = Vec::new();
    let mut add = |name, outcome: Result<CheckResult>| {
        let (status, message, fix) = match outcome {
            Ok(Fine(message)) => (Health::Ok, message, None),
            Ok(Warning(message, fix)) => (Health::Warning, message, Some(fix)),
            Ok(Broken(message, fix)) => (Health::Fault, message, Some(fix)),
            Err(error) if store::is_corruption(&error) => return Err(error),
            Err(error) => {
                let hint = error.downcast_ref::<Fault>().map(|fault| fault.hint.as_str());
                let fix = hint.unwrap_or("correct that, and run doctor again").to_owned();
                (Health::Fault, format!("{error:#}"), Some(fix))
            }
        };
        checks.push(Check { name, status, message, fix });
        Ok(())
    };
    add("hook", hook(target))?;
    if let Ok(index) = &index {
        add("hook runs", hook_runs(index, target))?;
    }
    let (schedule, daily_runs) = daily::check(target, now);
    add("schedule", Ok(schedule))?;
    add("daily runs", daily_runs)?;

    if let Ok(file) = HookFile::load(target) {
        let client = Client(index.as_ref().ok().and_then(|index| index.store.last_client().ok()?));
        if let Some(outcome) = observe(&file, &client, target) {
            add("/observe", Ok(outcome))?;
        }
        if let Some(outcome) = extras::guard(&file, target) {
            add("guard", Ok(outcome))?;
        }
        if let Some(outcome) = hooks::reminder(&file, target) {
            add("reminder", Ok(outcome))?;
        }
        if let Some(outcome) = extras::status_line(&file, target) {
            add("status line", Ok(outcome))?;
        }
        if let Some(outcome) = older_program(&file, target) {
            add("version", Ok(outcome))?;
        }
        if let Some(found) = legacy::describe(&file, target) {
            add("older script", Ok(Warning(found, target.places.command("install --replace-legacy"))))?;
        }
    }
    if let Some(outcome) = other_profiles(target) {
        add("profiles", Ok(outcome))?;
    }
    match index {
        Ok(index) => {
            let store = index.store;
            add("history", history(store, target, now))?;
            add("prices", prices(store, now))?;
            add("format", drift(store))?;
            add("listings", listings(&index))?;
            match switches::check_disabled_items(&index, target) {
                Ok(outcomes) => outcomes.into_iter().try_for_each(|outcome| add("switches", Ok(outcome)))?,
                Err(error) => add("switches", Err(error))?,
            }
            for outcome in switches::missed(store, target, now)? {
                add("failed calls", Ok(outcome))?;
            }
        }
        Err(error) => add("history", Err(error))?,
    }
    Ok(checks)
}

/// A config that cannot be read is another check's finding.
fn other_profiles(target: &Target<'_>) -> Option<CheckResult> {
    let places = target.places;
    let config = Config::load(&places.config()).ok()?;
    let unread = profiles::unread(places, &config);
    if unread.is_empty() {
        return None;
    }
    let found = some_of(unread.iter().map(|claude| places.shorten(claude)), 5);
    let all = config.other_claude_dirs.iter().chain(&unread).map(|claude| places.shorten(claude));
    let list = toml::Value::from(all.collect::<Vec<_>>());
    Some(Warning(
        format!("the transcripts in {found} are not read"),
        format!("set other_claude_dirs = {list} at the top of {}", places.shorten(places.config())),
    ))
}

/// Says so if a shell could not run this path, or this bare name.
pub(super) fn cannot_run(program: &Path, target: &Target<'_>) -> Option<String> {
    if which::which(program).is_ok() {
        return None;
    }
    Some(format!("runs {}, which is missing or not executable", target.places.shorten(program)))
}

/// The time and text of a log's last line.
pub(super) fn last_entry(log: &Path) -> Result<Option<(Millis, String)>> {
    files::check_regular(log)?;
    let text = files::read_text(log)?.unwrap_or_default();
    let (time, rest) = text.lines().last().and_then(|line| line.split_once(' ')).unwrap_or_default();
    Ok(clock::parse(time).map(|time| (time, rest.into())))
}

fn history(store: &Store, target: &Target<'_>, now: Millis) -> Result<CheckResult> {
    let places = target.places;
    let settings = Settings::global(places).in_folder(places, target.cwd);
    let cleanup = settings.cleanup_days();
    let mut raise = String::new();
    if let Some((_, file)) = settings.get(&["cleanupPeriodDays"]) {
        let who = if file.layer == Layer::Managed { "ask your administrator to " } else { "" };
        raise = format!("{who}raise cleanupPeriodDays in {}", places.shorten(&file.path));
    }
    let reach = match store.reaches_back_to()? {
        None => "it is empty".into(),
        Some(first) if now - first < DAY => "it reaches back less than a day".into(),
        Some(first) => format!(
            "it reaches back {}, to {}",
            counted((now - first) / DAY, "day"),
            clock::local_date(first)
        ),
    };
    let message =
        format!("{reach}; Claude Code keeps transcripts for {} (cleanupPeriodDays)", counted(cleanup, "day"));
    let has_invalid_cleanup = |file: &&Arc<SettingsFile>| {
        file.problem.as_ref().is_some_and(|problem| problem.contains("cleanupPeriodDays"))
    };
    // Where Claude Code has never run there is no history to write, which is no fault.
    Ok(if store.is_read_only && (places.claude.exists() || places.data.exists()) {
        Broken(
            format!("the data folder is read-only; {message}"),
            format!("make {} writable", places.shorten(&places.data)),
        )
    } else if let Some(file) = settings.files.iter().find(has_invalid_cleanup) {
        let path = places.shorten(&file.path);
        Broken(
            format!("{reach}; cleanupPeriodDays is not valid"),
            format!("raise cleanupPeriodDays in {path} to a whole number of days, without quotes"),
        )
    } else if cleanup < 3 {
        Warning(message, format!("{raise}, so that a missed day loses nothing"))
    } else {
        Fine(message)
    })
}

fn prices(store: &Store, now: Millis) -> Result<CheckResult> {
    let mut all = Tally::default();
    store.each_run(Millis::MIN..=now, |run| all.add(run))?;
    if all.unpriced == 0 {
        return Ok(Fine("every model that a subagent ran on has a price".into()));
    }
    let message =
        format!("{} on unpriced models: {}", counted(all.unpriced, "run"), some_of(&all.unpriced_models, 6));
    Ok(Warning(message, "add them under [prices] in config.toml, or upgrade agentctl".into()))
}

/// Compares what we expect Claude Code to load with what sessions really listed.
fn listings(index: &UsageIndex<'_>) -> Result<CheckResult> {
    let mut missing = BTreeSet::new();
    for definition in index.inventory.working().filter(|definition| definition.kind() != Kind::Plugin) {
        if index.is_unlisted(definition)? {
            missing.insert(definition.name());
        }
    }
    let unplaced = index.unplaced_names()?;
    let mut findings = Vec::new();
    if !missing.is_empty() {
        findings.push(format!("sessions should list {} and do not", some_of(&missing, 12)));
    }
    if !unplaced.is_empty() {
        let names = some_of(unplaced.iter().map(|id| &id.name), 12);
        findings.push(format!("sessions list {names}, for which agentctl finds no file"));
    }
    if findings.is_empty() {
        return Ok(Fine("no session disagrees with what agentctl expects to load".into()));
    }
    // Claude Code often adds bundled skills, so a name without a file is not an error.
    if missing.is_empty() {
        return Ok(Fine(findings.join("; ")));
    }
    let fix = "no review removes what is not listed; if Claude Code does have it, upgrade agentctl";
    Ok(Warning(findings.join("; "), fix.into()))
}

fn drift(store: &Store) -> Result<CheckResult> {
    let mut signs = Vec::new();
    let unclaimed = store.unclaimed_agents()?;
    if !unclaimed.is_empty() {
        let names = some_of(unclaimed.iter().collect::<BTreeSet<_>>(), 4);
        signs.push(format!(
            "{} that no call accounts for ({names})",
            counted(unclaimed.len(), "agent transcript")
        ));
    }
    let unread = store.files_not_understood()?;
    if !unread.is_empty() {
        let count = counted(unread.len(), "transcript");
        signs.push(format!("{count} with no record that agentctl knows ({})", some_of(&unread, 1)));
    }
    let skipped = match store.files_with_skips()? {
        0 => String::new(),
        damaged => format!("; damaged lines were skipped in {}", counted(damaged, "file")),
    };
    if signs.is_empty() {
        return Ok(Fine(format!("no sign of a change in Claude Code's format{skipped}")));
    }
    let fix = "if this grows, Claude Code's format has changed: upgrade agentctl, and hold off pruning";
    Ok(Warning(signs.join("; ") + &skipped, fix.into()))
}
