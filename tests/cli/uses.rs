//! Uses of skills, commands and servers are recorded, once each, whatever happens.

use std::fs;
use std::process::Child;
use std::time::Instant;

use serde_json::{Value, json};

use crate::common::*;
use crate::durability::{kill_while_running, start};
use crate::support::clock::{HOUR, MINUTE};
use crate::support::compose::Script;
use crate::support::{Home, hook_event, json_lines};

const USES: &str = ".claude/agentctl/extension-uses.jsonl";

fn lines(home: &Home) -> Vec<Value> {
    let mut lines = json_lines(&fs::read_to_string(home.path(USES)).unwrap_or_default());
    lines.sort_by_key(|line| (line["ts"].to_string(), line["id"].to_string()));
    lines
}

fn synced(home: &Home, keys: &str) -> Vec<String> {
    home.ok(&["sync"]);
    columns(&lines(home), keys)
}

fn run_tool(script: &mut Script, tool: &str, input: Value) {
    let call = script.call(tool, input);
    script.result(&call, "PRIVATE result");
}

/// A session with a use of each sort.
fn busy(home: &Home, id: &str) -> Script {
    let folder = home.skill(".claude/skills/plain", "name: alias");
    let mut main = home.session(id, HOUR);
    main.call_skill("alias", Some(&folder));
    main.call_skill("git:ship", None);
    main.say("Shipped.");
    main.type_command("plain", Some(&folder));
    run_tool(&mut main, "Read", json!({"file_path": format!("{folder}/SKILL.md")}));
    run_tool(&mut main, "mcp__db__query", json!({"sql": "PRIVATE argument"}));
    run_tool(&mut main, "ReadMcpResourceTool", json!({"server": "my notes", "uri": "PRIVATE"}));
    main.type_command("mcp__db__explain", None);
    main.say("Done.");
    main
}

#[test]
fn each_way_of_use_is_recorded_under_the_true_name_and_without_content() {
    let home = Home::new();
    home.plugins(&["kit"]);
    let part = home.skill("plugins/kit/skills/part", "description: A part.");
    let mut main = busy(&home, "s");
    let (call, mut own) = launch(&mut main, "loader", "a1");
    let tags = "<command-message>part</command-message>\n<command-name>part</command-name>";
    let content = [tags.to_owned(), format!("Base directory for this skill: {part}\n\nBody.")];
    let content = content.map(|text| json!({"type": "text", "text": text}));
    own.record("user", json!({"isMeta": true, "message": {"role": "user", "content": content}}));
    let failing = own.call("mcp__db__query", json!({}));
    own.error(&failing, "no such table");
    own.say("Done.");
    home.save_agent(&own, "a1", "loader", Some(&call));
    home.save(&main);
    let expected = [
        "skill plain tool ok null",
        "command git:ship tool ok null",
        "skill plain typed ok null",
        "skill plain read ok null",
        "mcp db tool ok null",
        "mcp my notes resource ok null",
        "mcp db prompt ok null",
        "skill kit:part preload ok kit@market",
        "mcp db tool error null",
    ];
    assert_eq!(synced(&home, "kind name how status plugin"), expected);
    assert!(!home.read(USES).contains("PRIVATE"));
    assert_eq!(home.ok(&["log", "--kind", "mcp", "--name", "db", "--json"]).lines().count(), 3);
    assert_mentions(&home.ok(&["log", "--kind", "plugin"]), &["kit:part", "preload"]);
}

#[test]
fn a_refusal_is_recorded_and_is_no_use() {
    let home = Home::new();
    home.skill(".claude/skills/blocked", "description: Never runs.");
    let mut main = home.session("s", HOUR);
    for (tool, input, refusal) in [
        ("Skill", json!({"skill": "blocked"}), "Skill execution blocked by permission rules"),
        ("Skill", json!({"skill": "absent"}), "<tool_use_error>Unknown skill: absent</tool_use_error>"),
        (
            "mcp__db__x",
            json!({}),
            "<tool_use_error>Error: No such tool available: mcp__db__x</tool_use_error>",
        ),
    ] {
        let call = main.call(tool, input);
        main.error(&call, refusal);
    }
    main.prompt("<command-name>/clear</command-name>\n<command-message>clear</command-message>");
    main.say("Nothing worked.");
    home.save(&main);
    assert_eq!(synced(&home, "name status"), ["blocked denied", "absent denied", "db denied"]);
    let shown = home.json(&["show", "blocked"]);
    assert_eq!(columns(&[shown], "uses refusals last_used"), ["0 1 null"]);
}

