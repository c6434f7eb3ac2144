//! Asks and tells the user's own systemd.

use std::path::{Path, PathBuf};

use crate::change::step::{OnFailure, Step};
use crate::sys::files::real_path;
use crate::sys::program;

const PROPERTIES: &str = "--property=LoadState,ActiveState,UnitFileState,NeedDaemonReload,FragmentPath,\
                          TimersCalendar,ExecStart,Result,ExecMainStatus,InactiveEnterTimestamp";

/// What systemd says of one unit, in lines such as `ActiveState=failed`.
pub struct UnitProperties(String);

impl UnitProperties {
    /// Fails where this session has no way to reach systemd, as under `su`. A unit that systemd does not know
    /// has properties too.
    pub fn ask(unit: &str) -> Result<Self, String> {
        program::run(&["systemctl", "--user", "show", PROPERTIES, unit]).map(Self)
    }

    /// Empty if it has no such property.
    pub fn get<'a>(&'a self, name: &'a str) -> &'a str {
        self.all(name).next().unwrap_or_default()
    }

    fn all<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.0.lines().filter_map(move |line| line.strip_prefix(name)?.strip_prefix('='))
    }

    pub fn is_active(&self) -> bool {
        self.get("ActiveState") == "active"
    }

    pub fn has_failed(&self) -> bool {
        self.get("ActiveState") == "failed"
    }

    /// A timer's times, from lines such as `TimersCalendar={ OnCalendar=*-*-* 10:15:00 ; next_elapse=… }`.
    pub fn calendars(&self) -> Vec<&str> {
        self.all("TimersCalendar").filter_map(|entry| first_field(entry, "OnCalendar")).collect()
    }

    /// A service's program, from `ExecStart={ path=/usr/bin/agentctl ; argv[]=… }`.
    pub fn program(&self) -> Option<PathBuf> {
        first_field(self.get("ExecStart"), "path").map(PathBuf::from)
    }
}

fn first_field<'a>(entry: &'a str, name: &str) -> Option<&'a str> {
    entry.strip_prefix("{ ")?.strip_prefix(name)?.strip_prefix('=')?.split(" ; ").next()
}

pub fn answers() -> bool {
    program::run(&["systemctl", "--user", "show-environment"]).is_ok()
}

/// Whether systemd looks for units in this folder. `None` if it does not say.
pub fn searches(folder: &Path) -> Option<bool> {
    let answer = program::run(&["systemctl", "--user", "show", "--property=UnitPath"]).ok()?;
    let list = answer.trim().strip_prefix("UnitPath=")?;
    // Newer versions put a path with a space in quotes, and older ones print it as it is.
    let is_listed_plainly = format!(" {list} ").contains(&format!(" {} ", folder.display()));
    let paths = shlex::split(list).unwrap_or_default();
    Some(is_listed_plainly || paths.iter().any(|path| real_path(path.as_ref()) == real_path(folder)))
}

pub fn step(arguments: &[&str], on_failure: OnFailure) -> Step {
    Step::run(&[&["systemctl", "--user"], arguments].concat(), on_failure)
}
