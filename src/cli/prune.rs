//! `agentctl prune`.

use std::path::PathBuf;

use anyhow::Result;
use clap::ValueEnum;

use super::{Context, Exit, console, environment, project, prune_apply, verdicts};
use crate::config::project::FolderAccess;
use crate::inventory::names::NameIndex;
use crate::inventory::{Definition, names};
use crate::model::Kind;
use crate::prune;
use crate::prune::plan::{Action, Asked, Plan};
use crate::prune::text::applied;
use crate::switches::setup::Setup;
use crate::sys::fault::fault;
use crate::sys::shell;

/// Review what can go, and archive it or switch it off
///
/// Gives every agent a verdict, with the evidence; --kind does so for the rest of the setup. Nothing
/// changes without --apply, and nothing is ever deleted: `agentctl restore --last` undoes it.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  agentctl prune                       The review of agents
  agentctl prune --kind all --apply    Choose from a checklist
  agentctl prune --project .           What this project never uses
  agentctl prune old-helper --apply    Archive one agent, whatever its verdict")]
pub struct Args {
    /// Only these, by name or path
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// Review this kind, and switch off what cannot be archived
    #[arg(long)]
    kind: Option<Kinds>,
    /// Judge by one project's sessions, and switch off only there
    #[arg(long, value_name = "DIR")]
    project: Option<PathBuf>,
    /// Give every one a row, as when the output is piped
    #[arg(long)]
    all: bool,
    /// Archive or switch off what is named, or else what has the verdict `remove`
    #[arg(long)]
    apply: bool,
    /// Do not ask
    #[arg(short, long, requires = "apply")]
    yes: bool,
    /// Print the verdicts as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Kinds {
    Agent,
    Skill,
    Command,
    Mcp,
    Plugin,
    All,
}

impl Kinds {
    fn each(self) -> &'static [Kind] {
        match self {
            Self::Agent => &[Kind::Agent],
            Self::Skill => &[Kind::Skill],
            Self::Command => &[Kind::Command],
            Self::Mcp => &[Kind::Mcp],
            Self::Plugin => &[Kind::Plugin],
            Self::All => &Kind::ALL,
        }
    }
}

impl Args {
    pub fn run(&self, context: &Context) -> Result<Exit> {
        if self.apply && !self.yes && !environment::is_attended() {
            return Err(fault(
                "--apply asks before it moves a file, and there is no terminal",
                "add --yes to archive without being asked",
            ));
        }
        let project =
            self.project.as_ref().map(|folder| project::resolve_writable(folder, context)).transpose()?;
        let asked = Asked { kinds: self.kind.map(Kinds::each), project: project.as_deref() };
        if !self.apply {
            return self.with_plan(asked, context, |plan, setup| self.show(plan, setup, context));
        }
        let ask = |plan: &Plan<'_>, setup: &Setup<'_>| {
            check(plan, setup, context)?;
            prune_apply::ask(plan, context)
        };
        let answers = if self.yes { None } else { Some(self.with_plan(asked, context, ask)?) };
        // Judge again on fresh history, under the lock, so that nobody can add a keep in between.
        let change = context.change("prune", false);
        if !context.has_no_folders() {
            change.lock()?;
        }
        self.with_plan(asked, context, |plan, setup| {
            check(plan, setup, context)?;
            let (chosen, keeps) = match &answers {
                Some(answers) => (answers.still_ticked(plan), &answers.keeps[..]),
                None => (plan.taken_by_yes(), &[][..]),
            };
            let done = prune_apply::take(&chosen, keeps, &change, setup, context)?;
            console::note(&applied::left_out(plan, self.yes, context.view()));
            let view = context.view();
            if self.json {
                return console::print_json(prune::json::Prune::new(plan, &done, setup.inventory, view));
            }
            console::print(
                &(applied::lines(&done, keeps, view) + &applied::total(&done, keeps, asked, view)),
            )?;
            context.note_change_to_demo();
            Ok(Exit::Success)
        })
    }

