//! DeepSeek Harness logs, written here from the description of their formats.

use serde_json::{Value, json};

use crate::common::{assert_mentions, columns};
use crate::export::{attribute, spans_of};
use crate::privacy::{assert_private, outputs, planted};
use crate::report::{fields, rules};
use crate::support::clock::DAY;
use crate::support::{Home, NOW};

const BEGAN: i64 = NOW - 2 * DAY;

/// A log being written.
#[derive(Clone)]
struct Log {
    header: Value,
    events: Vec<Value>,
    version: u32,
    turn: u32,
    step: u32,
}

impl Log {
    fn new(id: &str, version: u32, prompt: &str) -> Self {
        let header =
            json!({"type": "session", "version": version, "id": id, "createdAt": BEGAN, "cwd": "/shop"});
        let mut log = Self { header, events: Vec::new(), version, turn: 0, step: 0 };
        log.start_turn(prompt);
        log
    }

    fn add(&mut self, kind: &str, mut data: Value) -> &mut Value {
        (data["turn"], data["step"]) = (self.turn.into(), self.step.into());
        let seq = self.events.len();
        self.events.push(json!({"type": kind, "seq": seq, "time": BEGAN + 10 * seq as i64, "data": data}));
        &mut self.events[seq]
    }

    fn start_turn(&mut self, prompt: &str) {
        self.turn += 1;
        self.add("turn/start", json!({}));
        self.add(
            "user/message",
            json!({"source": {"kind": "user"}, "content": [{"type": "text", "text": prompt}]}),
        );
    }

    fn respond(&mut self, content: Value) {
        self.step += 1;
        let usage =
            json!({"inputTokens": 1, "outputTokens": 10, "cacheReadTokens": 100, "cacheWriteTokens": 1000});
        let message = json!({"content": content, "source": {"model": "deepseek-v4"}});
        self.add("assistant/message", json!({"message": message, "usage": usage}));
    }

    /// A step with one call. Every step uses the same id, as some models do.
    fn call(&mut self, tool: &str, arguments: Value) {
        self.respond(json!([]));
        self.add("tool/call", json!({"callId": "c", "name": tool, "arguments": arguments.to_string()}));
    }

    fn result(&mut self, text: &str, is_error: bool) -> &mut Value {
        let result =
            json!({"toolCallId": "c", "isError": is_error, "content": [{"type": "text", "text": text}]});
        let message = if self.version < 4 { json!({"content": [result]}) } else { result };
        self.add("tool/result", json!({"message": message}))
    }

    fn fail(&mut self, steps: u32) {
        for _ in 0..steps {
            self.call("bash", json!({"command": self.step}));
            self.result("No.", true);
        }
    }

    fn end_turn(&mut self, reason: &str) {
        self.respond(json!([{"type": "text", "text": "Done."}]));
        self.add("turn/end", json!({"reason": {"kind": reason}}));
    }

    fn below(mut self, parent: &str) -> Self {
        (self.header["origin"], self.header["parentSession"]) = ("subagent".into(), parent.into());
        self
    }

    fn lines(&self) -> Vec<String> {
        [&self.header].into_iter().chain(&self.events).map(|line| format!("{line}\n")).collect()
    }

    fn path(&self) -> String {
        let format = if self.version == 0 { String::new() } else { format!(".v{}", self.version) };
        format!(".dsh/sessions/--shop--/{}/session{format}.jsonl", self.header["id"].as_str().unwrap())
    }

    fn save(&self, home: &Home) {
        home.write(&self.path(), self.lines().concat());
    }

    fn report(&self) -> Value {
        let home = Home::new();
        self.save(&home);
        home.json(&["report", &self.path()])
    }
}

fn failing(id: &str, version: u32) -> Log {
    let mut log = Log::new(id, version, "Go.");
    log.fail(3);
    log.end_turn("completed");
    log
}

#[cfg(unix)]
#[test]
fn every_format_gives_the_same_counts() {
    for version in 0..=4 {
        let mut log = Log::new("d1", version, "Go.");
        for _ in 0..3 {
            if version >= 2 {
                log.add("assistant/attempt", json!({}));
            }
            log.add("llm/retry", json!({}));
        }
        log.fail(1);
        log.result("Shortened.", true)["surfaceOp"] = json!({"op": "replace"});
        log.call("bash", json!({"command": "sleep 9"}));
        log.result("Stopped.", true)["data"]["error"] = json!({"code": "ABORTED"});
        log.end_turn("completed");
        let summary = log.report();
        let keys =
            "source step_count retry_count tool_failure_count tool_cancelled_count total_tokens cost_usd";
        assert_eq!(fields(&summary, keys), "dsh 3 3 1 1 3333 null", "format {version}");
        assert_eq!(rules(&summary), "F05 T01", "format {version}");
    }
}

