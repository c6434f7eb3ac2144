//! Each problem in words, with a fix that is particular to this user's settings.

use serde_json::Value;

use super::AgentProblem;
use crate::config::Env;
use crate::config::project::FolderAccess;
use crate::config::settings::{Settings, SettingsFile};
use crate::inventory::Definition;
use crate::inventory::lint::{is_built_in_tool, tool_name};
use crate::model::invocation::Via;
use crate::model::problem::{ProblemKind, Refuser};
use crate::sys::text::{counted, cut, short_id, some_of};
use crate::tune::profile::grants;

const LONGEST_COMMAND: usize = 100;
/// The verbs that PowerShell's commands start with, as in `Get-ChildItem`.
const POWERSHELL_VERBS: [&str; 20] = [
    "Add",
    "Convert",
    "ConvertFrom",
    "ConvertTo",
    "Copy",
    "ForEach",
    "Format",
    "Get",
    "Invoke",
    "Measure",
    "Move",
    "New",
    "Out",
    "Remove",
    "Select",
    "Set",
    "Sort",
    "Test",
    "Where",
    "Write",
];

/// Such as "Bash was denied in 27 runs", with no full stop.
pub fn summary(problem: &AgentProblem) -> String {
    let subject = problem.subject.as_deref().unwrap_or_default();
    let what = match problem.kind {
        ProblemKind::Denied => format!("{subject} was denied"),
        ProblemKind::BlockedByHook => format!("a hook blocked {subject}"),
        ProblemKind::MissingProgram => format!("the program {subject} was not found"),
        ProblemKind::UnknownTool => format!("it called {subject}, which it does not have,"),
        ProblemKind::Timeout => format!("{subject} timed out"),
        ProblemKind::OtherModel => format!("it ran on {subject}, not on its file's model,"),
        ProblemKind::TurnLimit => "it reached its turn limit".into(),
        ProblemKind::TokenLimit => "a reply reached the token limit".into(),
        ProblemKind::NoAnswer => "it gave no answer".into(),
        ProblemKind::ContextFull => "its context was full".into(),
        ProblemKind::Budget => "the budget guard stopped it".into(),
    };
    format!("{what} in {}", counted(problem.runs, "run"))
}

/// What to do about it. `definition` is the agent's file, where it has one.
pub fn fix(problem: &AgentProblem, definition: Option<&Definition>, env: Env<'_>) -> String {
    let subject = problem.subject.as_deref().unwrap_or_default();
    // An agent without a file of the user's can be told only through CLAUDE.md.
    let own_file = definition.filter(|definition| definition.source.plugin.is_none());
    let instructions = own_file.map_or("CLAUDE.md".into(), |file| env.places.shorten(file.path()));
    let report = env.places.command(&format!("report {}", short_id(&problem.last.session_id)));
    match problem.kind {
        ProblemKind::Denied => denial(problem, &instructions, &report, env),
        ProblemKind::BlockedByHook => {
            let hook = match &problem.refused_by {
                Some(Refuser::Hook(command)) => format!("The hook `{}`", cut(command, LONGEST_COMMAND)),
                _ => format!("A PreToolUse hook for {subject}, which the transcript does not name,"),
            };
            format!("{hook} refuses the call. Change that hook, or say in {instructions} what it demands.")
        }
        ProblemKind::MissingProgram if is_powershell(subject) => format!(
            "{subject} is a PowerShell command, and the shell that ran it is not PowerShell. Say in CLAUDE.md that \
             the Bash tool takes POSIX commands."
        ),
        ProblemKind::MissingProgram => {
            format!("Install {subject}, or say in CLAUDE.md what to use in its place.")
        }
        ProblemKind::UnknownTool => unknown_tool(problem, own_file, &instructions, env),
        ProblemKind::Timeout if subject == "Bash" => format!(
            "Say in {instructions} to run long commands in the background, or raise BASH_DEFAULT_TIMEOUT_MS under \
             `env` in your settings."
        ),
        ProblemKind::Timeout => format!("Say in {instructions} to ask less of {subject} in one call."),
        ProblemKind::OtherModel => other_model(problem, definition, env),
        ProblemKind::TurnLimit => match own_file {
            Some(_) => format!("Raise `maxTurns` in {instructions}, or give it smaller tasks."),
            None => "Give it smaller tasks.".into(),
        },
        ProblemKind::TokenLimit => {
            format!("Say in {instructions} to write long results to a file, in parts.")
        }
        ProblemKind::NoAnswer => {
            format!("Say in {instructions} that it must end with a report of what it found.")
        }
        ProblemKind::ContextFull => {
            format!("Give it smaller tasks, and say in {instructions} to read large files in parts.")
        }
        ProblemKind::Budget => {
            format!(
                "Give it smaller tasks, or raise `[budget]` in {}.",
                env.places.shorten(env.places.config())
            )
        }
    }
}

