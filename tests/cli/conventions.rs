//! What all commands do the same way: names, windows and projects.

use std::time::{Duration, Instant};

use crate::agents::{agent_at, call};
use crate::common::assert_mentions;
use crate::support::{Home, json_lines};

const SKILL: &str = "---\ndescription: Publishes the site to the staging server.\n---\nPublish.\n";

#[test]
fn every_command_takes_the_names_that_show_takes() {
    let home = Home::new();
    let file = home.write(".claude/skills/publish/SKILL.md", SKILL);
    for name in ["/publish", file.to_str().unwrap(), file.parent().unwrap().to_str().unwrap()] {
        assert_eq!(home.json(&["show", name])["name"], "publish");
        assert_mentions(&home.ok(&["prune", name, "--kind", "all"]), &["publish"]);
        assert_eq!(home.ok(&["keep", name, "--reason", "Needed"]), "Keeping publish.\n");
        assert_eq!(home.ok(&["keep", name, "--forget"]), "No longer keeping publish.\n");
        home.ok(&["disable", name]);
        assert_mentions(&home.read(".claude/settings.json"), &["\"publish\""]);
        assert_mentions(&home.ok(&["enable", name]), &["publish"]);
    }
}

#[test]
fn log_takes_the_path_of_an_agent() {
    let home = Home::new();
    let file = agent_at(&home, ".claude/agents/a.md", "reviewer", "");
    call(&home, "shop", "reviewer", 1);
    call(&home, "shop", "tester", 2);
    assert_eq!(json_lines(&home.ok(&["log", "--name", file.to_str().unwrap(), "--json"])).len(), 1);
}

#[test]
fn a_name_that_fits_two_plugins_parts_changes_nothing() {
    let home = Home::new();
    home.plugins(&["one", "two"]);
    let installed = home.json(&["show", "one"])["path"].as_str().unwrap().to_owned();
    let folder = crate::support::with_slashes(installed.trim_start_matches("~/"));
    agent_at(&home, &format!("{folder}/agents/helper.md"), "helper", "");
    assert_mentions(&home.ok(&["disable", "helper", "--dry-run"]), &["one:helper"]);

    agent_at(&home, &format!("{}/agents/helper.md", folder.replace("/one", "/two")), "helper", "");
    let before = home.read(".claude/settings.json");
    assert_mentions(&home.run(&["disable", "helper"]).exits(2).stderr, &["one:helper", "two:helper"]);
    assert_eq!(home.read(".claude/settings.json"), before);
}

#[test]
fn a_window_is_positional_or_a_flag_and_includes_both_its_days() {
    let home = Home::new();
    for days_ago in [1, 3, 4, 5, 9] {
        call(&home, "shop", "reviewer", days_ago);
    }
    for command in ["summary", "context", "cost", "sessions", "log"] {
        assert_eq!(home.ok(&[command, "4d", "--json"]), home.ok(&[command, "--since", "4d", "--json"]));
        home.run(&[command, "4d", "--since", "4d"]).exits(2);
    }
    let mut days: Vec<String> =
        home.synced().iter().map(|run| run["ts"].as_str().unwrap()[..10].into()).collect();
    days.sort();
    let (first, last) = (days[1].as_str(), days[3].as_str());
    assert_eq!(home.json(&["summary", "--since", first, "--until", last])["windows"][0]["total"], 3);
    assert_eq!(json_lines(&home.ok(&["log", first, "--until", last, "--json"])).len(), 3);
    assert_eq!(home.ok(&["export", "--format", "csv", first, "--until", last]).lines().count(), 4);
    // The default of seven days counts back from the end.
    assert_eq!(home.json(&["summary", "--until", last])["windows"][0]["total"], 4);
    assert_mentions(&home.run(&["log", last, "--until", first]).exits(2).stderr, &["is empty"]);
}

#[test]
fn every_command_takes_a_project_by_its_name() {
    let home = Home::new();
    agent_at(&home, ".claude/agents/a.md", "reviewer", "");
    home.write("code/blog/README.md", "");
    call(&home, "code/blog", "reviewer", 1);
    call(&home, "code/blog", "reviewer", 2);
    call(&home, "code/shop", "reviewer", 1);
    let in_blog = |command: &[&str]| {
        assert_mentions(
            &home.run(&[command, &["--project", "no-such"]].concat()).exits(2).stderr,
            &["~/code/blog"],
        );
        home.json(&[command, &["--project", "blog"]].concat())
    };
    assert_eq!(in_blog(&["summary"])["windows"][0]["total"], 2);
    assert_eq!(in_blog(&["cost"])["runs"], 2);
    assert_eq!(in_blog(&["context"])["items"][0]["uses"], 2);
    assert_mentions(&in_blog(&["prune"])["agents"][0]["last_used"].to_string(), &["2026-06-14"]);
    let settings = "code/blog/.claude/settings.local.json";
    home.ok(&["disable", "reviewer", "--project", "blog"]);
    assert_mentions(&home.read(settings), &["Agent(reviewer)"]);
    home.ok(&["enable", "reviewer", "--project", "blog"]);
    assert!(!home.path(settings).exists() && !home.path(".claude/settings.json").exists());
}

#[test]
fn long_runs_of_one_character_take_no_long_time() {
    let home = Home::new();
    let underscores = "_".repeat(200_000);
    home.write(".claude/agents/a.md", format!("---\nname: a\ndescription: a{underscores}b\n---\nWork.\n"));
    let start = Instant::now();
    home.ok(&["index"]);
    home.feed(&["hook"], format!(r#"{{"session_id":"s","text":"{}"}}"#, "}".repeat(8 << 20))).exits(0);
    assert!(start.elapsed() < Duration::from_secs(20));
}
