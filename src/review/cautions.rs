//! The side effects of switching something off. None of them stops the switch.

use std::path::PathBuf;

use crate::config::settings::Layer;
use crate::model::Id;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Caution {
    ClientIgnoresIt,
    ClientNotKnown,
    NotInSubfolders,
    /// A stronger file switches it on.
    Overridden(PathBuf, Layer),
    TakesOver(Id),
    NeededBy(Id),
    NamedIn(PathBuf, usize),
    /// A plugin's, such as "hooks".
    AlsoStops(Vec<&'static str>),
    CostsMore,
}
