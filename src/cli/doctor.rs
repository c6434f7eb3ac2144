//! `agentctl doctor`.

use anyhow::Result;

use super::{Context, Exit, console};
use crate::install::doctor;
use crate::install::doctor::Health;
use crate::install::doctor::json::Doctor;

/// Check the hook, the schedule, history and prices
///
/// Gives the fix for whatever is wrong. Exits 1 on a fault; a warning leaves it 0.
#[derive(clap::Args)]
pub struct Args {
    /// Print the checks as JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(&self, context: &Context) -> Result<Exit> {
        let target = context.target()?;
        let checks = match context.load() {
            Ok(loaded) => doctor::run(&target, loaded.index(), context.now)?,
            Err(error) => doctor::run(&target, Err(error), context.now)?,
        };
        if self.json {
            console::print_json(Doctor { checks: &checks })?;
        } else {
            console::print(&doctor::text::text(&checks, context.view()))?;
        }
        let has_fault = checks.iter().any(|check| check.status == Health::Fault);
        Ok(if has_fault { Exit::Findings } else { Exit::Success })
    }
}
