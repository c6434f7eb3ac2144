//! History and the catalog together: who is used, what to do about each, and the archive.

pub mod archive;
pub mod evidence;
pub mod keep;
pub mod names;
pub mod overview;
pub mod profile;
pub mod verdict;

use anyhow::Result;

use crate::catalog::{Caller, Catalog, Credit};
use crate::history::{History, Setting};
use crate::sys::clock::Millis;
use crate::usage::tally::Use;

/// What every review starts from.
#[derive(Clone, Copy)]
pub struct Basis<'a> {
    pub history: &'a History,
    pub catalog: &'a Catalog,
    pub setting: Setting<'a>,
}

impl<'a> Basis<'a> {
    fn credit(&self) -> Credit<'a> {
        Credit::new(self.catalog, self.setting.places)
    }

    /// When each definition was last seen at work with no invocation to show for it.
    fn last_sighted(&self, credit: &mut Credit<'_>) -> Result<Vec<Option<Millis>>> {
        let mut last = vec![None; self.catalog.agents.len()];
        for seen in self.history.sightings(self.setting.horizon)? {
            let caller =
                Caller { cwd: seen.cwd.as_deref(), project: seen.project.as_deref(), is_elsewhere: false };
            credit.of(&seen.agent, caller).iter().for_each(|at| last[*at] = last[*at].max(Some(seen.ts)));
        }
        Ok(last)
    }
}

fn caller<'a>(run: &Use<'a>) -> Caller<'a> {
    Caller { cwd: run.cwd, project: run.project, is_elsewhere: run.is_imported }
}
