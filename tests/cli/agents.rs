//! Helpers for the tests of the catalog and the review.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use serde_json::{Value, json};

use crate::support::clock::{DAY, HOUR};
use crate::support::compose::Script;
use crate::support::{BINARY, Home, Ran, with_slashes};

/// Writes an agent file that is 100 days old. `more` is further frontmatter lines.
pub fn agent_at(home: &Home, path: &str, name: &str, more: &str) -> PathBuf {
    let path =
        home.write(path, format!("---\nname: {name}\ndescription: Does {name} work.\n{more}---\nBody.\n"));
    set_age(home, &path, 100);
    path
}

pub fn user_agents(home: &Home, names: &[&str]) {
    for name in names {
        agent_at(home, &format!(".claude/agents/{name}.md"), name, "");
    }
}

pub fn set_age(home: &Home, path: &Path, days: i64) {
    let time = UNIX_EPOCH + Duration::from_millis((home.now - days * DAY) as u64);
    fs::File::options().read(true).write(cfg!(windows)).open(path).unwrap().set_modified(time).unwrap();
}

#[cfg(unix)]
pub fn link(home: &Home, path: &str, target: impl AsRef<Path>) {
    let path = home.path(path);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::os::unix::fs::symlink(target, path).unwrap();
}

/// Installs and enables the plugin `NAME@market` in `~/plugins/NAME`.
pub fn plugins(home: &Home, names: &[&str]) {
    let each = |value: &dyn Fn(&str) -> Value| {
        names.iter().map(|name| (format!("{name}@market"), value(name))).collect::<Value>()
    };
    let installs = each(&|name| json!([{"scope": "user", "installPath": home.path("plugins").join(name)}]));
    home.write(".claude/plugins/installed_plugins.json", json!({"plugins": installs}).to_string());
    home.write(".claude/settings.json", json!({"enabledPlugins": each(&|_| true.into())}).to_string());
}

/// Ten sessions in `~/shop` over 18 days, which is enough for `remove`. With `None` they have no listing.
pub fn idle_sessions(home: &Home, listing: Option<&[&str]>) {
    for number in 0..10 {
        let mut main = home.session(&format!("idle{number}"), HOUR + number * 2 * DAY);
        if let Some(names) = listing {
            main.offer(&names.iter().map(|name| (*name, "Works.")).collect::<Vec<_>>());
        }
        main.say("Done.");
        home.save(&main);
    }
}

/// A session in `folder` that calls an agent once.
pub fn call(home: &Home, folder: &str, name: &str, days_ago: i64) {
    let id = format!("{folder}-{name}-{days_ago}").replace(|c: char| !c.is_alphanumeric(), "-");
    let mut main = Script::new(&id, &home.path(folder).to_string_lossy(), home.now - HOUR - days_ago * DAY);
    main.prompt("Go.");
    home.delegate(&mut main, name);
    home.save(&main);
}

pub fn run_in(home: &Home, folder: &str, args: &[&str]) -> Ran {
    let mut command = home.command(BINARY);
    command.current_dir(home.path(folder)).args(args);
    home.finish(command, "")
}

/// A line for each item of a JSON list, with the values of `keys`. Paths are relative to the home.
pub fn rows(home: &Home, list: &Value, keys: &[&str]) -> Vec<String> {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
    let row = |item: &Value| keys.iter().map(|key| text(&item[key])).collect::<Vec<_>>().join(" ");
    let root = with_slashes(&format!("{}/", home.root.display()));
    let mut rows: Vec<String> =
        list.as_array().unwrap().iter().map(|item| with_slashes(&row(item)).replace(&root, "")).collect();
    rows.sort();
    rows
}

pub fn review(home: &Home, keys: &[&str]) -> Vec<String> {
    rows(home, &home.json(&["prune"])["agents"], keys)
}

pub fn verdicts(home: &Home) -> Vec<String> {
    review(home, &["name", "verdict"])
}

/// The files that the summary lists as not called.
pub fn unused(home: &Home) -> Vec<String> {
    rows(home, &home.json(&["summary"])["windows"][0]["unused"], &["path"])
}

/// Every agent here would be `remove`, unless the test gives a reason against it.
pub fn idle_home(names: &[&str]) -> Home {
    let home = Home::new();
    user_agents(&home, names);
    idle_sessions(&home, None);
    home
}
