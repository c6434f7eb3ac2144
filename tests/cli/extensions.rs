//! What loads besides agents, and the verdict on it.

use std::fs;

use serde_json::{Value, json};

use crate::common::*;
use crate::support::Home;
use crate::support::clock::{DAY, HOUR};

/// Some fields of each item of `context`, sorted.
pub fn items(home: &Home, keys: &str) -> Vec<String> {
    let mut rows = columns(home.json(&["context"])["items"].as_array().unwrap(), keys);
    rows.sort();
    rows
}

/// Twenty days of sessions in a project, which are offered these and use nothing.
pub fn idle_weeks(home: &Home, project: &str, skills: &[&str], servers: &[&str]) {
    fs::create_dir_all(home.path(project)).unwrap();
    for day in 1..=20 {
        let mut main = home.session(&format!("{}-{day}", project.replace('/', "-")), day * DAY);
        main.cwd = home.path(project).to_string_lossy().into();
        main.records[0]["cwd"] = main.cwd.clone().into();
        main.offer_skills(&skills.iter().map(|name| (*name, "Does it.")).collect::<Vec<_>>());
        for server in servers {
            main.offer_server(server, "", &[format!("mcp__{server}__x")]);
        }
        main.say("Hello.");
        home.save(&main);
    }
}

fn skills(home: &Home, names: &[&str]) {
    for name in names {
        home.skill(&format!(".claude/skills/{name}"), &format!("description: Run /{name} for it."));
    }
}

