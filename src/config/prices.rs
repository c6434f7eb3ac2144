//! What a request costs at list price.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::{NonNegative, PriceEntry};
use crate::model::{Request, Tokens};
use crate::sys::fault::fault;
use crate::sys::{redact, stable_hash};

const SHIPPED: &str = include_str!("prices.toml");
const OTHER_VENDORS: &str = include_str!("vendor_prices.toml");
const US_ONLY_FACTOR: f64 = 1.1;
const WEB_SEARCH_USD: f64 = 0.01;

pub struct Prices {
    /// Anthropic's models and the user's own entries, by [`plain_id`].
    table: BTreeMap<String, PriceEntry>,
    /// By [`vendor_id`].
    other_vendors: BTreeMap<String, PriceEntry>,
    /// The sizes of prompt above which some model's rates change.
    steps: BTreeSet<u64>,
}

/// The cost of some requests, or the models that keep it unknown.
pub type Cost = Result<f64, BTreeSet<String>>;

impl Prices {
    pub fn with_overrides(overrides: &BTreeMap<String, PriceEntry>) -> Result<Self> {
        let mut table: BTreeMap<String, PriceEntry> = toml::from_str(SHIPPED)?;
        let mut other_vendors: BTreeMap<String, PriceEntry> = toml::from_str(OTHER_VENDORS)?;
        for entry in other_vendors.values_mut() {
            entry.cache_write_5m = entry.cache_write_5m.or(entry.input);
            entry.cache_write_1h = entry.cache_write_1h.or(entry.cache_write_5m);
        }
        for (model, given) in overrides {
            let shipped = || other_vendors.get(&vendor_id(model)).cloned().unwrap_or_default();
            let entry = table.entry(plain_id(model)).or_insert_with(shipped);
            *entry = PriceEntry {
                input: given.input.or(entry.input),
                output: given.output.or(entry.output),
                cache_read: given.cache_read.or(entry.cache_read),
                cache_write_5m: given.cache_write_5m.or(entry.cache_write_5m),
                cache_write_1h: given.cache_write_1h.or(entry.cache_write_1h),
                fast: given.fast.or(entry.fast),
                long_prompt_tokens: given.long_prompt_tokens.or(entry.long_prompt_tokens),
                long_prompt_factor: given.long_prompt_factor.or(entry.long_prompt_factor),
                // The shipped steps would hide a price of the user's own in all but the smallest requests.
                tiers: given.tiers.clone().or(entry.tiers.take().filter(|_| given.input.is_none())),
            };
            if entry.input.is_none() || entry.output.is_none() {
                let cause = format!("config.toml: the price of {model:?} is incomplete");
                return Err(fault(cause, "give it `input` and `output`, in USD per million tokens"));
            }
            // Earlier releases stored a model's name as the user's patterns masked it.
            let entry = entry.clone();
            table.insert(plain_id(&redact::current().mask(model)), entry);
        }
        let mut steps = BTreeSet::new();
        for entry in table.values().chain(other_vendors.values()) {
            steps.extend(entry.long_prompt_tokens);
            steps.extend(entry.tiers.iter().flatten().map(|tier| tier.over));
        }
        Ok(Self { table, other_vendors, steps })
    }

    /// Changes whenever any price does.
    pub fn fingerprint(&self) -> u64 {
        stable_hash(serde_json::to_vec(&(&self.table, &self.other_vendors)).unwrap_or_default())
    }

    pub fn models(&self) -> impl Iterator<Item = &str> {
        self.table.keys().map(String::as_str)
    }

