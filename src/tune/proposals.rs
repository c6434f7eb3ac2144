//! The proposals of a cheaper model, another cache lifetime and earlier compaction, each with its edit.

use std::collections::BTreeSet;

use gray_matter::Pod;
use serde_json::json;

use super::findings::{Dismissal, Proposal};
use super::model_text::{self, models_in_words};
use super::models::{Advice, AdviceKind, ModelSource, NoAdvice};
use super::observed::{FolderSavings, Observed};
use super::obstacles::Obstacles;
use super::replay::{COMPACT_WINDOW, COMPACTS_AT};
use super::settings::{COMPACTION, MAIN_CACHE, SUBAGENT_CACHE, SUBAGENT_MODEL, TunedSetting};
use super::{WORTH_READING_SHARE, WORTH_READING_USD};
use crate::change::key_edit::{KeyEdit, Tuning};
use crate::config::places::Places;
use crate::inventory::{Definition, Inventory, Scope, frontmatter};
use crate::output::{View, units};
use crate::sys::files;
use crate::sys::text::counted;

/// Of the bill. Compaction loses detail, so a small saving is not worth it.
const WORTH_COMPACTING_SHARE: f64 = 0.05;
/// Claude Code ignores a smaller window.
const SMALLEST_WINDOW: u64 = 100_000;

const MODEL_RISK: &str = "A cheaper model may answer worse, or take more steps.";
const VARIABLE_RISK: &str = "A cheaper model may answer worse, or take more steps. This becomes the default for every \
    subagent that names no model, also in workflows, teams and forked skills.";
const MAIN_CACHE_RISK: &str =
    "With other pauses it may save nothing. On a subscription, it replaces Claude Code's automatic choice.";
const SUBAGENT_CACHE_RISK: &str = "With other pauses it may save nothing. It also covers workflows, compaction \
    and titles, and overrides an agent's own `experimental.cacheTtl`.";
const COMPACTION_RISK: &str = "Detail is lost sooner in long sessions, and in subagents' long runs.";

/// Whether an agent's file is the user's to edit. An update would undo an edit behind a link into a plugin.
pub fn is_own(file: &Definition, places: &Places) -> bool {
    let is_in =
        |folder| file.link_target.as_ref().is_some_and(|real| real.starts_with(files::real_path(folder)));
    matches!(file.source.scope, Scope::User | Scope::Project)
        && !is_in(&places.plugins)
        && !is_in(&places.managed)
}

/// One outcome for each agent that ran.
pub fn for_models(obstacles: &Obstacles<'_, '_, '_>, view: View<'_>) -> Vec<Result<Proposal, Dismissal>> {
    let observed = obstacles.observed;
    let mut all = Vec::new();
    for (agent, outcome) in observed.adviser.outcomes(observed.subagents_usd) {
        let outcome = outcome.map_err(reason_for).and_then(|advice| for_model(&advice, obstacles, view));
        all.push(outcome.map_err(|reason| Dismissal::for_agent(Tuning::Model, agent, reason)));
    }
    for agent in &observed.agents_without_source {
        all.push(Err(Dismissal::for_agent(
            Tuning::Model,
            agent,
            "ran from no file here that could be edited",
        )));
    }
    if all.is_empty() {
        all.push(Err(Dismissal::in_general(Tuning::Model, "No subagent ran.")));
    }
    all
}

fn reason_for(no_advice: NoAdvice) -> String {
    match no_advice {
        NoAdvice::NothingToCompare => "had no subagent run whose cost on a Claude model is known".into(),
        NoAdvice::RanOnTheRightModel(AdviceKind::InheritsModel) => "ran on Sonnet or a cheaper model".into(),
        NoAdvice::RanOnTheRightModel(AdviceKind::ModelDiffers) => "ran on the model that you chose".into(),
        NoAdvice::VariableIsSet => "already got a cheaper model through CLAUDE_CODE_SUBAGENT_MODEL".into(),
        NoAdvice::Settled => "already moved, as the latest runs show".into(),
        NoAdvice::SavesNothing(models) => {
            let models = models_in_words(&models);
            format!("would have cost no less on {models}, which is the model that you would get")
        }
        NoAdvice::SavesTooLittle(usd) => {
            format!("would have saved less than {} on a cheaper model", units::money(Some(usd)))
        }
    }
}

