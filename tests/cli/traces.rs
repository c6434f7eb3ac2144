//! What holds back `remove` though it is no recorded use, and what does not.

use std::fs;

use serde_json::{Value, json};

#[cfg(unix)]
use crate::agents::link;
use crate::agents::{agent_at, set_age};
use crate::common::{DATA, DATABASE, append, assert_mentions, forget_transcripts};
use crate::install::SETTINGS;
use crate::support::clock::{DAY, HOUR};
use crate::support::compose::Script;
use crate::support::{Home, hook_event};
use crate::switches::{lived_in, session};

const APPLY: [&str; 5] = ["prune", "--kind", "all", "--apply", "--yes"];

pub fn entry(home: &Home, name: &str) -> Value {
    let review = home.json(&["prune", "--kind", "all"]);
    let mut all = review["agents"].as_array().unwrap().iter().chain(review["extensions"].as_array().unwrap());
    all.find(|item| item["name"] == name).unwrap().clone()
}

pub fn verdict(home: &Home, name: &str) -> String {
    entry(home, name)["verdict"].as_str().unwrap().into()
}

/// Saves a session of yesterday in which `work` happens.
pub fn yesterday(home: &Home, work: impl FnOnce(&mut Script)) -> std::path::PathBuf {
    let mut main = session(home, "shop", DAY + 5 * HOUR, &[]);
    work(&mut main);
    home.save(&main)
}

pub fn bash(main: &mut Script, command: &str) {
    let call = main.call("Bash", json!({"command": command}));
    main.result(&call, "Done.");
}

pub fn old_file(home: &Home, path: &str, text: &str) {
    set_age(home, &home.write(path, text), 100);
}

#[test]
fn a_path_in_any_tool_input_holds_its_item_and_is_no_call() {
    for (command, name) in [
        ("python3 $HOME/.claude/skills/rare/scripts/fill.py", "rare"),
        ("cd ../.claude/skills && ./ra*/run", "rare"),
        ("wc -l /home/somebody/.claude/commands/git/old.md", "git:old"),
        ("for s in rare other; do python3 ~/.claude/skills/$s/run.py; done", "rare"),
        ("PYTHONPATH=lib:$HOME/.claude/skills/rare:$PYTHONPATH python3 -m run", "rare"),
        ("cd -P ~/.claude/skills && (cd other && ls) && python3 rare/run.py", "rare"),
        ("python3 -c \"run(Path.home()/'.claude'/'skills'/'rare')\"", "rare"),
        ("llm < ~/.claude/agents/spare.md", "spare"),
        ("node ~/plugins/idle/tools/x.js", "idle@market"),
    ] {
        let home = lived_in();
        assert_eq!(verdict(&home, name), "remove");
        yesterday(&home, |main| bash(main, command));
        let held = entry(&home, name);
        assert_eq!((&held["verdict"], &held["last_used"]), (&json!("hold"), &Value::Null), "{command}");
    }
}

#[test]
fn a_result_and_a_look_at_all_hold_nothing() {
    let home = lived_in();
    yesterday(&home, |main| {
        bash(main, "head ~/.claude/agents/*.md; ls ~/.claude/skills/*");
        let call = main.call("Bash", json!({"command": "find ~"}));
        main.result(&call, "~/.claude/skills/rare/SKILL.md");
    });
    assert_eq!(["spare", "git:old", "rare"].map(|name| verdict(&home, name)), ["remove"; 3]);
}

#[cfg(unix)]
#[test]
fn a_skill_behind_a_link_is_found_by_its_real_path_even_in_transcripts_read_before() {
    let home = lived_in();
    yesterday(&home, |main| bash(main, "sh ~/code/toolbox/run.sh"));
    home.ok(&["sync"]);
    fs::create_dir(home.path("code")).unwrap();
    fs::rename(home.path(".claude/skills/rare"), home.path("code/toolbox")).unwrap();
    link(&home, ".claude/skills/rare", home.path("code/toolbox"));
    assert_eq!(verdict(&home, "rare"), "hold");
}

