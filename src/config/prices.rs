//! What a request costs at list price.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::{Amount, PriceEntry};
use crate::model::{Request, Tokens};
use crate::sys::fault::fault;
use crate::sys::{redact, stable_hash};

const SHIPPED: &str = include_str!("prices.toml");
const US_ONLY_FACTOR: f64 = 1.1;
const WEB_SEARCH_USD: f64 = 0.01;

pub struct Prices(BTreeMap<String, PriceEntry>);

/// The cost of some requests, or the models that keep it unknown.
pub type Cost = Result<f64, BTreeSet<String>>;

impl Prices {
    pub fn with_overrides(overrides: &BTreeMap<String, PriceEntry>) -> Result<Self> {
        let mut table: BTreeMap<String, PriceEntry> = toml::from_str(SHIPPED)?;
        for (model, given) in overrides {
            let entry = table.entry(plain_id(model)).or_default();
            *entry = PriceEntry {
                input: given.input.or(entry.input),
                output: given.output.or(entry.output),
                cache_read: given.cache_read.or(entry.cache_read),
                cache_write_5m: given.cache_write_5m.or(entry.cache_write_5m),
                cache_write_1h: given.cache_write_1h.or(entry.cache_write_1h),
                fast: given.fast.or(entry.fast),
                long_prompt_tokens: given.long_prompt_tokens.or(entry.long_prompt_tokens),
                long_prompt_factor: given.long_prompt_factor.or(entry.long_prompt_factor),
            };
            if entry.input.is_none() || entry.output.is_none() {
                let cause = format!("config.toml: the price of {model:?} is incomplete");
                return Err(fault(cause, "give it `input` and `output`, in USD per million tokens"));
            }
            // Earlier releases stored a model's name as the user's patterns masked it.
            let entry = entry.clone();
            table.insert(plain_id(&redact::current().mask(model)), entry);
        }
        Ok(Self(table))
    }

    /// Changes whenever any price does.
    pub fn fingerprint(&self) -> u64 {
        stable_hash(serde_json::to_vec(&self.0).unwrap_or_default())
    }

    pub fn models(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub fn knows(&self, model: &str) -> bool {
        self.0.contains_key(&plain_id(model))
    }

    pub fn total<'a>(&self, requests: impl IntoIterator<Item = &'a Request>) -> Cost {
        let mut sum = 0.0;
        let mut unpriced = BTreeSet::new();
        for request in requests {
            match self.cost(request) {
                Ok(cost) => sum += cost,
                Err(model) => {
                    unpriced.insert(name_to_show(model).to_owned());
                }
            }
        }
        if unpriced.is_empty() { Ok(round(sum)) } else { Err(unpriced) }
    }

    /// With every charge beside the tokens. The error is a model that has no price.
    pub fn cost<'a>(&self, request: &'a Request) -> Result<f64, &'a str> {
        self.cost_at(self.rates(request).as_ref(), request)
    }

    /// The same, for a caller that has the request's rates already.
    pub fn cost_at<'a>(&self, rates: Option<&Rates>, request: &'a Request) -> Result<f64, &'a str> {
        let mut cost = rates.ok_or(&*request.model)?.cost(request.tokens);
        for (model, tokens) in &request.advisors {
            let advice = Request {
                model: model.into(),
                tokens: *tokens,
                us_only: request.us_only,
                ..Request::default()
            };
            cost += self.rates(&advice).ok_or(&**model)?.cost(*tokens);
        }
        Ok(cost + request.web_searches as f64 * WEB_SEARCH_USD)
    }

    /// What each kind of token costs in this request.
    pub fn rates(&self, request: &Request) -> Option<Rates> {
        self.entry(&request.model)?.rates(request)
    }

    /// Prompts of that size and of `size` have the same rates, whatever the model.
    pub fn smallest_prompt_priced_like(&self, size: u64) -> u64 {
        let limits = self.0.values().filter_map(|entry| entry.long_prompt_tokens);
        limits.filter(|limit| size > *limit).max().map_or(0, |limit| limit + 1)
    }

    /// For pricing many requests of one model, since looking it up takes longer than the sums.
    pub fn entry(&self, model: &str) -> Option<&PriceEntry> {
        let is_date = |part: &str| part.len() == 8 && part.bytes().all(|byte| byte.is_ascii_digit());
        let undated = model.rsplit_once('-').filter(|(id, date)| id.starts_with("claude-") && is_date(date));
        self.0.get(undated.map_or(model, |(id, _)| id)).or_else(|| self.0.get(&plain_id(model)))
    }
}

impl PriceEntry {
    /// As if the request had been to this model.
    pub fn rates(&self, request: &Request) -> Option<Rates> {
        let or = |amount: Option<Amount>, default: f64| amount.map_or(default, |amount| amount.0);
        let mut factor = 1e-6;
        if request.fast {
            factor *= or(self.fast, 1.0);
        }
        if request.us_only {
            factor *= US_ONLY_FACTOR;
        }
        if self.long_prompt_tokens.is_some_and(|limit| request.tokens.prompt() > limit) {
            factor *= or(self.long_prompt_factor, 1.0);
        }
        let input = self.input?.0;
        Some(Rates {
            input: input * factor,
            output: self.output?.0 * factor,
            cache_read: or(self.cache_read, input * 0.1) * factor,
            cache_write_5m: or(self.cache_write_5m, input * 1.25) * factor,
            cache_write_1h: or(self.cache_write_1h, input * 2.0) * factor,
        })
    }
}