#[cfg(unix)]
#[test]
fn the_last_lines_of_a_shell_command_say_how_it_ended() {
    let keys = "tool_failure_count tool_cancelled_count";
    for (tool, output, counts) in [
        ("bash", "No.\n[exit code: 1]", "1 0"),
        ("pwsh", "Slow.\n[timed out after 5ms]\n", "1 0"),
        ("bash", "[killed by signal: SIGKILL]", "1 0"),
        ("bash", "[stopped: by the user]\n[killed by signal: SIGTERM]", "0 1"),
        ("bash", "[exit code: 1]\nThat was a quotation.", "0 0"),
        ("bash", "[exit code: 0]", "0 0"),
        ("bash", "No.\n[Command finished with exit code 2]", "1 0"),
        ("bash", "[Command timed out or OOM]\nThe shell was reset.", "1 0"),
        ("bash", "[shell killed by signal: SIGKILL]\nThe shell was reset.", "1 0"),
        ("bash", "[shell exited: code 9]\nThe shell was reset.", "1 0"),
        ("bash", "[Command timed out or OOM]\n[Command finished with exit code 0]", "0 0"),
        ("read", "[exit code: 1]", "0 0"),
    ] {
        let mut log = Log::new("d1", 4, "Go.");
        log.call(tool, json!({}));
        log.result(output, false);
        assert_eq!(fields(&log.report(), keys), counts, "{output}");
    }
}

#[test]
fn calls_from_code_mode_count() {
    for (version, kind) in [(0, "tool/code-dispatch"), (4, "tool/ptc-dispatch")] {
        let mut log = Log::new("d1", version, "Go.");
        for step in 0..2 {
            log.call("run_code", json!({"code": step}));
            let inner =
                json!({"parentCallId": "c", "subCallId": "c:1", "name": "read", "isError": step == 1});
            if step == 0 {
                log.add(&format!("{kind}-start"), inner.clone());
            }
            log.add(kind, inner);
            log.result("Ran.", false);
        }
        log.end_turn("completed");
        let summary = log.report();
        assert_eq!(
            (&*fields(&summary, "tool_call_count tool_failure_count"), &*rules(&summary)),
            ("4 1", "T01")
        );
    }
}

#[test]
fn a_failed_attempt_that_no_other_follows_is_no_retry() {
    for attempts in [1, 3] {
        let mut log = Log::new("d1", 4, "Go.");
        for _ in 0..attempts {
            log.add("assistant/attempt", json!({}));
        }
        log.add("turn/end", json!({"reason": {"kind": "error"}}));
        log.start_turn("Again.");
        log.end_turn("completed");
        assert_eq!(log.report()["retry_count"], attempts - 1);
    }
}

#[test]
fn a_subagent_is_tied_to_its_call_by_the_catalog_or_by_a_block_of_its_prompt() {
    let home = Home::new();
    let mut main = Log::new("d1", 4, "Go.");
    for (prompt, announced) in [("Same.", Some("d3")), ("Same.", Some("d2")), ("Other.", None)] {
        main.call("subagent", json!({"prompt": prompt}));
        if let Some(child) = announced {
            main.add("subagent/catalog", json!({"childId": child}));
        }
        main.result("Helped.", false);
    }
    main.save(&home);
    for (id, prompt) in [("d2", "Same."), ("d3", "Reworded."), ("d4", "Other.")] {
        let mut child = Log::new(id, 4, prompt).below("d1");
        let blocks = child.events[1]["data"]["content"].as_array_mut().unwrap();
        blocks.push(json!({"type": "text", "text": "Report back."}));
        child.save(&home);
    }
    let summary = home.json(&["report", "d1"]);
    assert_eq!(
        columns(summary["agents"].as_array().unwrap(), "tool_use_id"),
        ["c@0.1.2", "c@0.1.1", "c@0.1.3"]
    );
}

#[test]
fn only_a_bad_end_of_a_turn_is_a_finding() {
    for (reason, status, found) in [
        ("completed", "completed", ""),
        ("aborted", "cancelled", ""),
        ("error", "failed", "F07 error"),
        ("interrupted", "failed", "F07 error"),
        ("max-tokens", "failed", "F07 warning"),
    ] {
        let mut log = Log::new("d1", 4, "Go.");
        log.end_turn(reason);
        let summary = log.report();
        let findings = columns(summary["findings"].as_array().unwrap(), "failure_type severity").concat();
        assert_eq!((&*fields(&summary, "completion_status"), &*findings), (status, found));
    }
}

