//! `agentctl show`.

use anyhow::Result;

use super::{Context, Exit, console, show_extension, verdicts};
use crate::change::archive;
use crate::history::store::Filter;
use crate::inventory::agents::BUILT_IN;
use crate::inventory::{Definition, names};
use crate::model::Kind;
use crate::prune::profile::Profile;
use crate::show::agent;
use crate::show::agent::Shown;
use crate::sys::clock::Millis;
use crate::sys::shell;
use crate::usage::UsageIndex;
use crate::{cost, show};

/// One thing: its use, cost and verdict, and why it is not picked
///
/// Takes an agent, a skill, a command, an MCP server or a plugin. Of several definitions of a name it
/// shows the one that loads in the current folder.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  agentctl show code-reviewer
  agentctl show .claude/agents/tester.md
  agentctl show github --kind mcp")]
pub struct Args {
    /// Its name or path
    name: String,
    /// Its kind, where several share the name [default: an agent, if there is one]
    #[arg(long)]
    kind: Option<Kind>,
    /// Print it as JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(&self, context: &Context) -> Result<Exit> {
        let loaded = context.load_for_verdicts()?;
        let index = &loaded.index()?;
        let named = match self.kind {
            None | Some(Kind::Agent) => self.find_agent(index, context)?,
            Some(_) => None,
        };
        let Some(named) = named else {
            return show_extension::run(&self.name, self.kind, self.json, index, context);
        };
        let review = verdicts::review_of(index, &[Kind::Agent], Some(&named), context)?;
        let item = review.items.first();
        let name = item.map_or(self.name.as_str(), |item| item.definition.name());
        let runs = match item {
            Some(item) if !item.definition.is_broken() => index.runs_of(item.definition, Millis::MIN)?,
            _ => loaded.store.invocations(&Filter {
                agents: &[name.into()],
                ..Filter::during(Millis::MIN..=context.now)
            })?,
        };
        let profile = Profile::of(item.and_then(|item| item.definition.agent()), &runs);
        let account = cost::gather::account_of(index, &runs)?;
        let obstacles = match item {
            Some(item) => show::gather::obstacles(index, item.definition, None, &context.cwd)?,
            None => Vec::new(),
        };
        let shown = Shown { obstacles, name, item, runs: &runs, profile, account, limits: review.limits };
        if self.json {
            console::print_json(show::json::Show::new(&shown, context.view()))
        } else {
            console::print(&agent::text(&shown, context.view()))
        }
    }

    /// The files of the agent that is meant. It has none if it is built in, archived or only in history.
    fn find_agent<'a>(
        &self,
        index: &'a UsageIndex<'_>,
        context: &Context,
    ) -> Result<Option<Vec<&'a Definition>>> {
        let inventory = index.inventory;
        let namesakes: Vec<&Definition> =
            inventory.definitions.iter().filter(|definition| definition.name() == self.name).collect();
        let (agents, others): (Vec<&Definition>, Vec<&Definition>) =
            namesakes.into_iter().partition(|definition| definition.kind() == Kind::Agent);
        let found = names::find(&self.name, inventory, &context.cwd, &context.places);
        if found.is_ok() || !agents.is_empty() {
            if let Some(other) = others.first().filter(|_| self.kind.is_none()) {
                console::note(&format!(
                    "This is the agent; --kind {} shows its namesake.",
                    other.kind().into_str()
                ));
            }
            let loaded = show::gather::loaded_in(index, &agents, &context.cwd);
            return if found.is_err() && !loaded.is_empty() { Ok(Some(loaded)) } else { found.map(Some) };
        }
        if !others.is_empty() && self.kind.is_none() {
            return Ok(None);
        }
        if archive::list(index.env.places).0.iter().any(|entry| entry.manifest.name == self.name) {
            console::note(&format!(
                "It is archived; `{}` puts it back.",
                context.places.command(&shell::with_name("restore", &self.name, ""))
            ));
            return Ok(Some(Vec::new()));
        }
        let is_known =
            BUILT_IN.contains(&self.name.as_str()) || index.store.agent_names()?.contains(&self.name);
        Ok(is_known.then(Vec::new))
    }
}
