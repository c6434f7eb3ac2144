//! Edits to `keep.toml`. A person's comments in it are kept.

use anyhow::Result;
use toml_edit::{ArrayOfTables, DocumentMut, Item, Table, value};

use super::Draft;
use super::file_edit::{FileEdit, FileKind};
use super::step::Step;
use crate::config::keep::{KeepList, Kept};
use crate::config::toml_text;
use crate::sys::clock::{self, Millis, Window};
use crate::sys::fault::fault;
use crate::sys::files::{self, Access};

const EMPTY_LIST: &str = "version = 1\n";

impl Draft<'_> {
    /// Takes the place of an earlier entry for the same item.
    pub fn keep(&mut self, kept: &Kept) -> Result<()> {
        let is_same = |old: &Kept| old.is_for(kept.kind, &kept.name) && old.folder == kept.folder;
        self.edit_keeps(|tables, entries| {
            let mut table = table_of(kept);
            if let Some(old) = entries.iter().position(is_same).and_then(|at| tables.get(at)) {
                *table.decor_mut() = old.decor().clone();
            }
            remove(tables, entries, is_same);
            tables.push(table);
        })
    }

    /// For keeps that are part of a larger change. They replace nothing, so `restore --last` need only remove them.
    pub fn add_keeps(&mut self, all: &[Kept]) -> Result<()> {
        if all.is_empty() {
            return Ok(());
        }
        self.entry.kept.extend_from_slice(all);
        self.edit_keeps(|tables, _| tables.extend(all.iter().map(table_of)))
    }

    pub fn remove_keeps(&mut self, is_meant: impl Fn(&Kept) -> bool) -> Result<()> {
        self.edit_keeps(|tables, entries| remove(tables, entries, is_meant))
    }

    /// `edit` gets the file's tables, and what each of them says.
    fn edit_keeps(&mut self, edit: impl FnOnce(&mut ArrayOfTables, &[Kept])) -> Result<()> {
        let path = self.places.keep_list();
        let entries = KeepList::load(self.places)?.keep;
        let mut document: DocumentMut = toml_text(&path)?.unwrap_or(EMPTY_LIST.into()).parse()?;
        let mut tables = match document.remove("keep") {
            Some(item) if item.as_array().is_none_or(|list| !list.is_empty()) => {
                let cause = format!("{}: `keep` is not a list of tables", path.display());
                item.into_array_of_tables().map_err(|_| fault(cause, "write each entry under [[keep]]"))?
            }
            _ => ArrayOfTables::new(),
        };
        edit(&mut tables, &entries);
        document.insert("keep", Item::ArrayOfTables(tables));

        let mut text = document.to_string();
        let old = files::read_bytes(&path)?.unwrap_or_default();
        if old.windows(2).any(|pair| pair == b"\r\n") {
            text = text.replace('\n', "\r\n");
        }
        if old.starts_with("\u{feff}".as_bytes()) {
            text.insert(0, '\u{feff}');
        }
        let text = Some(text).filter(|text| text != EMPTY_LIST || path.is_symlink());
        self.steps.extend(FileEdit::to(path, text, FileKind::Users(Access::Private))?.map(Step::Edit));
        self.affects_journal = true;
        Ok(())
    }
}

fn remove(tables: &mut ArrayOfTables, entries: &[Kept], is_meant: impl Fn(&Kept) -> bool) {
    let mut entries = entries.iter();
    tables.retain(|_| !entries.next().is_some_and(&is_meant));
}

fn table_of(kept: &Kept) -> Table {
    let mut table = Table::new();
    table["name"] = value(&kept.name);
    table["kind"] = value(kept.kind.into_str());
    table["reason"] = value(&kept.reason);
    if let Some(until) = &kept.until {
        table["until"] = value(until);
    }
    if let Some(folder) = &kept.folder {
        table["folder"] = value(folder);
    }
    table
}

/// The day that a date or a span such as `90d` stands for.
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