#[cfg(unix)]
#[test]
fn a_script_is_found_through_a_link_to_the_whole_folder() {
    let home = lived_in();
    link(&home, "shop/everything", home.path(".claude/skills"));
    assert_eq!(verdict(&home, "rare"), "remove");
    yesterday(&home, |main| bash(main, "python3 everything/rare/fill.py"));
    assert_eq!(verdict(&home, "rare"), "hold");
}

#[cfg(unix)]
#[test]
fn a_link_to_one_of_its_files_makes_an_item_needed() {
    for (path, target) in [
        (".local/bin/fill", "scripts/fill.py"),
        (".claude/hooks/check.py", "scripts/fill.py"),
        (".claude/skills/busy/lib", "scripts"),
        ("shop/.git/hooks/pre-commit", "scripts/fill.py"),
        ("shop/tools", "scripts"),
        ("shop/a/b/my forms", ""),
    ] {
        let home = lived_in();
        old_file(&home, ".claude/skills/rare/scripts/fill.py", "pass");
        old_file(&home, ".claude/skills/busy/SKILL.md", "---\ndescription: Does much.\n---\n");
        link(&home, path, home.path(".claude/skills/rare").join(target));
        assert_eq!(verdict(&home, "rare"), "needed", "{path}");
    }
}

#[cfg(unix)]
#[test]
fn a_link_that_shares_an_item_with_another_tool_needs_it_only_if_archiving_would_break_it() {
    let home = lived_in();
    link(&home, "shop/.other/skills/rare", home.path(".claude/skills/rare"));
    link(&home, "shop/.other/agents/spare.md", home.path(".claude/agents/spare.md"));
    assert_eq!([verdict(&home, "rare"), verdict(&home, "spare")], ["remove", "needed"]);

    fs::remove_file(home.path("shop/.other/agents/spare.md")).unwrap();
    fs::rename(home.path(".claude/agents/spare.md"), home.path("shop/spare.md")).unwrap();
    for path in [".claude/agents/spare.md", "shop/.other/agents/spare.md"] {
        link(&home, path, home.path("shop/spare.md"));
    }
    assert_eq!(verdict(&home, "spare"), "remove");
}

#[cfg(unix)]
#[test]
fn a_hook_needs_what_it_runs_by_any_path() {
    let hooks = |home: &Home| {
        [
            json!({"command": "sh", "args": [home.path("my scripts/go.sh")]}),
            json!({"command": "sh \"$USERPROFILE\\my scripts\\go.sh\""}),
            json!({"command": "python3 ~/code/toolbox/fill.py"}),
        ]
    };
    for at in 0..3 {
        let home = lived_in();
        old_file(&home, "my scripts/go.sh", "python3 ~/.claude/skills/rare/fill.py");
        fs::create_dir(home.path("code")).unwrap();
        fs::rename(home.path(".claude/skills/rare"), home.path("code/toolbox")).unwrap();
        link(&home, ".claude/skills/rare", home.path("code/toolbox"));
        assert_eq!(verdict(&home, "rare"), "remove");
        let mut settings: Value = serde_json::from_str(&home.read(SETTINGS)).unwrap();
        let mut hook = hooks(&home)[at].clone();
        hook["type"] = json!("command");
        settings["hooks"] = json!({"Stop": [{"hooks": [hook]}]});
        old_file(&home, SETTINGS, &settings.to_string());
        assert_eq!(verdict(&home, "rare"), "needed", "{at}");
    }
}

#[test]
fn the_agents_view_counts_as_a_use() {
    let home = lived_in();
    let mut state: Value = serde_json::from_str(&home.read(".claude.json")).unwrap();
    state["agentLastUsed"] = json!({"spare": home.now - DAY, "odd": "yesterday"});
    home.write(".claude.json", state.to_string());
    assert_eq!(verdict(&home, "spare"), "active");
}

#[test]
fn settings_that_may_be_half_written_hold_everything_back() {
    let home = lived_in();
    let writer = fs::File::create(home.path(".claude/settings.json")).unwrap();
    set_age(&home, &home.path(".claude/settings.json"), 100);
    assert_eq!(verdict(&home, "rare"), "too-early");
    drop(writer);
    assert_eq!(verdict(&home, "rare"), "remove");
}

