//! `agentctl import`.

use std::path::PathBuf;

use anyhow::Result;

use super::{Context, Exit, console};
use crate::config::project::FolderAccess;
use crate::history;
use crate::history::sync::import;
use crate::sys::text::{counted, some_of};

/// Merge other machines' ledgers into history
///
/// Importing a file twice changes nothing. Imported calls count for your agents by name, so a shared
/// agent is judged on everyone's use.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  agentctl import laptop.jsonl
  agentctl summary --origin laptop
  agentctl import --forget laptop")]
pub struct Args {
    /// Copies of agent-invocations.jsonl and extension-uses.jsonl
    #[arg(value_name = "FILE", required_unless_present = "forget")]
    files: Vec<PathBuf>,
    /// Name the machine [default: as in each line, else the file's name]
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    origin: Option<String>,
    /// Remove everything that was imported from this origin
    #[arg(long, value_name = "ORIGIN", conflicts_with_all = ["files", "origin"])]
    forget: Option<String>,
    /// Print the counts as JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(&self, context: &Context) -> Result<Exit> {
        let env = context.env(FolderAccess::Projects)?;
        let store = context.writable_store()?;
        if let Some(origin) = &self.forget {
            let (forgotten, synced) = import::forget(&store, origin, env)?;
            console::report_sync(&synced);
            let uses = if forgotten.uses > 0 {
                format!(" and {}", counted(forgotten.uses, "use"))
            } else {
                String::new()
            };
            let news = format!("Forgot {}{uses} from {origin}.", counted(forgotten.runs, "invocation"));
            return self.print(
                history::json::ForgottenJson { removed: forgotten.runs + forgotten.uses },
                &news,
                context,
            );
        }

        let files: Vec<PathBuf> = self.files.iter().map(|file| context.resolve(file)).collect();
        let (imported, synced) = import::import(&store, &files, self.origin.as_deref(), env)?;
        console::report_sync(&synced);
        for path in &imported.empty {
            console::note(&format!("{} is empty.", context.shown(path)));
        }
        let counts = history::json::Import::new(&imported, &synced);
        let from = if imported.origins.is_empty() {
            String::new()
        } else {
            format!(" from {}", some_of(&imported.origins, 5))
        };
        let news = format!(
            "Imported{from}: {} new, {} updated, {} already known. Lines skipped: {}.",
            counts.added, counts.updated, counts.known, counts.lines_skipped
        );
        self.print(counts, &news, context)
    }

    fn print(&self, counts: impl serde::Serialize, news: &str, context: &Context) -> Result<Exit> {
        if self.json {
            console::print_json(counts)
        } else {
            console::print(&context.view().paragraph(0, news))
        }
    }
}
