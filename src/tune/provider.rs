//! Who serves a user's requests, and which model an alias such as `sonnet` means there.

use std::collections::HashMap;

use smol_str::{SmolStr, format_smolstr};

use super::settings::{FolderSettings, SetKey};
use crate::config::families::Family;
use crate::config::prices::{Prices, plain_id, without_date};
use crate::model::Cloud;
use crate::sys::clock::Millis;

const ANTHROPICS_ADDRESS: &str = "https://api.anthropic.com";
/// On Bedrock, Vertex and Foundry, the alias lags behind Anthropic's own.
const SONNET_IN_A_CLOUD: &str = "claude-sonnet-4-5";
/// A variable that starts so chooses a provider, such as `CLAUDE_CODE_USE_BEDROCK`. One that we have not heard
/// of is taken to do so too.
const CHOOSES_PROVIDER: &str = "CLAUDE_CODE_USE_";
/// The endings of such variables that are about something else.
const NOT_PROVIDERS: [&str; 2] = ["POWERSHELL_TOOL", "NATIVE_FILE_SEARCH"];

/// Two requests have the same provider if today's settings and their models' ids both say so.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Endpoint {
    /// The variable that sends requests elsewhere than to Anthropic, with its value.
    chosen_by: Option<(String, String)>,
    id_style: IdStyle,
}

/// How a provider spells its models' ids.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum IdStyle {
    /// `claude-sonnet-4-5-20250929`
    Anthropic,
    /// `us.anthropic.claude-sonnet-4-5-20250929-v1:0`, or an ARN.
    Bedrock,
    /// `claude-sonnet-4-5@20250929`
    Vertex,
    /// `anthropic/claude-sonnet-4.5`, or another vendor's model.
    Gateway,
}

/// A model's id with the mark of the cloud that served it. A cloud may answer with Anthropic's own spelling, and show
/// only in the ids of its messages. All that `tune` works out about providers starts from an id like this.
pub fn as_served(model: &str, cloud: Option<Cloud>) -> SmolStr {
    match cloud.filter(|_| IdStyle::new(model) == IdStyle::Anthropic) {
        Some(Cloud::Bedrock) => format_smolstr!("anthropic.{model}"),
        Some(Cloud::Vertex) => format_smolstr!("{model}@latest"),
        None => model.into(),
    }
}

impl Endpoint {
    pub fn new(model: &str, settings: &FolderSettings) -> Self {
        // A cloud can have an address of its own, and is still that cloud.
        let chosen_by = settings.variables().find(|set| chooses_a_cloud(set));
        let chosen_by = chosen_by.or_else(|| settings.variables().find(|set| gives_another_address(set)));
        Self {
            chosen_by: chosen_by.and_then(|set| Some((set.variable_name()?.into(), set.value.clone()))),
            id_style: IdStyle::new(model),
        }
    }

    pub fn is_anthropic(&self) -> bool {
        self.chosen_by.is_none() && self.id_style == IdStyle::Anthropic
    }

    fn is_a_cloud(&self) -> bool {
        matches!(self.id_style, IdStyle::Bedrock | IdStyle::Vertex)
            || self.chosen_by.as_ref().is_some_and(|(name, _)| name.starts_with(CHOOSES_PROVIDER))
    }

    pub fn in_words(&self) -> String {
        match (&self.chosen_by, self.id_style) {
            (_, IdStyle::Bedrock) => "Bedrock".into(),
            (_, IdStyle::Vertex) => "Vertex".into(),
            (Some((name, _)), _) => format!("the provider that `{name}` chooses"),
            (None, IdStyle::Gateway) => "a gateway".into(),
            (None, IdStyle::Anthropic) => "Anthropic".into(),
        }
    }
}

fn chooses_a_cloud(set: &SetKey) -> bool {
    let is_off = ["", "0", "false", "no", "off"].contains(&set.value.trim().to_ascii_lowercase().as_str());
    let ending = set.variable_name().and_then(|name| name.strip_prefix(CHOOSES_PROVIDER));
    !is_off && ending.is_some_and(|ending| !NOT_PROVIDERS.contains(&ending))
}

fn gives_another_address(set: &SetKey) -> bool {
    let is_address = |name: &str| name.starts_with("ANTHROPIC") && name.ends_with("BASE_URL");
    let address = set.value.trim().trim_end_matches('/');
    set.variable_name().is_some_and(is_address) && !["", ANTHROPICS_ADDRESS].contains(&address)
}

impl IdStyle {
    fn new(model: &str) -> Self {
        let id = model.trim_end_matches("[1m]");
        let undated = without_date(id);
        if undated.starts_with("claude-") && undated == plain_id(id) {
            Self::Anthropic
        } else if id.starts_with("arn:") || id.contains("anthropic.claude-") {
            Self::Bedrock
        } else if id.starts_with("claude-") && id.contains('@') {
            Self::Vertex
        } else {
            Self::Gateway
        }
    }
}

/// For each provider and alias, the model that last answered a run that had asked for the alias.
#[derive(Default)]
pub struct Aliases(HashMap<(Endpoint, String), (Millis, String)>);

impl Aliases {
    /// Notes that a run asked for `family` by its name, and that `served` of that family answered.
    pub fn note(&mut self, family: &Family, served: &str, ts: Millis, settings: &FolderSettings) {
        // What one project's variable makes of the alias says nothing about other projects.
        if configured_model(family, settings).is_some() {
            return;
        }
        let key = (Endpoint::new(served, settings), family.name.clone());
        if self.0.get(&key).is_none_or(|(latest, _)| *latest < ts) {
            self.0.insert(key, (ts, plain_id(served)));
        }
    }

    /// The model that `family`'s name means for a session with these settings, whose runs `served` answers.
    /// Only a model with a price is given, so a model that we do not know is priced as the usual one.
    pub fn meaning(
        &self,
        family: &Family,
        served: &str,
        settings: &FolderSettings,
        prices: &Prices,
    ) -> String {
        let provider = Endpoint::new(served, settings);
        let in_a_cloud = (provider.is_a_cloud() && family.name == "sonnet").then_some(SONNET_IN_A_CLOUD);
        let seen = self.0.get(&(provider, family.name.clone())).map(|(_, model)| model.as_str());
        let mut candidates = [configured_model(family, settings), seen, in_a_cloud].into_iter().flatten();
        plain_id(candidates.find(|model| prices.knows(model)).unwrap_or(&family.newest))
    }
}

fn configured_model<'a>(family: &Family, settings: &'a FolderSettings) -> Option<&'a str> {
    let key = format!("env.ANTHROPIC_DEFAULT_{}_MODEL", family.name.to_ascii_uppercase());
    settings.get(&key).map(|set| set.value.as_str())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_anthropics_own_spelling_passes_for_anthropic() {
        for (model, style) in [
            ("claude-opus-5-6", IdStyle::Anthropic),
            ("claude-3-7-sonnet-20250219", IdStyle::Anthropic),
            ("claude-sonnet-4-6[1m]", IdStyle::Anthropic),
            ("eu.anthropic.claude-opus-4-5-20251101-v1:0", IdStyle::Bedrock),
            ("arn:aws:bedrock:eu-west-1:1:application-inference-profile/x", IdStyle::Bedrock),
            ("claude-opus-4-5@20251101", IdStyle::Vertex),
            ("claude-opus-4.6", IdStyle::Gateway),
            ("claude-opus-4-6-thinking", IdStyle::Gateway),
            ("team/claude-opus-4-6", IdStyle::Gateway),
            ("kimi-k2", IdStyle::Gateway),
        ] {
            assert!(IdStyle::new(model) == style, "{model}");
        }
    }
}
