//! Runs that no call started: a workflow's, a skill's, an observer's, or one whose call is gone.

use std::collections::{HashMap, HashSet};

use super::{RunStart, TranscriptFacts, UncountedUse};
use crate::model::invocation::{DEFAULT_AGENT, Invocation, Via};
use crate::transcripts::claude::facts::Call;

/// `in_ledgers` are the runs that only a ledger tells of. Returns the named agents that nothing accounts for.
pub(super) fn add_starts<'a>(
    starts: &mut Vec<RunStart<'a>>,
    transcripts: &[TranscriptFacts<'a>],
    in_ledgers: &[Invocation],
) -> Vec<UncountedUse> {
    let first_runs = starts.iter().filter(|start| start.via == Via::Tool);
    let mut claimed: HashSet<&str> =
        first_runs.flat_map(|start| &start.transcripts).filter_map(TranscriptFacts::agent_id).collect();
    let called: HashSet<String> = starts.iter().map(|start| start.call.id.clone()).collect();
    let resumed: HashSet<&str> = starts.iter().filter_map(|start| start.agent_id).collect();
    let prompts: HashSet<u64> = starts.iter().filter_map(|start| start.call.prompt).collect();
    let mut skill_answers = HashMap::new();
    for transcript in transcripts {
        for answer in transcript.facts.answers.iter().filter(|answer| answer.from_skill) {
            skill_answers.insert(answer.agent_id.as_deref(), (answer, transcript.actor));
        }
    }

    let mut uncounted = Vec::new();
    for transcript in transcripts {
        let facts = transcript.facts;
        let (Some(id), Some(ts)) = (transcript.agent_id(), facts.work.began()) else { continue };
        if !claimed.insert(id) {
            continue;
        }
        let meta = facts.meta.clone().unwrap_or_default();
        let skill_answer = skill_answers.get(&Some(id));
        let lost_call = meta.call.clone().filter(|call| !called.contains(call));
        // An older version's cancelled or nested agent has a call, but no link to it.
        let has_call = facts.work.prompt.is_some_and(|(_, prompt)| prompts.contains(&prompt));
        let names_no_caller = facts.meta.is_some() && meta.call.is_none() && meta.teammate.is_none();
        let unclaimed = |agent: &str| UncountedUse {
            session: transcript.session.id.clone(),
            agent: agent.into(),
            ts,
            is_unclaimed: true,
        };

        let via = if meta.is_observer {
            Via::Observer
        } else if facts.in_workflow {
            Via::Workflow
        } else if skill_answer.is_some()
            || transcript.session.launched_skill(id).is_some()
            || facts.in_skill && names_no_caller && !has_call
        {
            Via::Skill
        } else if lost_call.is_some() {
            Via::Tool
        } else if in_ledgers.iter().any(|run| run.agent_id.as_deref() == Some(id)) {
            continue;
        } else if transcript.session.span.began.is_none()
            && meta.agent_type.is_some()
            && !resumed.contains(id)
        {
            // The session's transcript expired first, and with it the call. Claude Code's own helpers have no type.
            // A teammate's type is only its name, but it may well be named after its definition.
            uncounted
                .extend(meta.agent_type.as_deref().filter(|_| meta.definition().is_none()).map(unclaimed));
            Via::Tool
        } else {
            // A teammate may well be named after its definition.
            let agent = meta.definition().or(meta.agent_type.as_deref());
            uncounted.extend(agent.filter(|_| !has_call && !resumed.contains(id)).map(unclaimed));
            continue;
        };
        if via == Via::Tool && transcript.session.span.began.is_some() {
            // Its session's transcript is there and lacks the call, as it would if the tool were renamed.
            uncounted.push(unclaimed(meta.definition().unwrap_or(DEFAULT_AGENT)));
        }
        let call_id = lost_call.filter(|_| via == Via::Tool).unwrap_or_else(|| format!("agent-{id}"));
        starts.push(RunStart {
            call: Call {
                id: call_id,
                ts,
                description: meta.description,
                cwd: facts.work.cwd.clone(),
                ..Call::default()
            },
            via,
            session: &transcript.session.id,
            source_session: transcript.session,
            caller: skill_answer.and_then(|(_, caller)| caller.id()),
            answers: skill_answer.iter().map(|(answer, _)| *answer).collect(),
            agent_id: Some(id),
            transcripts: vec![*transcript],
            inline: None,
            is_orphan: via == Via::Tool || facts.meta.is_none(),
        });
    }
    uncounted
}
