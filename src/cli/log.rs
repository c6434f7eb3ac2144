//! `agentctl log`.

use std::collections::{BTreeSet, VecDeque};

use anyhow::Result;

use super::console::AT_A_TERMINAL;
use super::order::SortOrder;
use super::window::WindowArgs;
use super::{Context, Exit, console, summary, window};
use crate::config::project::FolderAccess;
use crate::history::store::{Filter, Store};
use crate::inventory::names;
use crate::inventory::names::NameIndex;
use crate::model::invocation::{Invocation, Status};
use crate::model::{Id, Kind};
use crate::output::View;
use crate::sys::clock::Window;
use crate::sys::fault::fault;
use crate::sys::redact;
use crate::{log, output};

/// A long list is laid out and printed in parts of this size, so that memory does not grow with it.
const ROWS_AT_ONCE: usize = 2000;

/// List agents' runs, or uses of another kind, the newest last
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  agentctl log --failed --since 7d
  agentctl log --agent code-reviewer --json | jq .cost_usd
  agentctl log --kind skill --since 7d")]
#[command(mut_arg("since", window::since_help(default_window())))]
pub struct Args {
    /// The kind whose uses to list; a plugin's are those of its skills, commands and servers
    /// [default: agent, unless --name means another kind]
    #[arg(long)]
    kind: Option<Kind>,
    /// Only this item's, by name or path; may be repeated
    #[arg(long, visible_alias = "name", value_name = "NAME")]
    agent: Vec<String>,
    /// Only those with this status; may be repeated
    #[arg(long, value_delimiter = ',')]
    status: Vec<Status>,
    /// Only runs that failed or were cut off, whatever their status
    #[arg(long)]
    failed: bool,
    /// Only this session's: an id, or the start of one
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// Only those from the machine of this name
    #[arg(long, value_name = "NAME")]
    origin: Option<String>,
    #[command(flatten)]
    window: WindowArgs,
    /// What the list is ordered by
    #[arg(long, value_name = "COLUMN", default_value = "time")]
    sort: SortOrder,
    /// Only the last N [default: 20 at a terminal, all when piped]
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<usize>,
    /// Print ledger lines, running ones too
    #[arg(long)]
    json: bool,
}

fn default_window() -> Window {
    Window::all()
}

impl Args {
    pub fn run(&self, context: &Context) -> Result<Exit> {
        let window = self.window.one(default_window(), context.now)?;
        let store = context.store(context.env(FolderAccess::Projects)?)?;
        let view = context.view();
        if let Some(origin) = &self.origin {
            summary::check_origin(origin, &store)?;
        }
        let time = window.range(context.now);
        let (kind, names) = self.kind_and_names(&store, context)?;
        let filter = Filter {
            agents: &names,
            statuses: &self.status,
            only_failed: self.failed,
            session: self.session.as_deref(),
            origin: self.origin.as_deref(),
            by_cost: self.sort == SortOrder::Cost,
            ..Filter::during(time)
        };
        let limit = self.limit.or(view.is_terminal.then_some(AT_A_TERMINAL));
        let total = if kind == Kind::Agent {
            self.print_runs(&filter, limit, &store, view)?
        } else if self.sort == SortOrder::Time {
            self.print_uses(kind, &filter, limit, &store, view)?
        } else {
            return Err(fault("only agents' runs have a cost to sort by", "leave out --sort"));
        };
        if total == 0 && kind != Kind::Agent {
            console::note("No use matches.");
        } else if total == 0 {
            console::note(&format!("No run matches.{}", self.suggestion(&store)?));
        } else if self.limit.is_none() && limit.is_some_and(|limit| total > limit) {
            let pick = self.sort.pick();
            console::note(&format!(
                "The {pick} {AT_A_TERMINAL} of {total}. Pipe it, or pass --limit, for more."
            ));
        }
        if kind == Kind::Plugin {
            console::note("The runs of plugins' agents are in `agentctl log`.");
        }
        context.explain_emptiness(&store)
    }

    /// The kind to list, and the names that history may have for the items that were asked for.
    fn kind_and_names(&self, store: &Store, context: &Context) -> Result<(Kind, Vec<String>)> {
        let kind = self.kind.unwrap_or(Kind::Agent);
        let mut names = self.agent.clone();
        if names.is_empty() {
            return Ok((kind, names));
        }
        let recorded = log::gather::recorded_names(store, kind)?;
        if names.iter().all(|name| recorded.contains(name)) {
            return Ok((kind, names));
        }
        let inventory = context.inventory(store)?;
        let without_file = recorded.iter().map(|name| Id::new(kind, name));
        let index = NameIndex::new(&inventory, without_file, &context.cwd, &context.places);
        let mut kinds = BTreeSet::new();
        for wanted in &self.agent {
            if recorded.contains(wanted) {
                kinds.insert(kind);
                continue;
            }
            let only = if index.means_agent(wanted, self.kind) { Some(Kind::Agent) } else { self.kind };
            for item in index.matches(wanted, only) {
                kinds.insert(item.id.kind);
                names.push(item.id.name.clone());
                names.push(redact::current().mask(&item.id.name).into_owned());
            }
        }
        if self.kind.is_some() || kinds.contains(&kind) {
            return Ok((kind, names));
        }
        if kinds.len() > 1 {
            let kinds: Vec<&str> = kinds.iter().map(|kind| kind.into_str()).collect();
            return Err(fault(format!("--name fits several kinds: {}", kinds.join(", ")), "add --kind"));
        }
        Ok((kinds.pop_first().unwrap_or(kind), names))
    }

    /// Prints the last `limit` uses, and returns how many there are.
    fn print_uses(
        &self,
        kind: Kind,
        filter: &Filter<'_>,
        limit: Option<usize>,
        store: &Store,
        view: View<'_>,
    ) -> Result<usize> {
        let (uses, total) = log::gather::last_uses(store, kind, filter, limit)?;
        if self.json {
            console::print(
                &uses.iter().map(|line| output::inert_json(line.line()) + "\n").collect::<String>(),
            )?;
        } else if !uses.is_empty() {
            console::print(&log::text::uses(&uses, view))?;
        }
        Ok(total)
    }

    /// Prints the last `limit` runs, and returns how many there are.
    fn print_runs(
        &self,
        filter: &Filter<'_>,
        limit: Option<usize>,
        store: &Store,
        view: View<'_>,
    ) -> Result<usize> {
        let mut total = 0;
        let mut kept = VecDeque::new();
        console::print_long(|out| {
            let mut has_heading = true;
            let mut write = |runs: &mut VecDeque<Invocation>| -> Result<()> {
                if self.json {
                    for run in &*runs {
                        writeln!(out, "{}", output::inert_json(run.line()))?;
                    }
                } else if !runs.is_empty() {
                    let table = log::text::runs(runs.make_contiguous(), view);
                    let rows = table.split_once('\n').map_or("", |(_, rows)| rows);
                    out.write_all(if has_heading { &table } else { rows }.as_bytes())?;
                }
                has_heading = false;
                runs.clear();
                Ok(())
            };
            store.each_invocation(filter, |run| {
                total += 1;
                kept.push_back(run);
                match limit {
                    Some(limit) if kept.len() > limit => drop(kept.pop_front()),
                    None if kept.len() == ROWS_AT_ONCE => write(&mut kept)?,
                    _ => {}
                }
                Ok(())
            })?;
            // A terminal's table has styles, which only `console::print` knows how to pass on.
            if view.is_terminal && !self.json { Ok(()) } else { write(&mut kept) }
        })?;
        if !kept.is_empty() {
            console::print(&log::text::runs(kept.make_contiguous(), view))?;
        }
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
