//! `context`: what fills the context, and what that costs.

use crate::common::*;
use crate::extensions::items;
use crate::support::Home;
use crate::support::clock::{DAY, HOUR, MINUTE};
use crate::switches::lived_in;
use crate::traces::{bash, yesterday};

#[test]
fn it_opens_with_the_answer() {
    let home = Home::new();
    insta::assert_snapshot!(home.run(&["--demo", "context"]));
    assert_mentions(&home.run(&["--demo", "summary"]).stderr, &["agentctl context"]);
}

#[test]
fn on_the_first_day_it_ranks_by_size_and_names_what_is_broken() {
    let home = Home::new();
    assert_mentions(&home.ok(&["context"]), &["No agents, skills"]);
    for at in 0..7 {
        home.skill(
            &format!(".claude/skills/s{at}"),
            &format!("description: {}", "word ".repeat(220 + 10 * at)),
        );
    }
    home.write(
        ".claude/agents/big.md",
        format!("---\nname: big\ndescription: {}\n---\n", "word ".repeat(13_000)),
    );
    home.write(".claude/agents/bad.md", "---\nname: bad\n---\n");
    home.write(".claude.json", r#"{"mcpServers": {"db": {}}}"#);
    insta::assert_snapshot!(home.run(&["context"]));
}

#[test]
fn text_is_charged_to_each_transcript_that_carried_it_and_to_no_copy() {
    let home = Home::new();
    home.skill(".claude/skills/big", "description: Shorter by now.");
    // With its name and line break, 1,000 tokens: $0.00375 to write, and $0.0003 to read.
    let about = "x".repeat(4000 - "- big: \n".len());
    let mut old = home.session("old", 40 * DAY);
    old.offer_skills(&[("big", "Different then.")]);
    old.say("Outside the window.");
    home.save(&old);

    let mut main = home.session("main", HOUR);
    main.offer_skills(&[("big", &about)]);
    let (call, mut own) = launch(&mut main, "helper", "a1");
    own.offer_skills(&[("big", &about)]);
    own.say("Written again.");
    main.say("Read.");
    let mut copy = branch(&main, "copy", MINUTE);
    copy.say("Read once more.");
    home.save_agent(&own, "a1", "helper", Some(&call));
    home.save(&main);
    home.save(&copy);
    forget_transcripts_after_sync(&home);
    assert_eq!(
        items(&home, "name scope context_tokens carrying_usd"),
        ["big user 1000 0.0081", "helper unknown 0 0.0"]
    );
}

fn forget_transcripts_after_sync(home: &Home) {
    home.ok(&["sync"]);
    forget_transcripts(home);
}

#[test]
fn a_model_without_a_price_makes_the_cost_a_lower_bound() {
    let home = Home::new();
    let mut main = home.session("s", HOUR);
    main.model = "home-made".into();
    main.offer_server("claude.ai Mail", "Reads mail.", &["mcp__claude_ai_Mail__search".into()]);
    main.say("Hello.");
    home.save(&main);
    assert_eq!(home.json(&["context"])["is_lower_bound"], true);
    assert_eq!(items(&home, "name scope verdict context_tokens"), ["claude.ai Mail unknown null 15"]);
}

#[test]
fn a_use_in_another_project_does_not_make_an_item_used_in_this_one() {
    let home = lived_in();
    let idle_in =
        |project: &str| home.json(&["context", "--project", project])["idle_tokens"].as_u64().unwrap();
    let (shop, blog) = (idle_in("shop"), idle_in("blog"));
    yesterday(&home, |main| bash(main, "sh ~/.claude/skills/rare/run.sh"));
    assert!(idle_in("shop") < shop);
    assert_eq!(idle_in("blog"), blog);
}
