//! `agentctl status`, which a bare `agentctl` also runs.

use anyhow::Result;

use super::{Context, Exit, console, verdicts};
use crate::config::project::FolderAccess;
use crate::install;
use crate::install::Target;
use crate::model::Kind;
use crate::status::gather::{Survey, unless_a_file_is_bad};
use crate::status::json::StatusJson;
use crate::status::reminder::News;
use crate::status::{self, Standing};
use crate::usage::UsageIndex;

/// The last week, and what to do next (the default)
///
/// What is broken comes first, and then what would save the most. A step's command only shows; it changes nothing.
#[derive(clap::Args)]
pub struct Args {
    /// Print it as JSON
    #[arg(long)]
    pub json: bool,
}

impl Args {
    pub fn run(&self, context: &Context) -> Result<Exit> {
        let loaded = context.load()?;
        let index = &loaded.index()?;
        let status = with_own_review(index, context)?;
        if self.json {
            return console::print_json(StatusJson::new(&status));
        }
        let footer = match status.last_active {
            _ if context.is_demo => "This is a sample. Add --demo to a command to follow a step on it.",
            Some(_) => "`agentctl --help` lists the commands.",
            None => "`agentctl --demo` shows this screen on a sample.",
        };
        console::print(&status::text::text(&status, Some(footer), context.view()))?;
        if status.last_active.is_none() {
            context.say_where_transcripts_may_be()?;
        }
        Ok(Exit::Success)
    }
}

/// For a command that has no other use for the review.
pub fn with_own_review<'a>(index: &'a UsageIndex<'_>, context: &Context) -> Result<Standing<'a>> {
    let review = unless_a_file_is_bad(verdicts::quiet_review_of(index, &Kind::ALL, None, context))?;
    let survey = review.as_ref().map(|review| Survey::new(index, review, &context.cwd)).transpose();
    work_out(index, unless_a_file_is_bad(survey)?.flatten().as_ref(), context)
}

/// Also leaves the news for the reminder.
pub fn work_out<'a>(
    index: &'a UsageIndex<'_>,
    survey: Option<&Survey<'_>>,
    context: &Context,
) -> Result<Standing<'a>> {
    let is_daily = index.env.reach != FolderAccess::Projects;
    let mut recording = None;
    if !context.is_demo {
        // The daily job is in no project, wherever it was started.
        let cwd = if is_daily { &context.places.home } else { &context.cwd };
        recording = install::next_steps::setup_step(
            &Target { cwd, reach: index.env.reach, ..context.target()? },
            index,
            is_daily,
        );
    }
    let status = status::gather::status(index, survey, recording, context.view())?;
    if !index.store.is_read_only
        && let Err(error) = News::from_status(&status, context.now).save(&context.places)
    {
        console::warning(&format!("{error:#}"));
    }
    Ok(status)
}
