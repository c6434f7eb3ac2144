//! Which of its tools an agent can do without. In doubt, a tool stays.

use std::collections::{BTreeSet, HashSet};

use super::profile::grants;
use crate::inventory::agent_file::AgentSpec;
use crate::inventory::agents::BUILT_IN;
use crate::inventory::lint::tool_name;
use crate::model::listing::tool_prefix;
use crate::model::startup::{Opening, StartupPart};
use crate::model::{Id, Kind};

/// The runs that an agent must have had since its file last changed, before a tool counts as spare.
pub const FEWEST_RUNS: usize = 20;
/// Only an agent that lists them has them. Others search with Bash.
const SEARCH_TOOLS: [&str; 2] = ["Grep", "Glob"];

pub struct ToolEvidence<'a> {
    pub agent: &'a AgentSpec,
    /// Its file but for its lists of tools, and the skills that it preloads.
    pub prompt: &'a str,
    /// What any run called or tried.
    pub called: &'a BTreeSet<String>,
    /// The first request of its latest run that recorded its tools.
    pub opening: Option<&'a Opening>,
    /// Every agent, skill and server that the prompt might name.
    pub others: &'a [&'a Id],
}

/// The entries for `tools`. `None` where nothing can go, or too little is known.
pub fn to_keep(evidence: &ToolEvidence<'_>) -> Option<Vec<String>> {
    let words = Words::new(evidence.prompt);
    let needed = needed(evidence, &words);
    let had = match &evidence.agent.tools {
        Some(entries) => entries.clone(),
        None => all_granted(evidence, &needed)?,
    };
    let is_needed = |entry: &String| {
        let name = tool_name(entry);
        let is_of_needed_server =
            name.starts_with("mcp__") && needed.iter().any(|server| grants(server, name));
        is_of_needed_server || words.name_tool(name) || needed.iter().any(|tool| grants(entry, tool))
    };
    let kept: Vec<&String> = had.iter().filter(|entry| is_needed(entry)).collect();

    // Some tools are of no use without another, which then stays too. A deferred tool is loaded with
    // ToolSearch, a file must be read before it is edited, and without Grep or Glob an agent searches with Bash.
    let is_deferred = |tool: &String| {
        // Such a tool is sent as a line with its name alone.
        let bytes = evidence.opening.and_then(|opening| opening.tools.get(tool));
        bytes.is_some_and(|bytes| *bytes <= tool.len() + 1)
    };
    let must_load = kept.iter().any(|tool| tool.starts_with("mcp__") || is_deferred(tool));
    let must_read = kept.iter().any(|entry| ["Edit", "Write", "NotebookEdit"].contains(&tool_name(entry)));
    let searches_by_shell = |tool: &str| {
        (words.name_tool(tool) || needed.contains(tool)) && !had.iter().any(|entry| entry == tool)
    };
    let must_search = SEARCH_TOOLS.into_iter().any(searches_by_shell);
    let is_a_way_in = |entry: &String| match tool_name(entry) {
        "ToolSearch" => must_load,
        "Read" => must_read,
        "Bash" => must_search,
        _ => false,
    };
    let kept: Vec<String> =
        had.iter().filter(|entry| kept.contains(entry) || is_a_way_in(entry)).cloned().collect();
    (!kept.is_empty() && kept.len() < had.len()).then_some(kept)
}

/// The words of a prompt, whole and split at `-` and `_`.
struct Words<'a> {
    as_written: HashSet<&'a str>,
    lower_case: HashSet<String>,
}

impl<'a> Words<'a> {
    fn new(prompt: &'a str) -> Self {
        let mut as_written = HashSet::new();
        for word in prompt.split(|c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '-') {
            as_written.insert(word.trim_matches(['_', '-']));
            as_written.extend(word.split("--").map(|part| part.trim_matches('_')));
            as_written.extend(word.split(['_', '-']));
        }
        as_written.remove("");
        Self { lower_case: as_written.iter().map(|word| word.to_ascii_lowercase()).collect(), as_written }
    }