/// The error is the reason why the advice saves nothing.
fn for_model(
    advice: &Advice<'_>,
    obstacles: &Obstacles<'_, '_, '_>,
    view: View<'_>,
) -> Result<Proposal, String> {
    let source = advice.model_source;
    let is_all_by_request = advice.runs_by_request == advice.runs;
    if advice.kind == AdviceKind::ModelDiffers && advice.was_edited_since() && !is_all_by_request {
        return Err("already got a `model` after the last run".into());
    }
    let saving_usd = advice.saving_usd().ok_or("ran on a cheaper model than you chose")?;

    let is_variable = matches!(source, ModelSource::Variable);
    let (key, risk) = if is_variable { (SUBAGENT_MODEL.key, VARIABLE_RISK) } else { ("model", MODEL_RISK) };
    let file = view.places.shorten(model_text::file_to_edit(advice, view));
    let edit = KeyEdit::new(Tuning::Model, Some(&advice.agent), file, key, json!(advice.wanted_model));
    let has_an_edit = advice.kind == AdviceKind::InheritsModel
        && !is_all_by_request
        && (is_variable || source.definition().is_some_and(|file| is_own(file, view.places)));
    // An edit is credited only with the runs that it would move.
    let is_in_reach = has_an_edit && advice.saving_in_reach_usd > 0.0;
    let (runs, saving_usd) = if is_in_reach {
        (advice.runs_in_reach, advice.saving_in_reach_usd)
    } else {
        (advice.runs, saving_usd)
    };

    let assumes = format!(
        "It assumes the same tokens as in its {} on {}, at the prices of {}.",
        counted(runs, "run"),
        models_in_words(&advice.ran_on),
        models_in_words(&advice.priced_as)
    );
    let mut proposal = Proposal::new(edit, saving_usd, assumes, risk);
    proposal.is_lower_bound = advice.is_lower_bound;
    if !is_in_reach {
        proposal.by_hand = Some(model_text::remedy(advice, view));
    }
    if is_variable && has_an_edit {
        let inventory = obstacles.observed.index.inventory;
        proposal.also_affects = agent_names(inventory, |file| ModelSource::File(file).follows_the_variable());
        let mut found = obstacles.to_model_variable();
        if !is_in_reach {
            found.extend(obstacles.overrides_of(SUBAGENT_MODEL));
        }
        proposal.hold_back_for(&found);
    } else if let Some(file) = source.definition().filter(|_| has_an_edit) {
        proposal.hold_back_for(&obstacles.to_model_in_file(file));
    }
    Ok(proposal)
}

/// The agents that are on and that `is_meant`, whoever defines them.
fn agent_names(inventory: &Inventory, is_meant: impl Fn(&Definition) -> bool) -> Vec<String> {
    let files = inventory.agents().filter(|file| !file.is_broken() && !file.is_disabled() && is_meant(file));
    let names: BTreeSet<&str> = files.map(Definition::name).collect();
    names.into_iter().map(String::from).collect()
}

/// What one value of a setting would save, in the folders that do not have it yet.
#[derive(Default)]
struct SettingSaving {
    usd: f64,
    /// The part in the folders where nothing overrides the user's settings.
    in_reach_usd: f64,
    /// Some folder has the value already.
    is_in_place: bool,
}

impl SettingSaving {
    /// `is_as_wanted` tells of a value of the setting whether it does what the proposed one would.
    fn new(
        observed: &Observed<'_, '_>,
        setting: TunedSetting,
        is_as_wanted: impl Fn(&str) -> bool,
        saving_in: impl Fn(&FolderSavings) -> f64,
    ) -> Self {
        let mut sum = Self::default();
        for (id, savings) in &observed.savings {
            let folder = observed.adviser.folders.get(*id);
            if folder.in_effect(setting).is_some_and(|set| is_as_wanted(&set.value)) {
                sum.is_in_place |= saving_in(savings) > 0.0;
                continue;
            }
            sum.usd += saving_in(savings);
            if folder.override_of(setting).is_none() {
                sum.in_reach_usd += saving_in(savings);
            }
        }
        sum
    }

    fn best_usd(&self) -> f64 {
        self.usd.max(self.in_reach_usd)
    }

    /// The saving to promise, and the obstacles that go with it. Where the folders in reach save enough, the
    /// edit is for those alone. Otherwise the saving depends on changing the places that override it.
    fn promise(
        &self,
        least_usd: f64,
        setting: TunedSetting,
        obstacles: &Obstacles<'_, '_, '_>,
    ) -> (f64, Vec<String>) {
        if self.in_reach_usd >= least_usd {
            (self.in_reach_usd, Vec::new())
        } else {
            (self.usd, obstacles.overrides_of(setting))
        }
    }
}

fn edit_of_settings(
    kind: Tuning,
    setting: TunedSetting,
    value: serde_json::Value,
    places: &Places,
) -> KeyEdit {
    KeyEdit::new(kind, None, places.shorten(places.settings()), setting.key, value)
}

/// One outcome for the main conversation's cache, and one for subagents' if any made a request.
pub fn for_caches(obstacles: &Obstacles<'_, '_, '_>) -> Vec<Result<Proposal, Dismissal>> {
    let mut all = vec![for_cache(MAIN_CACHE, obstacles)];
    if !obstacles.observed.subagents.routes.is_empty() {
        all.push(for_cache(SUBAGENT_CACHE, obstacles));
    }
    all
}

