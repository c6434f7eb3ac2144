//! Everything that agentctl learns from its surroundings.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use super::{Context, console};
use crate::config::project;
use crate::sys::clock;
use crate::sys::clock::Millis;
use crate::sys::fault::fault;

/// An empty variable counts as unset.
fn variable(name: &str) -> Option<std::ffi::OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}

pub fn is_set(name: &str) -> bool {
    variable(name).is_some()
}

pub fn home() -> Result<PathBuf> {
    let folders = directories::BaseDirs::new().ok_or_else(|| fault("there is no home folder", "set HOME"))?;
    Ok(folders.home_dir().into())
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

pub fn managed_folder() -> PathBuf {
    let usual = match std::env::consts::OS {
        "macos" => "/Library/Application Support/ClaudeCode",
        "windows" => r"C:\Program Files\ClaudeCode",
        _ => "/etc/claude-code",
    };
    variable("AGENTCTL_MANAGED_DIR").map_or(usual.into(), Into::into)
}

/// A folder that a variable may name. The demo heeds none.
fn folder_or(name: &str, under_home: &str, context: &Context) -> PathBuf {
    let named = variable(name).map(PathBuf::from).filter(|path| path.is_absolute() && !context.is_demo);
    named.unwrap_or_else(|| context.places.home.join(under_home))
}

pub fn config_home(context: &Context) -> PathBuf {
    folder_or("XDG_CONFIG_HOME", ".config", context)
}

pub fn dsh_home(context: &Context) -> PathBuf {
    folder_or("DSH_HOME", ".dsh", context)
}

/// This program, by the name that is likeliest to survive an upgrade: a package manager's symlink
/// rather than the versioned folder behind it.
pub fn stable_binary() -> Result<PathBuf> {
    let real = std::env::current_exe()?.canonicalize()?;
    let as_called = std::env::args_os().next().and_then(|word| std::path::absolute(word).ok());
    let on_path = which::which_all_global(real.file_name().unwrap_or_default()).into_iter().flatten();
    let mut names: Vec<PathBuf> = on_path.collect();
    names.extend(homebrew_link(&real));
    names.extend(as_called);
    // Homebrew's own name for the file is the last resort, even where PATH has it.
    names.sort_by_key(|name| name.iter().any(|part| part == "Cellar"));
    for name in names {
        if name.is_absolute() && name.canonicalize().is_ok_and(|found| found == real) {
            return Ok(project::normalize(&name));
        }
    }
    Ok(real)
}

/// Homebrew keeps `opt/NAME` pointing at the current `Cellar/NAME/VERSION`.
fn homebrew_link(program: &Path) -> Option<PathBuf> {
    let cellar = program.ancestors().find(|folder| folder.ends_with("Cellar"))?;
    let mut parts = program.strip_prefix(cellar).ok()?.iter();
    let formula = parts.next()?;
    let _version = parts.next()?;
    Some(cellar.with_file_name("opt").join(formula).join(parts.as_path()))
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
        .map_or("vi".into(), |editor| editor.to_string_lossy().into())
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
    // The editor is a shell command by convention; the path is passed as an argument, never as code.
    let status = Command::new("sh").args(["-c", &format!("{editor} \"$1\""), "sh"]).arg(path).status();
    anyhow::ensure!(
        status.is_ok_and(|status| status.success()),
        "The editor `{editor}` failed; set EDITOR to another."
    );
    Ok(())
}