#[test]
fn a_hook_a_channel_or_a_damaged_line_holds_a_server() {
    let hook = json!({"type": "hook_success", "hookName": "UserPromptSubmit", "command": "notes/recall"});
    for way in 0..3 {
        let home = lived_in();
        let transcript = yesterday(&home, |main| match way {
            0 => main.attach(hook.clone()),
            1 => main.prompt("New mail.")["origin"] = json!({"kind": "channel", "server": "notes"}),
            _ => {}
        });
        if way == 2 {
            append(
                &transcript,
                "{\"type\":\"assistant\",\"message\":{\"content\":[{\"type\":\"tool_use\",\"name\":\"mcp__notes__add\",\"inp\n",
            );
        }
        assert_eq!([verdict(&home, "notes"), verdict(&home, "rare")], ["hold", "remove"], "{way}");
    }
}

#[test]
fn a_recorded_call_leaves_no_trace_but_a_later_mention_does() {
    let home = lived_in();
    let traces = || fs::read_to_string(home.path(DATA).join("traces.jsonl")).unwrap_or_default();
    yesterday(&home, |main| drop(home.delegate(main, "spare")));
    assert_eq!(entry(&home, "spare")["verdict"], "refine");
    assert!(!traces().contains("spare"), "{}", traces());
    yesterday(&home, |main| {
        home.delegate(main, "spare");
        bash(main, "claude --agent 'spare' -p Go");
    });
    home.ok(&["status"]);
    assert!(traces().contains("spare"));
}

#[test]
fn a_trace_outlasts_the_database_and_restarts_the_count() {
    let mut home = lived_in();
    yesterday(&home, |main| bash(main, "sh ~/.claude/skills/rare/run.sh"));
    home.ok(&["sync"]);
    home.now += 29 * DAY + HOUR;
    assert_eq!(verdict(&home, "rare"), "too-early");
    home.now -= 29 * DAY;
    forget_transcripts(&home);
    fs::remove_file(home.path(DATABASE)).unwrap();
    assert_eq!(verdict(&home, "rare"), "hold");
}

#[test]
fn the_sessions_own_agent_is_noted_while_history_is_locked() {
    let home = lived_in();
    home.ok(&["sync"]);
    let lock = fs::File::open(home.path(&format!("{DATA}/lock"))).unwrap();
    lock.lock().unwrap();
    let mut event: Value = serde_json::from_str(&hook_event(&home.path("unsaved.jsonl"), "Stop")).unwrap();
    event["agent_type"] = "spare".into();
    home.feed(&["hook"], event.to_string()).exits(0);
    drop(lock);
    assert_eq!(verdict(&home, "spare"), "active");
}

#[test]
fn transcripts_that_may_have_expired_unread_restart_the_count() {
    for has_expired in [false, true] {
        let mut home = lived_in();
        home.ok(&["sync"]);
        if has_expired {
            forget_transcripts(&home);
        }
        home.now += 70 * DAY;
        assert_eq!(verdict(&home, "spare"), if has_expired { "too-early" } else { "remove" });
    }
}

#[test]
fn what_sessions_stop_listing_cannot_be_judged_and_doctor_names_both_sides() {
    let home = lived_in();
    for minutes in 1..=3 {
        let mut main = session(&home, "shop", minutes * 60_000, &["rare"]);
        main.attach(json!({"type": "skill_listing", "names": ["user/rare"], "content": "- user/rare: New."}));
        home.save(&main);
    }
    assert_mentions(&entry(&home, "rare").to_string(), &["too-early", "cannot tell"]);
    assert_mentions(
        &home.run(&["doctor", "--json"]).stdout,
        &["should list rare", "sessions list user/rare"],
    );
}

#[test]
fn a_switch_is_not_confirmed_while_the_item_is_listed_under_another_name() {
    let mut home = lived_in();
    home.ok(&["disable", "rare"]);
    home.now += DAY;
    let mut main = session(&home, "shop", HOUR, &["rare"]);
    main.attach(json!({"type": "skill_listing", "names": ["mine:rare"], "content": "- mine:rare: Same."}));
    home.save(&main);
    assert_eq!(home.json(&["disable"])["switches"][0]["confirmed"], false);
}

