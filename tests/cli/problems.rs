//! What keeps going wrong for an agent, why one is not picked, and runs that were cut off.

use serde_json::{Value, json};

use crate::common::*;
use crate::support::Home;
use crate::support::clock::{DAY, HOUR};
use crate::support::compose::Script;

/// Saves a session in which `agent` runs three times, doing `work` each time.
fn three_runs(home: &Home, session: &str, agent: &str, work: impl Fn(&mut Script)) {
    let mut main = home.session(session, HOUR);
    for _ in 0..3 {
        let id = format!("a{}", main.fresh_id());
        let (call, mut own) = launch(&mut main, agent, &id);
        work(&mut own);
        main.now = own.now + 10;
        main.notify(&call, &id, "completed");
        home.save_agent(&own, &id, agent, Some(&call));
    }
    home.save(&main);
}

/// The problems of an agent whose call of `tool` gets this error in three runs.
fn problems_after(home: &Home, tool: &str, error: &str, fields: Value) -> Vec<Value> {
    three_runs(home, "s1", "scout", |own| {
        let call = own.call(tool, json!({"command": "quokka"}));
        own.error(&call, error);
        own.records.last_mut().unwrap().as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        let read = own.call("Read", json!({}));
        own.result(&read, "Notes.");
        own.say("Done.");
    });
    home.json(&["show", "scout"])["problems"].as_array().unwrap().clone()
}

