//! Everything that agentctl learns from its surroundings.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::Result;

use super::{Context, console};
use crate::config::project;
use crate::sys::clock::Millis;
use crate::sys::fault::fault;
use crate::sys::files::Resolve;
use crate::sys::{clock, platform};

/// An empty variable counts as unset.
fn variable(name: &str) -> Option<std::ffi::OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}

/// The variables that may steer Claude Code, which is likely to be started from the same shell.
pub fn client_variables() -> &'static [(String, String)] {
    const PREFIXES: [&str; 5] = ["CLAUDE", "ANTHROPIC", "DISABLE", "ENABLE", "FORCE"];
    static FOUND: LazyLock<Vec<(String, String)>> = LazyLock::new(|| {
        let mut found = Vec::new();
        for (name, value) in std::env::vars_os() {
            // Windows ignores the case of a variable's name.
            let name = name.to_string_lossy().to_ascii_uppercase();
            if !value.is_empty() && PREFIXES.iter().any(|prefix| name.starts_with(prefix)) {
                found.push((name, value.to_string_lossy().into()));
            }
        }
        found.sort();
        found
    });
    &FOUND
}

pub fn home() -> Result<PathBuf> {
    let home = platform::home().ok_or_else(|| fault("there is no home folder", "set HOME"))?;
    Ok(platform::usual_spelling(&home))
}

pub fn claude_folder() -> Option<PathBuf> {
    variable("CLAUDE_CONFIG_DIR").map(Into::into)
}

pub fn plugins_folder() -> Option<PathBuf> {
    variable("CLAUDE_CODE_PLUGIN_CACHE_DIR").map(Into::into)
}

pub fn data_folder() -> Option<PathBuf> {
    variable("AGENTCTL_DATA_DIR").map(Into::into)
}

/// Set for a hook that another has started, and that nobody waits for.
pub const DETACHED: &str = "AGENTCTL_DETACHED";

pub fn is_detached() -> bool {
    variable(DETACHED).is_some()
}

pub fn is_plugin_hook() -> bool {
    variable("CLAUDE_PLUGIN_ROOT").is_some() && !is_detached()
}

/// Whether the session that runs this hook shows its message. `claude -p`, the editors and the desktop app run
/// the hook too, each under another entry point, and drop what it says.
pub fn is_terminal_session() -> bool {
    variable("CLAUDE_CODE_ENTRYPOINT").is_none_or(|entry_point| entry_point == "cli")
}

const MANAGED_DIR: &str = "AGENTCTL_MANAGED_DIR";

pub fn managed_folder() -> PathBuf {
    variable(MANAGED_DIR).map_or(platform::MANAGED_FOLDER.into(), Into::into)
}

/// The user's own, and then the machine's.
pub fn managed_preferences() -> Vec<PathBuf> {
    let Some(folder) = variable(MANAGED_DIR).or(platform::MANAGED_PREFERENCES.map(Into::into)) else {
        return Vec::new();
    };
    let folders =
        variable("USER").map(|user| Path::new(&folder).join(user)).into_iter().chain([folder.clone().into()]);
    folders.map(|folder| folder.join("com.anthropic.claudecode.plist")).collect()
}

/// A folder that a variable may name. The demo heeds none.
fn folder_or(name: &str, under_home: &str, context: &Context) -> PathBuf {
    let named = variable(name).map(PathBuf::from).filter(|path| path.is_absolute() && !context.is_demo);
    named.unwrap_or_else(|| context.places.home.join(under_home))
}

pub fn config_home(context: &Context) -> PathBuf {
    folder_or("XDG_CONFIG_HOME", ".config", context)
}

pub fn data_home(context: &Context) -> PathBuf {
    folder_or("XDG_DATA_HOME", ".local/share", context)
}

pub fn dsh_home(context: &Context) -> PathBuf {
    folder_or("DSH_HOME", ".dsh", context)
}

/// This program's real path, and then the other names that may lead to it.
pub fn names_of_this_program() -> Result<(PathBuf, Vec<PathBuf>)> {
    let real = std::env::current_exe()?.resolved()?;
    let mut names: Vec<PathBuf> =
        which::which_all_global(real.file_name().unwrap_or_default()).into_iter().flatten().collect();
    names.extend(std::env::args_os().next().and_then(|word| std::path::absolute(word).ok()));
    Ok((real, names.iter().filter(|name| name.is_absolute()).map(|name| project::normalize(name)).collect()))
}

pub fn open_in_browser(page: &Path) {
    if let Err(error) = open::that_detached(page) {
        console::warning(&format!("cannot start a browser ({error}); open {} yourself", page.display()));
    }
}

pub fn parse_time(text: &str) -> Result<Millis, String> {
    clock::parse(text).ok_or_else(|| "a time looks like 2026-12-27T12:00:00Z".into())
}

pub fn real_clock() -> Millis {
    clock::from_system(std::time::SystemTime::now())
}

pub fn set_clock() -> Result<Option<Millis>> {
    let Some(text) = variable("AGENTCTL_NOW") else { return Ok(None) };
    parse_time(&text.to_string_lossy())
        .map(Some)
        .map_err(|hint| fault(format!("AGENTCTL_NOW is {text:?}, which is not a time"), hint))
}

/// A shell command, which may have arguments of its own.
fn editor() -> String {
    variable("VISUAL")
        .or_else(|| variable("EDITOR"))
        .map_or(platform::USUAL_EDITOR.into(), |editor| editor.to_string_lossy().into())
}

/// The width to write for, if stdout is a terminal.
pub fn terminal_width() -> Option<usize> {
    let width =
        || terminal_size::terminal_size().map_or(80, |(width, _)| usize::from(width.0).clamp(40, 120));
    std::io::stdout().is_terminal().then(width)
}

/// Whether there is a user to ask.
pub fn is_attended() -> bool {
    std::io::stdin().is_terminal() && std::io::stderr().is_terminal()
}

/// Opens a file in the user's editor, and waits for it.
pub fn edit(path: &Path) -> Result<()> {
    let editor = editor();
    let status = platform::editor_command(&editor, path).status();
    anyhow::ensure!(
        status.is_ok_and(|status| status.success()),
        "The editor `{editor}` failed; set EDITOR to another."
    );
    Ok(())
}
