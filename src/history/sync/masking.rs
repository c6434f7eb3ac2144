//! Every piece of outside text that history stores is masked here.
//!
//! Ids and times stay as they are, since records are joined by them, and so do models, since they are priced by
//! their names. So do the paths that a later sync or review has to open, which are in `history.db` alone.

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
use crate::model::listing::{EntryNumbers, Listed, Listing, StoredListing};
use crate::model::problem::{Problem, Refuser};
use crate::model::uses::Use;
use crate::sys::redact::Redactor;
use crate::sys::secrets::mask_secrets;
use crate::transcripts::claude::collect::{Collected, Memory};
use crate::transcripts::claude::facts::{Facts, Work};
use crate::transcripts::claude::uses::{FoundUse, UseTarget};

const MASKED_WITH: &str = "masked_with";
/// Whether the user's own patterns have masked anything since the last change of patterns.
const HAD_OWN_PATTERNS: &str = "had_own_patterns";
/// When those were last changed or taken out. What they masked before then can no longer be told by today's.
pub const PATTERNS_DROPPED_AT: &str = "patterns_dropped_at";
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

/// No pattern of the user's applies to a model. A call can give any text as its model, though, even a key.
fn mask_model(model: &mut Option<String>) {
    if let Some(Cow::Owned(masked)) = model.as_deref().map(|model| mask_secrets(model, false)) {
        *model = Some(masked);
    }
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
        self.skill.mask(redactor);
        mask_model(&mut self.model);
        mask_model(&mut self.requested_model);
        mask_each(self.extra.values_mut().chain([&mut self.caller]), redactor);
        for mut problem in std::mem::take(&mut self.tool_problems) {
            problem.mask(redactor);
            self.tool_problems.insert(problem);
        }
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
            run.command = redactor.mask_command(&run.command).chars().take(LONGEST_TEXT).collect();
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
        let (UseTarget::Skill { name, .. } | UseTarget::Tool(name) | UseTarget::Server(name)) =
            &mut self.target;
        name.mask(redactor);
    }
}

impl Mask for Facts {
    fn mask(&mut self, redactor: &Redactor) {
        mask_each(self.launched_skills.values_mut(), redactor);
        for call in self.calls.iter_mut() {
            mask_text(&mut call.description, redactor);
            mask_each([&mut call.agent_type, &mut call.teammate, &mut call.skill], redactor);
            mask_model(&mut call.model);
            call.caller = call.caller.as_ref().map(|json| redactor.mask_json(json).into());
        }
        for answer in self.answers.iter_mut() {
            mask_each([&mut answer.agent_type, &mut answer.teammate, &mut answer.pane], redactor);
            mask_model(&mut answer.model);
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
        mask_each(self.problems.values_mut(), redactor);
    }
}

impl Mask for Problem {
    fn mask(&mut self, redactor: &Redactor) {
        self.subject.mask(redactor);
        if let Some(Refuser::Hook(command)) = &mut self.refused_by {
            *command = redactor.mask_command(command).chars().take(LONGEST_TEXT).collect();
        }
    }
}

/// Thousands of requests share a few names, so each is masked once.
fn mask_requests<'a>(requests: impl IntoIterator<Item = &'a mut Request>, redactor: &Redactor) {
    let mut masked: HashMap<SmolStr, SmolStr> = HashMap::default();
    for request in requests {
        for name in request.tools.names_mut() {
            *name = masked.entry(name.clone()).or_insert_with(|| redactor.mask(name).into()).clone();
        }
    }
}

impl Mask for Listed {
    fn mask(&mut self, redactor: &Redactor) {
        self.name.mask(redactor);
        self.alias.mask(redactor);
    }
}

impl Mask for EntryNumbers {
    fn mask(&mut self, _: &Redactor) {}
}

impl<Entry: Mask + Default> Mask for Listing<Entry> {
    fn mask(&mut self, redactor: &Redactor) {
        mask_each(&mut self.added, redactor);
        mask_each(self.removed.iter_mut().chain(self.failing.iter_mut().map(|(name, _)| name)), redactor);
    }
}

