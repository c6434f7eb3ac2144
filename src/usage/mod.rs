//! [`UsageIndex`]: for each definition, its uses, its other traces, and the sessions that listed it.
//!
//! A command builds one. Each part is read from history when it is first asked for, and only once.

pub mod drift;
pub mod listed;
pub mod sessions;
pub mod uses;

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeSet;
use std::collections::HashSet;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::rc::Rc;

use anyhow::Result;

use crate::config::Env;
use crate::config::project::Located;
use crate::history::store::{Filter, Store};
use crate::history::sync::masking::PATTERNS_DROPPED_AT;
use crate::history::tally::RunStats;
use crate::inventory::owners::Owners;
use crate::inventory::{Caller, Definition, Inventory, Resolved, Resolver};
use crate::model::invocation::{Invocation, LineSource};
use crate::model::listing::server_of;
use crate::model::traces::{LastSeen, Trace, Traces};
use crate::model::uses::{How, Use};
use crate::model::{Id, Kind};
use crate::sys::clock::Millis;
use sessions::ListedSessions;
use uses::Uses;

pub struct UsageIndex<'a> {
    pub store: &'a Store,
    pub inventory: &'a Inventory,
    pub env: Env<'a>,
    traces: &'a Traces,
    resolver: RefCell<Resolver<'a>>,
    owners: OnceCell<Owners<'a>>,
    sessions: OnceCell<ListedSessions>,
    uses: OnceCell<Uses<'a>>,
}

impl<'a> UsageIndex<'a> {
    pub fn new(store: &'a Store, traces: &'a Traces, inventory: &'a Inventory, env: Env<'a>) -> Result<Self> {
        let resolver = RefCell::new(Resolver::new(
            inventory,
            env,
            store.first_seen()?,
            store.remembered(PATTERNS_DROPPED_AT)?,
        ));
        let (owners, sessions, uses) = Default::default();
        Ok(Self { store, inventory, env, traces, resolver, owners, sessions, uses })
    }

    pub fn sessions(&self) -> Result<&ListedSessions> {
        read_once(&self.sessions, || ListedSessions::read(self))
    }

