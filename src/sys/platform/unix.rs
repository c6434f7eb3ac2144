//! The terminal, the shell and the user, on Linux and macOS.

use std::io;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
/// For a detached child, which on Windows the standard library cannot start.
pub use std::process;
use std::process::Command;

use rustix::termios::{LocalModes, OptionalActions, Termios, tcgetattr, tcsetattr};

pub use crate::sys::shell::quote_for_posix as quote;

pub const USUAL_EDITOR: &str = "vi";
pub const REMOVE_COMMAND: &str = "rm";

pub fn home() -> Option<PathBuf> {
    directories::BaseDirs::new().map(|folders| folders.home_dir().into())
}

pub fn user_id() -> u32 {
    rustix::process::getuid().as_raw()
}

/// `editor` is a shell command by convention. The path is passed as an argument, never as code.
pub fn editor_command(editor: &str, file: &Path) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", &format!("{editor} \"$1\""), "sh"]).arg(file);
    command
}

/// Starts a child that goes on when its parent's process group is ended.
pub fn spawn_detached(command: &mut Command) -> io::Result<process::Child> {
    command.process_group(0).spawn()
}

/// While this lives, a key that comes between two reads is neither echoed nor turned into a signal.
pub struct QuietKeyboard(Option<Termios>);

impl QuietKeyboard {
    pub fn start() -> Self {
        let before = tcgetattr(io::stdin()).ok();
        if let Some(mut quiet) = before.clone() {
            quiet.local_modes -= LocalModes::ECHO | LocalModes::ICANON | LocalModes::ISIG;
            let _ = tcsetattr(io::stdin(), OptionalActions::Now, &quiet);
        }
        Self(before)
    }
}

impl Drop for QuietKeyboard {
    fn drop(&mut self) {
        if let Some(before) = &self.0 {
            let _ = tcsetattr(io::stdin(), OptionalActions::Now, before);
        }
    }
}
