//! What one run's cost is made of, and what its tokens would cost on another model.

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use crate::config::prices::Prices;
use crate::history::requests::PricedRequest;
use crate::model::invocation::Invocation;
use crate::model::{Request, Tokens};

/// USD by kind of token.
#[derive(Clone, Copy, Debug, Default)]
pub struct Split {
    pub input: f64,
    pub output: f64,
    pub cache_read: f64,
    pub cache_write: f64,
    /// Web searches and advisors.
    pub other: f64,
}

/// A priced run, with the tokens behind its cost.
#[derive(Clone)]
pub struct RunCost {
    pub usd: f64,
    tokens: RunTokens,
}

/// A run's tokens, summed over the requests that any model would price at the same rates.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct RunTokens {
    sums: Vec<(Tariff, Tokens)>,
    /// Web searches and advisors.
    other_usd: f64,
}

/// All that a request's rates depend on.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Tariff {
    model: SmolStr,
    fast: bool,
    us_only: bool,
    /// The smallest prompt that has the same rates.
    size: u64,
}

impl RunTokens {
    pub fn new(requests: &[&PricedRequest], prices: &Prices) -> Self {
        let mut all = Self::default();
        for priced in requests {
            let Request { model, fast, us_only, tokens, .. } = &priced.request;
            let size = prices.smallest_prompt_priced_like(tokens.prompt());
            let tariff = Tariff { model: model.clone(), fast: *fast, us_only: *us_only, size };
            match all.sums.iter_mut().find(|(known, _)| *known == tariff) {
                Some((_, sum)) => *sum = [*sum, *tokens].into_iter().sum(),
                None => all.sums.push((tariff, *tokens)),
            }
            if let (Some(rates), Ok(usd)) = (priced.rates, &priced.usd) {
                all.other_usd += usd - rates.cost(*tokens);
            }
        }
        all
    }
}

impl Tariff {
    fn sample(&self) -> Request {
        let tokens = Tokens { input: self.size, ..Tokens::default() };
        Request {
            model: self.model.clone(),
            fast: self.fast,
            us_only: self.us_only,
            tokens,
            ..Request::default()
        }
    }
}

impl RunCost {
    /// For a run that is known only from a ledger, `tokens` is empty.
    pub fn new(run: &Invocation, mut tokens: RunTokens) -> Option<Self> {
        let usd = run.cost_usd?;
        if tokens.sums.is_empty() {
            // Some prices depend on a request's size, so a whole run must not pass for one request.
            let size = tokens_of(run).prompt() / run.tool_calls.unwrap_or(0).saturating_add(1);
            let model = run.model.as_deref().unwrap_or_default().into();
            tokens.sums.push((Tariff { model, fast: false, us_only: false, size }, tokens_of(run)));
        }
        Some(Self { usd, tokens })
    }

    /// The parts add up to the run's cost.
    pub fn split(&self, prices: &Prices) -> Split {
        let mut split = Split { other: self.tokens.other_usd, ..Split::default() };
        for (tariff, tokens) in &self.tokens.sums {
            let Some(rates) = prices.rates(&tariff.sample()) else { continue };
            let Tokens { input, output, cache_read, cache_write, cache_write_1h } = *tokens;
            split.input += input as f64 * rates.input;
            split.output += output as f64 * rates.output;
            split.cache_read += cache_read as f64 * rates.cache_read;
            split.cache_write += rates.cost(Tokens { cache_write, cache_write_1h, ..Tokens::default() });
        }
        let sum = split.input + split.output + split.cache_read + split.cache_write + split.other;
        if sum <= 0.0 {
            return Split { other: self.usd, ..Split::default() };
        }
        let mut scaled = Split::default();
        scaled.add(split, self.usd / sum);
        scaled
    }

    /// `None` if `model` has no price.
    pub fn on(&self, model: &str, prices: &Prices) -> Option<f64> {
        let entry = prices.entry(model)?;
        let mut sum = self.tokens.other_usd;
        for (tariff, tokens) in &self.tokens.sums {
            sum += entry.rates(&tariff.sample())?.cost(*tokens);
        }
        Some(sum)
    }
}

impl Split {
    pub fn add(&mut self, other: Self, factor: f64) {
        self.input += other.input * factor;
        self.output += other.output * factor;
        self.cache_read += other.cache_read * factor;
        self.cache_write += other.cache_write * factor;
        self.other += other.other * factor;
    }
}

pub fn tokens_of(run: &Invocation) -> Tokens {
    Tokens {
        input: run.input_tokens.unwrap_or(0),
        output: run.output_tokens.unwrap_or(0),
        cache_read: run.cache_read_tokens.unwrap_or(0),
        cache_write: run.cache_write_tokens.unwrap_or(0),
        cache_write_1h: 0,
    }
}