fn denial(problem: &AgentProblem, instructions: &str, report: &str, env: Env<'_>) -> String {
    let tool = problem.subject.as_deref().unwrap_or_default();
    let allow = format!("add {} to `permissions.allow` in your settings", allow_rule(tool));
    match problem.refused_by {
        Some(Refuser::Rule) => {
            let rule = name_of_rule("deny", rules_about(tool, "deny", problem, env));
            format!("{rule} refused it. Narrow that rule, or say in {instructions} not to try.")
        }
        Some(Refuser::AskRule) => {
            let rule = name_of_rule("ask", rules_about(tool, "ask", problem, env));
            format!(
                "{rule} wants approval, and nobody could be asked. Narrow that rule, or say in {instructions} not to try."
            )
        }
        Some(Refuser::SafetyCheck) => format!(
            "Claude Code always asks before it touches that file, whatever your rules allow, and nobody could be asked. \
             Say in {instructions} to leave it alone; `{report}` shows the calls."
        ),
        Some(Refuser::NobodyToAsk) => {
            format!("No rule allows it, and nobody could be asked. If it should be allowed, {allow}.")
        }
        Some(Refuser::PlanMode) => format!(
            "It ran in plan mode, which allows no change. Take out any `permissionMode: plan`, or say in {instructions} \
             only to read."
        ),
        Some(Refuser::WorkingFolders) => format!(
            "It reached outside the session's folders. Add the folder to `permissions.additionalDirectories`, or say in \
             {instructions} to stay inside; `{report}` shows the calls."
        ),
        Some(Refuser::FormOfCommand) => format!(
            "Claude Code could not check the command against your rules, and nobody could be asked. Say in \
             {instructions} to run one plain command at a time, with no `cd` or `$(…)`; `{report}` shows the calls."
        ),
        Some(Refuser::AutoMode) => format!("Auto mode refused it. If it is safe, {allow}."),
        _ => format!(
            "The transcript does not say what refused it; `{report}` shows the calls. To allow them, {allow}."
        ),
    }
}

/// The narrow form of a rule for this tool, with a word in capitals for the user to fill in.
fn allow_rule(tool: &str) -> String {
    match tool {
        "Bash" | "PowerShell" => format!("a rule such as `{tool}(COMMAND:*)` for each command"),
        "Edit" | "Write" | "MultiEdit" | "NotebookEdit" => "a rule such as `Edit(FOLDER/**)`".into(),
        "Read" | "Grep" | "Glob" => "a rule such as `Read(FOLDER/**)`".into(),
        "WebFetch" => "a rule such as `WebFetch(domain:HOST)`".into(),
        _ => format!("`{tool}`"),
    }
}

fn settings_of_last_run(problem: &AgentProblem, env: Env<'_>) -> Settings {
    let global = Settings::global(env.places);
    let folder = problem.last.session_cwd.as_ref().or(problem.last.cwd.as_ref());
    match folder.filter(|_| env.reach == FolderAccess::Projects) {
        Some(folder) => global.in_folder(env.places, &env.places.expand(folder)),
        None => global,
    }
}

/// The rules of `list` that may have applied to a call, each with its place. No call's arguments are stored, so it
/// may be any of them.
fn rules_about(tool: &str, list: &str, problem: &AgentProblem, env: Env<'_>) -> Vec<String> {
    // A rule about files also holds for the other tools that read or write them.
    let others: &[&str] = match tool {
        "Bash" | "PowerShell" => &["Read", "Edit"],
        "Grep" | "Glob" => &["Read"],
        "Write" | "MultiEdit" | "NotebookEdit" => &["Edit"],
        _ => &[],
    };
    rules_where(list, |rule| grants(rule, tool) || others.contains(&tool_name(rule)), problem, env)
}

fn rules_where(
    list: &str,
    applies: impl Fn(&str) -> bool,
    problem: &AgentProblem,
    env: Env<'_>,
) -> Vec<String> {
    let settings = settings_of_last_run(problem, env);
    let mut found = Vec::new();
    for (rules, file) in settings.all(&["permissions", list]) {
        for rule in
            rules.as_array().into_iter().flatten().filter_map(Value::as_str).filter(|rule| applies(rule))
        {
            found.push(format!("`{}` ({})", env.config.redactor.mask_command(rule), place(rule, file, env)));
        }
    }
    found
}

