//! Turns what history shows into proposals, each with its edit.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};

use super::gather::Replayed;
use super::models::{Advice, AdviceKind, ModelSource};
use super::overrides::{COMPACTION, MAIN_CACHE, Overrides, SUBAGENT_CACHE, SUBAGENT_MODEL};
use super::replay::COMPACT_WINDOW;
use super::tools::{self, Evidence, FEWEST_RUNS};
use super::{Proposal, WORTH_READING_SHARE, WORTH_READING_USD, Waiting, model_text, text};
use crate::change::key_edit::{KeyEdit, Tuning};
use crate::change::{Change, frontmatter_edit};
use crate::config::client::Client;
use crate::history::startup;
use crate::inventory::{Definition, Scope};
use crate::model::{Actor, Id, Kind};
use crate::output::{View, units};
use crate::sys::clock::Millis;
use crate::sys::files;
use crate::sys::text::{counted, some_of};
use crate::usage::UsageIndex;

/// Of the bill. Compaction loses detail, so a small saving is not worth it.
const WORTH_COMPACTING_SHARE: f64 = 0.05;
/// Claude Code ignores a smaller window.
const SMALLEST_WINDOW: u64 = 100_000;

fn proposal(
    kind: Tuning,
    agent: Option<&str>,
    file: &Path,
    key: &str,
    value: Value,
    index: &UsageIndex<'_>,
) -> Proposal {
    let file = index.env.places.shorten(file);
    let edit = KeyEdit {
        kind,
        agent: agent.map(Into::into),
        file,
        key: key.into(),
        value,
        replaced: None,
        created: None,
    };
    let risk = match kind {
        Tuning::Model => "A cheaper model may answer worse, or take more steps.",
        Tuning::Tools => "A new kind of task may need a tool that it no longer has.",
        Tuning::CacheTtl => "It costs more if your pauses change.",
        Tuning::CompactEarlier => "Detail is lost sooner in long sessions.",
    };
    Proposal {
        edit,
        by_hand: None,
        saving_usd: 0.0,
        tokens_saved: None,
        also_affects: Vec::new(),
        assumes: String::new(),
        risk,
    }
}

fn is_own(definition: &Definition) -> bool {
    matches!(definition.source.scope, Scope::User | Scope::Project)
}

pub fn for_model(advice: &Advice<'_>, index: &UsageIndex<'_>, view: View<'_>) -> Option<Proposal> {
    let source = advice.model_source;
    let is_all_by_request = advice.runs_by_request == advice.runs;
    let is_in_place = advice.kind == AdviceKind::ModelDiffers && advice.was_edited_since();
    let saving_usd = advice.saving_usd().filter(|_| !is_in_place || is_all_by_request)?;
    let key = if matches!(source, ModelSource::Variable) { SUBAGENT_MODEL.key } else { "model" };
    let file = model_text::file_to_edit(advice, view);
    let mut made =
        proposal(Tuning::Model, Some(&advice.agent), &file, key, json!(advice.wanted_model), index);
    let can_edit = advice.kind == AdviceKind::InheritsModel
        && !is_all_by_request
        && (key != "model" || source.definition().is_some_and(is_own));
    let runs = if can_edit { advice.runs - advice.runs_by_request } else { advice.runs };
    made.saving_usd = if can_edit { saving_usd - advice.saving_by_request_usd } else { saving_usd };
    let ran_on = some_of(advice.ran_on.iter().map(|model| model_text::short_model(model)), 2);
    made.assumes = format!("It assumes the same tokens as in its {} on {ran_on}.", counted(runs, "run"));
    if can_edit && key != "model" {
        made.assumes += " The variable moves general-purpose, claude and workflow-subagent alike.";
    }
    if !can_edit {
        made.by_hand = Some(model_text::remedy(advice, view));
    } else if key != "model" {
        let own = index
            .inventory
            .working()
            .filter(|file| is_own(file) && ModelSource::File(file).follows_the_variable());
        made.also_affects =
            own.map(|file| file.name().to_owned()).collect::<BTreeSet<_>>().into_iter().collect();
    }
    Some(made)
}

pub fn for_settings(
    replayed: &Replayed<'_>,
    index: &UsageIndex<'_>,
    overrides: &Overrides<'_>,
) -> Result<Vec<Proposal>> {
    let file = index.env.places.settings();
    let client = Client(index.store.last_client()?);
    let mut all = Vec::new();
    for (setting, saved) in [(MAIN_CACHE, replayed.main_cache), (SUBAGENT_CACHE, replayed.subagent_cache)] {
        let (value, saving_usd) = if saved.with_an_hour > saved.with_five_minutes {
            ("1h", saved.with_an_hour)
        } else {
            ("5m", saved.with_five_minutes)
        };
        if saving_usd >= WORTH_READING_USD.max(WORTH_READING_SHARE * replayed.bill_usd)
            && overrides.value(setting).is_none_or(|current| current != value)
            && !(setting == SUBAGENT_CACHE && client.ignores_subagent_cache_lifetime())
        {
            let mut assumes = "It assumes the same requests and pauses. A cache of an hour costs more to write, and is rebuilt less often.".to_owned();
            if setting == SUBAGENT_CACHE {
                assumes += " It also covers workflows, compaction and titles.";
            }
            all.push(Proposal {
                saving_usd,
                assumes,
                ..proposal(Tuning::CacheTtl, None, &file, setting.key, json!(value), index)
            });
        }
    }
    let saving_usd = replayed.by_compacting_usd;
    let current = overrides.value(COMPACTION).and_then(Value::as_u64);
    if saving_usd >= WORTH_READING_USD.max(WORTH_COMPACTING_SHARE * replayed.bill_usd)
        && current.is_none_or(|window| !(SMALLEST_WINDOW..=COMPACT_WINDOW).contains(&window))
    {
        let assumes = "It ignores rereading what a compaction dropped, so the real saving is smaller.".into();
        all.push(Proposal {
            saving_usd,
            assumes,
            ..proposal(Tuning::CompactEarlier, None, &file, COMPACTION.key, json!(COMPACT_WINDOW), index)
        });
    }
    Ok(all)
}

