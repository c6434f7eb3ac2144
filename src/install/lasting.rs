//! Keeps a copy of the program for the hook and the daily job, if the program's own folder may be deleted.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::Target;
use crate::change::step::Step;
use crate::config::places::Places;
use crate::sys::files::real_path;
use crate::sys::text::version_numbers;

pub fn copy_path(places: &Places) -> PathBuf {
    places.data.join("bin").join(format!("agentctl{}", std::env::consts::EXE_SUFFIX))
}

/// Whether the program is in a cache, a project's packages or a plugin, which others clear or replace.
pub fn may_vanish(program: &Path, places: &Places) -> bool {
    let caches = [places.plugins.clone(), places.home.join(".cache"), places.home.join("Library/Caches")];
    let in_cache =
        caches.iter().any(|cache| program.starts_with(cache) || program.starts_with(real_path(cache)));
    // A plugin has it as bin/agentctl or as native/PLATFORM/agentctl.
    let in_plugin = program.ancestors().skip(2).take(2).any(|folder| folder.join(".claude-plugin").is_dir());
    let in_package = program.iter().any(|name| name == "node_modules");
    in_cache || in_plugin || (in_package && !is_lasting_global_package(program))
}

/// `npm update -g` keeps the path, so the hook follows the upgrade. But nvm and its like have a
/// folder for each version of Node.js, which goes with that version.
fn is_lasting_global_package(program: &Path) -> bool {
    let Some(packages) = program.ancestors().find(|folder| folder.ends_with("lib/node_modules")) else {
        return false;
    };
    !packages.iter().any(|name| name == "_npx" || version_numbers(&name.to_string_lossy()).is_some())
}

/// Makes or refreshes the copy. An older program leaves a newer copy alone, as it may be the only
/// one that can open history.
pub fn refresh(target: &Target<'_>) -> Option<Step> {
    let from = target.copy_from.as_ref()?;
    let copy = &target.binary;
    let is_same = fs::read(copy).is_ok_and(|bytes| fs::read(from).is_ok_and(|ours| ours == bytes));
    if (is_same && which::which(copy).is_ok()) || version_of(copy) > own_version() {
        return None;
    }
    Some(Step::CopyProgram { from: from.clone(), to: copy.clone() })
}

/// Whether a program says that it is an earlier version than this one.
pub fn is_older(program: &Path) -> bool {
    let version = version_of(program);
    version.is_some() && version < own_version()
}

fn own_version() -> Option<[u32; 3]> {
    version_numbers(env!("CARGO_PKG_VERSION"))
}

fn version_of(program: &Path) -> Option<[u32; 3]> {
    let output = Command::new(program).arg("--version").output().ok()?;
    version_numbers(String::from_utf8_lossy(&output.stdout).trim().strip_prefix("agentctl ")?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn caches_and_versioned_packages_may_vanish() {
        let places = Places::under(Path::new("/Users/kim"));
        for (folder, expected) in [
            ("/Users/kim/.npm/_npx/5f3a/node_modules/p/bin", true),
            ("/Users/kim/Library/Caches/pnpm/dlx/p/bin", true),
            ("/Users/kim/.claude/plugins/cache/agentctl/agentctl/0.1.0/bin", true),
            ("/Users/kim/.nvm/versions/node/v22.3.0/lib/node_modules/a/node_modules/p/bin", true),
            ("/opt/homebrew/Cellar/node/22.3.0_1/lib/node_modules/p/bin", true),
            ("/Users/kim/shop/node_modules/p/bin", true),
            ("/tmp/bunx-501-claude-agentctl@latest/node_modules/p/bin", true),
            ("/opt/homebrew/lib/node_modules/a/node_modules/p/bin", false),
            ("/opt/homebrew/bin", false),
            ("/Users/kim/.cargo/bin", false),
            ("/Users/kim/.cachet/bin", false),
        ] {
            assert_eq!(may_vanish(&Path::new(folder).join("agentctl"), &places), expected, "{folder}");
        }
    }
}
