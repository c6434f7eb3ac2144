//! What can be wrong with an agent that loads.

use std::sync::LazyLock;

use super::{Level, tool_name};
use crate::inventory::agent_file::{AgentSpec, Flaw};
use crate::inventory::agents::BUILT_IN;
use crate::inventory::descriptions;
use crate::sys::text::{cut, one_line, some_of};

const LONG_DESCRIPTION: usize = 1500;

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct Known {
    tools: Vec<String>,
    optional_tools: Vec<String>,
    retired_tools: Vec<String>,
    keys: Vec<String>,
    keys_ignored_in_plugins: Vec<String>,
    model_aliases: Vec<String>,
    model_prefixes: Vec<String>,
}

static KNOWN: LazyLock<Known> =
    LazyLock::new(|| toml::from_str(include_str!("known.toml")).expect("a shipped file"));

pub fn flaws(agent: &AgentSpec, is_model: &dyn Fn(&str) -> bool) -> Vec<(Level, Flaw)> {
    let warnings = [description_cut(agent), description_long(agent), unknown_model(agent, is_model)];
    let mut found: Vec<_> = warnings.into_iter().flatten().map(|flaw| (Level::Warning, flaw)).collect();
    found.extend(tools(agent));
    let notes = [description_vague(agent), shadows_built_in(agent), unknown_keys(agent)];
    found.extend(notes.into_iter().flatten().map(|flaw| (Level::Note, flaw)));
    found
}

fn description_cut(agent: &AgentSpec) -> Option<Flaw> {
    let (mark, lost) = agent.cut.as_ref()?;
    let message = format!("`{mark}` cuts the text short, losing \"{}\"", cut(&one_line(lost), 40));
    let fix = if *mark == "#" {
        "put the description in quotes"
    } else {
        "remove the `---`; quotes do not protect it"
    };
    Some(Flaw::new("description-cut", agent.line_of("description"), message, fix))
}

fn description_long(agent: &AgentSpec) -> Option<Flaw> {
    let length = agent.description.chars().count();
    let message = format!(
        "the description has {length} characters, about {} tokens in every session",
        agent.context_tokens()
    );
    let fix = "say only when to use it, and move the rest to the body";
    (length > LONG_DESCRIPTION)
        .then(|| Flaw::new("description-long", agent.line_of("description"), message, fix))
}

fn tools(agent: &AgentSpec) -> Option<(Level, Flaw)> {
    let tools = agent.tools.as_ref()?;
    let has = |list: &[String], entry: &str| list.iter().any(|tool| tool == tool_name(entry));
    let is_tool = |entry: &str| entry.starts_with("mcp__") || is_built_in_tool(tool_name(entry));
    let unknown: Vec<&String> = tools.iter().filter(|entry| !is_tool(entry)).collect();
    let line = agent.line_of("tools");
    if unknown.len() == tools.len() {
        let message = if tools.is_empty() {
            "an empty `tools` grants none, so it can do nothing".into()
        } else {
            format!("none of its tools exists ({}), so it can do nothing", some_of(unknown, 4))
        };
        let fix = "name tools as Claude Code does (Read, Grep, Bash, mcp__server__tool), or drop `tools`";
        return Some((Level::Warning, Flaw::new("no-real-tool", line, message, fix)));
    }
    let are_retired = unknown.iter().all(|entry| has(&KNOWN.retired_tools, entry));
    let fix = if are_retired { "remove them; Claude Code no longer has them" } else { "check the spelling" };
    let message = format!("not known as tools: {}", some_of(&unknown, 4));
    (!unknown.is_empty()).then(|| (Level::Note, Flaw::new("unknown-tool", line, message, fix)))
}

/// Whether today's Claude Code has a tool of this name, on some platform or with some setting.
pub fn is_built_in_tool(name: &str) -> bool {
    KNOWN.tools.iter().chain(&KNOWN.optional_tools).any(|tool| tool == name)
}

/// Why it has no usable tools, if so.
pub fn lack_of_tools(agent: &AgentSpec) -> Option<Flaw> {
    tools(agent).map(|(_, flaw)| flaw).filter(|flaw| flaw.rule == "no-real-tool")
}

fn description_vague(agent: &AgentSpec) -> Option<Flaw> {
    let message = "the description says too little to choose it by";
    let line = agent.line_of("description");
    (!agent.description.is_empty() && descriptions::says_nothing(&agent.description))
        .then(|| Flaw::new("description-vague", line, message, "say what it does, and when to use it"))
}

fn unknown_model(agent: &AgentSpec, is_model: &dyn Fn(&str) -> bool) -> Option<Flaw> {
    let model = agent.model.as_ref()?;
    let plain = model.trim().to_ascii_lowercase().replace("[1m]", "");
    if KNOWN.model_aliases.contains(&plain)
        || KNOWN.model_prefixes.iter().any(|prefix| plain.starts_with(prefix))
        || is_model(model)
    {
        return None;
    }
    let fix = "use inherit, opus, sonnet, haiku or a full model id";
    Some(Flaw::new("unknown-model", agent.line_of("model"), format!("`{model}` is not a known model"), fix))
}

fn shadows_built_in(agent: &AgentSpec) -> Option<Flaw> {
    let name = BUILT_IN.iter().find(|name| **name == agent.name)?;
    let message = format!("it replaces the built-in `{name}`");
    Some(Flaw::new("shadows-built-in", agent.line_of("name"), message, "rename it, unless that is meant"))
}

fn unknown_keys(agent: &AgentSpec) -> Option<Flaw> {
    let keys: Vec<_> =
        agent.keys.iter().map(|(key, _)| key).filter(|key| !KNOWN.keys.contains(key)).collect();
    let message = format!("not known as keys: {}", some_of(&keys, 4));
    let fix = "check the spelling; Claude Code ignores keys that it does not know";
    Some(Flaw::new("unknown-key", agent.line_of(keys.first()?), message, fix))
}

pub fn ignored_in_plugin(agent: &AgentSpec) -> Option<Flaw> {
    let keys: Vec<_> = agent
        .keys
        .iter()
        .map(|(key, _)| key)
        .filter(|key| KNOWN.keys_ignored_in_plugins.contains(key))
        .collect();
    let message = format!("a plugin's agent cannot set {}", some_of(&keys, 4));
    Some(Flaw::new("ignored-in-plugin", agent.line_of(keys.first()?), message, "remove the key"))
}
