//! `keep.toml`: the items that the user wants to keep.

use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Deserializer};

use super::places::Places;
use super::{FormatVersion, read_toml};
use crate::model::{Id, Kind};
use crate::sys::clock;
use crate::sys::clock::Millis;
use crate::sys::files::real_path;
use crate::sys::text::is_same_name;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct KeepList {
    version: FormatVersion,
    pub keep: Vec<Kept>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, serde::Serialize)]
#[serde(deny_unknown_fields)]
pub struct Kept {
    /// An entry without a kind keeps every item that its name could mean.
    #[serde(default, serialize_with = "kind_or_agent")]
    pub kind: Option<Kind>,
    pub name: String,
    #[serde(default)]
    pub reason: String,
    /// The last day, as `YYYY-MM-DD`.
    #[serde(default, deserialize_with = "date")]
    pub until: Option<String>,
    /// Narrows it to one `agents` folder, where several define the name.
    pub folder: Option<String>,
}

/// A definition, as far as the keep list needs to know it.
#[derive(Clone, Copy)]
pub struct KeepTarget<'a> {
    pub id: &'a Id,
    pub alias: Option<&'a str>,
    pub folder: &'a Path,
}

/// `keep --json` always gives a kind.
fn kind_or_agent<S: serde::Serializer>(kind: &Option<Kind>, out: S) -> Result<S::Ok, S::Error> {
    out.serialize_str(kind.unwrap_or(Kind::Agent).into_str())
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

    pub fn find(&self, target: KeepTarget<'_>, places: &Places, now: Millis) -> Option<&Kept> {
        self.keep.iter().find(|kept| kept.could_mean(target, places) && !kept.has_expired(now))
    }

    /// The names of the entries that match no item.
    pub fn unmatched<'a>(&self, all: impl Iterator<Item = KeepTarget<'a>>, places: &Places) -> Vec<String> {
        let mut unmatched: Vec<&Kept> = self.keep.iter().collect();
        for target in all {
            unmatched.retain(|kept| !kept.could_mean(target, places));
        }
        unmatched.into_iter().map(|kept| kept.name.clone()).collect()
    }
}

impl Kept {
    pub fn is_for(&self, kind: Kind, name: &str) -> bool {
        self.may_be_of(kind) && is_same_name(&self.name, name)
    }

    fn may_be_of(&self, kind: Kind) -> bool {
        self.kind.is_none_or(|own| own.namespace() == kind.namespace())
    }

    /// Whether this is the entry of exactly that item.
    pub fn covers(&self, id: &Id, folder: &Path, places: &Places) -> bool {
        self.is_for(id.kind, &id.name) && self.is_in(folder, places)
    }

    /// People write a name as they type it: with a slash, by its alias, without its marketplace or plugin.
    fn could_mean(&self, KeepTarget { id, alias, folder }: KeepTarget<'_>, places: &Places) -> bool {
        let name = self.name.trim().trim_start_matches('/');
        let is_part = self.kind.is_none() && id.name.rsplit(':').next() == Some(name);
        let is_named =
            is_same_name(name, &id.name) || id.has_short_name(name) || alias == Some(name) || is_part;
        self.may_be_of(id.kind) && is_named && self.is_in(folder, places)
    }

    fn is_in(&self, folder: &Path, places: &Places) -> bool {
        self.folder.as_ref().is_none_or(|kept_in| real_path(&places.expand(kept_in)) == real_path(folder))
    }

    pub fn has_expired(&self, now: Millis) -> bool {
        self.until.as_ref().is_some_and(|until| *until < clock::local_date(now))
    }
}
