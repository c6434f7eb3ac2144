//! Hooks as the user knows them, by their script and plugin, with what each did over some time.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::path::Path;

use anyhow::Result;
use serde::Serialize;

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
const SCRIPT_ENDINGS: [&str; 10] =
    [".sh", ".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".ps1", ".cmd", ".bat"];

#[derive(Serialize)]
pub struct TimedHook {
    #[serde(flatten)]
    pub totals: HookTotals,
    /// The name of its script, or else of its program.
    pub script: String,
    pub plugin: Option<String>,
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
    let mut hooks = Vec::new();
    for totals in sums.into_values() {
        let plugin = plugin_of(&totals.command, index.inventory);
        hooks.push(TimedHook { script: script_of(&totals.command).into(), plugin, totals });
    }
    hooks.sort_by_key(|hook| Reverse((hook.totals.failures + hook.totals.timeouts, hook.totals.total_ms)));
    Ok(hooks)
}

fn words(command: &str) -> impl Iterator<Item = &str> {
    command.split_whitespace().map(|word| word.trim_matches(['"', '\'', ';', '(', ')']))
}

fn script_of(command: &str) -> &str {
    let is_script = |word: &&str| SCRIPT_ENDINGS.iter().any(|ending| word.ends_with(ending));
    let of_a_plugin = || words(command).find(|word| word.contains(PLUGIN_ROOT) && word.contains('/'));
    // `NAME=value` before the program may hold anything.
    let program = || words(command).find(|word| !word.contains('='));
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
        let declared =
            files::read_text(&plugin.folder.join("hooks/hooks.json")).ok().flatten().unwrap_or_default();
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
        out += &format!("  {}\n", cut(&one_line(&hook.totals.command), view.width - 2));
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
        ] {
            assert_eq!(script_of(command), script);
        }
    }
}
