//! Every piece of outside text that history stores is masked here.
//!
//! Ids stay as they are, since records are joined by them. So do the paths that a later sync or review has
//! to open, which are in `history.db` alone.

use foldhash::HashMap;
use smol_str::SmolStr;
use std::borrow::Cow;

use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Ingest;
use crate::model::Request;
use crate::model::invocation::Invocation;
use crate::model::listing::Listing;
use crate::model::uses::Use;
use crate::sys::redact::Redactor;
use crate::transcripts::claude::collect::{Collected, Memory};
use crate::transcripts::claude::facts::{Facts, Work};
use crate::transcripts::claude::uses::{FoundUse, Target};

const MASKED_WITH: &str = "masked_with";
const LONGEST_TEXT: usize = 500;

pub trait Mask {
    fn mask(&mut self, redactor: &Redactor);
}

/// A name. Free text goes through [`mask_text`].
impl Mask for String {
    fn mask(&mut self, redactor: &Redactor) {
        if let Cow::Owned(masked) = redactor.mask(self) {
            *self = masked;
        }
    }
}

fn mask_text(text: &mut String, redactor: &Redactor) {
    *text = redactor.mask_text(text).chars().take(LONGEST_TEXT).collect();
}

fn mask_each<'a, T: Mask + 'a>(all: impl IntoIterator<Item = &'a mut T>, redactor: &Redactor) {
    for item in all {
        item.mask(redactor);
    }
}

impl<T: Mask> Mask for Option<T> {
    fn mask(&mut self, redactor: &Redactor) {
        mask_each(self, redactor);
    }
}

/// A field that agentctl only carries along.
impl Mask for Value {
    fn mask(&mut self, redactor: &Redactor) {
        match self {
            Self::String(text) => text.mask(redactor),
            Self::Array(items) => mask_each(items, redactor),
            Self::Object(fields) => mask_each(fields.values_mut(), redactor),
            _ => {}
        }
    }
}

impl Mask for Invocation {
    fn mask(&mut self, redactor: &Redactor) {
        // While the config cannot be read, facts have no free text. What a line already has stays.
        if !redactor.withholds_free_text() {
            self.description = redactor.mask_text(&self.description).into();
        }
        self.subagent_type.mask(redactor);
        mask_each([&mut self.cwd, &mut self.session_cwd, &mut self.project, &mut self.origin], redactor);
        mask_each([&mut self.model, &mut self.requested_model, &mut self.skill], redactor);
        mask_each(self.extra.values_mut().chain([&mut self.caller]), redactor);
        self.unpriced_models = self.unpriced_models.iter().map(|model| redactor.mask(model).into()).collect();
        if let Some(tools) = &mut self.tools_used {
            for (tool, calls) in std::mem::take(tools) {
                let sum = tools.entry(redactor.mask(&tool).into()).or_default();
                *sum = sum.saturating_add(calls);
            }
        }
    }
}

impl Mask for Use {
    fn mask(&mut self, redactor: &Redactor) {
        self.name.mask(redactor);
        mask_each(
            [&mut self.plugin, &mut self.tool, &mut self.cwd, &mut self.project, &mut self.origin],
            redactor,
        );
        mask_each(self.extra.values_mut(), redactor);
    }
}

impl Mask for Collected {
    fn mask(&mut self, redactor: &Redactor) {
        self.facts.mask(redactor);
        if let Some(title) = &mut self.span.title {
            mask_text(title, redactor);
        }
        mask_requests(self.requests.values_mut(), redactor);
        mask_each(self.opening.instructions.iter_mut().map(|(path, _)| path), redactor);
        for run in &mut self.hook_runs {
            run.event.mask(redactor);
            mask_text(&mut run.command, redactor);
        }
        mask_each(self.listings.iter_mut().map(|(_, listing)| listing), redactor);
    }
}

impl Mask for Memory {
    fn mask(&mut self, redactor: &Redactor) {
        mask_each(&mut self.open_uses, redactor);
    }
}

impl Mask for FoundUse {
    fn mask(&mut self, redactor: &Redactor) {
        let (Target::Skill { name, .. } | Target::Tool(name) | Target::Server(name)) = &mut self.target;
        name.mask(redactor);
    }
}