    fn have(&self, word: &str) -> bool {
        self.lower_case.contains(&word.to_ascii_lowercase())
    }

    /// An MCP tool is also named by its server, or by the rest of its name.
    fn name_tool(&self, tool: &str) -> bool {
        if let Some(rest) = tool.strip_prefix("mcp__") {
            let mut parts = rest.split("__").filter(|part| *part != "*");
            let (server, own) = (parts.next().unwrap_or_default(), parts.next());
            // The tools of a whole server are not known, so any word that looks like one may be.
            let looks_like_a_tool = |word: &&str| word.contains('_') && !word.contains(char::is_uppercase);
            return self.have(server)
                || own.map_or_else(|| self.as_written.iter().any(looks_like_a_tool), |own| self.have(own));
        }
        match tool {
            "Agent" | "Task" => self.as_written.contains("Agent") || self.as_written.contains("Task"),
            // These are ordinary words too, so they count only with their capital.
            "Read" | "Write" | "Edit" | "Workflow" | "Monitor" => self.as_written.contains(tool),
            _ => self.have(tool),
        }
    }
}

/// Tools, and whole servers, that were called or that the prompt leads to.
fn needed(evidence: &ToolEvidence<'_>, words: &Words<'_>) -> BTreeSet<String> {
    let mut needed = evidence.called.clone();
    needed.extend(
        words.as_written.iter().filter(|word| word.starts_with("mcp__")).map(|word| word.to_string()),
    );
    let says = |any: &[&str]| any.iter().any(|word| words.have(word));
    if says(&["subagent", "subagents", "sub-agent", "sub-agents", "delegate"])
        || BUILT_IN.iter().any(|name| words.as_written.contains(name))
    {
        needed.insert("Agent".into());
    }
    // A slash command needs the Skill tool even if no file has its name, since some come with Claude Code.
    let is_command = |word: &str| {
        let name = word.trim_matches(['`', '"', '\'', '(', ')', '.', ',', '*']).strip_prefix('/');
        name.is_some_and(|name| !name.is_empty() && !name.contains(['/', '.']))
    };
    if says(&["skill", "skills"]) || evidence.prompt.split_whitespace().any(is_command) {
        needed.insert("Skill".into());
    }
    // An agent with a memory keeps it in files.
    if evidence.agent.keys.iter().any(|(key, _)| key == "memory") {
        needed.extend(["Read", "Write", "Edit"].map(String::from));
    }
    for id in evidence.others.iter().filter(|id| id.kind != Kind::Agent || id.name != evidence.agent.name) {
        let name = id.name.rsplit(':').next().unwrap_or_default();
        // The words hold only ASCII, so any other name is looked for in the text itself.
        if words.have(name) || !name.is_ascii() && evidence.prompt.contains(name) {
            needed.insert(match id.kind {
                Kind::Agent => "Agent".into(),
                Kind::Mcp => tool_prefix(&id.name).trim_end_matches("__").into(),
                _ => "Skill".into(),
            });
        }
    }
    needed
}

/// For an agent with no list: what it was sent, and whatever else it has reached.
fn all_granted(evidence: &ToolEvidence<'_>, needed: &BTreeSet<String>) -> Option<Vec<String>> {
    // The tools of a server that the agent's own file defines are not known, so a list might leave them out.
    if evidence.agent.keys.iter().any(|(key, _)| key == "mcpServers") {
        return None;
    }
    let mut all: BTreeSet<String> = evidence.opening?.tools.keys().cloned().collect();
    for tool in needed.iter().filter(|tool| tool.starts_with("mcp__") || evidence.called.contains(*tool)) {
        // A list that names Grep or Glob would add them, where it had none.
        if !SEARCH_TOOLS.contains(&tool.as_str()) && !all.iter().any(|entry| grants(entry, tool)) {
            all.insert(tool.clone());
        }
    }
    all.retain(|tool| !evidence.agent.disallowed_tools.contains(tool));
    Some(all.into_iter().collect())
}

