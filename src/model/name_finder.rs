//! Finds the names of items, and the paths to their files, in a piece of text.
//!
//! It does not try to understand the text. Anything that names an item counts, so that a way of using one that
//! nobody has thought of still keeps it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use aho_corasick::AhoCorasick;
use serde::{Deserialize, Serialize};

use super::Id;
use super::traces::Trace;
use super::words::{is_plain_word, is_whole_word, reads_as_a_name};

/// A text that names more items than this is a list of them, and no sign that any one is in use.
const MOST_ITEMS_IN_ONE_TEXT: usize = 10;

/// An item, with all the ways in which a text may refer to it. Paths have forward slashes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SoughtItem {
    pub id: Id,
    /// The folder that it is defined in, with `~` for the home folder.
    pub folder: String,
    pub names: BTreeSet<String>,
    /// How a path to it ends under any home and in any worktree, such as `skills/pdf`.
    pub path_endings: BTreeSet<String>,
    /// Paths that lead to this definition, and to no other of its name.
    pub whole_paths: BTreeSet<String>,
}

/// What counts as a reference in one text.
#[derive(Clone, Copy, PartialEq)]
pub enum Counts {
    OnlyPaths,
    /// Paths and names, but a name of one plain word only where it does not read as prose.
    NamesInContext,
    /// Paths and names, wherever they stand.
    EveryWord,
}

/// One reference to one item.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Reference {
    /// An index of the finder's items.
    item: usize,
    form: Form,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Form {
    Name,
    PathEnding,
    WholePath,
}

pub struct NameFinder {
    items: Vec<SoughtItem>,
    /// Each distinct spelling in lower case, with all that it may mean. They are in the order of `searcher`.
    spellings: Vec<(String, Vec<Reference>)>,
    searcher: AhoCorasick,
}

impl NameFinder {
    pub fn new(items: Vec<SoughtItem>) -> anyhow::Result<Self> {
        let mut by_spelling: BTreeMap<String, Vec<Reference>> = BTreeMap::new();
        for (at, item) in items.iter().enumerate() {
            for (form, spellings) in [
                (Form::Name, &item.names),
                (Form::PathEnding, &item.path_endings),
                (Form::WholePath, &item.whole_paths),
            ] {
                for spelling in spellings.iter().filter(|spelling| !spelling.is_empty()) {
                    let spelling = spelling.to_ascii_lowercase().replace('\\', "/");
                    by_spelling.entry(spelling).or_default().push(Reference { item: at, form });
                }
            }
        }
        // macOS and Windows ignore the case of a path, and a model may capitalise a name.
        let searcher = AhoCorasick::builder().ascii_case_insensitive(true).build(by_spelling.keys())?;
        Ok(Self { items, spellings: by_spelling.into_iter().collect(), searcher })
    }

    pub fn items(&self) -> &[SoughtItem] {
        &self.items
    }

    /// The trace that a reference leaves.
    pub fn trace(&self, reference: Reference) -> Trace {
        let item = &self.items[reference.item];
        match reference.form {
            Form::Name => Trace::Named(item.id.clone()),
            Form::PathEnding => Trace::File { id: item.id.clone(), folder: None },
            Form::WholePath => Trace::File { id: item.id.clone(), folder: Some(item.folder.clone()) },
        }
    }

    pub fn find(&self, text: &str, counts: Counts) -> Vec<Reference> {
        let mut paths = Vec::new();
        let mut names = Vec::new();
        // Several items can share one name, which is still only one entry of a list.
        let mut named_items = BTreeSet::new();
        for (range, spelling) in self.longest_matches(text) {
            let (word, references) = &self.spellings[spelling];
            let counts_as_name = match counts {
                Counts::OnlyPaths => false,
                Counts::NamesInContext => !is_plain_word(word) || reads_as_a_name(text, range),
                Counts::EveryWord => true,
            };
            for reference in references {
                if reference.form != Form::Name {
                    paths.push(*reference);
                } else if counts_as_name {
                    names.push(*reference);
                    named_items.insert(&self.items[references[0].item].id);
                }
            }
        }
        if counts == Counts::EveryWord || named_items.len() <= MOST_ITEMS_IN_ONE_TEXT {
            paths.append(&mut names);
        }
        paths
    }

    /// The spellings that stand as whole words and lie inside no longer one, so that `kit:review` does not also
    /// name `review`.
    fn longest_matches(&self, text: &str) -> Vec<(Range<usize>, usize)> {
        // A backslash and a slash have the same length, so places in the two texts are the same.
        let with_slashes = text.contains('\\').then(|| text.replace('\\', "/"));
        let mut matches = Vec::new();
        for found in self.searcher.find_overlapping_iter(with_slashes.as_deref().unwrap_or(text)) {
            if is_whole_word(text, found.range()) {
                matches.push((found.range(), found.pattern().as_usize()));
            }
        }
        matches.sort_by_key(|(range, _)| (range.start, std::cmp::Reverse(range.end)));
        let mut covered_until = 0;
        matches.retain(|(range, _)| {
            let reaches_further = range.end > covered_until;
            covered_until = covered_until.max(range.end);
            reaches_further
        });
        matches
    }

