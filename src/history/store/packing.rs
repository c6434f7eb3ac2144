//! How a transcript's requests are stored: packed with postcard, since every bill reads them all.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use smol_str::SmolStr;

use crate::model::{Cloud, Request, Tokens};
use crate::sys::clock::Millis;

/// The requests that one read of a transcript found. Decoding is apart from reading, so that another thread
/// can do it.
pub struct Encoded(pub Vec<u8>);

/// The bits of [`PackedRequest::flags`].
const IS_COUNTED: u8 = 1;
const IS_SILENT: u8 = 2;
const ON_BEDROCK: u8 = 4;
const ON_VERTEX: u8 = 8;

/// A row is a list of the names of its models and tools, and then a list of these. postcard names no field, so
/// this can never gain one. What is new goes in `whole`.
#[derive(Serialize, Deserialize)]
struct PackedRequest {
    #[serde(with = "postcard::fixint::le")]
    key: u64,
    /// Since the request before.
    pause: Millis,
    /// An index of the names, as each tool is.
    model: usize,
    tokens: Tokens,
    flags: u8,
    tools: SmallVec<[(u64, usize); 1]>,
    /// All of an unusual request, as JSON.
    whole: Option<String>,
}

pub fn pack<'a>(requests: impl IntoIterator<Item = (&'a u64, &'a Request)>) -> anyhow::Result<Vec<u8>> {
    let mut in_order: Vec<_> = requests.into_iter().collect();
    // Every reader wants them in this order.
    in_order.sort_by_key(|(_, request)| (request.ts, request.tokens.prompt()));
    let mut names: Vec<SmolStr> = Vec::new();
    let mut index_of = |name: &str| {
        names.iter().position(|known| known == name).unwrap_or_else(|| {
            names.push(name.into());
            names.len() - 1
        })
    };
    let mut requests = Vec::with_capacity(in_order.len());
    let mut before = 0;
    for (key, request) in in_order {
        let is_plain = !request.fast
            && !request.us_only
            && request.web_searches == 0
            && request.advisors.is_empty()
            && request.cache_miss.is_none();
        requests.push(PackedRequest {
            key: *key,
            pause: request.ts.wrapping_sub(before),
            model: index_of(&request.model),
            tokens: request.tokens,
            flags: if request.counted { IS_COUNTED } else { 0 }
                | if request.is_silent { IS_SILENT } else { 0 }
                | match request.cloud {
                    Some(Cloud::Bedrock) => ON_BEDROCK,
                    Some(Cloud::Vertex) => ON_VERTEX,
                    None => 0,
                },
            tools: request.tools.iter().map(|(call, tool)| (call, index_of(tool))).collect(),
            whole: (!is_plain).then(|| serde_json::to_string(request)).transpose()?,
        });
        before = request.ts;
    }
    Ok(postcard::to_stdvec(&(names, requests))?)
}

impl Encoded {
    /// Has `make` turn each request, with the key of its response, into what the caller needs. `None` if the row
    /// is damaged.
    pub fn decode<T>(&self, mut make: impl FnMut(u64, Request) -> T) -> Option<Vec<T>> {
        let bytes = &self.0;
        let mut input = postcard::Deserializer::from_bytes(bytes);
        let (names, count) = <(Vec<SmolStr>, usize)>::deserialize(&mut input).ok()?;
        let mut all = Vec::with_capacity(count.min(bytes.len()));
        let mut ts: Millis = 0;
        for _ in 0..count {
            let PackedRequest { key, pause, model, tokens, flags, tools, whole } =
                Deserialize::deserialize(&mut input).ok()?;
            ts = ts.wrapping_add(pause);
            let mut request = Request {
                ts,
                model: names.get(model)?.clone(),
                tokens,
                counted: flags & IS_COUNTED != 0,
                is_silent: flags & IS_SILENT != 0,
                cloud: match flags & (ON_BEDROCK | ON_VERTEX) {
                    ON_BEDROCK => Some(Cloud::Bedrock),
                    ON_VERTEX => Some(Cloud::Vertex),
                    _ => None,
                },
                ..Request::default()
            };
            for (call, tool) in tools {
                request.tools.insert(call, names.get(tool)?.clone());
            }
            if let Some(json) = whole {
                request = serde_json::from_str(&json).ok()?;
            }
            all.push(make(key, request));
        }
        Some(all)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample() -> Vec<(u64, Request)> {
        let plain = Request {
            ts: 1000,
            model: "m".into(),
            tokens: [1, 2, 300, 4, 0].into(),
            counted: true,
            tools: [(9, "Read".into())].into_iter().collect(),
            ..Request::default()
        };
        vec![(7, plain.clone()), (u64::MAX, Request { ts: 1001, fast: true, web_searches: 2, ..plain })]
    }

    #[test]
    fn requests_come_back_whole_and_in_order_and_a_cut_is_noticed() {
        let requests = sample();
        let bytes = pack(requests.iter().rev().map(|(key, request)| (key, request))).unwrap();
        for cut in 0..bytes.len() {
            assert!(Encoded(bytes[..cut].into()).decode(|_, _| ()).is_none());
        }
        assert_eq!(Encoded(bytes).decode(|key, request| (key, request)), Some(requests));
    }

    #[test]
    fn the_stored_form_stays_readable() {
        let packed =
            b"\x02\x01m\x04Read\x01\x07\0\0\0\0\0\0\0\xd0\x0f\0\x01\x02\xac\x02\x04\0\x01\x01\x09\x01\0";
        assert_eq!(Encoded(packed.into()).decode(|key, request| (key, request)).unwrap(), sample()[..1]);
    }
}
