//! The less usual ways in which Claude Code loads something, or does not.

use serde_json::{Value, json};

use crate::agents::run_in;
use crate::common::*;
use crate::extensions::{idle_weeks, items};
use crate::support::Home;
use crate::support::clock::HOUR;

const SETTINGS: &str = ".claude/settings.json";
const RECORDS: &str = ".claude/plugins/installed_plugins.json";
const DESCRIBED: &str = "description: Drafts the weekly menu.";

fn put(home: &Home, path: &str, value: Value) {
    home.write(path, value.to_string());
}

/// The names of what costs context in a session that starts in `folder`, with the servers that start.
fn listed(home: &Home, folder: &str) -> Vec<String> {
    std::fs::create_dir_all(home.path(folder)).unwrap();
    let ran = run_in(home, folder, &["context", "--project", ".", "--json"]).exits(0);
    let report: Value = serde_json::from_str(&ran.stdout).unwrap();
    let mut rows = report["items"].as_array().unwrap().clone();
    rows.retain(|row| row["state"] == "on" && row["kind"] != "plugin");
    rows.retain(|row| row["kind"] == "mcp" || row["context_tokens"] != 0);
    let mut names = columns(&rows, "name");
    names.sort();
    names
}

#[test]
fn a_plugin_in_the_skills_folder_goes_by_its_manifest() {
    let home = Home::new();
    put(&home, ".claude/skills/clone/.claude-plugin/plugin.json", json!({"name": "kit"}));
    put(&home, ".claude/skills/shy/.claude-plugin/plugin.json", json!({"defaultEnabled": false}));
    put(&home, ".claude/skills/stall/.claude-plugin/marketplace.json", json!({}));
    for folder in ["clone", "clone/skills/a.b", "shy", "shy/skills/part", "stall"] {
        home.skill(&format!(".claude/skills/{folder}"), DESCRIBED);
    }
    assert_eq!(listed(&home, "shop"), ["clone", "kit:a-b", "shy", "stall"]);
    put(&home, SETTINGS, json!({"skillOverrides": {"clone": "off"}}));
    assert_eq!(listed(&home, "shop"), ["kit:a-b", "shy", "stall"]);
    put(&home, SETTINGS, json!({"enabledPlugins": {"kit@skills-dir": false}}));
    assert_eq!(listed(&home, "shop"), ["shy", "stall"]);
}

#[test]
fn what_loads_is_not_always_listed() {
    let home = Home::new();
    home.plugins(&["kit"]);
    put(&home, "plugins/kit/.claude-plugin/plugin.json", json!({"skills": ["./skills/food"]}));
    home.skill("plugins/kit/skills/food/soup", DESCRIBED);
    home.write("plugins/kit/commands/bare.md", "Do it.\n");
    for (folder, more) in [
        ("skills/typed", "disable-model-invocation: yes"),
        ("skills/some", "paths: src/**"),
        ("skills/every", "paths: \"**\""),
        ("skills/hidden", ""),
        ("commands/outer", "paths: src/**"),
        ("commands/outer/inner", ""),
    ] {
        home.skill(&format!(".claude/{folder}"), &format!("{DESCRIBED}\n{more}"));
    }
    put(&home, "managed/managed-settings.json", json!({"skillOverrides": {"hidden": "on"}}));
    put(&home, ".claude/remote-settings.json", json!({"skillOverrides": {"hidden": "user-invocable-only"}}));
    assert_eq!(listed(&home, "shop"), ["every", "kit:soup", "outer", "outer:inner"]);
}

#[test]
fn each_project_runs_its_own_version_from_this_homes_cache() {
    let home = Home::new();
    for folder in ["1/skills/both", "2/skills/both", "2/skills/new"] {
        home.skill(&format!(".claude/plugins/cache/market/kit/{folder}"), DESCRIBED);
    }
    let record = |version: u8, project: &str| {
        let path = format!("/home/else/.claude/plugins/cache/market/kit/{version}");
        json!({"scope": "project", "installPath": path, "projectPath": home.path(project)})
    };
    put(&home, RECORDS, json!({"plugins": {"kit@market": [record(1, "shop"), record(2, "blog")]}}));
    put(&home, SETTINGS, json!({"enabledPlugins": {"kit@market": true}}));
    assert_eq!(listed(&home, "shop"), ["kit:both"]);
    assert_eq!(listed(&home, "blog"), ["kit:both", "kit:new"]);
}

