//! A subscription's usage limit. A plain 429, which only asks the client to slow down, is none.

use serde::{Deserialize, Serialize};

use super::Actor;
use crate::sys::clock::{DAY, HOUR, Millis};

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    strum::IntoStaticStr,
    strum::EnumString
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case", const_into_str)]
pub enum LimitKind {
    FiveHour,
    Weekly,
    /// A limit on spending or on extra usage, or one that the record does not name.
    Other,
}

/// What a refusal says of the limit behind it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Limit {
    pub kind: LimitKind,
    /// Always after the refusal. Older clients give the time only in words, which are not read.
    pub resets_at: Option<Millis>,
}

/// A request that a limit refused.
#[derive(Clone, Debug, PartialEq)]
pub struct LimitRefusal {
    pub ts: Millis,
    pub actor: Actor,
    pub limit: Limit,
}

impl LimitKind {
    /// The time over which use counts towards it.
    pub fn length(self) -> Millis {
        if self == Self::Weekly { 7 * DAY } else { 5 * HOUR }
    }

    pub fn noun(self) -> &'static str {
        match self {
            Self::FiveHour => "five-hour limit",
            Self::Weekly => "weekly limit",
            Self::Other => "usage limit",
        }
    }
}
