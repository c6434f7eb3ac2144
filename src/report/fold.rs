//! Groups findings that describe the same problem.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};

use super::rules;
use super::summary::FindingRow;
use super::trace::{At, SessionTrace};
use crate::config::rule_limits::Rule;

/// Rules about a sequence of calls, which make other findings on those calls redundant. The most informative
/// first.
const LEADING_RULES: [Rule; 5] = [Rule::S01, Rule::F04, Rule::L02, Rule::L01, Rule::F03];

/// Findings of one severity, rule and subject.
pub struct FindingGroup<'a> {
    pub findings: Vec<&'a FindingRow>,
    /// Other rules that fired on the same calls.
    pub also: BTreeSet<Rule>,
}

impl<'a> FindingGroup<'a> {
    pub fn first(&self) -> &'a FindingRow {
        self.findings[0]
    }

    pub fn seqs(&self) -> impl Iterator<Item = usize> {
        self.findings.iter().flat_map(|finding| finding.evidence_event_seqs.iter().copied())
    }

    /// The advice of its findings, each once, the most frequent first.
    pub fn advice(&self) -> Vec<&'a str> {
        let all = self.findings.iter().filter_map(|finding| finding.advice.as_deref());
        by_frequency(all).into_iter().map(|(advice, _)| advice).collect()
    }

    /// The other rules that fired on the same calls, by their titles. That a call failed is no news beside a worse
    /// finding about it, and is left out.
    pub fn also_in_words(&self) -> Option<String> {
        let titles: Vec<String> = self
            .also
            .iter()
            .filter(|rule| **rule != Rule::T01)
            .map(|rule| rules::title(*rule).to_lowercase())
            .collect();
        (!titles.is_empty()).then(|| titles.join(", "))
    }
}

/// In the order of each group's first finding. A finding whose calls all belong to another finding is only
/// mentioned beside that one.
pub fn by_calls<'a>(findings: &'a [FindingRow], trace: &SessionTrace) -> Vec<FindingGroup<'a>> {
    let calls: Vec<BTreeSet<At>> = findings.iter().map(|finding| calls_of(finding, trace)).collect();
    let rank = |at: usize| LEADING_RULES.iter().position(|rule| *rule == findings[at].failure_type);
    let mut order: Vec<usize> = (0..findings.len()).collect();
    order.sort_by_key(|&at| {
        (Reverse(findings[at].severity), rank(at).is_none(), Reverse(calls[at].len()), rank(at))
    });

    // `None` marks a finding that was folded into another.
    let mut also: Vec<Option<BTreeSet<Rule>>> = vec![Some(BTreeSet::new()); findings.len()];
    let mut leaders_of_call: HashMap<At, Vec<usize>> = HashMap::new();
    for at in order {
        let Some(first_call) = calls[at].first() else { continue };
        let rule = findings[at].failure_type;
        let covers = |leader: &usize| {
            let is_wide_enough = rank(*leader).is_some() || calls[at].len() == calls[*leader].len();
            findings[*leader].failure_type != rule && is_wide_enough && calls[at].is_subset(&calls[*leader])
        };
        let leader = leaders_of_call.get(first_call).and_then(|leaders| leaders.iter().copied().find(covers));
        if let Some(leader) = leader {
            also[leader].get_or_insert_default().insert(rule);
            also[at] = None;
        } else {
            for call in &calls[at] {
                leaders_of_call.entry(*call).or_default().push(at);
            }
        }
    }
    group(findings.iter().zip(also).filter_map(|(finding, also)| Some((finding, also?))))
}

fn calls_of(finding: &FindingRow, trace: &SessionTrace) -> BTreeSet<At> {
    finding.evidence_event_seqs.iter().filter_map(|seq| trace.call_at(seq - 1)).map(|call| call.at).collect()
}

fn group<'a>(findings: impl Iterator<Item = (&'a FindingRow, BTreeSet<Rule>)>) -> Vec<FindingGroup<'a>> {
    let mut groups: Vec<FindingGroup<'a>> = Vec::new();
    let mut places = HashMap::new();
    for (finding, also) in findings {
        let key = (finding.severity, finding.failure_type, &finding.subject, finding.limit);
        let at = *places.entry(key).or_insert(groups.len());
        if at == groups.len() {
            groups.push(FindingGroup { findings: Vec::new(), also: BTreeSet::new() });
        }
        groups[at].findings.push(finding);
        groups[at].also.extend(also);
    }
    groups
}

/// Each distinct item with its count, the most frequent first, and otherwise in the order in which they came.
pub fn by_frequency<T: PartialEq>(items: impl Iterator<Item = T>) -> Vec<(T, usize)> {
    let mut counts: Vec<(T, usize)> = Vec::new();
    for item in items {
        match counts.iter_mut().find(|(known, _)| *known == item) {
            Some((_, count)) => *count += 1,
            None => counts.push((item, 1)),
        }
    }
    counts.sort_by_key(|(_, count)| Reverse(*count));
    counts
}
