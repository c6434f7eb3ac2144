//! `agentctl tune`.

use anyhow::Result;

use super::checklist::{ChecklistRow, Choice};
use super::window::WindowArgs;
use super::{Context, Exit, checklist, console, environment, index, window};
use crate::change::key_edit::{KeyEdit, Tuning};
use crate::change::step::FileDiff;
use crate::config::project::FolderAccess;
use crate::inventory::Definition;
use crate::inventory::names::NameIndex;
use crate::model::{Id, Kind};
use crate::output::units;
use crate::sys::clock::Window;
use crate::sys::fault::fault;
use crate::sys::files::real_path;
use crate::sys::text::printable;
use crate::tune::findings::{Dismissal, Findings, Proposal};
use crate::tune::{self, default_window, text};
use crate::usage::UsageIndex;
use crate::{cost, show};

/// Make the agents in use cheaper, and check that it worked
///
/// Opens with what earlier changes did. Then proposes a cheaper model, fewer tools, another cache lifetime or
/// earlier compaction, each with its saving and its risk. `restore --last` undoes an edit.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  agentctl tune 7d
  agentctl tune code-reviewer --dry-run
  agentctl tune --apply
  agentctl tune --apply --yes --only cache-ttl,model")]
#[command(mut_arg("since", window::since_help(default_window())))]
pub struct Args {
    /// Only this agent
    agent: Option<String>,
    #[command(flatten)]
    window: WindowArgs,
    /// Only these kinds of proposal
    #[arg(long, value_name = "KIND", value_delimiter = ',')]
    only: Vec<Tuning>,
    /// List every proposal, not only the largest
    #[arg(long)]
    all: bool,
    /// Choose the edits to make from a checklist
    #[arg(long)]
    apply: bool,
    /// Make every edit of the kinds in --only, without asking
    #[arg(long, short, requires_all = ["apply", "only"])]
    yes: bool,
    /// Show the edits, and make none
    #[arg(long)]
    dry_run: bool,
    /// Print everything as JSON
    #[arg(long)]
    json: bool,
}

/// What `tune` found, narrowed to what was asked for.
struct Narrowed {
    findings: Findings,
    /// Whether the bill leaves something out, as `cost` would say of the same window.
    is_lower_bound: bool,
}

impl Args {
    pub fn run(&self, context: &Context) -> Result<Exit> {
        let asks = self.apply && !self.yes && !self.dry_run;
        if asks && !environment::is_attended() {
            return Err(fault(
                "--apply asks before it edits a file, and there is no terminal",
                "add --yes and --only KIND to edit without being asked",
            ));
        }
        let mut answer = self.answer(context)?;
        let mut chosen = if self.apply || self.dry_run { edits(&answer.findings) } else { Vec::new() };
        if asks && !chosen.is_empty() {
            let ticked = ask(&answer.findings, context)?;
            if !ticked.is_empty() {
                // A run may have called another tool while the list was open.
                answer = self.answer(context)?;
            }
            chosen = edits(&answer.findings);
            chosen.retain(|edit| ticked.contains(edit));
            if chosen.len() < ticked.len() {
                console::note(
                    "Some edits were left out, since the evidence changed while the list was open.",
                );
            }
        }
        let diffs = self.make(&chosen, context)?;

        let Narrowed { findings, is_lower_bound } = &answer;
        if self.json {
            let edited = if self.dry_run { &[] } else { &chosen[..] };
            return console::print_json(tune::json::Tune::new(
                findings,
                *is_lower_bound,
                edited,
                &context.places,
            ));
        }
        if !self.apply && !self.dry_run {
            return console::print(&text::text(findings, *is_lower_bound, self.all, context.view()));
        }
        for proposal in &findings.proposals {
            // After a checklist, these would bury the edits that were chosen.
            if let Some(advice) =
                proposal.by_hand.as_ref().filter(|_| !asks || editable(findings).count() == 0)
            {
                console::note(&format!("No edit for \"{}\". {advice}", text::title(&proposal.edit)));
            }
        }
        self.print_edits(&diffs, context)
    }

    fn make(&self, chosen: &[KeyEdit], context: &Context) -> Result<Vec<FileDiff>> {
        if chosen.is_empty() {
            return Ok(Vec::new());
        }
        let made = context.change("tune", self.dry_run).make(|draft| draft.set_keys(chosen))?;
        if !self.dry_run {
            index::refresh_all(chosen.iter().filter_map(|edit| edit.agents_folder(&context.places)), context);
        }
        Ok(made.diffs)
    }

    fn print_edits(&self, diffs: &[FileDiff], context: &Context) -> Result<Exit> {
        if diffs.is_empty() {
            return console::print("No edit was made.\n");
        }
        let verb = if self.dry_run { "would write" } else { "wrote" };
        console::print_steps(&diffs.iter().map(|diff| diff.describe(verb)).collect::<Vec<_>>())?;
        if !self.dry_run {
            let view = context.view();
            let news = "New sessions get this. After a few runs, `agentctl tune` shows what it did.";
            console::print(&(view.paragraph(0, news) + &view.how_to_undo()))?;
            context.note_change_to_demo();
        }
        Ok(Exit::Success)
    }

