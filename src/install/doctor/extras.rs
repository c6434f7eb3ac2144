//! The checks of what `install` adds only on request: the budget guard and the status line.

use super::{CheckResult, cannot_run};
use crate::config::Config;
use crate::install::Target;
use crate::install::blockers::{self, Blocker};
use crate::install::guard::{describe, how_to_set};
use crate::install::hooks::{GUARD_EVENT, HookFile};
use crate::install::statusline::{KEY, REFRESH, ours};

/// With neither a hook nor a budget, nobody has asked for the guard.
pub(super) fn guard(file: &HookFile<'_>, target: &Target<'_>) -> Option<CheckResult> {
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

pub(super) fn status_line(file: &HookFile<'_>, target: &Target<'_>) -> Option<CheckResult> {
    let install = target.places.command("install");
    Some(if let Some(problem) = cannot_run(&ours(file, target)?.program, target) {
        CheckResult::Warning(format!("it {problem}"), install)
    } else if let Some(Blocker { cause, fix }) = blockers::of_status_line(target) {
        CheckResult::Warning(cause, fix)
    } else if file.json.get(&[KEY, REFRESH]).is_null() {
        CheckResult::Warning(
            format!("without `{REFRESH}`, its cost stands still while background agents work"),
            install,
        )
    } else {
        CheckResult::Fine("it is in place".into())
    })
}
