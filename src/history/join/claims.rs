//! Gives each start the messages of its agent, in every layout that Claude Code has used.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::{Chain, RunStart, TranscriptFacts};
use crate::model::{Cause, Outcome};
use crate::sys::clock::Millis;
use crate::transcripts::claude::facts::Answer;
use crate::transcripts::claude::facts::{Meta, is_short_id};

pub(super) fn claim_all<'a>(starts: &mut [RunStart<'a>], transcripts: &[TranscriptFacts<'a>]) {
    claim_files(starts, transcripts);
    claim_teammates(starts, transcripts);
    claim_chains(starts, transcripts);
    claim_by_prompt(starts, transcripts);
}

/// Where a call has no result and the meta file names no call, the agent's file opens with the call's prompt.
fn claim_by_prompt<'a>(starts: &mut [RunStart<'a>], transcripts: &[TranscriptFacts<'a>]) {
    let claimed: HashSet<&str> = starts.iter().filter_map(|start| start.agent_id).collect();
    let mut waiting: HashMap<(&str, u64), Vec<usize>> = HashMap::new();
    for (at, start) in starts.iter().enumerate() {
        let was_refused = |answer: &&Answer| {
            answer.outcome == Some(Outcome::Denied) || answer.cause == Some(Cause::UnknownAgent)
        };
        if start.agent_id.is_none()
            && start.inline.is_none()
            && start.transcripts.is_empty()
            && !start.answers.iter().any(was_refused)
            && let Some(prompt) = start.call.prompt
        {
            waiting.entry((&start.source_session.id, prompt)).or_default().push(at);
        }
    }
    let mut free: Vec<&TranscriptFacts> = transcripts
        .iter()
        .filter(|transcript| transcript.agent_id().is_some_and(|id| !claimed.contains(id)))
        .collect();
    free.retain(|transcript| {
        !transcript.facts.in_workflow && transcript.facts.meta.as_ref().is_none_or(|meta| meta.call.is_none())
    });
    free.sort_by_key(|transcript| transcript.facts.work.prompt);
    for transcript in free {
        let Some((began, prompt)) = transcript.facts.work.prompt else { continue };
        let Some(calls) = waiting.get_mut(&(&*transcript.session.id, prompt)) else { continue };
        let was_open = |at: &&usize| {
            starts[**at].call.ts <= began
                && starts[**at].answers.iter().all(|answer| answer.outcome.is_none() || answer.ts >= began)
        };
        if let Some(&at) = calls.iter().filter(was_open).max_by_key(|at| starts[**at].call.ts) {
            calls.retain(|other| *other != at);
            starts[at].agent_id = transcript.agent_id();
            starts[at].transcripts.push(*transcript);
        }
    }
}

fn claim_files<'a>(starts: &mut [RunStart<'a>], transcripts: &[TranscriptFacts<'a>]) {
    let mut by_id: HashMap<&str, Vec<TranscriptFacts>> = HashMap::new();
    let mut by_call: HashMap<&str, &str> = HashMap::new();
    for transcript in transcripts {
        let Some(id) = transcript.agent_id() else { continue };
        by_id.entry(id).or_default().push(*transcript);
        if let Some(Meta { call: Some(call), .. }) = &transcript.facts.meta {
            by_call.insert(call, id);
        }
    }
    for start in starts {
        start.agent_id = start.agent_id.or(by_call.get(&*start.call.id).copied());
        let Some(id) = start.agent_id else { continue };
        start.transcripts = by_id.get(id).cloned().unwrap_or_default();
        let is_own = |transcript: &TranscriptFacts| transcript.session.id == start.source_session.id;
        if is_short_id(id) && start.transcripts.iter().any(is_own) {
            start.transcripts.retain(is_own);
        }
    }
}

/// A teammate's transcript knows only its name, and belongs to the last call that spawned that name.
fn claim_teammates<'a>(starts: &mut [RunStart<'a>], transcripts: &[TranscriptFacts<'a>]) {
    let claimed: HashSet<&str> = starts.iter().filter_map(|start| start.agent_id).collect();
    for transcript in transcripts {
        let is_free = transcript.agent_id().is_some_and(|id| !claimed.contains(id));
        let name = match &transcript.facts.meta {
            Some(Meta { call: None, teammate: Some(name), .. }) if is_free => Some(&**name),
            _ => None,
        };
        let pane = &transcript.facts.pane;
        if name.is_none() && pane.is_none() {
            continue;
        }
        let spawned_it = |start: &&mut RunStart| match pane {
            Some(_) => start.answers.iter().any(|answer| answer.pane == *pane),
            None => start.teammate() == name,
        };
        let began = transcript.facts.work.began().unwrap_or(Millis::MAX);
        // The nearest call before the transcript began, or else the nearest after.
        let distance = |start: &&mut RunStart| (start.call.ts > began, start.call.ts.abs_diff(began));
        if let Some(start) = starts.iter_mut().filter(spawned_it).min_by_key(distance) {
            start.agent_id = start.agent_id.or(transcript.agent_id()).or(pane.as_deref());
            start.transcripts.push(*transcript);
        }
    }
}

/// In 1.x a chain opens with the prompt of its call. Equal prompts are paired off in time order.
fn claim_chains(starts: &mut [RunStart<'_>], transcripts: &[TranscriptFacts<'_>]) {
    let messages = || transcripts.iter().flat_map(|transcript| &transcript.facts.inline);
    let known: HashSet<u64> = messages().map(|(uuid, _)| *uuid).collect();
    let mut parents = HashMap::new();
    for (uuid, message) in messages() {
        if let Some(parent) = message.parent.filter(|parent| known.contains(parent)) {
            parents.insert(*uuid, parent);
        }
    }
    let mut chains: BTreeMap<u64, Chain> = BTreeMap::new();
    for (uuid, message) in messages() {
        let chain = chains.entry(root(*uuid, &mut parents)).or_default();
        chain.uuids.push(*uuid);
        chain.work.merge(&message.work);
    }
    let mut chains: Vec<Chain> = chains.into_values().collect();
    chains.sort_by_key(|chain| chain.work.prompt);
    for chain in chains {
        let Some((began, prompt)) = chain.work.prompt else { continue };
        let fits = |start: &&mut RunStart| {
            start.call.prompt == Some(prompt) && start.inline.is_none() && start.transcripts.is_empty()
        };
        // The earliest call that was still unanswered when the chain began.
        let order = |start: &&mut RunStart| {
            (start.answers.first().is_some_and(|answer| answer.ts < began), start.call.ts)
        };
        if let Some(start) = starts.iter_mut().filter(fits).min_by_key(order) {
            start.inline = Some(chain);
        }
    }
}

/// Follows parents to the top, shortening the way for the next search. A loop ends where it closes.
fn root(uuid: u64, parents: &mut HashMap<u64, u64>) -> u64 {
    let mut top = uuid;
    let mut passed = Vec::new();
    while let Some(parent) = parents.remove(&top) {
        passed.push(top);
        top = parent;
    }
    parents.extend(passed.into_iter().filter(|uuid| *uuid != top).map(|uuid| (uuid, top)));
    top
}
