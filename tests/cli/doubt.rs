//! Where the evidence is odd, an agent counts as used.

use serde_json::json;

use crate::support::clock::{self, DAY, HOUR};
use crate::support::{BINARY, Home};

#[test]
fn a_call_from_a_fast_clock_is_still_use() {
    let mut home = Home::new();
    home.now = clock::from_system(std::time::SystemTime::now()) + DAY;
    let mut main = home.session("s1", HOUR);
    home.define("helper");
    home.delegate(&mut main, "helper");
    home.save(&main);
    let under_the_real_clock = |args: &[&str]| {
        let mut command = home.command(BINARY);
        command.env_remove("AGENTCTL_NOW").args(args).arg("--json");
        serde_json::from_str::<serde_json::Value>(&home.finish(command, "").exits(0).stdout).unwrap()
    };
    assert_eq!(under_the_real_clock(&["summary"])["windows"][0]["unused"], json!([]));
    assert_eq!(under_the_real_clock(&["prune"])["agents"][0]["verdict"], "refine");
}

#[test]
fn a_name_is_found_in_a_large_file_and_after_an_escape() {
    let home = Home::new();
    ["padded", "tabbed"].into_iter().for_each(|name| drop(home.define(name)));
    home.write(".claude/skills/big/SKILL.md", "words\n".repeat(800_000) + "padded");
    home.write(".claude/settings.json", json!({"statusLine": "run\ttabbed"}).to_string());
    let agents = &home.json(&["prune"])["agents"];
    assert_eq!([&agents[0]["verdict"], &agents[1]["verdict"]], ["needed"; 2]);
}

#[cfg(unix)]
#[test]
fn nothing_is_removed_while_a_link_to_transcripts_leads_nowhere() {
    let home = Home::new();
    let file = std::fs::File::open(home.define("helper")).unwrap();
    file.set_modified(std::time::UNIX_EPOCH).unwrap();
    for day in 1..20 {
        let mut main = home.session(&format!("s{day}"), day * DAY);
        main.say("Done.");
        home.save(&main);
    }
    let verdict = || home.json(&["prune"])["agents"][0]["verdict"].clone();
    assert_eq!(verdict(), "remove");
    std::os::unix::fs::symlink(home.path("unmounted"), home.path(".claude/projects/other")).unwrap();
    assert_eq!(verdict(), "too-early");
    assert!(home.run(&["prune"]).stderr.contains("projects/other"));
}

#[test]
fn another_profile_may_be_named_by_its_projects_folder() {
    let home = Home::new();
    home.write(".claude/agentctl/config.toml", "other_claude_dirs = [\"~/work/projects\"]\n");
    let mut main = home.session("s1", HOUR);
    home.define("helper");
    main.call_agent("helper", "Work");
    home.write("work/projects/shop/s1.jsonl", main.text());
    assert_eq!(home.json(&["prune"])["agents"][0]["verdict"], "refine");
}

/// A home in which each agent has been on offer, and idle, for twenty days.
fn long_idle(agents: &[&str]) -> Home {
    let home = Home::new();
    let listing: Vec<(&str, &str)> = agents.iter().map(|name| (*name, "Does work.")).collect();
    for day in 1..=20 {
        let mut main = home.session(&format!("day{day}"), day * DAY);
        main.offer(&listing);
        main.say("Done.");
        home.save(&main);
    }
    for name in agents {
        home.define(name);
    }
    home
}

#[test]
fn applying_reads_the_newest_transcripts_even_with_no_sync() {
    let home = long_idle(&["helper", "idle"]);
    home.ok(&["sync"]);
    crate::common::session_with(&home, "today", &["helper"]);
    assert_eq!(home.json(&["prune", "--apply", "--yes", "--no-sync"])["archived"], json!(["idle"]));
}

#[test]
fn an_agent_that_stays_keeps_its_observer() {
    let home = long_idle(&["worker", "watcher", "idle"]);
    home.write(
        ".claude/agents/worker.md",
        "---\nname: worker\ndescription: Works.\nobserver: watcher\n---\n",
    );
    crate::common::session_with(&home, "today", &["worker"]);
    assert_eq!(home.json(&["prune", "--apply", "--yes"])["archived"], json!(["idle"]));
}
