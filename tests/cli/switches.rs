//! `disable` and `enable`, their proof, and the review that uses them.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

#[cfg(unix)]
use crate::agents::link;
use crate::agents::{agent_at, plugins, rows, set_age, user_agents};
use crate::common::assert_mentions;
use crate::install::SETTINGS;
use crate::support::Home;
use crate::support::clock::{DAY, HOUR, Millis};
use crate::support::compose::Script;

const LOCAL: &str = "blog/.claude/settings.local.json";
const LIST: &str = ".claude/agentctl/switches.toml";
const AGENTS: [&str; 5] = ["busy", "spare", "kit:used", "kit:extra", "idle:nap"];
const SKILLS: [&str; 3] = ["rare", "git:old", "kit:part"];

/// Something of every kind. Of the plugins, `kit` will be used and `idle` will not.
pub fn furnished() -> Home {
    let home = Home::new();
    user_agents(&home, &["busy", "spare"]);
    plugins(&home, &["kit", "idle"]);
    for (plugin, name) in [("kit", "used"), ("kit", "extra"), ("idle", "nap")] {
        agent_at(&home, &format!("plugins/{plugin}/agents/{name}.md"), name, "");
    }
    for path in
        [".claude/skills/rare/SKILL.md", ".claude/commands/git/old.md", "plugins/kit/skills/part/SKILL.md"]
    {
        set_age(&home, &home.write(path, "---\ndescription: Does a thing.\n---\nBody.\n"), 100);
    }
    set_age(&home, &home.write(".claude.json", r#"{"mcpServers": {"notes": {"command": "notes"}}}"#), 100);
    for project in ["shop", "blog"] {
        fs::create_dir_all(home.path(project)).unwrap();
    }
    home
}

/// A session that is offered everything but `without`. Each entry is 100 bytes long.
pub fn session(home: &Home, project: &str, ago: Millis, without: &[&str]) -> Script {
    let id = format!("{project}-{}", home.now - ago);
    let mut main = Script::new(&id, &home.path(project).to_string_lossy(), home.now - ago);
    main.prompt("Go.");
    let listed = |names: &[&'static str]| -> (Vec<&str>, Vec<String>) {
        let names = names.iter().filter(|name| !without.contains(name));
        names.map(|name| (*name, format!("{:x<99}", format!("- {name}: ")))).unzip()
    };
    let (names, lines) = listed(&AGENTS);
    main.attach(
        json!({"type": "agent_listing_delta", "isInitial": true, "addedTypes": names, "addedLines": lines}),
    );
    let (names, lines) = listed(&SKILLS);
    main.attach(
        json!({"type": "skill_listing", "isInitial": true, "names": names, "content": lines.join("\n")}),
    );
    let (names, lines) = listed(&["notes"]);
    main.attach(json!({"type": "mcp_instructions_delta", "addedNames": names, "addedBlocks": lines}));
    main.say("Done.");
    main
}

/// Three weeks in both projects. Only `shop` uses anything.
pub fn lived_in() -> Home {
    let home = furnished();
    for number in 0..11 {
        let ago = HOUR + number * 2 * DAY;
        home.save(&session(&home, "blog", ago, &[]));
        let mut main = session(&home, "shop", ago, &[]);
        if number == 0 {
            home.delegate(&mut main, "busy");
            home.delegate(&mut main, "kit:used");
        }
        home.save(&main);
    }
    home
}

fn settings(home: &Home, path: &str) -> Value {
    serde_json::from_str(&home.read(path)).unwrap()
}

fn switches(home: &Home, keys: &[&str]) -> Vec<String> {
    rows(home, &home.json(&["disable"])["switches"], keys)
}

fn with_client(home: &Home, version: &str) {
    let mut main = session(home, "shop", 1000, &[]);
    for record in &mut main.records {
        record["version"] = version.into();
    }
    home.save(&main);
}

/// Every file and folder of the person's, with each file's bytes.
pub fn tree(home: &Home) -> BTreeMap<PathBuf, Option<String>> {
    fn walk(folder: &Path, all: &mut BTreeMap<PathBuf, Option<String>>) {
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            if path.ends_with("agentctl") || path.ends_with("projects") {
                continue;
            }
            all.insert(path.clone(), fs::read_to_string(&path).ok());
            if path.is_dir() {
                walk(&path, all);
            }
        }
    }
    let mut all = BTreeMap::new();
    walk(&home.root, &mut all);
    all
}

#[test]
fn each_kind_gets_its_own_setting_and_loses_it_again() {
    let home = furnished();
    let before = tree(&home);
    let names = ["spare", "kit:extra", "Explore", "rare", "git:old", "notes", "idle"];
    assert_mentions(
        &home.ok(&[&["disable", "--dry-run"], &names[..]].concat()),
        &["would write", "+", "Agent(spare)"],
    );
    assert_eq!(tree(&home), before);

    home.ok(&[&["disable"], &names[..]].concat());
    let want = json!({
        "enabledPlugins": {"kit@market": true, "idle@market": false},
        "permissions": {"deny": ["Agent(spare)", "Agent(kit:extra)", "Agent(Explore)"]},
        "skillOverrides": {"rare": "off", "git:old": "off"},
        "deniedMcpServers": [{"serverName": "notes"}],
    });
    assert_eq!(settings(&home, SETTINGS), want);
    assert_mentions(&home.ok(&["disable", "rare"]), &["rare is already off, in ~/.claude/settings.json:"]);
    assert_mentions(&home.ok(&["uninstall", "--no-start"]), &["stay switched off", "the MCP server notes"]);
    assert_mentions(&home.run(&["enable", "idle:nap"]).exits(2).stderr, &["agentctl enable idle@market"]);
    home.ok(&[&["enable"], &names[..]].concat());
    assert_eq!(tree(&home), before);
    assert!(!home.path(LIST).exists());
}

#[test]
fn what_the_person_set_or_changed_stays() {
    let home = furnished();
    home.write(SETTINGS, "{\n \"permissions\": {\"deny\": [\"Agent(busy)\"]},\n \"skillOverrides\": {\"rare\": \"name-only\"}\n}");
    home.ok(&["disable", "busy", "spare", "rare", "notes"]);
    home.write(SETTINGS, home.read(SETTINGS).replace("\"Agent(spare)\"", "\"Agent(spare)\",\"WebFetch\""));
    assert_mentions(&home.run(&["enable", "busy"]).exits(2).stderr, &["~/.claude/settings.json:2"]);
    home.ok(&["enable", "--all"]);
    let want = json!({"permissions": {"deny": ["Agent(busy)", "WebFetch"]}, "skillOverrides": {"rare": "name-only"}});
    assert_eq!(settings(&home, SETTINGS), want);
}

#[test]
fn invalid_settings_are_refused_with_line_and_column() {
    let home = furnished();
    for (text, place) in [
        ("{\n  \"a\": 1,\n}", ":3:1: not valid JSON"),
        ("[]", ":1:1: the settings must be an object"),
        ("{\"permissions\": {\n  \"deny\": \"x\"}}", ":2:11: `permissions.deny` must be a list"),
        ("{\"permissions\": null}", ":1:17: `permissions` must be an object"),
        ("{\"skillOverrides\": {\"a\": false}}", ":1:26: `skillOverrides.a` must be one of"),
    ] {
        home.write(SETTINGS, text);
        assert_mentions(&home.run(&["disable", "spare"]).exits(2).stderr, &[place]);
        assert_eq!(home.read(SETTINGS), text);
        assert!(!home.path(LIST).exists());
    }
}

#[test]
fn one_refused_name_stops_them_all() {
    let home = furnished();
    user_agents(&home, &["rare"]);
    agent_at(&home, ".claude/agents/star.md", "\"*\"", "");
    home.write("plugins/kit/.mcp.json", r#"{"db": {"command": "db"}}"#);
    with_client(&home, "2.1.100");
    let before = tree(&home);
    for (name, says) in [
        ("rare", "rare --kind agent\n  rare --kind skill"),
        ("kit:part", "agentctl disable kit@market"),
        ("spore", "did you mean `spare`?"),
        ("*", "cannot safely hold"),
        ("plugin:kit:db", "2.1.100 may skip the whole settings file"),
    ] {
        assert_mentions(&home.run(&["disable", "busy", name]).exits(2).stderr, &[says]);
    }
    assert_mentions(
        &home.run(&["disable", "busy", "--project", "nowhere"]).exits(2).stderr,
        &["not a folder"],
    );
    assert_eq!(tree(&home), before);
    assert_mentions(&home.run(&["disable", "rare", "--kind", "skill"]).exits(0).stderr, &["2.1.100 ignores"]);
}

#[cfg(unix)]
#[test]
fn it_warns_of_twins_callers_overrides_and_git() {
    let home = furnished();
    home.write(
        "plugins/kit/.mcp.json",
        r#"{"same": {"command": "notes", "args": []}, "other": {"command": "x"}}"#,
    );
    agent_at(&home, ".claude/agents/lead.md", "lead", "tools: Agent(spare)\n");
    home.write("shop/.claude/settings.json", r#"{"skillOverrides": {"rare": "on"}}"#);
    with_client(&home, "2.1.358");
    let warnings = home.run(&["disable", "notes", "spare", "rare"]).exits(0).stderr;
    let parts = [
        "plugin:kit:same takes the place of notes",
        "lead stays, and needs spare",
        "~/shop/.claude/settings.json still",
    ];
    assert_mentions(&warnings, &parts);
    assert!(!warnings.contains("other"), "{warnings}");

    assert!(home.command("git").args(["init", "-q", "blog"]).status().unwrap().success());
    fs::create_dir(home.path("blog/posts")).unwrap();
    assert_mentions(
        &home.run(&["disable", "busy", "--project", "blog/posts"]).exits(0).stderr,
        &["git would track"],
    );
    home.write("blog/.gitignore", "settings.local.json\n");
    assert_eq!(home.run(&["disable", "lead", "--project", "blog"]).exits(0).stderr, "");
    assert_eq!(settings(&home, LOCAL), json!({"permissions": {"deny": ["Agent(busy)", "Agent(lead)"]}}));
}

#[test]
fn a_kill_between_the_two_writes_leaves_nothing_wrong() {
    let home = furnished();
    let before = home.read(SETTINGS);
    home.ok(&["disable", "spare"]);
    // Either command, killed half-way, leaves the entry without its setting.
    home.write(SETTINGS, &before);
    assert!(switches(&home, &["name"]).is_empty());
    home.ok(&["disable", "spare"]);
    assert_eq!(switches(&home, &["name"]), ["spare"]);
    home.ok(&["enable", "spare"]);
    assert_eq!(home.read(SETTINGS), before);
}

#[test]
fn the_demo_never_writes_to_a_real_project() {
    let home = furnished();
    let before = tree(&home);
    let blog = home.path("blog");
    home.run(&["--demo", "disable", "debugger", "--project", blog.to_str().unwrap()]).exits(2);
    assert_mentions(
        &home.ok(&["--demo", "disable", "debugger", "--project", "."]),
        &["switched off the agent debugger in ~/"],
    );
    assert_eq!(tree(&home), before);
}

#[test]
fn commands_that_race_lose_no_switch() {
    let home = furnished();
    let before = tree(&home);
    let names = ["busy", "git:old", "notes", "rare", "spare"];
    let race = |verb: &str| {
        std::thread::scope(|scope| {
            for name in names {
                let home = &home;
                scope.spawn(move || home.ok(&[verb, name]));
            }
        });
    };
    race("disable");
    assert_eq!(switches(&home, &["name"]), names);
    race("enable");
    assert_eq!(tree(&home), before);
}

#[cfg(unix)]
#[test]
fn a_linked_settings_file_stays_a_link() {
    let home = furnished();
    home.write("dotfiles/local.json", "{}");
    link(&home, LOCAL, home.path("dotfiles/local.json"));
    link(&home, "shop/.claude/settings.local.json", home.path("dotfiles/local.json"));
    home.ok(&["disable", "spare", "--project", "blog"]);
    home.ok(&["disable", "busy", "--project", "shop"]);
    home.ok(&["enable", "--all"]);
    assert!(home.path(LOCAL).is_symlink());
    assert_eq!(home.read("dotfiles/local.json"), "{}");
}

#[test]
fn later_sessions_in_reach_prove_each_switch() {
    let mut home = lived_in();
    home.ok(&["disable", "spare", "rare", "notes", "idle"]);
    home.ok(&["disable", "busy", "--project", "blog"]);
    assert_eq!(switches(&home, &["confirmed"]), ["null"; 5]);

    home.now += DAY;
    let mut main = session(&home, "shop", HOUR, &["spare", "notes", "idle:nap"]);
    let call = main.call_agent("spare", "Work");
    main.error(
        &call,
        "Agent type 'spare' has been denied by permission rule 'Agent(spare)' from userSettings.",
    );
    home.save(&main);
    let want = ["busy null 11", "idle@market true 25", "notes true 25", "rare false 0", "spare true 25"];
    assert_eq!(switches(&home, &["name", "confirmed", "tokens_saved"]), want);
    insta::assert_snapshot!(home.run(&["disable"]));

    let doctor: Value = serde_json::from_str(&home.run(&["doctor", "--json"]).stdout).unwrap();
    let checks = rows(&home, &doctor["checks"], &["name", "message", "fix"]).join("\n");
    assert_mentions(
        &checks,
        &[
            "switches rare is switched off in",
            "spare is switched off, last on 2026-06-16 agentctl enable spare",
        ],
    );
}

#[test]
fn doctor_names_the_archived_agent_that_a_call_wanted() {
    let mut home = lived_in();
    home.ok(&["prune", "--apply", "--yes"]);
    home.now += DAY;
    let mut main = session(&home, "shop", HOUR, &["spare"]);
    let call = main.call_agent("spare", "Work");
    main.error(&call, "Agent type 'spare' not found. Available agents: busy");
    home.save(&main);
    assert_mentions(
        &home.run(&["doctor"]).stdout,
        &["1 call failed because spare is archived", "agentctl restore spare"],
    );
    assert_mentions(&home.run(&["restore", "spare"]).exits(0).stderr, &["spare", "agentctl keep spare"]);
}

#[test]
fn the_whole_review_is_applied_and_undone_in_one_command() {
    let mut home = lived_in();
    home.ok(&["disable", "Explore"]);
    home.now += HOUR;
    let before = tree(&home);
    insta::assert_snapshot!(home.run(&["prune", "--kind", "all"]));
    insta::assert_snapshot!(home.run(&["prune", "--kind", "all", "--apply", "--yes"]));
    assert_eq!(
        switches(&home, &["name"]),
        ["Explore", "git:old", "idle@market", "kit:extra", "notes", "rare"]
    );
    assert_mentions(&home.run(&["restore", "--last"]).exits(0).stderr, &["The next review would remove"]);
    assert_eq!(tree(&home), before);
}

#[test]
fn without_a_kind_no_setting_changes_and_a_used_plugins_parts_need_a_look() {
    let home = lived_in();
    let before = home.read(SETTINGS);
    assert_eq!(home.json(&["prune", "--apply", "--yes"])["archived"], json!(["spare"]));
    assert_eq!(home.read(SETTINGS), before);
    assert_mentions(&home.ok(&["prune", "--kind", "plugin"]), &["kit:extra", "optional (1)"]);
    let done = home.json(&["prune", "--kind", "plugin", "--apply", "--yes"]);
    assert_eq!(done["disabled"], json!([{"kind": "plugin", "name": "idle@market"}]));
}

#[test]
fn a_project_loses_only_what_it_never_uses_and_nothing_there_needs() {
    let home = lived_in();
    agent_at(&home, "blog/.claude/agents/editor.md", "editor", "tools: Agent(kit:used)\n");
    home.ok(&["keep", "editor", "--reason", "Mine"]);
    let before = home.read(SETTINGS);
    home.ok(&["prune", "--project", "blog", "--apply", "--yes"]);
    assert_eq!(
        switches(&home, &["name", "project"]),
        ["busy blog", "idle:nap blog", "kit:extra blog", "spare blog"]
    );
    assert_eq!(home.read(SETTINGS), before);
    assert!(home.path(".claude/agents/spare.md").exists());
    assert_eq!(
        home.json(&["prune", "--project", "shop", "--apply", "--yes"])["disabled"].as_array().unwrap().len(),
        3
    );
}

#[test]
fn a_switch_spares_a_namesake_that_stays_and_any_kind_can_be_kept() {
    let home = lived_in();
    home.write("shop/.claude/commands/rare.md", "New today.\n");
    home.ok(&["keep", "notes", "--reason", "Travel"]);
    home.ok(&["keep", "idle", "--kind", "plugin", "--reason", "Soon"]);
    let done = home.json(&["prune", "--kind", "all", "--apply", "--yes"]);
    assert_eq!(rows(&home, &done["disabled"], &["name"]), ["git:old", "kit:extra"]);
    home.ok(&["keep", "notes", "--forget"]);
    assert_eq!(rows(&home, &home.json(&["keep"])["extensions"], &["kind", "name"]), ["plugin idle@market"]);
}

#[test]
fn a_skill_that_lost_its_description_goes_only_by_name_and_saves_nothing() {
    let home = lived_in();
    let mut main = session(&home, "shop", 1000, &[]);
    let listing = json!({"type": "skill_listing", "isInitial": true, "names": ["rare"], "content": "- rare"});
    main.attach(listing);
    home.save(&main);
    let review = home.json(&["prune", "--kind", "skill", "--apply", "--yes"]);
    assert_eq!(review["disabled"], json!([]));
    assert_eq!(
        rows(&home, &review["extensions"], &["name", "tokens_saved_estimate"]),
        ["kit:part 0", "rare 0"]
    );
    home.ok(&["prune", "rare", "--kind", "skill", "--apply", "--yes"]);
    assert_eq!(switches(&home, &["name"]), ["rare"]);
}

#[test]
fn the_dashboard_and_the_daily_summary_agree_with_the_review() {
    let home = lived_in();
    home.write(".claude/agents/typo.md", "---\nname: typo\n---\n");
    home.write("blog/CLAUDE.md", "Ask kit:extra about the blog.\n");
    agent_at(&home, "blog/.claude/agents/busy.md", "busy", "");
    home.ok(&["daily"]);
    let steps = ["Next steps", "cannot load 1 file: typo", "1 unused agent can go"];
    assert_mentions(&home.read(".claude/logs/agent-usage-latest.md"), &steps);
    assert_mentions(
        &home.ok(&["install", "--scheduler", "none"]),
        &["Next steps", "agentctl prune --kind all\n"],
    );

    home.ok(&["disable", "rare", "--project", "blog"]);
    home.ok(&["dashboard"]);
    let page = home.read(".claude/agentctl/dashboard.html");
    assert_mentions(
        &page,
        &["Ready to prune</span><b>1</b>", "Archived or switched off", ">project ~/blog<", ">user<"],
    );
    home.ok(&["prune", "--apply", "--yes"]);
    home.ok(&["dashboard", "--anonymous"]);
    let page = home.read(".claude/agentctl/dashboard-anonymous.html");
    assert_mentions(&page, &["saves about 12 tokens a session, 25 more", "project 1", "project 2"]);
    for private in ["shop", "blog", "~/", home.root.to_str().unwrap()] {
        assert!(!page.contains(private), "{private}");
    }
}

#[test]
fn a_plugins_size_leaves_out_a_part_that_is_off() {
    let home = furnished();
    let size = |list: &str, name: &str| {
        let review = home.json(&["prune", "--kind", "all"]);
        let entry = review[list].as_array().unwrap().iter().find(|entry| entry["name"] == name).unwrap();
        entry["context_tokens_estimate"].as_u64().unwrap()
    };
    let (whole, part) = (size("extensions", "kit@market"), size("agents", "kit:extra"));
    assert!(part > 0);
    home.ok(&["disable", "kit:extra"]);
    assert_eq!(size("extensions", "kit@market"), whole - part);
}

pub fn would_go_in(home: &Home, project: &str) -> Vec<String> {
    let review = home.json(&["prune", "--kind", "all", "--project", project]);
    let mut all = rows(home, &review["agents"], &["verdict", "name"]);
    all.extend(rows(home, &review["extensions"], &["verdict", "name"]));
    all.iter().filter_map(|row| row.strip_prefix("remove ")).map(Into::into).collect()
}

#[test]
fn an_agent_that_ran_a_session_is_used_in_that_project() {
    let home = lived_in();
    assert!(would_go_in(&home, "blog").contains(&"busy".into()));
    let mut main = session(&home, "blog", 2 * HOUR, &[]);
    for name in ["spare", "busy"] {
        main.records.push(json!({"type": "agent-setting", "agentSetting": name}));
        main.say("Done.");
    }
    home.save(&main);
    let going = would_go_in(&home, "blog");
    assert!(!going.contains(&"busy".into()) && !going.contains(&"spare".into()), "{going:?}");
}

#[test]
fn a_plugin_stays_in_a_project_where_another_depends_on_it() {
    let home = lived_in();
    assert!(would_go_in(&home, "shop").contains(&"idle@market".into()));
    home.write("plugins/kit/.claude-plugin/plugin.json", r#"{"name": "kit", "dependencies": ["idle"]}"#);
    assert!(!would_go_in(&home, "shop").contains(&"idle@market".into()));
}

#[test]
fn keeping_goes_by_the_name_however_it_is_composed() {
    let home = furnished();
    user_agents(&home, &["caf\u{e9}"]);
    home.ok(&["keep", "caf\u{e9}", "--reason", "Mine"]);
    home.ok(&["keep", "cafe\u{301}", "--forget"]);
    assert_eq!(home.json(&["keep"])["agents"], json!([]));
}

#[test]
fn what_is_switched_off_leaves_the_idle_cost_with_its_tokens() {
    let home = lived_in();
    let idle = |home: &Home| {
        let context = home.json(&["context"]);
        ["idle_tokens", "idle_usd"].map(|key| context[key].as_f64().unwrap())
    };
    let before = idle(&home);
    home.ok(&["disable", "spare", "idle"]);
    let after = idle(&home);
    home.ok(&["enable", "spare"]);
    home.ok(&["prune", "spare", "--apply", "--yes"]);
    assert_eq!(idle(&home), after, "what is archived is gone too");
    assert!(
        after[0] < before[0] && (after[1] / after[0] - before[1] / before[0]).abs() < 1e-6,
        "{before:?} {after:?}"
    );
}

#[test]
fn a_switch_that_a_project_overrides_saves_nothing() {
    let home = lived_in();
    home.write(SETTINGS, "{}");
    home.write("shop/.claude/settings.json", r#"{"enabledPlugins": {"kit@market": true}}"#);
    assert_mentions(&home.run(&["disable", "kit"]).exits(0).to_string(), &["No saving", "--project"]);
}

#[test]
fn hints_name_only_commands_that_work() {
    let home = lived_in();
    agent_at(&home, "plugins/idle/agents/used.md", "used", "");
    assert_mentions(&home.run(&["disable", "used"]).exits(2).stderr, &["idle:used", "kit:used"]);
    home.ok(&["disable", "kit"]);
    assert_mentions(
        &home.json(&["show", "kit:used"])["obstacles"].to_string(),
        &["agentctl enable kit@market"],
    );
    home.ok(&["dashboard"]);
    assert_mentions(&home.read(".claude/agentctl/dashboard.html"), &["plugin off"]);
    home.write("plugins/kit/hooks/hooks.json", r#"{"hooks": {"Stop": []}}"#);
    assert_eq!(home.run(&["enable", "kit"]).exits(0).stderr.trim(), "");
    assert_mentions(&home.run(&["--demo", "disable", "debugger"]).stderr, &["That was the sample"]);
}