fn for_cache(setting: TunedSetting, obstacles: &Obstacles<'_, '_, '_>) -> Result<Proposal, Dismissal> {
    let observed = obstacles.observed;
    let is_main = setting == MAIN_CACHE;
    let own = |savings: &FolderSavings| if is_main { savings.main } else { savings.subagents };
    let an_hour = SettingSaving::new(observed, setting, |set| set == "1h", |all| own(all).with_an_hour);
    let five_minutes =
        SettingSaving::new(observed, setting, |set| set == "5m", |all| own(all).with_five_minutes);
    let is_an_hour = an_hour.best_usd() > five_minutes.best_usd();
    let (value, saving) = if is_an_hour { ("1h", &an_hour) } else { ("5m", &five_minutes) };

    let least_usd = WORTH_READING_USD.max(WORTH_READING_SHARE * observed.bill_usd);
    if saving.best_usd() < least_usd {
        let whose = if is_main { "the main conversation" } else { "subagents" };
        let reason = if an_hour.is_in_place || five_minutes.is_in_place {
            format!("The better cache lifetime for {whose} is set already.")
        } else if saving.best_usd() > 0.0 {
            format!(
                "Another cache lifetime for {whose} would have saved only {}.",
                units::money(Some(saving.best_usd()))
            )
        } else {
            format!("Another cache lifetime for {whose} would have saved nothing.")
        };
        return Err(Dismissal::in_general(Tuning::CacheTtl, reason));
    }

    let (saving_usd, mut found) = saving.promise(least_usd, setting, obstacles);
    let edit = edit_of_settings(Tuning::CacheTtl, setting, json!(value), observed.index.env.places);
    let assumes = if is_an_hour {
        "A cache of an hour costs more to write, but outlasts more pauses. This assumes the same requests and pauses."
    } else {
        "A cache of 5 minutes costs less to write, but is lost in more pauses. This assumes the same requests and pauses."
    };
    let risk = if is_main { MAIN_CACHE_RISK } else { SUBAGENT_CACHE_RISK };
    let mut proposal = Proposal::new(edit, saving_usd, assumes.into(), risk);
    if !is_main {
        proposal.also_affects = agent_names(observed.index.inventory, has_own_cache_lifetime);
    }
    let traffic = if is_main { &observed.main_conversations } else { &observed.subagents };
    found.extend(obstacles.to_cache_lifetime(is_an_hour, traffic));
    proposal.hold_back_for(&found);
    Ok(proposal)
}

fn has_own_cache_lifetime(file: &Definition) -> bool {
    if ModelSource::File(file).line_of("experimental").is_none() {
        return false;
    }
    let text = files::read_text(file.path()).ok().flatten().unwrap_or_default();
    let Ok(found) = frontmatter::parse(&text) else { return false };
    matches!(found.fields.get("experimental"), Some(Pod::Hash(keys)) if keys.contains_key("cacheTtl"))
}

pub fn for_compaction(obstacles: &Obstacles<'_, '_, '_>) -> Result<Proposal, Dismissal> {
    let observed = obstacles.observed;
    let is_as_small =
        |set: &str| set.parse().is_ok_and(|window| (SMALLEST_WINDOW..=COMPACT_WINDOW).contains(&window));
    let both = |savings: &FolderSavings| savings.main.by_compacting + savings.subagents.by_compacting;
    let saving = SettingSaving::new(observed, COMPACTION, is_as_small, both);

    let least_usd = WORTH_READING_USD.max(WORTH_COMPACTING_SHARE * observed.bill_usd);
    if saving.best_usd() < least_usd {
        let largest = observed.main_conversations.largest_request.max(observed.subagents.largest_request);
        let reason = if saving.is_in_place {
            "A small window is set already.".into()
        } else if largest <= COMPACTS_AT {
            format!("No conversation grew past {} tokens.", units::count(Some(largest)))
        } else if saving.best_usd() > 0.0 {
            let usd = units::money(Some(saving.best_usd()));
            format!("It would have saved only {usd}, which is not worth the detail that is lost.")
        } else {
            "The compactions would have cost more than they saved.".into()
        };
        return Err(Dismissal::in_general(Tuning::CompactEarlier, reason));
    }

    let (saving_usd, mut found) = saving.promise(least_usd, COMPACTION, obstacles);
    let edit = edit_of_settings(
        Tuning::CompactEarlier,
        COMPACTION,
        json!(COMPACT_WINDOW),
        observed.index.env.places,
    );
    let assumes = "It ignores rereading what a compaction dropped, so the real saving is smaller.";
    let mut proposal = Proposal::new(edit, saving_usd, assumes.into(), COMPACTION_RISK);
    found.extend(obstacles.to_compaction());
    proposal.hold_back_for(&found);
    Ok(proposal)
}
