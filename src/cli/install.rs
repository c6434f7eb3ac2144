//! `agentctl install`.

use anyhow::Result;

use super::{Context, Exit, console, status};
use crate::change::index::MARKDOWN;
use crate::change::step::Step;
use crate::config::project::FolderAccess;
use crate::install::Target;
use crate::install::hooks::{HookFile, REMINDER_EVENT};
use crate::install::plan::Choices;
use crate::install::schedule::Scheduler;
use crate::install::schedule::job::{ActiveJob, JobState, TimeOfDay, daily_at};
use crate::install::{guard, plan, plugin, schedule};
use crate::summary;
use crate::summary::overview::Narrowing;
use crate::sys::clock::Window;
use crate::sys::platform;
use crate::sys::text::printable;

/// Record every run from now on, and read your past sessions
///
/// Registers the hook and the daily job. Safe to run again: it repairs a stale path, and keeps every other setting as it is.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  agentctl install --dry-run
  agentctl install --remind --observe --at 08:30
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
    /// Start a session with one line when something is broken or can go
    #[arg(long)]
    remind: bool,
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
        let (scheduler, schedule) = plan::choose_schedule(&target, self.scheduler, self.at, context.now);
        let choices = Choices {
            scheduler,
            schedule,
            starts: !self.no_start,
            observe: self.observe,
            guard: self.guard,
            remind: self.remind,
            statusline: self.statusline,
            replace_legacy: self.replace_legacy,
        };
        let mut warnings = plan::warnings(&target, &choices)?;
        let to_stop = plan::replaced_scheduler(&target, &choices)
            .filter(|replaced| choices.starts && !self.dry_run && replaced.may_be_running(&target));
        carry_out(|| plan::plan(&target, &choices), self.dry_run, context)?;
        if let Some(Err(error)) = to_stop.map(|replaced| replaced.confirm_stopped(&target)) {
            warnings.push(format!("{error}; {}", console::hint(&error).unwrap_or_default()));
        }
        for warning in &warnings {
            console::warning(warning);
        }
        let schedule = self.describe_schedule(&choices, &target, context)?;
        if self.dry_run {
            return console::print(&schedule);
        }
        let hook = match plugin::supplier(&target) {
            Some(plugin) => format!("The plugin {} supplies the hook and /observe.", printable(&plugin.id)),
            None => "The hook records every run from your next Claude Code session on.".into(),
        };
        let mut guard = String::new();
        if self.guard {
            let words = match guard::describe(&env.config.budget) {
                Some(limits) => format!("The guard allows {limits}."),
                None => format!("The guard does nothing until you {}.", guard::how_to_set(&target)),
            };
            guard = context.view().paragraph(0, &words);
        }
        console::print(&format!("{hook}\n{guard}{schedule}\n"))?;
        let loaded = context.load()?;
        let index = &loaded.index()?;
        console::print(&crate::status::text::text(
            &status::with_own_review(index, context)?,
            None,
            context.view(),
        ))?;
        // A script may grep the summary's lines. At a terminal they would push the answer off the screen.
        if !context.view().is_terminal {
            let overviews = summary::gather::overviews(index, &[Window::days(30)], &Narrowing::default())?;
            console::print(&format!("\n{}", summary::text::text(&overviews, 10, context.view())))?;
        }
        suggest_more(&target, context)
    }

    fn describe_schedule(&self, choices: &Choices, target: &Target<'_>, context: &Context) -> Result<String> {
        let at = choices.schedule.at;
        if choices.scheduler == Scheduler::None {
            return Ok(if platform::HAS_POSIX_SHELL {
                let line = schedule::cron_line(target, at)?;
                format!("For a daily summary, add this line with `crontab -e`:\n{line}\n")
            } else {
                format!("For a daily summary, have this run each day:\n{}\n", context.places.command("daily"))
            });
        }
        if self.dry_run {
            return Ok(String::new());
        }
        if self.no_start {
            return Ok(format!("The daily job is written for {at}, but not started.\n"));
        }
        let summary = context.view().path(context.places.daily_summary());
        if let JobState::Active(ActiveJob { times: Some(times), .. }) = choices.scheduler.state(target)
            && times != daily_at(at)
        {
            let words = format!("A setting of your own runs the job {times}. The summary goes to {summary}.");
            return Ok(context.view().paragraph(0, &words));
        }
        Ok(format!("Every day at {at} the summary goes to {summary}.\n"))
    }
}

fn suggest_more(target: &Target<'_>, context: &Context) -> Result<Exit> {
    let places = &context.places;
    let mut hints = String::new();
    if HookFile::load(target)?.our_call(REMINDER_EVENT).is_none() {
        hints +=
            &format!("To hear of faults when a session starts:\n  {}\n", places.command("install --remind"));
    }
    if places.agents().is_dir() && !places.agents().join(MARKDOWN).exists() {
        hints += &format!("To keep a table of your agents in INDEX.md:\n  {}\n", places.command("index"));
    }
    console::print(&printable(&format!("\n{hints}From now on, `agentctl` alone shows where you stand.\n")))
}

/// Makes the changes, or shows them.
pub fn carry_out(plan: impl Fn() -> Result<Vec<Step>>, is_dry_run: bool, context: &Context) -> Result<Exit> {
    let made = context.change("install", is_dry_run).make(|draft| plan().map(|steps| draft.add(steps)))?;
    console::print_steps(&made.report)
}
