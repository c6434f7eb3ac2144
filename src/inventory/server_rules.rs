//! The settings that keep a server from starting, other than a denial by name.

use std::collections::{HashMap, HashSet};

use crate::config::servers::Launch;
use crate::config::settings::Settings;
use crate::config::settings::Switch;

#[derive(Default)]
pub(super) struct ServerRules {
    denied: HashMap<Launch, Switch>,
    /// The line of `allowedMcpServers`. Without one, every server is allowed.
    allow_list: Option<Switch>,
    allowed_names: HashSet<String>,
    allowed: Vec<Launch>,
}

impl ServerRules {
    pub fn new(settings: &Settings) -> Self {
        let mut rules = Self::default();
        let key = "deniedMcpServers";
        for (list, file) in settings.all(&[key]) {
            for launch in list.as_array().into_iter().flatten().filter_map(Launch::in_rule) {
                rules.denied.entry(launch).or_insert_with(|| Switch::at(file, key));
            }
        }
        let key = "allowedMcpServers";
        for (list, file) in settings.limited_by("allowManagedMcpServersOnly").all(&[key]) {
            let Some(list) = list.as_array() else { continue };
            rules.allow_list.get_or_insert_with(|| Switch::at(file, key));
            for rule in list {
                rules.allowed_names.extend(rule["serverName"].as_str().map(Into::into));
                rules.allowed.extend(Launch::in_rule(rule));
            }
        }
        rules
    }

    pub fn switch_for(&self, name: &str, launch: Launch) -> Option<&Switch> {
        self.denied.get(&launch).or(self.allow_list.as_ref().filter(|_| !self.allows(name, launch)))
    }

    fn allows(&self, name: &str, launch: Launch) -> bool {
        let has_commands = self.allowed.iter().any(|rule| matches!(rule, Launch::Command(_)));
        let has_addresses = self.allowed.iter().any(|rule| matches!(rule, Launch::Address(_)));
        match launch {
            // Once the list has a command, a name alone lets no command start.
            Launch::Command(_) if has_commands => self.allowed.contains(&launch),
            // An address in a rule can be a pattern, which cannot be compared with a hash. In doubt the
            // server is on.
            Launch::Address(_) if has_addresses => true,
            _ => self.allowed_names.contains(name),
        }
    }
}
