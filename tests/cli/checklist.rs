//! `prune --apply` at a terminal.

use std::process::Stdio;

use crate::agents::{agent_at, idle_home, verdicts};
use crate::common::{DATA, assert_mentions, session_with};
use crate::support::{BINARY, Home};
use crate::terminal::Terminal;

const KEYS: &str = "q quit";
const DOWN: &str = "\x1b[B";

fn open_checklist(home: &Home, args: &[&str]) -> Terminal {
    let mut command = home.command(BINARY);
    command.args(["prune", "--apply"]).args(args).env("EDITOR", "echo Edited. >>").env("NO_COLOR", "1");
    Terminal::start(command, Some(Stdio::piped()))
}

#[test]
fn enter_applies_what_is_ticked_and_one_undo_takes_back_the_keeps_too() {
    let home = idle_home(&["a", "b", "c", "d", "e"]);
    home.ok(&["index"]);
    let mut terminal = open_checklist(&home, &[]);
    assert_mentions(
        &terminal.answer(KEYS, DOWN),
        &["5 of 5 ticked", "otherwise: never used", "> [x] a  Does a work.", "agents/a.md"],
    );
    terminal.answer(KEYS, "k");
    terminal.answer("go back", "Mine\n");
    assert_mentions(&terminal.answer(KEYS, DOWN), &["[k] b  keep: Mine"]);
    terminal.answer(KEYS, "o");
    assert_mentions(&terminal.answer(KEYS, DOWN), &["[ ] c", "since you edited it"]);
    terminal.answer(KEYS, " ");
    assert_eq!(verdicts(&home).len(), 5, "something changed before Enter");
    assert_mentions(&terminal.answer(KEYS, "\r"), &["2 of 5 ticked"]);
    let told = terminal.finish();
    assert_mentions(&told, &["kept b", "archived a", "archived e", "Archived 2 agents."]);
    assert!(told.ends_with("agentctl restore --last\n"), "{told}");
    assert_eq!(verdicts(&home), ["b kept", "c remove", "d remove"]);
    assert!(!home.read(&format!("{DATA}/journal.toml")).contains("Mine"));
    assert!(!home.read(".claude/agents/INDEX.md").contains("Does a work"));

    home.ok(&["restore", "--last"]);
    assert_eq!(verdicts(&home), ["a remove", "b remove", "c remove", "d remove", "e remove"]);
}

#[test]
fn an_item_that_only_its_name_holds_is_offered_unticked_unless_something_needs_it() {
    let home = idle_home(&["idle", "named", "wanted"]);
    home.write(".claude/CLAUDE.md", "Ask the wanted agent.");
    let mut main = home.session("s", crate::support::clock::HOUR);
    main.prompt("Is the named agent any good, or the wanted agent?");
    home.save(&main);
    let mut terminal = open_checklist(&home, &[]);
    assert_mentions(&terminal.answer(KEYS, "a"), &["1 of 2 ticked", "[ ] named", "a prompt named it"]);
    terminal.answer(KEYS, "\r");
    assert_mentions(&terminal.finish(), &["archived idle", "archived named; its verdict was hold"]);
}

#[test]
fn quitting_or_ticking_nothing_changes_nothing() {
    for keys in [&["q"][..], &["n", "\r"]] {
        let home = idle_home(&["a", "b"]);
        let mut terminal = open_checklist(&home, &[]);
        keys.iter().for_each(|key| drop(terminal.answer(KEYS, key)));
        assert!(terminal.finish().starts_with("Archived 0 agents."));
        assert_eq!(verdicts(&home), ["a remove", "b remove"]);
    }
}

#[test]
fn what_is_used_or_kept_while_the_list_is_open_stays() {
    for names in [&[][..], &["a", "b", "c"]] {
        let home = idle_home(&["a", "b", "c"]);
        let mut terminal = open_checklist(&home, names);
        terminal.answer(KEYS, "");
        home.ok(&["keep", "a", "--reason", "Mine"]);
        session_with(&home, "meanwhile", &["b"]);
        terminal.answer("", "\r");
        terminal.answer("was open: a, b.", "");
        assert!(terminal.finish().starts_with("archived c"));
    }
}

#[test]
fn fifty_agents_fit_one_screen_and_scroll() {
    let names: Vec<String> = (10..60).map(|number| format!("agent-{number}")).collect();
    let home = idle_home(&names.iter().map(String::as_str).collect::<Vec<_>>());
    let mut terminal = open_checklist(&home, &[]);
    let first = terminal.answer(KEYS, "\x1b[F");
    assert!(first.lines().count() < 24 && !first.contains("agent-59"), "{first}");
    assert_mentions(&terminal.answer(KEYS, "\r"), &["> [x] agent-59", "0 more below"]);
    assert_mentions(&terminal.finish(), &["Archived 50 agents."]);
}

#[test]
fn what_yes_would_leave_starts_unticked_and_is_counted_apart() {
    let home = crate::switches::lived_in();
    assert_mentions(&home.ok(&["prune", "--kind", "plugin"]), &["remove (1)", "optional (1)"]);
    assert_mentions(&home.ok(&["prune"]), &["archives 1 agent", "remove (1)", "idle (2)"]);
    let mut terminal = open_checklist(&home, &["--kind", "plugin"]);
    assert_mentions(&terminal.answer(KEYS, "a"), &["[x] idle@market", "it brings idle:nap", "[ ] kit:extra"]);
    terminal.answer(KEYS, "\r");
    assert_mentions(&terminal.finish(), &["Switched off 2"]);
}

