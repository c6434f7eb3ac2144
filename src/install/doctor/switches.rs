//! `doctor`'s checks of what was switched off or archived.

use anyhow::Result;

use super::CheckResult;
use super::CheckResult::{Fine, Warning};
use crate::change::json_file::JsonFile;
use crate::change::{archive, settings_file};
use crate::config::project::FolderAccess;
use crate::config::switched::SwitchList;
use crate::history::store::Store;
use crate::install::Target;
use crate::model::{Id, Kind};
use crate::switches;
use crate::switches::proof::Miss;
use crate::sys::clock::{DAY, Millis};
use crate::sys::text::{counted, short_id};
use crate::sys::{clock, shell};
use crate::usage::UsageIndex;

/// How long a failed call is worth a warning.
const LATELY: Millis = 14 * DAY;

/// A warning for each switch that had no effect, or else one line for all of them.
pub fn check_disabled_items(index: &UsageIndex<'_>, target: &Target<'_>) -> Result<Vec<CheckResult>> {
    let places = target.places;
    let proofs = switches::proof::proofs(index)?;
    let mut files: Vec<&String> = proofs.iter().map(|proof| &proof.switch.file).collect();
    files.sort();
    files.dedup();
    for file in files {
        settings_file::check(&JsonFile::load(&places.expand(file))?)?;
    }
    let mut outcomes = Vec::new();
    for proof in proofs.iter().filter(|proof| proof.confirmed == Some(false)) {
        let switch = &proof.switch;
        let session = short_id(proof.session.as_deref().unwrap_or_default());
        outcomes.push(Warning(
            format!("{} is switched off in {}, but session {session} still listed it", switch.name, switch.file),
            format!(
                "start Claude Code, which names any bad value that invalidates the file; else upgrade it, and look for a \
                 project's setting that switches it on; or undo it with `{}`",
                switch.enable_command(places)
            ),
        ));
    }
    if outcomes.is_empty() && !proofs.is_empty() {
        let confirmed = proofs.iter().filter(|proof| proof.confirmed.is_some()).count();
        outcomes
            .push(Fine(format!("{} off; later sessions confirm {confirmed}", counted(proofs.len(), "item"))));
    }
    Ok(outcomes)
}

/// A warning for each item that was called after it was removed.
pub fn missed(store: &Store, target: &Target<'_>, now: Millis) -> Result<Vec<CheckResult>> {
    let places = target.places;
    // The check above reports a list that cannot be read.
    let switches = SwitchList::in_effect(places, FolderAccess::Projects).unwrap_or_default();
    let archived = archive::list(places).0;
    if switches.is_empty() && archived.is_empty() {
        return Ok(Vec::new());
    }
    let misses = switches::proof::misses(store, now - LATELY, now)?;
    let mut outcomes = Vec::new();
    let mut report = |name: &str, state: &str, command: String, is_due: &dyn Fn(&Miss) -> bool| {
        let times: Vec<Millis> = misses.iter().filter(|miss| is_due(miss)).map(|miss| miss.ts).collect();
        if let Some(last) = times.iter().max() {
            let calls = counted(times.len(), "call");
            let message =
                format!("{calls} failed because {name} is {state}, last on {}", clock::local_date(*last));
            outcomes.push(Warning(message, command));
        }
    };
    for switch in &switches {
        report(&switch.name, "switched off", switch.enable_command(places), &|miss| miss.is_due_to(switch));
    }
    for entry in &archived {
        let name = &entry.manifest.name;
        let id = Id::new(Kind::Agent, name);
        let is_due = |miss: &Miss| miss.id == id && miss.ts > entry.manifest.archived_at;
        report(name, "archived", places.command(&shell::with_name("restore", name, "")), &is_due);
    }
    Ok(outcomes)
}
