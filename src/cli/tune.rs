//! `agentctl tune`.

use anyhow::Result;

use super::checklist::{ChecklistRow, Choice};
use super::window::WindowArgs;
use super::{Context, Exit, checklist, console, environment, index, window};
use crate::change::key_edit::{KeyEdit, Tuning};
use crate::config::project::FolderAccess;
use crate::inventory::Definition;
use crate::inventory::names::NameIndex;
use crate::model::Kind;
use crate::output::units;
use crate::show;
use crate::sys::fault::fault;
use crate::sys::text::printable;
use crate::tune::overrides::Overrides;
use crate::tune::{self, Findings, Proposal, default_window, text};

/// Make the agents in use cheaper, and check that it worked
///
/// Opens with what earlier changes did. Then proposes a cheaper model, fewer tools, another cache lifetime or
/// earlier compaction, each with its saving and its risk. `restore --last` undoes an edit.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  agentctl tune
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

impl Args {
    pub fn run(&self, context: &Context) -> Result<Exit> {
        let asks = self.apply && !self.yes && !self.dry_run;
        if asks && !environment::is_attended() {
            return Err(fault(
                "--apply asks before it edits a file, and there is no terminal",
                "add --yes and --only KIND to edit without being asked",
            ));
        }
        let mut findings = self.findings(context)?;
        let mut chosen = if self.apply || self.dry_run { edits(&findings) } else { Vec::new() };
        if asks && !chosen.is_empty() {
            let ticked = ask(&findings, context)?;
            if !ticked.is_empty() {
                // A run may have called another tool while the list was open.
                findings = self.findings(context)?;
            }
            chosen = edits(&findings);
            chosen.retain(|edit| ticked.contains(edit));
            if chosen.len() < ticked.len() {
                console::note(
                    "Some edits were left out, since the evidence changed while the list was open.",
                );
            }
        }
        let made = context
            .change("tune", self.dry_run || chosen.is_empty())
            .make(|draft| draft.set_keys(&chosen))?;
        if !self.dry_run {
            index::refresh_all(chosen.iter().filter_map(|edit| edit.agents_folder(&context.places)), context);
        }
        let view = context.view();
        if self.json {
            return console::print_json(tune::json::Tune::new(
                &findings,
                if self.dry_run { &[] } else { &chosen },
                &context.places,
            ));
        }
        if !self.apply && !self.dry_run {
            return console::print(&text::text(&findings, self.all, view));
        }
        for proposal in &findings.proposals {
            if let Some(advice) = proposal.by_hand.as_ref().filter(|_| !asks) {
                console::note(&format!("No edit for \"{}\". {advice}", text::title(&proposal.edit)));
            }
        }
        if chosen.is_empty() {
            return console::print("No edit was made.\n");
        }
        let verb = if self.dry_run { "would write" } else { "wrote" };
        console::print_steps(&made.diffs.iter().map(|diff| diff.describe(verb)).collect::<Vec<_>>())?;
        if self.dry_run {
            return Ok(Exit::Success);
        }
        console::print(
            &(view
                .paragraph(0, "New sessions get this. After a few runs, `agentctl tune` shows what it did.")
                + &view.how_to_undo()),
        )?;
        context.note_change_to_demo();
        Ok(Exit::Success)
    }

    fn findings(&self, context: &Context) -> Result<Findings> {
        let window = self.window.one(default_window(), context.now)?;
        let env = context.env(FolderAccess::Projects)?;
        // Stored history may lack a call from a minute ago, and a tool in use would then be taken away.
        let store = if self.apply { context.synced_store(env)? } else { context.store(env)? };
        let loaded = context.load_with(store, env, None)?;
        let index = &loaded.index()?;
        let mut findings =
            tune::gather::findings(index, &window, Overrides::new(env, environment::is_set), context.view())?;
        if let Some(wanted) = &self.agent {
            let names = NameIndex::new(
                index.inventory,
                show::gather::agents_without_file(index)?,
                &context.cwd,
                &context.places,
            );
            let found = names.find(wanted, Some(Kind::Agent))?;
            let is_meant = |edit: &KeyEdit| {
                let is_its_file = |file: &Definition| file.path() == context.places.expand(&edit.file);
                found.iter().any(|item| {
                    edit.agent.as_ref() == Some(&item.id.name) && item.definition.is_none_or(is_its_file)
                })
            };
            findings.proposals.retain(|proposal| is_meant(&proposal.edit));
            findings.applied.retain(|check| is_meant(&check.edit));
            findings.waiting.retain(|(name, _)| found.iter().any(|item| item.id.name == *name));
        }
        findings.proposals.retain(|proposal| self.only.is_empty() || self.only.contains(&proposal.edit.kind));
        Ok(findings)
    }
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
        let diff = context
            .change("tune", true)
            .make(|draft| draft.set_keys(std::slice::from_ref(edit)))?
            .report
            .join("\n");
        let changed_lines = diff
            .lines()
            .filter(|line| line.starts_with(['+', '-']))
            .map(|line| format!("  {}\n", printable(line)));
        rows.push(ChecklistRow {
            name: format!("saves {}", units::money(Some(proposal.saving_usd))),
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
