//! `agentctl daily`. It opens no project folder, and nothing in a folder such as `~/Documents`: macOS denies that
//! to a scheduled job, or hangs it.

use anyhow::Result;

use super::{Context, Exit, console, dashboard, index, status, verdicts};
use crate::config::places::Places;
use crate::config::profiles;
use crate::config::project::FolderAccess;
use crate::install::doctor::daily::DAILY_OK;
use crate::install::next_steps::DAILY_FAILED;
use crate::model::Kind;
use crate::output::{View, markdown};
use crate::status::daily::since_yesterday;
use crate::status::gather::Survey;
use crate::status::reminder::News;
use crate::status::text::text as status_text;
use crate::summary;
use crate::summary::overview::Narrowing;
use crate::sys::files::Access;
use crate::sys::text::{one_line, some_of};
use crate::sys::{clock, files, protected};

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
        let view = context.view();
        let wrote = format!("Wrote {}\n", view.path(context.places.daily_summary()));
        console::print(&(wrote + &describe_left_out(view)))
    }
}

fn refresh_everything(context: &Context) -> Result<()> {
    let places = &context.places;
    let env = context.env(FolderAccess::ClaudeFolderOnly)?;
    let mut needed = vec![places.data.clone(), places.projects(), places.older_ledger()];
    needed.extend(profiles::configured(places, env.config).iter().map(|claude| claude.join("projects")));
    protected::keep_out(&places.home, &places.claude, needed);

    let loaded = context.load_with(context.synced_store(env)?, env, None)?;
    let index = &loaded.index()?;
    let overviews = summary::gather::overviews(index, &dashboard::windows(), &Narrowing::default())?;
    let review = verdicts::quiet_review_of(index, &Kind::ALL, None, context);
    if let Ok(review) = &review {
        // cron mails every warning, and what is left out on purpose needs none.
        let mut unreadable = review.unreadable.clone();
        unreadable.retain(|file| protected::allows(&file.path));
        verdicts::warn_of(&unreadable, context);
    }
    let survey = review.as_ref().ok().map(|review| Survey::new(index, review, &places.home));
    let status = status::work_out(index, survey.as_ref().and_then(|survey| survey.as_ref().ok()), context)?;

    let view = context.view().plain();
    let text =
        format!("{}\n{}", status_text(&status, None, view), summary::text::text(&overviews[..2], 10, view));
    let page = format!(
        "# Agent usage, {}\n\n{}\n{}\n{WITHOUT_PROJECTS}\n{}",
        clock::local_minute(context.now),
        view.paragraph(0, &since_yesterday(&status, index)?),
        markdown::fenced(&text),
        describe_left_out(view),
    );
    files::replace(&places.daily_summary(), Access::Private, &page)?;
    // A failure of the review is reported only now that the summary is safe.
    let Some(survey) = survey.transpose()? else { return review.map(drop) };
    // This also refreshes the session summaries, which the dashboard lists.
    let page = dashboard::page(index, &survey, &status, overviews, false, context)?;
    files::replace(&places.dashboard(), Access::Private, &page)?;
    // An index of only some agents would be worse than yesterday's.
    if sees_every_agent(places) {
        index::refresh(&places.agents(), context)?;
    }
    Ok(())
}

/// Of the user's own. The inventory must have been loaded.
fn sees_every_agent(places: &Places) -> bool {
    !protected::left_out().iter().any(|path| path.starts_with(places.agents()))
}

/// Empty if nothing was left out.
fn describe_left_out(view: View<'_>) -> String {
    let paths = protected::left_out();
    if paths.is_empty() {
        return String::new();
    }
    let names = some_of(paths.iter().map(|path| view.path(path)), 10);
    let mut words = format!(
        "Left out: {names}. The daily job follows no link into a folder that macOS protects, such as ~/Documents, \
         and none to a skill or command. `{}` sees everything.",
        view.places.command("status")
    );
    if !sees_every_agent(view.places) {
        words += &format!(" Only `{}` renews INDEX.md.", view.places.command("index"));
    }
    format!("\n{}", view.paragraph(0, &words))
}
