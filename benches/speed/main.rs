//! Times the whole program, as ratios within one run. See docs/performance.md.
//!
//! `cargo bench -- [corpus|hook|agents|history|report|lists|setup|year|guard|statusline]…` runs some parts. `BENCH_MB` sizes the corpus,
//! and `CCUSAGE_BIN` names a peer to compare with.

mod corpus;
mod lists;
mod live;
mod setup;
#[path = "../../tests/support/mod.rs"]
mod support;
mod year;

/// Where the transcript writer looks for the clock.
mod sys {
    pub use crate::support::clock;
}

use std::io::Write;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use support::clock::HOUR;
use support::compose::Script;
use support::{BINARY, Home, hook_event};

fn main() {
    let wanted: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let parts: [(&str, fn()); 10] = [
        ("corpus", whole_corpus),
        ("hook", hook),
        ("agents", many_agents),
        ("history", long_history),
        ("report", report),
        ("lists", lists::review_and_log),
        ("setup", setup::large_setup),
        ("year", year::heavy_year),
        ("guard", live::guard),
        ("statusline", live::status_line),
    ];
    for (name, part) in
        parts.iter().filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|word| word == name))
    {
        println!("{name}");
        part();
    }
}

fn start(mut command: Command, stdin: &str) -> Child {
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(stdin.as_bytes()).unwrap();
    child
}

fn with_args(home: &Home, program: &str, args: &[&str]) -> Command {
    let mut command = home.command(program);
    command.args(args).env("CLAUDE_CONFIG_DIR", home.path(".claude"));
    command
}

/// Milliseconds from start to exit.
fn time(home: &Home, program: &str, args: &[&str], stdin: &str) -> f64 {
    let (command, began) = (with_args(home, program, args), Instant::now());
    assert!(start(command, stdin).wait().unwrap().success(), "{program} {args:?} failed");
    began.elapsed().as_secs_f64() * 1000.0
}

fn median(runs: usize, sample: impl FnMut() -> f64) -> f64 {
    let mut samples: Vec<f64> = std::iter::repeat_with(sample).take(runs).collect();
    samples.sort_by(f64::total_cmp);
    samples[runs / 2]
}

/// The most memory that a run held, where Linux tells.
fn peak_memory(home: &Home, args: &[&str]) -> String {
    let (mut child, mut peak) = (start(with_args(home, BINARY, args), ""), None);
    while child.try_wait().unwrap().is_none() {
        let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
        peak =
            peak.max(status.lines().find_map(|line| {
                line.strip_prefix("VmHWM:")?.trim_end_matches("kB").trim().parse::<u64>().ok()
            }));
        std::thread::sleep(Duration::from_millis(1));
    }
    peak.map_or("unknown".into(), |kilobytes| format!("{} MB", kilobytes * 1024 / 1_000_000))
}

fn forget(home: &Home) {
    std::fs::remove_dir_all(home.path(".claude/agentctl")).unwrap();
}

fn whole_corpus() {
    let (home, mut written) = (Home::new(), 0);
    let megabytes: u64 = std::env::var("BENCH_MB").map_or(540, |size| size.parse().unwrap());
    let cases: [(&str, &[&str], bool); 7] = [
        ("first summary", &["summary", "all"], true),
        ("later summary", &["summary", "all"], false),
        ("first cost", &["cost", "all"], true),
        ("later cost", &["cost", "all"], false),
        ("later tune", &["tune", "--since", "all"], false),
        ("later status", &["status"], false),
        ("first sessions", &["sessions", "--since", "all"], true),
    ];
    let mut at_one_time = Vec::new();
    for (scale, runs) in [(1, 5), (10, 3)] {
        corpus::grow(&home, &mut written, scale * megabytes * 1_000_000);
        forget(&home);
        println!("  {} MB; the first sync holds {}", written / 1_000_000, peak_memory(&home, &["sync"]));
        let counting = median(runs, || {
            time(&home, "sh", &["-c", "find .claude/projects -name '*.jsonl' -exec wc -l {} +"], "")
        });
        let peer = std::env::var("CCUSAGE_BIN").ok().filter(|_| scale == 1);
        let peer = peer
            .map(|peer| median(runs, || time(&home, &peer, &["claude", "daily", "--offline", "--json"], "")));
        for (at, (label, args, is_first)) in cases.into_iter().enumerate() {
            let took = median(runs, || {
                is_first.then(|| forget(&home));
                time(&home, BINARY, args, "")
            });
            let against_peer =
                peer.map_or(String::new(), |peer| format!(", {:.1} times ccusage's speed", peer / took));
            let growth = at_one_time.get(at).map_or(String::new(), |before| {
                format!(", {:.1} times as long as on a tenth", took / before)
            });
            println!(
                "    {label}: {took:.0} ms, {:.2} times as long as wc -l{against_peer}{growth}",
                took / counting
            );
            at_one_time.push(took);
        }
    }
}

