//! Other agents' runs that look like one agent's job, by their descriptions. It is a hint of why that agent is not
//! picked, and no evidence for a verdict.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use serde::Serialize;

/// Fewer runs than this may be alike by chance.
const FEWEST_RUNS: usize = 3;
const MOST_EXAMPLES: usize = 3;
const SHORTEST_WORD: usize = 3;
/// Words of a name that say who an agent is, and not what its job is.
const INSIGNIFICANT: [&str; 26] = [
    "agent",
    "agents",
    "and",
    "assistant",
    "bot",
    "code",
    "coder",
    "coding",
    "custom",
    "dev",
    "developer",
    "engineer",
    "expert",
    "for",
    "general",
    "guru",
    "helper",
    "master",
    "new",
    "pro",
    "purpose",
    "senior",
    "specialist",
    "subagent",
    "the",
    "worker",
];
/// Taking one of these off joins `reviewer`, `reviews` and `reviewing`, or `optimizer` and `optimization`.
const ENDINGS: [&str; 14] =
    ["ications", "ication", "ions", "ion", "ing", "ure", "ors", "or", "ers", "er", "ed", "es", "e", "s"];
/// These come off what is left, in turn. `refactor` loses its `or` as an ending, so `refactoring` must lose it too.
/// The others join `deployment` with `deployer`, and `verify` with `verifier`.
const INNER_ENDINGS: [&str; 4] = ["or", "ment", "y", "i"];

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct SimilarRuns {
    pub agent: String,
    pub runs: usize,
    /// The most frequent descriptions.
    pub examples: Vec<String>,
}

/// The descriptions of some runs, indexed by their words.
pub struct DescribedRuns {
    /// Each one's agent and description.
    runs: Vec<(String, String)>,
    by_stem: HashMap<String, BTreeSet<usize>>,
}

impl DescribedRuns {
    pub fn new(runs: Vec<(String, String)>) -> Self {
        let mut by_stem: HashMap<String, BTreeSet<usize>> = HashMap::default();
        for (at, (_, description)) in runs.iter().enumerate() {
            for word in words(description) {
                by_stem.entry(stem(&word)).or_default().insert(at);
            }
        }
        Self { runs, by_stem }
    }

    /// The runs of other agents whose description has every significant word of `name`, by agent, the most first.
    pub fn similar_to(&self, name: &str) -> Vec<SimilarRuns> {
        let mut matching: Option<BTreeSet<usize>> = None;
        for stem in significant_stems(name) {
            let Some(with_word) = self.by_stem.get(&stem) else { return Vec::new() };
            matching = Some(matching.map_or_else(|| with_word.clone(), |so_far| &so_far & with_word));
        }
        let mut others: Vec<&(String, String)> =
            matching.into_iter().flatten().map(|at| &self.runs[at]).collect();
        others.retain(|(agent, _)| agent != name);
        if others.len() < FEWEST_RUNS {
            return Vec::new();
        }

        let mut by_agent: BTreeMap<&str, BTreeMap<&str, usize>> = BTreeMap::new();
        for (agent, description) in others {
            *by_agent.entry(agent).or_default().entry(description).or_default() += 1;
        }
        let mut all = Vec::new();
        for (agent, counts) in by_agent {
            let mut examples: Vec<&str> = counts.keys().copied().collect();
            examples.sort_by_key(|description| Reverse(counts[description]));
            let examples = examples.into_iter().take(MOST_EXAMPLES).map(String::from).collect();
            all.push(SimilarRuns { agent: agent.into(), runs: counts.values().sum(), examples });
        }
        all.sort_by_key(|similar| Reverse(similar.runs));
        all
    }
}

fn significant_stems(name: &str) -> Vec<String> {
    let without_plugin = name.rsplit(':').next().unwrap_or_default();
    let is_significant =
        |word: &String| word.chars().count() >= SHORTEST_WORD && !INSIGNIFICANT.contains(&word.as_str());
    words(without_plugin).filter(is_significant).map(|word| stem(&word)).collect()
}

fn words(text: &str) -> impl Iterator<Item = String> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_lowercase)
}

fn stem(word: &str) -> String {
    let without = |word: &str, ending: &str| {
        word.strip_suffix(ending).filter(|rest| rest.len() >= SHORTEST_WORD).map(String::from)
    };
    let stem = ENDINGS.iter().find_map(|ending| without(word, ending)).unwrap_or(word.into());
    let mut stem: Vec<char> = stem.chars().collect();
    // `debugger` and `planning` double their last letter.
    if stem.len() >= 4 && stem[stem.len() - 1] == stem[stem.len() - 2] {
        stem.pop();
    }
    // `optimization` has two letters more than `optimize`. A short word, such as `format`, keeps them.
    if stem.len() >= 7 && stem.ends_with(&['a', 't']) {
        stem.truncate(stem.len() - 2);
    }
    let mut stem: String = stem.into_iter().collect();
    for ending in INNER_ENDINGS {
        stem = without(&stem, ending).unwrap_or(stem);
    }
    stem
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matches(name: &str, description: &str) -> bool {
        !DescribedRuns::new(vec![("general-purpose".into(), description.into()); 3])
            .similar_to(name)
            .is_empty()
    }

    #[test]
    fn a_name_matches_its_job_in_any_form() {
        for (name, description) in [
            ("code-reviewer", "Review code changes for bugs"),
            ("kit:debugger", "Debugging the flaky login"),
            ("test-writer", "Write unit tests for the cart"),
            ("query-optimizer", "Optimization of the slow query"),
            ("dependency-updater", "Update the dependencies"),
            ("refactoring-specialist", "Refactor the parser"),
            ("code-simplifier", "Simplify the cart"),
            ("verifier", "Verification of the fix"),
            ("deployer", "Deployment of the shop"),
            ("documenter", "Write the documentation"),
            ("monitor", "Monitoring the queue"),
            ("python-pro", "Port the script to Python"),
        ] {
            assert!(matches(name, description), "{name}");
        }
    }

    #[test]
    fn a_part_of_a_name_or_of_a_word_is_no_match() {
        for (name, description) in [
            ("django-reviewer", "Review the checkout changes"),
            ("code-reviewer", "Preview the page"),
            ("performance-engineer", "Perform the audit"),
            ("c-pro", "Fix task C like a pro"),
            ("general-purpose", "A general purpose"),
        ] {
            assert!(!matches(name, description), "{name}");
        }
    }
}
