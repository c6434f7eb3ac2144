//! `tune` makes an edit only where it is known to work. Otherwise the proposal stays, and says what to check.

use serde_json::{Value, json};

use crate::agents::{agent_at, plugins};
use crate::install::SETTINGS;
use crate::support::clock::{DAY, HOUR, MINUTE, Millis};
use crate::support::{BINARY, Home};
use crate::tune::{OPUS, SCOUT, apply, assert_says, calling, define, long_session, rows, runs, runs_in};

const VARIABLE: &str = "env.CLAUDE_CODE_SUBAGENT_MODEL";
const CACHE: &str = "promptCacheTtl";
const WINDOW: &str = "autoCompactWindow";
const EVERY_EDIT: [&str; 5] = [WINDOW, VARIABLE, "model", CACHE, "tools"];
const IN_PROJECT: &str = "shop/.claude/settings.json";

/// A history on `model` that calls for each of [`EVERY_EDIT`].
fn busy_on(model: &str) -> Home {
    let home = Home::new();
    std::fs::create_dir(home.path("shop")).unwrap();
    define(&home, "");
    runs(&home, "scout", model, 20, DAY, calling("Read"));
    runs(&home, "general-purpose", model, 10, DAY, |_| "completed");
    home.save(&long_session(&home, "long", model, 20_000));
    home
}

/// The proposals, when agentctl itself has these variables.
fn proposals_with(home: &Home, variables: &[(&str, &str)]) -> Vec<Value> {
    let mut command = home.command(BINARY);
    command.args(["tune", "--json"]).envs(variables.iter().copied());
    let found: Value = serde_json::from_str(&home.finish(command, "").exits(0).stdout).unwrap();
    found["proposals"].as_array().unwrap().clone()
}

fn proposal(home: &Home, key: &str) -> Value {
    let found = proposals_with(home, &[]).into_iter().find(|proposal| proposal["key"] == key);
    found.unwrap_or_else(|| panic!("no proposal for {key}"))
}

/// Asserts that every proposal is there with a saving, and that just those of `keys` have no edit and say why.
#[track_caller]
fn assert_held_back(proposals: &[Value], keys: &[&str], why: &str) {
    let mut all = Vec::new();
    let mut held_back = Vec::new();
    for proposal in proposals {
        let key = proposal["key"].as_str().unwrap();
        assert!(proposal["saving_usd"].as_f64().unwrap() > 0.0, "{proposal}");
        all.push(key);
        if proposal["path"].is_null() {
            assert_says(proposal["by_hand"].as_str().unwrap(), &[why]);
            held_back.push(key);
        }
    }
    all.sort();
    held_back.sort();
    assert_eq!((&all[..], &held_back[..]), (&EVERY_EDIT[..], keys), "{why}");
}

#[track_caller]
fn assert_holds_back(home: &Home, keys: &[&str], why: &str) {
    assert_held_back(&proposals_with(home, &[]), keys, why);
}

fn session_of_client(home: &Home, version: &str, ago: Millis) {
    let mut main = home.session(&format!("client-{version}"), ago);
    main.say("Hello.");
    for record in &mut main.records {
        record["version"] = version.into();
    }
    home.save(&main);
}

