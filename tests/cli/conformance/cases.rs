//! The faults and near misses, labelled by a model from the rules' definitions.

use serde_json::{Value, json};

use super::Place::{Anywhere, Last, Live, Main};
use super::{Case, Stage};
use crate::support::clock::SECOND;

const FAILED: &str = "Exit code 1";
const DENIED: &str = "Permission to use Bash has been denied.";
const CANCELLED: &str = "The user doesn't want to proceed with this tool use.";

#[rustfmt::skip]
pub const ALL: &[Case] = &[
    ("F01", "no result before the next turn", Anywhere, "F01e", |s| _ = s.call("Bash")),
    ("F01", "no result when the session is over", Last, "F01e", |s| _ = s.call("Bash")),
    ("F01", "one of a batch has no result", Anywhere, "F01e", |s| { s.batch(3); s.log.records.pop(); }),
    ("F01", "still running", Live, "", |s| _ = s.call("Bash")),
    ("F01", "a question left open", Last, "", |s| _ = s.call("ExitPlanMode")),
    ("F01", "a cancelled turn", Anywhere, "", |s| { s.call("Bash"); s.log.interrupt() }),
    ("F01", "lost in a damaged line", Anywhere, "", |s| { s.call("Bash"); s.damage() }),
    ("F01", "lost at a compaction", Anywhere, "", |s| { s.call("Bash"); s.compactions(1, "auto", 0) }),
    ("F01", "the result is written first", Anywhere, "", |s| { s.batch(1); let n = s.log.records.len(); s.log.records.swap(n - 1, n - 2) }),

    ("F02", "a second result", Anywhere, "F02e", |s| { let id = s.call("Read"); s.log.result(&id, "a"); s.log.result(&id, "b"); }),
    ("F02", "a record written again", Anywhere, "", |s| { s.batch(1); s.log.records.push(s.log.records.last().unwrap().clone()) }),

    ("F03", "three equal calls", Anywhere, "F03w", |s| s.repeat("Bash", "make", 3, 1)),
    ("F03", "three in 58 s", Anywhere, "F03w", |s| s.repeat("Bash", "make", 3, 29)),
    ("F03", "three in 62 s", Anywhere, "", |s| s.repeat("Bash", "make", 3, 31)),
    ("F03", "two", Anywhere, "", |s| s.repeat("Bash", "make", 2, 1)),
    ("F03", "a polling tool", Anywhere, "", |s| s.repeat("TaskOutput", "job", 5, 1)),
    ("F03", "a polling command", Anywhere, "", |s| s.repeat("Bash", "sleep 5; ls", 5, 1)),
    ("F03", "in two turns", Anywhere, "", |s| s.around(|s| s.repeat("Bash", "make", 2, 1), Stage::next_turn)),
    ("F03", "other work between", Anywhere, "", |s| s.around(|s| s.repeat("Bash", "make", 2, 1), |s| s.work(1))),
    ("F03", "damage between", Anywhere, "", |s| s.around(|s| s.repeat("Bash", "make", 2, 1), Stage::damage)),
    ("F03", "in two agents", Main, "", |s| s.around(|s| s.helper("completed", |s| { s.repeat("Bash", "make", 2, 0); s.log.say("Done.") }), |_| {})),

    ("F04", "three failing steps", Anywhere, "F04w T01i T01i T01i", |s| s.errors("Bash", 3, FAILED)),
    ("F04", "two", Anywhere, "T01i T01i", |s| s.errors("Bash", 2, FAILED)),
    ("F04", "one batch", Anywhere, "T01i T01i T01i", |s| s.failing_batch()),
    ("F04", "different tools", Anywhere, "T01i T01i T01i", |s| ["Bash", "Read", "Bash"].iter().for_each(|tool| s.errors(tool, 1, FAILED))),
    ("F04", "a good step between", Anywhere, "T01i T01i T01i T01i", |s| s.around(|s| s.errors("Bash", 2, FAILED), |s| s.work(1))),
    ("F04", "damage between", Anywhere, "T01i T01i T01i T01i", |s| s.around(|s| s.errors("Bash", 2, FAILED), Stage::damage)),
    ("F04", "cancellations", Anywhere, "", |s| s.errors("Bash", 3, CANCELLED)),

    ("F05", "four attempts", Anywhere, "F05w", |s| s.retries(3)),
    ("F05", "three", Anywhere, "", |s| s.retries(2)),
    ("F05", "three in each of two steps", Anywhere, "", |s| s.around(|s| s.retries(2), |_| {})),

    ("F07", "an API error", Anywhere, "F07e", |s| s.log.api_error()),
    ("F07", "the token limit", Anywhere, "F07w", |s| s.stop("max_tokens")),
    ("F07", "a refusal", Anywhere, "F07w", |s| s.stop("refusal")),
    ("F07", "on past the token limit", Anywhere, "", |s| { s.stop("max_tokens"); s.log.say("The rest.") }),
    ("F07", "on past an error", Anywhere, "", |s| { s.log.api_error(); s.work(1) }),
    ("F07", "an interrupt", Anywhere, "", |s| s.log.interrupt()),
    ("F07", "the transcript stops", Last, "", |s| s.work(1)),

    ("F08", "31 s, twice", Anywhere, "F08i", |s| s.around(|s| s.slow("Bash", 31, None), |s| s.work(1))),
    ("F08", "299 s", Anywhere, "F08i", |s| s.slow("WebFetch", 299, None)),
    ("F08", "301 s", Anywhere, "F08w", |s| s.slow("WebFetch", 301, None)),
    ("F08", "a command up to its timeout", Anywhere, "F08w", |s| s.slow("Bash", 601, Some(600_000))),
    ("F08", "a long command with no timeout", Anywhere, "F08w", |s| s.slow("Bash", 301, None)),
    ("F08", "a command long past its timeout", Anywhere, "F08i", |s| s.slow("Bash", 900, None)),
    ("F08", "a file tool", Anywhere, "F08i", |s| s.slow("Edit", 900, None)),
    ("F08", "29 s", Anywhere, "", |s| s.slow("Bash", 29, None)),
    ("F08", "a question", Anywhere, "", |s| s.slow("AskUserQuestion", 900, None)),
    ("F08", "an agent", Main, "", |s| s.helper("completed", |s| { s.log.now += 900 * SECOND; s.log.say("Done.") })),

    ("F09", "three of four", Last, "F09w T01i T01i T01i", |s| { s.batch(1); s.failing_batch() }),
    ("F09", "three of three", Last, "T01i T01i T01i", |s| s.failing_batch()),
    ("F09", "exactly half", Last, "T01i T01i T01i", |s| { s.batch(3); s.failing_batch() }),
    ("F09", "cancelled and denied", Last, "", |s| { s.batch(1); s.errors("Bash", 3, CANCELLED); s.errors("Bash", 2, DENIED) }),

    ("F10", "five models", Anywhere, "F10i", |s| s.switch_model(5)),
    ("F10", "four models and a tool set", Anywhere, "F10i", |s| { s.switch_model(4); s.attach(json!({"type": "deferred_tools_delta"})) }),
    ("F10", "four", Anywhere, "", |s| s.switch_model(4)),

    ("T01", "a failure", Anywhere, "T01i", |s| s.errors("Read", 1, "File does not exist.")),
    ("T01", "a failure that quotes a denial", Anywhere, "T01i", |s| s.errors("Bash", 1, "Exit code 1\nThis command requires approval")),
    ("T01", "a cancelled sibling", Anywhere, "", |s| s.errors("Bash", 1, "<tool_use_error>Sibling tool call errored</tool_use_error>")),
    ("T01", "a denial", Anywhere, "", |s| s.errors("Bash", 1, DENIED)),
    ("T01", "a success that reads like a failure", Anywhere, "", |s| { let id = s.call("Bash"); s.log.result(&id, FAILED); }),

    ("L01", "one call four times", Anywhere, "L01w F03w", |s| s.cycle(&["Grep"], 4, true)),
    ("L01", "a pair three times", Anywhere, "L01w", |s| s.cycle(&["Grep", "Read"], 3, true)),
    ("L01", "five calls three times", Anywhere, "L01w", |s| s.cycle(&["Grep"; 5], 3, true)),
    ("L01", "six calls three times", Anywhere, "", |s| s.cycle(&["Grep"; 6], 3, true)),
    ("L01", "one call three times", Anywhere, "F03w", |s| s.cycle(&["Grep"], 3, true)),
    ("L01", "a pair twice", Anywhere, "", |s| s.cycle(&["Grep", "Read"], 2, true)),
    ("L01", "new results", Anywhere, "", |s| s.cycle(&["Grep", "Read"], 4, false)),
    ("L01", "an edit between", Anywhere, "", |s| s.cycle(&["Bash", "Edit"], 4, true)),
    ("L01", "polling", Anywhere, "", |s| s.cycle(&["TaskOutput", "Read"], 4, true)),

    ("L02", "three denials", Anywhere, "L02w", |s| s.errors("Bash", 3, DENIED)),
    ("L02", "a denied call again", Anywhere, "L02w", |s| s.around(Stage::denied_push, |s| s.work(1))),
    ("L02", "two denials", Anywhere, "", |s| s.errors("Bash", 2, DENIED)),
    ("L02", "denials with work between", Anywhere, "", |s| s.around(|s| s.errors("Bash", 2, DENIED), |s| s.work(1))),
    ("L02", "again when the person asks", Anywhere, "", |s| s.around(Stage::denied_push, Stage::next_turn)),

    ("L03", "three, five steps apart", Anywhere, "L03w", |s| s.compactions(3, "auto", 5)),
    ("L03", "three, six steps apart", Anywhere, "", |s| s.compactions(3, "auto", 6)),
    ("L03", "two", Anywhere, "", |s| s.compactions(2, "auto", 1)),
    ("L03", "asked for", Anywhere, "", |s| s.compactions(3, "manual", 1)),

    ("S01", "failed", Main, "S01e", |s| s.helper("failed", |s| { s.work(1); s.log.api_error() })),
    ("S01", "cancelled below another", Main, "", |s| s.helper("completed", |s| { s.helper("killed", |s| s.work(1)); s.log.say("Done.") })),
    ("S01", "no such agent", Main, "S01e T01i", |s| { let id = s.log.call_agent("typo", "Help"); s.log.error(&id, "Agent type 'typo' not found.") }),
    ("S01", "never finished", Last, "S01e", |s| _ = s.subagent(None, |s| s.work(1))),
    ("S01", "no answer", Main, "S01e", |s| s.helper("completed", |s| { s.work(1); s.log.say("") })),
    ("S01", "still running", Live, "", |s| _ = s.subagent(None, |s| s.work(1))),
    ("S01", "cancelled in a call", Main, "", |s| s.helper("killed", |s| _ = s.call("Bash"))),
    ("S01", "its end is damaged", Last, "", |s| _ = s.subagent(None, |s| { s.work(1); s.damage() })),

    ("S02", "151 calls", Main, "S02w", |s| s.helper("completed", |s| { s.batch(151); s.log.say("Done.") })),
    ("S02", "150 calls", Main, "", |s| s.helper("completed", |s| { s.batch(150); s.log.say("Done.") })),
    ("S02", "the session's own agent", Main, "", |s| s.batch(151)),

    ("H01", "a hook failed", Anywhere, "H01w", |s| s.attach(json!({"type": "hook_non_blocking_error", "hookName": "PostToolUse:Edit"}))),
    ("H01", "three blocked stops", Anywhere, "H01w", |s| s.blocked_stops(3)),
    ("H01", "two", Anywhere, "", |s| s.blocked_stops(2)),
    ("H01", "two in each of two turns", Anywhere, "", |s| s.around(|s| s.blocked_stops(2), Stage::next_turn)),
    ("H01", "a hook succeeded", Anywhere, "", |s| s.attach(json!({"type": "hook_success", "hookName": "Stop"}))),
];