    /// Whether it is one of Anthropic's models, or one that the user has priced.
    pub fn knows(&self, model: &str) -> bool {
        self.table.contains_key(&plain_id(model))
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

    pub fn smallest_prompt_priced_like(&self, size: u64) -> u64 {
        self.steps.iter().rfind(|limit| size > **limit).map_or(0, |limit| limit + 1)
    }

    /// For pricing many requests of one model, since looking it up takes longer than the sums.
    pub fn entry(&self, model: &str) -> Option<&PriceEntry> {
        let known = self.table.get(without_date(model));
        known.or_else(|| self.table.get(&plain_id(model))).or_else(|| {
            let id = vendor_id(model);
            self.table
                .get(&id)
                .or_else(|| self.other_vendors.get(&id))
                .or_else(|| self.other_vendors.get(&without_snapshot(&id)))
        })
    }
}

impl PriceEntry {
    /// As if the request had been to this model.
    pub fn rates(&self, request: &Request) -> Option<Rates> {
        let or = |amount: Option<NonNegative>, default: f64| amount.map_or(default, |amount| amount.0);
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
        let usual_input = self.input?.0;
        let (mut input, mut output, mut cache_read) = (usual_input, self.output?.0, self.cache_read);
        let mut write_factor = factor;
        if let Some(tier) = self.tiers.iter().flatten().rfind(|tier| request.tokens.prompt() > tier.over) {
            (input, output, cache_read) = (tier.input.0, tier.output.0, tier.cache_read);
            // A cache write rises with the price of input.
            write_factor *= if usual_input > 0.0 { input / usual_input } else { 1.0 };
        }
        Some(Rates {
            input: input * factor,
            output: output * factor,
            cache_read: or(cache_read, input * 0.1) * factor,
            cache_write_5m: or(self.cache_write_5m, usual_input * 1.25) * write_factor,
            cache_write_1h: or(self.cache_write_1h, usual_input * 2.0) * write_factor,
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

/// `claude-sonnet-4-5-20250929` is `claude-sonnet-4-5`. An id that does not start as Anthropic's do stays as it is.
pub fn without_date(model: &str) -> &str {
    let is_date = |part: &str| part.len() == 8 && part.bytes().all(|byte| byte.is_ascii_digit());
    match model.rsplit_once('-') {
        Some((id, date)) if id.starts_with("claude-") && is_date(date) => id,
        _ => model,
    }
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

/// Another vendor's model without a host's prefix, a context size or a date: `moonshotai/Kimi-K2.6-20260420` is
/// `kimi-k2.6`. An ending such as `:free` stays, since it has another price.
fn vendor_id(model: &str) -> String {
    let model = model.to_ascii_lowercase();
    let name = model.rsplit('/').next().unwrap_or_default().split('[').next().unwrap_or_default();
    let has_digits =
        |part: &&str, count: usize| part.len() == count && part.bytes().all(|byte| byte.is_ascii_digit());
    let parts: Vec<&str> = name.split('-').collect();
    let undated = match &parts[..] {
        [rest @ .., date] if has_digits(date, 8) => rest,
        [rest @ .., year, month, day]
            if has_digits(year, 4) && has_digits(month, 2) && has_digits(day, 2) =>
        {
            rest
        }
        all => all,
    };
    // Some hosts allow no dot in a name, and write `k2p5` for `k2.5`.
    let mut id: Vec<char> = undated.join("-").chars().collect();
    for at in 1..id.len().saturating_sub(1) {
        if id[at] == 'p' && id[at - 1].is_ascii_digit() && id[at + 1].is_ascii_digit() {
            id[at] = '.';
        }
    }
    id.into_iter().collect()
}

/// A [`vendor_id`] without what a host adds for its region, the vendor or a route, and without the endings that pick a
/// snapshot of the same model: `us.moonshotai.kimi-k2-0905-preview` is `kimi-k2`.
fn without_snapshot(id: &str) -> String {
    const SAME_MODEL: [&str; 8] = ["preview", "latest", "exp", "instruct", "terminus", "maas", "fp8", "v1:0"];
    const ROUTES: [&str; 3] = ["exacto", "nitro", "floor"];

    let id = id.replace("deepseek.", "deepseek-").replace("deepseek-chat-v", "deepseek-v");
    let mut name = id.strip_prefix("zai-").unwrap_or(&id);
    while let Some((prefix, rest)) = name.split_once('.')
        && prefix.bytes().all(|byte| byte.is_ascii_alphabetic())
    {
        name = rest;
    }
    let name =
        name.rsplit_once(':').filter(|(_, route)| ROUTES.contains(route)).map_or(name, |(name, _)| name);
    let is_date = |part: &str| [2, 4].contains(&part.len()) && part.bytes().all(|byte| byte.is_ascii_digit());
    let mut parts: Vec<&str> = name.split('-').collect();
    while parts.last().is_some_and(|last| is_date(last) || SAME_MODEL.contains(last)) {
        parts.pop();
    }
    parts.join("-")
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
    fn a_snapshot_costs_what_its_model_does() {
        for (id, want) in [
            ("moonshotai.kimi-k2-0905-preview", "kimi-k2"),
            ("zai.glm-4.7", "glm-4.7"),
            ("zai-glm-4.7-maas", "glm-4.7"),
            ("glm-4.6:exacto", "glm-4.6"),
            ("us.deepseek.r1-v1:0", "deepseek-r1"),
            ("deepseek-chat-v3-0324", "deepseek-v3"),
            ("deepseek.v3.2", "deepseek-v3.2"),
            ("qwen3.5-plus-02-15", "qwen3.5-plus"),
            ("kimi-k2-turbo-preview", "kimi-k2-turbo"),
        ] {
            assert_eq!(without_snapshot(id), want);
        }
    }

    #[test]
    fn other_vendors_models_are_priced_however_a_host_spells_them() {
        let cost =
            |model: &str| prices("").unwrap().total([&request(model, [1_000_000, 0, 0, 1_000_000, 0])]).ok();
        for model in [
            "kimi-k2.5",
            "moonshotai/Kimi-K2.5-20260127",
            "accounts/fireworks/models/kimi-k2p5",
            "kimi-k2.5[1m]",
        ] {
            assert_eq!(cost(model), Some(1.2), "{model}");
        }
        assert_eq!(cost("qwen3.8-max-2026-06-08"), Some(4.0));
        assert_eq!([cost("kimi-k2.5:free"), cost("kimi-k2.55"), cost("kimi")], [None; 3]);
    }

    #[test]
    fn a_price_rises_in_steps_unless_the_user_gives_one() {
        let cost = |own: &str, size| {
            prices(own).unwrap().total([&request("qwen/qwen3-coder-plus", [size, 1000, 0, 0, 0])])
        };
        assert_eq!(
            [cost("", 32_000), cost("", 100_000), cost("", 300_000)],
            [Ok(0.037), Ok(0.189), Ok(1.86)]
        );
        assert_eq!(cost("qwen3-coder-plus = { input = 2 }", 300_000), Ok(0.605));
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
