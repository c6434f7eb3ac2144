//! One thing under two spellings, as macOS allows.

#[cfg(unix)]
use std::os::unix::fs::symlink;

use serde_json::json;

use crate::agents::agent_at;
use crate::common::{columns, session_with, unused};
use crate::install::SETTINGS;
use crate::support::Home;
use crate::support::clock::HOUR;
use crate::support::compose::Script;

#[cfg(unix)]
#[test]
fn a_project_under_two_names_is_one_project() {
    let home = Home::new();
    agent_at(&home, "shop/.claude/agents/tester.md", "tester", "");
    // A link is a second spelling on every file system.
    symlink("shop", home.path("store")).unwrap();
    home.save(&home.session("idle", HOUR));
    let mut main = Script::new("busy", home.path("store").to_str().unwrap(), home.now - HOUR);
    main.prompt("Go.");
    home.delegate(&mut main, "tester");
    home.save(&main);

    assert_eq!(columns(home.json(&["prune"])["agents"].as_array().unwrap(), "name"), ["tester"]);
    assert!(unused(&home).is_empty());
}

#[test]
fn a_decomposed_file_name_answers_to_its_composed_name() {
    let home = Home::new();
    home.write("kit/agents/cafe\u{301}.md", "Takes orders.\n");
    let list = json!({"plugins": {"kit@market": [{"installPath": home.path("kit")}]}});
    home.write(".claude/plugins/installed_plugins.json", list.to_string());
    home.write(SETTINGS, r#"{"enabledPlugins": {"kit@market": true}}"#);
    assert_eq!(unused(&home), ["kit:cafe\u{301}"]);

    session_with(&home, "one", &["kit:caf\u{e9}"]);
    assert!(unused(&home).is_empty());
    home.ok(&["keep", "kit:caf\u{e9}", "--reason", "Mornings"]);
}