impl Mask for Facts {
    fn mask(&mut self, redactor: &Redactor) {
        mask_each(self.launched_skills.values_mut(), redactor);
        for call in self.calls.iter_mut() {
            mask_text(&mut call.description, redactor);
            mask_each([&mut call.agent_type, &mut call.model, &mut call.teammate, &mut call.skill], redactor);
            call.caller = call.caller.as_ref().map(|json| redactor.mask_json(json).into());
        }
        for answer in self.answers.iter_mut() {
            mask_each(
                [&mut answer.agent_type, &mut answer.model, &mut answer.teammate, &mut answer.pane],
                redactor,
            );
        }
        for notice in self.notices.iter_mut().filter(|notice| notice.idle_since.is_some()) {
            notice.task.mask(redactor);
        }
        if let Some(meta) = &mut self.meta {
            mask_text(&mut meta.description, redactor);
            mask_each([&mut meta.agent_type, &mut meta.custom_type, &mut meta.teammate], redactor);
        }
        mask_each(&mut self.session_agents, redactor);
        mask_each([&mut self.pane, &mut self.skill], redactor);
        mask_each(
            self.inline.values_mut().map(|message| &mut message.work).chain([&mut self.work]),
            redactor,
        );
    }
}

impl Mask for Work {
    fn mask(&mut self, redactor: &Redactor) {
        mask_requests(self.requests.values_mut(), redactor);
    }
}

/// Thousands of requests share a few names, so each is masked once.
fn mask_requests<'a>(requests: impl IntoIterator<Item = &'a mut Request>, redactor: &Redactor) {
    let mut masked: HashMap<SmolStr, SmolStr> = HashMap::default();
    for request in requests {
        mask_each(request.advisors.iter_mut().map(|(model, _)| model), redactor);
        for name in request.tools.names_mut().chain([&mut request.model]) {
            *name = masked.entry(name.clone()).or_insert_with(|| redactor.mask(name).into()).clone();
        }
    }
}

impl Mask for Listing {
    fn mask(&mut self, redactor: &Redactor) {
        for listed in &mut self.added {
            listed.name.mask(redactor);
            listed.alias.mask(redactor);
        }
        mask_each(self.removed.iter_mut().chain(self.failing.iter_mut().map(|(name, _)| name)), redactor);
    }
}

impl Ingest<'_> {
    /// After the patterns have changed, masks all that is stored. Says whether there was anything.
    pub fn mask_history(&mut self) -> Result<bool> {
        let (store, redactor) = (self.store, &self.env.config.redactor);
        if redactor.withholds_free_text()
            || store.remembered(MASKED_WITH)? == Some(redactor.fingerprint() as i64)
        {
            return Ok(false);
        }
        self.has_new_patterns = true;
        store.remember(MASKED_WITH, redactor.fingerprint() as i64)?;
        let mut changed = store.rewrite_runs(|run| run.mask(redactor))?
            + store.rewrite_uses(|line| line.mask(redactor))?
            + store.rewrite_requests(|request| mask_requests([request], redactor))?
            + store.forget_charges()?;
        type Masker = fn(&str, &Redactor) -> String;
        let columns: [(&str, &str, Masker); 9] = [
            ("openings", "json", |json, redactor| redactor.mask_json(json).into()),
            ("hook_runs", "command", |text, redactor| redactor.mask_text(text).into()),
            ("facts", "json", as_json_of::<Facts>),
            ("cursors", "memory", as_json_of::<Memory>),
            ("listing_changes", "json", as_json_of::<Listing>),
            ("listings", "offers", |json, redactor| redactor.mask_json(json).into()),
            ("summaries", "json", |json, redactor| redactor.mask_json(json).into()),
            ("sessions", "title", |text, redactor| redactor.mask_text(text).into()),
            ("sightings", "agent", |name, redactor| redactor.mask(name).into()),
        ];
        for (table, column, mask) in columns {
            let redactor = redactor.clone();
            changed += store.rewrite_column(table, column, move |text| mask(text, &redactor))?;
        }
        Ok(changed > 0)
    }
}

fn as_json_of<T: Mask + Clone + PartialEq + Serialize + DeserializeOwned>(
    json: &str,
    redactor: &Redactor,
) -> String {
    let Ok(before) = serde_json::from_str::<T>(json) else { return redactor.mask_json(json).into() };
    let mut after = before.clone();
    after.mask(redactor);
    if after == before { json.into() } else { serde_json::to_string(&after).expect("string keys") }
}
