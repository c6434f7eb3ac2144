//! What every command shares: the global flags, and the way to settings, history and the catalog.

use std::cell::{OnceCell, RefCell};
use std::path::{Path, PathBuf};

use anyhow::Result;
use tempfile::TempDir;

use super::{Exit, console, environment};
use crate::change::Change;
use crate::config::places::Places;
use crate::config::prices::Prices;
use crate::config::project::{FolderAccess, normalize};
use crate::config::{Config, Env, profiles};
use crate::demo;
use crate::history::store::{LockWait, Store};
use crate::history::sync;
use crate::history::sync::{EventsByFile, Synced, search};
use crate::history::traces;
use crate::install::{Target, lasting};
use crate::inventory::Inventory;
use crate::model::traces::{Trace, Traces};
use crate::output::View;
use crate::sys::clock::Millis;
use crate::sys::fault::fault;
use crate::sys::{program, redact, shell};
use crate::usage::UsageIndex;

#[derive(Default, clap::Args)]
#[command(next_display_order = 100)]
pub struct Globals {
    /// Claude Code's folder [default: $CLAUDE_CONFIG_DIR, or ~/.claude]
    #[arg(long, global = true, value_name = "DIR")]
    claude_dir: Option<PathBuf>,
    /// Where history is kept [default: $AGENTCTL_DATA_DIR, or agentctl in the Claude folder]
    #[arg(long, global = true, value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// Set the clock (RFC 3339) [default: $AGENTCTL_NOW, or now]
    #[arg(long, global = true, value_name = "TIME", value_parser = environment::parse_time)]
    now: Option<Millis>,
    /// Use a bundled sample instead of your data
    #[arg(long, global = true)]
    pub demo: bool,
    /// Answer from stored history, without reading transcripts
    #[arg(long, global = true)]
    no_sync: bool,
}

pub struct Context {
    pub places: Places,
    pub now: Millis,
    horizon: Millis,
    pub cwd: PathBuf,
    pub no_sync: bool,
    pub is_demo: bool,
    demo_folder: RefCell<Option<TempDir>>,
    settings: OnceCell<(Config, Prices)>,
}

pub struct Loaded<'a> {
    pub store: Store,
    traces: Traces,
    pub inventory: Inventory,
    pub env: Env<'a>,
}

impl Loaded<'_> {
    pub fn index(&self) -> Result<UsageIndex<'_>> {
        UsageIndex::new(&self.store, &self.traces, &self.inventory, self.env)
    }
}

impl Globals {
    pub fn places(&self) -> Result<Places> {
        let defaults = Places::under(&environment::home()?);
        let absolute =
            |path: PathBuf| std::path::absolute(defaults.expand(path)).map(|path| normalize(&path));
        let claude = self
            .claude_dir
            .clone()
            .or_else(environment::claude_folder)
            .map_or(Ok(defaults.claude.clone()), absolute)?;
        let data = self
            .data_dir
            .clone()
            .or_else(environment::data_folder)
            .map_or(Ok(Places::usual_data(&claude)), absolute)?;
        let plugins = environment::plugins_folder().map_or(Ok(claude.join("plugins")), absolute)?;
        // It lies beside a Claude folder of the usual name, unless $CLAUDE_CONFIG_DIR chose that folder.
        let is_beside = claude.ends_with(".claude") && environment::claude_folder().is_none();
        let client_state =
            if is_beside { claude.with_file_name(".claude.json") } else { claude.join(".claude.json") };
        let client_state =
            Some(claude.join(".config.json")).filter(|file| file.exists()).unwrap_or(client_state);
        let mut flags = String::new();
        for (flag, given, folder) in
            [("--claude-dir", &self.claude_dir, &claude), ("--data-dir", &self.data_dir, &data)]
        {
            if given.is_some() {
                flags += &format!(" {flag} {}", shell::quote(&folder.to_string_lossy()));
            }
        }
        let (managed, managed_preferences) =
            (environment::managed_folder(), environment::managed_preferences());
        Ok(Places { claude, data, plugins, client_state, managed, managed_preferences, flags, ..defaults })
    }
}

impl Context {
    pub fn new(globals: &Globals) -> Result<Self> {
        let set = globals.now.map_or_else(environment::set_clock, |now| Ok(Some(now)))?;
        let now = set.unwrap_or_else(environment::real_clock);
        let demo_folder =
            globals.demo.then(|| tempfile::Builder::new().prefix("agentctl-demo-").tempdir()).transpose()?;
        let (places, cwd) = match &demo_folder {
            Some(folder) => demo::write(folder.path(), now)?,
            None => (globals.places()?, std::env::current_dir().unwrap_or_default()),
        };
        let no_sync = globals.no_sync && !globals.demo;
        Ok(Self {
            places,
            now,
            horizon: set.unwrap_or(Millis::MAX),
            cwd,
            no_sync,
            is_demo: globals.demo,
            demo_folder: demo_folder.into(),
            settings: OnceCell::new(),
        })
    }

