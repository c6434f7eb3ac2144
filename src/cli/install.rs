//! `agentctl install`.

use anyhow::Result;

use super::{Context, Exit, console, verdicts};
use crate::change::step::Step;
use crate::config::project::FolderAccess;
use crate::install::plan::Choices;
use crate::install::schedule::{Scheduler, TimeOfDay};
use crate::install::{guard, plan, plugin, schedule};
use crate::summary;
use crate::summary::overview::Selection;
use crate::sys::clock::Window;
use crate::sys::text::printable;

/// Register the hook and the daily job, and read your past sessions
///
/// Safe to run again: it repairs a stale path, and keeps every other setting as it is.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  agentctl install --dry-run
  agentctl install --observe --at 08:30
  agentctl install --replace-legacy")]
pub struct Args {
    /// What runs the daily job [default: as before, else this machine's own]
    #[arg(long)]
    scheduler: Option<Scheduler>,
    /// When the daily job runs [default: as before, else 10:15]
    #[arg(long, value_name = "HH:MM")]
    at: Option<TimeOfDay>,
    /// Write the job's files, but do not tell the scheduler
    #[arg(long)]
    no_start: bool,
    /// Show the changes, and make none
    #[arg(long)]
    dry_run: bool,
    /// Add /observe to Claude Code: this session's report, with no model request
    #[arg(long)]
    observe: bool,
    /// Stop subagents that pass the [budget] in config.toml
    #[arg(long)]
    guard: bool,
    /// Show subagents' cost in Claude Code's status line, unless you have one
    #[arg(long)]
    statusline: bool,
    /// Retire the older tracking script's hook and job, with a backup
    #[arg(long)]
    replace_legacy: bool,
}

impl Args {
    pub fn run(&self, context: &Context) -> Result<Exit> {
        context.refuse_demo("install")?;
        let target = context.target()?;
        let env = context.env(FolderAccess::Projects)?;
        let job = schedule::installed(&target);
        let scheduler = self.scheduler.or(job.as_ref().map(|job| job.scheduler));
        let scheduler = scheduler.unwrap_or_else(Scheduler::of_this_machine);
        let at = self.at.or(job.and_then(|job| job.at)).unwrap_or(schedule::USUAL_TIME);
        let choices = Choices {
            scheduler,
            at,
            starts: !self.no_start,
            observe: self.observe,
            guard: self.guard,
            statusline: self.statusline,
            replace_legacy: self.replace_legacy,
        };
        let warnings = plan::warnings(&target, &choices)?;
        carry_out(|| plan::plan(&target, &choices), self.dry_run, context)?;
        for warning in &warnings {
            console::warning(warning);
        }
        let schedule = match scheduler {
            Scheduler::None => format!(
                "For a daily summary, add this line with `crontab -e`:\n{}\n",
                schedule::cron_line(&target, at)?
            ),
            _ if self.dry_run => String::new(),
            _ if self.no_start => format!("The daily job is written for {at}, but not started.\n"),
            _ => format!(
                "Every day at {at} the summary goes to {}.\n",
                context.view().path(context.places.daily_summary())
            ),
        };
        if self.dry_run {
            return console::print(&schedule);
        }
        let hook = match plugin::supplier(&target) {
            Some(plugin) => format!("The plugin {} supplies the hook and /observe.", printable(&plugin.id)),
            None => "The hook records every run from your next Claude Code session on.".into(),
        };
        let guard = match guard::describe(&env.config.budget) {
            _ if !self.guard => String::new(),
            Some(limits) => context.view().paragraph(0, &format!("The guard allows {limits}.")),
            None => {
                let words = format!("The guard does nothing until you {}.", guard::how_to_set(&target));
                context.view().paragraph(0, &words)
            }
        };
        console::print(&format!("{hook}\n{guard}{schedule}\n"))?;
        let loaded = context.load_for_verdicts()?;
        let index = &loaded.index()?;
        let overviews = summary::gather::overviews(index, &[Window::days(30)], &Selection::default())?;
        console::print(&summary::text::text(&overviews, 10, context.view()))?;
        match verdicts::next_steps(index, context.view(), context) {
            Ok(steps) => console::print(&steps),
            Err(error) => {
                console::warning(&format!("{error:#}"));
                Ok(Exit::Success)
            }
        }
    }
}

/// Makes the changes, or shows them.
pub fn carry_out(plan: impl Fn() -> Result<Vec<Step>>, is_dry_run: bool, context: &Context) -> Result<Exit> {
    let made = context.change("install", is_dry_run).make(|draft| plan().map(|steps| draft.add(steps)))?;
    console::print_steps(&made.report)
}
