//! `agentctl report`.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{Context, Exit, console, environment, find_session};
use crate::config::project::FolderAccess;
use crate::model::Severity;
use crate::model::event::Capture;
use crate::report::files::Report;
use crate::report::read::quotes;
use crate::report::summary::SessionSummary;
use crate::sys::files;
use crate::sys::files::Access;
use crate::{report, rescue};

/// What went wrong in one session, with the evidence
///
/// Writes report.html, report.txt, trace.json, trace.jsonl, summary.json, summary.csv and eval.jsonl.
/// They hold no prompt, argument or result unless you pass --capture-content.
/// At a terminal, each finding quotes its command and error, with secrets masked.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  agentctl report --open
  agentctl report 3f2a9c1b --fail-on error
  agentctl report path/to/session.jsonl --out report/")]
pub struct Args {
    /// An id, the start of one, or a log's path [default: the latest here]
    session: Option<String>,
    /// Where the files go [default: reports/<session id> in the data folder]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Include prompts, arguments and results, with secrets masked
    #[arg(long)]
    capture_content: bool,
    /// Exit 1 on a finding of this severity or worse
    #[arg(long, value_name = "SEVERITY")]
    fail_on: Option<Severity>,
    /// Open report.html in the browser
    #[arg(long)]
    open: bool,
    /// Print summary.json
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(&self, context: &Context) -> Result<Exit> {
        let env = context.env(FolderAccess::Projects)?;
        let store = context.store(env)?;
        let found = match &self.session {
            Some(wanted) => find_session::named(wanted, &store, context)?,
            None => find_session::latest_here(&store, context)?,
        };
        let mut trace = found.read(env, Capture(self.capture_content.then_some(&env.config.redactor)))?;
        let summary = SessionSummary::new(&trace, &env.config.rules);
        let report = Report { trace: &trace, summary: &summary, has_content: self.capture_content };

        let usual = context.places.reports().join(folder_name(&trace.session_id));
        let folder = self.out.as_ref().map_or(usual, |folder| context.resolve(folder));
        let can_write = self.out.is_some() || !store.is_refused(&context.places);
        if can_write {
            self.write_files(&report, &folder, context)?;
        }
        if self.json {
            console::print_json(&summary)?;
        } else if context.view().is_terminal && !self.capture_content {
            // The files are written by now, so the quotes reach only the screen.
            quotes::add(&mut trace, &env.config.rules, &env.config.redactor);
            let summary = SessionSummary::new(&trace, &env.config.rules);
            let quoted = Report { trace: &trace, summary: &summary, has_content: false };
            console::print(&report::files::text::brief(&quoted, context.view()))?;
        } else {
            console::print(&report::files::text::brief(&report, context.view()))?;
        }
        if !self.json {
            let time = rescue::default_window().range(context.now);
            let cut_off = rescue::gather::cut_off_runs(&store, env, time, Some(&trace.session_id))?;
            if let Some(pointer) = rescue::text::pointer(&cut_off, context.view()) {
                console::note(&pointer);
            }
        }
        if !can_write {
            console::warning("no files were written; pass --out for that");
        } else if self.open {
            environment::open_in_browser(&folder.join("report.html"));
        } else if !self.json {
            console::note(&format!("\nFull report: {}", context.shown(&folder.join("report.html"))));
        }
        let fails = self
            .fail_on
            .is_some_and(|limit| summary.findings.iter().any(|finding| finding.severity >= limit));
        Ok(if fails { Exit::Findings } else { Exit::Success })
    }

    fn write_files(&self, report: &Report<'_>, folder: &Path, context: &Context) -> Result<()> {
        if self.out.is_none() {
            files::create_folder(&context.places.data, Access::Private)?;
            files::create_folder(&context.places.reports(), Access::Private)?;
            if self.open || !self.json {
                context.keep_demo_folder();
            }
        }
        let access = if self.capture_content { Access::Secret } else { Access::Private };
        let view = context.view().plain();
        for (name, write) in report::files::FILES {
            files::replace_with(&folder.join(name), access, |out| write(report, view, out))?;
        }
        Ok(())
    }
}

/// An id comes from a log, and must not lead out of the folder.
fn folder_name(session: &str) -> String {
    session.chars().take(100).map(|c| if c.is_alphanumeric() || c == '-' { c } else { '_' }).collect()
}
