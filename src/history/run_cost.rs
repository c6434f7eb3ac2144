//! What one run's cost is made of, and what its tokens would cost on another model.

use std::borrow::Cow;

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

/// A priced run, with the requests behind its cost.
pub struct RunCost<'a> {
    pub usd: f64,
    requests: Vec<Cow<'a, Request>>,
    /// How many times each request counts. More than once where an average request stands for all.
    weight: f64,
}

impl<'a> RunCost<'a> {
    /// A run that is known only from a ledger has no `requests`.
    pub fn new(run: &Invocation, requests: &[&'a PricedRequest]) -> Option<Self> {
        let usd = run.cost_usd?;
        let tokens = tokens_of(run);
        if !requests.is_empty() {
            return Some(Self {
                usd,
                requests: requests.iter().map(|priced| Cow::Borrowed(&priced.request)).collect(),
                weight: 1.0,
            });
        }
        // Some prices depend on a request's size, so a whole run must not pass for one request.
        let count = run.tool_calls.unwrap_or(0).saturating_add(1);
        let average = Request {
            model: run.model.as_deref().unwrap_or_default().into(),
            tokens: <[u64; 5]>::from(tokens).map(|sum| sum / count).into(),
            ..Request::default()
        };
        Some(Self { usd, requests: vec![Cow::Owned(average)], weight: count as f64 })
    }

    /// The parts add up to the run's cost.
    pub fn split(&self, prices: &Prices) -> Split {
        let mut split = Split::default();
        for request in &self.requests {
            let Some(rates) = prices.rates(request) else { continue };
            let Tokens { input, output, cache_read, cache_write, cache_write_1h } = request.tokens;
            split.input += input as f64 * rates.input;
            split.output += output as f64 * rates.output;
            split.cache_read += cache_read as f64 * rates.cache_read;
            split.cache_write += rates.cost(Tokens { cache_write, cache_write_1h, ..Tokens::default() });
            split.other +=
                prices.cost_at(Some(&rates), request).map_or(0.0, |whole| whole - rates.cost(request.tokens));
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
        let mut sum = 0.0;
        for request in &self.requests {
            sum += prices.cost_at(entry.rates(request).as_ref(), request).ok()?;
        }
        Some(sum * self.weight)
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