#[test]
fn at_a_terminal_the_review_is_short() {
    let names: Vec<String> = (1..=40).map(|length| "a".repeat(length)).collect();
    let home = idle_home(&names.iter().map(String::as_str).collect::<Vec<_>>());
    for number in 0..11 {
        home.write(&format!(".claude/agents/typo{number}.md"), format!("---\nname: typo{number}\n---\n"));
    }
    let mut command = home.command(BINARY);
    command.arg("prune").env("NO_COLOR", "1");
    let mut terminal = Terminal::start(command, None);
    let screen = terminal.answer("with its evidence.", "");
    terminal.finish();
    assert!(screen.starts_with("`agentctl prune --apply` archives 40 agents"), "{screen}");
    assert!(screen.lines().count() < 40, "{screen}");
    assert_mentions(&screen, &[&names[39], "and 30 more"]);
    let piped = home.ok(&["prune"]);
    assert_eq!(piped.matches("never used").count(), 40);
    for text in [screen, piped] {
        assert_eq!(text.matches("add a").count(), 1, "{text}");
    }
}

#[test]
fn an_agent_that_is_left_keeps_those_that_it_may_call() {
    let home = idle_home(&["spare"]);
    agent_at(&home, ".claude/agents/callee.md", "callee", &format!("tools: {}\n", "Read, ".repeat(30)));
    agent_at(&home, ".claude/agents/lead.md", "the-large-lead", "tools: Agent(callee)\n");
    assert_mentions(&home.ok(&["prune"]), &["the-large-lead may call it, but is idle too"]);
    let mut terminal = open_checklist(&home, &[]);
    terminal.answer(KEYS, DOWN);
    assert_mentions(&terminal.answer(KEYS, " "), &["> [x] the-large-lead"]);
    assert_mentions(&terminal.answer(KEYS, "\r"), &["stays, since the-large-lead needs it"]);
    assert_mentions(&terminal.finish(), &["Archived 1 agent."]);
    assert_eq!(verdicts(&home), ["callee remove", "the-large-lead remove"]);
}

#[test]
fn a_reason_is_typed_inside_the_frame_and_can_be_abandoned() {
    let home = idle_home(&["a", "b"]);
    let mut terminal = open_checklist(&home, &[]);
    terminal.answer(KEYS, "k");
    for back in ["\x1b", "\x03"] {
        terminal.answer("go back", "x");
        terminal.answer("Why keep a? x_", back);
        assert_mentions(&terminal.answer(KEYS, "k"), &["> [x] a"]);
    }
    terminal.answer("go back", &format!("{}ends", "long ".repeat(20)));
    let shown = terminal.answer("ends_", "\x7f\r");
    let typed = shown.lines().last().unwrap();
    assert!(typed.starts_with("Why keep a? …") && typed.chars().count() < 80, "{typed}");
    assert_mentions(&terminal.answer(KEYS, "q"), &["long end_", "[k] a"]);
    terminal.answer("keeps were not saved", "");
    terminal.finish();
    assert_eq!(verdicts(&home), ["a remove", "b remove"]);
}

#[test]
fn an_undo_leaves_a_keep_that_was_written_anew_since() {
    let home = idle_home(&["a", "b"]);
    let mut terminal = open_checklist(&home, &[]);
    terminal.answer(KEYS, "kMine\r\r");
    terminal.answer("[k] a", "");
    terminal.finish();
    home.ok(&["keep", "a", "--reason", "For good"]);
    home.ok(&["restore", "--last"]);
    assert_eq!(verdicts(&home), ["a kept", "b remove"]);
}

#[test]
fn a_filter_narrows_the_keys_and_enter_applies_nothing_that_is_hidden() {
    let home = idle_home(&["go-lint", "go-test", "rust-lint"]);
    let mut terminal = open_checklist(&home, &[]);
    terminal.answer(KEYS, "/");
    for letter in ["g", "o", "z"] {
        terminal.answer("go back", letter);
    }
    assert_mentions(&terminal.answer("go back", "\x7f"), &["/goz_ 0 of 3 rows"]);
    assert_mentions(&terminal.answer("go back", "\r"), &["/go_ 2 of 3 rows"]);
    assert!(!terminal.answer(KEYS, "n").contains("rust-lint"));
    assert_mentions(&terminal.answer(KEYS, "\r"), &["1 of 3 ticked", "Enter show all"]);
    assert_mentions(&terminal.answer(KEYS, "\r"), &["[x] rust-lint", "Enter apply"]);
    assert_mentions(&terminal.finish(), &["archived rust-lint"]);
    assert_eq!(verdicts(&home), ["go-lint remove", "go-test remove"]);
}

#[test]
fn a_row_leaves_out_the_words_that_many_descriptions_open_with() {
    let home = idle_home(&["a", "b", "c"]);
    for (name, job) in [("a", "bake bread"), ("b", "brew tea"), ("c", "mend nets")] {
        let text = format!("---\nname: {name}\ndescription: Use this agent when you need to {job}.\n---\n");
        crate::agents::set_age(&home, &home.write(&format!(".claude/agents/{name}.md"), text), 100);
    }
    let mut terminal = open_checklist(&home, &[]);
    assert_mentions(&terminal.answer(KEYS, "q"), &["…bake bread.", "…mend nets."]);
    terminal.finish();
}