/// What each request would be shorter by, in bytes. A listing goes with the tool that it is for.
pub fn bytes_saved(opening: &Opening, kept: &[String]) -> usize {
    let has = |tool: &str| kept.iter().any(|entry| grants(entry, tool));
    let part = |part: StartupPart| opening.parts.get(&part).copied().unwrap_or(0);
    let staying: usize = opening.tools.iter().filter(|(tool, _)| has(tool)).map(|(_, bytes)| bytes).sum();
    let mut saved = part(StartupPart::Tools).saturating_sub(staying);
    for (is_kept, listing) in [
        (has("Skill"), StartupPart::Skills),
        (has("Agent"), StartupPart::Agents),
        (kept.iter().any(|entry| entry.starts_with("mcp__")), StartupPart::Mcp),
    ] {
        saved += if is_kept { 0 } else { part(listing) };
    }
    saved
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::inventory::agent_file::split_tools;

    fn kept(tools: Option<&str>, called: &str, prompt: &str) -> String {
        let agent = AgentSpec { name: "self".into(), tools: tools.map(split_tools), ..AgentSpec::default() };
        let sizes = [
            ("Agent", 900),
            ("Bash", 900),
            ("Read", 900),
            ("Skill", 900),
            ("ToolSearch", 900),
            ("WebFetch", 9),
        ];
        let opening = Opening {
            tools: sizes.map(|(name, bytes)| (name.to_owned(), bytes)).into(),
            ..Opening::default()
        };
        let others = [
            Id::new(Kind::Agent, "self"),
            Id::new(Kind::Agent, "critic"),
            Id::new(Kind::Skill, "kit:deploy"),
            Id::new(Kind::Mcp, "notes"),
        ];
        let called = split_tools(called).into_iter().collect();
        let evidence = ToolEvidence {
            agent: &agent,
            prompt,
            called: &called,
            opening: Some(&opening),
            others: &others.each_ref(),
        };
        to_keep(&evidence).unwrap_or_default().join(" ")
    }

    #[test]
    fn a_list_only_shrinks_and_keeps_its_own_spelling() {
        let list = Some("Read, Bash(git:*), Edit, Agent(critic), mcp__notes__add, mcp__db, WebFetch");
        assert_eq!(kept(list, "Bash Write", "You are self."), "Bash(git:*)");
        assert_eq!(kept(list, "Edit mcp__db__query", "Use WebFetch."), "Read Edit mcp__db WebFetch");
        assert_eq!(
            kept(list, "Read", "Ask the critic, and save it in Notes."),
            "Read Agent(critic) mcp__notes__add"
        );
        assert_eq!(
            kept(list, "Read", "Use bash--never _WebFetch_ or __Edit__."),
            "Read Bash(git:*) Edit WebFetch"
        );
        assert_eq!(kept(list, "Read", "File it with create_issue."), "Read mcp__db");
        assert_eq!(kept(Some("Read, Bash"), "Read Bash", ""), "");
        assert_eq!(kept(list, "", ""), "");
    }

    #[test]
    fn without_a_list_the_way_to_each_kept_tool_stays() {
        assert_eq!(kept(None, "Read Grep", ""), "Bash Read");
        assert_eq!(kept(None, "Read", "Use the Task tool, then /security-review."), "Agent Read Skill");
        assert_eq!(kept(None, "Task", "Run /deploy."), "Agent Skill");
        assert_eq!(kept(None, "Read", "Fall back on WebFetch."), "Read ToolSearch WebFetch");
        assert_eq!(
            kept(None, "mcp__db__query", "See the notes server."),
            "ToolSearch mcp__db__query mcp__notes"
        );
    }
}