#[test]
fn calls_that_miss_it_or_use_a_nested_namesake_hold_it() {
    let home = lived_in();
    fs::rename(home.path(".claude/agents/spare.md"), home.path(".claude/agents/checker.md")).unwrap();
    yesterday(&home, |main| {
        for _ in 0..2 {
            let call = main.call_agent("checker", "Check");
            main.error(&call, "Agent type 'checker' not found. Available agents: busy, spare");
        }
        let call = main.call("Skill", json!({"skill": "web:rare"}));
        main.result(&call, "Launching skill: web:rare");
    });
    assert_eq!([verdict(&home, "spare"), verdict(&home, "rare")], ["hold"; 2]);
}

#[test]
fn the_listed_size_tells_which_of_two_definitions_a_session_had() {
    let home = crate::agents::idle_home(&["twice"]);
    agent_at(
        &home,
        "blog/.claude/agents/twice.md",
        "twice",
        "tools: Read, Grep, Glob, Bash, Edit, Write, WebFetch\n",
    );
    let mut main = Script::new("s", &home.path("blog").to_string_lossy(), home.now - HOUR);
    let line = "- twice: Does twice work. (Tools: All tools)";
    main.attach(json!({"type": "agent_listing_delta", "isInitial": true, "addedTypes": ["twice"], "addedLines": [line]}));
    home.delegate(&mut main, "twice");
    home.save(&main);
    assert_eq!(crate::agents::verdicts(&home), ["twice hold", "twice refine"]);
}

#[cfg(unix)]
#[test]
fn a_switch_in_settings_that_two_projects_share_is_judged_by_both() {
    let home = lived_in();
    home.write("team/settings.local.json", "{}");
    for project in ["shop", "blog"] {
        link(&home, &format!("{project}/.claude"), home.path("team"));
    }
    let mut main = session(&home, "blog", HOUR + 7, &[]);
    home.delegate(&mut main, "spare");
    home.save(&main);
    home.ok(&["prune", "--project", "shop", "--apply", "--yes"]);
    assert!(!home.read("team/settings.local.json").contains("spare"));
    assert_mentions(
        &home.run(&["disable", "spare", "--project", "shop"]).exits(0).stderr,
        &["is also switched off in ~/blog"],
    );
}

#[test]
fn an_item_that_is_being_removed_keeps_nothing_and_one_that_is_left_does() {
    let home = lived_in();
    old_file(&home, ".claude/skills/rare/notes.md", "Have the spare agent call mcp__notes__add.\n");
    assert_eq!([verdict(&home, "spare"), verdict(&home, "notes")], ["remove"; 2]);
    assert_mentions(&home.ok(&["prune"]), &["only with rare"]);
    assert_eq!(home.json(&["prune", "--apply", "--yes"])["archived"], json!([]));
    assert_eq!(home.json(&APPLY)["archived"], json!(["spare"]));
    home.ok(&["restore", "--last"]);
    home.ok(&["keep", "rare", "--reason", "Mine"]);
    assert_eq!([verdict(&home, "spare"), verdict(&home, "notes")], ["needed"; 2]);
}

#[test]
fn a_chance_word_needs_nothing() {
    for (text, want) in [
        ("Take notes as you go. The server is slow.", "remove"),
        ("Ask the `notes` MCP first.", "needed"),
        ("Use the MCP servers wiki and notes.", "needed"),
        ("Read @notes:today", "needed"),
        ("## MCP servers\n\n- wiki\n- notes\n", "needed"),
        ("MCP servers: wiki, mail, and notes", "needed"),
        ("Start the notes-mcp first.", "needed"),
        ("notesのMCPサーバー", "needed"),
    ] {
        let home = lived_in();
        old_file(&home, ".claude/CLAUDE.md", text);
        assert_eq!(verdict(&home, "notes"), want, "{text}");
    }
    let hook =
        |command: &str| json!({"hooks": {"Stop": [{"hooks": [{"type": "command", "command": command}]}]}});
    for (settings, want) in [
        (json!({"permissions": {"allow": ["Bash(ls)", "Bash(npm run rare:*)"]}}), "remove"),
        (hook("npm run rare"), "remove"),
        (hook("claude -p /rare"), "needed"),
        (hook("~/.claude/skills/rare/check.sh"), "needed"),
    ] {
        let home = lived_in();
        home.write(SETTINGS, format!("{settings:#}"));
        assert_eq!(verdict(&home, "rare"), want, "{settings}");
    }
}