impl Stage<'_> {
    fn around(&mut self, twice: fn(&mut Self), between: fn(&mut Self)) {
        twice(self);
        between(self);
        twice(self);
    }

    fn helper(&mut self, status: &str, act: fn(&mut Stage)) {
        self.subagent(Some(status), act);
    }

    /// Equal calls with different results, keys in any order, and Bash described anew each time.
    fn repeat(&mut self, tool: &str, command: &str, times: usize, seconds_apart: i64) {
        for _ in 0..times {
            let about = if tool == "Bash" { self.log.fresh_id() } else { String::new() };
            let input = self.shuffled(&json!({"command": command, "timeout": 9000, "description": about}));
            let id = self.log.call(tool, input);
            self.log.result(&id, &id);
            self.log.now += seconds_apart * SECOND;
        }
    }

    fn cycle(&mut self, tools: &[&str], times: usize, same_results: bool) {
        for (at, tool) in (0..times).flat_map(|_| tools.iter().enumerate()) {
            let input = self.shuffled(&json!({"target": at, "limit": 10}));
            let id = self.log.call(tool, input);
            self.log.result(&id, if same_results { "As before." } else { &id });
        }
    }

    fn errors(&mut self, tool: &str, steps: usize, text: &str) {
        for _ in 0..steps {
            let id = self.call(tool);
            self.log.error(&id, text);
        }
    }

    fn failing_batch(&mut self) {
        let ids = self.log.calls(&[1, 2, 3].map(|target| ("Read", json!({"target": target}))));
        ids.iter().for_each(|id| self.log.error(id, FAILED));
    }

    fn denied_push(&mut self) {
        let id = self.log.call("Bash", json!({"command": "git push"}));
        self.log.error(&id, DENIED);
    }

    fn retries(&mut self, count: usize) {
        (0..count).for_each(|_| self.log.retry());
        self.work(1);
    }

    fn stop(&mut self, reason: &str) {
        self.log.respond(vec![json!({"type": "text", "text": "So"})], reason);
    }

    fn slow(&mut self, tool: &str, seconds: i64, timeout: Option<u64>) {
        let input = json!({"target": self.log.fresh_id(), "timeout": timeout});
        let id = self.log.call(tool, input);
        self.log.now += seconds * SECOND;
        self.log.result(&id, "At last.");
    }

    fn switch_model(&mut self, times: usize) {
        for model in ["claude-opus-4-5", "claude-haiku-4-5"].iter().cycle().take(times) {
            self.log.model = model.to_string();
            self.work(1);
        }
    }

    fn attach(&mut self, attachment: Value) {
        self.log.record("attachment", json!({"attachment": attachment}));
    }

    fn compactions(&mut self, count: usize, trigger: &str, steps_apart: usize) {
        for _ in 0..count {
            self.log.record(
                "system",
                json!({"subtype": "compact_boundary", "compactMetadata": {"trigger": trigger}}),
            );
            self.log.prompt("The story so far.")["isCompactSummary"] = true.into();
            self.work(steps_apart);
        }
    }

    fn blocked_stops(&mut self, times: usize) {
        for _ in 0..times {
            self.log.say("Done.");
            self.log.prompt("Stop hook feedback:\nRun the tests.")["isMeta"] = true.into();
            self.log
                .record("system", json!({"subtype": "stop_hook_summary", "hookErrors": ["Run the tests."]}));
        }
    }
}
