//! `agentctl uninstall`.

use anyhow::Result;

use super::{Context, Exit, console, install};
use crate::change::archive;
use crate::config::project::FolderAccess;
use crate::config::switched::SwitchList;
use crate::install::plan::plan_removal;
use crate::install::plugin;
use crate::install::schedule::{SCHEDULERS, Scheduler};
use crate::switches;
use crate::sys::shell;
use crate::sys::text::counted;

/// Remove the hook and the daily job; history stays
///
/// Also removes /observe, the reminder, the guard and agentctl's status line. A line that you added to your crontab is yours to remove.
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
        let target = context.target()?;
        let has_history = context.places.data.exists();
        let schedulers = self.scheduler.map_or(SCHEDULERS.into(), |only| vec![only]);
        let stops = !self.no_start;
        let mut to_stop = schedulers.clone();
        to_stop.retain(|scheduler| stops && !self.dry_run && scheduler.may_be_running(&target));
        install::carry_out(|| plan_removal(&target, &schedulers, stops), self.dry_run, context)?;
        if let Some(plugin) = plugin::find(&target) {
            console::note(&format!(
                "The plugin goes on recording. To stop that:\n  {}",
                shell::with_name("claude plugin uninstall", &plugin.id, "")
            ));
        }
        if has_history {
            say_what_remains(context)?;
        }
        for scheduler in to_stop {
            scheduler.confirm_stopped(&target)?;
        }
        Ok(Exit::Success)
    }
}

fn say_what_remains(context: &Context) -> Result<Exit> {
    let places = &context.places;
    let archived = match archive::list(places).0.len() {
        0 => "There are no archived agents.".into(),
        count => format!(
            "That folder also holds {}; see `agentctl restore` before you delete it.",
            counted(count, "archived agent")
        ),
    };
    let view = context.view();
    let mut text = view.paragraph(0, &format!("History remains in {}. {archived}", view.path(&places.data)));
    match SwitchList::in_effect(places, FolderAccess::Projects) {
        Ok(switches) => text += &switches::text::remaining(&switches, view),
        Err(error) => console::warning(&format!("{error:#}")),
    }
    console::print(&text)
}
