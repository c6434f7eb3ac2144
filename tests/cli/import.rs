//! `import`: other machines' ledgers.

use serde_json::{Value, json};

use crate::agents::{idle_sessions, user_agents, verdicts};
use crate::common::{CONFIG, DATABASE, LEDGER, assert_mentions, columns, session_with, sorted_ledger};
use crate::support::Home;

/// A ledger line of the day before the clock, with some fields replaced.
pub fn line(id: &str, fields: Value) -> String {
    let mut line = json!({"ts": "2026-06-14T10:00:00.000Z", "session_id": "far", "cwd": "~/far", "tool_use_id": id,
        "subagent_type": "reviewer", "description": "Prüfen", "status": "ok", "via": "tool", "schema": 1,
        "source": "transcript", "origin": "laptop"});
    line.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    format!("{line}\n")
}

pub fn import(home: &Home, ledger: impl AsRef<[u8]>) -> Value {
    home.write("in.jsonl", ledger);
    home.json(&["import", "in.jsonl"])
}

fn total(home: &Home, flags: &[&str]) -> Value {
    home.json(&[&["summary"], flags].concat())["windows"][0]["total"].clone()
}

#[test]
fn two_machines_make_one_summary_and_a_second_import_changes_nothing() {
    let (home, laptop) = (Home::new(), Home::new());
    laptop.write(CONFIG, "origin = \"laptop\"\n");
    session_with(&home, "here", &["reviewer"]);
    session_with(&laptop, "there", &["reviewer", "tester"]);
    let mut theirs = laptop.synced();
    assert_eq!(import(&home, laptop.read(LEDGER))["added"], 2);
    theirs.iter_mut().for_each(|line| line["source"] = "import".into());
    assert!(theirs.iter().all(|line| home.ledger().contains(line)));
    assert_eq!(
        [total(&home, &[]), total(&home, &["--origin", "laptop"]), total(&home, &["--origin", "test"])],
        [3, 2, 1]
    );

    let before = home.read(LEDGER);
    assert_eq!(columns(&[import(&home, laptop.read(LEDGER))], "added updated known"), ["0 0 2"]);
    assert_eq!(home.read(LEDGER), before);
}

#[test]
fn our_own_lines_coming_back_stay_ours() {
    let home = Home::new();
    session_with(&home, "here", &["reviewer"]);
    let before = home.synced();
    import(&home, home.read(LEDGER));
    assert_eq!(home.ledger(), before);
    home.run(&["import", "--forget", "test"]).exits(2);
    assert_eq!(home.ledger(), before);
}

#[test]
fn a_later_copy_settles_a_run_and_an_earlier_one_does_not_undo_it() {
    let home = Home::new();
    let earlier = line("a", json!({"status": "unfinished"}));
    import(&home, &earlier);
    assert_eq!(import(&home, line("a", json!({})))["updated"], 1);
    assert_eq!(import(&home, &earlier)["updated"], 0);
    assert_eq!(columns(&home.ledger(), "status"), ["ok"]);
}

#[test]
fn the_origin_is_the_flag_then_the_line_then_the_files_name() {
    let home = Home::new();
    home.write("ana.jsonl", line("a", json!({})) + &line("b", json!({"origin": null})));
    home.write("other.jsonl", line("c", json!({})));
    home.ok(&["import", "ana.jsonl"]);
    home.ok(&["import", "other.jsonl", "--origin", "desk"]);
    assert_eq!(columns(&home.ledger(), "tool_use_id origin"), ["a laptop", "b ana", "c desk"]);
}

#[test]
fn forget_removes_one_origin_for_good() {
    let home = Home::new();
    session_with(&home, "here", &["reviewer"]);
    home.synced();
    import(&home, line("a", json!({"origin": "desk"})));
    let before = sorted_ledger(&home);
    import(&home, line("b", json!({})) + &line("c", json!({})));
    assert_mentions(&home.run(&["import", "--forget", "lap"]).exits(2).stderr, &["`lap`", "desk, laptop"]);
    assert_eq!(home.json(&["import", "--forget", "laptop"])["removed"], 2);
    assert_eq!(sorted_ledger(&home), before);
    std::fs::remove_file(home.path(DATABASE)).unwrap();
    assert_eq!(total(&home, &[]), 2);
}

