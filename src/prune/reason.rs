//! The verdicts, and the reasons for which an item gets each.

use std::path::PathBuf;

use crate::config::keep::Kept;
use crate::config::settings::Switch;
use crate::inventory::agent_file::Flaw;
use crate::model::Id;
use crate::sys::clock::Millis;
use crate::tune::profile::Profile;
use crate::usage::uses::Sign;

/// In the order of the review: what to act on comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case", const_into_str)]
pub enum Verdict {
    Broken,
    Remove,
    Refine,
    Hold,
    TooEarly,
    Needed,
    Kept,
    Disabled,
    Active,
}

#[derive(Clone, Debug)]
pub enum Reason {
    DoesNotLoad(Flaw),
    SwitchedOff(Switch),
    MostCalled(Profile),
    InUse,
    UsedLately,
    Traced(Millis, Sign),
    Kept(Kept),
    /// Needed by the mentions and links in its evidence, or by these kept items, which may call it.
    Needed {
        callers: Vec<Id>,
    },
    /// A plugin with these parts, whose use cannot be detected.
    UseCannotBeSeen(Vec<&'static str>),
    /// A plugin with a part that is kept or needed.
    PartStays(Id),
    /// How many more days and sessions it must be listed for.
    TooFewSessions {
        days: u32,
        sessions: u32,
    },
    /// Sessions should list it and do not, so it may be in use under another name.
    Unlisted,
    /// It looks idle, but this file might say otherwise.
    Unreadable(PathBuf),
    Idle,
}

impl Reason {
    pub fn verdict(&self) -> Verdict {
        match self {
            Self::DoesNotLoad(_) => Verdict::Broken,
            Self::SwitchedOff(_) => Verdict::Disabled,
            Self::MostCalled(_) => Verdict::Refine,
            Self::InUse => Verdict::Active,
            Self::UsedLately | Self::Traced(..) => Verdict::Hold,
            Self::Kept(_) => Verdict::Kept,
            Self::Needed { .. } | Self::UseCannotBeSeen(_) | Self::PartStays(_) => Verdict::Needed,
            Self::TooFewSessions { .. } | Self::Unlisted | Self::Unreadable(_) => Verdict::TooEarly,
            Self::Idle => Verdict::Remove,
        }
    }
}
