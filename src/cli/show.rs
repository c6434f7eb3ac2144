//! `agentctl show`.

use anyhow::Result;

use super::{Context, Exit, console, verdicts};
use crate::context::gather::Question;
use crate::inventory::names::NameIndex;
use crate::model::Kind;
use crate::show::{agent, choose, extension};
use crate::sys::clock::Window;
use crate::sys::shell;
use crate::usage::UsageIndex;
use crate::{context, prune, show};

/// One item: its problems, use and cost, and why it is not picked
///
/// Takes an agent, a skill, a command, an MCP server or a plugin. Of several definitions of a name it
/// shows the one that loads in the current folder.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  agentctl show code-reviewer
  agentctl show .claude/agents/tester.md
  agentctl show /deploy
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
        let loaded = context.load()?;
        let index = &loaded.index()?;
        let agents = show::gather::agents_without_file(index)?;
        let names = NameIndex::new(index.inventory, agents.clone(), &context.cwd, &context.places);
        // An agent's exact name needs no review of the other kinds.
        let is_exact = names.matches(&self.name, self.kind).iter().any(|item| item.id.name == self.name);
        if is_exact && names.means_agent(&self.name, self.kind) {
            return self.show_agent(&names, index, context);
        }

        let mut review = verdicts::quiet_review_of(index, &Kind::ALL, None, context)?;
        prune::gather::add_projects(index, &mut review.items, None)?;
        let question = Question { window: &Window::all(), project: None, cwd: &context.cwd };
        let costs = context::gather::footprint(index, &review, question)?;
        let listed = costs.rows.iter().filter(|row| row.definition().is_none()).map(|row| row.id.clone());
        let names =
            NameIndex::new(index.inventory, agents.into_iter().chain(listed), &context.cwd, &context.places);
        if names.means_agent(&self.name, self.kind) {
            return self.show_agent(&names, index, context);
        }
        let row = choose::row(&self.name, self.kind, &names, &costs.rows, index, &context.cwd);
        let definition = row.as_ref().ok().and_then(|row| row.definition());
        verdicts::warn_of(&show::gather::unreadable_for(definition, &review.unreadable), context);
        let details = show::gather::extension(index, row?, &costs, review.limits, &context.cwd)?;
        if self.json {
            console::print_json(show::json::Extension::new(&details, context.view()))
        } else {
            console::print(&extension::text(&details, context.view()))
        }
    }

    fn show_agent<'a>(
        &self,
        names: &NameIndex<'a>,
        index: &'a UsageIndex<'_>,
        context: &Context,
    ) -> Result<Exit> {
        let (name, files) = choose::agent(&self.name, names, index, &context.cwd)?;
        let same_name = names.matches(&self.name, self.kind);
        if let Some(other) = same_name.iter().find(|item| item.id.kind != Kind::Agent) {
            let kind = other.id.kind;
            console::note(&format!(
                "This is the agent; --kind {} shows the {} of the same name.",
                kind.into_str(),
                kind.noun()
            ));
        }
        if files.is_empty() && show::gather::archived_names(index).contains(&name) {
            let restore = context.places.command(&shell::with_name("restore", &name, ""));
            console::note(&format!("It is archived; `{restore}` puts it back."));
        }
        let mut review = verdicts::review_of(index, &[Kind::Agent], Some(&files), context)?;
        prune::gather::add_git_notes(&mut review);
        let item = review.items.first();
        let runs = show::gather::runs_of(index, &name, item)?;
        let details = show::gather::agent(index, &name, item, &runs, review.limits, &context.cwd)?;
        if self.json {
            console::print_json(show::json::Show::new(&details, context.view()))
        } else {
            console::print(&agent::text(&details, context.view()))
        }
    }
}