    /// Reviews, and hands the result to `then`.
    fn with_plan<T>(
        &self,
        asked: Asked<'_>,
        context: &Context,
        then: impl for<'a> FnOnce(&'a Plan<'a>, &Setup<'_>) -> Result<T>,
    ) -> Result<T> {
        let env = context.env(FolderAccess::Projects)?;
        // Stored history may lack a use from a minute ago, and a file in use would then be archived.
        let store = if self.apply { context.synced_store(env)? } else { context.store(env)? };
        let loaded = context.load_with(store, env, asked.project)?;
        let index = &loaded.index()?;
        let setup = Setup::gather(index, asked.kinds.unwrap_or(&[Kind::Agent]))?;
        let names = setup.names(&self.names, &context.cwd);
        let mut named = Vec::new();
        for name in &self.names {
            named.extend(definitions_to_review(name, asked, &names, &setup)?);
        }
        // One kind can keep another, and a switch reaches a skill and a command alike.
        let kinds: &[Kind] = if asked.is_plain() { &[Kind::Agent] } else { &Kind::ALL };
        let mut review = verdicts::review_of(index, kinds, (!named.is_empty()).then_some(&named), context)?;
        match asked.project {
            Some(root) => prune::gather::narrow(index, &mut review, root)?,
            None => prune::gather::add_git_notes(&mut review),
        }
        then(&Plan::new(&review, asked, &setup), &setup)
    }

    fn show<'a>(&self, plan: &'a Plan<'a>, setup: &Setup<'_>, context: &Context) -> Result<Exit> {
        let view = context.view();
        if self.json {
            return console::print_json(prune::json::Prune::new(plan, &[], setup.inventory, view));
        }
        let is_whole = self.all || !view.is_terminal || plan.review.is_named;
        console::print(&prune::text::text(plan, is_whole, view))
    }
}

/// Fails if something was named that cannot be archived or switched off.
fn check(plan: &Plan<'_>, setup: &Setup<'_>, context: &Context) -> Result<()> {
    for candidate in &plan.candidates {
        match candidate.action {
            Action::Archive if !candidate.items[0].can_be_archived() => {
                return Err(refusal(candidate.definition(), context));
            }
            Action::Archive => {}
            Action::SwitchOff(_) => setup.check(candidate.id())?,
        }
    }
    Ok(())
}

/// The definitions to review for one name.
fn definitions_to_review<'a>(
    name: &str,
    asked: Asked<'_>,
    names: &NameIndex<'a>,
    setup: &Setup<'a>,
) -> Result<Vec<&'a Definition>> {
    let kind = match asked.kinds {
        None => Some(Kind::Agent),
        Some([only]) => Some(*only),
        Some(_) => None,
    };
    // Of several agents with one name, only the one that is meant may be archived.
    if asked.project.is_none()
        && (kind == Some(Kind::Agent) || names.find_id(name, kind)?.kind == Kind::Agent)
    {
        return names.find_agent_files(name);
    }
    let found: Vec<_> = setup.inventory.named(&names.find_id(name, kind)?).collect();
    if found.is_empty() {
        return Err(names::without_verdict(name, None, setup.places));
    }
    if asked.project.is_some_and(|root| !found.iter().any(|definition| definition.is_in_project(root))) {
        return Err(fault(format!("`{name}` belongs to another project"), "leave out --project"));
    }
    Ok(found)
}

fn refusal(definition: &Definition, context: &Context) -> anyhow::Error {
    let name = definition.name();
    match &definition.source.plugin {
        Some(id) => fault(
            format!("`{name}` belongs to a plugin, whose files agentctl never touches"),
            format!(
                "to switch off the agent: {}\n      or the whole plugin: {}",
                context.places.command(&shell::with_name("disable", name, "")),
                shell::with_name("claude plugin disable", id, "")
            ),
        ),
        None => fault(format!("`{name}` is a managed agent"), "ask your administrator; nothing was changed"),
    }
}