pub fn for_tools(index: &UsageIndex<'_>, replayed: &Replayed<'_>) -> Result<(Vec<Proposal>, Waiting)> {
    // What an agent calls as a session's own agent is in no run.
    let mut unseen = HashSet::new();
    index.each_unrecorded_use(|_, resolved| {
        unseen.extend(resolved.definitions.iter().map(|file| file.key.clone()))
    });
    let others: Vec<&Id> =
        index.inventory.working().map(|other| &other.key.id).filter(|id| id.kind != Kind::Plugin).collect();
    let (mut all, mut waiting) = (Vec::new(), Vec::new());
    for (file, usd_per_token) in
        replayed.files.values().filter(|(file, _)| is_own(file) && !unseen.contains(&file.key))
    {
        let Some(agent) = file.agent() else { continue };
        let runs = index.runs_of(file, Millis::MIN)?;
        let recent: Vec<_> =
            runs.iter().filter(|run| run.ts >= file.modified && run.tools_used.is_some()).collect();
        if recent.len() < FEWEST_RUNS {
            waiting.push((file.name().to_owned(), FEWEST_RUNS - recent.len()));
            continue;
        }
        let mut latest = None;
        for run in recent.iter().rev().take(FEWEST_RUNS) {
            let actor = Actor::Agent(run.agent_id.clone().unwrap_or_default());
            if let Some(opening) = index.store.opening_with_snapshot(&run.session_id, &actor)? {
                let scale =
                    startup::of(index.store, &run.session_id, &actor)?.and_then(|startup| startup.scale);
                latest = Some((opening, scale.unwrap_or_default()));
                break;
            }
        }
        let called = runs
            .iter()
            .flat_map(|run| run.tools_used.iter().flatten())
            .map(|(tool, _)| tool.clone())
            .collect();
        let Some(prompt) = prompt_of(file, index) else { continue };
        let evidence = Evidence {
            agent,
            prompt: &prompt,
            called: &called,
            opening: latest.as_ref().map(|(opening, _)| opening),
            others: &others,
        };
        let Some(kept) = tools::to_keep(&evidence) else { continue };
        let mut made = proposal(Tuning::Tools, Some(file.name()), file.path(), "tools", json!(kept), index);
        made.tokens_saved = latest.map(|(opening, scale)| scale.tokens(tools::bytes_saved(&opening, &kept)));
        made.saving_usd = made.tokens_saved.unwrap_or(0) as f64 * usd_per_token;
        made.assumes = format!("None of its {} called another tool. ", counted(runs.len(), "run"));
        made.assumes += &match made.tokens_saved {
            Some(tokens) => format!("Each request would be {} tokens shorter.", units::count(Some(tokens))),
            None => "Its transcripts do not give the tools' sizes, so the saving is not known.".into(),
        };
        all.extend((made.tokens_saved != Some(0)).then_some(made));
    }
    waiting.sort_by_key(|(name, more)| (*more, name.clone()));
    Ok((all, waiting))
}

/// All that the agent is told. `None` where some of it cannot be read.
fn prompt_of(file: &Definition, index: &UsageIndex<'_>) -> Option<String> {
    let text = files::read_text(file.path()).ok()??;
    let mut prompt = frontmatter_edit::without(&frontmatter_edit::without(&text, "tools"), "disallowedTools");
    let skills =
        file.needs.iter().flat_map(|id| index.inventory.named(id)).filter(|needed| needed.skill().is_some());
    for skill in skills {
        prompt += &format!("\n{}", files::read_text(skill.path()).ok()??);
    }
    Some(prompt)
}

/// A file that cannot be edited safely gets the advice and no edit.
pub fn check_that_it_can_be_made(proposal: &mut Proposal, index: &UsageIndex<'_>) {
    if proposal.by_hand.is_some() {
        return;
    }
    let dry_run = Change::new(index.env.places, "tune", index.env.now, true);
    if let Err(error) = dry_run.make(|draft| draft.set_keys(std::slice::from_ref(&proposal.edit))) {
        let path = index.env.places.expand(&proposal.edit.file);
        let cause = error
            .to_string()
            .replace(&*path.to_string_lossy(), "the file")
            .replace(&proposal.edit.file, "the file");
        proposal.by_hand = Some(format!("Set {} by hand, since {cause}.", text::assignment(&proposal.edit)));
    }
}