impl Ingest<'_> {
    /// The hook has no time to mask history again. Where its patterns are not those of the last sync, it has the
    /// next one do that, even if they are changed back before then.
    pub fn note_other_patterns(&self) -> Result<()> {
        let redactor = &self.env.config.redactor;
        let patterns = redactor.fingerprint() as i64;
        if redactor.has_own_patterns() {
            self.store.remember(HAD_OWN_PATTERNS, true)?;
        }
        match self.store.remembered::<i64>(MASKED_WITH)? {
            _ if redactor.withholds_free_text() => Ok(()),
            None if self.store.reaches_back_to()?.is_none() => self.store.remember(MASKED_WITH, patterns),
            Some(known) if known != patterns => self.store.remember(MASKED_WITH, 0),
            _ => Ok(()),
        }
    }

    /// After the patterns have changed, masks all that is stored. Says whether there was anything.
    pub fn mask_history(&mut self) -> Result<bool> {
        let (store, redactor) = (self.store, &self.env.config.redactor);
        if redactor.withholds_free_text()
            || store.remembered(MASKED_WITH)? == Some(redactor.fingerprint() as i64)
        {
            return Ok(false);
        }
        self.has_new_patterns = true;
        if store.remembered(HAD_OWN_PATTERNS)? == Some(true) {
            store.remember(PATTERNS_DROPPED_AT, self.env.now)?;
        }
        store.remember(HAD_OWN_PATTERNS, redactor.has_own_patterns())?;
        store.remember(MASKED_WITH, redactor.fingerprint() as i64)?;
        // A pattern may have been taken out, and only the transcripts still have what it masked.
        store.outdate_cursors()?;
        let mut changed = store.rewrite_runs(|run| run.mask(redactor))?
            + store.rewrite_uses(|line| line.mask(redactor))?
            + store.rewrite_requests(|request| mask_requests([request], redactor))?
            + store.forget_charges()?
            + store.forget_searches()?;
        type Masker = fn(&str, &Redactor) -> String;
        let columns: [(&str, &str, Masker); 9] = [
            ("openings", "json", |json, redactor| redactor.mask_json(json).into()),
            ("hook_runs", "command", |text, redactor| redactor.mask_command(text)),
            ("facts", "json", as_json_of::<Facts>),
            ("cursors", "memory", as_json_of::<Memory>),
            ("listing_changes", "json", as_json_of::<StoredListing>),
            ("listed", "json", as_json_of::<Listed>),
            ("summaries", "json", masked_summary),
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

/// A session's stored summary, with its outside text masked. The rest are figures and words of ours, which a
/// pattern must not change, or the summary could no longer be read.
pub fn masked_summary(json: &str, redactor: &Redactor) -> String {
    const OUTSIDE_TEXT: [&[&str]; 7] = [
        &["project"],
        &["agents", "subagent_type"],
        &["tools", "name"],
        &["findings", "subject"],
        &["findings", "message"],
        &["findings", "evidence", "file"],
        &["integrity", "skipped", "file"],
    ];
    fn mask_at(value: &mut Value, keys: &[&str], redactor: &Redactor) {
        match (value, keys) {
            (Value::Array(items), _) => items.iter_mut().for_each(|item| mask_at(item, keys, redactor)),
            (Value::String(text), []) => *text = redactor.mask_output(text).into_owned(),
            (Value::Object(fields), [key, rest @ ..]) => {
                if let Some(field) = fields.get_mut(*key) {
                    mask_at(field, rest, redactor);
                }
            }
            _ => {}
        }
    }
    // Most have nothing to mask, and looking for that is quicker than decoding them.
    let Cow::Owned(masked_throughout) = redactor.mask_json(json) else { return json.into() };
    let Ok(mut summary) = serde_json::from_str::<Value>(json) else { return masked_throughout };
    for keys in OUTSIDE_TEXT {
        mask_at(&mut summary, keys, redactor);
    }
    summary.to_string()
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