fn name_of_rule(list: &str, candidates: Vec<String>) -> String {
    match &candidates[..] {
        [] => format!("One of your {list} rules"),
        [only] => format!("The {list} rule {only}"),
        _ => format!("One of the {list} rules {}", some_of(candidates, 3)),
    }
}

fn place(key: &str, file: &SettingsFile, env: Env<'_>) -> String {
    format!("{}:{}", env.places.shorten(&file.path), file.line_of(key))
}

fn is_powershell(program: &str) -> bool {
    program
        .split_once('-')
        .is_some_and(|(verb, noun)| POWERSHELL_VERBS.contains(&verb) && noun.starts_with(char::is_uppercase))
}

fn unknown_tool(
    problem: &AgentProblem,
    own_file: Option<&Definition>,
    instructions: &str,
    env: Env<'_>,
) -> String {
    let tool = problem.subject.as_deref().unwrap_or_default();
    let is_of_a_server = tool.starts_with("mcp__");
    let agent = own_file.and_then(Definition::agent);
    let key_in_file =
        |key: &str| format!("`{key}` in {instructions}:{}", agent.map_or(1, |agent| agent.line_of(key)));
    let is_listed = |tool: &str| {
        agent
            .and_then(|agent| agent.tools.as_ref())
            .is_none_or(|tools| tools.iter().any(|entry| grants(entry, tool)))
    };
    let denying = rules_where("deny", |rule| !rule.contains('(') && grants(rule, tool), problem, env);
    if !denying.is_empty() {
        format!(
            "{} takes it away. Remove that rule, or stop asking for {tool} in {instructions}.",
            name_of_rule("deny", denying)
        )
    } else if agent.is_some_and(|agent| agent.disallowed_tools.iter().any(|entry| grants(entry, tool))) {
        format!("Take {tool} out of {}, or stop asking for it.", key_in_file("disallowedTools"))
    } else if !is_of_a_server && !is_built_in_tool(tool) {
        format!(
            "Claude Code has no tool called {tool}. Stop asking for it in {instructions} and in its tasks."
        )
    } else if ["Grep", "Glob"].contains(&tool) && is_listed("Bash") {
        format!(
            "An agent with Bash gets no {tool}, even if its `tools` has it. Say in {instructions} to search with Bash."
        )
    } else if !is_listed(tool) {
        format!("Add {tool} to {}, or stop asking for it.", key_in_file("tools"))
    } else if is_of_a_server {
        format!(
            "Check with `claude mcp list` that its server starts, or stop asking for {tool} in {instructions}."
        )
    } else {
        format!(
            "Claude Code does not give this agent {tool}. Stop asking for it in {instructions} and in its tasks."
        )
    }
}

fn other_model(problem: &AgentProblem, definition: Option<&Definition>, env: Env<'_>) -> String {
    let run = &problem.last;
    match (&run.requested_model, &run.skill) {
        (Some(model), Some(skill)) => format!(
            "The call passed `model: {model}`, which beats the file, while the skill {skill} was in effect. Take the \
             model out of that skill."
        ),
        (Some(model), None) => format!(
            "The call passed `model: {model}`, which beats the file. Say in CLAUDE.md to call {} without a model.",
            run.subagent_type
        ),
        (None, Some(skill)) if run.via == Some(Via::Skill) => {
            format!(
                "The skill {skill} ran it, and a skill's `model` beats the file. Take it out of that skill."
            )
        }
        (None, _) => {
            let settings = settings_of_last_run(problem, env);
            let variables = settings.merged("env");
            let named = definition.and_then(Definition::agent).and_then(|agent| agent.model.as_deref());
            let alias = named.unwrap_or_default().split('[').next().unwrap_or_default();
            let meaning_of_alias = format!("ANTHROPIC_DEFAULT_{}_MODEL", alias.to_ascii_uppercase());
            let mut set = Vec::new();
            for (name, (_, file)) in variables {
                if name.contains("SUBAGENT_MODEL") || name == meaning_of_alias {
                    set.push(format!("{name} ({})", place(name, file, env)));
                }
            }
            if let Some((_, file)) = settings.get(&["availableModels"]) {
                set.push(format!("`availableModels` ({})", place("availableModels", file, env)));
            }
            if set.is_empty() {
                "No call chose that model, so a variable or a setting did. Look for CLAUDE_CODE_SUBAGENT_MODEL in your shell, and `availableModels` in settings.".into()
            } else {
                format!("No call chose that model, so your settings did. Check {}.", some_of(set, 3))
            }
        }
    }
}