    /// For a command that has written a file into the demo's folder, for the user to open.
    pub fn keep_demo_folder(&self) {
        drop(self.demo_folder.take().map(TempDir::keep));
    }

    pub fn refuse_demo(&self, command: &str) -> Result<()> {
        if self.is_demo {
            Err(fault(format!("`{command}` does not work on the demo"), "run it without --demo"))
        } else {
            Ok(())
        }
    }

    pub fn env(&self, reach: FolderAccess) -> Result<Env<'_>> {
        if self.settings.get().is_none() {
            self.use_config(Config::load(&self.places.config())?)?;
        }
        let (config, prices) = self.settings.get().expect("just set");
        let variables = if self.is_demo { &[] } else { environment::client_variables() };
        Ok(Env {
            places: &self.places,
            config,
            prices,
            now: self.now,
            horizon: self.horizon,
            reach,
            variables,
        })
    }

    pub fn use_config(&self, config: Config) -> Result<()> {
        redact::set_current(&config.redactor);
        let prices = Prices::with_overrides(&config.prices)?;
        self.settings.get_or_init(|| (config, prices));
        Ok(())
    }

    pub fn change(&self, command: &'static str, is_dry_run: bool) -> Change<'_> {
        Change::new(&self.places, command, self.now, is_dry_run)
    }

    pub fn view(&self) -> View<'_> {
        let width = environment::terminal_width();
        View { places: &self.places, now: self.now, width: width.unwrap_or(80), is_terminal: width.is_some() }
    }

    /// History that is up to date, and free for others to write again.
    pub fn store(&self, env: Env<'_>) -> Result<Store> {
        Ok(self.store_with_events(env, None)?.0)
    }

    /// The same, with the events of the transcripts since `since` that it read whole.
    pub fn store_with_events(&self, env: Env<'_>, since: Option<Millis>) -> Result<(Store, EventsByFile)> {
        let mut events = EventsByFile::new();
        if self.has_no_folders() {
            return Ok((Store::in_memory()?, events));
        }
        let mut store = self.open_store(if self.no_sync { LockWait::None } else { LockWait::Unlimited })?;
        if store.is_refused(&self.places) {
            let folder = self.places.data.display();
            console::warning(&format!("{folder} is read-only; answering from what is stored"));
        }
        if store.is_read_only {
            return Ok((sync::readable(store, env)?, events));
        }
        if self.no_sync {
            console::report_sync(&sync::reconcile(&store, env)?);
        } else {
            events = self.sync(&store, env, since)?.events;
        }
        store.unlock();
        Ok((store, events))
    }

    /// History that has every transcript in it, whatever the flags say, or else an error.
    pub fn synced_store(&self, env: Env<'_>) -> Result<Store> {
        if self.has_no_folders() {
            return Store::in_memory();
        }
        let mut store = self.writable_store()?;
        self.sync(&store, env, None)?;
        store.unlock();
        Ok(store)
    }

    /// Opens history as it is, without a sync.
    pub fn open_store(&self, wait: LockWait) -> Result<Store> {
        let store = Store::open(&self.places, wait)?;
        if store.is_upgraded {
            // The hook and the daily job may run a copy of an older agentctl, which could no longer record
            // anything. If the copy cannot be replaced, `doctor` says so.
            drop(program::replace_if_older(&self.places.program_copy()));
        }
        Ok(store)
    }

    /// A mistyped folder, or a machine without Claude Code, should not gain a folder.
    pub fn has_no_folders(&self) -> bool {
        !self.places.claude.exists() && !self.places.data.exists()
    }

    /// History that is locked and can be changed.
    pub fn writable_store(&self) -> Result<Store> {
        let store = self.open_store(LockWait::Unlimited)?;
        if store.is_read_only {
            let cause = format!("the data folder {} is read-only", self.places.data.display());
            return Err(fault(cause, "make it writable, or choose another with --data-dir"));
        }
        Ok(store)
    }

    pub fn sync(&self, store: &Store, env: Env<'_>, events_since: Option<Millis>) -> Result<Synced> {
        let progress = console::Progress::new("Reading transcripts");
        let synced = sync::sync(store, env, events_since, &|done, total| progress.show(done, total));
        drop(progress);
        let synced = anyhow::Context::with_context(synced, || {
            format!("cannot update history in {}", self.places.data.display())
        })?;
        console::report_sync(&synced);
        Ok(synced)
    }

    /// History and the setup, which most commands need.
    pub fn load(&self) -> Result<Loaded<'_>> {
        let env = self.env(FolderAccess::Projects)?;
        self.load_with(self.store(env)?, env, None)
    }

    /// Adds the setup of the user, of the current project, of every project in history, and of `project`. Unless
    /// the command may not sync, the transcripts are then searched for the names in that setup.
    pub fn load_with<'a>(&self, store: Store, env: Env<'a>, project: Option<&Path>) -> Result<Loaded<'a>> {
        let mut stored = traces::read(&self.places)?;
        let mut inventory = self.inventory_with(&store, &stored.traces, project, env.reach)?;
        if !self.no_sync && !store.is_read_only {
            let items = inventory.sought_items(&self.places, env.reach);
            if search::search_transcripts(&store, items, stored.has_old_lines, env)? {
                stored = traces::read(&self.places)?;
            }
        }
        let mut traces = stored.traces;
        traces.add_all(store.unmoved_traces.clone());
        inventory.set_scale(crate::history::startup::token_scale(&store)?);
        for (path, flaw) in &inventory.passed_over {
            console::warning(&format!("{}: passed over: {}", self.view().path(path), flaw.message));
        }
        Ok(Loaded { store, traces, inventory, env })
    }

    /// Only the setup, for a command that needs it just to look up a name.
    pub fn inventory(&self, store: &Store) -> Result<Inventory> {
        self.inventory_with(store, &traces::read(&self.places)?.traces, None, FolderAccess::Projects)
    }

    fn inventory_with(
        &self,
        store: &Store,
        traces: &Traces,
        project: Option<&Path>,
        reach: FolderAccess,
    ) -> Result<Inventory> {
        let mut seen = store.working_folders()?;
        for (trace, cwd) in traces.0.keys() {
            if matches!(trace, Trace::Use(_)) {
                seen.extend(cwd.clone());
            }
        }
        let mut folders: Vec<PathBuf> = seen.iter().map(|folder| self.places.expand(folder)).collect();
        folders.push(self.cwd.clone());
        folders.extend(project.map(Path::to_path_buf));
        Ok(Inventory::load(&self.places, folders, reach))
    }

    /// The messages of a change name the usual files, and commands that would act on the real ones.
    pub fn note_change_to_demo(&self) {
        if self.is_demo {
            console::note(
                "That was the sample, which is new for each command. Your own files are as they\nwere, and there is nothing to undo.",
            );
        }
    }

    /// With no history at all, says where agentctl looked and what to do next.
    pub fn explain_emptiness(&self, store: &Store) -> Result<Exit> {
        if store.reaches_back_to()?.is_none() {
            self.say_where_transcripts_may_be()?;
            console::note(
                "  To record runs from now on: agentctl install\n  To see what this shows: agentctl --demo summary",
            );
        }
        Ok(Exit::Success)
    }

    pub fn say_where_transcripts_may_be(&self) -> Result<()> {
        console::note(&format!(
            "\nThere is no history yet: no transcripts were found in {}.\n  \
             If Claude Code keeps its files elsewhere, pass --claude-dir.",
            self.view().path(self.places.projects())
        ));
        for claude in profiles::unread(&self.places, self.env(FolderAccess::Projects)?.config) {
            let folder = self.view().path(claude);
            console::note(&format!(
                "  {folder} has transcripts; to read them, add it to `other_claude_dirs` in config.toml."
            ));
        }
        Ok(())
    }

    pub fn target(&self) -> Result<Target<'_>> {
        let (real, names) = environment::names_of_this_program()?;
        let (binary, copy_from) = match lasting::name_of(&real, names, &self.places) {
            Some(name) => (name, None),
            None => (self.places.program_copy(), Some(real)),
        };
        let named_data = environment::data_folder().map(|folder| self.resolve(&folder));
        Ok(Target {
            places: &self.places,
            binary,
            copy_from,
            data_without_flag: named_data.unwrap_or_else(|| Places::usual_data(&self.places.claude)),
            config_home: environment::config_home(self),
            data_home: environment::data_home(self),
            cwd: &self.cwd,
            reach: FolderAccess::Projects,
        })
    }

    /// A path for the user to open. The demo's `~` is not theirs.
    pub fn shown(&self, path: &Path) -> String {
        if self.is_demo { path.display().to_string() } else { self.view().path(path) }
    }

    /// A path that the user typed.
    pub fn resolve(&self, path: &Path) -> PathBuf {
        let path = if self.is_demo { path.into() } else { self.places.expand(path) };
        normalize(&std::path::absolute(&path).unwrap_or(path))
    }
}