#[test]
fn a_shared_agent_is_judged_on_everyones_use() {
    let home = Home::new();
    user_agents(&home, &["reviewer", "unloved"]);
    idle_sessions(&home, None);
    let alone = ["reviewer remove", "unloved remove"];
    assert_eq!(verdicts(&home), alone);
    import(&home, line("a", json!({})));
    assert_eq!(verdicts(&home), ["reviewer refine", "unloved remove"]);
    home.ok(&["import", "--forget", "laptop"]);
    assert_eq!(verdicts(&home), alone);
}

#[test]
fn other_encodings_and_spellings_read_like_a_clean_file() {
    let read = |ledger: &[u8]| {
        let home = Home::new();
        assert_eq!(columns(&[import(&home, ledger)], "added lines_skipped"), ["2 0"]);
        home.read(LEDGER)
    };
    let text = line("a", json!({})) + &line("b", json!({}));
    let clean = read(text.as_bytes());
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n\r\n"));
    assert_eq!(read(windows.as_bytes()), clean);
    assert_eq!(read(&windows.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()), clean);
    assert_eq!(read(text.trim_end().as_bytes()), clean);
    for time in [
        "2026-06-14T12:00:00+02:00",
        "2026-06-14 10:00:00",
        "20260614T100000Z",
        "2026-06-14T05:00-0500",
        "2026-06-14t10:00:00,000000z",
    ] {
        assert_eq!(read(text.replace("2026-06-14T10:00:00.000Z", time).as_bytes()), clean, "{time}");
    }
}

#[test]
fn bad_lines_are_reported_by_number_and_the_rest_taken() {
    let home = Home::new();
    let lines = [
        line("a", json!({})),
        "{\"ts\":\n".into(),
        "\n".into(),
        line("b", json!({"ts": "06/07/2026"})),
        line("c", json!({"schema": 2})),
        line("d", json!({})),
    ];
    home.write("in.jsonl", lines.concat());
    let ran = home.run(&["import", "in.jsonl"]).exits(0);
    assert_mentions(&ran.stderr, &["in.jsonl:2:", "line 4: `ts`", "line 5:", "newer"]);
    assert_mentions(&ran.stdout, &["2 new", "skipped: 3"]);
    assert_eq!(columns(&home.ledger(), "tool_use_id"), ["a", "d"]);
}

#[test]
fn one_file_that_is_no_ledger_stops_the_whole_import() {
    let home = Home::new();
    import(&home, line("a", json!({})));
    let before = home.read(LEDGER);
    home.write("good.jsonl", line("b", json!({})));
    home.write("table.csv", "ts,session_id\n1,2\n");
    home.write("transcript.jsonl", home.session("s", 0).text());
    home.write("array.json", format!("[{}]", line("c", json!({})).trim()));
    for bad in ["table.csv", "transcript.jsonl", "array.json", "missing.jsonl", ".claude"] {
        assert_mentions(&home.run(&["import", "good.jsonl", bad]).exits(2).stderr, &[bad]);
        assert_eq!((total(&home, &[]), home.read(LEDGER)), (1.into(), before.clone()), "{bad}");
    }
}

#[test]
fn an_empty_file_is_pointed_out() {
    let home = Home::new();
    home.write("new.jsonl", "");
    assert_mentions(&home.run(&["import", "new.jsonl"]).exits(0).stderr, &["new.jsonl is empty"]);
}

#[test]
fn secrets_are_masked_and_unknown_fields_kept() {
    let home = Home::new();
    home.write(CONFIG, "redact = ['ACME-\\d+']\n");
    import(&home, line("a", json!({"description": "Use ACME-12", "team": "core"})));
    assert_eq!(columns(&home.ledger(), "description team"), ["Use [REDACTED] core"]);
}

#[test]
fn a_hostile_origin_cannot_steer_the_terminal() {
    let home = Home::new();
    home.write("in.jsonl", line("a", json!({"origin": "x\u{1b}]0;title\u{7}"})));
    for args in [&["import", "in.jsonl"][..], &["import", "--forget", "other"]] {
        let said = home.run(args).to_string();
        assert!(said.contains("title") && !said.contains(['\u{1b}', '\u{7}']), "{said:?}");
    }
}

#[test]
fn a_no_break_space_in_the_config_is_named() {
    let home = Home::new();
    home.write(CONFIG, "origin =\u{a0}\"desk\"\n");
    assert_mentions(&home.run(&["import", "in.jsonl"]).exits(2).stderr, &["config.toml:1:", "U+00A0"]);
}