#[cfg(unix)]
#[test]
fn only_a_hook_that_comes_before_a_call_denies_it() {
    for (point, found) in [("PreToolUse", "L02"), ("PostToolUse", "T01")] {
        let mut log = Log::new("d1", 0, "Go.");
        log.call("bash", json!({"command": "ls"}));
        log.add("hook/result", json!({"point": point, "decision": "block", "exitCode": 2}));
        log.result("Blocked.", true);
        log.call("bash", json!({"command": "ls"}));
        log.result("Listed.", false);
        assert_eq!(rules(&log.report()), found);
    }
}

#[test]
fn zstd_frames_are_read_up_to_a_torn_one() {
    let (home, log) = (Home::new(), failing("d1", 4));
    let frame = |lines: &[String]| {
        ruzstd::encoding::compress_to_vec(
            lines.concat().as_bytes(),
            ruzstd::encoding::CompressionLevel::Fastest,
        )
    };
    let frames: Vec<Vec<u8>> = log.lines().chunks(11).map(frame).collect();
    let (whole, path) = (frames.concat(), log.path() + ".zstd");
    let keys = "completion_status tool_failure_count tool_pending_count";
    home.write(&path, &whole);
    let summary = home.json(&["report", "d1"]);
    assert_eq!((&*fields(&summary, keys), &*rules(&summary)), ("completed 3 0", "F04 T01 T01 T01"));

    home.write(&path, &whole[..frames[0].len() + frames[1].len() / 2]);
    let summary = home.json(&["report", "d1"]);
    assert_eq!((&*fields(&summary, keys), &*rules(&summary)), ("unknown 2 1", "T01 T01"));
    assert_eq!(summary["integrity"]["skipped"][0]["line"], 12);
}

#[test]
fn missing_events_are_a_gap_and_packed_ones_are_not() {
    let mut log = failing("d1", 0);
    log.events.remove(7);
    let summary = log.report();
    assert_eq!((&*rules(&summary), &summary["integrity"]["skipped_lines"]), ("T01 T01", &json!(1)));

    let mut log = failing("d1", 0);
    log.events.splice(..2, [json!({"type": "text-chunks", "seq0": 0, "data": {"texts": ["a", "b"]}})]);
    assert_eq!(log.report()["integrity"]["skipped_lines"], 0);
}

#[test]
fn a_fork_leaves_out_what_it_inherited() {
    for version in [0, 4] {
        let mut fork = failing("d2", version);
        match version {
            0 => fork.header["seedLength"] = fork.events.len().into(),
            _ => _ = fork.add("session/end-seed", json!({"inherited": true})),
        }
        fork.start_turn("Another way.");
        fork.end_turn("completed");
        let summary = fork.report();
        assert_eq!(fields(&summary, "turn_count step_count tool_call_count findings"), "1 1 0 []");
        assert_ne!(summary["integrity"]["inherited_events"], 0);
    }
}

#[test]
fn subagents_nest_under_their_session_and_are_not_listed() {
    let home = Home::new();
    let mut main = Log::new("d1", 4, "Go.");
    main.call("subagent", json!({"prompt": "Help."}));
    main.result("Helped.", false);
    main.end_turn("completed");
    let (mut child, mut grandchild) =
        (Log::new("d2", 4, "Help.").below("d1"), Log::new("d3", 4, "More.").below("d2"));
    child.end_turn("completed");
    grandchild.end_turn("error");
    [main, child, grandchild, failing("d4", 0)].iter().for_each(|log| log.save(&home));

    let summary = home.json(&["report", "d1"]);
    let runs = columns(summary["agents"].as_array().unwrap(), "tool_use_id depth status total_tokens");
    assert_eq!(runs, ["c@0.1.1 1 ok 1111", "agent-d3 2 error 1111"]);
    assert_eq!(columns(summary["findings"].as_array().unwrap(), "message"), ["A subagent was cut off"]);

    let listed = || home.json(&["sessions", "--source", "dsh"])["sessions"].as_array().unwrap().clone();
    assert_eq!(columns(&listed(), "session_id step_count"), ["d1 4", "d4 4"]);
    std::fs::remove_dir_all(home.path(".dsh")).unwrap();
    assert_eq!(listed()[0]["agents"], summary["agents"]);
    assert_eq!(home.json(&["sessions"])["sessions"], json!([]));
}