#[test]
fn a_server_without_instructions_gets_its_name_from_the_configuration() {
    let home = Home::new();
    home.plugins(&["kit"]);
    home.write("plugins/kit/.mcp.json", r#"{"db": {"command": "x"}}"#);
    home.write(".claude.json", r#"{"mcpServers": {"my.srv": {}, "a": {}, "a__b": {}}}"#);
    let mut main = home.session("s", HOUR);
    for tool in ["mcp__my_srv__x", "mcp__a__b__x", "mcp__a__x", "mcp__plugin_kit_db__x"] {
        run_tool(&mut main, tool, json!({}));
    }
    home.hook(&home.save(&main), "Stop");
    assert_eq!(
        columns(&lines(&home), "name plugin"),
        ["my.srv null", "a__b null", "a null", "plugin:kit:db kit@market"]
    );
}

#[test]
fn a_branch_adds_only_its_own_uses() {
    let home = Home::new();
    let main = busy(&home, "original");
    let mut copy = branch(&main, "branch", MINUTE);
    run_tool(&mut copy, "mcp__other__x", json!({}));
    home.hook(&home.save(&copy), "Stop");
    home.save(&main);
    let mut expected = vec!["original"; 7];
    expected.push("branch");
    assert_eq!(synced(&home, "session_id"), expected);
}

#[test]
fn hooks_on_a_file_that_grows_mid_line_give_what_one_sync_gives() {
    let home = Home::new();
    let main = busy(&home, "s");
    let path = home.save(&main);
    home.ok(&["sync"]);
    let whole = lines(&home);
    for file in [home.path(DATABASE), home.path(USES), path.clone()] {
        fs::remove_file(file).unwrap();
    }
    for piece in main.text().as_bytes().chunks(311) {
        append(&path, piece);
        home.hook(&path, "Stop");
    }
    // The hook leaves it to the next sync to correct a line that it has written.
    forget_transcripts(&home);
    home.ok(&["sync"]);
    assert_eq!(lines(&home), whole);
}

#[test]
fn either_store_restores_the_other() {
    let home = Home::new();
    home.save(&busy(&home, "s"));
    home.ok(&["sync"]);
    let whole = lines(&home);
    forget_transcripts(&home);
    for lost in [USES, DATABASE, USES] {
        fs::remove_file(home.path(lost)).unwrap();
        assert_eq!(home.json(&["show", "plain"])["uses"], 3, "without {lost}");
        assert_eq!(lines(&home), whole, "without {lost}");
    }
    let text = home.read(USES);
    home.write(USES, &text[..text.len() - 40]);
    home.ok(&["sync"]);
    assert_eq!(lines(&home), whole, "after a torn line");
}

#[test]
fn races_and_kills_neither_lose_nor_double_a_use() {
    let home = Home::new();
    let events = ["a", "b", "c"].map(|id| hook_event(&home.save(&busy(&home, id)), "Stop"));
    let began = Instant::now();
    home.ok(&["sync"]);
    let whole_run = began.elapsed();
    let whole = lines(&home);
    assert_eq!(whole.len(), 21);
    for step in 0..10 {
        let mut hooks: Vec<Child> = Vec::new();
        let finish = |hooks: &mut Vec<Child>| {
            hooks.drain(..).for_each(|mut hook| assert!(hook.wait().unwrap().success()))
        };
        let start_anew = || {
            finish(&mut hooks);
            [DATABASE, USES].iter().for_each(|file| drop(fs::remove_file(home.path(file))));
            let victim = start(&home, "sync", "");
            hooks.extend(events.iter().map(|event| start(&home, "hook", event)));
            victim
        };
        kill_while_running(start_anew, whole_run * step / 8);
        finish(&mut hooks);
        home.ok(&["sync"]);
        assert_eq!(lines(&home), whole);
    }
}

#[test]
fn imported_uses_count_once_and_can_be_forgotten() {
    let laptop = Home::new();
    laptop.save(&busy(&laptop, "s"));
    laptop.ok(&["sync"]);
    let home = Home::new();
    home.skill(".claude/skills/plain", "description: Ours.");
    home.write("copy.jsonl", format!("\u{feff}{}junk\r\n", laptop.read(USES).replace('\n', "\r\n")));
    let import = || {
        columns(&[home.json(&["import", "copy.jsonl", "--origin", "laptop"])], "added known lines_skipped")
    };
    assert_eq!([import(), import()], [["7 0 1"], ["0 7 1"]]);
    fs::remove_file(home.path(DATABASE)).unwrap();
    assert_eq!(home.json(&["show", "plain"])["uses"], 3);
    assert_eq!(home.ok(&["log", "--kind", "skill", "--origin", "laptop", "--json"]).lines().count(), 3);
    assert_eq!(home.json(&["import", "--forget", "laptop"])["removed"], 7);
    assert_eq!((lines(&home).len(), &home.json(&["show", "plain"])["uses"]), (0, &json!(0)));
}
