//! `agentctl index`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{Context, Exit, console};
use crate::change::index;
use crate::change::index::{JSON, MARKDOWN};
use crate::config::project::FolderAccess;
use crate::index::page::AgentIndex;
use crate::inventory::{folder, lint};
use crate::output;
use crate::sys::fault::fault;
use crate::sys::text::printable;
use crate::sys::{clock, shell};

/// Write INDEX.md, a table of a folder's agents
#[derive(Default, clap::Args)]
#[command(after_help = "\
Examples:
  agentctl index
  agentctl index .claude/agents --check")]
pub struct Args {
    /// The agents folder [default: your own]
    #[arg(value_name = "DIR")]
    folder: Option<PathBuf>,
    /// Write nothing; exit 1 if the index is out of date
    #[arg(long)]
    check: bool,
    /// Replace an INDEX.md that was written by hand
    #[arg(long, conflicts_with = "check")]
    force: bool,
    /// Also write .index.json, and print it
    #[arg(long)]
    json: bool,
}

struct Indexed {
    was_stale: bool,
    counts: String,
    json: String,
}

impl Args {
    pub fn run(&self, context: &Context) -> Result<Exit> {
        let folder = self.folder.as_ref().map_or(context.places.agents(), |folder| context.resolve(folder));
        if self.folder.is_some() && !self.check {
            context.refuse_demo("index DIR")?;
        }
        if !folder.is_dir() {
            return Err(fault(
                format!("there is no agents folder at {}", folder.display()),
                "create it, or name another: agentctl index DIR",
            ));
        }
        let Indexed { was_stale, counts, json } = self.update(&folder, context)?;
        let path = context.view().path(folder.join(MARKDOWN));
        let news = if !was_stale {
            format!("{path} is up to date: {counts}.\n")
        } else if self.check {
            let words = match &self.folder {
                Some(folder) => shell::with_name("index", &folder.to_string_lossy(), ""),
                None => "index".into(),
            };
            format!("{path} is out of date; `{}` renews it.\n", printable(&context.places.command(&words)))
        } else {
            format!("Wrote {path}: {counts}.\n")
        };
        console::print(if self.json { &json } else { &news })?;
        Ok(if was_stale && self.check { Exit::Findings } else { Exit::Success })
    }

    fn update(&self, folder: &Path, context: &Context) -> Result<Indexed> {
        if !self.force && !self.check {
            index::refuse_handwritten(folder)?;
        }
        let mut entries = folder::read(folder);
        entries.retain(|entry| entry.path != folder.join(MARKDOWN));
        let prices = context.env(FolderAccess::ClaudeFolderOnly)?.prices;
        let problems = lint::check(&entries, &|model| prices.knows(model));
        let index = AgentIndex::new(folder, &entries, &problems);
        let markdown = index.markdown(&clock::local_date(context.now));
        let json = output::document(&index);

        let mut wanted = vec![(folder.join(MARKDOWN), markdown.as_str())];
        if folder.join(JSON).exists() || self.json && !self.check {
            wanted.push((folder.join(JSON), &json));
        }
        let stale = index::stale(wanted)?;
        if !self.check {
            for (path, text) in &stale {
                index::save(path, text, &context.places)?;
            }
        }
        Ok(Indexed { was_stale: !stale.is_empty(), counts: index.counts(), json })
    }
}

/// Renews a folder's index, if it has one that agentctl generated.
pub fn refresh(folder: &Path, context: &Context) -> Result<()> {
    if index::is_generated(folder)? {
        Args::default().update(folder, context)?;
    }
    Ok(())
}

/// For after a change to these folders. A failure only warns, since the change must still be reported.
pub fn refresh_all(folders: impl Iterator<Item = PathBuf>, context: &Context) {
    for folder in folders.collect::<BTreeSet<_>>() {
        if let Err(error) = refresh(&folder, context) {
            console::warning(&format!("the index is out of date: {error:#}"));
        }
    }
}
