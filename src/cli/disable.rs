//! `agentctl disable`.

use std::collections::BTreeSet;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::ValueEnum;
use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::{Context, Exit, console, project};
use crate::change::settings_file::SwitchedOff;
use crate::config::project::{FolderAccess, would_track};
use crate::config::switched::Switched;
use crate::history::requests;
use crate::inventory::Key;
use crate::model::{Id, Kind};
use crate::prune::Item;
use crate::switches::json::{SwitchJson, SwitchesJson};
use crate::switches::proof;
use crate::switches::setup::{Order, Setup};
use crate::switches::tools;
use crate::sys::clock::Window;
use crate::sys::fault::fault;
use crate::sys::text::counted;
use crate::usage::UsageIndex;
use crate::{prune, switches};

/// Switch something off, everywhere or in one project
///
/// Writes Claude Code's own switch for an agent, skill, command, MCP server, plugin or built-in tool, and
/// moves no file. Without a name, lists what is off and whether later sessions confirm it.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  agentctl disable kit:translator       One agent of a plugin
  agentctl disable notes --project .    Only in this project
  agentctl disable Workflow --kind tool
  agentctl disable                      What is off, and what that saves")]
pub struct Args {
    /// What to switch off, by name or path
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// Which kind is meant, where several have the name. A built-in tool always needs it
    #[arg(long, value_parser = kind_of_switch())]
    kind: Option<Kind>,
    /// Only in this project, through its settings.local.json
    #[arg(long, value_name = "DIR")]
    project: Option<PathBuf>,
    /// Show the changes, and make none
    #[arg(long, requires = "names")]
    dry_run: bool,
    /// Print the list, or what was switched off, as JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(&self, context: &Context) -> Result<Exit> {
        let project =
            self.project.as_ref().map(|folder| project::resolve_writable(folder, context)).transpose()?;
        let env = context.env(FolderAccess::Projects)?;
        let loaded = context.load_with(context.store(env)?, env, project.as_deref())?;
        let index = &loaded.index()?;
        if self.names.is_empty() {
            // Else a switch that the user takes out now, and later writes themselves, would pass for ours.
            if context.places.switch_list().exists() && !loaded.store.is_read_only {
                context.change("disable", false).make(|draft| draft.switch_on(&[]))?;
            }
            return self.list(proof::proofs(index)?, project, context);
        }
        let setup = Setup::gather(index, &Kind::ALL)?;
        if self.kind == Some(Kind::Tool) {
            return self.switch_off(&self.tool_orders(project.as_deref(), &setup, index)?, &setup, context);
        }
        let inventory = index.inventory;
        let names = setup.names(&self.names, &context.cwd);
        let mut ids = Vec::new();
        for name in &self.names {
            if names.matches(name, self.kind).is_empty()
                && tools::known_sizes(index.store)?.contains_key(name)
            {
                return Err(fault(
                    format!("`{name}` is a built-in tool"),
                    "add --kind tool to switch it off",
                ));
            }
            ids.push(names.find_id(name, self.kind)?);
        }
        let mut seen = HashSet::new();
        ids.retain(|id| seen.insert(id.clone()));
        let named: Vec<_> = ids.iter().flat_map(|id| inventory.named(id)).collect();
        let review = prune::gather::review(index, prune::gather::search(index)?, &Kind::ALL, Some(&named))?;
        let by_key: HashMap<&Key, &Item> =
            review.items.iter().map(|item| (&item.definition.key, item)).collect();
        let mut orders = Vec::new();
        for id in &ids {
            let items =
                inventory.named(id).map(|definition| by_key[&definition.key].with_mentions()).collect();
            orders.push(setup.order(id, project.as_deref(), items)?);
        }
        self.switch_off(&orders, &setup, context)
    }

    fn tool_orders(
        &self,
        project: Option<&Path>,
        setup: &Setup<'_>,
        index: &UsageIndex<'_>,
    ) -> Result<Vec<Order<'static>>> {
        let sizes = tools::known_sizes(index.store)?;
        let names: BTreeSet<&String> = self.names.iter().collect();
        let orders =
            names.iter().map(|name| tools::order(name, project, &sizes, setup)).collect::<Result<_>>()?;
        let uses = requests::tool_uses(
            index.store,
            index.env.prices,
            Window::days(30).range(index.env.now),
            |_| true,
        )?;
        for name in names {
            if name == tools::LOADS_TOOLS {
                console::warning(&format!(
                    "without {name}, every deferred tool is sent whole, which takes more context"
                ));
            } else if let Some(count) = uses.get(name) {
                console::warning(&format!(
                    "{name} is in use: {} in the last 30 days",
                    counted(*count, "call")
                ));
            }
        }
        Ok(orders)
    }

    fn switch_off(&self, orders: &[Order<'_>], setup: &Setup<'_>, context: &Context) -> Result<Exit> {
        let ids: Vec<Id> = orders.iter().map(|order| order.switch.id()).collect();
        let switches: Vec<Switched> = orders.iter().map(|order| order.switch.clone()).collect();
        let made = context.change("disable", self.dry_run).make(|draft| draft.switch_off(&switches))?;
        warn(orders, &ids, &made.value.changed, setup, context);
        self.print_result(&made.value, &made.report, context)?;
        if !self.dry_run {
            context.note_change_to_demo();
        }
        Ok(Exit::Success)
    }

    fn list(
        &self,
        mut proofs: Vec<proof::Proof>,
        project: Option<PathBuf>,
        context: &Context,
    ) -> Result<Exit> {
        let project = project.map(|root| context.places.shorten(root));
        proofs.retain(|proof| self.kind.is_none_or(|kind| proof.switch.kind == kind));
        proofs.retain(|proof| {
            project.is_none() || proof.switch.project.is_none() || proof.switch.project == project
        });
        if self.json {
            let all = proofs.iter().map(|proof| SwitchJson::with_proof(proof, &context.places));
            return console::print_json(SwitchesJson::InEffect(all.collect()));
        }
        console::print(&switches::text::list(&proofs, context.view()))
    }

    fn print_result(&self, done: &SwitchedOff, report: &[String], context: &Context) -> Result<Exit> {
        let view = context.view();
        if self.json {
            let changed = done.changed.iter().map(|switch| SwitchJson::new(switch, &context.places));
            return console::print_json(SwitchesJson::Disabled(changed.collect()));
        }
        for (switch, line) in &done.already_off {
            console::print(&switches::text::already_off(switch, *line, view))?;
        }
        if self.dry_run && !done.changed.is_empty() {
            return console::print_steps(report);
        }
        console::print(&switches::text::disabled(&done.changed, view))
    }
}

/// Every kind, and built-in tools.
pub fn kind_of_switch() -> impl TypedValueParser<Value = Kind> {
    let names = Kind::ALL.into_iter().chain([Kind::Tool]).map(|kind| kind.into_str());
    PossibleValuesParser::new(names).map(|name| Kind::from_str(&name, false).unwrap_or(Kind::Tool))
}

/// `going` lists every item that the same change removes or switches off.
pub fn warn(orders: &[Order<'_>], going: &[Id], changed: &[Switched], setup: &Setup<'_>, context: &Context) {
    for (caution, names) in setup.cautions(orders, going) {
        console::warning(&switches::text::caution(&caution, &names, &setup.client, context.view()));
    }
    let projects: BTreeSet<&String> = changed.iter().filter_map(|switch| switch.project.as_ref()).collect();
    for project in projects {
        if would_track(&context.places.expand(project), ".claude/settings.local.json") {
            console::warning(&format!(
                "git would track .claude/settings.local.json in {project}; add it to .gitignore"
            ));
        }
    }
}
