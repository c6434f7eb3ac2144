//! Settings that keep a registered hook from running.

use super::{Target, plugin};
use crate::config::settings::{Layer, Settings};

pub struct Blocker {
    pub cause: String,
    pub fix: String,
}

pub fn find(target: &Target<'_>) -> Option<Blocker> {
    let managed = Settings::global(target.places).managed();
    let key = "strictPluginOnlyCustomization";
    if let Some((value, file)) = managed.get(&[key])
        && (value == true || value.as_array().is_some_and(|kinds| kinds.iter().any(|kind| kind == "hooks")))
        && plugin::find(target).is_none()
    {
        let line = format!("{}:{}", target.places.shorten(&file.path), file.line_of(key));
        return Some(Blocker {
            cause: format!("`{key}` in {line} lets only plugins have hooks"),
            fix: "install agentctl as a plugin; the daily job records runs without the hook".into(),
        });
    }

    of_status_line(target)
}

/// These stop hooks too. Looks here first, then at every other folder: one project can allow what the user's settings forbid.
pub fn of_status_line(target: &Target<'_>) -> Option<Blocker> {
    let global = Settings::global(target.places);
    for file in global.files.iter().filter(|file| file.layer == Layer::User) {
        if let Some(problem) = &file.problem {
            let cause = format!("{}: {problem}", target.places.shorten(&file.path));
            return Some(Blocker { cause, fix: "correct that value".into() });
        }
    }
    let here = global.in_folder(target.places, target.cwd);
    let managed = global.managed();

    let searches =
        [(&managed, "allowManagedHooksOnly"), (&here, "disableAllHooks"), (&global, "disableAllHooks")];
    for (settings, key) in searches {
        // Removing the key from the strongest file would expose the next one that sets it.
        let mut found = settings.all(&[key]);
        found.truncate(found.iter().take_while(|(value, _)| **value == true).count());
        let Some((_, strongest)) = found.first() else { continue };
        let mut lines = Vec::new();
        for (_, file) in &found {
            lines.push(format!("{}:{}", target.places.shorten(&file.path), file.line_of(key)));
        }
        let fix = match strongest.layer {
            Layer::Managed => "ask your administrator; the daily job records runs without the hook",
            Layer::Project => "remove that key, or set it to false in the project's settings.local.json",
            Layer::Local | Layer::User => "remove that key",
        };
        return Some(Blocker {
            cause: format!("`{key}` in {} switches it off", lines.join(" and ")),
            fix: fix.into(),
        });
    }
    None
}
