//! Which program the hook and the daily job run: this one where it is known to last, and otherwise a copy.

use std::fs;
use std::path::{Path, PathBuf};

use super::Target;
use crate::change::step::Step;
use crate::config::places::Places;
use crate::sys::files::{Resolve, real_path};
use crate::sys::program::{own_version, version_of};
use crate::sys::text::{version_numbers, with_slashes};

/// Where people and package managers put a program for good, and replace it in place. Like the rest, these are in
/// lower case and with slashes.
const SYSTEM_FOLDERS: [&str; 6] = [
    "/usr/bin",
    "/usr/local/bin",
    "/opt/local/bin",
    "/opt/homebrew/bin",
    "/home/linuxbrew/.linuxbrew/bin",
    "/run/current-system/sw/bin",
];
/// The same, under any home.
const OWN_FOLDERS: [&str; 3] = ["/.cargo/bin", "/.local/bin", "/.nix-profile/bin"];
/// Windows has a folder for each program under these, and npm its global packages.
const PROGRAM_TREES: [&str; 3] =
    [":/program files/", "/appdata/local/programs/", "/appdata/roaming/npm/node_modules/"];

/// The first name for the program at `real` that is known to last. `names` are those that may lead to it.
pub fn name_of(real: &Path, mut names: Vec<PathBuf>, places: &Places) -> Option<PathBuf> {
    if real == real_path(&places.program_copy()) {
        return Some(places.program_copy());
    }
    let homebrew = homebrew_link(real);
    // A link lasts if what it leads to does, or if a package manager keeps it up to date.
    let is_managed = homebrew.is_some() || real.starts_with("/nix/store");
    if !is_managed && !is_in_lasting_place(real, &real_path(&places.home)) {
        return None;
    }
    names.push(real.into());
    names.retain(|name| is_in_lasting_place(name, &places.home));
    names.into_iter().chain(homebrew).find(|name| name.resolved().is_ok_and(|found| found == real))
}

fn is_in_lasting_place(program: &Path, home: &Path) -> bool {
    let Some(folder) = program.parent() else { return false };
    let text = with_slashes(folder).to_lowercase();
    let is_own_bin = folder == home.join("bin") || OWN_FOLDERS.iter().any(|own| text.ends_with(own));
    // A folder that is named after a version goes with that version.
    let is_in_program_tree = PROGRAM_TREES.iter().any(|tree| text.contains(tree)) && !has_a_version(folder);
    SYSTEM_FOLDERS.contains(&text.as_str())
        || is_own_bin
        || is_in_program_tree
        || is_lasting_global_package(program)
}

/// `npm update -g` keeps the path, so the hook follows the upgrade. But nvm and its like have a
/// folder for each version of Node.js, which goes with that version.
fn is_lasting_global_package(program: &Path) -> bool {
    let Some(packages) = program.ancestors().find(|folder| folder.ends_with("lib/node_modules")) else {
        return false;
    };
    let prefix = packages.ancestors().nth(2).unwrap_or(packages);
    SYSTEM_FOLDERS.iter().any(|folder| prefix.join("bin") == Path::new(folder))
        || [".npm-global", ".local"].iter().any(|name| prefix.ends_with(name))
}

fn has_a_version(folder: &Path) -> bool {
    folder
        .iter()
        .any(|name| name.to_string_lossy().split(['-', '_', ' ']).any(|word| version_numbers(word).is_some()))
}

/// Homebrew keeps `opt/NAME` pointing at the current `Cellar/NAME/VERSION`.
fn homebrew_link(program: &Path) -> Option<PathBuf> {
    let cellar = program.ancestors().find(|folder| folder.ends_with("Cellar"))?;
    let mut parts = program.strip_prefix(cellar).ok()?.iter();
    let formula = parts.next()?;
    let _version = parts.next()?;
    Some(cellar.with_file_name("opt").join(formula).join(parts.as_path()))
}

/// Makes or refreshes the copy. An older program leaves a newer copy alone, as it may be the only
/// one that can open history.
pub fn refresh(target: &Target<'_>) -> Option<Step> {
    let from = target.copy_from.as_ref()?;
    let copy = &target.binary;
    let is_same = fs::read(copy).is_ok_and(|bytes| fs::read(from).is_ok_and(|ours| ours == bytes));
    let is_up_to_date = is_same && which::which(copy).is_ok();
    if is_up_to_date || version_of(copy) > own_version() {
        return None;
    }
    Some(Step::CopyProgram { from: from.clone(), to: copy.clone() })
}

/// Whether a program says that it is an earlier version than this one.
pub fn is_older(program: &Path) -> bool {
    let version = version_of(program);
    version.is_some() && version < own_version()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_known_places_last() {
        for (folder, lasts) in [
            ("/Users/kim/Downloads/agentctl-aarch64-apple-darwin", false),
            ("/Users/kim/.local/share/mise/installs/agentctl/0.3.0/bin", false),
            ("/Users/kim/shop/target/release", false),
            ("/Users/kim/shop/bin", false),
            ("/Users/kim/.npm/_npx/5f3a/node_modules/p/bin", false),
            ("/Users/kim/.claude/plugins/cache/agentctl/agentctl/0.1.0/bin", false),
            ("/Users/kim/.nvm/versions/node/v22.3.0/lib/node_modules/a/node_modules/p/bin", false),
            ("/Users/kim/.local/share/mise/installs/node/latest/lib/node_modules/p/bin", false),
            ("/opt/homebrew/Cellar/node/22.3.0_1/lib/node_modules/p/bin", false),
            ("C:/Program Files/agentctl-0.3.0", false),
            ("C:/Users/kim/AppData/Local/npm-cache/_npx/1/node_modules/p/bin", false),
            ("C:/Program Files/agent ctl", true),
            ("C:/Users/kim/AppData/Roaming/npm/node_modules/a/node_modules/p/bin", true),
            ("/opt/homebrew/lib/node_modules/a/node_modules/p/bin", true),
            ("/opt/homebrew/bin", true),
            ("/Users/kim/.cargo/bin", true),
            ("/Users/kim/bin", true),
        ] {
            assert_eq!(
                is_in_lasting_place(&Path::new(folder).join("agentctl"), Path::new("/Users/kim")),
                lasts,
                "{folder}"
            );
        }
    }
}
