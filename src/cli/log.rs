//! `agentctl log`.

use std::collections::{BTreeSet, VecDeque};
use std::io::Write;

use anyhow::Result;

use super::console::AT_A_TERMINAL;
use super::order::Order;
use super::{Context, Exit, console, log_uses, summary};
use crate::config::project::FolderAccess;
use crate::history::store::{Filter, Store};
use crate::inventory::names;
use crate::model::Kind;
use crate::model::invocation::{Invocation, Status};
use crate::output::View;
use crate::sys::clock::Window;
use crate::sys::fault::fault;
use crate::{log, output};

/// A long list is laid out and printed in parts of this size, so that memory does not grow with it.
const ROWS_AT_ONCE: usize = 2000;

/// List invocations, or uses of another kind, the newest last
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  agentctl log --status error --since 7d
  agentctl log --agent code-reviewer --json | jq .cost_usd
  agentctl log --kind skill --since 7d")]
pub struct Args {
    /// The kind whose uses to list; a plugin's are those of its skills, commands and servers
    #[arg(long, default_value = "agent")]
    kind: Kind,
    /// Only this agent's, or this skill's and so on; may be repeated
    #[arg(long, visible_alias = "name", value_name = "NAME")]
    agent: Vec<String>,
    /// Only those with this status; may be repeated
    #[arg(long, value_delimiter = ',')]
    status: Vec<Status>,
    /// Only this session's: an id, or the start of one
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// Only those from the machine of this name
    #[arg(long, value_name = "NAME")]
    origin: Option<String>,
    /// Only this window's (24h, 7d, 12w)
    #[arg(long, value_name = "WINDOW", default_value = "all")]
    since: Window,
    /// What the list is ordered by
    #[arg(long, value_name = "COLUMN", default_value = "time")]
    sort: Order,
    /// Only the last N [default: 20 at a terminal, all when piped]
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<usize>,
    /// Print ledger lines, running ones too
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(&self, context: &Context) -> Result<Exit> {
        let store = context.store(context.env(FolderAccess::Projects)?)?;
        let view = context.view();
        if let Some(origin) = &self.origin {
            summary::check_origin(origin, &store)?;
        }
        let time = self.since.start(context.now)..=context.now;
        let filter = Filter {
            agents: &self.agent,
            statuses: &self.status,
            session: self.session.as_deref(),
            origin: self.origin.as_deref(),
            by_cost: self.sort == Order::Cost,
            ..Filter::during(time)
        };
        let limit = self.limit.or(view.is_terminal.then_some(AT_A_TERMINAL));
        let total = if self.kind == Kind::Agent {
            self.print_runs(&filter, limit, &store, view)?
        } else if self.sort == Order::Time {
            log_uses::print(self.kind, &filter, limit, self.json, &store, context)?
        } else {
            return Err(fault("only agents' runs have a cost to sort by", "leave out --sort"));
        };
        if total == 0 && self.kind != Kind::Agent {
            console::note("No use matches.");
        } else if total == 0 {
            console::note(&format!("No invocation matches.{}", self.suggestion(&store)?));
        } else if self.limit.is_none() && limit.is_some_and(|limit| total > limit) {
            let pick = self.sort.pick();
            console::note(&format!(
                "The {pick} {AT_A_TERMINAL} of {total}. Pipe it, or pass --limit, for more."
            ));
        }
        if self.kind == Kind::Plugin {
            console::note("The runs of plugins' agents are in `agentctl log`.");
        }
        context.explain_emptiness(&store)
    }

    /// Prints the last `limit` runs, and returns how many there are.
    fn print_runs(
        &self,
        filter: &Filter<'_>,
        limit: Option<usize>,
        store: &Store,
        view: View<'_>,
    ) -> Result<usize> {
        let mut out = console::stream();
        let mut has_heading = true;
        let mut print = |runs: &mut VecDeque<Invocation>| -> Result<()> {
            if self.json {
                for run in &*runs {
                    writeln!(out, "{}", output::inert_json(run.line()))?;
                }
            } else if !runs.is_empty() {
                let table = log::text::text(runs.make_contiguous(), view);
                if view.is_terminal {
                    console::print(&table)?;
                } else {
                    let rows = table.split_once('\n').map_or("", |(_, rows)| rows);
                    out.write_all(if has_heading { &table } else { rows }.as_bytes())?;
                }
            }
            has_heading = false;
            runs.clear();
            Ok(out.flush()?)
        };
        let mut kept = VecDeque::new();
        let mut total = 0;
        store.each_invocation(filter, |run| {
            total += 1;
            kept.push_back(run);
            match limit {
                Some(limit) if kept.len() > limit => drop(kept.pop_front()),
                None if kept.len() == ROWS_AT_ONCE => print(&mut kept)?,
                _ => {}
            }
            Ok(())
        })?;
        print(&mut kept)?;
        Ok(total)
    }

    /// For an agent's name that history has never seen.
    fn suggestion(&self, store: &Store) -> Result<String> {
        let known = if self.agent.is_empty() { BTreeSet::new() } else { store.agent_names()? };
        let unknown = self.agent.iter().find(|name| !known.contains(*name));
        let nearest = unknown.and_then(|name| names::nearest(name, known.iter().map(String::as_str)));
        Ok(nearest.map_or(String::new(), |name| format!(" Did you mean `{name}`?")))
    }
}
