//! `keep.toml`: what a person wants left alone.

use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Deserializer};

use crate::config::places::Places;
use crate::config::{FormatVersion, read_toml};

use crate::model::{Id, Kind};
use crate::sys::clock::{self, Millis};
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
    #[serde(default = "agent")]
    pub kind: Kind,
    pub name: String,
    #[serde(default)]
    pub reason: String,
    /// The last day, as `YYYY-MM-DD`.
    #[serde(default, deserialize_with = "date")]
    pub until: Option<String>,
    /// Narrows it to one `agents` folder, where several define the name.
    pub folder: Option<String>,
}

fn agent() -> Kind {
    Kind::Agent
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

    pub fn find(&self, id: &Id, folder: &Path, places: &Places, now: Millis) -> Option<&Kept> {
        self.keep.iter().find(|kept| kept.covers(id, folder, places) && !kept.has_expired(now))
    }
}

impl Kept {
    pub fn is_for(&self, kind: Kind, name: &str) -> bool {
        self.kind.namespace() == kind.namespace() && is_same_name(&self.name, name)
    }

    pub fn covers(&self, id: &Id, folder: &Path, places: &Places) -> bool {
        self.is_for(id.kind, &id.name)
            && self
                .folder
                .as_ref()
                .is_none_or(|kept_in| real_path(&places.expand(kept_in)) == real_path(folder))
    }

    pub fn has_expired(&self, now: Millis) -> bool {
        self.until.as_ref().is_some_and(|until| *until < clock::local_date(now))
    }
}
