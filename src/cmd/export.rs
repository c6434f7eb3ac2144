//! `agentctl export`.

use std::io::Write;

use anyhow::Result;

use super::find_session::{self, Found};
use super::{Context, Exit, output};
use crate::history::{Filter, History};
use crate::render::csv::Sheet;
use crate::render::otlp;
use crate::sys::clock::Window;
use crate::sys::project::Reach;
use crate::sys::text::counted;
use crate::trace::{Trace, rules};
use crate::transcript::beat::Capture;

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
pub struct Args {
    /// What to print
    #[arg(long)]
    format: Format,
    /// Only this window's (24h, 7d, 12w)
    #[arg(long, value_name = "WINDOW", default_value = "all")]
    since: Window,
    /// Only this session: an id, the start of one, or for otlp a log's path
    #[arg(long, value_name = "SESSION")]
    session: Option<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// OTLP/JSON spans, a request a line, with no content
    Otlp,
    /// A row for each invocation, safe to open in a spreadsheet
    Csv,
}

impl Args {
    pub fn run(&self, context: &Context) -> Result<Exit> {
        let history = context.history(context.setting(Reach::Projects)?)?;
        match self.format {
            Format::Csv => self.csv(&history, context),
            Format::Otlp => self.otlp(&history, context),
        }?;
        Ok(Exit::Success)
    }

    fn csv(&self, history: &History, context: &Context) -> Result<()> {
        let filter = Filter {
            session: self.session.as_deref(),
            ..Filter::during(self.since.start(context.now)..=context.now)
        };
        let mut sheet = Sheet::new(output::stream(), &CSV_COLUMNS)?;
        let mut is_empty = true;
        history.each_invocation(&filter, |run| {
            is_empty = false;
            Ok(sheet.add(&serde_json::to_value(run)?)?)
        })?;
        if let Some(wanted) = self.session.as_ref().filter(|_| is_empty) {
            output::note(&format!(
                "No invocation in a session `{wanted}`; `agentctl sessions` lists the ids."
            ));
        }
        Ok(sheet.finish()?)
    }

    fn otlp(&self, history: &History, context: &Context) -> Result<()> {
        let (setting, mut out) = (context.setting(Reach::Projects)?, output::stream());
        let origin = history.origin(setting)?;
        let mut export = |trace: Trace| -> Result<()> {
            let findings = rules::run(&trace, &setting.config.rules);
            Ok(otlp::requests(&trace, &findings, &origin)
                .try_for_each(|request| writeln!(out, "{request}"))?)
        };
        if let Some(wanted) = &self.session {
            let trace = find_session::named(wanted, history, context)?.read(setting, Capture::default())?;
            if trace.time_span().is_none_or(|(_, last)| last >= self.since.start(context.now)) {
                export(trace)?;
            }
        } else {
            let (present, gone): (Vec<_>, Vec<_>) = history
                .sessions("", self.since.start(context.now)..=context.now)?
                .into_iter()
                .partition(|session| session.has_transcript);
            for session in present {
                match Found::Claude(history.sources(&session.id)?).read(setting, Capture::default()) {
                    Ok(trace) => export(trace)?,
                    Err(error) => output::warning(&format!("{error:#}")),
                }
            }
            if !gone.is_empty() {
                output::note(&format!(
                    "Left out: {} whose transcript is gone.",
                    counted(gone.len(), "session")
                ));
            }
        }
        Ok(out.flush()?)
    }
}
