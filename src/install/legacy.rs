//! The older tracking script: a Stop hook, and a launchd job for its summary.

use std::path::PathBuf;

use anyhow::Result;

use super::Target;
use super::hooks::HookFile;
use super::schedule::launchd::{self, Plist};
use crate::change::step::Step;
use crate::sys::files;

const HOOK_SCRIPT: &str = "stop_agent_tracker.sh";
const SUMMARY_SCRIPT: &str = "agent-usage-summary.sh";

fn jobs(target: &Target<'_>) -> Vec<PathBuf> {
    let mut paths = files::paths_in(&launchd::folder(target));
    paths.retain(|path| {
        path.extension().is_some_and(|ending| ending == "plist")
            && matches!(files::read_text(path), Ok(Some(text)) if text.contains(SUMMARY_SCRIPT))
    });
    paths
}

/// What is still set up, in words.
pub fn describe(file: &HookFile<'_>, target: &Target<'_>) -> Option<String> {
    let mut parts = Vec::new();
    if file.hooks().iter().any(|hook| hook.command.contains(HOOK_SCRIPT)) {
        parts.push(format!("the hook {HOOK_SCRIPT}"));
    }
    for path in jobs(target) {
        parts.push(format!("the job {} ({SUMMARY_SCRIPT})", path.file_name().unwrap_or_default().display()));
    }
    (!parts.is_empty()).then(|| format!("the older script still runs: {}", parts.join(" and ")))
}

/// The scripts themselves and their ledger stay where they are.
pub fn retire(file: &mut HookFile<'_>, target: &Target<'_>, stops: bool) -> Result<Vec<Step>> {
    file.remove(|hook| hook.command.contains(HOOK_SCRIPT))?;
    let mut steps = Vec::new();
    for path in jobs(target) {
        if stops && let Some(job) = Plist::read(&path) {
            steps.push(launchd::stop(&job.label));
        }
        steps.push(Step::Retire(path));
    }
    Ok(steps)
}
