//! JSON in formats that others own: values stay as written, and are decoded only when asked. A field of
//! an unexpected type reads as absent, and is never the reason that a record fails.

use std::borrow::Cow;

use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::split::{Fill, Splitter};

/// Declares a struct of the fields that are read from an object, each with its key. A field is a
/// `Raw` unless it names another type.
macro_rules! json_fields {
    ($(#[$about:meta])* $vis:vis struct $name:ident { $($field:ident $(: $kind:ty)? = $key:literal),+ $(,)? }) => {
        $(#[$about])*
        #[derive(Default)]
        $vis struct $name<'a> {
            $(pub $field: $crate::sys::raw::json_fields!(@type 'a $($kind)?)),+
        }

        impl<'a> $crate::sys::split::Fill<'a> for $name<'a> {
            fn fill(&mut self, json: &mut $crate::sys::split::Splitter<'a>) -> Option<()> {
                json.object(|key, json| match key {
                    $($key => $crate::sys::split::Fill::fill(&mut self.$field, json),)+
                    _ => json.value().map(drop),
                })
            }
        }
    };
    (@type $life:lifetime) => { $crate::sys::raw::Raw<$life> };
    (@type $life:lifetime $kind:ty) => { $kind };
}
pub(crate) use json_fields;

/// Rewrites half of a surrogate pair, which JavaScript writes and serde refuses, as U+FFFD.
pub fn without_lone_surrogates(json: &str) -> Cow<'_, str> {
    let unit = |at: usize| u16::from_str_radix(json.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok();
    let mut repaired = Cow::Borrowed(json);
    let mut at = 0;
    while let Some(found) = json.as_bytes().get(at..).and_then(|rest| memchr::memchr(b'\\', rest)) {
        at += found;
        at += match (unit(at), unit(at + 6)) {
            (Some(0xd800..=0xdbff), Some(0xdc00..=0xdfff)) => 12,
            (Some(0xd800..=0xdfff), _) => {
                repaired.to_mut().replace_range(at..at + 6, "\\ufffd");
                6
            }
            _ => 2,
        };
    }
    repaired
}

/// Any JSON value, as written. Empty where the key is missing.
#[derive(Clone, Copy, Default)]
pub struct Raw<'a>(&'a str);

impl<'de: 'a, 'a> Deserialize<'de> for Raw<'a> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        <&RawValue>::deserialize(input).map(|raw| Self(raw.get()))
    }
}

impl<'a> Fill<'a> for Raw<'a> {
    fn fill(&mut self, json: &mut Splitter<'a>) -> Option<()> {
        self.0 = json.value()?;
        Some(())
    }
}

impl<'a> Raw<'a> {
    pub fn new(json: &'a str) -> Self {
        Self(json)
    }

    pub fn json(self) -> &'a str {
        self.0
    }

    pub fn is_present(self) -> bool {
        !matches!(self.0, "" | "null")
    }

    pub fn is_true(self) -> bool {
        self.0 == "true"
    }

    /// For words that need no escapes.
    pub fn is(self, word: &str) -> bool {
        self.escaped_text() == Some(word)
    }

    /// A string's content, with its escapes as they are.
    pub fn escaped_text(self) -> Option<&'a str> {
        self.0.strip_prefix('"')?.strip_suffix('"')
    }

    pub fn text(self) -> Option<Cow<'a, str>> {
        let inner = self.escaped_text()?;
        if memchr::memchr(b'\\', inner.as_bytes()).is_some() {
            self.parse().map(Cow::Owned)
        } else {
            Some(Cow::Borrowed(inner))
        }
    }

    /// The text, unless it is empty.
    pub fn string(self) -> Option<String> {
        self.text().filter(|text| !text.is_empty()).map(Cow::into_owned)
    }

    /// A count, held low enough that no sum of them overflows.
    pub fn count(self) -> Option<u64> {
        let whole = self.0.parse().ok().or_else(|| self.0.parse::<f64>().ok().map(|number| number as u64));
        whole.map(|count: u64| count.min(1 << 44))
    }

    pub fn parse<T: serde::de::DeserializeOwned>(self) -> Option<T> {
        if self.0.is_empty() {
            return None;
        }
        serde_json::from_str(self.0).or_else(|_| serde_json::from_str(&without_lone_surrogates(self.0))).ok()
    }

    /// Reads a narrow struct out of an object, or a list out of a list.
    pub fn split<T: Fill<'a>>(self) -> T {
        let mut value = T::default();
        if value.fill(&mut Splitter::new(self.0)).is_some() { value } else { T::default() }
    }

    pub fn items(self) -> Vec<Raw<'a>> {
        self.split()
    }

    /// An object's keys and values.
    pub fn fields(self) -> Vec<(&'a str, Raw<'a>)> {
        let mut fields = Vec::new();
        Splitter::new(self.0).object(|key, json| {
            fields.push((key, Self(json.value()?)));
            Some(())
        });
        fields
    }
}
