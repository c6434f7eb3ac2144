//! JSON fields for formats that others own: decoded only when asked, and never the reason that a
//! record fails. A field of an unexpected type reads as absent.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use serde::de::value::MapAccessDeserializer;
use serde::de::{Deserialize, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::jsonl::without_lone_surrogates;

/// Any JSON value, as written. Empty where the key is missing.
#[derive(Clone, Copy, Default)]
pub struct Raw<'a>(&'a str);

impl<'de: 'a, 'a> Deserialize<'de> for Raw<'a> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        <&RawValue>::deserialize(input).map(|raw| Self(raw.get()))
    }
}

impl<'a> Raw<'a> {
    pub fn json(self) -> &'a str {
        self.0
    }

    pub fn is_present(self) -> bool {
        !matches!(self.0, "" | "null")
    }

    pub fn is_true(self) -> bool {
        self.0 == "true"
    }

    pub fn is(self, text: &str) -> bool {
        self.text().is_some_and(|own| own == text)
    }

    pub fn text(self) -> Option<Cow<'a, str>> {
        let inner = self.0.strip_prefix('"')?.strip_suffix('"')?;
        if inner.contains('\\') { self.parse().map(Cow::Owned) } else { Some(Cow::Borrowed(inner)) }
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
        serde_json::from_str(self.0).or_else(|_| serde_json::from_str(&without_lone_surrogates(self.0))).ok()
    }

    /// Reads a narrow struct out of an object.
    pub fn object<T: Deserialize<'a> + Default>(self) -> T {
        serde_json::from_str::<Object<T>>(self.0).map(|object| object.0).unwrap_or_default()
    }

    pub fn items(self) -> Vec<Raw<'a>> {
        serde_json::from_str(self.0).unwrap_or_default()
    }
}

/// A narrow struct read in the same pass as its parent; the default where the value is no object.
#[derive(Default)]
pub struct Object<T>(T);

impl<T> std::ops::Deref for Object<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<'de, T: Deserialize<'de> + Default> Deserialize<'de> for Object<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let shape =
            input.deserialize_any(ShapeVisitor::<T, IgnoredAny> { keep_text: false, types: PhantomData })?;
        Ok(Self(if let Shape::Object(object) = shape { object } else { T::default() }))
    }
}

/// A field that is a string or a list of objects.
#[derive(Default)]
pub struct TextOrList<T> {
    pub text: Option<String>,
    pub list: Vec<Object<T>>,
}

impl<'de, T: Deserialize<'de> + Default> Deserialize<'de> for TextOrList<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Ok(
            match input
                .deserialize_any(ShapeVisitor::<IgnoredAny, _> { keep_text: true, types: PhantomData })?
            {
                Shape::Text(text) => Self { text: Some(text), list: Vec::new() },
                Shape::List(list) => Self { text: None, list },
                Shape::Object(_) | Shape::Other => Self::default(),
            },
        )
    }
}

enum Shape<O, I> {
    Object(O),
    List(Vec<I>),
    Text(String),
    Other,
}

struct ShapeVisitor<O, I> {
    keep_text: bool,
    types: PhantomData<(O, I)>,
}

macro_rules! ignore_scalars {
    ($($visit:ident($($kind:ty)?)),*) => {$(
        fn $visit<E>(self $(, _: $kind)?) -> Result<Self::Value, E> {
            Ok(Shape::Other)
        }
    )*};
}

impl<'de, O: Deserialize<'de>, I: Deserialize<'de>> Visitor<'de> for ShapeVisitor<O, I> {
    type Value = Shape<O, I>;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("any JSON value")
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
        O::deserialize(MapAccessDeserializer::new(map)).map(Shape::Object)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose()).collect::<Result<_, _>>().map(Shape::List)
    }

    fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
        Ok(if self.keep_text { Shape::Text(text.into()) } else { Shape::Other })
    }

    ignore_scalars!(visit_unit(), visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64));
}
