//! An item whose name turns up in a transcript is not taken, and nothing of the text around the name is stored.

use std::fs;

use serde_json::{Value, json};

use crate::common::{DATA, DATABASE, append, assert_mentions, forget_transcripts};
use crate::compatibility::with_version_3;
use crate::install::SETTINGS;
use crate::support::clock::{self, DAY};
use crate::support::compose::Script;
use crate::support::{Home, json_lines};
use crate::switches::lived_in;
use crate::traces::{bash, entry, old_file, verdict, yesterday};

const TRACES: &str = ".claude/agentctl/traces.jsonl";

/// The files of the data folder that hold `text`.
pub fn files_with(home: &Home, text: &str) -> Vec<String> {
    let mut found = Vec::new();
    for entry in fs::read_dir(home.path(DATA)).unwrap().map(Result::unwrap) {
        let bytes = fs::read(entry.path()).unwrap_or_default();
        if bytes.windows(text.len()).any(|part| part == text.as_bytes()) {
            found.push(entry.file_name().to_string_lossy().into_owned());
        }
    }
    found
}

#[test]
fn a_name_holds_an_item_of_each_kind_and_the_reason_says_where_it_stood() {
    type Work = &'static dyn Fn(&mut Script);
    let cases: [(&str, &str, Work); 8] = [
        ("spare", "a prompt named it", &|main| _ = main.prompt("Have the spare agent look.")),
        ("spare", "the type `agent_mention`", &|main| {
            main.attach(json!({"type": "agent_mention", "agentType": "spare"}));
        }),
        ("spare", "a tool's input named it", &|main| _ = main.call("Skill", json!({"skill": "spare"}))),
        ("rare", "an attached file named it", &|main| {
            main.attach(json!({"type": "file", "filename": "/steps.md", "content": {"text": "Run /rare."}}));
        }),
        ("git:old", "the type `future`", &|main| _ = main.record("future", json!({"mode": {"git:old": 1}}))),
        ("notes", "a tool's input named it", &|main| bash(main, "claude -p --allowedTools mcp__notes__add")),
        ("idle@market", "a prompt named it", &|main| _ = main.prompt("Is the idle plugin on?")),
        ("kit:extra", "the type `prompt_snapshot`", &|main| {
            main.attach(json!({"type": "prompt_snapshot", "systemPrompt": ["Hand over to `extra`."]}));
        }),
    ];
    for (name, reason, work) in cases {
        let home = lived_in();
        assert_eq!(verdict(&home, name), "remove");
        yesterday(&home, work);
        let held = entry(&home, name);
        assert_eq!((&held["verdict"], &held["action"]), (&json!("hold"), &Value::Null), "{name}");
        assert_mentions(held["reason"].as_str().unwrap(), &[reason, "1d ago"]);
    }
}

#[test]
fn listings_results_the_models_words_and_agentctl_itself_hold_nothing() {
    let home = lived_in();
    yesterday(&home, |main| {
        main.prompt("A spare part, a rare bird and my notes. Then `agentctl show git:old`.")["permissionMode"] =
            "spare".into();
        main.say("You could drop the spare agent.");
        main.prompt("<local-command-stdout>Agents: `spare`</local-command-stdout>");
        let output = "<local-command-stdout>Context</local-command-stdout>";
        main.record(
            "system",
            json!({"subtype": "local_command", "content": output, "contextUsage": ["rare"]}),
        );
        main.prompt("Before, the spare agent ran.")["isCompactSummary"] = true.into();
        main.prompt("<task-notification><result>Ask @spare</result></task-notification>");
        let input = json!({"command": "~/bin/agentctl show git:old | head", "description": "Look"});
        let call = main.call("Bash", input);
        main.result(&call, "git:old")["toolUseResult"] = json!({"stdout": "git:old"});
        main.attach(json!({"type": "unknown_command_fallback", "availableCommandNames": ["rare"]}));
        main.attach(json!({"type": "nested_memory", "content": "Use /rare."}));
        main.attach(json!({"type": "prompt_snapshot", "tools": [{"name": "mcp__notes__add"}]}));
        main.record("progress", json!({"data": {"prompt": "/rare"}}));
        main.record("api-request-blob", json!({"message": {"content": "/rare"}}));
    });
    assert_eq!(["spare", "rare", "git:old", "notes"].map(|name| verdict(&home, name)), ["remove"; 4]);
}

