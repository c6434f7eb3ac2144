//! Generates the demo's sessions. The same clock gives the same month.

use std::path::Path;

use serde_json::{Value, json};

use super::extensions::Extensions;
use super::{SampleAgent, sizes};
use crate::sys::clock::{DAY, HOUR, MINUTE, Millis, SECOND};
use crate::sys::stable_hash;
use crate::transcripts::claude::compose;
use crate::transcripts::claude::compose::Script;

pub const PROJECTS: [&str; 3] = ["code/storefront", "code/billing-api", "code/handbook"];
/// Enough for a month, and the month before to compare it with.
const DAYS: i64 = 63;
/// So many days ago, the five-hour limit stopped the last session.
const DAY_OF_THE_LIMIT: i64 = 2;

struct Player<'a> {
    agents: &'a [SampleAgent],
    extensions: &'a Extensions,
    rolls: u64,
    home: String,
    now: Millis,
    folder: String,
    files: Vec<(String, String)>,
}

/// Files by their path under `home`.
pub(super) fn transcripts(
    agents: &[SampleAgent],
    extensions: &Extensions,
    home: &Path,
    now: Millis,
) -> Vec<(String, String)> {
    let mut player = Player {
        agents,
        extensions,
        rolls: 0,
        now,
        home: home.to_string_lossy().into(),
        folder: String::new(),
        files: Vec::new(),
    };
    for days_ago in (0..DAYS).rev().filter(|day| !matches!(day % 7, 4 | 5)) {
        for slot in (0..1 + player.roll(3) as i64).rev() {
            let is_latest = days_ago == 0 && slot == 0;
            let project =
                if is_latest { PROJECTS[0] } else { PROJECTS[[0, 0, 0, 1, 1, 2][player.roll(6) as usize]] };
            let start = now - days_ago * DAY - (2 + 3 * slot) * HOUR - player.roll(40) as i64 * MINUTE;
            player.session(project, &home.join(project).to_string_lossy(), start, days_ago, is_latest);
        }
    }
    player.files
}

impl<'a> Player<'a> {
    fn roll(&mut self, sides: u64) -> u64 {
        self.rolls += 1;
        stable_hash(self.rolls.to_le_bytes()) % sides.max(1)
    }

    fn session(&mut self, project: &str, cwd: &str, start: Millis, days_ago: i64, is_rough: bool) {
        let id = Script::new(&self.rolls.to_string(), cwd, start).fresh_uuid();
        let mut main = Script::new(&id, cwd, start);
        main.model = "claude-opus-5-6".into();
        self.folder = format!(".claude/projects/{}/{id}", project.replace('/', "-"));
        let is_here = |agent: &SampleAgent| {
            agent.file.as_ref().is_none_or(|file| file.starts_with(".claude") || file.starts_with(project))
        };
        let available: Vec<&SampleAgent> = self
            .agents
            .iter()
            .filter(|agent| is_here(agent) && agent.age_days.is_none_or(|age| age >= days_ago))
            .collect();
        let called = available.iter().filter(|agent| agent.idle_days <= days_ago);
        let lots: Vec<&SampleAgent> =
            called.flat_map(|agent| std::iter::repeat_n(*agent, agent.weight as usize)).collect();

        for turn in 0..if is_rough { 5 } else { 2 + self.roll(3) } {
            main.prompt("Carry on with the next item.");
            if turn == 0 {
                main.offer(&available.iter().map(|agent| (&*agent.name, &*agent.about)).collect::<Vec<_>>());
                self.extensions.offer(&mut main);
                if days_ago < 4 {
                    sizes::add_opening(&mut main, &self.home, None);
                }
            }
            self.extensions.use_some(&mut main);
            self.work(&mut main, &["Read", "Grep", "Edit", "Bash"], 2);
            if is_rough && turn == 1 || self.roll(25) == 0 {
                self.struggle(&mut main);
            }
            for _ in 0..1 + self.roll(2) {
                let agent = lots[self.roll(lots.len() as u64) as usize];
                let fails = is_rough && turn == 0 && agent.fails_one_in > 0;
                self.delegate(&mut main, agent, fails);
            }
            main.hook("hook_success", "PostToolUse", "npx prettier --write .", 1400 + self.roll(900));
            main.say("That is done.");
            main.now += (1 + self.roll(7) as i64) * MINUTE;
        }
        if days_ago == DAY_OF_THE_LIMIT && self.now - start < days_ago * DAY + 3 * HOUR {
            main.prompt("Carry on with the next item.");
            main.usage_limit(self.now - days_ago * DAY);
        }
        let reads_much = is_rough || self.roll(6) == 0;
        sizes::set_usage(&mut main, sizes::MAIN_START_TOKENS, if reads_much { 16_000 } else { 5_000 });
        self.files.push((format!("{}.jsonl", self.folder), main.text()));
    }