    pub fn uses(&self) -> Result<&Uses<'a>> {
        read_once(&self.uses, || Uses::read(self))
    }

    pub fn owners(&self) -> &Owners<'a> {
        self.owners.get_or_init(|| Owners::new(self.inventory, self.env.places, self.env.reach))
    }

    /// The CLAUDE.md files and rules of subfolders that sessions were given.
    pub fn nested_instructions(&self) -> BTreeSet<PathBuf> {
        let paths = self.traces.0.keys().filter_map(|(trace, _)| {
            if let Trace::Instructions { path } = trace { Some(path) } else { None }
        });
        paths.map(|path| self.env.places.expand(path)).collect()
    }

    /// The earliest time at which it is known to have existed.
    pub fn known_since(&self, definition: &Definition) -> Millis {
        self.resolver.borrow().known_since(definition)
    }

    /// The name of every definition that a review has ever seen.
    pub fn names_ever_defined(&self) -> HashSet<String> {
        self.resolver.borrow().names_ever_defined()
    }

    /// The definitions that a run counts for, as of the time `at`.
    pub fn definitions_of(&self, run: &RunStats<'_>, at: Millis) -> Vec<&'a Definition> {
        self.resolver.borrow_mut().resolve(Kind::Agent, run.agent, caller(run), at).definitions.to_vec()
    }

    /// Visits runs in time order. It allocates nothing for a run, of which there can be a million.
    pub fn each_run(
        &self,
        time: RangeInclusive<Millis>,
        mut visit: impl FnMut(&RunStats<'_>, Resolved<'a, '_>),
    ) -> Result<()> {
        let mut resolver = self.resolver.borrow_mut();
        self.store
            .each_run(time, |run| visit(run, resolver.resolve(Kind::Agent, run.agent, caller(run), run.ts)))
    }

    /// The same for those who need only each run's time and the name that it was called by.
    pub fn each_call(
        &self,
        time: RangeInclusive<Millis>,
        mut visit: impl FnMut(Millis, &str, Resolved<'a, '_>),
    ) -> Result<()> {
        let mut resolver = self.resolver.borrow_mut();
        self.store.each_call(time, |ts, agent, caller| {
            visit(ts, agent, resolver.resolve(Kind::Agent, agent, caller, ts))
        })
    }

    /// Visits the uses of skills, commands and servers, including refusals, each with the item's name.
    pub fn each_use(
        &self,
        time: RangeInclusive<Millis>,
        mut visit: impl FnMut(&Use, Id, Resolved<'a, '_>),
    ) -> Result<()> {
        let servers = &self.sessions()?.listings.servers;
        let mut resolver = self.resolver.borrow_mut();
        self.store.each_use(time, |line| {
            let mut name = line.name.as_str();
            if let Some(tool) = &line.tool {
                // More servers may be known now than when it was recorded, or fewer.
                name = server_of(tool, [name, servers.of_tool(tool)]);
            }
            let caller = Caller {
                is_anywhere: line.source == LineSource::Import,
                ..Caller::in_session(&line.cwd, &line.project)
            };
            let project = resolver.resolve(line.kind, name, caller, line.ts).project.cloned();
            // A file can be read from anywhere, whether or not it loads there.
            let reader = Caller { is_anywhere: caller.is_anywhere || line.how == How::Read, ..caller };
            let mut definitions = resolver.resolve(line.kind, name, reader, line.ts).definitions.to_vec();
            if let Some(plugin) = &line.plugin
                && definitions.is_empty()
            {
                definitions.extend(self.inventory.named(&Id::new(Kind::Plugin, plugin)));
            }
            visit(
                &line,
                Id::new(line.kind, name),
                Resolved { definitions: &definitions, project: project.as_ref() },
            );
            Ok(())
        })
    }

    /// The runs that count for a definition.
    pub fn runs_of(&self, definition: &Definition, since: Millis) -> Result<Vec<Invocation>> {
        let time = since..=self.env.now;
        let is_among = |all: &[&Definition]| all.iter().any(|meant| meant.key == definition.key);
        let mut names: Vec<String> = Vec::new();
        self.each_call(time.clone(), |_, agent, resolved| {
            if is_among(resolved.definitions) && !names.iter().any(|name| name == agent) {
                names.push(agent.into());
            }
        })?;
        if names.is_empty() {
            return Ok(Vec::new());
        }
        let mut runs = self.store.invocations(&Filter { agents: &names, ..Filter::during(time) })?;
        runs.retain(|run| is_among(&self.definitions_of(&run.into(), run.ts)));
        Ok(runs)
    }

    /// Visits the uses that the ledgers miss.
    pub fn each_unrecorded_use(&self, mut visit: impl FnMut(Millis, Resolved<'a, '_>)) {
        let mut resolver = self.resolver.borrow_mut();
        for ((trace, cwd), LastSeen { ts, .. }) in &self.traces.0 {
            if let Trace::Use(id) = trace {
                visit(*ts, resolver.resolve(id.kind, &id.name, Caller::in_session(cwd, &None), *ts));
            }
        }
    }

    fn locate(&self, cwd: &Option<String>, project: &Option<String>) -> Option<Rc<Located>> {
        self.resolver.borrow_mut().locate(Caller::in_session(cwd, project))
    }
}

fn caller<'a>(run: &RunStats<'a>) -> Caller<'a> {
    Caller { cwd: run.cwd, project: run.project, is_anywhere: run.is_imported }
}

fn read_once<T>(cell: &OnceCell<T>, read: impl FnOnce() -> Result<T>) -> Result<&T> {
    if let Some(value) = cell.get() {
        return Ok(value);
    }
    let value = read()?;
    Ok(cell.get_or_init(|| value))
}
