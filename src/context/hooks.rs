//! Hooks as the user knows them, by their script and plugin, with what each did over some time.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::path::Path;

use anyhow::Result;
use serde::Serialize;
use serde_json::Value;

use crate::inventory::Inventory;
use crate::inventory::plugins::Plugin;
use crate::model::startup::HookTotals;
use crate::output::table::{Column, table};
use crate::output::{View, units};
use crate::sys::clock::Millis;
use crate::sys::text::{counted, cut, last_part, one_line};
use crate::sys::{files, protected};
use crate::usage::UsageIndex;

const MOST_ROWS: usize = 3;
/// A hook that takes this long on average is felt.
const SLOW_MS: u64 = 500;
const PLUGIN_ROOT: &str = "CLAUDE_PLUGIN_ROOT";
/// These only set the scene for the program that does a hook's work.
const PREPARATIONS: [&str; 6] = ["cd", "export", "set", "source", ".", "["];
const SCRIPT_ENDINGS: [&str; 10] =
    [".sh", ".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".ps1", ".cmd", ".bat"];

#[derive(Serialize)]
pub struct TimedHook {
    #[serde(flatten)]
    pub totals: HookTotals,
    /// The name of its script, or else of its program.
    pub script: String,
    pub plugin: Option<String>,
    /// What it runs. A transcript has the hook's `statusMessage` in place of that, if there is one.
    #[serde(skip)]
    real_command: String,
}

/// The hooks of the sessions that are wanted, those that failed most first.
pub fn gather(
    index: &UsageIndex<'_>,
    time: RangeInclusive<Millis>,
    is_wanted: impl Fn(&str) -> bool,
) -> Result<Vec<TimedHook>> {
    let mut sums: BTreeMap<(String, String), HookTotals> = BTreeMap::new();
    for (_, hook) in index.store.hook_totals(time)?.into_iter().filter(|(session, _)| is_wanted(session)) {
        let none_yet =
            HookTotals { event: hook.event.clone(), command: hook.command.clone(), ..HookTotals::default() };
        let sum = sums.entry((hook.event, hook.command)).or_insert(none_yet);
        // A Stop hook's run and its failure are two records, and a session that exits may write only the failure.
        sum.runs += hook.runs.max(hook.failures + hook.timeouts);
        sum.failures += hook.failures;
        sum.timeouts += hook.timeouts;
        sum.total_ms += hook.total_ms;
        sum.exit_code = hook.exit_code.or(sum.exit_code);
    }
    let by_message = if sums.is_empty() { BTreeMap::new() } else { commands_by_message(index) };
    let mut hooks = Vec::new();
    for totals in sums.into_values() {
        let real_command = match by_message.get(&(totals.event.clone(), totals.command.clone())) {
            Some(commands) if commands.len() == 1 => commands.first().unwrap_or(&totals.command).clone(),
            _ => totals.command.clone(),
        };
        let plugin = plugin_of(&real_command, index.inventory);
        hooks.push(TimedHook { script: script_of(&real_command).into(), plugin, real_command, totals });
    }
    hooks.sort_by_key(|hook| Reverse((hook.totals.failures + hook.totals.timeouts, hook.totals.total_ms)));
    Ok(hooks)
}

/// The commands of today's hooks that have a `statusMessage`, by their event and that message. Both are masked, as
/// those in history are.
fn commands_by_message(index: &UsageIndex<'_>) -> BTreeMap<(String, String), BTreeSet<String>> {
    let (inventory, env) = (index.inventory, index.env);
    let global = &inventory.global_settings;
    let mut declared: Vec<Value> = global.files.iter().map(|file| file.value["hooks"].clone()).collect();
    for (folder, settings) in &inventory.project_settings {
        let own = settings.files.iter().filter(|file| file.path.starts_with(folder));
        declared.extend(own.map(|file| file.value["hooks"].clone()));
    }
    for plugin in inventory.plugins_on() {
        let file: Value = serde_json::from_str(&hooks_file_of(plugin)).unwrap_or_default();
        declared.push(file["hooks"].clone());
    }

    let mask = |text: &str| env.config.redactor.mask_command(text);
    let mut found: BTreeMap<_, BTreeSet<String>> = BTreeMap::new();
    for (event, groups) in declared.iter().filter_map(Value::as_object).flatten() {
        let groups = groups.as_array().into_iter().flatten();
        for hook in groups.filter_map(|group| group["hooks"].as_array()).flatten() {
            if let (Some(message), Some(command)) = (hook["statusMessage"].as_str(), hook["command"].as_str())
            {
                found.entry((event.clone(), mask(message))).or_default().insert(mask(command));
            }
        }
    }
    found
}

fn hooks_file_of(plugin: &Plugin) -> String {
    files::read_text(&plugin.folder.join("hooks/hooks.json")).ok().flatten().unwrap_or_default()
}

fn words(command: &str) -> impl Iterator<Item = &str> {
    command.split_whitespace().map(|word| word.trim_matches(['"', '\'', ';', '(', ')']))
}

fn script_of(command: &str) -> &str {
    let is_script = |word: &&str| SCRIPT_ENDINGS.iter().any(|ending| word.ends_with(ending));
    let of_a_plugin = || words(command).find(|word| word.contains(PLUGIN_ROOT) && word.contains('/'));
    // `NAME=value` before the program may hold anything.
    let programs =
        command.split(['&', ';', '\n']).filter_map(|step| words(step).find(|word| !word.contains('=')));
    let program = || programs.clone().find(|program| !PREPARATIONS.contains(program));
    last_part(
        words(command).filter(is_script).last().or_else(of_a_plugin).or_else(program).unwrap_or_default(),
    )
}

/// The transcript has the command as the plugin wrote it, so the plugin is the one that has the file it runs.
fn plugin_of(command: &str, inventory: &Inventory) -> Option<String> {
    let inside = words(command).filter_map(|word| word.split_once(PLUGIN_ROOT)).map(|(_, rest)| rest);
    let paths: Vec<&str> =
        inside.map(|rest| rest.trim_start_matches(['}', '"', '/'])).filter(|file| !file.is_empty()).collect();
    let is_there = |file: &Path| protected::allows(file) && file.is_file();
    let declares_it = |plugin: &&Plugin| {
        let declared = hooks_file_of(plugin);
        !paths.is_empty()
            && paths.iter().all(|file| declared.contains(file) || is_there(&plugin.folder.join(file)))
    };
    let mut plugins = inventory.plugins_on().filter(declares_it);
    // Where two have such a file, to name one might send the user to the wrong one.
    plugins.next().filter(|first| plugins.all(|other| other.id == first.id)).map(|plugin| plugin.id.clone())
}

impl TimedHook {
    /// Such as "check.sh of the plugin kit".
    pub fn name(&self) -> String {
        match &self.plugin {
            Some(plugin) => {
                format!("{} of the plugin {}", self.script, plugin.split('@').next().unwrap_or_default())
            }
            None => self.script.clone(),
        }
    }

    fn has_trouble(&self) -> bool {
        let totals = &self.totals;
        totals.failures + totals.timeouts > 0 || totals.total_ms >= SLOW_MS * totals.runs.max(1)
    }
}

/// The hooks that fail or are slow. With `all`, every hook has a row.
pub fn text(hooks: &[TimedHook], all: bool, view: View<'_>) -> String {
    let hooks: Vec<&TimedHook> = hooks.iter().filter(|hook| all || hook.has_trouble()).collect();
    if hooks.is_empty() {
        return String::new();
    }
    let shown = &hooks[..if all { hooks.len() } else { MOST_ROWS.min(hooks.len()) }];
    let row = |TimedHook { totals, script, .. }: &TimedHook| {
        let [runs, failures, timeouts] =
            [totals.runs, totals.failures, totals.timeouts].map(|count| count.to_string());
        vec![
            script.clone(),
            totals.event.clone(),
            runs,
            failures,
            timeouts,
            units::duration(Some(totals.total_ms)),
        ]
    };
    let columns = [
        Column::Text(if all { "hook" } else { "failing or slow hook" }),
        Column::Left("event"),
        Column::Right("runs"),
        Column::Right("failed"),
        Column::Right("timed out"),
        Column::Right("in all"),
    ];
    let mut out = format!("\n{}", table(view, 2, &columns, shown.iter().copied().map(row)));
    for hook in shown.iter().filter(|hook| hook.totals.failures > 0) {
        out += &view.paragraph(0, &how_it_fails(hook));
        out += &format!("  {}\n", cut(&one_line(&hook.real_command), view.width - 2));
    }
    if shown.iter().any(|hook| hook.totals.failures + hook.totals.timeouts > 0) {
        out += &view.paragraph(0, "A hook may have run more often, since a silent success leaves no record.");
    }
    if shown.len() < hooks.len() {
        out += &format!("--all lists {}.\n", counted(hooks.len() - shown.len(), "more hook"));
    }
    out
}

fn how_it_fails(hook: &TimedHook) -> String {
    let how = match hook.totals.exit_code {
        Some(127) => "exits with 127, since a program or file is not found".into(),
        Some(126) => "exits with 126, since a file may not be run".into(),
        Some(code) => format!("exits with {code}"),
        None => "fails".into(),
    };
    format!("The hook {} {how}. Its command:", hook.name())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hook_goes_by_its_script_or_its_program() {
        for (command, script) in [
            ("bash ${CLAUDE_PLUGIN_ROOT}/hooks/check.sh --quiet", "check.sh"),
            ("node \"${CLAUDE_PLUGIN_ROOT}/run.js\" \"${CLAUDE_PLUGIN_ROOT}/stop.mjs\"", "stop.mjs"),
            ("\"$CLAUDE_PLUGIN_ROOT\"/bin/gate stop", "gate"),
            ("TOKEN=abc /usr/bin/curl -s https://example.com/a", "curl"),
            ("cd \"$CLAUDE_PROJECT_DIR\" && export CI=1; npm test", "npm"),
        ] {
            assert_eq!(script_of(command), script);
        }
    }
}
