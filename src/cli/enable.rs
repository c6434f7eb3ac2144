//! `agentctl enable`.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{Context, Exit, console, project, verdicts};
use crate::config::project::FolderAccess;
use crate::config::switched::{Presence, SwitchList, Switched};
use crate::inventory::{Inventory, names};
use crate::model::{Id, Kind};
use crate::switches;
use crate::switches::json::{SwitchJson, SwitchesJson};
use crate::switches::setup;
use crate::sys::fault::fault;
use crate::sys::text::is_same_name;

/// Undo `disable`
///
/// Removes only what `disable` or `prune` wrote. A switch that you set yourself is reported with its
/// file and line.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  agentctl enable kit:translator
  agentctl enable notes --kind mcp --project ~/code/blog
  agentctl enable --all")]
pub struct Args {
    /// What to switch on again
    #[arg(value_name = "NAME", required_unless_present = "all")]
    names: Vec<String>,
    /// Undo every switch, or with --kind or --project every one that fits
    #[arg(long, conflicts_with = "names")]
    all: bool,
    /// Which kind is meant, where several have the name
    #[arg(long)]
    kind: Option<Kind>,
    /// The project in which it was switched off
    #[arg(long, value_name = "DIR")]
    project: Option<PathBuf>,
    /// Show the changes, and make none
    #[arg(long)]
    dry_run: bool,
    /// Print what was switched on as JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(&self, context: &Context) -> Result<Exit> {
        let places = &context.places;
        let view = context.view();
        let project = self.project.as_ref().map(|folder| project::main_checkout(folder, context));
        let mut list = SwitchList::load(places)?;
        list.drop_those_taken_out(places, FolderAccess::Projects);
        list.switches.retain(|switch| self.kind.is_none_or(|kind| switch.kind == kind));
        let mut wanted = Vec::new();
        for name in &self.names {
            wanted.push(self.find(name, project.as_deref(), &list.switches, context)?);
        }
        if self.all {
            list.switches.retain(|switch| project.is_none() || is_in(switch, project.as_deref(), context));
            for (switch, presence) in list.with_presence(places, FolderAccess::Projects) {
                if matches!(presence, Presence::FileAway | Presence::ProjectAway) {
                    warn_out_of_reach(&switch, context);
                } else {
                    wanted.push(switch);
                }
            }
        }
        let made = context.change("enable", self.dry_run).make(|draft| draft.switch_on(&wanted))?;
        if self.json {
            let enabled = made.value.iter().map(|switch| SwitchJson::new(switch, places));
            return console::print_json(SwitchesJson::Enabled(enabled.collect()));
        }
        if made.value.is_empty() {
            return console::print("Nothing that agentctl switched off is still off.\n");
        }
        if self.dry_run {
            return console::print_steps(&made.report);
        }
        console::print(&switches::text::turned("switched on", &made.value, view))?;
        let ids: Vec<Id> = made.value.iter().map(Switched::id).collect();
        verdicts::tell_outlook(&ids, common_project(&made.value, context).as_deref(), context);
        Ok(Exit::Success)
    }

    fn find(
        &self,
        name: &str,
        project: Option<&Path>,
        standing: &[Switched],
        context: &Context,
    ) -> Result<Switched> {
        let places = &context.places;
        let is_named =
            |switch: &&Switched| is_same_name(&switch.name, name) || switch.id().has_short_name(name);
        let anywhere: Vec<&Switched> = standing.iter().filter(is_named).collect();
        let mut found = anywhere.clone();
        found.retain(|switch| is_in(switch, project, context));
        if found.is_empty() && project.is_none() {
            found.clone_from(&anywhere);
        }
        if found.iter().any(|switch| switch.name == name) {
            found.retain(|switch| switch.name == name);
        }
        let commands = |all: &[&Switched]| -> String {
            all.iter().map(|switch| format!("\n  {}", switch.enable_command(places))).collect()
        };
        match found[..] {
            [only] => Ok(only.clone()),
            [] if anywhere.is_empty() => Err(self.not_ours(name, project, standing, context)),
            [] => Err(fault(
                format!("`{name}` was not switched off in that project, but see:{}", commands(&anywhere)),
                "run the one that you mean; nothing was changed",
            )),
            _ => Err(fault(
                format!("`{name}` could mean any of these:{}", commands(&found)),
                "run the one that you mean; nothing was changed",
            )),
        }
    }

    fn not_ours(
        &self,
        name: &str,
        project: Option<&Path>,
        standing: &[Switched],
        context: &Context,
    ) -> anyhow::Error {
        let folder = project.map_or_else(|| project::main_checkout(&context.cwd, context), Into::into);
        let inventory =
            Inventory::load(&context.places, [context.cwd.clone(), folder.clone()], FolderAccess::Projects);
        if let Some(switch) = setup::set_by_hand(name, self.kind, &folder, &inventory) {
            let mut plugins = inventory
                .working()
                .filter(|definition| definition.name() == name)
                .filter_map(|definition| definition.source.plugin.as_ref());
            let all = SwitchList::in_effect(&context.places, FolderAccess::Projects).unwrap_or_default();
            if let Some(plugin) = plugins.find_map(|id| all.iter().find(|switch| switch.name == *id)) {
                let hint = plugin.enable_command(&context.places);
                return fault(format!("`{name}` is off with its plugin"), hint);
            }
            return fault(
                format!("`{name}` is switched off in {}:{}", context.view().path(&switch.path), switch.line),
                "agentctl did not write that line, so it leaves it to you; nothing was changed",
            );
        }
        let hint = match names::nearest(name, standing.iter().map(|switch| switch.name.as_str())) {
            Some(near) => format!("did you mean `{near}`?"),
            None => "`agentctl disable` lists what it has, and `agentctl restore` what is archived".into(),
        };
        fault(format!("agentctl has not switched off anything named `{name}`"), hint)
    }
}

pub fn warn_out_of_reach(switch: &Switched, context: &Context) {
    let name = &switch.name;
    console::warning(&if switch.is_out_of_reach(&context.places) {
        format!("the project of `{name}` has gone; to forget it: {}", switch.enable_command(&context.places))
    } else {
        format!("{} is empty or not there, so the switch of `{name}` stays on record", switch.file)
    });
}

/// The project of these switches, if they all have the same.
pub fn common_project(switches: &[Switched], context: &Context) -> Option<PathBuf> {
    let first = switches.first()?.project.as_ref()?;
    switches.iter().all(|switch| switch.project.as_ref() == Some(first)).then(|| context.places.expand(first))
}

fn is_in(switch: &Switched, project: Option<&Path>, context: &Context) -> bool {
    switch.project.as_ref().map(|root| context.places.expand(root)).as_deref() == project
}