#[test]
fn an_enabled_plugin_that_is_not_found_holds_back_removal() {
    let home = Home::new();
    home.skill(".claude/skills/idle", DESCRIBED);
    idle_weeks(&home, "shop", &["idle"], &[]);
    put(&home, SETTINGS, json!({"enabledPlugins": {"kit@market": true}}));
    assert!(!items(&home, "name verdict").contains(&"idle remove".into()));

    // Settings alone are enough for a marketplace that is a folder.
    let market = json!({"source": {"source": "directory"}, "installLocation": home.path("market")});
    put(&home, ".claude/plugins/known_marketplaces.json", json!({"market": market}));
    put(
        &home,
        "market/.claude-plugin/marketplace.json",
        json!({"plugins": [{"name": "kit", "source": "./k"}]}),
    );
    home.skill("market/k/skills/part", DESCRIBED);
    assert!(items(&home, "name verdict").contains(&"idle remove".into()));
    assert!(items(&home, "name plugin").contains(&"kit:part kit@market".into()));
}

#[test]
fn servers_are_off_by_command_by_menu_and_by_the_allow_list() {
    let home = Home::new();
    home.write("shop/.git/HEAD", "");
    let server = |word: &str| json!({"command": "run", "args": [word]});
    let servers = json!({"a": server("a"), "b": server("b"), "denied": server("x"), "menu": server("m")});
    let projects = json!({home.path("shop").to_str().unwrap(): {"disabledMcpServers": ["menu"]}});
    put(&home, ".claude.json", json!({"mcpServers": {"replaced": server("r")}}));
    put(&home, ".claude/.config.json", json!({"mcpServers": servers, "projects": projects}));
    put(&home, "shop/.mcp.json", json!({"unwrapped": server("u")}));
    put(&home, SETTINGS, json!({"deniedMcpServers": [{"serverCommand": ["run", "x"]}]}));
    assert_eq!(listed(&home, "shop/api"), ["a", "b"]);
    put(&home, SETTINGS, json!({"allowedMcpServers": [{"serverName": "b"}]}));
    assert_eq!(listed(&home, "shop/api"), ["b"]);
}

#[test]
fn the_roots_local_settings_and_managed_policy_win() {
    let home = Home::new();
    home.define("tester");
    home.skill(".claude/skills/menu", DESCRIBED);
    home.write("shop/.git/HEAD", "");
    put(&home, "shop/.claude/settings.local.json", json!({"skillOverrides": {"menu": "on"}}));
    put(&home, "shop/api/.claude/settings.local.json", json!({"skillOverrides": {"menu": "off"}}));
    put(&home, SETTINGS, json!({"permissions": {"deny": ["Agent(tester)"]}}));
    assert_eq!(listed(&home, "shop/api"), ["menu"]);
    let policy = json!({"allowManagedPermissionRulesOnly": true, "strictPluginOnlyCustomization": ["hooks"]});
    home.ok(&["install", "--scheduler", "none"]);
    put(&home, "managed/managed-settings.json", policy);
    assert_eq!(listed(&home, "shop/api"), ["menu", "tester"]);
    assert_mentions(&home.run(&["doctor"]).stdout, &["strictPluginOnlyCustomization"]);
}

#[test]
fn a_use_is_recorded_for_the_enabled_twin_and_the_connectors_own_name() {
    let home = Home::new();
    let mut records = json!({});
    for market in ["a", "b"] {
        put(&home, &format!("{market}/.mcp.json"), json!({"db": {}}));
        records[format!("kit@{market}")] = json!([{"installPath": home.path(market)}]);
    }
    put(&home, RECORDS, json!({"plugins": records}));
    put(&home, SETTINGS, json!({"enabledPlugins": {"kit@b": true}}));
    let mut main = home.session("s", HOUR);
    for (server, tool) in
        [("plugin:kit:db", "mcp__plugin_kit_db__x"), ("claude.ai Docs (old)", "mcp__claude_ai_Docs_old__x")]
    {
        main.offer_server(server, "Ask me.", &[tool.to_owned()]);
        let call = main.call(tool, json!({}));
        main.result(&call, "Done.");
    }
    home.save(&main);
    home.ok(&["sync"]);
    let lines = crate::support::json_lines(&home.read(".claude/agentctl/extension-uses.jsonl"));
    let mut uses = columns(&lines, "name plugin");
    uses.sort();
    assert_eq!(uses, ["claude.ai Docs (old) null", "plugin:kit:db kit@b"]);
}