    fn answer(&self, context: &Context) -> Result<Narrowed> {
        let env = context.env(FolderAccess::Projects)?;
        // Stored history may lack a call from a minute ago, and a tool in use would then be taken away.
        let store = if self.apply { context.synced_store(env)? } else { context.store(env)? };
        let loaded = context.load_with(store, env, None)?;
        let index = &loaded.index()?;
        let (agent, window) = self.agent_and_window(index)?;
        let mut findings = tune::gather::findings(index, &window, context.view())?;
        if let Some(agent) = agent {
            narrow_to_agent(&mut findings, agent, index, context)?;
        }
        if !self.only.is_empty() {
            findings.proposals.retain(|proposal| self.only.contains(&proposal.edit.kind));
            findings.dismissals.retain(|dismissal| self.only.contains(&dismissal.kind));
            findings.waiting.retain(|_| self.only.contains(&Tuning::Tools));
        }
        let spends = cost::gather::spends_in(index, &[window], |_| {})?;
        Ok(Narrowed { findings, is_lower_bound: spends.iter().any(|spend| !spend.totals.is_complete()) })
    }

    /// A single argument that reads as a window is one, as in `tune 7d`, unless an agent has that very name.
    fn agent_and_window(&self, index: &UsageIndex<'_>) -> Result<(Option<&str>, Window)> {
        let now = index.env.now;
        if let Some(word) = &self.agent
            && let Some(arguments) = self.window.with_window(word)
            && index.inventory.named(&Id::new(Kind::Agent, word)).next().is_none()
        {
            return Ok((None, arguments.one(default_window(), now)?));
        }
        Ok((self.agent.as_deref(), self.window.one(default_window(), now)?))
    }
}

fn narrow_to_agent(
    findings: &mut Findings,
    wanted: &str,
    index: &UsageIndex<'_>,
    context: &Context,
) -> Result<()> {
    let without_file = show::gather::agents_without_file(index)?;
    let names = NameIndex::new(index.inventory, without_file, &context.cwd, &context.places);
    let found = names.find(wanted, Some(Kind::Agent))?;
    let has_its_name = |name: &String| found.iter().any(|item| item.id.name == *name);
    // Projects can each have an agent of this name, or each have a link to one file.
    let is_meant = |edit: &KeyEdit| {
        let edited = real_path(&context.places.expand(&edit.file));
        let is_edited = |file: &Definition| real_path(file.path()) == edited;
        found
            .iter()
            .any(|item| edit.agent.as_ref() == Some(&item.id.name) && item.definition.is_none_or(is_edited))
    };
    findings.proposals.retain(|proposal| is_meant(&proposal.edit));
    findings.applied.retain(|check| is_meant(&check.edit));
    findings.waiting.retain(|(name, _)| has_its_name(name));
    findings.dismissals.retain(|dismissal| dismissal.agent.as_ref().is_some_and(has_its_name));

    // Every agent that ran has a proposal or a dismissal for its model.
    if findings.proposals.is_empty() && findings.dismissals.is_empty() {
        for kind in [Tuning::Model, Tuning::Tools] {
            findings.dismissals.push(Dismissal::for_agent(kind, wanted, "did not run in that time"));
        }
    }
    Ok(())
}

fn editable(findings: &Findings) -> impl Iterator<Item = &Proposal> {
    findings.proposals.iter().filter(|proposal| proposal.by_hand.is_none())
}

fn edits(findings: &Findings) -> Vec<KeyEdit> {
    editable(findings).map(|proposal| proposal.edit.clone()).collect()
}

/// Nothing starts ticked, since each edit has a risk.
fn ask(findings: &Findings, context: &Context) -> Result<Vec<KeyEdit>> {
    let mut rows = Vec::new();
    for proposal in editable(findings) {
        let edit = &proposal.edit;
        let made = context.change("tune", true).make(|draft| draft.set_keys(std::slice::from_ref(edit)))?;
        let changed_lines = made
            .diffs
            .iter()
            .flat_map(|diff| diff.lines.lines())
            .filter(|line| line.starts_with(['+', '-']))
            .map(|line| format!("  {}\n", printable(line)));
        rows.push(ChecklistRow {
            description: String::new(),
            name: format!("saves {}", units::cost(proposal.saving_usd, proposal.is_lower_bound)),
            summary: text::title(edit),
            details: text::details(proposal, context.view().plain()) + &changed_lines.collect::<String>(),
            files: vec![context.places.expand(&edit.file)],
            can_be_kept: false,
            needs: Vec::new(),
            choice: Choice::Unticked,
        });
    }
    let choices = checklist::ask("Edits to make", rows)?.unwrap_or_default();
    Ok(edits(findings)
        .into_iter()
        .zip(choices)
        .filter(|(_, choice)| *choice == Choice::Ticked)
        .map(|(edit, _)| edit)
        .collect())
}
