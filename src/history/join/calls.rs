//! The runs that a call started. Branches, forks and side questions hold copies of the same call.

use std::collections::{BTreeMap, HashMap};

use super::{RunStart, Session, TranscriptFacts, UncountedUse};
use crate::model::Cause;
use crate::model::invocation::Via;
use crate::model::{Actor, Outcome};
use crate::sys::clock::Millis;
use crate::transcripts::claude::facts::{Answer, Call, Facts, Meta, is_internal_helper};

/// Of the sessions that have a copy of one call, the lowest made it. The fields are compared in order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct SessionRank {
    is_not_the_named_origin: bool,
    began: Millis,
    lacks_the_agent: bool,
}

/// The same among one session's transcripts. Forks and side questions repeat their parent's calls, and the parent
/// began before them.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct TranscriptRank {
    repeats_its_parent: bool,
    is_of_an_agent: bool,
    is_of_a_fork: bool,
    first_prompt: Option<(Millis, u64)>,
    call_time: Millis,
}

/// `transcripts` come from the oldest session first.
pub(super) fn starts<'a>(transcripts: &[TranscriptFacts<'a>]) -> Vec<RunStart<'a>> {
    let mut copies: BTreeMap<&str, Vec<(&Call, TranscriptFacts)>> = BTreeMap::new();
    let mut answers: HashMap<&str, Vec<(&Answer, TranscriptFacts)>> = HashMap::new();
    for transcript in transcripts {
        for call in transcript.facts.calls.iter() {
            copies.entry(&call.id).or_default().push((call, *transcript));
        }
        for answer in transcript.facts.answers.iter() {
            answers.entry(&answer.call).or_default().push((answer, *transcript));
        }
    }
    let mut starts = Vec::new();
    for (id, copies) in copies {
        starts.extend(start(id, &copies, answers.remove(id).unwrap_or_default()));
    }
    starts
}

fn start<'a>(
    id: &str,
    copies: &[(&'a Call, TranscriptFacts<'a>)],
    mut answers: Vec<(&'a Answer, TranscriptFacts<'a>)>,
) -> Option<RunStart<'a>> {
    let named = copies.iter().find_map(|(call, _)| call.copied_from.as_deref());
    // A copy can keep the first time of its original, but the agent's files stay behind.
    let has_agent = |session: &Session| {
        let mut agents = answers.iter().filter_map(|(answer, _)| answer.agent_id.clone());
        agents.any(|agent| session.transcripts.contains_key(&Actor::Agent(agent)))
            || session.transcripts.values().any(|facts| is_started_by(facts, id))
    };
    let source_session =
        copies.iter().map(|(_, transcript)| transcript.session).min_by_key(|session| SessionRank {
            is_not_the_named_origin: Some(&*session.id) != named,
            began: session.span.began.unwrap_or(Millis::MAX),
            lacks_the_agent: copies.len() > 1 && !has_agent(session),
        })?;
    let held = copies.iter().filter(|(_, transcript)| transcript.session.id == source_session.id);
    let (call, transcript) = held.min_by_key(|(call, transcript)| TranscriptRank {
        repeats_its_parent: repeats_its_parent(transcript, id),
        is_of_an_agent: *transcript.actor != Actor::Main,
        is_of_a_fork: transcript.facts.meta.as_ref().is_some_and(Meta::is_of_fork),
        first_prompt: transcript.facts.work.prompt,
        call_time: call.ts,
    })?;
    // A copy made while the agent ran closes the call with a result of its own.
    answers.retain(|(answer, from)| {
        from.session.id == source_session.id || answer.cause != Some(Cause::SessionEnded)
    });
    answers.sort_by_key(|(answer, from)| {
        (from.session.id != source_session.id || from.actor != transcript.actor, *answer)
    });
    let answers: Vec<&Answer> = answers.into_iter().map(|(answer, _)| answer).collect();
    let has_failed =
        answers.iter().any(|answer| matches!(answer.outcome, Some(Outcome::Failure | Outcome::Denied)));
    let resumed = call.resumes.as_deref().filter(|_| !has_failed);
    let agent_id = answers.iter().find_map(|answer| answer.agent_id.as_deref()).or(resumed);
    if call.is_message && agent_id.is_none() {
        return None;
    }
    Some(RunStart {
        call: (*call).clone(),
        via: if call.is_message || call.resumes.is_some() { Via::Resume } else { Via::Tool },
        session: named.unwrap_or(&source_session.id),
        source_session,
        caller: transcript.actor.id().filter(|_| !repeats_its_parent(transcript, id)),
        answers,
        agent_id,
        transcripts: Vec::new(),
        inline: None,
        is_orphan: false,
    })
}

fn repeats_its_parent(transcript: &TranscriptFacts<'_>, call: &str) -> bool {
    transcript.actor.id().is_some_and(is_internal_helper) || is_started_by(transcript.facts, call)
}

fn is_started_by(agent: &Facts, call: &str) -> bool {
    agent.meta.as_ref().is_some_and(|meta| meta.call.as_deref() == Some(call))
}

/// Some gateways give several calls one id. The ledger has room for one, but each is a use.
pub(super) fn hidden(starts: &[RunStart<'_>], transcripts: &[TranscriptFacts<'_>]) -> Vec<UncountedUse> {
    let uuids: HashMap<&str, &str> =
        starts.iter().map(|start| (&*start.call.id, &*start.call.uuid)).collect();
    let mut hidden = Vec::new();
    for transcript in transcripts {
        for call in transcript.facts.calls.iter() {
            if uuids.get(&*call.id) != Some(&&*call.uuid)
                && let Some(agent) = call.agent_type.clone()
            {
                hidden.push(UncountedUse {
                    session: transcript.session.id.clone(),
                    agent,
                    ts: call.ts,
                    is_unclaimed: false,
                });
            }
        }
    }
    hidden
}
