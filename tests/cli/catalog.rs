//! What loads, and which definition a call counts for.

use std::fs;

#[cfg(unix)]
use crate::agents::link;
use crate::agents::{agent_at, call, plugins, review, unused, user_agents};
use crate::support::Home;

const USER: &str = ".claude/agents/tester.md";
const SHOP: &str = "shop/.claude/agents/tester.md";

fn home_with_testers(paths: &[&str]) -> Home {
    let home = Home::new();
    fs::create_dir_all(home.path("shop/.git")).unwrap();
    for path in paths {
        agent_at(&home, path, "tester", "");
    }
    home
}

#[test]
fn every_scope_is_read_and_agents_go_by_their_frontmatter_name() {
    let home = Home::new();
    agent_at(&home, ".claude/agents/.old/deep/file.md", "mine", "");
    agent_at(&home, ".claude/agents/ignored.txt", "not-markdown", "");
    agent_at(&home, "managed/.claude/agents/a.md", "policy", "");
    agent_at(&home, "shop/.claude/agents/a.md", "local", "");
    agent_at(&home, "unvisited/.claude/agents/a.md", "unseen", "");
    agent_at(&home, "plugins/kit/agents/ui/a.md", "icons", "");
    home.write("plugins/kit/agents/bare.md", "No frontmatter.\n");
    home.write(".claude/agents/README.md", "# Mine\n");
    plugins(&home, &["kit"]);
    call(&home, "shop", "Explore", 0);
    assert_eq!(
        review(&home, &["name", "scope"]),
        ["kit:bare plugin", "kit:ui:icons plugin", "local project", "mine user", "policy managed"]
    );
}

#[test]
fn a_plugin_loads_when_enabled_and_from_where_its_manifest_says() {
    let home = Home::new();
    for path in ["plugins/kit/agents/a.md", "plugins/kit/extra/a.md", "plugins/off/agents/a.md"] {
        agent_at(&home, path, "helper", "");
    }
    home.write("plugins/kit/.claude-plugin/plugin.json", r#"{"name": "kit", "agents": ["./extra/a.md"]}"#);
    plugins(&home, &["kit", "off"]);
    home.write(".claude/settings.json", r#"{"enabledPlugins": {"kit@market": true, "off@market": false}}"#);
    assert_eq!(review(&home, &["name", "path"]), ["kit:helper plugins/kit/extra/a.md"]);
}

#[test]
fn a_call_counts_for_the_definition_that_wins_where_it_was_made() {
    const API: &str = "shop/api/.claude/agents/tester.md";
    for (folder, want) in [("shop/api/src", [USER, SHOP]), ("shop/web", [USER, API]), ("blog", [SHOP, API])] {
        let home = home_with_testers(&[USER, SHOP, API]);
        call(&home, "shop/api", "Explore", 0);
        call(&home, folder, "tester", 0);
        assert_eq!(unused(&home), want, "called in {folder}");
    }
}

#[test]
fn a_managed_agent_outranks_the_others() {
    let home = home_with_testers(&[USER, SHOP, "managed/.claude/agents/tester.md"]);
    call(&home, "shop", "tester", 0);
    assert_eq!(unused(&home), [USER, SHOP]);
}

#[test]
fn worktrees_count_for_their_main_checkout() {
    for folder in ["fix", "shop/.claude/worktrees/gone"] {
        let home = home_with_testers(&[USER, SHOP, "fix/.claude/agents/tester.md"]);
        home.write("fix/.git", "gitdir: ../shop/.git/worktrees/fix\n");
        call(&home, folder, "tester", 0);
        assert_eq!(unused(&home), [USER], "called in {folder}");
    }
}

#[test]
fn a_call_that_no_local_definition_explains_counts_for_any_of_that_name() {
    let home = home_with_testers(&[SHOP]);
    call(&home, "shop", "Explore", 0);
    assert_eq!(unused(&home), [SHOP]);
    call(&home, "blog", "tester", 0);
    assert_eq!(unused(&home), [""; 0]);
}

#[cfg(unix)]
#[test]
fn a_call_through_a_link_counts_for_its_target_too() {
    let home = home_with_testers(&[USER]);
    link(&home, SHOP, home.path(USER));
    call(&home, "shop", "tester", 0);
    assert_eq!(unused(&home), [""; 0]);
}

#[test]
fn loose_spellings_count_but_a_built_in_is_only_itself() {
    let home = Home::new();
    user_agents(&home, &["code-reviewer", "explore"]);
    call(&home, "shop", "Code Reviewer", 0);
    call(&home, "shop", "Explore", 0);
    assert_eq!(unused(&home), [".claude/agents/explore.md"]);
}

#[test]
fn the_claude_folder_is_not_a_project_of_the_home_folder() {
    let home = Home::new();
    user_agents(&home, &["mine"]);
    call(&home, "", "Explore", 0);
    assert_eq!(review(&home, &["name", "scope"]), ["mine user"]);
}

#[cfg(unix)]
#[test]
fn bad_entries_are_reported_and_passed_over() {
    let home = Home::new();
    user_agents(&home, &["good"]);
    home.write(".claude/agents/binary.md", [0, 159, 146, 150]);
    home.write(".claude/agents/huge.md", "x".repeat((1 << 20) + 1));
    link(&home, ".claude/agents/dangling.md", "nowhere");
    link(&home, ".claude/agents/loop", ".");
    assert!(home.command("mkfifo").arg(".claude/agents/pipe.md").status().unwrap().success());
    insta::assert_snapshot!(home.run(&["prune"]));
}
