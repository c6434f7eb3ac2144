//! Why an agent does badly, or is never picked. `show`, the review and `status` all tell of it.

pub mod next_steps;
pub mod similar;
pub mod text;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::config::families::Families;
use crate::config::prices::plain_id;
use crate::inventory::Definition;
use crate::model::Cause;
use crate::model::invocation::Invocation;
use crate::model::problem::{Problem, ProblemKind, Refuser};
use crate::sys::clock::{DAY, Millis};
use crate::tune::models::chooses_its_model;

/// Only the runs of this many days count, for problems and for similar runs.
pub const DAYS: i64 = 30;
/// What goes wrong in fewer runs may be chance.
const FEWEST_RUNS: u64 = 3;
/// A problem is over once this many later runs in a row were free of it.
const RUNS_TO_END: usize = 5;

/// Something that keeps going wrong in one agent's runs.
#[derive(Clone, Debug)]
pub struct AgentProblem {
    pub kind: ProblemKind,
    pub subject: Option<String>,
    pub runs: u64,
    /// The latest run that had it.
    pub last: Invocation,
    /// What refused the call, the last time that a record said.
    pub refused_by: Option<Refuser>,
}

/// What is known of one problem while the runs are gone through.
struct Seen<'a> {
    runs: u64,
    last: &'a Invocation,
    refused_by: Option<Refuser>,
    clean_runs_since: usize,
}

pub fn since(now: Millis) -> Millis {
    now - DAYS * DAY
}

/// The problems of one agent, the most frequent first. `runs` are in time order, and may go back further than counts.
pub fn find<'a>(
    runs: impl IntoIterator<Item = &'a Invocation>,
    definition: Option<&Definition>,
    families: &Families,
    now: Millis,
) -> Vec<AgentProblem> {
    let mut seen: BTreeMap<(ProblemKind, Option<String>), Seen> = BTreeMap::new();
    for run in runs.into_iter().filter(|run| run.ts >= since(now)) {
        if could_have_shown_a_problem(run) {
            for problem in seen.values_mut() {
                problem.clean_runs_since += 1;
            }
        }
        for Problem { kind, subject, refused_by } in problems_of(run, definition, families) {
            let fresh = Seen { runs: 0, last: run, refused_by: None, clean_runs_since: 0 };
            let problem = seen.entry((kind, subject)).or_insert(fresh);
            // A rule and a missing permission may both have refused the same tool in one run.
            if problem.runs == 0 || !std::ptr::eq(problem.last, run) {
                problem.runs += 1;
            }
            problem.last = run;
            problem.refused_by = refused_by.or(problem.refused_by.take());
            problem.clean_runs_since = 0;
        }
    }

    let mut problems = Vec::new();
    for ((kind, subject), Seen { runs, last, refused_by, clean_runs_since }) in seen {
        if runs >= FEWEST_RUNS && clean_runs_since < RUNS_TO_END {
            problems.push(AgentProblem { kind, subject, runs, last: last.clone(), refused_by });
        }
    }
    problems.sort_by_key(|problem| Reverse(problem.runs));
    problems
}

/// A run that is still going, was cut off, or left no transcript is no proof that a problem is gone.
fn could_have_shown_a_problem(run: &Invocation) -> bool {
    run.status.has_outcome() && run.tool_calls.is_some() && !run.is_cut_off()
}

fn problems_of(run: &Invocation, definition: Option<&Definition>, families: &Families) -> Vec<Problem> {
    let mut problems: Vec<Problem> = run.tool_problems.iter().cloned().collect();
    let ending = match run.cause {
        Some(Cause::TurnLimit) => Some(ProblemKind::TurnLimit),
        Some(Cause::TokenLimit) => Some(ProblemKind::TokenLimit),
        Some(Cause::NoAnswer) => Some(ProblemKind::NoAnswer),
        Some(Cause::ContextFull) => Some(ProblemKind::ContextFull),
        Some(Cause::Budget) => Some(ProblemKind::Budget),
        _ => None,
    };
    problems.extend(ending.map(Problem::new));
    if definition.is_some_and(|definition| ran_on_another_model(run, definition, families)) {
        problems.push(Problem { subject: run.model.clone(), ..Problem::new(ProblemKind::OtherModel) });
    }
    problems
}

fn ran_on_another_model(run: &Invocation, definition: &Definition, families: &Families) -> bool {
    let named = definition.agent().and_then(|agent| agent.model.as_deref());
    let (Some(named), Some(ran_on)) = (named, run.model.as_deref()) else { return false };
    // The file may have named another model back then, unless the call itself is known to have chosen one.
    if run.ts < definition.modified && run.requested_model.is_none() {
        return false;
    }
    let alias = named.split('[').next().unwrap_or_default().to_ascii_lowercase();
    match (families.named(&alias), families.family_of(ran_on)) {
        (Some(wanted), Some(family)) => wanted.name != family.name,
        (None, Some(_)) if families.family_of(named).is_some() => plain_id(named) != plain_id(ran_on),
        // A user who has pointed `sonnet` at another vendor's model gets what the file asks for, and a gateway may
        // rename a model. So with other vendors' models, only a call that asked for something else is sure.
        _ => {
            let is_the_named_one =
                |model: &str| model.eq_ignore_ascii_case(&alias) || model.eq_ignore_ascii_case(named);
            let asked_for = run.requested_model.as_deref().filter(|_| chooses_its_model(run));
            alias != "inherit"
                && asked_for.is_some_and(|model| !is_the_named_one(model))
                && !is_the_named_one(ran_on)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::prices::Prices;
    use crate::model::invocation::Status;

    /// A letter for each run: `d` had Bash denied, `.` was clean, and `x` was cut off.
    fn denied_runs(history: &str) -> Option<u64> {
        let run = |(at, letter): (usize, char)| {
            let mut run = Invocation {
                ts: at as i64,
                status: Status::Ok,
                tool_calls: Some(2),
                ..Invocation::default()
            };
            if letter == 'd' {
                for refuser in [Refuser::Rule, Refuser::NobodyToAsk] {
                    run.tool_problems.insert(Problem {
                        kind: ProblemKind::Denied,
                        subject: Some("Bash".into()),
                        refused_by: Some(refuser),
                    });
                }
            }
            (run.failed, run.cause) = (letter == 'x', (letter == 'x').then_some(Cause::Http(529)));
            run
        };
        let runs: Vec<Invocation> = history.chars().enumerate().map(run).collect();
        let families = Families::new(&Prices::with_overrides(&BTreeMap::new()).unwrap());
        find(&runs, None, &families, DAY).first().map(|problem| problem.runs)
    }

    #[test]
    fn three_runs_make_a_problem_and_five_clean_ones_end_it() {
        assert_eq!(denied_runs("dd"), None);
        assert_eq!(denied_runs("d.d.d...."), Some(3));
        assert_eq!(denied_runs("ddd....."), None);
        assert_eq!(denied_runs("ddd.....d"), Some(4));
    }

    #[test]
    fn runs_that_were_cut_off_do_not_end_a_problem() {
        assert_eq!(denied_runs("ddd....xxxxx"), Some(3));
    }
}