#[test]
fn the_client_is_the_newest_in_the_window_or_else_in_history() {
    let home = busy_on(OPUS);
    assert_holds_back(&home, &[], "");
    session_of_client(&home, "2.1.99", 50 * DAY);
    assert_holds_back(&home, &[VARIABLE, CACHE], "Claude Code 2.1.99");
    session_of_client(&home, "2.1.300", 60 * DAY);
    assert_holds_back(&home, &[], "");
    session_of_client(&home, "2.1.242", 2 * DAY);
    assert_holds_back(&home, &[VARIABLE], "upgrade to 2.1.251");

    home.write(SETTINGS, r#"{"env": {"CLAUDE_CODE_SUBAGENT_MODEL": "opus"}}"#);
    assert_holds_back(&home, &[VARIABLE, "model"], "Claude Code 2.1.242");
    session_of_client(&home, "2.1.251", 9 * DAY);
    assert_holds_back(&home, &[], "");
}

#[test]
fn any_other_key_on_the_subject_stops_the_edit() {
    let home = busy_on(OPUS);
    let models = [VARIABLE, "model"];
    for (file, settings, keys, name) in [
        (SETTINGS, json!({"availableModels": ["opus"]}), &models[..], "availableModels"),
        (SETTINGS, json!({"env": {"Some_Model_Router": "1"}}), &models, "Some_Model_Router"),
        (IN_PROJECT, json!({"compactionStyle": {}}), &[WINDOW], "`compactionStyle` in ~/shop/"),
        (IN_PROJECT, json!({"env": {"DISABLE_PROMPT_CACHING": 1}}), &[CACHE], "DISABLE_PROMPT_CACHING"),
        ("managed/managed-settings.json", json!({"promptCachingMode": "x"}), &[CACHE], "promptCachingMode"),
        (
            SETTINGS,
            json!({"modelSettings": {"opus": {WINDOW: 9e5}}}),
            &[WINDOW, VARIABLE, "model"],
            "modelSettings",
        ),
        (IN_PROJECT, json!({"permissions": []}), &[WINDOW, VARIABLE, "model", CACHE], "cannot be read"),
        // These have no say: the main conversation's model, our own keys, and a project without sessions.
        (SETTINGS, json!({"model": "opus", "env": {"ANTHROPIC_MODEL": "opus"}}), &[], ""),
        (SETTINGS, json!({CACHE: "5m", "subagentPromptCacheTtl": "1h", WINDOW: 500_000}), &[], ""),
        ("blog/.claude/settings.json", json!({"autoCompactEnabled": false}), &[], ""),
    ] {
        let path = home.write(file, settings.to_string());
        assert_holds_back(&home, keys, name);
        std::fs::remove_file(path).unwrap();
    }
}

#[test]
fn a_variable_of_the_shell_stops_the_edit_and_its_value_is_not_shown() {
    let home = busy_on(OPUS);
    for (name, keys) in [
        ("FORCE_PROMPT_CACHING_5M", &[CACHE][..]),
        ("DISABLE_AUTO_COMPACT", &[WINDOW]),
        ("CLAUDE_CODE_SUBAGENT_MODEL_FORCE", &[VARIABLE, "model"]),
        ("CLAUDE_CODE_SUBAGENT_MODEL", &[VARIABLE]),
        ("ANTHROPIC_MODEL", &[]),
        ("OLLAMA_MODELS", &[]),
    ] {
        let proposals = proposals_with(&home, &[(name, "hunter2")]);
        assert_held_back(&proposals, keys, &format!("`{name}` in your environment"));
        assert!(!json!(proposals).to_string().contains("hunter2"));
    }
}

#[test]
fn a_project_that_overrides_the_key_leaves_the_edit_to_the_others() {
    let home = busy_on(OPUS);
    let whole = proposal(&home, VARIABLE)["saving_usd"].clone();
    home.write(IN_PROJECT, json!({CACHE: "5m", "env": {"CLAUDE_CODE_SUBAGENT_MODEL": "opus"}}).to_string());
    assert_holds_back(&home, &[VARIABLE, CACHE], "in ~/shop/.claude/settings.json: change it there");
    assert_eq!(proposal(&home, VARIABLE)["saving_usd"], whole);
    apply(&home, "cache-ttl");
    assert!(!home.path(SETTINGS).exists());

    runs_in(&home, "blog", "general-purpose", OPUS, 3, HOUR, |_| "completed");
    assert_holds_back(&home, &[CACHE], "change it there");
    assert_eq!(proposal(&home, VARIABLE)["saving_usd"], 0.3);
}

#[test]
fn another_provider_is_known_by_the_settings_or_by_the_ids() {
    let all_but_tools = &EVERY_EDIT[..4];
    let home = busy_on(OPUS);
    for (name, value, keys) in [
        ("ANTHROPIC_BASE_URL", "https://llm.example", all_but_tools),
        ("CLAUDE_CODE_USE_FOUNDRY", "1", all_but_tools),
        ("CLAUDE_CODE_USE_A_NEW_CLOUD", "true", all_but_tools),
        ("CLAUDE_CODE_USE_BEDROCK", "0", &[]),
        ("ANTHROPIC_BASE_URL", "https://api.anthropic.com/", &[]),
    ] {
        home.write(IN_PROJECT, json!({"env": {name: value}}).to_string());
        assert_holds_back(&home, keys, name);
    }
    assert_holds_back(&busy_on("claude-opus-5-6@20260301"), all_but_tools, "Vertex");
    assert_holds_back(&busy_on("corp/claude-opus-5.6"), all_but_tools, "a gateway");

    // A cloud may show only in the ids of its messages.
    for (id, cloud) in [("\"msg_bdrk_", "Bedrock"), ("\"msg_vrtx_", "Vertex")] {
        let home = busy_on(OPUS);
        for path in glob::glob(&home.path(".claude/projects/**/*.jsonl").to_string_lossy()).unwrap() {
            let path = path.unwrap();
            std::fs::write(&path, std::fs::read_to_string(&path).unwrap().replace("\"msg_", id)).unwrap();
        }
        assert_holds_back(&home, all_but_tools, cloud);
    }
}

#[test]
fn history_can_show_each_thing_working_at_another_provider() {
    let opus = "eu.anthropic.claude-opus-5-6-v1:0";
    let home = busy_on(opus);
    // Sonnet at another provider proves nothing.
    runs(&home, "Plan", "claude-sonnet-4-5", 1, 3 * HOUR, |_| "completed");
    assert_holds_back(&home, &EVERY_EDIT[..4], "Bedrock");
    runs(&home, "Plan", "eu.anthropic.claude-sonnet-4-5-20250929-v1:0", 1, 2 * HOUR, |_| "completed");
    assert_holds_back(&home, &[WINDOW, CACHE], "Bedrock");

    let mut main = home.session("later", HOUR);
    (main.model, main.usage) = (opus.into(), [0, 0, 0, 3000]);
    main.say("Hello.");
    main.records.last_mut().unwrap()["message"]["usage"]["cache_creation"] =
        json!({"ephemeral_1h_input_tokens": 3000, "ephemeral_5m_input_tokens": 0});
    home.save(&main);
    assert_holds_back(&home, &[WINDOW], "does not show a compaction");
    for size in [90_000, 10_000] {
        main.usage = [size, 0, 0, 0];
        main.say("More.");
    }
    home.save(&main);
    assert_holds_back(&home, &[], "");
}

#[test]
fn sonnet_is_priced_as_the_model_that_it_means_for_the_user() {
    // The ten runs have 500,000 tokens of input, at $4 a million. On Sonnet 5.6 that is $2, and on 4.5 $3.
    let saving = |home: &Home| proposal(home, VARIABLE)["saving_usd"].clone();
    assert_eq!(saving(&busy_on("us.anthropic.claude-opus-5-6-v1:0")), 0.5);
    let home = busy_on(OPUS);
    assert_eq!(saving(&home), 1.0);
    home.write(SETTINGS, r#"{"env": {"ANTHROPIC_DEFAULT_SONNET_MODEL": "claude-sonnet-4-6"}}"#);
    assert_eq!(saving(&home), 0.5);

    home.write(SETTINGS, json!({"env": {"ANTHROPIC_DEFAULT_SONNET_MODEL": OPUS}}).to_string());
    assert_says(&home.ok(&["tune", "--only", "model"]), &["would have cost no less on opus-5-6"]);
    assert_eq!(home.json(&["cost"])["advice"], json!([]));

    home.write(SETTINGS, "{}");
    agent_at(&home, ".claude/agents/pinned.md", "pinned", "model: sonnet\n");
    runs(&home, "pinned", "claude-sonnet-4-6", 1, HOUR, |_| "completed");
    assert_eq!(saving(&home), 0.5);
    assert_says(proposal(&home, VARIABLE)["assumes"].as_str().unwrap(), &["at the prices of sonnet-4-6"]);
}

#[test]
fn runs_must_fit_the_new_models_window() {
    let large_run = |home: &Home, agent: &str, tokens: u64| {
        runs(home, agent, OPUS, 1, HOUR + tokens as Millis, move |own| {
            own.say("A start.");
            own.usage = [tokens, 0, 0, 0];
            "completed"
        });
    };
    let home = busy_on(OPUS);
    large_run(&home, "general-purpose", 250_000);
    assert_holds_back(&home, &[], "");
    home.write(SETTINGS, r#"{"env": {"CLAUDE_CODE_USE_BEDROCK": "1"}}"#);
    assert_says(proposal(&home, VARIABLE)["by_hand"].as_str().unwrap(), &["250k tokens", "only 167k"]);
    home.write(SETTINGS, "{}");
    session_of_client(&home, "2.1.260", DAY);
    assert_holds_back(&home, &[VARIABLE], "only 167k");

    // The variable would move this agent too.
    let home = busy_on(OPUS);
    large_run(&home, "scout", 500_000);
    assert_holds_back(&home, &[VARIABLE, "model"], "reached 500k tokens");
}

#[test]
fn the_start_up_must_leave_room_in_the_new_compaction_window() {
    let home = busy_on(OPUS);
    let starts_at = |id: &str, tokens: u64| {
        let mut main = home.session(id, HOUR);
        main.usage = [0, 0, tokens, 0];
        main.say("Hello.");
        home.save(&main);
    };
    starts_at("roomy", 107_000);
    runs(&home, "fork", "claude-haiku-4-5", 1, HOUR, |own| {
        own.usage = [0, 0, 160_000, 0];
        "completed"
    });
    assert_holds_back(&home, &[], "");
    starts_at("crowded", 108_000);
    assert_holds_back(&home, &[WINDOW], "started at 108k tokens");
}

#[test]
fn a_sessions_own_agent_gets_no_edit() {
    let home = busy_on(OPUS);
    let original = home.read(SCOUT);
    home.write(IN_PROJECT, r#"{"agent": "scout"}"#);
    assert_holds_back(&home, &["model", "tools"], "a session's own agent");

    home.write(IN_PROJECT, "{}");
    let mut main = home.session("long-ago", 90 * DAY);
    main.records.push(json!({"type": "agent-setting", "agentSetting": "scout"}));
    main.say("Done.");
    home.save(&main);
    assert_holds_back(&home, &["model", "tools"], "a session's own agent");
    apply(&home, "model,tools");
    assert_eq!(home.read(SCOUT), original);
}

#[test]
fn a_list_of_tools_never_gets_a_server_that_a_uuid_names() {
    let home = busy_on(OPUS);
    runs(&home, "scout", OPUS, 1, 2 * HOUR, calling("mcp__notes__add"));
    assert_holds_back(&home, &[], "");
    runs(&home, "scout", OPUS, 1, HOUR, calling("mcp__7c1d90aa-02be-4f6e-b3d5-41e8a7f0c9d2__add"));
    assert_holds_back(&home, &["tools"], "named by a UUID");
}

#[test]
fn a_proposal_names_all_that_its_edit_moves() {
    let home = busy_on(OPUS);
    plugins(&home, &["kit"]);
    agent_at(&home, "plugins/kit/agents/free.md", "free", "");
    agent_at(&home, "plugins/kit/agents/pinned.md", "pinned", "model: opus\nexperimental:\n  cacheTtl: 5m\n");
    let says = |key: &str, words: &str| assert_says(proposal(&home, key)["risk"].as_str().unwrap(), &[words]);
    assert_eq!(proposal(&home, VARIABLE)["also_affects"], json!(["kit:free", "scout"]));
    says(VARIABLE, "teams");
    says(CACHE, "subscription");

    runs(&home, "Explore", OPUS, 9, 5 * HOUR, |own| {
        own.usage = [0, 0, 0, 100_000];
        own.say("One moment.");
        own.now += 10 * MINUTE;
        "completed"
    });
    assert_eq!(proposal(&home, "subagentPromptCacheTtl")["also_affects"], json!(["kit:pinned"]));
    assert!(rows(&home, "proposals", "key by_hand").contains(&"subagentPromptCacheTtl null".into()));
}
