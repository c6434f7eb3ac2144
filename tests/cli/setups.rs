//! Setups that people have: plugins of every origin, layered settings, several profiles, worktrees.

use std::fs;

use serde_json::json;

#[cfg(unix)]
use crate::agents::link;
use crate::agents::{agent_at, call, idle_home, plugins, review, unused, user_agents, verdicts};
use crate::common::{assert_mentions, columns};
use crate::install::SETTINGS;
use crate::support::clock::HOUR;
use crate::support::compose::Script;
use crate::support::{BINARY, Home};

#[test]
fn plugins_load_from_where_claude_code_runs_them() {
    let home = Home::new();
    for path in [
        "cache/kit/agents/stale",
        "market/kit/agents/fresh",
        "market/kit/roles/declared",
        ".claude/skills/own/agents/mine",
    ] {
        agent_at(&home, &format!("{path}.md"), path.rsplit('/').next().unwrap(), "");
    }
    home.write(".claude/skills/own/.claude-plugin/plugin.json", "{}");
    let entry = json!({"relativeSource": "./kit", "agents": ["./roles/declared.md", "./agents/fresh.md"]});
    let install = json!([{"installPath": home.path("cache/kit"), "entryDeclarations": entry}]);
    home.write("moved/installed_plugins.json", json!({"plugins": {"kit@market": install}}).to_string());
    let market = json!({"source": {"source": "directory"}, "installLocation": home.path("market")});
    home.write("moved/known_marketplaces.json", json!({"market": market}).to_string());
    home.write(SETTINGS, r#"{"enabledPlugins": {"kit@market": true}}"#);
    let mut command = home.command(BINARY);
    command.env("CLAUDE_CODE_PLUGIN_CACHE_DIR", home.path("moved")).args(["prune", "--json"]);
    let found: serde_json::Value = serde_json::from_str(&home.finish(command, "").stdout).unwrap();
    assert_eq!(
        columns(found["agents"].as_array().unwrap(), "name"),
        ["kit:declared", "kit:fresh", "own:mine"]
    );

    home.write(SETTINGS, r#"{"enabledPlugins": {"own@skills-dir": false}}"#);
    assert!(verdicts(&home).is_empty());
}

#[test]
fn a_manifests_skills_add_to_the_folder() {
    let home = idle_home(&[]);
    agent_at(&home, "plugins/kit/agents/a.md", "a", "");
    home.write("plugins/kit/.claude-plugin/plugin.json", r#"{"skills": "./more"}"#);
    home.write("plugins/kit/skills/one/SKILL.md", "One.");
    home.write("plugins/kit/more/two/SKILL.md", "Two.");
    plugins(&home, &["kit"]);
    assert_eq!(home.json(&["prune"])["idle_plugins"][0]["also_brings"], json!(["2 skills"]));
}

#[test]
fn a_plugin_of_one_project_is_on_offer_only_there() {
    let home = idle_home(&[]);
    agent_at(&home, "plugins/kit/agents/a.md", "a", "");
    plugins(&home, &["kit"]);
    home.write("blog/.claude/settings.json", home.read(SETTINGS));
    home.write(SETTINGS, "{}");
    call(&home, "blog", "Explore", 0);
    assert_eq!(review(&home, &["name", "verdict", "sessions_on_offer"]), ["kit:a too-early 1"]);
    assert_mentions(&home.ok(&["summary"]), &["(plugin, on in ~/blog)", "in their projects'"]);
    assert!(!home.ok(&["summary", "--project", "shop"]).contains("kit:a"));
}

#[test]
fn a_deny_rule_in_any_layer_disables_an_agent_where_it_applies() {
    let deny = r#"{"permissions": {"deny": ["Agent(idle)"]}}"#;
    for (file, want) in [
        (SETTINGS, "disabled 0 0"),
        ("managed/managed-settings.d/10-agents.json", "disabled 0 0"),
        ("shop/.claude/settings.local.json", "too-early 0 11"),
    ] {
        let home = idle_home(&["idle"]);
        home.write(file, deny);
        assert_eq!(
            review(&home, &["verdict", "sessions_on_offer", "context_tokens_estimate"]),
            [want],
            "{file}"
        );
    }
}

#[test]
fn only_a_real_mention_makes_an_agent_needed() {
    let home = idle_home(&["key", "url", "prose", "picked", "dormant", "own"]);
    agent_at(&home, "plugins/kit/agents/part.md", "part", "tools: Agent(kit:mate)\n");
    agent_at(&home, "plugins/kit/agents/mate.md", "mate", "");
    plugins(&home, &["kit"]);
    home.write(
        SETTINGS,
        r#"{"enabledPlugins": {"kit@market": true}, "env": {"key": "1"}, "skillOverrides": {"old": "off"}}"#,
    );
    home.write("plugins/kit/commands/go.md", "Plain prose. Ask part.\nsubagent_type: \"picked\"\n");
    home.write(".claude/skills/old/SKILL.md", "Ask dormant.\n");
    home.write(".claude/CLAUDE.md", "See https://example.com/url\nAsk own, with ACME-1.\n");
    home.write(".claude/agentctl/config.toml", "redact = ['ACME-\\d']\n");
    home.ok(&["keep", "kit@market", "--reason", "Mine"]);
    let needed =
        |home: &Home| verdicts(home).into_iter().filter(|row| row.ends_with("needed")).collect::<Vec<_>>();
    assert_eq!(needed(&home), ["own needed", "picked needed"]);
    let reason = home.json(&["show", "own"])["reason"].to_string();
    assert!(
        reason.contains("CLAUDE.md:2") && reason.contains("Ask own, with") && !reason.contains("ACME"),
        "{reason}"
    );

    agent_at(&home, "plugins/kit/agents/used.md", "used", "");
    call(&home, "shop", "kit:used", 0);
    assert_eq!(needed(&home), ["kit:mate needed", "kit:part needed", "own needed", "picked needed"]);
}

#[cfg(unix)]
#[test]
fn an_agent_that_another_profile_shares_waits_for_its_transcripts() {
    let home = idle_home(&["idle", "used"]);
    link(&home, ".claude-work/agents", home.path(".claude/agents"));
    let mut main = home.session("work", HOUR);
    let id = main.call_agent("used", "Work");
    main.result(&id, "Done.");
    home.write(".claude-work/projects/shop/work.jsonl", main.text());
    home.ok(&["prune", "--apply", "--yes"]);
    assert_eq!(verdicts(&home), ["idle remove", "used remove"]);
    assert_mentions(&home.ok(&["prune"]), &["~/.claude-work shares it"]);
    assert_mentions(&home.run(&["doctor"]).stdout, &["~/.claude-work"]);

    home.write(".claude/agentctl/config.toml", "other_claude_dirs = ['~/.claude-work']\n");
    home.ok(&["prune", "--apply", "--yes"]);
    assert_eq!(verdicts(&home), ["used refine"]);
    home.ok(&["report", "work"]);
    assert!(!home.run(&["doctor"]).stdout.contains("~/.claude-work"));
}

#[test]
fn an_empty_summary_names_other_claude_folders() {
    let home = Home::new();
    fs::create_dir_all(home.path(".config/claude/projects")).unwrap();
    assert_mentions(&home.run(&["summary"]).stderr, &["~/.config/claude", "other_claude_dirs"]);
}

#[test]
fn an_agent_of_a_worktree_alone_is_known_and_wins_only_there() {
    const IN_WORKTREE: &str = "shop/.claude/worktrees/fix/.claude/agents/tester.md";
    for (folder, want) in [("shop", IN_WORKTREE), ("shop/.claude/worktrees/fix", ".claude/agents/tester.md")]
    {
        let home = Home::new();
        user_agents(&home, &["tester"]);
        agent_at(&home, IN_WORKTREE, "tester", "");
        call(&home, "shop/.claude/worktrees/fix", "Explore", 1);
        call(&home, folder, "tester", 0);
        assert_eq!(unused(&home), [want], "called in {folder}");
    }
}

#[test]
fn the_spellings_of_a_windows_folder_are_one_project() {
    let home = Home::new();
    for (id, cwd) in [("a", r"C:\src\shop"), ("b", r"c:\src\shop"), ("c", r"c:\src\shop\.claude\worktrees\x")]
    {
        let mut main = Script::new(id, cwd, home.now - HOUR);
        main.prompt("Go.");
        home.delegate(&mut main, "helper");
        home.save(&main);
    }
    assert_eq!(columns(&home.synced(), "project"), [r"C:\src\shop"; 3]);

    let mut line = home.ledger().remove(0);
    line["session_id"] = "elsewhere".into();
    line["tool_use_id"] = "toolu_elsewhere".into();
    line["project"] = r"c:\src\shop\.claude\worktrees\y".into();
    home.write("other.jsonl", format!("{line}\n"));
    home.ok(&["import", "other.jsonl"]);
    assert_eq!(home.json(&["summary", "--project", "shop"])["windows"][0]["total"], 4);
}

#[test]
fn a_file_without_frontmatter_is_broken_but_does_not_fail_lint() {
    let home = Home::new();
    home.write(".claude/agents/helper.md", "You are a helper.\n");
    home.write(".claude/agents/README.md", "# Mine\n");
    assert_eq!(verdicts(&home), ["helper broken"]);
    assert_eq!(home.json(&["show", "helper"])["verdict"], "broken");
    home.ok(&["lint", "--fail-on", "warning"]);
}
