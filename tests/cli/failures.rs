//! Which runs failed, where the caller's record alone would mislead.

use serde_json::json;

use crate::common::{columns, launch};
use crate::support::Home;
use crate::support::clock::HOUR;
use crate::support::compose::Script;

const AGENT: &str = "a0123456789abcdef";

/// The ledger's line for an agent that does `work`, and whose caller is then told `status`.
fn ending(status: &str, work: impl Fn(&mut Script, &mut Script, &str)) -> String {
    let home = Home::new();
    let mut main = home.session("s1", HOUR);
    let (call, mut own) = launch(&mut main, "scout", AGENT);
    work(&mut own, &mut main, &call);
    main.now = own.now + 10;
    main.notify(&call, AGENT, status);
    home.save(&main);
    home.save_agent(&own, AGENT, "scout", Some(&call));
    let ledger = home.synced();
    let failed = u64::from(ledger[0]["failed"] == true);
    assert_eq!(home.json(&["summary"])["windows"][0]["failed"], failed);
    assert!(failed == 0 || !home.ok(&["log"]).contains(" ok "));
    columns(&ledger, "status failed cause").remove(0)
}

#[test]
fn an_agent_that_waits_for_its_command_ends_with_its_last_notification() {
    let waits_then_fails = |own: &mut Script, main: &mut Script, call: &str| {
        own.say("Waiting for the build.");
        main.now = own.now + 10;
        main.notify(call, AGENT, "completed");
        own.now = main.now + 1000;
        own.api_error();
    };
    assert_eq!(ending("failed", waits_then_fails), "error true http-529");
}

#[test]
fn a_success_with_no_result_is_a_failure() {
    let all_denied = |own: &mut Script, _: &mut Script, _: &str| {
        let call = own.call("Bash", json!({"command": "make"}));
        own.error(&call, "Permission to use Bash has been denied.");
        own.say("I could not do it.");
    };
    assert_eq!(ending("completed", all_denied), "ok true all-denied");
    let spoke_then_broke = |own: &mut Script, _: &mut Script, _: &str| {
        own.say("So far, so good.");
        own.api_error();
    };
    assert_eq!(ending("completed", spoke_then_broke), "ok true http-529");
    assert_eq!(ending("completed", |own, _, _| own.say("Done.")), "ok false null");
}

#[test]
fn a_client_that_exited_is_not_a_cancellation() {
    let works = |own: &mut Script, _: &mut Script, _: &str| drop(own.call("Read", json!({"file_path": "a"})));
    assert_eq!(ending("stopped", works), "unfinished true session-ended");
    assert_eq!(ending("killed", works), "cancelled false null");
}

#[test]
fn a_run_with_no_result_is_tied_to_its_file_by_its_prompt() {
    let home = Home::new();
    let mut main = home.session("s1", 48 * HOUR);
    main.call_agent("scout", "Find the bug");
    let mut own = main.subagent(AGENT);
    own.prompt("Find the bug");
    own.call("Read", json!({"file_path": "a"}));
    home.save(&main);
    home.save_agent(&own, AGENT, "scout", None);
    assert_eq!(columns(&home.synced(), "agent_id tool_calls"), [format!("{AGENT} 1")]);
}
