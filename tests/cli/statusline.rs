//! `statusline`.

use serde_json::Value;

use crate::common::{CONFIG, assert_mentions};
use crate::guard::{Scene, check};
use crate::install::SETTINGS;
use crate::support::Home;

fn line(scene: &Scene) -> String {
    scene.home.feed(&["statusline"], scene.event("", None)).exits(0).stdout
}

#[test]
fn it_follows_the_session_and_agrees_with_the_ledger() {
    let mut scene = Scene::new("", 1);
    assert_eq!(line(&scene), "1 subagent · $1.00\n");
    scene.work(1);
    scene.home.write(CONFIG, "[budget]\nrun_usd = 2\nsession_usd = 20\n");
    assert_eq!(line(&scene), "1 subagent · $2.00 of $20.00 · max $2.00 a run\n");
    scene.be_stopped();
    assert_eq!(line(&scene), "1 subagent · $4.00 of $20.00 · max $2.00 a run · 1 stopped\n");
    let figures = scene.home.feed(&["statusline", "--json"], scene.event("", None)).stdout;
    assert_eq!(
        serde_json::from_str::<Value>(&figures).unwrap()["cost_usd"],
        scene.home.synced()[0]["cost_usd"]
    );
}

#[test]
fn helpers_are_left_out_and_an_unpriced_model_makes_a_lower_bound() {
    let scene = Scene::new("", 1);
    for (id, prompt) in [("acompact-1", "Sum up"), ("a2", "Warmup"), ("a3", "Work")] {
        let mut own = scene.home.session("s1", 0).subagent(id);
        own.model = "mystery-1".into();
        own.prompt(prompt);
        own.say("Done.");
        scene.home.save_agent(&own, id, "scout", None);
    }
    assert_eq!(line(&scene), "2 subagents · $1.00+\n");
}

#[test]
fn it_never_fails() {
    let scene = Scene::new("run_usd = -1", 1);
    assert_eq!(line(&scene), "1 subagent · $1.00 · config.toml has an error\n");
    for input in ["", "{oops", "[]", "{}", r#"{"session_id": "../s1"}"#] {
        assert_eq!(scene.home.feed(&["statusline"], input).exits(0).stdout, "");
    }
    scene.home.run(&["statusline", "--nonsense"]).exits(0);
    assert_mentions(&scene.home.ok(&["--demo", "statusline"]), &["subagent", "$"]);
}

#[test]
fn install_adds_repairs_and_removes_only_ours() {
    let home = Home::new();
    let install = ["install", "--scheduler", "none", "--statusline"];
    for (before, is_free) in
        [("{}\n", true), (r#"{"statusLine": {"command": "agentctl statusline | cat"}}"#, false)]
    {
        home.write(SETTINGS, before);
        let ran = home.run(&install).exits(0);
        assert_eq!(ran.stderr.contains("your own status line stays"), !is_free);
        assert_eq!(check(&home, "status line").as_deref(), is_free.then_some("ok"));
        home.ok(&["uninstall", "--scheduler", "none"]);
        assert_eq!(home.read(SETTINGS), before);
    }
    home.write(SETTINGS, r#"{"statusLine": {"command": "/gone/agentctl statusline", "padding": 1}}"#);
    assert_eq!(check(&home, "status line").unwrap(), "warning");
    home.ok(&install[..3]);
    assert_mentions(&home.read(SETTINGS), &["/.claude/agentctl/bin/agentctl", "padding"]);
}
