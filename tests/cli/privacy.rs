//! What a report gives away of a session with secrets planted all over it.

use std::fs;
#[cfg(unix)]
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::common::{CONFIG, DATABASE, append, assert_mentions};
use crate::report::files;
use crate::support::clock::HOUR;
use crate::support::{Home, json_lines};

/// In every secret and nowhere else.
const SECRET: &str = "Zq7Zq7";
/// In all ordinary content and nowhere else.
const WORDS: &str = "Xylo";

/// Assembled here so that no scanner takes this file for a leak.
pub fn planted(place: &str) -> String {
    let (tail, key) = (SECRET.repeat(6), "PRIVATE KEY");
    format!(
        "{WORDS}-{place} sk-ant-api03-{tail}\nghp_{tail} postgres://app:{SECRET}@db/shop DB_PASSWORD=\"a {SECRET}\" \
         ACME-{SECRET}\n-----BEGIN {key}-----\n{tail}\n-----END {key}-----"
    )
}

fn leaky() -> Home {
    let home = Home::new();
    home.write(CONFIG, r"redact = ['ACME-\w+']");
    let mut main = home.session("s1", HOUR);
    main.prompt(&planted("prompt"));
    let thinking = json!({"type": "thinking", "thinking": planted("thinking"), "signature": SECRET});
    main.respond(vec![thinking, json!({"type": "text", "text": planted("answer")})], "tool_use");
    for _ in 0..3 {
        let env = json!([{"api_key": SECRET, "password": format!("a \"{SECRET}\"")}]);
        let call = main.call("Bash", json!({"command": planted("argument"), "env": env}));
        main.error(&call, &planted("result"));
    }
    let call = main.call_agent("helper", &planted("description"));
    let mut own = main.subagent("a1");
    own.prompt(&planted("brief"));
    own.say(&planted("reply"));
    main.finished(&call, "a1");
    let hook = json!({"type": "hook_non_blocking_error", "hookName": "Stop", "stderr": planted("hook")});
    main.record("attachment", json!({"attachment": hook}));
    home.save_agent(&own, "a1", "helper", Some(&call));
    let damaged = json!({"type": "user", "message": planted("damage"), "attachment": planted("damage")});
    append(&home.save(&main), format!("{damaged}\n{:.80}\n", damaged.to_string()));
    home
}

/// The files of the report on `session`, and what was printed.
pub fn outputs(home: &Home, session: &str, flags: &[&str]) -> Vec<(String, String)> {
    let printed = home.run(&[&["report", session, "--out", "out"], flags].concat()).exits(0);
    files(home, "out").into_iter().chain([("the terminal".into(), printed.to_string())]).collect()
}

#[track_caller]
pub fn assert_private(outputs: &[(String, String)], hidden: &str) {
    for (name, text) in outputs {
        assert!(!text.contains(SECRET), "a secret is in {name}");
        assert!(!text.contains(&format!("{WORDS}{hidden}")), "{WORDS}{hidden} is in {name}");
    }
}

#[test]
fn by_default_no_content_leaves() {
    let home = leaky();
    let mut all = outputs(&home, "s1", &[]);
    assert_mentions(&home.read("out/report.txt"), &["F03", "F04", "H01", "helper", "damaged line"]);
    all.push(("the list".into(), home.ok(&["sessions", "--json"])));
    assert_private(&all, "");
}

#[test]
fn a_default_report_does_not_depend_on_content_so_holds_no_hash_of_it() {
    let home = leaky();
    let before = outputs(&home, "s1", &[]);
    for file in
        ["s1.jsonl", "s1/subagents/agent-a1.jsonl"].map(|name| format!(".claude/projects/shop/{name}"))
    {
        home.write(&file, home.read(&file).replace(WORDS, "Other").replace(SECRET, "Yp6Yp6"));
    }
    assert_eq!(outputs(&home, "s1", &[]), before);
}

#[cfg(unix)]
#[test]
fn captured_content_is_masked_and_thinking_stays_out() {
    let home = leaky();
    assert_private(&outputs(&home, "s1", &["--capture-content"]), "-thinking");
    let events = home.read("out/trace.jsonl");
    for place in ["prompt", "answer", "argument", "result", "description", "brief", "reply", "hook"] {
        assert_mentions(&events, &[&format!("{WORDS}-{place} [REDACTED]")]);
    }
    assert_eq!(fs::metadata(home.path("out/trace.jsonl")).unwrap().permissions().mode() & 0o077, 0);
}