    fn work(&mut self, script: &mut Script, tools: &[&str], steps: u64) {
        for _ in 0..steps {
            let tool = tools[self.roll(tools.len() as u64) as usize];
            script.now += 2 * SECOND + self.roll(7000) as i64;
            let call = script.call(tool, self.input(tool));
            script.now += if tool == "Bash" { self.roll(9000) } else { self.roll(300) } as i64;
            if self.roll(40) == 0 {
                script.error(&call, if tool == "Bash" { "Exit code 1" } else { "File does not exist." })
            } else {
                script.result(&call, "(output)");
            }
        }
    }

    fn input(&mut self, tool: &str) -> Value {
        let number = self.roll(500);
        if tool == "Bash" {
            json!({"command": format!("npm test -- case-{number}")})
        } else {
            json!({"file_path": format!("src/part-{number}.ts")})
        }
    }

    /// A command that keeps failing, then a slow one.
    fn struggle(&mut self, script: &mut Script) {
        for _ in 0..3 {
            script.now += 3 * SECOND;
            let call = script.call("Bash", json!({"command": "npm run build"}));
            script.now += 6 * SECOND;
            script.error(&call, "Exit code 2\nCannot find module './totals'");
        }
        script.retry();
        let call = script.call("Bash", json!({"command": "npm ci"}));
        script.now += 48 * SECOND;
        script.result(&call, "added 812 packages");
    }

    fn delegate(&mut self, parent: &mut Script, agent: &'a SampleAgent, must_fail: bool) {
        let task = agent
            .tasks
            .get(self.roll(agent.tasks.len() as u64) as usize)
            .map_or("Help with the change", |task| task);
        parent.now += 3 * SECOND;
        let (call, id) = (parent.call_agent(&agent.name, task), format!("a{}", parent.fresh_id()));
        if let (Some(skill), Some(record)) = (&agent.started_by, parent.records.last_mut()) {
            record["attributionSkill"] = json!(skill);
        }
        let mut subagent = parent.subagent(&id);
        parent.launched(&call, &id);
        subagent.model = match agent.model.as_deref() {
            _ if agent.tuned_days_ago.is_some_and(|days| subagent.now < self.now - days * DAY) => {
                subagent.model
            }
            Some("haiku") => "claude-haiku-4-5".into(),
            Some("sonnet") => "claude-sonnet-5-6".into(),
            _ => subagent.model,
        };
        subagent.prompt(task);
        // An agent never uses its last tool.
        let granted = agent
            .tools
            .as_deref()
            .unwrap_or("Read, Grep, Bash, Edit, Write")
            .split(", ")
            .filter(|tool| !tool.starts_with("Agent"));
        let tools: Vec<&str> = granted.collect();
        if self.now - subagent.now < 3 * DAY {
            sizes::add_opening(&mut subagent, &self.home, agent.tools.as_ref().map(|_| &tools[..]));
        }
        let steps = 2 + self.roll(9);
        self.work(&mut subagent, &tools[..(tools.len() - 1).max(1)], steps);
        if let Some(program) = agent.lacks_program.as_ref().filter(|_| self.now - subagent.now < 8 * DAY) {
            let call = subagent.call("Bash", json!({"command": format!("{program} -c 'select 1'")}));
            subagent.error(&call, &format!("Exit code 127\nbash: line 1: {program}: command not found"));
        }
        if let Some(helper) = self.agents.iter().find(|other| Some(&other.name) == agent.calls.as_ref()) {
            self.delegate(&mut subagent, helper, false);
        }
        let status = if must_fail || agent.fails_one_in > 0 && self.roll(agent.fails_one_in) == 0 {
            subagent.api_error();
            "failed"
        } else if self.roll(45) == 0 {
            subagent.interrupt();
            "killed"
        } else {
            subagent.say("Here is what I found.");
            "completed"
        };
        sizes::set_usage(&mut subagent, sizes::AGENT_START_TOKENS, 6_000);
        parent.now = subagent.now + 20;
        parent.notify(&call, &id, status);
        let stem = format!("{}/subagents/agent-{id}", self.folder);
        self.files.extend([
            (format!("{stem}.jsonl"), subagent.text()),
            (format!("{stem}.meta.json"), compose::meta(&agent.name, Some(&call))),
        ]);
    }
}
