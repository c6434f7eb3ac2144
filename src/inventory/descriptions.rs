//! Whether a description gives the model enough to choose by, and tells it apart from the others.

use std::collections::{BTreeSet, HashMap};
use std::sync::LazyLock;

/// With fewer specific words, a description cannot say both what an item does and when to use it.
const FEWEST_WORDS: usize = 3;
/// The share of their specific words that two descriptions must have in common.
const OVERLAP: f64 = 0.54;
/// Enough to join `review`, `reviews` and `reviewer`, in most languages that are written with spaces.
const STEM_LETTERS: usize = 6;
const FILLER: &str = "a about after agent agents all also an and any are as assistant assistants at be before by can \
    command do does e etc expert for from g general has have help helper helpful helps how i if in including \
    into invoke is it its misc must need needed needs not of on or other proactively should skill specialist \
    specializing stuff subagent such task tasks that the their them then these they thing things this to todo use \
    used useful user uses using various want wants what when whenever where which who will with you your";

/// The words that say what a description is about. Scripts without spaces give pairs of characters.
fn terms(description: &str) -> BTreeSet<String> {
    static SKIPPED: LazyLock<BTreeSet<&str>> = LazyLock::new(|| FILLER.split_whitespace().collect());
    // Worked examples follow a template, and would make any two descriptions alike.
    let own_words = description.split("<example>").next().filter(|start| !start.trim().is_empty());
    let letters: Vec<char> = own_words.unwrap_or(description).to_lowercase().chars().collect();
    let mut terms = BTreeSet::new();
    for run in letters.chunk_by(|a, b| (is_unspaced(*a), is_letter(*a)) == (is_unspaced(*b), is_letter(*b))) {
        if is_unspaced(run[0]) {
            terms.extend(run.windows(2).map(String::from_iter));
        } else if is_letter(run[0]) {
            let word = String::from_iter(run);
            if !SKIPPED.contains(word.as_str()) {
                terms.insert(stem(&word));
            }
        }
    }
    terms
}

fn is_letter(c: char) -> bool {
    c.is_alphanumeric() || c == '+' || c == '#'
}

/// Thai, kana, Chinese characters and Hangul.
fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{e00}'..='\u{e7f}' | '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}')
}

fn stem(word: &str) -> String {
    let shorter = ["ing", "ed", "es", "s", "e"].iter().filter_map(|ending| word.strip_suffix(ending));
    let mut long_enough = shorter.filter(|rest| rest.len() >= 3);
    long_enough.next().unwrap_or(word).chars().take(STEM_LETTERS).collect()
}

/// Whether it has no specific word at all. `lint` checks every file, so it uses this stricter test.
pub fn says_nothing(description: &str) -> bool {
    terms(description).is_empty()
}

pub fn is_vague(description: &str) -> bool {
    // Two pairs of characters say about as much as a word.
    let halves: usize =
        terms(description).iter().map(|term| if term.starts_with(is_unspaced) { 1 } else { 2 }).sum();
    halves < 2 * FEWEST_WORDS
}

/// Descriptions that are listed together.
pub struct Descriptions {
    terms: Vec<BTreeSet<String>>,
    containing: HashMap<String, Vec<usize>>,
    /// The weight of each one's terms.
    totals: Vec<f64>,
}

/// A word that many descriptions share says little about how alike any two of them are.
fn weight(containing: &[usize]) -> f64 {
    (containing.len().max(2) as f64 - 1.0).powf(-0.6)
}

impl Descriptions {
    pub fn new<'a>(descriptions: impl IntoIterator<Item = &'a str>) -> Self {
        let terms: Vec<BTreeSet<String>> = descriptions.into_iter().map(terms).collect();
        let mut containing: HashMap<String, Vec<usize>> = HashMap::new();
        for (at, description) in terms.iter().enumerate() {
            for term in description {
                containing.entry(term.clone()).or_default().push(at);
            }
        }
        let totals = terms
            .iter()
            .map(|description| description.iter().map(|term| weight(&containing[term])).sum())
            .collect();
        Self { terms, containing, totals }
    }

    /// The others that are much the same as the one at `own`, the closest first.
    pub fn overlapping(&self, index: usize) -> Vec<usize> {
        let mut shared = vec![0.0; self.terms.len()];
        for term in &self.terms[index] {
            let containing = &self.containing[term];
            let weight = weight(containing);
            for other in containing {
                shared[*other] += weight;
            }
        }
        let likeness = |other: usize| 2.0 * shared[other] / (self.totals[index] + self.totals[other]);
        let mut alike: Vec<usize> = (0..self.terms.len()).collect();
        alike.retain(|other| {
            *other != index && self.terms[index].len() >= FEWEST_WORDS && likeness(*other) >= OVERLAP
        });
        alike.sort_by(|a, b| likeness(*b).total_cmp(&likeness(*a)));
        alike
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_description_needs_a_few_specific_words() {
        for text in ["", "Helper.", "Use this agent when you need help with various tasks.", "助手です"] {
            assert!(is_vague(text), "{text}");
        }
        for text in ["Formats SQL queries.", "日本語の文言を確認します"] {
            assert!(!is_vague(text), "{text}");
        }
    }

    #[test]
    fn rewordings_overlap_and_a_shared_template_does_not() {
        let template = |subject: &str| format!("Senior engineer who reviews, designs and debugs {subject}.");
        let mut all = vec![
            "Finds slow database queries and proposes indexes.".to_owned(),
            "Proposes an index for each slow query found in the database.".into(),
            "审查代码变更，查找缺陷、安全问题和缺失的测试".into(),
            "审查代码变更并查找安全问题、缺陷以及缺失的测试".into(),
            "把产品文案翻译成英文，并保持术语一致".into(),
        ];
        all.extend(
            ["Rust crates", "Swift apps", "Kafka streams", "React views", "Helm charts"].map(template),
        );
        let descriptions = Descriptions::new(all.iter().map(String::as_str));
        let found: Vec<Vec<usize>> = (0..6).map(|at| descriptions.overlapping(at)).collect();
        assert_eq!(found, [vec![1], vec![0], vec![3], vec![2], vec![], vec![]]);
    }
}