    /// The items that a path with a wildcard may lead to, as `ra*/run` or `code-{review,test}er.md` does. A
    /// wildcard that fits every name, as in `skills/*/SKILL.md`, picks none.
    pub fn find_by_wildcards(&self, text: &str) -> Vec<Reference> {
        let mut found = Vec::new();
        let parts: BTreeSet<&str> =
            text.split(|c: char| c.is_whitespace() || "/\\\"'`;|&<>()=".contains(c)).collect();
        for part in parts.into_iter().filter(|part| part.contains(['*', '?', '{'])) {
            let mut pattern = part.trim_end_matches(".md").to_ascii_lowercase();
            if let (Some(open), Some(close)) = (pattern.find('{'), pattern.rfind('}'))
                && open < close
            {
                pattern.replace_range(open..=close, "*");
            }
            if !pattern.contains(char::is_alphanumeric) {
                continue;
            }
            let Ok(pattern) = glob::Pattern::new(&pattern) else { continue };
            for (_, references) in self.spellings.iter().filter(|(word, _)| pattern.matches(word)) {
                for reference in references.iter().filter(|reference| reference.form == Form::Name) {
                    found.push(Reference { form: Form::PathEnding, ..*reference });
                }
            }
        }
        found
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Kind;

    fn finder(names: &[&str]) -> NameFinder {
        let item = |name: &&str| SoughtItem {
            id: Id::new(Kind::Skill, *name),
            folder: "~/.claude/skills".into(),
            names: [name.to_string()].into(),
            path_endings: [format!("skills/{name}")].into(),
            whole_paths: [format!("~/.claude/skills/{name}")].into(),
        };
        NameFinder::new(names.iter().map(item).collect()).unwrap()
    }

    fn names(finder: &NameFinder, references: Vec<Reference>) -> Vec<&str> {
        let all: BTreeSet<&str> = references.iter().map(|one| &*finder.items[one.item].id.name).collect();
        all.into_iter().collect()
    }

    #[test]
    fn a_name_inside_a_longer_name_or_word_is_not_found() {
        let finder = finder(&["tea-taster", "kit:tea-taster"]);
        for (text, want) in [
            ("Ask Tea-Taster.", vec!["tea-taster"]),
            ("Ask kit:tea-taster.", vec!["kit:tea-taster"]),
            ("Ask other:tea-taster.", vec!["tea-taster"]),
            ("请用tea-taster审查", vec!["tea-taster"]),
            ("tea-tasters and green-tea-taster and tea-taster_2", vec![]),
        ] {
            assert_eq!(names(&finder, finder.find(text, Counts::NamesInContext)), want, "{text}");
        }
    }

    #[test]
    fn a_list_names_nothing_but_its_paths_count() {
        let all: Vec<String> = (0..11).map(|n| format!("spare-{n}")).collect();
        let finder = finder(&all.iter().map(String::as_str).collect::<Vec<_>>());
        assert_eq!(finder.find(&all[..10].join(" "), Counts::NamesInContext).len(), 10);
        let list = all.join(" ") + r" C:\me\.claude\skills\spare-3\run.py";
        assert_eq!(names(&finder, finder.find(&list, Counts::NamesInContext)), ["spare-3"]);
    }

    #[test]
    fn only_a_whole_path_says_which_folder_is_meant() {
        let finder = finder(&["pdf"]);
        let folders = ["~/.claude/skills/pdf/a.py", "../.claude/skills/pdf/a.py"].map(|text| {
            match finder.trace(finder.find(text, Counts::OnlyPaths)[0]) {
                Trace::File { folder, .. } => folder,
                other => panic!("{other:?}"),
            }
        });
        assert_eq!(folders, [Some("~/.claude/skills".into()), None]);
    }

    #[test]
    fn a_wildcard_picks_the_names_that_it_fits_unless_that_is_all() {
        let finder = finder(&["code-reviewer", "rare"]);
        for (text, want) in [
            ("./ra*/run", vec!["rare"]),
            ("cat agents/code-{review,test}er.md", vec!["code-reviewer"]),
            ("cat skills/*/SKILL.md agents/*.md **/*.py", vec![]),
        ] {
            assert_eq!(names(&finder, finder.find_by_wildcards(text)), want, "{text}");
        }
    }
}
