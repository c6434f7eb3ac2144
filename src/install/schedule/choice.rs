//! What `install` last chose for the daily job. With no scheduler, no job file could say that.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::job::TimeOfDay;
use crate::change::file_edit::{FileEdit, FileRole};
use crate::change::step::Step;
use crate::config::places::Places;
use crate::sys::clock::{self, Millis};
use crate::sys::files;

#[derive(Serialize, Deserialize)]
pub struct ScheduleChoice {
    /// Whether the user passed `--scheduler none`. That is not so where `install` merely found no scheduler.
    pub is_declined: bool,
    pub at: TimeOfDay,
    /// When the job was set up. It is not overdue until some days after that.
    #[serde(with = "clock::as_iso")]
    pub since: Millis,
}

impl ScheduleChoice {
    /// A damaged file counts as none, and the next `install` replaces it.
    pub fn read(places: &Places) -> Option<Self> {
        serde_json::from_str(&files::read_text(&places.schedule_choice()).ok()??).ok()
    }

    /// `None` if the file says this already.
    pub fn save(&self, places: &Places) -> Result<Option<Step>> {
        let text = serde_json::to_string_pretty(self)? + "\n";
        Ok(FileEdit::to(places.schedule_choice(), Some(text), FileRole::Record)?.map(Step::Edit))
    }
}