#[test]
fn each_problem_has_a_fix_that_names_what_to_change() {
    let by_rule =
        json!({"permissionDecision": {"decision": "reject", "source": "config", "reasonCode": "rule:deny"}});
    let unasked = json!({"permissionDecision": {"decision": "reject", "source": "config"}, "toolDenialKind": "user-rejected"});
    for (tool, error, fields, problem, fix) in [
        (
            "Bash",
            "Permission to use Bash has been denied.",
            by_rule,
            "denied Bash 3",
            "`Bash(rm:*)` (~/.claude/settings.json:1)",
        ),
        (
            "Write",
            "It needs approval.",
            unasked,
            "denied Write 3",
            "nobody could be asked. If it should be allowed, add a rule such as `Edit(FOLDER/**)`",
        ),
        (
            "Bash",
            "PreToolUse:Bash hook error: [sh gate.sh]: No.",
            json!({}),
            "blocked-by-hook Bash 3",
            "The hook `sh gate.sh`",
        ),
        (
            "Bash",
            "Exit code 127\nbash: pdftoppm: command not found",
            json!({}),
            "missing-program pdftoppm 3",
            "Install pdftoppm",
        ),
        (
            "Bash",
            "Exit code 127\nbash: Get-Content: command not found",
            json!({}),
            "missing-program Get-Content 3",
            "PowerShell",
        ),
        (
            "WebFetch",
            "Error: No such tool available: WebFetch",
            json!({}),
            "unknown-tool WebFetch 3",
            "Add WebFetch to `tools` in ~/.claude/agents/scout.md:4",
        ),
        (
            "Read",
            "File is in a directory that is denied by your permission settings.",
            json!({"permissionDecision": {"decision": "reject", "source": "user_reject", "reasonCode": "rule:userSettings"}}),
            "denied Read 3",
            "One of your deny rules refused it",
        ),
        (
            "Bash",
            "Claude requested permissions to use Bash, but you haven't granted it yet.",
            json!({"permissionDecision": {"decision": "reject", "source": "config", "reasonCode": "rule:userSettings"}}),
            "denied Bash 3",
            "One of your ask rules wants approval",
        ),
        (
            "Write",
            "Claude requested permissions to write to settings.json.",
            json!({"permissionDecision": {"decision": "reject", "source": "config", "reasonCode": "safetyCheck"}}),
            "denied Write 3",
            "whatever your rules allow",
        ),
        ("Grep", "No such tool available: Grep", json!({}), "unknown-tool Grep 3", "to search with Bash"),
        ("LS", "No such tool available: LS", json!({}), "unknown-tool LS 3", "has no tool called LS"),
        (
            "WebSearch",
            "No such tool available: WebSearch",
            json!({}),
            "unknown-tool WebSearch 3",
            "The deny rule `WebSearch`",
        ),
        (
            "Bash",
            "Exit code 143\nCommand timed out after 2m",
            json!({}),
            "timeout Bash 3",
            "in the background",
        ),
    ] {
        let home = Home::new();
        home.write(
            ".claude/agents/scout.md",
            "---\nname: scout\ndescription: Looks at the code.\ntools: Bash, Read, Write\n---\n",
        );
        home.write(".claude/settings.json", r#"{"permissions": {"deny": ["WebSearch", "Bash(rm:*)"]}}"#);
        let problems = problems_after(&home, tool, error, fields);
        assert_eq!(columns(&problems, "kind subject runs"), [problem]);
        assert_mentions(problems[0]["fix"].as_str().unwrap(), &[fix]);
    }
}

#[test]
fn a_failing_test_or_a_missing_file_is_ordinary_work() {
    for (tool, error) in [("Bash", "Exit code 1\nfoo: command not found"), ("Read", "File does not exist.")] {
        assert_eq!(problems_after(&Home::new(), tool, error, json!({})), Vec::<Value>::new());
    }
}

#[test]
fn the_worst_problem_leads_show_status_and_the_review_for_thirty_days() {
    let mut home = Home::new();
    home.define("scout");
    problems_after(&home, "Bash", "Exit code 127\nbash: pdftoppm: command not found", json!({}));
    forget_transcripts(&home);
    let words = "the program pdftoppm was not found in 3 runs";
    assert!(home.ok(&["show", "scout"]).lines().nth(1).unwrap().contains(words));
    assert_mentions(&home.ok(&["status"]), &[words, "agentctl show scout"]);
    assert_mentions(home.json(&["prune"])["agents"][0]["reason"].as_str().unwrap(), &[words]);
    home.now += 31 * DAY;
    assert_eq!(home.json(&["show", "scout"])["problems"], json!([]));
}

#[test]
fn another_model_is_a_problem_only_where_the_file_named_its_own_by_then() {
    for (named, ran_on, age, is_problem) in [
        ("opus", "claude-sonnet-4-5", DAY, true),
        ("opus", "claude-sonnet-4-5", 0, false),
        ("sonnet[1m]", "claude-sonnet-4-5", DAY, false),
        ("sonnet", "glm-4.6", DAY, false),
        ("inherit", "claude-sonnet-4-5", DAY, false),
        ("claude-sonnet-4-6", "claude-sonnet-4-5", DAY, true),
    ] {
        let home = Home::new();
        let file = home.write(
            ".claude/agents/scout.md",
            format!("---\nname: scout\ndescription: Looks.\nmodel: {named}\n---\n"),
        );
        let edited = std::time::UNIX_EPOCH + std::time::Duration::from_millis((home.now - age) as u64);
        std::fs::File::options().write(true).open(file).unwrap().set_modified(edited).unwrap();
        three_runs(&home, "s1", "scout", |own| {
            own.model = ran_on.into();
            own.say("Done.");
        });
        assert_eq!(
            home.json(&["show", "scout"])["problems"][0]["kind"] == "other-model",
            is_problem,
            "{named} {age}"
        );
    }
}

#[test]
fn a_call_that_overrides_another_vendors_model_is_a_problem() {
    let home = Home::new();
    home.write(".claude/agents/scout.md", "---\nname: scout\ndescription: Looks.\nmodel: glm-4.6\n---\n");
    let mut main = home.session("s1", HOUR);
    for id in ["a1", "a2", "a3"] {
        let call = main.call("Agent", json!({"subagent_type": "scout", "model": "sonnet", "prompt": id}));
        let mut own = main.subagent(id);
        own.say("Done.");
        main.finished(&call, id);
        home.save_agent(&own, id, "scout", Some(&call));
    }
    home.save(&main);
    let problem = &home.json(&["show", "scout"])["problems"][0];
    assert_mentions(problem["fix"].as_str().unwrap(), &["The call passed `model: sonnet`"]);
}

#[test]
fn an_idle_agent_is_told_of_the_runs_that_look_like_its_job() {
    let home = Home::new();
    home.write(
        ".claude/agents/r.md",
        "---\nname: code-reviewer\ndescription: Reads a diff for bugs and unclear names.\n---\n",
    );
    let mut main = home.session("s1", HOUR);
    main.offer(&[("code-reviewer", "Reads a diff.")]);
    for task in ["Review the cart", "Reviewing the login", "Review the cart", "Preview the page"] {
        let call = main.call_agent("general-purpose", task);
        main.result(&call, "Done.");
    }
    home.save(&main);
    let similar = json!([{"agent": "general-purpose", "runs": 3, "examples": ["Review the cart", "Reviewing the login"]}]);
    assert_eq!(home.json(&["show", "code-reviewer"])["similar_runs"], similar);
    assert_mentions(
        &home.ok(&["show", "code-reviewer"]),
        &["It loads and is listed", "\"Review the cart\"", "CLAUDE.md"],
    );
    assert_mentions(&home.json(&["prune"])["agents"][0]["notes"].to_string(), &["3 runs of general-purpose"]);
}

#[test]
fn runs_that_were_cut_off_are_counted_apart_and_continued_by_one_command() {
    let home = Home::new();
    let worktree = home.path("shop/.claude/worktrees/gone").to_string_lossy().into_owned();
    home.write("shop/.git/HEAD", "");
    let mut main = Script::new("s1", &worktree, home.now - HOUR);
    main.prompt("Go.");
    let errors = [
        ("API Error: Connection lost mid-response.", "server_error"),
        ("API Error: The moon is in the way.", "lunar"),
        ("Prompt is too long", "invalid_request"),
    ];
    for (number, (text, error)) in errors.into_iter().enumerate() {
        let id = format!("a{number}123456789abcdef");
        let call = main.call_agent("digger", &format!("Job {number}"));
        let mut own = main.subagent(&id);
        main.launched(&call, &id);
        own.prompt(&format!("Job {number}"));
        let read = own.call("Read", json!({}));
        own.result(&read, "Notes.");
        own.api_error();
        let record = own.records.last_mut().unwrap();
        (record["message"]["content"][0]["text"], record["error"]) = (text.into(), error.into());
        main.now = own.now + 10;
        main.notify(&call, &id, "failed");
        home.save_agent(&own, &id, "digger", Some(&call));
    }
    let event = crate::support::hook_event(&home.save(&main), "");

    assert_eq!(columns(&home.synced(), "cause"), ["connection", "null", "context-full"]);
    assert_eq!(
        columns(home.json(&["summary"])["windows"][0]["agents"].as_array().unwrap(), "failed cut_off"),
        ["3 2"]
    );
    assert_eq!(home.ok(&["log", "--failed"]).matches("cut off").count(), 2);
    assert_mentions(&home.feed(&["statusline"], event).stdout, &["2 cut off"]);
    let listed = home.ok(&["rescue"]);
    let [command] = listed.lines().filter(|line| line.contains("claude --resume")).collect::<Vec<_>>()[..]
    else {
        panic!("{listed}")
    };
    assert_mentions(command, &["a0123456789abcdef", "a1123456789abcdef", "shop"]);
    assert!(!command.contains("worktrees"), "{command}");
}
