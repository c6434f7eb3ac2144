//! `agentctl uninstall`.

use anyhow::Result;

use super::{Context, Exit, output};
use crate::change::archive;
use crate::config::project::Reach;
use crate::config::switched::SwitchList;
use crate::render;
use crate::setup::install::plan_removal;
use crate::setup::plugin;
use crate::setup::schedule::Scheduler;
use crate::sys::shell;
use crate::sys::text::counted;

/// Remove the hook and the daily job; history stays
///
/// Also removes /observe, the guard and agentctl's status line. A line that you added to your crontab is yours to remove.
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  agentctl uninstall --dry-run")]
pub struct Args {
    /// Remove only this scheduler's job [default: any that is installed]
    #[arg(long)]
    scheduler: Option<Scheduler>,
    /// Remove the job's files, but do not tell the scheduler
    #[arg(long)]
    no_start: bool,
    /// Show the changes, and make none
    #[arg(long)]
    dry_run: bool,
}

impl Args {
    pub fn run(&self, context: &Context) -> Result<Exit> {
        context.refuse_demo("uninstall")?;
        let places = &context.places;
        let target = context.target()?;
        let has_history = places.data.exists();
        super::install::carry_out(
            || plan_removal(&target, self.scheduler, !self.no_start),
            self.dry_run,
            context,
        )?;
        if let Some(plugin) = plugin::find(&target) {
            output::note(&format!(
                "The plugin goes on recording. To stop that:\n  {}",
                shell::with_name("claude plugin uninstall", &plugin.id, "")
            ));
        }
        if !has_history {
            return Ok(Exit::Success);
        }
        let archived = match archive::list(places).0.len() {
            0 => "There are no archived agents.".into(),
            count => format!(
                "That folder also holds {}; see `agentctl restore` before you delete it.",
                counted(count, "archived agent")
            ),
        };
        let view = context.view();
        let mut text =
            view.paragraph(0, &format!("History remains in {}. {archived}", view.path(&places.data)));
        match SwitchList::in_effect(places, Reach::Projects) {
            Ok(switches) => text += &render::switches::remaining(&switches, view),
            Err(error) => output::warning(&format!("{error:#}")),
        }
        output::print(&text)
    }
}
