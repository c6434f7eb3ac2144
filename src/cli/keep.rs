//! `agentctl keep`.

use anyhow::Result;

use super::{Context, Exit, console};
use crate::change::keep;
use crate::config::keep::{KeepList, Kept};
use crate::inventory::Definition;
use crate::model::Kind;
use crate::prune::json::lists::KeptAgents;
use crate::prune::text::lists;
use crate::switches;
use crate::sys::fault::fault;
use crate::sys::text::one_line;
use crate::usage::UsageIndex;

/// Keep something out of pruning
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  agentctl keep release-notes --reason \"Needed at each release\"
  agentctl keep tax-helper --reason \"Year end\" --until 2027-04-30
  agentctl keep tax-helper --forget")]
pub struct Args {
    /// What to keep, by name or path. Without it, list what is kept
    name: Option<String>,
    /// Which kind is meant [default: an agent, if one has the name]
    #[arg(long, requires = "name")]
    kind: Option<Kind>,
    /// Why it stays
    #[arg(long, value_name = "TEXT", requires = "name")]
    reason: Option<String>,
    /// The last day to keep it (2027-04-30), or how long (90d)
    #[arg(long, value_name = "WHEN", requires = "reason")]
    until: Option<String>,
    /// Let it be pruned again
    #[arg(long, requires = "name", conflicts_with = "reason")]
    forget: bool,
    /// Print the list as JSON
    #[arg(long, conflicts_with = "name")]
    json: bool,
}

impl Args {
    pub fn run(&self, context: &Context) -> Result<Exit> {
        let places = &context.places;
        let list = KeepList::load(places)?;
        if self.json {
            let (agents, extensions) =
                list.keep.iter().partition(|kept| kept.kind.is_none_or(|kind| kind == Kind::Agent));
            return console::print_json(KeptAgents { agents, extensions });
        }
        let Some(wanted) = &self.name else { return console::print(&lists::kept(&list, context.view())) };
        let change = context.change("keep", false);
        let entries = list.keep.iter().filter(|kept| kept.name == *wanted);
        let kinds = entries
            .map(|kept| kept.kind.or(self.kind).unwrap_or(Kind::Agent))
            .filter(|listed| self.kind.is_none_or(|kind| kind == *listed));
        if let Some(kind) = kinds.min().filter(|_| self.forget) {
            change.make(|draft| draft.remove_keeps(|kept| kept.is_for(kind, wanted)))?;
            return say_forgotten(wanted);
        }
        let loaded = context.load()?;
        let index = loaded.index()?;
        let file = definition_to_keep(wanted, self.kind, &index, context)?;
        let name = file.name().to_owned();
        let old = list.keep.iter().find(|kept| kept.covers(&file.key.id, &file.source.folder, places));
        if self.forget {
            if old.is_none() {
                return Err(fault(
                    format!("`{name}` is not being kept"),
                    "`agentctl keep` lists those that are",
                ));
            }
            change.make(|draft| {
                draft.remove_keeps(|kept| kept.covers(&file.key.id, &file.source.folder, places))
            })?;
            return say_forgotten(&name);
        }
        let reason = self.reason.as_deref().unwrap_or_default().trim().to_owned();
        if reason.is_empty() {
            return Err(fault(
                format!(
                    "keeping {} needs a reason",
                    if file.kind() == Kind::Agent { "an agent" } else { "it" }
                ),
                "add --reason \"when it is needed\"",
            ));
        }
        let until = self.until.as_deref().map(|text| keep::last_day(text, context.now)).transpose()?;
        let is_ambiguous = file.kind() == Kind::Agent
            && loaded.inventory.named(&file.key.id).any(|other| other.source != file.source);
        let folder = old.and_then(|old| old.folder.clone());
        let folder = folder.or(is_ambiguous.then(|| places.shorten(&file.source.folder)));
        let kept = Kept { kind: Some(file.kind()), name, reason, until, folder };
        change.make(|draft| draft.keep(&kept))?;
        let until = kept.until.map_or(String::new(), |day| format!(" until {day}"));
        console::print(&format!("Keeping {}{until}.\n", one_line(&kept.name)))?;
        context.note_change_to_demo();
        Ok(Exit::Success)
    }
}

/// A keep goes by name, except that it can tell agents in different folders apart.
fn definition_to_keep<'a>(
    wanted: &str,
    kind: Option<Kind>,
    index: &'a UsageIndex<'_>,
    context: &'a Context,
) -> Result<&'a Definition> {
    let names = switches::setup::Setup::gather(index, &Kind::ALL)?.names(&[wanted.into()], &context.cwd);
    let no_file =
        || fault(format!("`{wanted}` has no file"), "`prune` never removes it, so it needs no keeping");
    if names.find(wanted, kind)?.iter().all(|item| item.definition.is_none()) {
        return Err(no_file());
    }
    if names.means_agent(wanted, kind) {
        return Ok(names.find_agent_files(wanted)?[0]);
    }
    index.inventory.named(&names.find_id(wanted, kind)?).next().ok_or_else(no_file)
}

fn say_forgotten(name: &str) -> Result<Exit> {
    console::print(&format!("No longer keeping {}.\n", one_line(name)))
}