/// The hook's time after one more turn, in which `extra` happens too.
fn hook_after_turn(home: &Home, main: &mut Script, extra: fn(&Home, &mut Script)) -> f64 {
    let event = hook_event(&home.path(&format!(".claude/projects/shop/{}.jsonl", main.session)), "Stop");
    median(21, || {
        extra(home, main);
        corpus::turn(main, 2);
        corpus::flush(home, main);
        time(home, BINARY, &["hook"], &event)
    })
}

fn one_agent(home: &Home, main: &mut Script) {
    home.delegate(main, "reviewer");
}

fn hook() {
    let home = Home::new();
    let mut main = home.session("long", 20 * HOUR);
    let [small, large] = [1_000_000, 100_000_000].map(|size| {
        while corpus::flush(&home, &mut main) < size {
            corpus::turn(&mut main, 40);
        }
        hook_after_turn(&home, &mut main, |_, _| ())
    });
    println!("  {small:.1} ms at a 1 MB transcript, {:.2} times that at 100 MB", large / small);
    if with_args(&home, "python3", &["-V"]).output().is_ok() {
        let python = median(21, || time(&home, "python3", &["-I", "-c", "import json"], ""));
        println!("  {:.2} times as long as starting Python", large / python);
    }
}

fn many_agents() {
    let [few, many] = [10, 1000].map(|count| {
        let home = Home::new();
        let mut main = home.session("busy", 20 * HOUR);
        (0..count).for_each(|_| one_agent(&home, &mut main));
        [hook_after_turn(&home, &mut main, |_, _| ()), hook_after_turn(&home, &mut main, one_agent)]
    });
    for (at, label) in ["a plain turn", "a turn with a new agent"].into_iter().enumerate() {
        println!(
            "  hook after {label}: {:.1} ms with 1,000 subagents, {:.1} times as long as with 10",
            many[at],
            many[at] / few[at]
        );
    }
}

fn long_history() {
    let [short, long] = [10_000, 1_000_000].map(|count| {
        let home = Home::new();
        corpus::ledger(&home, count);
        let restoring = time(&home, BINARY, &["sync"], "");
        let hook = hook_after_turn(&home, &mut home.session("new", 20 * HOUR), one_agent);
        let [week, all] =
            ["7d", "all"].map(|window| median(5, || time(&home, BINARY, &["summary", window], "")));
        // A new name for the machine changes the lines that the hook wrote.
        home.write(".claude/agentctl/config.toml", "origin = \"renamed\"\n");
        [hook, week, all, time(&home, BINARY, &["sync"], ""), restoring]
    });
    for (at, label) in ["hook", "summary 7d", "summary all", "rewriting the ledger", "restoring the database"]
        .into_iter()
        .enumerate()
    {
        println!(
            "  {label}: {:.0} ms on 1,000,000 invocations, {:.1} times as long as on 10,000",
            long[at],
            long[at] / short[at]
        );
    }
}

fn report() {
    let [(tenth, _), (whole, memory)] = [10_000, 100_000].map(|events| {
        let home = Home::new();
        let mut main = home.session("huge", 200 * HOUR);
        // A turn of 16 steps is 50 events.
        for _ in 0..events / 50 {
            corpus::turn(&mut main, 16);
            corpus::flush(&home, &mut main);
        }
        (median(3, || time(&home, BINARY, &["report", "huge"], "")), peak_memory(&home, &["report", "huge"]))
    });
    println!("  100,000 events: {whole:.0} ms and {memory}, {:.1} times as long as 10,000", whole / tenth);
}
