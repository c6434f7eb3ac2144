//! `agentctl context`.

use std::path::PathBuf;

use anyhow::Result;

use super::window::WindowArgs;
use super::{Context, Exit, console, project, verdicts, window};
use crate::config::project::FolderAccess;
use crate::context::gather::Question;
use crate::context::text::ShownRows;
use crate::model::Kind;
use crate::prune::plan::{Asked, Plan};
use crate::sys::clock::Window;
use crate::{context, prune, switches};

/// What every session loads, and how much of it is unused
///
/// Shows the real first request of the newest session in this folder, hooks that fail or are slow, and the
/// agents, skills, commands, MCP servers and plugins, the most expensive unused ones first.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  agentctl context
  agentctl context 7d --kind skill --all
  agentctl context --project .")]
#[command(mut_arg("since", window::since_help(default_window())))]
pub struct Args {
    #[command(flatten)]
    window: WindowArgs,
    /// Only this kind
    #[arg(long)]
    kind: Option<Kind>,
    /// Only this project's sessions and settings
    #[arg(long, value_name = "DIR")]
    project: Option<PathBuf>,
    /// List everything, not only the largest
    #[arg(long)]
    all: bool,
    /// Print everything as JSON
    #[arg(long)]
    json: bool,
}

fn default_window() -> Window {
    Window::days(30)
}

impl Args {
    pub fn run(&self, context: &Context) -> Result<Exit> {
        let window = self.window.one(default_window(), context.now)?;
        let project = self.project.as_ref().map(|wanted| project::resolve(wanted, context)).transpose()?;
        let env = context.env(FolderAccess::Projects)?;
        let store = context.store(env)?;
        let loaded = context.load_with(store, env, project.as_deref())?;
        let index = &loaded.index()?;
        let mut review = verdicts::review_of(index, &Kind::ALL, None, context)?;
        prune::gather::add_projects(index, &mut review.items, None)?;
        let question = Question { window: &window, project: project.as_deref(), cwd: &context.cwd };
        let costs = context::gather::footprint(index, &review, question)?;
        let startup = context::startup::gather(index, &costs.folder, question)?;
        let view = context.view();
        if self.json {
            return console::print_json(context::json::ContextJson::new(
                &costs,
                &startup,
                self.kind,
                review.limits,
                view,
            ));
        }
        let everything =
            Asked { kinds: Some(self.kind.as_ref().map_or(&Kind::ALL, std::slice::from_ref)), project: None };
        let plan = Plan::new(&review, everything, &switches::setup::Setup::gather(index, &Kind::ALL)?);
        let shown =
            ShownRows { costs: &costs, startup: &startup, plan: &plan, kind: self.kind, all: self.all };
        console::print(&context::text::text(&shown, view))
    }
}
