//! `agentctl export`.

use std::io::Write;

use anyhow::Result;

use super::find_session::FoundSession;
use super::window::WindowArgs;
use super::{Context, Exit, console, find_session, window};
use crate::config::project::FolderAccess;
use crate::history::store::{Filter, Store};
use crate::history::sync;
use crate::model::event::Capture;
use crate::output;
use crate::output::csv::Sheet;
use crate::report::trace::SessionTrace;
use crate::report::{cache, otlp, rules};
use crate::sys::clock::Window;
use crate::sys::text::counted;

const CSV_COLUMNS: [&str; 25] = [
    "ts",
    "session_id",
    "cwd",
    "tool_use_id",
    "subagent_type",
    "description",
    "duration_ms",
    "status",
    "caller",
    "via",
    "background",
    "agent_id",
    "parent_tool_use_id",
    "model",
    "tool_calls",
    "input_tokens",
    "output_tokens",
    "cache_read_tokens",
    "cache_write_tokens",
    "tokens_complete",
    "cost_usd",
    "schema",
    "source",
    "origin",
    "project",
];

/// Print OpenTelemetry spans, or the ledger as CSV
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  agentctl export --format csv > agents.csv
  agentctl export --format otlp --since 24h > spans.jsonl")]
#[command(mut_arg("since", window::since_help(default_window())))]
pub struct Args {
    /// What to print
    #[arg(long)]
    format: ExportFormat,
    #[command(flatten)]
    window: WindowArgs,
    /// Only this session: an id, the start of one, or for otlp a log's path
    #[arg(long, value_name = "SESSION")]
    session: Option<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum ExportFormat {
    /// OTLP/JSON spans, a request a line, with no content
    Otlp,
    /// A row for each run of an agent, safe to open in a spreadsheet
    Csv,
}

fn default_window() -> Window {
    Window::all()
}

impl Args {
    pub fn run(&self, context: &Context) -> Result<Exit> {
        let window = self.window.one(default_window(), context.now)?;
        let store = context.store(context.env(FolderAccess::Projects)?)?;
        console::print_long(|out| match self.format {
            ExportFormat::Csv => self.csv(out, &window, &store, context),
            ExportFormat::Otlp => self.otlp(out, &window, &store, context),
        })?;
        Ok(Exit::Success)
    }

    fn csv(&self, out: &mut dyn Write, window: &Window, store: &Store, context: &Context) -> Result<()> {
        let filter = Filter { session: self.session.as_deref(), ..Filter::during(window.range(context.now)) };
        let mut sheet = Sheet::new(out, &CSV_COLUMNS)?;
        let mut is_empty = true;
        store.each_invocation(&filter, |run| {
            is_empty = false;
            Ok(sheet.add(&serde_json::to_value(run)?)?)
        })?;
        if let Some(wanted) = self.session.as_ref().filter(|_| is_empty) {
            console::note(&format!("No run in a session `{wanted}`; `agentctl sessions` lists the ids."));
        }
        Ok(sheet.finish()?)
    }

    fn otlp(&self, out: &mut dyn Write, window: &Window, store: &Store, context: &Context) -> Result<()> {
        let env = context.env(FolderAccess::Projects)?;
        let origin = sync::origin(store, env)?;
        let mut export = |trace: SessionTrace| -> Result<()> {
            let findings = rules::run(&trace, &env.config.rules);
            for request in otlp::requests(&trace, &findings, &origin) {
                writeln!(out, "{}", output::inert_json(serde_json::to_string(&request)?))?;
            }
            Ok(())
        };
        if let Some(wanted) = &self.session {
            let trace = find_session::named(wanted, store, context)?.read(env, Capture::default())?;
            if trace.time_span().is_none_or(|(first, last)| {
                last >= window.start(context.now) && first <= window.end(context.now)
            }) {
                export(trace)?;
            }
        } else {
            let (present, gone): (Vec<_>, Vec<_>) = store
                .sessions("", window.range(context.now))?
                .into_iter()
                .partition(|session| session.has_transcript);
            for session in present {
                match FoundSession::claude(cache::sources(store, env, &session.id)?)
                    .read(env, Capture::default())
                {
                    Ok(trace) => export(trace)?,
                    Err(error) => console::warning(&format!("{error:#}")),
                }
            }
            if !gone.is_empty() {
                console::note(&format!(
                    "Left out: {} whose transcript is gone.",
                    counted(gone.len(), "session")
                ));
            }
        }
        Ok(())
    }
}
