//! `index`.

use std::fs;

use serde_json::{Value, json};

use crate::agents::{agent_at, user_agents};
use crate::support::Home;
use crate::support::clock::DAY;

const INDEX: &str = ".claude/agents/INDEX.md";
const JSON: &str = ".claude/agents/.index.json";

#[test]
fn the_table_has_one_unbroken_row_for_each_agent() {
    let home = Home::new();
    agent_at(&home, ".claude/agents/team/z.md", "Alpha", "model: opus\ntools: Read, Bash(git log:*)\n");
    home.write(".claude/agents/odd.md", "---\nname: odd\ndescription: |\n  a | b\n  <b>c</b>\n---\n");
    home.write(
        ".claude/agents/long.md",
        format!("---\nname: long\ndescription: {}\n---\n", "word ".repeat(60)),
    );
    home.write(".claude/agents/broken.md", "---\nname: broken\n---\n");
    assert_eq!(home.ok(&["index"]), "Wrote ~/.claude/agents/INDEX.md: 3 agents, 1 warning.\n");
    insta::assert_snapshot!(home.read(INDEX));
}

#[test]
fn a_new_date_alone_changes_nothing() {
    let mut home = Home::new();
    user_agents(&home, &["one"]);
    home.ok(&["index"]);
    let before = home.read(INDEX);
    home.now += 3 * DAY;
    home.ok(&["index", "--check"]);
    assert!(home.ok(&["index"]).contains("is up to date"));
    assert_eq!(home.read(INDEX), before);
}

#[test]
fn check_fails_on_a_missing_or_stale_index_and_writes_nothing() {
    let home = Home::new();
    agent_at(&home, "team/one.md", "one", "");
    let ran = home.run(&["index", "team", "--check", "--json"]).exits(1);
    assert_eq!(fs::read_dir(home.path("team")).unwrap().count(), 1, "{ran}");
    home.ok(&["index", "team"]);
    agent_at(&home, "team/two.md", "two", "");
    let ran = home.run(&["index", "team", "--check"]).exits(1);
    assert_eq!(ran.stdout, "~/team/INDEX.md is out of date; `agentctl index team` renews it.\n");
    assert!(!home.read("team/INDEX.md").contains("two"));
}

#[test]
fn json_is_printed_written_and_then_kept_fresh() {
    let home = Home::new();
    agent_at(&home, ".claude/agents/team/a.md", "one", "tools: [Read, Grep]\n");
    home.ok(&["index"]);
    assert!(!home.path(JSON).exists());
    let printed = home.json(&["index"]);
    let agent = json!({"name": "one", "file": "team/a.md", "description": "Does one work.", "model": null, "tools": ["Read", "Grep"]});
    assert_eq!(printed, json!({"schema": 1, "agents": [agent], "warnings": []}));
    assert_eq!(serde_json::from_str::<Value>(&home.read(JSON)).unwrap(), printed);
    user_agents(&home, &["two"]);
    home.ok(&["index"]);
    assert!(home.read(JSON).contains("two.md"));
}

#[test]
fn a_hand_written_index_is_replaced_only_by_force() {
    let home = Home::new();
    user_agents(&home, &["one", "two"]);
    home.write(INDEX, "# My list\n");
    assert!(home.run(&["index"]).exits(2).stderr.contains("--force"));
    home.ok(&["prune", "two", "--apply", "--yes"]);
    assert_eq!(home.read(INDEX), "# My list\n");
    home.ok(&["index", "--force"]);
    assert!(home.read(INDEX).contains("| one |"));
}

#[test]
fn archiving_and_restoring_refresh_a_generated_index() {
    let home = Home::new();
    user_agents(&home, &["one", "two"]);
    home.ok(&["index"]);
    let before = home.read(INDEX);
    home.ok(&["prune", "two", "--apply", "--yes"]);
    assert!(!home.read(INDEX).contains("| two |"));
    home.ok(&["restore", "two"]);
    assert_eq!(home.read(INDEX), before);
}

#[test]
fn a_missing_folder_is_an_error_and_is_not_created() {
    let home = Home::new();
    assert!(home.run(&["index", "typo"]).exits(2).stderr.contains("no agents folder"));
    assert!(!home.path("typo").exists());
}
