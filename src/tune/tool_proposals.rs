//! The proposals of fewer tools: each agent's runs, and what its shorter list would save.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};

use anyhow::Result;
use serde_json::json;

use super::findings::{Dismissal, Proposal};
use super::observed::{FileRuns, Observed};
use super::obstacles::Obstacles;
use super::proposals::is_own;
use super::tools::{self, FEWEST_RUNS, ToolEvidence};
use crate::change::frontmatter_edit;
use crate::change::key_edit::{KeyEdit, Tuning};
use crate::history::startup;
use crate::history::store::{Filter, Store};
use crate::inventory::{Definition, Inventory, Key};
use crate::model::listing::TokenScale;
use crate::model::startup::Opening;
use crate::model::{Actor, Id, Kind};
use crate::output::units;
use crate::sys::clock::Millis;
use crate::sys::files;
use crate::sys::text::counted;

const RISK: &str = "A new kind of task may need a tool that it no longer has.";

#[derive(Default)]
pub struct ToolOutcomes {
    pub judged: Vec<Result<Proposal, Dismissal>>,
    /// The agents that have run too seldom, with how many more runs each needs.
    pub waiting: Vec<(String, usize)>,
}

/// What one agent's runs have called, over all of history and not only the window. A tool that was needed once
/// a year ago stays.
#[derive(Default)]
struct ToolHistory {
    runs: usize,
    called: BTreeSet<String>,
    /// The session and the agent of its latest runs since its file changed, the newest last. It holds at most
    /// [`FEWEST_RUNS`], and only runs whose calls are known.
    latest: VecDeque<(String, Actor)>,
}

/// Leaves out the agents that cost less than `least_usd`, and so could not save that much.
pub fn for_tools(obstacles: &Obstacles<'_, '_, '_>, least_usd: f64) -> Result<ToolOutcomes> {
    let observed = obstacles.observed;
    let index = observed.index;
    let mut files: Vec<&FileRuns<'_>> = observed.files.values().collect();
    files.retain(|file| is_own(file.definition, index.env.places) && file.usd >= least_usd);
    files.sort_by_key(|file| (file.definition.name(), file.definition.path()));
    let mut outcomes = ToolOutcomes::default();
    if files.is_empty() {
        outcomes.judged.push(Err(Dismissal::in_general(Tuning::Tools, "No agent of your own ran.")));
        return Ok(outcomes);
    }

    let histories = read_histories(&files, observed)?;
    let mut with_unrecorded_uses = HashSet::new();
    index.each_unrecorded_use(|_, resolved| {
        let files = observed.adviser.linked_files.distinct(resolved.definitions);
        with_unrecorded_uses.extend(files.into_iter().map(|file| &file.key));
    });
    let others: Vec<&Id> =
        index.inventory.working().map(|other| &other.key.id).filter(|id| id.kind != Kind::Plugin).collect();
    for file in files {
        let definition = file.definition;
        let history = &histories[&definition.key];
        if history.latest.len() < FEWEST_RUNS {
            outcomes.waiting.push((definition.name().into(), FEWEST_RUNS - history.latest.len()));
            continue;
        }
        let opening = latest_opening(history, index.store)?;
        let outcome = match tools_to_keep(definition, history, opening.as_ref(), &others, index.inventory) {
            Ok(kept) => {
                let mut proposal = propose(file, history, opening.as_ref(), &kept, observed);
                let has_unrecorded_uses = with_unrecorded_uses.contains(&definition.key);
                proposal.hold_back_for(&obstacles.to_tools(definition, &kept, has_unrecorded_uses));
                if proposal.tokens_saved == Some(0) {
                    Err("had no spare tool that took room")
                } else {
                    Ok(proposal)
                }
            }
            Err(reason) => Err(reason),
        };
        outcomes
            .judged
            .push(outcome.map_err(|reason| Dismissal::for_agent(Tuning::Tools, definition.name(), reason)));
    }
    outcomes.waiting.sort_by_key(|(name, more)| (*more, name.clone()));
    Ok(outcomes)
}

