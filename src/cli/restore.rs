//! `agentctl restore`.

use anyhow::Result;

use super::enable::common_project;
use super::{Context, Exit, console, index, verdicts};
use crate::change::archive;
use crate::change::archive::Archived;
use crate::change::undo::Undone;
use crate::config::switched::Switched;
use crate::model::{Id, Kind};
use crate::prune::json::lists::{ArchivedAgent, Restore, UndoneJson};
use crate::prune::text::lists;
use crate::switches;
use crate::switches::json::SwitchJson;
use crate::tune::json::EditJson;

/// Undo the last change, or put archived agents back
///
/// Never overwrites: if a file is in the way, nothing is restored.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  agentctl restore
  agentctl restore old-helper
  agentctl restore --last")]
pub struct Args {
    /// Agents by name, by their old path, or by their folder in the archive
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// Put every archived agent back
    #[arg(long, conflicts_with = "names")]
    all: bool,
    /// Undo the latest change that is still in effect; run it again for the one before
    #[arg(long, conflicts_with_all = ["names", "all"])]
    last: bool,
    /// With --last, give up the parts whose file is gone or cannot be read, and undo the rest
    #[arg(long, requires = "last")]
    forget: bool,
    /// Show the changes, and make none
    #[arg(long)]
    dry_run: bool,
    /// Print the list, or what was restored, as JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(&self, context: &Context) -> Result<Exit> {
        let places = &context.places;
        archive::check_folder(places)?;
        let (entries, errors) = archive::list(places);
        for error in errors {
            console::warning(&format!("{error:#}"));
        }
        let change = context.change("restore", self.dry_run);
        let made = if self.last {
            change.make(|draft| draft.undo_last(self.forget))?
        } else {
            let chosen = if !self.names.is_empty() {
                archive::find(&self.names, &entries, &context.cwd, places)?
            } else if self.all && !entries.is_empty() {
                archive::all(&entries, &context.cwd, places)?
            } else {
                return self.list(&entries, context);
            };
            let restored: Vec<Archived> = chosen.into_iter().cloned().collect();
            change.make(|draft| {
                draft.restore(&restored)?;
                Ok(Undone { restored: restored.clone(), ..Undone::default() })
            })?
        };
        let done = made.value;
        if self.last && made.follows_a_kill {
            console::warning("the last change was interrupted, and only what is in effect can be undone");
        }
        for part in &done.passed_over {
            console::warning(&format!("passing over {}, which is no longer in {}", part.what, part.file));
        }
        for part in &done.in_doubt {
            console::warning(&format!("giving up {} in {}", part.what, part.file));
        }
        if !self.dry_run {
            let folders = done.restored.iter().map(|entry| places.expand(&entry.manifest.folder));
            index::refresh_all(
                folders.chain(done.reverted.iter().filter_map(|edit| edit.agents_folder(places))),
                context,
            );
        }
        if self.json {
            let restored = done.restored.iter().map(|entry| ArchivedAgent::new(entry, places)).collect();
            if !self.last {
                return console::print_json(Restore::Restored(restored));
            }
            let enabled = done.enabled.iter().map(|switch| SwitchJson::new(switch, places)).collect();
            return console::print_json(UndoneJson {
                restored,
                enabled,
                no_longer_kept: done.no_longer_kept,
                reverted: done.reverted.iter().map(|edit| EditJson::new(edit, places)).collect(),
            });
        }
        if self.dry_run {
            return console::print_steps(&made.report);
        }
        let view = context.view();
        let mut text = lists::restored(&done.restored, view);
        text += &switches::text::turned("switched on", &done.enabled, view);
        for kept in &done.no_longer_kept {
            text += &view.paragraph(0, &format!("no longer keeping {}", kept.name));
        }
        for edit in &done.reverted {
            text += &view.paragraph(0, &format!("put back `{}` in {}", edit.key, edit.file));
        }
        if self.last && done.is_empty() {
            text += "Nothing is archived or switched off.\n";
        }
        console::print(&text)?;
        let mut back: Vec<Id> = done.enabled.iter().map(Switched::id).collect();
        back.extend(done.restored.iter().map(|entry| Id::new(Kind::Agent, &entry.manifest.name)));
        verdicts::print_outlook(&back, common_project(&done.enabled, context).as_deref(), context);
        Ok(Exit::Success)
    }

    fn list(&self, entries: &[Archived], context: &Context) -> Result<Exit> {
        if self.json {
            let agents = entries.iter().map(|entry| ArchivedAgent::new(entry, &context.places));
            return console::print_json(Restore::Agents(agents.collect()));
        }
        console::print(&lists::archive(entries, context.view()))
    }
}
