//! The data folder's `.gitignore`, which keeps what is recorded out of a dotfile repository.

use std::path::Path;

use anyhow::Result;

use crate::sys::files;
use crate::sys::files::Access;

/// Never changed: a file that still reads so is known not to have been edited.
const VERSION_1: &str = "\
# Written by agentctl. What you decided (config.toml, keep.toml, archive/) is not hidden.
/agent-invocations.jsonl*
/history.db*
/reports/
/dashboard.html
/*.log
/lock
.agentctl-partial-*
";

const ADDED_IN_VERSION_2: &str = "\
/extension-uses.jsonl*
/dashboard-anonymous.html
/meters/
/bin/
/change.lock
";

const ADDED_IN_VERSION_3: &str = "/traces.*\n/reminde[rd].json\n";

const ADDED_IN_VERSION_4: &str = "/schedule.json\n/created-settings\n";

/// Writes the file for new history, or brings an older one up to date. A person's edit or deletion stands.
pub fn refresh(data: &Path, is_new: bool) -> Result<()> {
    let path = data.join(".gitignore");
    let parts = [VERSION_1, ADDED_IN_VERSION_2, ADDED_IN_VERSION_3, ADDED_IN_VERSION_4];
    let is_wanted = match files::read_text(&path)? {
        Some(text) => (1..parts.len()).any(|version| text == parts[..version].concat()),
        None => is_new,
    };
    if is_wanted {
        files::replace(&path, Access::Private, &parts.concat())?;
    }
    Ok(())
}
