//! Paths and settings. This file reads `config.toml`. Unknown keys are refused, since they are typos.

pub mod budget;
pub mod client;
pub mod families;
pub mod invalid_settings;
pub mod keep;
pub mod places;
pub mod prices;
pub mod profiles;
pub mod project;
pub mod rule_limits;
pub mod servers;
pub mod settings;
pub mod switched;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize};

use crate::sys::clock::Millis;
use crate::sys::fault::fault;
use crate::sys::redact::Redactor;
use crate::sys::{files, redact};
use places::Places;
use prices::Prices;
use project::FolderAccess;
use rule_limits::RuleLimits;

/// Everything besides history that affects a command's result.
#[derive(Clone, Copy)]
pub struct Env<'a> {
    pub places: &'a Places,
    pub config: &'a Config,
    pub prices: &'a Prices,
    pub now: Millis,
    /// Uses after this time are ignored. Only `--now` sets one: with the real clock, a use that is dated
    /// in the future comes from a machine whose clock runs fast, and still counts.
    pub horizon: Millis,
    pub reach: FolderAccess,
    /// The names and values of agentctl's own environment variables that may steer Claude Code.
    pub variables: &'a [(String, String)],
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub version: FormatVersion,
    /// This machine's name in the ledger.
    pub origin: Option<String>,
    pub redact: Vec<String>,
    /// Further Claude folders whose transcripts are read.
    pub other_claude_dirs: Vec<PathBuf>,
    pub prices: BTreeMap<String, PriceEntry>,
    pub prune: PruneLimits,
    /// Whether the hook has a report written after each turn.
    pub auto_report: bool,
    pub rules: RuleLimits,
    pub budget: budget::Budget,
    #[serde(skip)]
    pub redactor: Redactor,
}

/// The evidence that `prune` needs before it says `remove`.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PruneLimits {
    pub min_days: u32,
    pub min_sessions: u32,
    /// An agent used within this many days is `active`.
    pub active_days: u32,
    /// An agent used within this many days is at least on `hold`.
    pub hold_days: u32,
}

impl Default for PruneLimits {
    fn default() -> Self {
        Self { min_days: 14, min_sessions: 10, active_days: 7, hold_days: 30 }
    }
}

/// USD per million tokens. A key that is left out keeps the shipped value.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct PriceEntry {
    pub input: Option<NonNegative>,
    pub output: Option<NonNegative>,
    pub cache_read: Option<NonNegative>,
    pub cache_write_5m: Option<NonNegative>,
    pub cache_write_1h: Option<NonNegative>,
    /// Multiplies a request made in fast mode.
    pub fast: Option<NonNegative>,
    /// A request with more prompt tokens than this is multiplied by `long_prompt_factor`.
    pub long_prompt_tokens: Option<u64>,
    pub long_prompt_factor: Option<NonNegative>,
    /// For a model whose prices rise in steps with the size of the prompt, the smallest size first.
    pub tiers: Option<Vec<PriceTier>>,
}

/// The prices of a request with more prompt tokens than `over`.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct PriceTier {
    pub over: u64,
    pub input: NonNegative,
    pub output: NonNegative,
    pub cache_read: Option<NonNegative>,
}

/// A number that is finite and not negative.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct NonNegative(pub f64);

impl<'de> Deserialize<'de> for NonNegative {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        match f64::deserialize(input) {
            Ok(number) if (0.0..1e12).contains(&number) => Ok(Self(number)),
            _ => Err(serde::de::Error::custom("expected a number that is 0 or more")),
        }
    }
}

/// The `version` key of a TOML file of ours. Only 1 exists.
#[derive(Clone, Copy, Debug, Default)]
pub struct FormatVersion;

impl Serialize for FormatVersion {
    fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_u32(1)
    }
}

impl<'de> Deserialize<'de> for FormatVersion {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        match u32::deserialize(input)? {
            1 => Ok(Self),
            _ => Err(serde::de::Error::custom(
                "this agentctl reads version 1; a newer file needs a newer agentctl",
            )),
        }
    }
}

impl Env<'_> {
    /// The folders whose transcripts are read.
    pub fn transcript_roots(&self) -> Vec<std::path::PathBuf> {
        profiles::transcript_folders(self.places, self.config)
    }
}

impl Config {
    /// Replaces a config that cannot be read. The user's redaction patterns are unknown, so it hides all free
    /// text.
    pub fn unreadable() -> Self {
        Self { redactor: Redactor::withholding_free_text(), ..Self::default() }
    }

    pub fn load(path: &Path) -> Result<Self> {
        let mut config: Self = read_toml(path)?.unwrap_or_default();
        config.redactor = Redactor::new(&config.redact).map_err(|error| {
            fault(format!("{}: `redact`: {error}", path.display()), "correct the pattern or remove it")
        })?;
        Ok(config)
    }
}

/// A TOML file's text, without the line endings and end mark that a TOML parser refuses.
pub fn toml_text(path: &Path) -> Result<Option<String>> {
    files::check_regular(path)?;
    Ok(files::read_text(path)?
        .map(|text| text.trim_end_matches('\u{1a}').replace("\r\n", "\n").replace('\r', "\n")))
}

/// Reads a TOML file that people edit. An error quotes the line at fault.
pub fn read_toml<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let Some(text) = toml_text(path)? else { return Ok(None) };
    toml::from_str(&text).map(Some).map_err(|error| {
        let line = error
            .span()
            .and_then(|span| text.get(..span.start))
            .map_or(0, |before| before.matches('\n').count());
        let source = text.lines().nth(line).unwrap_or_default().trim();
        let quoted = redact::current().mask_text(source);
        let cause = format!("{}:{}: `{quoted}`: {}", path.display(), line + 1, error.message().trim());
        // Text pasted from a web page has spaces that look right and are not.
        let step = match source.chars().find(|c| c.is_whitespace() && !c.is_ascii()) {
            Some(space) => format!("correct that line, which has U+{:04X} for a space", u32::from(space)),
            None => "correct that line".into(),
        };
        fault(cause, format!("{step}; nothing was changed"))
    })
}