#[test]
fn precedence_and_switches_are_claude_codes() {
    let home = Home::new();
    idle_weeks(&home, "shop", &[], &[]);
    home.plugins(&["kit", "off"]);
    skills(&home, &["both", "muted"]);
    for folder in [
        "shop/.claude/skills/both",
        "plugins/kit/skills/part",
        "plugins/off/skills/gone",
        ".claude/commands/a/b",
    ] {
        home.skill(folder, "description: Some text.");
    }
    home.write(".claude/commands/both.md", "No frontmatter.");
    let local = json!({"mcpServers": {"db": {}}});
    let state = json!({"mcpServers": {"db": {}, "denied": {}}, "projects": {home.path("shop").to_str().unwrap(): local, "/other": local}});
    home.write(".claude.json", state.to_string());
    home.write("shop/.mcp.json", r#"{"mcpServers": {"db": {}}}"#);
    let settings = json!({"enabledPlugins": {"kit@market": true}, "deniedMcpServers": [{"serverName": "denied"}],
        "skillOverrides": {"muted": "off", "kit:part": "off"}});
    home.write(".claude/settings.json", settings.to_string());
    let expected = [
        "command a:b user on",
        "command both user shadowed",
        "mcp db local on",
        "mcp db local on",
        "mcp db project shadowed",
        "mcp db user on",
        "mcp denied user disabled",
        "plugin kit@market plugin on",
        "plugin off@market plugin disabled",
        "skill both project shadowed",
        "skill both user on",
        "skill kit:part plugin on",
        "skill muted user disabled",
        "skill off:gone plugin disabled",
    ];
    assert_eq!(items(&home, "kind name scope state"), expected);
}

#[test]
fn only_what_was_offered_and_is_neither_used_nor_named_is_removed() {
    let home = Home::new();
    skills(&home, &["idle", "counted", "installed", "preloaded", "unlisted"]);
    home.write(
        ".claude/agents/a.md",
        "---\nname: a\ndescription: d\nskills: preloaded\ntools: mcp__granted__x\n---\n",
    );
    let counter = |count: u32| json!({"usageCount": count, "lastUsedAt": home.now - HOUR});
    let state = json!({"mcpServers": {"allowed": {}, "granted": {}}, "skillUsage": {"counted": counter(1), "installed": counter(0)}});
    home.write(".claude.json", state.to_string());
    home.write(".claude/settings.json", r#"{"permissions": {"allow": ["mcp__allowed__x"]}}"#);
    idle_weeks(
        &home,
        "shop",
        &["idle", "counted", "installed", "preloaded", "init"],
        &["allowed", "granted"],
    );
    let expected = [
        "a too-early",
        "allowed remove",
        "counted active",
        "granted needed",
        "idle remove",
        "init null",
        "installed remove",
        "preloaded needed",
        "unlisted too-early",
    ];
    assert_eq!(items(&home, "name verdict"), expected);
    home.ok(&["prune", "--apply", "--yes"]);
    assert!(home.path(".claude/skills/idle/SKILL.md").exists());
}

#[test]
fn a_plugin_stays_for_any_part_that_is_used_needed_or_unseen() {
    let home = Home::new();
    let plugins = ["idle", "used", "hooked", "named", "updated"];
    home.plugins(&plugins);
    for plugin in plugins {
        home.skill(&format!("plugins/{plugin}/skills/s"), "description: Asks its worker.");
        home.skill(&format!("plugins/{plugin}/agents"), "name: worker\ndescription: Works.");
    }
    home.write("plugins/hooked/hooks/hooks.json", "{}");
    home.write(".claude/CLAUDE.md", "Always run /named:s first.");
    idle_weeks(&home, "shop", &["idle:s", "used:s", "hooked:s", "named:s", "updated:s"], &[]);
    let mut main = home.session("today", HOUR);
    main.call_skill("used:s", Some(&home.path("plugins/used/skills/s").to_string_lossy()));
    main.call_skill("updated:since-renamed", None);
    home.save(&main);
    let context = home.json(&["context", "--kind", "plugin"]);
    let mut verdicts = columns(context["items"].as_array().unwrap(), "name verdict");
    verdicts.sort();
    let expected = [
        "hooked@market needed",
        "idle@market remove",
        "named@market needed",
        "updated@market active",
        "used@market active",
    ];
    assert_eq!(verdicts, expected);
    assert_eq!(columns(home.json(&["prune"])["idle_plugins"].as_array().unwrap(), "plugin"), ["idle@market"]);
}

#[test]
fn use_in_one_project_leaves_it_idle_in_another_unless_that_one_names_it() {
    let home = Home::new();
    skills(&home, &["lint"]);
    for project in ["blog", "wiki"] {
        idle_weeks(&home, project, &["lint"], &[]);
    }
    home.write("wiki/CLAUDE.md", "Run /lint before a release.");
    let mut main = home.session("today", HOUR);
    main.call_skill("lint", Some(&home.path(".claude/skills/lint").to_string_lossy()));
    home.save(&main);
    assert_eq!(home.json(&["show", "lint"])["idle_in"], json!([home.path("blog")]));
    assert_eq!(home.json(&["context", "--project", "blog"])["items"][0]["uses"], 0);
}

#[test]
fn a_skill_in_a_deeper_folder_is_used_from_above_even_under_a_bundled_name() {
    let home = Home::new();
    let folder = home.skill("shop/web/.claude/skills/debug", "description: Some text.");
    idle_weeks(&home, "shop/web", &["debug"], &[]);
    let mut main = home.session("today", HOUR);
    main.call_skill("debug", Some(&folder));
    home.write(".claude/projects/shop/today.jsonl", main.text());
    assert_eq!(items(&home, "name scope verdict"), ["debug project active"]);
}

#[test]
fn a_damaged_file_is_named_and_makes_nothing_remove() {
    for (file, damage, held) in [
        (".claude.json", r#"{"mcpServers": "SECRET"}"#, "own"),
        (".claude.json", r#"{"mcpServers": {"db": {"env": {"KEY": "SECRET"#, "kit@market"),
        ("shop/.mcp.json", "[SECRET", "db"),
        ("plugins/kit/.mcp.json", "{", "kit@market"),
        ("plugins/kit/.claude-plugin/plugin.json", "[]", "kit@market"),
        ("plugins/kit/skills/other/SKILL.md", "\0\0", "kit@market"),
        (".claude/skills/own/SKILL.md", "---\ndescription: never closed\n", "own"),
    ] {
        let home = Home::new();
        home.plugins(&["kit"]);
        skills(&home, &["own"]);
        home.skill("plugins/kit/skills/s", "description: Some text.");
        home.write(".claude.json", r#"{"mcpServers": {"db": {}}}"#);
        idle_weeks(&home, "shop", &["own", "kit:s"], &["db"]);
        assert_eq!(home.json(&["show", held])["verdict"], "remove");
        home.write(file, damage);
        let ran = home.run(&["show", held, "--json"]).exits(0);
        assert_eq!(serde_json::from_str::<Value>(&ran.stdout).unwrap()["verdict"], "too-early", "{file}");
        assert!(ran.stderr.contains(file) && !ran.to_string().contains("SECRET"), "{ran}");
    }
}

#[test]
fn nothing_of_a_server_but_its_name_is_stored_or_printed() {
    let home = Home::new();
    let servers =
        json!({"mcpServers": {"db": {"command": "SECRET", "args": ["SECRET"], "env": {"KEY": "SECRET"}}}});
    home.write(".claude.json", format!("\u{feff}{servers}"));
    home.write("shop/.mcp.json", servers.to_string());
    idle_weeks(&home, "shop", &[], &["db"]);
    for args in [&["context", "--all"][..], &["context", "--json"], &["show", "db"], &["dashboard"]] {
        assert!(!home.run(args).exits(0).to_string().contains("SECRET"));
    }
    for file in fs::read_dir(home.path(DATA)).unwrap().flatten() {
        assert!(!String::from_utf8_lossy(&fs::read(file.path()).unwrap_or_default()).contains("SECRET"));
    }
}

#[test]
fn a_newer_definition_takes_no_earlier_use_from_the_one_that_it_hides() {
    let home = Home::new();
    idle_weeks(&home, "shop", &["ship"], &["db"]);
    home.skill("shop/.claude/skills/ship", "description: Ships it.");
    crate::agents::set_age(&home, &home.write(".claude.json", r#"{"mcpServers": {"db": {}}}"#), 50);
    let mut main = home.session("used", 2 * DAY);
    main.call_skill("ship", None);
    let call = main.call("mcp__db__x", json!({}));
    main.result(&call, "Rows.");
    home.save(&main);
    home.ok(&["prune"]);

    home.skill(".claude/skills/ship", "description: Ships it.");
    crate::agents::set_age(&home, &home.path(".claude/skills/ship/SKILL.md"), 1);
    let local = json!({"mcpServers": {"db": {}}});
    let state = json!({"mcpServers": {"db": {}}, "projects": {home.path("shop").to_str().unwrap(): local}});
    crate::agents::set_age(&home, &home.write(".claude.json", state.to_string()), 1);
    let expected = ["db local active", "db user active", "ship project active", "ship user active"];
    assert_eq!(items(&home, "name scope verdict"), expected);
}

#[test]
fn a_plugin_stays_while_another_depends_on_it() {
    let home = Home::new();
    let plugins = ["app", "bare", "full", "idle"];
    home.plugins(&plugins);
    for plugin in plugins {
        home.skill(&format!("plugins/{plugin}/skills/s"), "description: Does it.");
    }
    let manifest = json!({"dependencies": ["bare", {"name": "full", "marketplace": "market"}, "idle@other"]});
    home.write("plugins/app/.claude-plugin/plugin.json", manifest.to_string());
    idle_weeks(&home, "shop", &["app:s", "bare:s", "full:s", "idle:s"], &[]);
    let mut main = home.session("today", HOUR);
    main.call_skill("app:s", None);
    home.save(&main);
    let mut verdicts = items(&home, "name verdict");
    verdicts.retain(|row| row.contains('@'));
    assert_eq!(
        verdicts,
        ["app@market active", "bare@market needed", "full@market needed", "idle@market remove"]
    );
    let warned = home.run(&["disable", "bare@market"]).exits(0).stderr;
    assert_mentions(&warned, &["app@market"]);
}

#[test]
fn no_line_is_quoted_from_a_file_that_defines_a_server() {
    let home = Home::new();
    skills(&home, &["lookup"]);
    let agent = "---\nname: a\ndescription: d\nmcpServers:\n  - db:\n      args: [lookup, swordfish]\n---\n";
    home.write(".claude/agents/a.md", agent);
    home.write(".claude/skills/web/.mcp.json", r#"{"db": {"args": ["lookup", "swordfish"]}}"#);
    idle_weeks(&home, "shop", &["lookup"], &[]);
    assert_mentions(&home.ok(&["prune", "--kind", "all", "--all"]), &["agents/a.md:6", ".mcp.json:1"]);
    for args in
        [&["prune", "--kind", "all", "--all"][..], &["prune", "--kind", "all", "--json"], &["show", "lookup"]]
    {
        assert!(!home.ok(args).contains("swordfish"), "{args:?}");
    }
}

#[cfg(unix)]
#[test]
fn a_skill_that_is_read_in_a_folder_of_another_name_is_used() {
    let home = Home::new();
    home.skill("dotfiles/pdf-tools", "description: Reads PDFs.");
    crate::agents::link(&home, ".claude/skills/pdf", home.path("dotfiles/pdf-tools"));
    home.plugins(&["kit"]);
    home.skill("plugins/kit", "name: top\ndescription: Does it.");
    idle_weeks(&home, "shop", &["pdf", "kit:top"], &[]);
    let mut main = home.session("today", HOUR);
    for file in ["dotfiles/pdf-tools/SKILL.md", "plugins/kit/SKILL.md"] {
        let call = main.call("Read", json!({"file_path": home.path(file)}));
        main.result(&call, "Text.");
    }
    home.save(&main);
    assert_eq!(items(&home, "name verdict"), ["kit:top active", "kit@market active", "pdf active"]);
}

#[test]
fn settings_that_claude_code_skips_switch_nothing_off() {
    let home = Home::new();
    skills(&home, &["muted", "typo"]);
    idle_weeks(&home, "shop", &["muted", "typo"], &[]);
    for (key, settings) in [
        ("skillOverrides.typo", r#"{"skillOverrides": {"muted": "off", "typo": "Off"}}"#),
        ("permissions.deny", r#"{"skillOverrides": {"muted": "off"}, "permissions": {"deny": "Bash"}}"#),
        ("enabledPlugins.p@m", r#"{"skillOverrides": {"muted": "off"}, "enabledPlugins": {"p@m": "false"}}"#),
    ] {
        home.write(".claude/settings.json", settings);
        assert_eq!(items(&home, "name state verdict"), ["muted on too-early", "typo on too-early"]);
        assert_mentions(&home.run(&["context"]).stderr, &["settings.json", key]);
        assert_mentions(&home.run(&["disable", "typo"]).exits(2).stderr, &["settings.json:1:", key]);
        assert_eq!(home.read(".claude/settings.json"), settings);
    }
}

#[test]
fn show_knows_a_skill_by_what_is_typed_and_warns_only_of_its_own_evidence() {
    let home = Home::new();
    home.plugins(&["kit"]);
    home.skill("plugins/kit/skills/plan", "description: Plans it.");
    home.skill(".claude/skills/folder", "name: nick\ndescription: Does it.");
    home.write(".claude/skills/torn/SKILL.md", "---\ndescription: Never closed.\n");
    for (typed, name) in [("plan", "kit:plan"), ("/nick", "folder")] {
        let shown = home.run(&["show", typed]).exits(0);
        assert!(shown.stdout.starts_with(name) && shown.stderr.is_empty(), "{shown}");
    }
    assert_mentions(&home.run(&["show", "torn"]).stderr, &["torn/SKILL.md"]);
}

#[test]
fn the_review_promises_no_day_for_a_failing_server_and_context_counts_a_plugin_once() {
    let home = Home::new();
    home.plugins(&["kit"]);
    home.skill("plugins/kit/skills/plan", "description: Plans it.");
    home.write(".claude.json", r#"{"mcpServers": {"dead": {}}}"#);
    idle_weeks(&home, "shop", &["kit:plan"], &[]);
    let mut main = home.session("today", HOUR);
    main.fail_server("dead");
    main.say("Hello.");
    home.save(&main);
    let review = home.ok(&["prune", "--kind", "mcp"]);
    assert!(review.contains("it does not start") && !review.contains("can be judged"), "{review}");
    assert_mentions(&home.ok(&["context"]), &["\n1 can be removed"]);
}
