//! Generated history in the proportions of real transcripts: a few large sessions among many small
//! ones, most bytes in tool results, and an agent call every fifty steps or so.

use std::io::Write;

use serde_json::json;

use crate::support::Home;
use crate::support::clock::{self, DAY, MINUTE};
use crate::support::compose::Script;

const SOURCE: &str = "    let total = items.iter().map(|item| item.price).sum(); // \"net\" of tax\n";

fn roll(script: &mut Script, sides: u64) -> u64 {
    u64::from_str_radix(&script.fresh_id(), 16).unwrap() % sides
}

/// A response with some thinking and a call, and the call's result, which Claude Code writes twice.
pub fn step(script: &mut Script) {
    let (tool, lines) = (["Bash", "Read", "Edit", "Grep"][roll(script, 4) as usize], 1 << roll(script, 9));
    let call = format!("toolu_01{}", script.fresh_id());
    let input = json!({"file_path": call, "text": SOURCE.repeat(roll(script, 8) as usize)});
    let thinking =
        json!({"type": "thinking", "thinking": "Let me look. ".repeat(30), "signature": "Qk".repeat(200)});
    script.respond(
        vec![thinking, json!({"type": "tool_use", "id": call, "name": tool, "input": input})],
        "tool_use",
    );
    if roll(script, 25) == 0 {
        script.error(&call, "Exit code 1");
    } else {
        script.result(&call, &SOURCE.repeat(lines / 2))["toolUseResult"] =
            json!({"stdout": SOURCE.repeat(lines / 2), "stderr": ""});
    }
}

pub fn turn(script: &mut Script, steps: u64) {
    script.prompt("Carry on.");
    (0..steps).for_each(|_| step(script));
    script.say("Done.");
    script.now += MINUTE;
}

/// Adds sessions until `written` reaches `bytes`.
pub fn grow(home: &Home, written: &mut u64, bytes: u64) {
    while *written < bytes {
        let id = Script::new(&written.to_string(), "", 0).fresh_uuid();
        let mut main = Script::new(&id, &home.path("shop").to_string_lossy(), home.now);
        main.now -= DAY + roll(&mut main, 28 * DAY as u64) as i64;
        for _ in 0..1 << roll(&mut main, 6) {
            turn(&mut main, 5);
            if roll(&mut main, 10) == 0 {
                let name = format!("agent-{}", roll(&mut main, 12));
                home.delegate(&mut main, &name);
            }
        }
        let project = roll(&mut main, 40);
        *written += home
            .write(&format!(".claude/projects/p{project}/{id}.jsonl"), main.text())
            .metadata()
            .unwrap()
            .len();
    }
}

/// Moves a script's new records to the end of its transcript, and returns that file's size.
pub fn flush(home: &Home, main: &mut Script) -> u64 {
    let path = home.path(&format!(".claude/projects/shop/{}.jsonl", main.session));
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    let mut file = std::fs::File::options().append(true).create(true).open(path).unwrap();
    file.write_all(main.text().as_bytes()).unwrap();
    main.records.clear();
    file.metadata().unwrap().len()
}

/// A history of `count` invocations over three years, as a ledger for the next sync to restore.
pub fn ledger(home: &Home, count: i64) {
    let mut out = std::io::BufWriter::new(std::fs::File::create(home.ledger_path()).unwrap());
    for n in 0..count {
        let line = json!({
            "ts": clock::iso(home.now - (count - n) * (1095 * DAY / count)), "session_id": format!("{:036x}", n / 8),
            "cwd": "~/shop", "tool_use_id": format!("toolu_{:024x}", n.wrapping_mul(0x2545_f491_4f6c_dd1d)),
            "subagent_type": format!("agent-{}", n % 50), "description": "Review the change", "duration_ms": n % 90_000,
            "status": "ok", "via": "tool", "model": "claude-sonnet-4-5", "input_tokens": 40, "output_tokens": 900,
            "cache_read_tokens": 90_000, "cache_write_tokens": 9000, "tokens_complete": true, "cost_usd": 0.07,
            "schema": 1, "source": "transcript", "origin": "test", "project": "~/shop",
        });
        writeln!(out, "{line}").unwrap();
    }
}
