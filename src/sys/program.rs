//! Running other programs, such as git and the schedulers' commands, and copying this one.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::path::Path;
use std::process::{Command, Stdio};

use super::files::{self, Access};
use super::platform;
use super::text::{one_line, version_numbers};

/// Runs a command. Returns its output, or its error output if it fails.
pub fn run(words: &[impl AsRef<OsStr>]) -> Result<String, String> {
    let output = Command::new(&words[0]).args(&words[1..]).stdin(Stdio::null()).output();
    let output = output.map_err(|error| error.to_string())?;
    if output.status.success() {
        return Ok(String::from_utf8_lossy(&output.stdout).into());
    }
    let complaint = one_line(&String::from_utf8_lossy(&output.stderr));
    Err(if complaint.is_empty() { output.status.to_string() } else { complaint })
}

pub fn git_in(folder: &Path) -> Command {
    let mut git = Command::new("git");
    // A repository's own config could otherwise name a program to run.
    git.args(["-c", "core.fsmonitor=false"]).current_dir(folder).stdin(Stdio::null());
    git
}

pub fn own_version() -> Option<[u32; 3]> {
    version_numbers(env!("CARGO_PKG_VERSION"))
}

/// What another agentctl says of itself.
pub fn version_of(program: &Path) -> Option<[u32; 3]> {
    version_numbers(run(&[program, "--version".as_ref()]).ok()?.trim().strip_prefix("agentctl ")?)
}

/// Replaces `to` in one move, since a hook may be running it.
pub fn copy(from: &Path, to: &Path) -> io::Result<()> {
    let mut partial = files::partial_in(to.parent().unwrap_or(to), Access::Private)?;
    io::copy(&mut File::open(from)?, &mut partial)?;
    platform::set_mode(partial.as_file(), 0o755)?;
    partial.as_file().sync_data()?;
    platform::make_way_for_program(to);
    platform::put_in_place(partial, to)
}

/// Puts this program in the place of an older one, if there is one.
pub fn replace_if_older(program: &Path) -> io::Result<()> {
    if program.is_file() && version_of(program) < own_version() {
        copy(&std::env::current_exe()?, program)?;
    }
    Ok(())
}
