//! Model families (Opus, Sonnet, Haiku), and which are cheaper than which.

use std::collections::BTreeMap;

use super::prices::{Prices, plain_id};
use crate::model::Request;

/// The context window of all but the newest models, in tokens.
pub const SMALLER_WINDOW: u64 = 200_000;

/// The newest priced model of a family.
#[derive(Clone, Debug)]
pub struct Family {
    /// What an agent's `model` calls it.
    pub name: String,
    pub newest: String,
    output_rate: f64,
}

/// The most expensive first.
pub struct Families(Vec<Family>);

impl Families {
    pub fn new(prices: &Prices) -> Self {
        let mut newest: BTreeMap<String, &str> = BTreeMap::new();
        for model in prices.models() {
            let Some(name) = family_name(model) else { continue };
            let known = newest.entry(name).or_insert(model);
            if version(model) > version(known) {
                *known = model;
            }
        }
        let mut all = Vec::new();
        for (name, model) in newest {
            if let Some(rates) = prices.rates(&Request { model: model.into(), ..Request::default() }) {
                all.push(Family { name, newest: model.into(), output_rate: rates.output });
            }
        }
        all.sort_by(|a, b| b.output_rate.total_cmp(&a.output_rate));
        Self(all)
    }

    pub fn all(&self) -> &[Family] {
        &self.0
    }

    pub fn named(&self, name: &str) -> Option<&Family> {
        self.0.iter().find(|family| family.name == name)
    }

    pub fn family_of(&self, model: &str) -> Option<&Family> {
        self.named(&family_name(model)?)
    }
}

impl Family {
    pub fn is_cheaper_than(&self, other: &Self) -> bool {
        self.output_rate < other.output_rate
    }
}

/// A model's id as it is shown, such as `sonnet-4-5`.
pub fn short_model(model: &str) -> String {
    plain_id(model).trim_start_matches("claude-").into()
}

/// The tokens that Claude Code lets a conversation on this model hold, unless it is told otherwise. A model
/// that is not known to get the larger window is given the smaller.
pub fn context_window(model: &str) -> u64 {
    const FIRST_WITH_LARGER_WINDOW: [u32; 2] = [5, 6];
    if version(&plain_id(model))[..] >= FIRST_WITH_LARGER_WINDOW[..] { 400_000 } else { SMALLER_WINDOW }
}

fn family_name(model: &str) -> Option<String> {
    let id = plain_id(model);
    let name = id.strip_prefix("claude-")?.split('-').find(|part| part.parse::<u32>().is_err())?;
    Some(name.into())
}

fn version(id: &str) -> Vec<u32> {
    id.split('-').filter_map(|part| part.parse().ok()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_family_is_known_by_its_newest_model() {
        let own = toml::from_str("claude-sonnet-10 = { input = 1, output = 5 }").unwrap();
        let families = Families::new(&Prices::with_overrides(&own).unwrap());
        let sonnet = families.family_of("us.anthropic.claude-3-7-sonnet-20250219-v1:0").unwrap();
        assert_eq!(sonnet.newest, "claude-sonnet-10");
        assert!(sonnet.is_cheaper_than(families.named("opus").unwrap()));
        assert!(families.family_of("gpt-5").is_none());
    }
}
