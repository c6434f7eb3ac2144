//! Splits JSON into the fields that a narrow struct names, without looking inside strings.
//!
//! Nearly all of a transcript is strings that nobody reads. serde_json checks each of their escapes,
//! while finding a string's end only has to stop at quotes: with serde_json skipping them, a first sync takes 20 to
//! 27% longer. Quotes and brackets must balance, so a torn record fails here too. serde_json decodes whatever is then used.

const BLOCK: usize = 64;

/// A value that reads itself from the JSON at hand. `None` means that the JSON is malformed.
pub trait Fill<'a>: Default {
    fn fill(&mut self, json: &mut Splitter<'a>) -> Option<()>;
}

impl<'a, T: Fill<'a>> Fill<'a> for Vec<T> {
    fn fill(&mut self, json: &mut Splitter<'a>) -> Option<()> {
        self.clear();
        json.sequence(b'[', b']', |json| {
            self.push(T::default());
            self.last_mut()?.fill(json)
        })
    }
}

pub struct Splitter<'a> {
    text: &'a str,
    at: usize,
}

impl<'a> Splitter<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, at: 0 }
    }

    /// The next byte that is no white space.
    #[inline]
    pub fn peek(&mut self) -> Option<u8> {
        loop {
            let byte = *self.text.as_bytes().get(self.at)?;
            if !byte.is_ascii_whitespace() {
                return Some(byte);
            }
            self.at += 1;
        }
    }

    /// Skips the next value, and returns it as written.
    #[inline]
    pub fn value(&mut self) -> Option<&'a str> {
        let first = self.peek()?;
        let start = self.at;
        let bytes = self.text.as_bytes();
        self.at = match first {
            b'"' => string_end(bytes, start)?,
            b'{' | b'[' => brackets_end(bytes, start)?,
            b'-' | b'0'..=b'9' | b't' | b'f' | b'n' => {
                let is_part = |byte: &&u8| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'-' | b'.');
                start + bytes[start..].iter().take_while(is_part).count()
            }
            _ => return None,
        };
        self.text.get(start..self.at)
    }

    /// Has `field` read the value of each key. A value that is no object is skipped.
    #[inline]
    pub fn object(&mut self, mut field: impl FnMut(&'a str, &mut Self) -> Option<()>) -> Option<()> {
        self.sequence(b'{', b'}', |json| {
            json.take(b'"')?;
            let start = json.at;
            json.at = string_end(json.text.as_bytes(), start - 1)?;
            let key = json.text.get(start..json.at - 1)?;
            json.take(b':')?;
            field(key, json)
        })
    }

    #[inline]
    fn sequence(&mut self, open: u8, close: u8, mut item: impl FnMut(&mut Self) -> Option<()>) -> Option<()> {
        if self.take(open).is_none() {
            return self.value().map(drop);
        }
        if self.take(close).is_some() {
            return Some(());
        }
        loop {
            item(self)?;
            if self.take(b',').is_none() {
                return self.take(close);
            }
        }
    }

    #[inline]
    fn take(&mut self, byte: u8) -> Option<()> {
        // Transcripts have no white space, so look for the byte before looking for that.
        let is_next = self.text.as_bytes().get(self.at) == Some(&byte);
        (is_next || self.peek()? == byte).then(|| self.at += 1)
    }
}

/// Where the string that opens at `start` ends.
#[inline(always)]
pub fn string_end(bytes: &[u8], start: usize) -> Option<usize> {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    let mut at = start + 1;
    // Most strings are short, and end sooner than a call to `memchr` gets going.
    while at < start + 48
        && let Some(word) = bytes[at..].first_chunk::<8>()
    {
        // Quotes become zero bytes, and subtracting one sets the top bit of the first of those.
        let word = u64::from_le_bytes(*word) ^ (ONES * u64::from(b'"'));
        let quotes = word.wrapping_sub(ONES) & !word & (ONES << 7);
        if quotes != 0 {
            at += quotes.trailing_zeros() as usize / 8;
            if bytes[at - 1] != b'\\' {
                return Some(at + 1);
            }
            break;
        }
        at += 8;
    }
    long_string_end(bytes, at)
}

#[inline(never)]
fn long_string_end(bytes: &[u8], mut at: usize) -> Option<usize> {
    loop {
        at += memchr::memchr(b'"', &bytes[at..])?;
        let backslashes = bytes[..at].iter().rev().take_while(|byte| **byte == b'\\').count();
        at += 1;
        if backslashes % 2 == 0 {
            return Some(at);
        }
        // Escaped quotes often come in clusters, as in code, so whole blocks of them are skipped at once.
        while bytes[at - 2..].first_chunk().is_some_and(|block| !may_end_string(block)) {
            at += BLOCK;
        }
    }
}

/// The block comes with the two bytes before it. Written without branches, so that it is vectorised.
#[inline]
fn may_end_string(block: &[u8; BLOCK + 2]) -> bool {
    let mut found = false;
    for at in 0..BLOCK {
        found |= (block[at + 2] == b'"') & ((block[at + 1] != b'\\') | (block[at] == b'\\'));
    }
    found
}

/// Where the object or list that opens at `start` ends.
fn brackets_end(bytes: &[u8], start: usize) -> Option<usize> {
    let mut at = start;
    let mut depth = 0_usize;
    loop {
        match *bytes.get(at)? {
            b'"' => at = string_end(bytes, at)? - 1,
            b'{' | b'[' => depth += 1,
            b'}' | b']' if depth == 1 => return Some(at + 1),
            b'}' | b']' => depth -= 1,
            // Outside a string these mean that something was lost.
            b'\\' | 0 => return None,
            _ => {}
        }
        at += 1;
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;
    use crate::sys::raw::Raw;

    fn any_json() -> impl Strategy<Value = Value> {
        let text = "[a\"\\\\\n{}\\[\\],:é😀 ]{0,40}";
        let leaf = prop_oneof![
            Just(Value::Null),
            any::<i32>().prop_map(Value::from),
            Just(json!(-1.5e-9)),
            text.prop_map(Value::from)
        ];
        leaf.prop_recursive(3, 12, 4, |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
                prop::collection::vec(("[a-c]", inner), 0..4).prop_map(|fields| fields.into_iter().collect()),
            ]
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), cases: 128, failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_long_string_ends_where_it_should(text in "([a-z]{0,70}(\"{1,3}|\\\\{1,3}|\\\\\")){0,12}") {
            let string = Value::from(text).to_string();
            let line = format!("{string},{:100}\"next\"", "");
            prop_assert_eq!(string_end(line.as_bytes(), 0), Some(string.len()));
        }

        #[test]
        fn it_splits_as_serde_json_does_and_fails_on_every_tear(one in any_json(), two in any_json()) {
            let whole = json!({"one": one, "two": two});
            for text in [whole.to_string(), format!("{whole:#}")] {
                let fields: Vec<_> = Raw::new(&text).fields().into_iter().map(|(key, raw)| (key, raw.parse())).collect();
                prop_assert_eq!(fields, [("one", Some(one.clone())), ("two", Some(two.clone()))]);
                for (cut, _) in text.char_indices() {
                    prop_assert_eq!(Splitter::new(&text[..cut]).object(|_, json| json.value().map(drop)), None);
                }
            }
        }
    }
}
