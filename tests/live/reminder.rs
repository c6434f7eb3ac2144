//! The reminder reaches the user, and never the model.

use super::*;

#[test]
#[ignore = "needs Claude Code: set CLAUDE_BIN"]
fn the_reminder_is_not_spent_by_a_script_and_is_never_sent_to_the_model() {
    let mut client = Client::new(vec![("main", vec![read("toolu_1", "notes.md")])]);
    client.home.write(".claude/agents/unloadable-marker.md", "---\nname: unloadable-marker\n---\n");
    // The hook has the real clock, and would not tell news of the tests' usual date.
    client.home.now = clock::from_system(SystemTime::now());
    client.home.ok(&["install", "--scheduler", "none", "--remind"]);
    let events = ["--output-format", "stream-json", "--verbose"];
    let scripted = client.run(&[&["-p", "Hello."][..], &events].concat());
    assert!(!scripted.contains("unloadable-marker"), "{scripted}");

    // The test has no terminal, so from here on the hook is told that the session has one.
    let settings = client.home.read(".claude/settings.json");
    let mut settings: serde_json::Value = serde_json::from_str(&settings).unwrap();
    let command = &mut settings["hooks"]["SessionStart"][0]["hooks"][0]["command"];
    *command = format!("CLAUDE_CODE_ENTRYPOINT=cli {}", command.as_str().unwrap()).into();
    client.home.write(".claude/settings.json", settings.to_string());
    let first = client.run(&[&["-p", &cue("main"), "--session-id", SESSION][..], &events].concat());
    assert!(first.contains("cannot load 1 file: unloadable-marker"), "{first}");

    // A resumed session sends all that its transcript holds for the model.
    let second = client.run(&[&["-p", "Go on.", "--resume", SESSION][..], &events].concat());
    assert!(!second.contains("unloadable-marker"), "{second}");
    assert!(client.model.was_sent("Notes.") && client.model.was_sent("Go on."));
    for words in ["unloadable-marker", "agentctl status", "systemMessage"] {
        assert!(!client.model.was_sent(words), "the model was sent {words:?}");
    }
    let parts = client.home.json(&["context"])["startup"]["parts"].clone();
    let of_hooks = parts.as_array().unwrap().iter().find(|part| part["name"] == "hooks");
    assert!(of_hooks.is_none_or(|part| part["tokens"] == 0), "{parts}");
}
