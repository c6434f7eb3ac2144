//! `keep.toml`: the agents that a person wants left alone. Their comments in it are kept.

use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Deserializer};
use toml_edit::{ArrayOfTables, DocumentMut, Item, Table, value};

use crate::catalog::Definition;
use crate::sys::clock::{self, Millis};
use crate::sys::config::{FormatVersion, read_toml, toml_text};
use crate::sys::fault::fault;
use crate::sys::files::{self, Access};
use crate::sys::places::Places;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct KeepList {
    version: FormatVersion,
    pub keep: Vec<Kept>,
}

#[derive(Clone, Debug, Deserialize, serde::Serialize)]
#[serde(deny_unknown_fields)]
pub struct Kept {
    pub name: String,
    #[serde(default)]
    pub reason: String,
    /// The last day, as `YYYY-MM-DD`.
    #[serde(default, deserialize_with = "date")]
    pub until: Option<String>,
    /// Narrows it to one `agents` folder, where several define the name.
    pub folder: Option<String>,
}

/// A date, with or without quotes.
fn date<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    let value = toml::Value::deserialize(input)?;
    let text = value.as_str().map_or_else(|| value.to_string(), Into::into);
    let date = text.get(..10).filter(|date| date.contains('-') && clock::parse(date).is_some());
    date.map(|date| Some(date.into()))
        .ok_or_else(|| serde::de::Error::custom("expected a date such as 2027-03-31"))
}

impl KeepList {
    pub fn load(places: &Places) -> Result<Self> {
        Ok(read_toml(&places.keep_list())?.unwrap_or_default())
    }

    pub fn find(&self, agent: &Definition, places: &Places, now: Millis) -> Option<&Kept> {
        self.keep
            .iter()
            .find(|kept| kept.covers(agent.name(), &agent.home.folder, places) && !kept.has_expired(now))
    }
}

impl Kept {
    pub fn covers(&self, name: &str, folder: &Path, places: &Places) -> bool {
        self.name == name && self.folder.as_ref().is_none_or(|own| places.expand(own) == folder)
    }

    pub fn has_expired(&self, now: Millis) -> bool {
        self.until.as_ref().is_some_and(|until| *until < clock::local_date(now))
    }
}

pub fn add(places: &Places, kept: &Kept) -> Result<()> {
    edit(places, |entries| {
        let is_same = |entry: &Table| {
            field(entry, "name") == Some(&kept.name) && field(entry, "folder") == kept.folder.as_deref()
        };
        let comment = entries.iter().find(|entry| is_same(entry)).map(|entry| entry.decor().clone());
        entries.retain(|entry| !is_same(entry));
        let fields = [
            ("name", Some(&kept.name)),
            ("reason", Some(&kept.reason)),
            ("until", kept.until.as_ref()),
            ("folder", kept.folder.as_ref()),
        ];
        let mut entry: Table =
            fields.into_iter().filter_map(|(key, text)| Some((key, value(text?)))).collect();
        *entry.decor_mut() = comment.unwrap_or_default();
        entries.push(entry);
    })
}

pub fn forget(places: &Places, name: &str) -> Result<()> {
    edit(places, |entries| entries.retain(|entry| field(entry, "name") != Some(name)))
}

/// Leaves the entries for agents of that name in other folders.
pub fn forget_in(places: &Places, name: &str, folder: &Path) -> Result<()> {
    let is_elsewhere = |entry: &Table| field(entry, "folder").is_some_and(|own| places.expand(own) != folder);
    edit(places, |entries| entries.retain(|entry| field(entry, "name") != Some(name) || is_elsewhere(entry)))
}

fn field<'a>(entry: &'a Table, key: &str) -> Option<&'a str> {
    entry.get(key)?.as_str()
}

fn edit(places: &Places, change: impl FnOnce(&mut ArrayOfTables)) -> Result<()> {
    let path = places.keep_list();
    KeepList::load(places)?;
    let mut document: DocumentMut = toml_text(&path)?.unwrap_or("version = 1\n".into()).parse()?;
    let mut entries = match document.remove("keep") {
        Some(item) if item.as_array().is_none_or(|list| !list.is_empty()) => {
            item.into_array_of_tables().map_err(|_| {
                fault(
                    format!("{}: `keep` is not a list of tables", path.display()),
                    "write each entry under [[keep]]",
                )
            })?
        }
        _ => ArrayOfTables::new(),
    };
    change(&mut entries);
    document.insert("keep", Item::ArrayOfTables(entries));
    files::replace(&path, Access::Private, &document.to_string())
}