#[cfg(unix)]
#[test]
fn links_inside_a_skill_neither_hold_back_a_verdict_nor_widen_the_search() {
    let home = lived_in();
    home.ok(&["keep", "rare", "--reason", "Mine"]);
    home.write("huge/README.md", "A spare part.");
    link(&home, ".claude/skills/rare/repository", home.path("huge"));
    link(&home, ".claude/skills/rare/env/bin/python", "/nowhere");
    assert_eq!(verdict(&home, "spare"), "remove");
}

#[test]
fn a_keep_written_by_hand_keeps_all_that_it_could_mean() {
    let home = lived_in();
    let entries =
        ["/rare", "idle", "extra", "long-gone"].map(|name| format!("[[keep]]\nname = \"{name}\"\n"));
    home.write(&format!("{DATA}/keep.toml"), entries.concat());
    assert_eq!(["rare", "idle@market", "kit:extra"].map(|name| verdict(&home, name)), ["kept"; 3]);
    assert_mentions(&home.run(&["prune"]).stderr, &["keeps long-gone, which matches nothing"]);
}

#[test]
fn a_forked_skill_typed_at_the_terminal_is_a_use_and_a_run() {
    let home = lived_in();
    yesterday(&home, |main| {
        let launch = r#"<forked-skill-launch>{"agentId":"a77","skillName":"rare"}</forked-skill-launch>"#;
        main.record("system", json!({"subtype": "local_command", "content": launch}));
        let mut own = main.subagent("a77");
        own.prompt("Body.");
        own.say("Done.");
        let meta = home.save_agent(&own, "a77", "general-purpose", None).with_extension("meta.json");
        fs::write(meta, r#"{"agentType":"general-purpose","description":"/rare","name":"rare"}"#).unwrap();
    });
    assert!(home.synced().iter().any(|run| run["via"] == "skill"));
    assert_mentions(&home.read(&format!("{DATA}/extension-uses.jsonl")), &[r#""name":"rare","how":"typed""#]);
    assert_eq!(verdict(&home, "rare"), "active");
}

#[test]
fn no_sentence_around_a_path_is_stored() {
    let home = lived_in();
    yesterday(&home, |main| {
        bash(main, "git commit -m 'Fix ~/.claude/skills/rare/SKILL.md. Tell Jane the door code'");
        bash(main, "cd ~/.claude/skills && echo correcthorse | login bob");
    });
    assert_eq!(verdict(&home, "rare"), "hold");
    let stored = home.read(&format!("{DATA}/traces.jsonl"));
    assert!(!stored.contains("Jane") && !stored.contains("correcthorse"), "{stored}");
}

#[test]
fn a_server_a_hooks_script_or_a_subfolders_instructions_can_need_an_item() {
    let home = lived_in();
    let server = json!({"command": "node", "args": [home.path(".claude/skills/rare/server.js")]});
    old_file(&home, ".claude.json", &json!({"mcpServers": {"notes": server}}).to_string());
    home.ok(&["keep", "notes", "--reason", "Mine"]);
    let hook =
        json!({"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "sh \"$HOME\"/bin/tidy.sh"}]}]}});
    home.write(SETTINGS, hook.to_string());
    home.write("bin/tidy.sh", "claude -p /git:old\n");
    let nested = home.write("shop/api/CLAUDE.md", "Ask the spare agent.\n");
    yesterday(&home, |main| main.attach(json!({"type": "nested_memory", "path": nested})));
    assert_eq!(["rare", "git:old", "spare"].map(|name| verdict(&home, name)), ["needed"; 3]);
}
