//! A list of values, each found by the two texts that it was worked out from. Looking one up allocates nothing.

use foldhash::HashMap;

pub struct Numbered<T> {
    /// By number.
    pub values: Vec<T>,
    numbers: HashMap<String, usize>,
    /// The texts that were last asked for. The same memory serves every question.
    key: String,
}

impl<T> Numbered<T> {
    /// The list starts with `values`, which can be reached only by their numbers.
    pub fn new(values: Vec<T>) -> Self {
        Self { values, numbers: HashMap::default(), key: String::new() }
    }

    pub fn find(&mut self, first: &str, second: &str) -> Option<usize> {
        self.key.clear();
        self.key.extend([first, "\0", second]);
        self.numbers.get(&self.key).copied()
    }

    /// Returns its number.
    pub fn add(&mut self, first: &str, second: &str, value: T) -> usize {
        self.numbers.insert([first, "\0", second].concat(), self.values.len());
        self.values.push(value);
        self.values.len() - 1
    }
}