/// USD per token.
#[derive(Clone, Copy)]
pub struct Rates {
    pub input: f64,
    pub output: f64,
    pub cache_read: f64,
    pub cache_write_5m: f64,
    pub cache_write_1h: f64,
}

impl Rates {
    pub fn cost(&self, tokens: Tokens) -> f64 {
        tokens.input as f64 * self.input
            + tokens.output as f64 * self.output
            + tokens.cache_read as f64 * self.cache_read
            + tokens.cache_write.saturating_sub(tokens.cache_write_1h) as f64 * self.cache_write_5m
            + tokens.cache_write_1h as f64 * self.cache_write_1h
    }
}

/// A response may name no model.
pub fn name_to_show(model: &str) -> &str {
    if model.is_empty() { "(unnamed)" } else { model }
}

/// Drops the noise of floating point, so that a sum prints the same however it was added up.
pub fn round(usd: f64) -> f64 {
    (usd * 1e9).round() / 1e9 + 0.0
}

pub fn median(costs: &[f64]) -> Option<f64> {
    let mut costs = costs.to_vec();
    costs.sort_by(f64::total_cmp);
    let lower = costs.get(costs.len().checked_sub(1)? / 2)?;
    Some(round(lower.midpoint(costs[costs.len() / 2])))
}

/// A model id as Anthropic spells it, without its date, context size, or a cloud's or gateway's wrapping.
/// Never a prefix match: a new version must show up as unpriced, not borrow an old price.
pub fn plain_id(model: &str) -> String {
    let model = model.to_ascii_lowercase();
    let Some(start) = model.rfind("claude-") else { return model };
    let id = model[start..].split(['[', '@', ':']).next().unwrap_or_default();
    let mut parts: Vec<&str> = id.split(['-', '.', '_']).skip(1).collect();
    let is_number = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    while let Some(last) = parts.last() {
        let is_date = last.len() == 8 && is_number(last);
        if !(is_date
            || ["latest", "1m", "thinking", "0", ""].contains(last)
            || last.strip_prefix('v').is_some_and(is_number))
        {
            break;
        }
        parts.pop();
    }
    // Up to 3.7 the version comes before the family, and from 4 on after it. Gateways mix the two.
    let (version, family): (Vec<&str>, Vec<&str>) = parts.into_iter().partition(|part| is_number(part));
    let parts = if version.first() == Some(&"3") { [version, family] } else { [family, version] };
    format!("claude-{}", parts.concat().join("-"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn request(model: &str, tokens: [u64; 5]) -> Request {
        Request { model: model.into(), tokens: tokens.into(), ..Request::default() }
    }

    fn prices(overrides: &str) -> Result<Prices> {
        Prices::with_overrides(&toml::from_str(overrides).unwrap())
    }

    #[test]
    fn wrapped_ids_find_their_price() {
        for model in [
            "claude-sonnet-4-5-20250929",
            "claude-sonnet-4-5[1m]",
            "us.anthropic.claude-sonnet-4-5-20250929-v1:0",
            "claude-sonnet-4-5@20250929",
            "openrouter/anthropic/claude-sonnet-4.5:thinking",
            "anthropic--claude-4.5-sonnet",
        ] {
            assert_eq!(plain_id(model), "claude-sonnet-4-5");
        }
    }

    #[test]
    fn every_part_and_factor_is_charged() {
        let prices = prices("").unwrap();
        let plain = request("claude-opus-4-6", [1_000_000, 1_000_000, 1_000_000, 3_000_000, 1_000_000]);
        assert_eq!(prices.total([&plain]), Ok(5.0 + 25.0 + 0.5 + 2.0 * 6.25 + 10.0));
        assert_eq!(prices.total([&Request { fast: true, us_only: true, ..plain }]), Ok(349.8));
        assert_eq!(prices.total([&request("claude-haiku-5-5", [100_000, 0, 0, 0, 0])]), Ok(0.01));
        assert_eq!(prices.total([&request("claude-haiku-5-5", [100_000, 0, 100_000, 0, 0])]), Ok(0.055));
    }

    #[test]
    fn advisors_and_searches_are_charged_on_top() {
        let advised = |model: &str| Request {
            advisors: vec![(model.into(), [1_000_000, 0, 0, 0, 0].into())],
            web_searches: 3,
            ..request("claude-3.7-sonnet", [1_000_000, 0, 0, 0, 0])
        };
        assert_eq!(prices("").unwrap().total([&advised("claude-mythos-5")]), Ok(13.03));
        assert_eq!(prices("").unwrap().total([&advised("oracle")]), Err(["oracle".into()].into()));
    }

    #[test]
    fn an_unknown_model_is_named_until_it_is_given_a_price() {
        let both = [
            request("claude-opus-4", [1_000_000, 0, 0, 0, 0]),
            request("claude-opus-4-9", [1_000_000, 0, 0, 0, 0]),
        ];
        assert_eq!(prices("").unwrap().total(&both), Err(["claude-opus-4-9".into()].into()));
        let own = prices("claude-opus-4-9 = { input = 2, output = 3 }\nclaude-opus-4 = { input = 1 }");
        assert_eq!(own.unwrap().total(&both), Ok(3.0));
        assert!(prices("mine = { input = 1 }").is_err());
    }
}
