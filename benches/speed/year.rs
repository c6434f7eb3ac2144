//! A heavy user's year: 5,000 sessions with 50,000 runs in 100 projects, and 300 agents and 500 skills whose listing
//! changes every week. An answer about the last weeks should cost what those weeks cost.

use serde_json::json;

use crate::support::clock::{DAY, HOUR};
use crate::support::compose::Script;
use crate::support::{BINARY, Home};
use crate::{median, peak_memory, time};

const SESSIONS_A_DAY: i64 = 14;
const RUNS_A_SESSION: usize = 10;
const PROJECTS: usize = 100;

fn lived_in(days: i64) -> Home {
    let home = Home::new();
    let agents: Vec<String> = (0..300).map(|at| format!("agent-{at}")).collect();
    let skills: Vec<String> = (0..500).map(|at| format!("skill-{at}")).collect();
    for agent in &agents {
        home.define(agent);
    }
    for skill in &skills {
        home.skill(&format!(".claude/skills/{skill}"), "description: Does one job well.");
    }
    for project in 0..PROJECTS {
        home.write(&format!("code/p{project}/.git/HEAD"), "");
        let text = format!("---\nname: local-{project}\ndescription: Knows this project.\n---\n");
        home.write(&format!("code/p{project}/.claude/agents/local-{project}.md"), text);
    }
    for number in 0..days * SESSIONS_A_DAY {
        let (day, project) = (number / SESSIONS_A_DAY, number as usize * 37 % PROJECTS);
        let began = home.now - day * DAY - (1 + number % SESSIONS_A_DAY) * HOUR;
        let mut main = Script::new(
            &format!("s{number}"),
            &home.path(&format!("code/p{project}")).to_string_lossy(),
            began,
        );
        main.prompt("Go.");
        let (week, local) = (day as usize / 7, format!("local-{project}"));
        main.offer(
            &agents[week..]
                .iter()
                .chain([&local])
                .map(|name| (name.as_str(), "An agent."))
                .collect::<Vec<_>>(),
        );
        main.offer_skills(&skills[week..].iter().map(|name| (name.as_str(), "A skill.")).collect::<Vec<_>>());
        for run in 0..RUNS_A_SESSION {
            run_agent(&home, &mut main, &agents[120 + (number as usize * 7 + run * 31) % 180]);
        }
        home.save(&main);
    }
    home.ok(&["daily"]);
    std::fs::remove_dir_all(home.path(".claude/projects")).unwrap();
    home
}

fn run_agent(home: &Home, main: &mut Script, agent: &str) {
    let (call, id) = (main.call_agent(agent, "Look into it"), format!("a{}", main.fresh_id()));
    let mut own = main.subagent(&id);
    own.prompt("Look into it");
    for step in 0..9 {
        own.usage = [10, 100, 20_000 + 900 * step, 900];
        let read = own.call("Read", json!({"file_path": format!("part-{step}.md")}));
        own.result(&read, "Notes.");
    }
    own.say("Found it.");
    main.now = own.now;
    main.finished(&call, &id);
    home.save_agent(&own, &id, agent, Some(&call));
}

pub fn heavy_year() {
    let [two_months, year] = [60, 365].map(lived_in);
    let megabytes = std::fs::metadata(year.path(".claude/agentctl/history.db")).unwrap().len() / 1_000_000;
    println!("  history.db has {megabytes} MB");
    for command in ["status", "daily", "dashboard", "context", "prune", "tune"] {
        let [short, long] = [&two_months, &year].map(|home| median(3, || time(home, BINARY, &[command], "")));
        let memory = peak_memory(&year, &[command]);
        println!(
            "  {command}: {long:.0} ms and {memory} with a year, {:.1} times as long as with two months",
            long / short
        );
    }
}
