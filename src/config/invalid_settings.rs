//! The values for which Claude Code skips a whole settings file, hooks and deny rules included.
//!
//! Its schema has many more keys. These are the ones that people write by hand. Lists of allowed words grow
//! with each release, so only that of a switch is checked. The live test checks these against Claude Code.

use serde_json::Value;

const OVERRIDES: [&str; 4] = ["on", "name-only", "user-invocable-only", "off"];
/// A malformed hook of another event is just dropped. Hooks of these events can block a call, so a malformed
/// one invalidates the file.
const STRICT_EVENTS: [&str; 2] = ["PreToolUse", "PermissionRequest"];

#[derive(Clone, Copy)]
enum Shape {
    Object,
    List,
    Text,
    Flag,
    Number,
    Count,
    StatusLine,
}

const SHAPES: [(&[&str], Shape); 23] = [
    (&["permissions"], Shape::Object),
    (&["permissions", "deny"], Shape::List),
    (&["permissions", "allow"], Shape::List),
    (&["permissions", "ask"], Shape::List),
    (&["permissions", "additionalDirectories"], Shape::List),
    (&["permissions", "defaultMode"], Shape::Text),
    (&["permissions", "disableBypassPermissionsMode"], Shape::Text),
    (&["skillOverrides"], Shape::Object),
    (&["enabledPlugins"], Shape::Object),
    (&["enabledMcpjsonServers"], Shape::List),
    (&["enableAllProjectMcpServers"], Shape::Flag),
    (&["env"], Shape::Object),
    (&["model"], Shape::Text),
    (&["outputStyle"], Shape::Text),
    (&["cleanupPeriodDays"], Shape::Count),
    (&["statusLine"], Shape::StatusLine),
    (&["statusLine", "padding"], Shape::Number),
    (&["includeCoAuthoredBy"], Shape::Flag),
    (&["alwaysThinkingEnabled"], Shape::Flag),
    (&["disableAllHooks"], Shape::Flag),
    (&["attribution", "commit"], Shape::Text),
    (&["sandbox"], Shape::Object),
    (&["sandbox", "enabled"], Shape::Flag),
];

pub struct BadValue<'a> {
    pub keys: Vec<&'a str>,
    pub cause: String,
}

/// The first invalid value that we recognise.
pub fn invalid_value(settings: &Value) -> Option<BadValue<'_>> {
    for (keys, shape) in SHAPES {
        let value = keys.iter().try_fold(settings, |value, key| value.get(key));
        if value.is_some_and(|value| !shape.fits(value)) {
            return Some(BadValue::new(keys, shape.in_words()));
        }
    }
    for (name, value) in settings["skillOverrides"].as_object().into_iter().flatten() {
        if !value.as_str().is_some_and(|word| OVERRIDES.contains(&word)) {
            return Some(BadValue::new(
                &["skillOverrides", name],
                &format!("one of {}", OVERRIDES.join(", ")),
            ));
        }
    }
    for (name, value) in settings["enabledPlugins"].as_object().into_iter().flatten() {
        if !value.is_boolean() && !value.is_array() {
            return Some(BadValue::new(&["enabledPlugins", name], Shape::Flag.in_words()));
        }
    }
    for event in STRICT_EVENTS {
        let Some(groups) = settings["hooks"].get(event).filter(|groups| !groups.is_null()) else { continue };
        if !groups.as_array().is_some_and(|groups| groups.iter().all(is_hook_group)) {
            let wanted = "a list of groups with `hooks`, any `matcher` as text and any `timeout` as a number";
            return Some(BadValue::new(&["hooks", event], wanted));
        }
    }
    None
}

fn is_hook_group(group: &Value) -> bool {
    let has_good_timeout = |hook: &Value| hook.get("timeout").is_none_or(Value::is_number);
    group.get("matcher").is_none_or(Value::is_string)
        && group["hooks"].as_array().is_some_and(|hooks| hooks.iter().all(has_good_timeout))
}

impl<'a> BadValue<'a> {
    fn new(keys: &[&'a str], wanted: &str) -> Self {
        Self { keys: keys.into(), cause: format!("must be {wanted}, or Claude Code skips the file") }
    }
}

impl Shape {
    fn fits(self, value: &Value) -> bool {
        match self {
            Self::Object => value.is_object(),
            Self::List => value.is_array(),
            Self::Text => value.is_string(),
            Self::Flag => value.is_boolean(),
            Self::Number => value.is_number(),
            Self::Count => value.as_f64().is_some_and(|number| number >= 1.0 && number.fract() == 0.0),
            Self::StatusLine => {
                value["type"].is_string() && (value["type"] != "command" || value["command"].is_string())
            }
        }
    }

    fn in_words(self) -> &'static str {
        match self {
            Self::Object => "an object",
            Self::List => "a list",
            Self::Text => "text in quotes",
            Self::Flag => "true or false without quotes",
            Self::Number => "a number without quotes",
            Self::Count => "a whole number above 0, without quotes",
            Self::StatusLine => "an object with `type` and `command`",
        }
    }
}
