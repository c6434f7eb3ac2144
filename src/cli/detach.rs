//! Work that must outlive the hook that starts it.

use std::io::Write;
use std::sync::mpsc;
use std::time::Duration;

use anyhow::{Context as _, Result};

use super::{Context, environment};
use crate::sys::platform;
use crate::sys::platform::process::{Command, Stdio};

/// Claude Code gives a plugin's SessionEnd hook 1.5 s, whatever its `timeout` says.
const PLUGIN_WAITS: Duration = Duration::from_millis(700);

/// This program, on the same folders. Start it with `platform::spawn_detached`.
pub fn command(subcommand: &str, context: &Context) -> Result<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    command.arg(subcommand);
    command.arg("--claude-dir").arg(&context.places.claude);
    command.arg("--data-dir").arg(&context.places.data);
    // Claude Code waits for a hook's pipes to close, and ends its process group on a timeout.
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    Ok(command)
}

/// Has another hook record the event, and waits for it only as long as a plugin may.
pub fn hand_over(event: &str, context: &Context) -> Result<()> {
    let mut command = command("hook", context)?;
    command.env(environment::DETACHED, "1").stdin(Stdio::piped());
    let mut child = platform::spawn_detached(&mut command)
        .context("cannot start the hook that records a session's end")?;
    if let Some(mut stdin) = child.stdin.take() {
        stdin.write_all(event.as_bytes())?;
    }
    let (sender, ended) = mpsc::channel();
    std::thread::spawn(move || sender.send(child.wait()));
    let _ = ended.recv_timeout(PLUGIN_WAITS);
    Ok(())
}
