//! Each of `tune`'s four edits changes what the real client does.

use super::*;

/// A history that calls for every kind of proposal.
fn write_history(home: &Home) {
    let file = std::fs::File::options().write(true).open(home.path(".claude/agents/scout.md")).unwrap();
    file.set_modified(SystemTime::UNIX_EPOCH).unwrap();
    let mut main = home.session("earlier", 2 * clock::DAY);
    main.model = "claude-opus-5-6".into();
    for run in 0..25 {
        let (agent, id) =
            (if run < 20 { "scout" } else { "general-purpose" }, format!("a{}", main.fresh_id()));
        let call = main.call_agent(agent, "Look");
        let mut own = main.subagent(&id);
        own.prompt("Look");
        own.usage = [0, 0, 0, 20_000];
        let read = own.call("Read", json!({}));
        own.snapshot(1000, &[("Read", 2000), ("Bash", 8000)]);
        own.result(&read, "Notes.");
        own.now += 10 * clock::MINUTE;
        own.say("Done.");
        main.now = own.now;
        main.finished(&call, &id);
        main.usage = [0, 0, 350_000, 0];
        main.say("Next.");
        home.save_agent(&own, &id, agent, Some(&call));
    }
    home.save(&main);
}

#[test]
#[ignore = "needs Claude Code: set CLAUDE_BIN"]
fn every_kind_of_edit_changes_what_the_client_does() {
    let input = json!({"subagent_type": "general-purpose", "description": "Help", "prompt": cue("builtin"), "run_in_background": false});
    let main = vec![delegate("toolu_scout", "scout", false), Move::Call("toolu_builtin", "Agent", input)];
    let reads = vec![read("toolu_1", "notes.md"), read("toolu_2", "notes.md"), read("toolu_3", "notes.md")];
    let mut client =
        Client::new(vec![("main", main), ("scout", vec![]), ("builtin", vec![]), ("long", reads)]);
    client.home.write(".claude/agents/scout.md", "---\nname: scout\ndescription: Looks.\n---\nLook.\n");
    write_history(&client.home);
    let then = client.home.now;

    let observe = |client: &mut Client, session: &str| {
        client.model.set_context_tokens(0);
        client.run(&["-p", &cue("main")]);
        let (scout, builtin) = (client.model.last_request("scout"), client.model.last_request("builtin"));
        client.model.set_context_tokens(175_000);
        client.run(&["-p", &cue("long"), "--session-id", session]);
        let folders = std::fs::read_dir(client.home.path(".claude/projects")).unwrap();
        let long = folders.filter_map(|folder| {
            std::fs::read_to_string(folder.unwrap().path().join(format!("{session}.jsonl"))).ok()
        });
        json!({
            "own agent on sonnet": scout["model"].to_string().contains("sonnet"),
            "built-in agent on sonnet": builtin["model"].to_string().contains("sonnet"),
            "one tool": scout["tools"].as_array().unwrap().len() == 1,
            "an hour's cache": scout.to_string().contains(r#""ttl":"1h""#),
            "compacted": long.collect::<String>().contains("compact_boundary"),
        })
    };
    let before = observe(&mut client, SESSION);
    assert!(before.as_object().unwrap().values().all(|has| has == false), "{before}");
    client.home.now = then;
    client.home.ok(&["tune", "--apply", "--yes", "--only", "model,tools,cache-ttl,compact-earlier"]);
    let after = observe(&mut client, &SESSION.replace("0001", "0002"));
    assert!(after.as_object().unwrap().values().all(|has| has == true), "{after}");
}
