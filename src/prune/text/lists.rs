//! What is kept, what is in the archive, and what came back from it.

use crate::change::archive::Archived;
use crate::config::keep::{KeepList, Kept};
use crate::model::Kind;
use crate::output::View;
use crate::output::table::{Column, table};
use crate::sys::clock;
use crate::sys::text::one_line;

pub fn kept(list: &KeepList, view: View<'_>) -> String {
    if list.keep.is_empty() {
        return "No agent is being kept.\n".into();
    }
    let row = |kept: &Kept| {
        let until = kept.until.as_deref().unwrap_or("-");
        let expired = if kept.has_expired(view.now) { " (expired)" } else { "" };
        let kind = kept
            .kind
            .filter(|kind| *kind != Kind::Agent)
            .map_or(String::new(), |kind| format!(" ({})", kind.into_str()));
        vec![format!("{}{kind}", kept.name), format!("{until}{expired}"), kept.reason.clone()]
    };
    let columns = [Column::Name("agent"), Column::Left("until"), Column::Text("reason")];
    table(view, 0, &columns, list.keep.iter().map(row))
}

pub fn archive(entries: &[Archived], view: View<'_>) -> String {
    if entries.is_empty() {
        return "The archive is empty.\n".into();
    }
    let mut rows = Vec::new();
    for Archived { manifest, .. } in entries {
        for file in &manifest.files {
            rows.push(vec![
                manifest.name.clone(),
                clock::local_date(manifest.archived_at),
                file.path.clone(),
            ]);
        }
    }
    table(view, 0, &[Column::Name("agent"), Column::Left("archived"), Column::Text("from")], rows)
}

pub fn restored(entries: &[Archived], view: View<'_>) -> String {
    let mut out = String::new();
    for Archived { manifest, .. } in entries {
        for file in &manifest.files {
            out += &format!("restored {} to {}\n", one_line(&manifest.name), view.path(&file.path));
        }
    }
    out
}