#[test]
fn the_highest_format_is_read_and_an_unknown_one_refused() {
    let home = Home::new();
    assert_mentions(&home.run(&["sessions", "--source", "dsh"]).exits(0).stderr, &["DSH_HOME"]);
    failing("d1", 0).save(&home);
    Log::new("d1", 4, "Go.").save(&home);
    assert_eq!(home.json(&["report", "d1"])["tool_call_count"], 0);
    Log::new("d1", 5, "Go.").save(&home);
    assert_mentions(&home.run(&["report", "d1"]).exits(2).stderr, &["format 5", "upgrade"]);
    assert_mentions(&home.run(&["sessions", "--source", "dsh"]).exits(0).stderr, &["format 5"]);
}

#[cfg(unix)]
#[test]
fn content_is_as_private_as_claude_codes() {
    let home = Home::new();
    home.write(crate::common::CONFIG, r"redact = ['ACME-\w+']");
    let mut log = Log::new("d1", 4, &planted("prompt"));
    log.call("bash", json!({"command": planted("argument")}));
    log.result(&planted("result"), true);
    log.respond(json!([{"type": "reasoning", "text": planted("thinking")}]));
    log.end_turn("error");
    log.save(&home);
    assert_private(&outputs(&home, "d1", &[]), "");
    assert_private(&outputs(&home, "d1", &["--capture-content"]), "-thinking");
    assert_mentions(&home.read("out/trace.json"), &["-prompt", "-argument", "-result"]);
}

#[test]
fn retries_have_the_cause_that_their_failures_state() {
    let failure = json!({"message": "too slow", "code": "TIMEOUT"});
    for version in [0, 4] {
        let mut log = Log::new("d1", version, "Go.");
        for _ in 0..6 {
            if version == 4 {
                log.add(
                    "assistant/attempt",
                    json!({"stream": [{"chunk": {"reason": {"failure": failure}}}]}),
                );
            }
            log.add("llm/retry", json!({"failure": failure}));
        }
        log.end_turn("completed");
        assert_eq!(log.report()["findings"][0]["cause"], "timeout", "format {version}");
    }
}

#[test]
fn a_failed_compaction_is_none_and_a_summary_is_paid_for() {
    for (error, found) in [(Value::Null, "L03"), (json!("no room"), "")] {
        let mut log = Log::new("d1", 4, "Go.");
        log.end_turn("completed");
        for _ in 0..3 {
            log.add("compaction/summary", json!({"model": "deepseek-v4", "usage": {"inputTokens": 1000}}));
            log.add("compaction/end", json!({"error": error}));
        }
        let summary = log.report();
        assert_eq!(rules(&summary), found);
        let keys = "completion_status step_count model_request_count total_tokens";
        assert_eq!(fields(&summary, keys), "completed 1 4 4111");
    }
}

#[test]
fn only_the_users_message_is_the_prompt() {
    let home = Home::new();
    let mut log = Log::new("d1", 4, "Some context.");
    log.events[1]["data"]["source"]["kind"] = "runtime-context".into();
    log.add("user/message", json!({"source": {"kind": "user"}, "content": "The task."}));
    log.save(&home);
    home.ok(&["report", "d1", "--out", "out", "--capture-content"]);
    assert_mentions(&home.read("out/trace.jsonl"), &["The task."]);
}

#[test]
fn a_request_has_its_own_provider() {
    let home = Home::new();
    let mut log = Log::new("d1", 4, "Go.");
    for provider in ["deepseek-official", "openrouter"] {
        log.respond(json!([]));
        log.events.last_mut().unwrap()["data"]["message"]["source"]["provider"] = provider.into();
    }
    log.save(&home);
    let spans = spans_of(&home.ok(&["export", "--format", "otlp", "--session", "d1"]));
    let providers: Vec<&Value> =
        spans.iter().map(|span| &attribute(span, "gen_ai.provider.name")["stringValue"]).collect();
    assert_eq!(providers, ["deepseek", "deepseek", "openrouter"]);
}

#[cfg(unix)]
#[test]
fn a_terminal_gets_the_quotes() {
    let home = Home::new();
    let mut log = Log::new("d1", 4, "Go.");
    for _ in 0..3 {
        log.call("bash", json!({"command": "make all"}));
        log.result("No rule.\n[Command finished with exit code 2]", false);
    }
    log.save(&home);
    let shown = crate::privacy::at_a_terminal(&home, &["report", "d1"]);
    assert_mentions(&shown, &["exit code 2", "call: make all", "error: No rule."]);
}

#[test]
fn a_step_whose_message_is_not_in_the_log_still_counts() {
    let mut log = failing("d1", 4);
    for event in &mut log.events {
        if event["type"] == "assistant/message" {
            event["type"] = "step/start".into();
        }
    }
    let summary = log.report();
    assert_eq!(
        (&*rules(&summary), &*fields(&summary, "step_count total_tokens")),
        ("F04 T01 T01 T01", "3 0")
    );
}
