//! `agentctl sync`.

use anyhow::Result;

use super::{Context, Exit, console};
use crate::config::project::FolderAccess;
use crate::history;
use crate::sys::text::counted;

/// Read what is new in every transcript
///
/// Every command that reads history does this first, so it is rarely needed by hand.
#[derive(clap::Args)]
pub struct Args {
    /// Print the counts as JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(&self, context: &Context) -> Result<Exit> {
        let env = context.env(FolderAccess::Projects)?;
        let mut store = context.writable_store()?;
        let synced = context.sync(&store, env, None)?;
        store.unlock();
        // Loading the setup searches the transcripts for its names.
        context.load_with(store, env, None)?;
        if self.json {
            return console::print_json(history::json::Sync::new(&synced));
        }
        console::print(&format!(
            "Read {} of {} ({:.1} MB).\nInvocations: {} new, {} updated. Lines skipped: {}.\n",
            synced.files_read,
            counted(synced.files_found, "transcript"),
            synced.bytes_read as f64 / 1e6,
            synced.runs.added,
            synced.runs.updated,
            synced.skips.count,
        ))
    }
}