/// Reads the runs of all these agents together, so that the time does not grow with their number.
fn read_histories<'e>(
    files: &[&FileRuns<'e>],
    observed: &Observed<'_, 'e>,
) -> Result<HashMap<&'e Key, ToolHistory>> {
    let (index, linked_files) = (observed.index, &observed.adviser.linked_files);
    let time = Millis::MIN..=index.env.now;
    let mut histories: HashMap<&Key, ToolHistory> =
        files.iter().map(|file| (&file.definition.key, ToolHistory::default())).collect();

    // Calls spell a name in several ways. This pass finds the spellings without decoding any run, so that the
    // next can pass over the other agents' runs.
    let mut spellings: HashSet<String> = HashSet::new();
    index.each_call(time.clone(), |_, agent, resolved| {
        let is_wanted =
            |file: &&'e Definition| histories.contains_key(&linked_files.representative(file).key);
        if !spellings.contains(agent) && resolved.definitions.iter().any(is_wanted) {
            spellings.insert(agent.into());
        }
    })?;
    let agents = Vec::from_iter(spellings);
    index.store.each_invocation(&Filter { agents: &agents, ..Filter::during(time) }, |run| {
        for file in linked_files.distinct(&index.definitions_of(&(&run).into(), run.ts)) {
            let Some(history) = histories.get_mut(&file.key) else { continue };
            history.runs += 1;
            let Some(tools_used) = &run.tools_used else { continue };
            history.called.extend(tools_used.keys().cloned());
            if run.ts >= file.modified {
                let actor = Actor::Agent(run.agent_id.clone().unwrap_or_default());
                history.latest.push_back((run.session_id.clone(), actor));
                if history.latest.len() > FEWEST_RUNS {
                    history.latest.pop_front();
                }
            }
        }
        Ok(())
    })?;
    Ok(histories)
}

/// The first request of the latest run that recorded its tools, with that request's tokens per byte.
fn latest_opening(history: &ToolHistory, store: &Store) -> Result<Option<(Opening, TokenScale)>> {
    for (session, actor) in history.latest.iter().rev() {
        if let Some(opening) = store.opening_with_snapshot(session, actor)? {
            let scale = startup::load(store, session, actor)?.and_then(|startup| startup.scale);
            return Ok(Some((opening, scale.unwrap_or_default())));
        }
    }
    Ok(None)
}

/// The error is the reason why no tool can go.
fn tools_to_keep(
    file: &Definition,
    history: &ToolHistory,
    opening: Option<&(Opening, TokenScale)>,
    others: &[&Id],
    inventory: &Inventory,
) -> Result<Vec<String>, &'static str> {
    let (Some(agent), Some(prompt)) = (file.agent(), prompt_of(file, inventory)) else {
        return Err("had a file or a preloaded skill that cannot be read");
    };
    if agent.tools.is_none() && opening.is_none() {
        return Err("had no transcript that lists the tools that were sent");
    }
    let opening = opening.map(|(opening, _)| opening);
    let evidence = ToolEvidence { agent, prompt: &prompt, called: &history.called, opening, others };
    tools::to_keep(&evidence).ok_or("had no tool that is known to be spare")
}

fn propose(
    file: &FileRuns<'_>,
    history: &ToolHistory,
    opening: Option<&(Opening, TokenScale)>,
    kept: &[String],
    observed: &Observed<'_, '_>,
) -> Proposal {
    let path = observed.index.env.places.shorten(file.definition.path());
    let edit = KeyEdit::new(Tuning::Tools, Some(file.definition.name()), path, "tools", json!(kept));
    let tokens_saved = opening.map(|(opening, scale)| scale.tokens(tools::bytes_saved(opening, kept)));
    let size = match tokens_saved {
        Some(tokens) => format!("Each request would be {} tokens shorter.", units::count(Some(tokens))),
        None => "Its transcripts do not give the tools' sizes, so the saving is not known.".into(),
    };
    let assumes = format!("None of its {} called another tool. {size}", counted(history.runs, "run"));
    let saving_usd = tokens_saved.unwrap_or(0) as f64 * file.usd_per_start_token;
    Proposal { tokens_saved, ..Proposal::new(edit, saving_usd, assumes, RISK) }
}

/// All that the agent is told. `None` where some of it cannot be read.
fn prompt_of(file: &Definition, inventory: &Inventory) -> Option<String> {
    let text = files::read_text(file.path()).ok()??;
    let mut prompt = frontmatter_edit::without(&frontmatter_edit::without(&text, "tools"), "disallowedTools");
    let needed = file.needs.iter().flat_map(|id| inventory.named(id));
    for skill in needed.filter(|needed| needed.skill().is_some()) {
        prompt += &format!("\n{}", files::read_text(skill.path()).ok()??);
    }
    Some(prompt)
}
