//! The side effects of switching something off. None of them stops the switch.

use std::path::PathBuf;

use crate::config::settings::Layer;
use crate::model::Id;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Caution {
    ClientIgnoresIt,
    ClientNotKnown,
    NotInSubfolders,
    /// A settings file of higher precedence switches it on.
    Overridden(PathBuf, Layer),
    TakesOver(Id),
    NeededBy(Id),
    NamedIn(PathBuf, usize),
    /// A plugin's, such as "hooks".
    AlsoStops(Vec<&'static str>),
    CostsMore,
    /// Other projects or profiles read the same settings file. With none, every project does.
    SharedSettings(Vec<PathBuf>),
    /// Further files with the name, or skills of subfolders that Claude Code matches by it.
    AlsoSwitchesOff(Vec<String>),
}
