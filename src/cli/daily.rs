//! `agentctl daily`. It opens no project folder: macOS denies that to a scheduled job, or hangs it.

use anyhow::Result;

use super::{Context, Exit, console, dashboard, index, status, verdicts};
use crate::config::project::FolderAccess;
use crate::install::doctor::DAILY_OK;
use crate::install::next_steps::DAILY_FAILED;
use crate::model::Kind;
use crate::output::markdown;
use crate::status::daily::since_yesterday;
use crate::status::gather::Survey;
use crate::status::reminder::News;
use crate::status::text::text as status_text;
use crate::summary;
use crate::summary::overview::Selection;
use crate::sys::files::Access;
use crate::sys::text::one_line;
use crate::sys::{clock, files};

const WITHOUT_PROJECTS: &str = "\
The daily job opens no project folder, so the steps and the 0-call lists leave
out what needs one: projects' agents, and switching skills, servers and plugins
off. `agentctl status` and `agentctl summary` have those too.";

/// Renew the daily summary, index and dashboard
///
/// The scheduler runs this. It writes `status` and the 7d and 30d summary to logs/agent-usage-latest.md in the Claude folder. A failure leaves
/// the last good summary, and shows up in `agentctl doctor`.
#[derive(clap::Args)]
pub struct Args {}

impl Args {
    pub fn run(&self, context: &Context) -> Result<Exit> {
        context.refuse_demo("daily")?;
        let done = refresh_everything(context);
        let outcome = match &done {
            Ok(()) => DAILY_OK.into(),
            Err(error) => format!("failed: {}", one_line(&format!("{error:#}"))),
        };
        if done.is_err() {
            // Its cause is in the log, and a failure here would only hide that.
            drop(News::of_fault(DAILY_FAILED, context.now).save(&context.places));
        }
        // Kept outside the database, which may be what failed.
        let log = context.places.daily_log();
        files::check_regular(&log)?;
        let noted =
            files::replace(&log, Access::Private, &format!("{} {outcome}\n", clock::iso(context.now)));
        done.and(noted)?;
        console::print(&format!("Wrote {}\n", context.view().path(context.places.daily_summary())))
    }
}

fn refresh_everything(context: &Context) -> Result<()> {
    let places = &context.places;
    let env = context.env(FolderAccess::ClaudeFolderOnly)?;
    let loaded = context.load_with(context.synced_store(env)?, env, None)?;
    let index = &loaded.index()?;
    let overviews = summary::gather::overviews(index, &dashboard::windows(), &Selection::default())?;
    let review = verdicts::review_of(index, &Kind::ALL, None, context);
    let survey = review.as_ref().ok().map(|review| Survey::new(index, review, &places.home));
    let status = status::work_out(index, survey.as_ref().and_then(|survey| survey.as_ref().ok()), context)?;
    let view = context.view().plain();
    let text =
        format!("{}\n{}", status_text(&status, None, view), summary::text::text(&overviews[..2], 10, view));
    let page = format!(
        "# Agent usage, {}\n\n{}\n{}\n{WITHOUT_PROJECTS}\n",
        clock::local_minute(context.now),
        view.paragraph(0, &since_yesterday(&status, index)?),
        markdown::fenced(&text),
    );
    files::replace(&places.daily_summary(), Access::Private, &page)?;
    // A failure of the review is reported only now that the summary is safe.
    let Some(survey) = survey.transpose()? else { return review.map(drop) };
    // This also refreshes the session summaries, which the dashboard lists.
    let page = dashboard::page(index, &survey, &status, overviews, false, context)?;
    files::replace(&places.dashboard(), Access::Private, &page)?;
    index::refresh(&places.agents(), context)
}