#[test]
fn a_name_counts_in_a_command_that_gets_among_items_in_steps_and_after_pasted_output() {
    type Work = &'static dyn Fn(&mut Script);
    let cases: [Work; 6] = [
        &|main| bash(main, "cd ~/.claude && cat agents/spa*.md"),
        &|main| bash(main, "cat ~/.claude/{agents,commands}/spa*.md"),
        &|main| bash(main, r#"for a in spare; do cat "$CLAUDE_CONFIG_DIR/agents/$a.md"; done"#),
        &|main| _ = main.record("future", json!({"role": {"type": "spare"}})),
        &|main| _ = main.prompt("<bash-stdout>done</bash-stdout> Now ask the spare agent."),
        &|main| _ = main.prompt("agentctl: 3 agents can go.\nBut ask the spare agent."),
    ];
    for (at, work) in cases.into_iter().enumerate() {
        let home = lived_in();
        yesterday(&home, work);
        assert_eq!(verdict(&home, "spare"), "hold", "case {at}");
    }
}

#[test]
fn a_name_that_a_dropped_pattern_masked_whole_still_holds() {
    let home = lived_in();
    home.write(&format!("{DATA}/config.toml"), "redact = ['spare']");
    yesterday(&home, |main: &mut Script| _ = main.prompt("Have the spare agent look."));
    home.ok(&["prune"]);
    forget_transcripts(&home);
    home.write(&format!("{DATA}/config.toml"), "");
    assert_eq!(verdict(&home, "spare"), "hold");
}

#[test]
fn a_hooks_script_is_searched_wherever_it_lies() {
    let home = lived_in();
    for (command, script, want) in [
        ("sh ~/code/plugins/review.sh", "code/plugins/review.sh", "needed"),
        ("bash -c 'sh ~/bin/a.sh'; true", "bin/a.sh", "needed"),
        ("cd ~/bin && ./b.sh", "bin/b.sh", "needed"),
        (r#"sh "${CLAUDE_CONFIG_DIR:-$HOME/.claude}/scripts/c.sh""#, ".claude/scripts/c.sh", "needed"),
        (r#""$CLAUDE_PROJECT_DIR"/d.sh"#, "shop/d.sh", "needed"),
        ("jq -r .command >> ~/commands.log", "commands.log", "remove"),
    ] {
        home.write(script, "claude -p --no-session-persistence --agent spare go\n");
        let hook = json!({"type": "command", "command": command});
        home.write(SETTINGS, json!({"hooks": {"SessionEnd": [{"hooks": [hook]}]}}).to_string());
        assert_eq!(verdict(&home, "spare"), want, "{command}");
    }
}

#[test]
fn a_scheduled_prompt_needs_a_server_or_a_plugins_part_by_its_bare_name() {
    let home = lived_in();
    home.write("plugins/idle/skills/close-books/SKILL.md", "---\ndescription: Closes them.\n---\n");
    home.write(
        ".claude.json",
        r#"{"mcpServers": {"wine-cellar": {"command": "x"}, "notes": {"command": "y"}}}"#,
    );
    let are_needed = || ["idle@market", "wine-cellar", "notes"].map(|name| verdict(&home, name) == "needed");
    assert_eq!(are_needed(), [false; 3]);
    let task = json!({"tasks": [{"prompt": "Do close-books, query wine-cellar and take notes"}]});
    home.write("shop/.claude/scheduled_tasks.json", task.to_string());
    assert_eq!(are_needed(), [true, true, false]);
}

#[test]
fn what_follows_agentctl_on_a_line_still_counts() {
    let home = lived_in();
    yesterday(&home, |main| bash(main, "agentctl lint ~/.claude/skills/rare && claude --agent spare"));
    assert_eq!(["spare", "rare"].map(|name| verdict(&home, name)), ["hold"; 2]);
}

#[test]
fn a_command_inside_an_items_folder_holds_it_in_the_sessions_project() {
    let home = lived_in();
    yesterday(&home, |main| {
        main.cwd = home.path(".claude/skills/rare").to_string_lossy().into();
        bash(main, "python3 run.py");
    });
    assert!(!crate::switches::would_go_in(&home, "shop").contains(&"rare".to_owned()));
    assert!(crate::switches::would_go_in(&home, "blog").contains(&"rare".to_owned()));
}

#[test]
fn a_whole_path_holds_the_file_that_it_leads_to_even_where_another_wins() {
    let home = crate::agents::idle_home(&["twice"]);
    crate::agents::agent_at(&home, "shop/.claude/agents/twice.md", "twice", "");
    let mut main = home.session("s", DAY);
    main.call("Read", json!({"file_path": home.path(".claude/agents/twice.md")}));
    home.save(&main);
    let review = home.json(&["prune"]);
    let held = review["agents"].as_array().unwrap().iter().filter(|agent| agent["verdict"] == "hold");
    assert_eq!(held.map(|agent| &agent["scope"]).collect::<Vec<_>>(), ["user"]);
}

#[test]
fn what_a_hook_has_read_is_searched_by_the_next_sync_and_only_once() {
    let home = lived_in();
    home.ok(&["sync"]);
    let transcript = yesterday(&home, |_| {});
    home.hook(&transcript, "Stop");
    home.ok(&["sync"]);
    let record = json!({"type": "user", "timestamp": clock::iso(home.now - DAY), "message": {"content": "@spare quokka"}});
    append(&transcript, format!("{record}\n"));
    home.hook(&transcript, "Stop");
    home.ok(&["sync"]);

    // With the traces gone, only a second search could find the name again.
    let found = home.read(TRACES);
    assert_eq!(files_with(&home, "quokka"), [""; 0]);
    fs::remove_file(home.path(TRACES)).unwrap();
    assert_eq!(verdict(&home, "spare"), "remove");
    home.write(TRACES, found);
    forget_transcripts(&home);
    assert_eq!(verdict(&home, "spare"), "hold");
}

#[test]
fn the_daily_job_searches_for_the_items_of_projects_that_it_does_not_open() {
    let home = lived_in();
    crate::agents::agent_at(&home, "shop/.claude/agents/tea-taster.md", "tea-taster", "");
    home.ok(&["sync"]);
    yesterday(&home, |main| _ = main.prompt("Ask tea-taster."));
    home.ok(&["daily"]);
    forget_transcripts(&home);
    assert_eq!(verdict(&home, "tea-taster"), "hold");
}

#[test]
fn an_item_that_nothing_was_searched_for_is_not_judged_without_a_sync() {
    let home = lived_in();
    home.ok(&["log"]);
    let review = home.json(&["prune", "--no-sync"]).to_string();
    assert!(!review.contains("\"remove\""), "{review}");
}

#[test]
fn the_traces_of_the_last_release_still_hold_and_leave_no_text() {
    // The 24-bit hash by which that release stored the word `spare`.
    let spare = xxhash_rust::xxh3::xxh3_64(b"spare") & 0xff_ffff;
    for first_command in ["sync", "daily"] {
        let home = lived_in();
        crate::agents::agent_at(&home, "shop/.claude/agents/tea-taster.md", "tea-taster", "");
        let mut old = String::new();
        for mut line in [
            json!({"what": "path", "path": "~/.claude/skills/rare/hunter2.Zq7"}),
            json!({"what": "path", "path": "~/shop/.claude/agents/tea-taster.md"}),
            json!({"what": "path", "path": "~/.claude/commands/git/ol*.md"}),
            json!({"what": "activity", "kind": "mcp", "name": "notes"}),
            json!({"what": "command", "words": [spare, 7]}),
        ] {
            line["ts"] = clock::iso(home.now - DAY).into();
            line["cwd"] = "~/shop".into();
            old += &format!("{line}\n");
        }
        // That release failed every command once the file had passed 16 MiB.
        let padding = json!({"what": "path", "ts": clock::iso(0), "path": "x".repeat(1 << 20)});
        home.write(TRACES, old + &format!("{padding}\n").repeat(17));
        home.ok(&[first_command]);
        assert_eq!(files_with(&home, "hunter2"), [""; 0], "after {first_command}");

        let names = ["rare", "tea-taster", "git:old", "notes", "spare"];
        assert_eq!(names.map(|name| verdict(&home, name)), ["hold"; 5], "after {first_command}");
        assert_eq!(verdict(&home, "idle@market"), "remove");
        assert!(json_lines(&home.read(TRACES)).iter().all(|line| line["schema"] == 2));
    }
}

#[test]
fn the_stored_traces_of_version_3_are_converted() {
    let home = with_version_3();
    home.skill(".claude/skills/invoice-fixtures", "description: Makes invoices.");
    home.ok(&["sync"]);
    let traces = home.read(TRACES);
    assert_mentions(
        &traces,
        &[r#"12-09T09:22:40.803Z","what":"file","kind":"skill","name":"invoice-fixtures""#],
    );
    assert_eq!(traces.matches(r#""what":"named","kind":"skill","name":"open-pr""#).count(), 3);
    assert!(!traces.contains("skills/invoice-fixtures"), "{traces}");
}

#[test]
fn which_files_keep_an_item() {
    let status_line = json!({"statusLine": {"type": "command", "command": "sh ~/line.sh"}});
    for (path, text, name, want) in [
        (SETTINGS, r#"{"permissions": {"allow": ["Skill(rare)", "Skill(rare:*)"]}}"#, "rare", "remove"),
        (".claude/skills/README.md", "Use /rare.", "rare", "remove"),
        (".claude/hooks/CHANGELOG.md", "Added /rare.", "rare", "remove"),
        (".claude/rules/README.md", "Use /rare.", "rare", "needed"),
        ("shop/.claude/scheduled_tasks.json", r#"{"tasks": [{"prompt": "/rare"}]}"#, "rare", "needed"),
        ("shop/.github/workflows/a.yml", "prompt: /rare", "rare", "needed"),
        ("shop/.github/workflows/a.yml", "name: A rare build", "rare", "remove"),
        ("line.sh", "find ~/plugins -name 'idle'", "idle@market", "needed"),
        ("line.sh", "echo the session is idle", "idle@market", "remove"),
    ] {
        let home = lived_in();
        let mut settings: Value = serde_json::from_str(&home.read(SETTINGS)).unwrap();
        settings["statusLine"] = status_line["statusLine"].clone();
        old_file(&home, SETTINGS, &settings.to_string());
        old_file(&home, path, text);
        assert_eq!(verdict(&home, name), want, "{path}: {text}");
    }
}

#[test]
fn a_project_that_only_the_ledger_knows_is_still_searched() {
    let home = lived_in();
    old_file(&home, "shop/CLAUDE.md", "Ask the spare agent.");
    home.ok(&["sync"]);
    forget_transcripts(&home);
    fs::remove_file(home.path(DATABASE)).unwrap();
    assert_eq!(verdict(&home, "spare"), "needed");
}

#[test]
fn an_idle_servers_size_is_the_same_wherever_it_is_given() {
    let server = entry(&lived_in(), "notes");
    assert_eq!(
        (&server["tokens_saved_estimate"], &server["context_tokens_estimate"]),
        (&json!(25), &json!(25))
    );
    assert_mentions(server["reason"].as_str().unwrap(), &["~25 tokens"]);
}
