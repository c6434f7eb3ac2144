//! `export`: OTLP spans and CSV.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::common::{assert_mentions, columns, forget_transcripts, session_with};
use crate::import::{import, line};
use crate::support::clock::{DAY, HOUR};
use crate::support::{Home, json_lines};

fn otlp(home: &Home, flags: &[&str]) -> String {
    home.ok(&[&["export", "--format", "otlp"], flags].concat())
}

pub fn spans_of(export: &str) -> Vec<Value> {
    let spans =
        |request: &Value| request["resourceSpans"][0]["scopeSpans"][0]["spans"].as_array().unwrap().clone();
    json_lines(export).iter().flat_map(spans).collect()
}

pub fn attribute<'a>(owner: &'a Value, key: &str) -> &'a Value {
    let all = owner["attributes"].as_array().unwrap();
    all.iter().find(|attribute| attribute["key"] == key).map_or(&Value::Null, |attribute| &attribute["value"])
}

fn csv(home: &Home, flags: &[&str]) -> Vec<Value> {
    let text = home.ok(&[&["export", "--format", "csv"], flags].concat());
    let mut reader = csv::Reader::from_reader(text.as_bytes());
    let titles = reader.headers().unwrap().clone();
    reader.records().map(|row| titles.iter().zip(&row.unwrap()).collect()).collect()
}

#[test]
fn a_subagent_sits_under_its_call() {
    let home = Home::new();
    session_with(&home, "s1", &["reviewer"]);
    let spans = spans_of(&otlp(&home, &[]));
    let edge = |(at, span): (usize, &Value)| {
        let parent = spans[..at].iter().find(|other| other["spanId"] == span["parentSpanId"]);
        let parent = parent.map_or("", |parent| parent["name"].as_str().unwrap());
        format!("{parent} > {}", span["name"].as_str().unwrap())
    };
    assert_eq!(
        spans.iter().enumerate().map(edge).collect::<Vec<_>>(),
        [
            " > invoke_agent claude-code",
            "invoke_agent claude-code > chat claude-sonnet-4-5",
            "invoke_agent claude-code > execute_tool Agent",
            "execute_tool Agent > invoke_agent reviewer",
            "invoke_agent reviewer > chat claude-sonnet-4-5",
            "invoke_agent reviewer > chat claude-sonnet-4-5",
            "invoke_agent reviewer > execute_tool Read",
        ]
    );
}

#[test]
fn spans_follow_the_json_encoding_of_otlp() {
    let spans = spans_of(&otlp(&Home::new(), &["--demo", "--since", "7d"]));
    let is_hex = |id: &Value, length| {
        id.as_str().is_some_and(|id| id.len() == length && id.bytes().all(|b| b.is_ascii_hexdigit()))
    };
    let time = |time: &Value| time.as_str().unwrap().parse::<u64>().unwrap();
    let ids: BTreeSet<_> = spans.iter().map(|span| span["spanId"].as_str()).collect();
    assert!(spans.len() > 100 && ids.len() == spans.len());
    for span in &spans {
        assert!(
            is_hex(&span["traceId"], 32) && is_hex(&span["spanId"], 16) && span["kind"].is_u64(),
            "{span}"
        );
        assert!(time(&span["startTimeUnixNano"]) <= time(&span["endTimeUnixNano"]), "{span}");
        assert!(span["parentSpanId"].is_null() || ids.contains(&span["parentSpanId"].as_str()), "{span}");
    }
}

#[test]
fn input_tokens_include_the_cache_and_add_up_to_the_report() {
    let home = Home::new();
    session_with(&home, "s1", &["reviewer"]);
    let spans = spans_of(&otlp(&home, &[]));
    let sum = |kind: &str| -> u64 {
        let key = format!("gen_ai.usage.{kind}");
        spans.iter().filter_map(|span| attribute(span, &key)["intValue"].as_str()?.parse::<u64>().ok()).sum()
    };
    let kinds = ["input_tokens", "output_tokens", "cache_read.input_tokens", "cache_creation.input_tokens"];
    assert_eq!(kinds.map(sum), [3 * 1210, 3 * 100, 3 * 1000, 3 * 200]);
    assert_eq!(home.json(&["report", "s1"])["total_tokens"], sum("input_tokens") + sum("output_tokens"));
}

#[test]
fn ids_are_the_same_on_every_export_and_as_a_session_grows() {
    let home = Home::new();
    let mut main = home.session("s1", HOUR);
    home.delegate(&mut main, "reviewer");
    home.save(&main);
    let first = otlp(&home, &[]);
    assert_eq!(otlp(&home, &[]), first);
    home.delegate(&mut main, "reviewer");
    home.save(&main);
    let ids =
        |export: &str| BTreeSet::from_iter(columns(&spans_of(export), "traceId spanId parentSpanId name"));
    let (before, after) = (ids(&first), ids(&otlp(&home, &[])));
    assert!(before.is_subset(&after) && before.len() < after.len(), "{before:#?} {after:#?}");
}

#[test]
fn a_finding_is_an_event_on_its_span_and_no_content_leaves() {
    let home = Home::new();
    let mut main = home.session("s1", HOUR);
    main.prompt("PRIVATE prompt");
    let call = main.call("Bash", json!({"command": "cat PRIVATE"}));
    main.error(&call, "PRIVATE result");
    main.call_agent("reviewer", "PRIVATE description");
    main.say("PRIVATE answer");
    home.save(&main);
    let export = otlp(&home, &[]);
    assert!(!export.contains("PRIVATE"), "{export}");
    let bash = spans_of(&export).into_iter().find(|span| span["name"] == "execute_tool Bash").unwrap();
    assert_eq!(bash["status"]["code"], 2);
    assert_eq!(attribute(&bash, "error.type")["stringValue"], "tool_error");
    assert_eq!(attribute(&bash["events"][0], "agentctl.rule")["stringValue"], "T01");
}

