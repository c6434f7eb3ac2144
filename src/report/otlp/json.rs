//! The part of OTLP/JSON that an export uses.

use serde::Serialize;

const STATUS_ERROR: u8 = 2;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RequestJson {
    resource_spans: [ResourceSpans; 1],
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ResourceSpans {
    resource: Resource,
    scope_spans: [ScopeSpans; 1],
}

#[derive(Serialize)]
struct Resource {
    attributes: AttributesJson,
}

#[derive(Serialize)]
struct ScopeSpans {
    scope: ScopeJson,
    spans: Vec<SpanJson>,
}

#[derive(Serialize)]
struct ScopeJson {
    name: &'static str,
    version: &'static str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SpanJson {
    pub trace_id: String,
    pub span_id: String,
    pub name: String,
    pub kind: u8,
    pub start_time_unix_nano: String,
    pub end_time_unix_nano: String,
    pub attributes: AttributesJson,
    pub events: Vec<EventJson>,
    pub status: SpanStatus,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent_span_id: Option<String>,
}

#[derive(Serialize)]
pub struct SpanStatus {
    #[serde(skip_serializing_if = "Option::is_none")]
    code: Option<u8>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct EventJson {
    pub time_unix_nano: String,
    pub name: &'static str,
    pub attributes: AttributesJson,
}

/// Unknown values are left out.
#[derive(Default, Serialize)]
pub struct AttributesJson(Vec<Attribute>);

#[derive(Serialize)]
struct Attribute {
    key: &'static str,
    value: AnyValue,
}

#[derive(Serialize)]
enum AnyValue {
    #[serde(rename = "stringValue")]
    Text(String),
    /// OTLP/JSON writes 64-bit numbers as strings.
    #[serde(rename = "intValue")]
    Integer(String),
    #[serde(rename = "doubleValue")]
    Double(f64),
}

impl RequestJson {
    pub fn new(resource: AttributesJson, spans: Vec<SpanJson>) -> Self {
        let scope = ScopeJson { name: "agentctl", version: env!("CARGO_PKG_VERSION") };
        let resource = Resource { attributes: resource };
        Self { resource_spans: [ResourceSpans { resource, scope_spans: [ScopeSpans { scope, spans }] }] }
    }
}

impl SpanStatus {
    pub fn new(has_failed: bool) -> Self {
        Self { code: has_failed.then_some(STATUS_ERROR) }
    }
}

impl AttributesJson {
    pub fn text(self, key: &'static str, value: impl ToString) -> Self {
        self.text_if_known(key, Some(value))
    }

    pub fn text_if_known(self, key: &'static str, value: Option<impl ToString>) -> Self {
        self.with(key, value.map(|text| AnyValue::Text(text.to_string())))
    }

    pub fn integer(self, key: &'static str, value: Option<u64>) -> Self {
        self.with(key, value.map(|number| AnyValue::Integer(number.to_string())))
    }

    pub fn double(self, key: &'static str, value: Option<f64>) -> Self {
        self.with(key, value.filter(|number| number.is_finite()).map(AnyValue::Double))
    }

    fn with(mut self, key: &'static str, value: Option<AnyValue>) -> Self {
        self.0.extend(value.map(|value| Attribute { key, value }));
        self
    }
}
