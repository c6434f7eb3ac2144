//! The budget guard's limits in words, and `doctor`'s check of its hook.

use super::blockers::Blocker;
use super::doctor::{CheckResult, cannot_run};
use super::hooks::{GUARD_EVENT, HookFile};
use super::{Target, blockers};
use crate::config::Config;
use crate::config::budget::Budget;
use crate::sys::text;

/// The limits in words, or `None` if there are none.
pub fn describe(budget: &Budget) -> Option<String> {
    let mut limits = Vec::new();
    limits.extend(budget.run_usd.map(|limit| format!("${:.2} a run", limit.0)));
    limits.extend(budget.session_usd.map(|limit| format!("${:.2} a session", limit.0)));
    limits.extend(budget.agents.iter().map(|(name, limit)| format!("${:.2} a run of {name}", limit.0)));
    budget.is_set().then(|| text::some_of(limits, 5))
}

pub fn how_to_set(target: &Target<'_>) -> String {
    format!("set run_usd or session_usd under [budget] in {}", target.places.shorten(target.places.config()))
}

/// With neither a hook nor a budget, nobody has asked for the guard.
pub(super) fn check(file: &HookFile<'_>, target: &Target<'_>) -> Option<CheckResult> {
    let install = target.places.command("install --guard");
    let limits = Config::load(&target.places.config()).map(|config| describe(&config.budget));
    let Some(call) = file.our_call(GUARD_EVENT) else {
        let limits = limits.ok()??;
        return Some(CheckResult::Warning(
            format!("a budget is set ({limits}), but no hook enforces it"),
            install,
        ));
    };
    if let Some(problem) = cannot_run(&call.program, target) {
        return Some(CheckResult::Broken(format!("it {problem}"), install));
    }
    if let Some(Blocker { cause, fix }) = blockers::find(target) {
        return Some(CheckResult::Broken(cause, fix));
    }
    if let Some(other) = target.other_data_folder(call) {
        return Some(CheckResult::Warning(format!("it reads its budget in {other}"), install));
    }
    Some(match limits {
        Ok(Some(limits)) => CheckResult::Fine(limits),
        Ok(None) => {
            CheckResult::Warning("its hook is in place, but there is no budget".into(), how_to_set(target))
        }
        Err(_) => CheckResult::Broken(
            "it stops nothing while config.toml has an error".into(),
            "correct that file".into(),
        ),
    })
}
