//! Edits to `keep.toml`. A user's comments in it are kept.

use anyhow::Result;
use toml_edit::{ArrayOfTables, DocumentMut, Item, RawString, Table, value};

use super::draft::Draft;
use super::file_edit::{FileEdit, FileRole};
use super::journal::KeepKey;
use super::step::Step;
use crate::config::keep::{KeepList, Kept};
use crate::config::toml_text;
use crate::model::Kind;
use crate::sys::clock::{Millis, Window};
use crate::sys::fault::fault;
use crate::sys::files::Access;
use crate::sys::{clock, files};

const EMPTY_LIST: &str = "version = 1\n";

impl Draft<'_> {
    /// Replaces an earlier entry for the same item.
    pub fn keep(&mut self, kept: &Kept) -> Result<()> {
        let is_same = |old: &Kept| {
            old.is_for(kept.kind.unwrap_or(Kind::Agent), &kept.name) && old.folder == kept.folder
        };
        self.renewed_keep = KeepKey::new(kept);
        self.edit_keeps(|tables, entries| {
            let mut table = table_of(kept);
            let first = entries.iter().position(is_same);
            if let Some(old) = first.and_then(|at| tables.get_mut(at)) {
                *table.decor_mut() = old.decor().clone();
                *old = table;
            } else {
                tables.push(table);
            }
            // A file that was edited by hand may have further entries for the item.
            remove(tables, |at| Some(at) != first && entries.get(at).is_some_and(is_same))
        })
    }

    /// For keeps that are part of a larger change. They replace nothing, so `restore --last` need only remove them.
    pub fn add_keeps(&mut self, all: &[Kept]) -> Result<()> {
        if all.is_empty() {
            return Ok(());
        }
        // The undo could not tell a second entry for an item from the one that the user had.
        let earlier = KeepKey::all_in(&KeepList::load(self.places)?);
        self.entry.kept.extend(all.iter().filter_map(KeepKey::new).filter(|key| !earlier.contains(key)));
        self.edit_keeps(|tables, _| {
            tables.extend(all.iter().map(table_of));
            String::new()
        })
    }

    pub fn remove_keeps(&mut self, is_meant: impl Fn(&Kept) -> bool) -> Result<()> {
        self.edit_keeps(|tables, entries| remove(tables, |at| entries.get(at).is_some_and(&is_meant)))
    }

    /// `edit` gets the file's tables, and what each of them says. It returns comments for the file's end.
    fn edit_keeps(&mut self, edit: impl FnOnce(&mut ArrayOfTables, &[Kept]) -> String) -> Result<()> {
        let path = self.places.keep_list();
        files::check_regular(&path)?;
        let old = files::read_bytes(&path)?.unwrap_or_default();
        let (_, _, is_malformed) = encoding_rs::UTF_8.decode(&old);
        if is_malformed {
            let cause =
                format!("{} is not UTF-8, so an edit would spoil some of its letters", path.display());
            return Err(fault(cause, "save it as UTF-8 and try again; nothing was changed"));
        }
        let entries = KeepList::load(self.places)?.keep;
        let mut document: DocumentMut = toml_text(&path)?.unwrap_or(EMPTY_LIST.into()).parse()?;
        // Above `keep = [...]`, a comment belongs to the key, which is written anew.
        let header = comments(document.key("keep").and_then(|key| key.leaf_decor().prefix())).to_owned();
        let mut tables = match document.remove("keep") {
            Some(item) if item.as_array().is_none_or(|list| !list.is_empty()) => {
                let cause = format!("{}: `keep` is not a list of tables", path.display());
                item.into_array_of_tables().map_err(|_| fault(cause, "write each entry under [[keep]]"))?
            }
            _ => ArrayOfTables::new(),
        };
        let mut ending = edit(&mut tables, &entries);
        match tables.get_mut(0) {
            Some(first) => put_above(first, &header),
            None => ending.insert_str(0, &header),
        }
        ending += document.trailing().as_str().unwrap_or_default();
        document.set_trailing(ending);
        document.insert("keep", Item::ArrayOfTables(tables));

        let mut text = document.to_string();
        if old.windows(2).any(|pair| pair == b"\r\n") {
            text = text.replace('\n', "\r\n");
        }
        if old.starts_with("\u{feff}".as_bytes()) {
            text.insert(0, '\u{feff}');
        }
        let text = Some(text).filter(|text| text != EMPTY_LIST || path.is_symlink());
        self.steps.extend(FileEdit::to(path, text, FileRole::Users(Access::Private))?.map(Step::Edit));
        self.affects_journal = true;
        Ok(())
    }
}

/// A comment is removed with the entry directly below it. One above the first entry, or before a blank line,
/// may be about several entries and is kept. Returns the comments that no longer have an entry after them.
fn remove(tables: &mut ArrayOfTables, is_meant: impl Fn(usize) -> bool) -> String {
    let mut staying = String::new();
    for (at, table) in tables.iter_mut().enumerate() {
        if !is_meant(at) {
            put_above(table, &std::mem::take(&mut staying));
            continue;
        }
        let above = comments(table.decor().prefix());
        if at == 0 {
            staying += above;
        } else if let Some((apart, _)) = above.rsplit_once("\n\n") {
            staying += &format!("{apart}\n\n");
        }
    }
    let mut numbers = 0..;
    tables.retain(|_| !numbers.next().is_some_and(&is_meant));
    staying
}

/// The text above an entry, unless it is only blank lines.
fn comments(above: Option<&RawString>) -> &str {
    above.and_then(RawString::as_str).filter(|text| text.contains('#')).unwrap_or_default()
}

/// Leaves a blank line below the comments, so that they do not seem to be about this entry.
fn put_above(table: &mut Table, text: &str) {
    if text.contains('#') {
        let own = comments(table.decor().prefix()).trim_start();
        let above = format!("{}\n\n{own}", text.trim_end());
        table.decor_mut().set_prefix(above);
    }
}

fn table_of(kept: &Kept) -> Table {
    let mut table = Table::new();
    table["name"] = value(&kept.name);
    if let Some(kind) = kept.kind {
        table["kind"] = value(kind.into_str());
    }
    table["reason"] = value(&kept.reason);
    if let Some(until) = &kept.until {
        table["until"] = value(until);
    }
    if let Some(folder) = &kept.folder {
        table["folder"] = value(folder);
    }
    table
}

/// The day that a date or a span such as `90d` means.
pub fn last_day(text: &str, now: Millis) -> Result<String> {
    let span = text.parse::<Window>().ok().and_then(|window| window.length);
    let day = match (span, text.get(..10)) {
        (Some(span), _) if span < 36_500 * clock::DAY => clock::local_date(now + span),
        (_, Some(date)) if date.contains('-') && clock::parse(text).is_some() => date.to_owned(),
        _ => {
            let hint = "write a day (2027-04-30) or a span (90d)";
            return Err(fault(format!("--until: {text:?} is not a date"), hint));
        }
    };
    if day < clock::local_date(now) {
        return Err(fault(format!("--until: {day} has passed"), "give a day to come"));
    }
    Ok(day)
}
