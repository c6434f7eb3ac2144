//! Decides which of a session's runs are still worth continuing.

use crate::model::Cause;
use crate::model::invocation::{Invocation, Status, Via};

pub struct Attempt {
    pub run: Invocation,
    /// A hash of the task that its agent was first given.
    pub prompt: Option<u64>,
    /// The run id of the workflow that started it.
    pub workflow: Option<String>,
}

/// Work that has not led to an answer.
pub struct Lost<'a> {
    pub last: &'a Attempt,
    pub cause: Cause,
    pub tool_calls: u64,
    pub cost_usd: Option<f64>,
}

/// What cut the run off, if anything did.
pub fn cause_of(run: &Invocation) -> Option<Cause> {
    // A session that has been silent for a day, and is not open, has lost its Claude Code too.
    let unstated = if run.status == Status::Unfinished { Cause::SessionEnded } else { Cause::Other };
    // Claude Code starts an observer itself, and no message continues it.
    (run.is_cut_off() && run.via != Some(Via::Observer)).then_some(run.cause.unwrap_or(unstated))
}

/// `attempts` are those of a session and its copies, in time order.
pub fn lost_work(attempts: &[Attempt]) -> Vec<Lost<'_>> {
    let mut all: Vec<Lost> = Vec::new();
    for (at, attempt) in attempts.iter().enumerate() {
        let Some(cause) = cause_of(&attempt.run) else { continue };
        if attempt.run.agent_id.is_none()
            || attempts[at + 1..].iter().any(|later| replaces(later, attempt))
            || attempts
                .iter()
                .any(|other| other.run.status == Status::Running && share_workflow(other, attempt))
        {
            continue;
        }
        // An agent that was resumed and cut off again still has the work of the time before.
        let own = attempts[..=at].iter().rev().filter(|other| other.run.agent_id == attempt.run.agent_id);
        let runs: Vec<&Invocation> =
            own.map(|own| &own.run).take_while(|run| cause_of(run).is_some()).collect();
        if !runs.iter().any(|run| run.tool_calls > Some(0) || run.output_tokens > Some(0)) {
            continue;
        }
        let mut lost = Lost { last: attempt, cause, tool_calls: 0, cost_usd: None };
        for run in runs {
            lost.add(run.tool_calls.unwrap_or(0), run.cost_usd);
        }
        if let Some(at) = all.iter().position(|other| share_workflow(other.last, attempt)) {
            let sibling = all.remove(at);
            lost.add(sibling.tool_calls, sibling.cost_usd);
        }
        all.push(lost);
    }
    all
}

impl Lost<'_> {
    fn add(&mut self, tool_calls: u64, cost_usd: Option<f64>) {
        self.tool_calls = self.tool_calls.saturating_add(tool_calls);
        self.cost_usd = self.cost_usd.into_iter().chain(cost_usd).reduce(|a, b| a + b);
    }
}

/// Whether `later` resumed the same agent, or finished the same task.
fn replaces(later: &Attempt, earlier: &Attempt) -> bool {
    let has_finished = later.run.status == Status::Ok && !later.run.failed;
    // Two reviewers may be given one prompt, and one's answer does not stand for the other's.
    let is_same_task = later.prompt.is_some()
        && later.prompt == earlier.prompt
        && later.run.subagent_type == earlier.run.subagent_type;
    // Workers that are started together with one prompt each have their own share of the work.
    let ended = earlier.run.ts.saturating_add_unsigned(earlier.run.duration_ms.unwrap_or(0));
    later.run.agent_id == earlier.run.agent_id || (has_finished && is_same_task && later.run.ts >= ended)
}

fn share_workflow(a: &Attempt, b: &Attempt) -> bool {
    a.workflow.is_some() && a.workflow == b.workflow
}

#[cfg(test)]
mod tests {
    use super::*;

    fn attempt(agent: &str, prompt: u64, cause: Option<Cause>, tool_calls: u64) -> Attempt {
        let run = Invocation {
            agent_id: Some(agent.into()),
            status: if cause.is_some() { Status::Error } else { Status::Ok },
            failed: cause.is_some(),
            cause,
            tool_calls: Some(tool_calls),
            ..Invocation::default()
        };
        Attempt { run, prompt: Some(prompt), workflow: None }
    }

    fn calls(attempts: &[Attempt]) -> Vec<u64> {
        lost_work(attempts).iter().map(|lost| lost.tool_calls).collect()
    }

    const LIMIT: Option<Cause> = Some(Cause::Http(429));

    #[test]
    fn only_work_that_was_stopped_from_outside_is_lost() {
        for cause in [Cause::Http(429), Cause::Http(401), Cause::Other, Cause::Timeout, Cause::SessionEnded] {
            assert_eq!(calls(&[attempt("a", 1, Some(cause), 2)]), [2]);
            assert!(calls(&[attempt("a", 1, Some(cause), 0)]).is_empty());
        }
        for cause in [Cause::ContextFull, Cause::Budget, Cause::TurnLimit] {
            assert!(calls(&[attempt("a", 1, Some(cause), 2)]).is_empty());
        }
    }

    #[test]
    fn a_later_run_takes_it_off_the_list() {
        let then = |later| calls(&[attempt("a", 1, LIMIT, 2), later]);
        assert!(then(attempt("a", 1, None, 1)).is_empty());
        assert!(then(attempt("b", 1, None, 1)).is_empty());
        assert_eq!(then(attempt("b", 2, None, 1)), [2]);
        assert_eq!(then(attempt("a", 1, LIMIT, 0)), [2]);
        let mut of_another_type = attempt("b", 1, None, 1);
        of_another_type.run.subagent_type = "security-reviewer".into();
        assert_eq!(then(of_another_type), [2]);
        let mut still_at_work = attempt("a", 1, LIMIT, 2);
        still_at_work.run.duration_ms = Some(5000);
        assert_eq!(calls(&[still_at_work, attempt("b", 1, None, 1)]), [2]);
    }

    #[test]
    fn a_workflow_is_listed_once_and_not_while_it_runs() {
        let mut all = [attempt("a", 1, LIMIT, 2), attempt("b", 2, LIMIT, 3), attempt("c", 3, None, 1)];
        for attempt in &mut all {
            attempt.workflow = Some("wf_1".into());
        }
        assert_eq!(calls(&all), [5]);
        all[2].run.status = Status::Running;
        assert!(calls(&all).is_empty());
    }
}
