//! Whether an edit is known to do what its proposal says.
//!
//! An edit is made only if each of these is known to hold: the client has the setting, nothing else has a say
//! in its subject, the provider supports it, and the work fits. Each that is not known gives an obstacle, which
//! is a sentence that says what to check.

use std::collections::BTreeSet;

use super::models::THRIFTY_FAMILY;
use super::observed::{Observed, Route, Shown, Traffic};
use super::provider::Endpoint;
use super::replay::{COMPACT_WINDOW, COMPACTS_AT, COMPACTS_BELOW_WINDOW, LEAST_GROWTH};
use super::settings::{FolderSettings, SUBAGENT_MODEL, Subject, TunedSetting};
use crate::config::client::{self, Client};
use crate::config::families::{SMALLER_WINDOW, context_window, short_model};
use crate::config::prices::plain_id;
use crate::inventory::Definition;
use crate::output::units;
use crate::sys::text::some_of;

pub struct Obstacles<'o, 'a, 'e> {
    pub observed: &'o Observed<'a, 'e>,
    pub client: Client,
    /// The names of the agents that have been a session's own, at any time.
    pub session_agents: BTreeSet<String>,
}

impl Obstacles<'_, '_, '_> {
    /// For `model: sonnet` in an agent's file.
    pub fn to_model_in_file(&self, file: &Definition) -> Vec<String> {
        let no_runs = Traffic::default();
        let traffic = self.observed.files.get(&file.key).map_or(&no_runs, |runs| &runs.traffic);
        let mut all = Vec::new();
        if self.client.is_before(client::FILE_BEATS_SUBAGENT_MODEL)
            && let Some(set) =
                self.folders(&traffic.routes).find_map(|folder| folder.in_effect(SUBAGENT_MODEL))
        {
            all.push(format!(
                "In Claude Code {}, {} overrides an agent's file: upgrade, or take it out.",
                self.client.version(),
                set.in_words()
            ));
        }
        all.extend(self.other_says(Subject::Model, &traffic.routes));
        all.extend(self.provider_without_the_model(&traffic.routes));
        all.extend(self.runs_too_large(traffic));
        if self.is_a_sessions_own(file) {
            all.push(
                "It also serves as a session's own agent, and that whole session would take this model: check \
                 that you want that."
                    .into(),
            );
        }
        all
    }

    /// For `CLAUDE_CODE_SUBAGENT_MODEL`, which moves every agent that names no model, in every project.
    pub fn to_model_variable(&self) -> Vec<String> {
        let routes = self.observed.all_routes();
        let mut all = Vec::new();
        if self.client.is_before(client::FILE_BEATS_SUBAGENT_MODEL) {
            all.push(format!(
                "In Claude Code {}, CLAUDE_CODE_SUBAGENT_MODEL also overrides an agent's own model: upgrade to {} or \
                 later.",
                self.client.version(),
                client::FILE_BEATS_SUBAGENT_MODEL
            ));
        }
        all.extend(self.other_says(Subject::Model, &routes));
        all.extend(self.provider_without_the_model(&routes));
        all.extend(self.runs_too_large(&self.observed.followers));
        all
    }

    /// For a cache lifetime of an hour, or else of five minutes, in the requests of `traffic`.
    pub fn to_cache_lifetime(&self, is_an_hour: bool, traffic: &Traffic) -> Vec<String> {
        let mut all = Vec::new();
        if self.client.is_before(client::KNOWS_CACHE_LIFETIMES) {
            all.push(format!(
                "Claude Code {} does not have this setting: upgrade to {} or later.",
                self.client.version(),
                client::KNOWS_CACHE_LIFETIMES
            ));
        }
        all.extend(self.other_says(Subject::Cache, &self.observed.all_routes()));
        // A provider may have a lifetime for some of its models only.
        let works = |route: &Route, other: &Route, shown: Shown| {
            let has_lifetime = if is_an_hour { shown.cache_of_an_hour } else { shown.cache_of_five_minutes };
            has_lifetime && plain_id(&other.model) == plain_id(&route.model)
        };
        if let Some((route, provider)) = self.first_unproven(&traffic.routes, works) {
            let lifetime = if is_an_hour { "an hour" } else { "five minutes" };
            all.push(not_shown(
                &provider,
                &format!("a cache of {lifetime} for {}", short_model(&route.model)),
            ));
        }
        all
    }

    pub fn to_compaction(&self) -> Vec<String> {
        let routes = self.observed.all_routes();
        let mut all = self.other_says(Subject::Compaction, &routes);
        if let Some((_, provider)) = self.first_unproven(&routes, |_, _, shown| shown.compaction) {
            all.push(not_shown(&provider, "a compaction"));
        }
        // With less room, Claude Code compacts again at once, and gives up after the third time.
        let start_up = self.observed.largest_start_up;
        if start_up.saturating_add(LEAST_GROWTH) > COMPACTS_AT {
            all.push(format!(
                "A conversation started at {} tokens, which leaves a window of {} too little room to work in: \
                 make the start-up smaller.",
                units::count(Some(start_up)),
                units::count(Some(COMPACT_WINDOW))
            ));
        }
        all
    }

    /// For a shorter list of tools. It needs no particular client or provider, since each tool that stays is
    /// one that the agent has had all along.
    pub fn to_tools(&self, file: &Definition, kept: &[String], has_unrecorded_uses: bool) -> Vec<String> {
        let mut all = Vec::new();
        if self.is_a_sessions_own(file) {
            all.push(
                "It also serves as a session's own agent, whose tool calls are in no run: check which tools it \
                 needs there."
                    .into(),
            );
        } else if has_unrecorded_uses {
            all.push(
                "It has been used where its tool calls were not recorded: check which tools it needs there."
                    .into(),
            );
        }
        if let Some(tool) = kept.iter().find(|tool| is_of_server_named_by_uuid(tool)) {
            all.push(format!(
                "The server of {tool} is named by a UUID, which may be another in a later session: check that it \
                 has a lasting name."
            ));
        }
        all
    }

    /// For a proposal whose saving lies in folders where a stronger place sets the same key.
    pub fn overrides_of(&self, setting: TunedSetting) -> Vec<String> {
        let routes = self.observed.all_routes();
        let places: BTreeSet<String> = self
            .folders(&routes)
            .filter_map(|folder| Some(folder.override_of(setting)?.in_words()))
            .collect();
        if places.is_empty() {
            return Vec::new();
        }
        vec![format!(
            "Your settings are overridden by {}: change it there, or take it out.",
            some_of(places, 3)
        )]
    }

    fn folders<'s>(&'s self, routes: &BTreeSet<Route>) -> impl Iterator<Item = &'s FolderSettings> {
        let ids: BTreeSet<_> = routes.iter().map(|route| route.folder).collect();
        ids.into_iter().map(|id| self.observed.adviser.folders.get(id))
    }

    /// The other keys on a subject, and the files that might hold one, in any folder of these routes.
    fn other_says(&self, subject: Subject, routes: &BTreeSet<Route>) -> Vec<String> {
        let mut keys = BTreeSet::new();
        let mut unreadable = BTreeSet::new();
        for folder in self.folders(routes) {
            keys.extend(folder.others_with_a_say(subject).map(|set| set.in_words()));
            unreadable.extend(&folder.unreadable);
        }
        let subject = subject.in_words();
        let mut all = Vec::new();
        if !keys.is_empty() {
            let keys = some_of(keys, 4);
            all.push(format!("{keys} may also have a say in {subject}: check how that goes with this."));
        }
        if !unreadable.is_empty() {
            let files = some_of(unreadable, 4);
            all.push(format!(
                "{files} cannot be read as settings, and may have a say in {subject}: correct that."
            ));
        }
        all
    }

    /// The first route to another provider than Anthropic where history has nothing that `works`. That is
    /// asked of the route, with each route to the same provider and what has been seen on it.
    fn first_unproven<'r>(
        &self,
        routes: &'r BTreeSet<Route>,
        works: impl Fn(&Route, &Route, Shown) -> bool,
    ) -> Option<(&'r Route, Endpoint)> {
        let provider_of =
            |route: &Route| Endpoint::new(&route.model, self.observed.adviser.folders.get(route.folder));
        let history: Vec<(Endpoint, &Route, Shown)> =
            self.observed.shown.iter().map(|(route, shown)| (provider_of(route), route, *shown)).collect();
        for route in routes {
            let provider = provider_of(route);
            let mut there = history.iter().filter(|(other, ..)| *other == provider);
            if !provider.is_anthropic() && !there.any(|(_, other, shown)| works(route, other, *shown)) {
                return Some((route, provider));
            }
        }
        None
    }

    /// The model that `sonnet` would get on this route.
    fn thrifty_model(&self, route: &Route) -> String {
        self.observed.adviser.meaning(THRIFTY_FAMILY, &route.model, route.folder)
    }

    fn provider_without_the_model(&self, routes: &BTreeSet<Route>) -> Option<String> {
        let works = |route: &Route, other: &Route, _| plain_id(&other.model) == self.thrifty_model(route);
        let (route, provider) = self.first_unproven(routes, works)?;
        let model = short_model(&self.thrifty_model(route));
        Some(not_shown(&provider, &format!("{model}, which is what `{THRIFTY_FAMILY}` asks for")))
    }

    /// A run that reaches the point of compaction loses detail, and does not cost what was worked out.
    fn runs_too_large(&self, traffic: &Traffic) -> Option<String> {
        let windows = traffic.routes.iter().map(|route| self.window_to_count_on(&self.thrifty_model(route)));
        let room = windows.min()? - COMPACTS_BELOW_WINDOW;
        (traffic.largest_request > room).then(|| {
            format!(
                "A run that would move reached {} tokens, and the window of your `{THRIFTY_FAMILY}` is known to \
                 hold only {}: check that such tasks fit.",
                units::count(Some(traffic.largest_request)),
                units::count(Some(room))
            )
        })
    }

    /// An older client may mean an older model by the alias than the one that we expect, unless that has run.
    fn window_to_count_on(&self, model: &str) -> u64 {
        let has_run = self.observed.shown.keys().any(|route| plain_id(&route.model) == model);
        if self.client.is_before(client::KNOWS_NEWEST_MODELS) && !has_run {
            SMALLER_WINDOW
        } else {
            context_window(model)
        }
    }

    /// Under `--agent` or the `agent` setting, an agent's file governs the whole session.
    fn is_a_sessions_own(&self, file: &Definition) -> bool {
        let by_setting = self.observed.adviser.folders.all().iter().filter_map(|folder| folder.get("agent"));
        let mut names = self.session_agents.iter().chain(by_setting.map(|set| &set.value));
        names.any(|name| name.eq_ignore_ascii_case(file.name()))
    }
}

fn not_shown(provider: &Endpoint, what: &str) -> String {
    format!(
        "Requests go to {}, and your history there does not show {what}: check that this provider supports it.",
        provider.in_words()
    )
}

/// The desktop app names a connector so, as in `mcp__0b9f3c1e-5a77-4d2b-9c10-7e4f8a6d2c55__search`.
fn is_of_server_named_by_uuid(tool: &str) -> bool {
    let Some(rest) = tool.strip_prefix("mcp__") else { return false };
    let server = rest.split("__").next().unwrap_or_default();
    let groups: Vec<&str> = server.split(['-', '_']).collect();
    groups.windows(5).any(|five| {
        five.iter().map(|group| group.len()).eq([8, 4, 4, 4, 12])
            && five.concat().bytes().all(|byte| byte.is_ascii_hexdigit())
    })
}