#[test]
fn observe_quotes_masked_content_and_none_while_the_config_is_unreadable() {
    let home = leaky();
    let observe = || crate::causes::observe(&home, "s1");
    assert_mentions(&observe(), &["call: ", "error: Xylo-result [REDACTED]", "error: Xylo-hook [REDACTED]"]);
    assert_private(&[("/observe".into(), observe())], "-thinking");
    home.write(CONFIG, "redact = [oops");
    assert_mentions(&observe(), &["F04"]);
    assert_private(&[("/observe".into(), observe())], "");
}

#[cfg(unix)]
#[test]
fn a_title_is_masked_and_shown_only_at_a_terminal() {
    let home = Home::new();
    home.write(CONFIG, r"redact = ['ACME-\w+']");
    let mut main = home.session("s1", HOUR);
    main.say("Done.");
    main.record("custom-title", json!({"customTitle": format!("{WORDS} for ACME-{SECRET}\x1b[2J")}));
    home.save(&main);
    let mut all = outputs(&home, "s1", &[]);
    home.ok(&["dashboard", "--out", "page.html"]);
    all.push(("the dashboard".into(), home.read("page.html")));
    for args in
        [&["sessions"][..], &["sessions", "--json"], &["cost", "--json"], &["export", "--format", "otlp"]]
    {
        all.push((args.join(" "), home.ok(args)));
    }
    assert_private(&all, "");
    assert_mentions(&at_a_terminal(&home, &["sessions"]), &["Xylo for [REDACTED]\u{fffd}[2J"]);
}

#[cfg(unix)]
pub fn at_a_terminal(home: &Home, args: &[&str]) -> String {
    let (mut leader, follower) = crate::terminal::open();
    let mut child = home.command(crate::support::BINARY).args(args).stdout(follower).spawn().unwrap();
    let mut shown = Vec::new();
    // Linux reports the end of a terminal as an error.
    drop(std::io::Read::read_to_end(&mut leader, &mut shown));
    child.wait().unwrap();
    String::from_utf8_lossy(&shown).into()
}

#[test]
fn history_keeps_no_captured_content() {
    let home = leaky();
    home.ok(&["report", "s1", "--capture-content"]);
    home.ok(&["sessions"]);
    let stored = String::from_utf8_lossy(&fs::read(home.path(DATABASE)).unwrap()).into_owned();
    assert_mentions(&stored, &["F04"]);
    for place in ["-prompt", "-answer", "-argument", "-result", "-thinking", "-reply"] {
        assert_private(&[("history".into(), stored.clone())], place);
    }
}

#[test]
fn a_later_report_removes_the_content_of_an_earlier_one() {
    let home = leaky();
    outputs(&home, "s1", &["--capture-content"]);
    assert_private(&outputs(&home, "s1", &[]), "");
}

#[test]
fn captured_content_is_cut_and_cannot_become_markup() {
    let home = Home::new();
    let mut main = home.session("s1", HOUR);
    let call = main.call("Read", json!({"file_path": "page.html"}));
    main.error(&call, &format!("</script><img src=x>{}", "é ".repeat(9000)));
    home.save(&main);
    home.ok(&["report", "s1", "--out", "out", "--capture-content"]);
    let result = json_lines(&home.read("out/trace.jsonl")).pop().unwrap();
    let kept = result["content"].as_str().unwrap();
    assert!((16_000..=16 << 10).contains(&kept.len()) && kept.ends_with('…'));
    assert!(!home.read("out/report.html").contains("<img src=x>"));
}

#[cfg(unix)]
#[test]
fn captured_content_is_private_even_where_it_replaces_a_shared_report() {
    let home = Home::new();
    let mut main = home.session("s1", 1000);
    main.say("Done.");
    home.save(&main);
    let shared = home.write("out/trace.json", "{}");
    home.ok(&["report", "s1", "--out", "out", "--capture-content"]);
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&shared.metadata().unwrap()) & 0o077, 0);
}
