//! `agentctl statusline`. Claude Code runs it after every message, so it never fails and never waits.

use std::io::IsTerminal;
use std::path::PathBuf;

use anyhow::{Context as _, Result};
use clap::{Args as _, FromArgMatches};
use serde::Deserialize;

use super::context::{Context, Globals};
use super::{console, hook};
use crate::budget::meter::Meter;
use crate::config::Config;
use crate::config::prices::Prices;
use crate::sys::fault;
use crate::sys::raw::Raw;
use crate::transcripts::claude::discover;
use crate::transcripts::claude::discover::FileKind;
use crate::{budget, config};

/// This session's subagents and their cost, in one line
///
/// Reads Claude Code's status-line JSON on stdin, and always exits 0. `agentctl install --statusline` sets it up.
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  agentctl --demo statusline")]
pub struct Args {
    /// Print the figures as JSON, for a status line of your own
    #[arg(long)]
    json: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct StatusInput<'a> {
    session_id: Raw<'a>,
    transcript_path: Raw<'a>,
}

struct CurrentSession {
    id: String,
    transcript: Option<PathBuf>,
}

pub fn run_without_fail() {
    if let Ok(Err(error)) = std::panic::catch_unwind(run) {
        console::error(&error);
    }
}

fn run() -> Result<()> {
    let command = hook::alone(Args::augment_args(clap::Command::new("statusline")));
    let matches = command.try_get_matches()?;
    let args = Args::from_arg_matches(matches.subcommand().context("no command")?.1)?;
    let context = Context::new(&Globals::from_arg_matches(&matches)?)?;
    let session = if context.is_demo { sample(&context)? } else { from_stdin(&context)? };

    let mut config: Option<Config> =
        config::read_toml(&context.places.config()).ok().map(Option::unwrap_or_default);
    let own_prices = config.as_ref().and_then(|config| Prices::with_overrides(&config.prices).ok());
    let prices = match own_prices {
        Some(prices) => prices,
        None => {
            config = None;
            Prices::with_overrides(&Default::default())?
        }
    };
    let meter = Meter::new(&session.id, session.transcript.as_deref(), &context.places, &prices);
    let spent = meter.context("the input names no session")?.session_with_cut_off();
    let budget = config.as_ref().map(|config| &config.budget);
    if args.json {
        console::print_json(budget::json::BudgetJson::new(spent, budget))?;
    } else {
        console::print(&budget::text::status_line(spent, budget))?;
    }
    Ok(())
}

fn from_stdin(context: &Context) -> Result<CurrentSession> {
    if std::io::stdin().is_terminal() {
        let hint = "`agentctl install --statusline` has Claude Code run it";
        return Err(fault::fault("it reads a session's JSON on stdin", hint));
    }
    let text = hook::read_event()?;
    let input: StatusInput = serde_json::from_str(&text).context("stdin holds no valid JSON")?;
    let transcript = input.transcript_path.string().map(|path| context.places.expand(path));
    let by_file = transcript.as_ref().and_then(|path| Some(path.file_stem()?.to_str()?.to_owned()));
    Ok(CurrentSession { id: input.session_id.string().or(by_file).unwrap_or_default(), transcript })
}

/// The demo's session with the most written by one subagent.
fn sample(context: &Context) -> Result<CurrentSession> {
    let all = discover::everything(&[context.places.projects()]).transcripts;
    let agents = all.into_iter().filter(|file| file.kind == FileKind::Agent);
    let id = agents.map(|file| (file.stamp.size, file.session)).max().and_then(|(_, session)| session);
    Ok(CurrentSession { id: id.context("the demo has no subagent")?, transcript: None })
}
