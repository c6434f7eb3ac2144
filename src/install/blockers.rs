//! Settings that keep a registered hook from running.

use serde_json::Value;

use super::{Target, plugin};
use crate::config::settings::{Layer, Settings};

pub struct Blocker {
    pub cause: String,
    pub fix: String,
}

pub fn find(target: &Target<'_>) -> Option<Blocker> {
    let managed = Settings::global(target.places).managed();
    let key = "strictPluginOnlyCustomization";
    // It is `true` for every kind of customization, or a list of kinds.
    let covers_hooks = |value: &Value| {
        value == true || value.as_array().is_some_and(|kinds| kinds.contains(&"hooks".into()))
    };
    if let Some((value, file)) = managed.get(&[key])
        && covers_hooks(value)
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

/// Whatever stops the status line stops hooks too. This looks at the current folder and then at the settings for all
/// folders, since one project can allow what the user's settings forbid everywhere else.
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
        // Every file down to the first `false` is named, since removing the key from one would expose the next.
        let found: Vec<_> =
            settings.all(&[key]).into_iter().take_while(|(value, _)| **value == true).collect();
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
