//! A problem appears under the real client, and ends once its fix is applied.

use super::*;

#[test]
#[ignore = "needs Claude Code: set CLAUDE_BIN"]
fn a_denied_tool_is_a_problem_until_the_rule_that_the_fix_names_is_added() {
    let calls = ["toolu_a", "toolu_b", "toolu_c", "toolu_d", "toolu_e"];
    let write = Move::Call("toolu_write", "Write", json!({"file_path": "out/notes.md", "content": "Notes."}));
    let main = calls.iter().map(|call| delegate(call, "scribe", false)).collect();
    let mut client = Client::new(vec![("main", main), ("scribe", vec![write])]);
    let problems_after_five_runs = |client: &mut Client| {
        client.run(&["-p", &cue("main"), "--permission-mode", "default"]);
        client.home.json(&["show", "scribe"])["problems"].clone()
    };

    let problems = problems_after_five_runs(&mut client);
    assert_eq!(
        json!([problems[0]["kind"], problems[0]["subject"], problems[0]["runs"]]),
        json!(["denied", "Write", 5])
    );
    let rule = problems[0]["fix"].as_str().unwrap().split('`').nth(1).unwrap().replace("FOLDER", "out");
    assert!(!client.home.path("shop/out").exists());

    client.home.write(".claude/settings.json", json!({"permissions": {"allow": [rule]}}).to_string());
    assert_eq!(problems_after_five_runs(&mut client), json!([]));
    assert!(client.home.path("shop/out/notes.md").exists());
}
