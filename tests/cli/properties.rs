//! The same records give the same ledger, however they arrive.

use std::fs;
use std::path::{Path, PathBuf};

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;

use crate::common::*;
use crate::support::Home;
use crate::support::clock::{HOUR, MINUTE};

const AGENT: &str = "a0123456789abcdef";

/// Files with their whole content, taken off the disk, and the ledger that they give in one read.
struct World {
    home: Home,
    files: Vec<(PathBuf, Vec<u8>)>,
    ledger: Vec<String>,
}

impl World {
    /// An `--agent` session with a nested run, a resume, an early result, a 1.x run and a branch.
    fn new() -> Self {
        let home = Home::new();
        let mut main = home.session("s1", HOUR);
        main.records.push(json!({"type": "agent-setting", "agentSetting": "lead"}));
        let (call, mut own) = launch(&mut main, "計画", AGENT);
        home.delegate(&mut own, "nested");
        own.say("Planned.");
        main.now = own.now;
        main.notify(&call, AGENT, "completed");
        let mut copy = branch(&main, "s2", MINUTE);
        home.delegate(&mut copy, "branched");

        let again = wake(&mut main, AGENT);
        own.now = main.now;
        own.api_error();
        main.notify(&again, AGENT, "failed");
        let early = main.call_agent("barred", "Work");
        main.error(&early, "Permission to use Agent has been denied.");
        let count = main.records.len();
        main.records.swap(count - 2, count - 1);
        let inline = main.call_agent("inline", "Dig");
        let mut chain = main.subagent("chain");
        chain.prompt("Dig");
        chain.say("Dug.");
        main.records.extend(chain.records);
        main.now += MINUTE * 5;
        main.result(&inline, "Dug.");

        home.save_agent(&own, AGENT, "計画", Some(&call));
        home.save(&main);
        home.save(&copy);
        assert_eq!(home.synced().len(), 8);
        let (files, ledger) = (files_under(&home.path(PROJECTS)), sorted_ledger(&home));
        forget_transcripts(&home);
        [DATABASE, LEDGER].iter().for_each(|file| fs::remove_file(home.path(file)).unwrap());
        Self { home, files, ledger }
    }

    /// Runs the hook of either session, a sync, or nothing.
    fn read(&self, reader: u8) {
        match reader {
            1 | 2 => self.home.hook(&self.home.path(&format!("{PROJECTS}/shop/s{reader}.jsonl")), "Stop"),
            3 => drop(self.home.ok(&["sync"])),
            _ => {}
        }
    }

    fn synced(&self) -> Vec<String> {
        self.home.ok(&["sync"]);
        sorted_ledger(&self.home)
    }
}

fn files_under(path: &Path) -> Vec<(PathBuf, Vec<u8>)> {
    let Ok(entries) = fs::read_dir(path) else { return vec![(path.into(), fs::read(path).unwrap())] };
    let mut files: Vec<_> = entries.flatten().flat_map(|entry| files_under(&entry.path())).collect();
    files.sort();
    files
}

fn grow(path: &Path, bytes: &[u8]) {
    let written = fs::metadata(path).map_or(0, |meta| meta.len() as usize);
    append(path, bytes.get(written..).unwrap_or_default());
}

fn config() -> Config {
    let rng_seed = RngSeed::Fixed(7);
    Config { cases: 12, max_shrink_iters: 50, rng_seed, failure_persistence: None, ..Config::default() }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn files_may_be_cut_at_any_byte(cuts in vec(any::<Index>(), 8), reader in 1..4u8) {
        let world = World::new();
        for ((path, bytes), cut) in world.files.iter().zip(cuts) {
            grow(path, &bytes[..cut.index(bytes.len() + 1)]);
        }
        world.read(reader);
        world.files.iter().for_each(|(path, bytes)| grow(path, bytes));
        prop_assert_eq!(world.synced(), world.ledger);
    }

    #[test]
    fn files_may_grow_in_any_order(steps in vec((any::<Index>(), any::<Index>(), 0..4u8), 6..16)) {
        let world = World::new();
        for (file, cut, reader) in steps {
            let (path, bytes) = file.get(&world.files);
            grow(path, &bytes[..cut.index(bytes.len() * 3 / 2).min(bytes.len())]);
            world.read(reader);
            let mut keys = columns(&world.home.ledger(), "tool_use_id");
            keys.sort();
            prop_assert!(keys.windows(2).all(|pair| pair[0] != pair[1]), "doubled: {keys:?}");
        }
        world.files.iter().for_each(|(path, bytes)| grow(path, bytes));
        prop_assert_eq!(world.synced(), world.ledger);
    }

    #[test]
    fn records_may_be_read_twice(repeats in vec((any::<Index>(), 0..4u8), 1..4)) {
        let world = World::new();
        world.files.iter().for_each(|(path, bytes)| grow(path, bytes));
        for (file, reader) in repeats {
            world.read(reader);
            let (path, bytes) = file.get(&world.files);
            let is_transcript = bytes.ends_with(b"\n");
            fs::write(path, bytes.repeat(1 + usize::from(is_transcript))).unwrap();
        }
        prop_assert_eq!(world.synced(), world.ledger);
    }
}