#[test]
fn a_long_session_is_split_into_requests() {
    let home = Home::new();
    let mut main = home.session("s1", 2 * HOUR);
    (0..1200).for_each(|_| main.say("More."));
    home.save(&main);
    let export = otlp(&home, &[]);
    assert_eq!(export.lines().map(|request| spans_of(request).len()).collect::<Vec<_>>(), [1000, 201]);
}

#[test]
fn since_and_session_narrow_both_formats() {
    let home = Home::new();
    session_with(&home, "new", &["reviewer"]);
    let mut old = home.session("old", 9 * DAY);
    home.delegate(&mut old, "tester");
    home.save(&old);
    for (flags, sessions) in
        [(&[][..], &["new", "old"][..]), (&["--since", "7d"], &["new"]), (&["--session", "ol"], &["old"])]
    {
        let wanted: BTreeSet<String> = sessions.iter().map(ToString::to_string).collect();
        let session =
            |span: &Value| attribute(span, "gen_ai.conversation.id")["stringValue"].as_str().unwrap().into();
        assert_eq!(BTreeSet::from_iter(spans_of(&otlp(&home, flags)).iter().map(session)), wanted);
        assert_eq!(BTreeSet::from_iter(columns(&csv(&home, flags), "session_id")), wanted);
    }
    for format in ["otlp", "csv"] {
        let ran = home.run(&["export", "--format", format, "--session", "nope"]);
        assert_mentions(&ran.stderr, &["nope"]);
    }
}

#[test]
fn without_its_transcript_a_session_has_rows_but_no_spans() {
    let home = Home::new();
    session_with(&home, "s1", &["reviewer"]);
    home.synced();
    forget_transcripts(&home);
    let ran = home.run(&["export", "--format", "otlp"]).exits(0);
    assert_eq!(ran.stdout, "");
    assert_mentions(&ran.stderr, &["1 session", "gone"]);
    let keys = "ts tool_use_id subagent_type status duration_ms input_tokens cost_usd origin";
    assert_eq!(columns(&csv(&home, &[]), keys), columns(&home.ledger(), keys));
}

#[test]
fn a_cell_is_never_a_formula_and_the_unknown_is_empty() {
    let home = Home::new();
    let cells = [
        ("=1+1", "'=1+1"),
        ("+1", "'+1"),
        ("-1", "'-1"),
        ("@SUM(A1)", "'@SUM(A1)"),
        ("\r=1", "'=1"),
        ("\t1", "'\t1"),
        ("a,\"b\"\n翻", "a,\"b\"\n翻"),
    ];
    let ledger = cells
        .iter()
        .enumerate()
        .map(|(at, (text, _))| line(&at.to_string(), json!({"description": text, "subagent_type": text})));
    import(&home, ledger.collect::<String>());
    let rows = csv(&home, &[]);
    assert_eq!(
        columns(&rows, "description subagent_type cost_usd"),
        cells.map(|(_, cell)| format!("{cell} {cell} "))
    );
}

#[test]
fn the_provider_is_the_cloud_that_served_the_session() {
    for (model, id_prefix, provider) in [
        ("claude-sonnet-4-5", "toolu_", "anthropic"),
        ("us.anthropic.claude-sonnet-4-5-20250929-v1:0", "toolu_", "aws.bedrock"),
        ("claude-sonnet-4-5", "toolu_bdrk_", "aws.bedrock"),
        ("claude-sonnet-4-5@20250929", "toolu_", "gcp.vertex_ai"),
        ("claude-sonnet-4-5", "toolu_vrtx_", "gcp.vertex_ai"),
        ("claude-sonnet-4-5", "msg_bdrk_", "aws.bedrock"),
        ("claude-sonnet-4-5", "msg_vrtx_", "gcp.vertex_ai"),
    ] {
        let home = Home::new();
        let mut main = home.session("s", 1000);
        main.model = model.into();
        let call = main.call("Read", serde_json::json!({}));
        main.result(&call, "Read.");
        let usual_prefix = if id_prefix.starts_with("msg_") { "msg_" } else { "toolu_" };
        home.write(".claude/projects/shop/s.jsonl", main.text().replace(usual_prefix, id_prefix));
        let text = home.ok(&["export", "--format", "otlp", "--session", "s"]);
        let attribute = format!(r#""gen_ai.provider.name","value":{{"stringValue":"{provider}"}}"#);
        assert_eq!(text.matches(&attribute).count(), 3, "{text}");
    }
}

#[test]
fn each_failed_request_is_a_span_with_an_error() {
    let home = Home::new();
    let mut main = home.session("s1", HOUR);
    main.say("Ready.");
    main.prompt("Go on.");
    main.retry();
    main.records.last_mut().unwrap()["error"] = json!({"status": 429});
    main.api_error();
    main.records.last_mut().unwrap()["message"]["content"][0]["text"] = "It broke.".into();
    home.save(&main);
    let mut requests = Vec::new();
    for span in spans_of(&otlp(&home, &[])).iter().filter(|span| span["kind"] == 3) {
        requests.push(format!("{} {}", span["status"]["code"], attribute(span, "error.type")["stringValue"]));
    }
    assert_eq!(requests, ["null null", r#"2 "http-429""#, r#"2 "api_error""#]);
    assert_eq!(home.json(&["report", "s1"])["model_request_count"], 3);
}
