//! `agentctl enable`.

use std::cell::LazyCell;
use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{Context, Exit, console, project, verdicts};
use crate::config::project::FolderAccess;
use crate::config::switched::{Presence, SwitchList, Switched};
use crate::inventory::names::NameIndex;
use crate::inventory::{Inventory, names};
use crate::model::{Id, Kind};
use crate::switches;
use crate::switches::json::{SwitchJson, SwitchesJson};
use crate::switches::setup;
use crate::sys::fault::fault;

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
    /// What to switch on again, by name or path
    #[arg(value_name = "NAME", required_unless_present = "all")]
    names: Vec<String>,
    /// Undo every switch, or with --kind or --project every one that fits
    #[arg(long, conflicts_with = "names")]
    all: bool,
    /// Which kind is meant, where several have the name
    #[arg(long, value_parser = super::disable::kind_of_switch())]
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
        let project = self.project.as_ref().map(|wanted| project::resolve(wanted, context)).transpose()?;
        let mut list = SwitchList::load_current(places)?;
        list.switches.retain(|switch| self.kind.is_none_or(|kind| switch.kind == kind));
        let mut wanted = self.named_switches(project.as_deref(), &list.switches, context)?;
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
        verdicts::print_outlook(&ids, common_project(&made.value, context).as_deref(), context);
        Ok(Exit::Success)
    }

    fn named_switches(
        &self,
        project: Option<&Path>,
        switches: &[Switched],
        context: &Context,
    ) -> Result<Vec<Switched>> {
        let places = &context.places;
        let mut by_id: HashMap<Id, Vec<&Switched>> = HashMap::new();
        for switch in switches {
            by_id.entry(switch.id().in_namespace()).or_default().push(switch);
        }
        // A switch can outlive its definition, so its own name comes first. That also needs no other file.
        let no_definitions = Inventory::default();
        let switch_names =
            NameIndex::new(&no_definitions, switches.iter().map(Switched::id), &context.cwd, places);
        let folder = project.map_or_else(|| project::main_checkout(&context.cwd, context), Into::into);
        let load = || {
            let projects = switches.iter().filter_map(|switch| Some(places.expand(switch.project.as_ref()?)));
            let defined_in =
                switches.iter().flat_map(|switch| &switch.loaded_in).map(|path| places.expand(path));
            let folders: BTreeSet<_> =
                projects.chain(defined_in).chain([context.cwd.clone(), folder.clone()]).collect();
            Inventory::load(places, folders, FolderAccess::Projects)
        };
        let inventory = LazyCell::new(load);
        let defined_names = LazyCell::new(|| NameIndex::new(&inventory, [], &context.cwd, places));
        let mut wanted = Vec::new();
        for name in &self.names {
            let mut items = switch_names.matches(name, self.kind);
            if items.is_empty() {
                items = defined_names.matches(name, self.kind);
            }
            let ids: BTreeSet<Id> = items.iter().map(|item| item.id.in_namespace()).collect();
            let anywhere: Vec<&Switched> =
                ids.iter().filter_map(|id| by_id.get(id)).flatten().copied().collect();
            if anywhere.is_empty() {
                let name = items.first().map_or(name, |item| &item.id.name);
                return Err(self.not_ours(name, &folder, &inventory, switches, context));
            }
            wanted.push(Self::choose(name, project, &anywhere, context)?);
        }
        Ok(wanted)
    }

    /// Picks among the switches of one name. Without a project, the user's own comes first.
    fn choose(
        name: &str,
        project: Option<&Path>,
        anywhere: &[&Switched],
        context: &Context,
    ) -> Result<Switched> {
        let places = &context.places;
        let mut found = anywhere.to_vec();
        found.retain(|switch| is_in(switch, project, context));
        if found.is_empty() && project.is_none() {
            found = anywhere.to_vec();
        }
        let commands = |all: &[&Switched]| -> String {
            all.iter().map(|switch| format!("\n  {}", switch.enable_command(places))).collect()
        };
        match found[..] {
            [only] => Ok(only.clone()),
            [] => Err(fault(
                format!("`{name}` was not switched off in that project, but see:{}", commands(anywhere)),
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
        folder: &Path,
        inventory: &Inventory,
        switches: &[Switched],
        context: &Context,
    ) -> anyhow::Error {
        if let Some(switch) = setup::set_by_hand(name, self.kind, folder, inventory) {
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
        let hint = match names::nearest(name, switches.iter().map(|switch| switch.name.as_str())) {
            Some(near) => format!("did you mean `{near}`?"),
            None => "`agentctl disable` lists what it has, and `agentctl restore` what is archived".into(),
        };
        fault(format!("agentctl has not switched off anything named `{name}`"), hint)
    }
}

fn warn_out_of_reach(switch: &Switched, context: &Context) {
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
