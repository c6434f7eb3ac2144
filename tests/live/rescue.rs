//! An agent that is cut off goes on from where it was, by the command that `rescue` prints.

use std::time::Instant;

use super::*;

#[test]
#[ignore = "needs Claude Code: set CLAUDE_BIN"]
fn the_printed_command_continues_an_agent_whose_client_was_killed() {
    let mut client = Client::new(vec![
        ("main", vec![delegate("toolu_digger", "digger", true)]),
        ("digger", vec![read("toolu_1", "notes.md"), Move::Hang]),
    ]);
    let mut command = client.command(&client.program);
    command.args(["-p", &cue("main"), "--session-id", SESSION]);
    let mut process = command.stdin(std::process::Stdio::null()).spawn().unwrap();
    let began = Instant::now();
    // The client writes its transcripts a little after it sends a request.
    let mut has_worked = false;
    while !has_worked && began.elapsed() < GIVE_UP {
        std::thread::sleep(Duration::from_millis(200));
        client.home.now = clock::from_system(SystemTime::now());
        has_worked =
            client.model.was_sent("Notes.") && client.home.run(&["log", "--json"]).stdout.contains("Read");
    }
    std::thread::sleep(Duration::from_secs(1));
    let while_alive = client.home.run(&["rescue"]).stdout;
    process.kill().unwrap();
    process.wait().unwrap();
    assert!(has_worked && while_alive.contains("no run to rescue"), "{while_alive}");

    let run = client.home.json(&["rescue"])["runs"][0].clone();
    assert_eq!((&run["agent"], &run["cause"]), (&json!("digger"), &json!("session-ended")));
    let agent = run["agent_id"].as_str().unwrap();
    let printed = run["command"].as_str().unwrap();
    assert!(printed.contains(agent), "{printed}");

    // A new model, so that what it is sent can only have come from the disk.
    let message = json!({"to": agent, "summary": "Go on", "message": "Go on."});
    client.model = Model::start(vec![("main", vec![Move::Once("toolu_wake", "SendMessage", message)])]);
    std::fs::create_dir_all(client.home.path("bin")).unwrap();
    std::os::unix::fs::symlink(&client.program, client.home.path("bin/claude")).unwrap();
    let mut shell = client.command("sh");
    shell.args(["-c", &format!("{printed} -p")]).current_dir(&client.home.root);
    assert_cmd::Command::from_std(shell).timeout(GIVE_UP).assert().success();
    client.home.now = clock::from_system(SystemTime::now());

    assert!(client.model.was_sent("Notes."), "the agent did not go on from its earlier work");
    let runs: Vec<Value> =
        client.home.synced().iter().map(|run| json!([run["via"], run["failed"]])).collect();
    assert_eq!(runs, [json!(["tool", true]), json!(["resume", false])]);
    assert_eq!(client.home.json(&["rescue"])["runs"], json!([]));
}
