//! `agentctl hook`. It runs after every turn, so nothing in it may disturb Claude Code: exit code 2
//! from a Stop hook would make the model go on, and stdout is parsed.

use std::io::{BufRead, IsTerminal, Read, Write};
use std::path::PathBuf;

use anyhow::{Context as _, Result, ensure};
use clap::{Args as _, FromArgMatches};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::context::{Context, Globals};
use super::{console, detach, environment, observe};
use crate::budget::guard;
use crate::budget::json::Denial;
use crate::config::Config;
use crate::config::places::Places;
use crate::config::project::FolderAccess;
use crate::history::store::LockWait;
use crate::history::sync::hook;
use crate::history::traces;
use crate::install::doctor::HOOK_LAST_RUN;
use crate::install::hooks::{GUARD_EVENT, OBSERVE_EVENT, REMINDER_EVENT};
use crate::install::plugin;
use crate::model::traces::{Trace, Traces};
use crate::status::reminder;
use crate::sys::files::Access;
use crate::sys::raw::Raw;
use crate::sys::{clock, files, text};
use crate::{budget, cli};

const MAX_INPUT: u64 = 16 << 20;
const MAX_LOG: u64 = 64 << 10;

/// Record one session; Claude Code runs this after each turn
///
/// Reads a Stop or SessionEnd event on stdin. Always exits 0, and prints nothing but the answer to
/// /observe, the reminder or the budget guard's refusal. Faults go to hook.log in the data folder.
#[derive(clap::Args)]
pub struct Args {}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct HookEvent<'a> {
    session_id: Raw<'a>,
    transcript_path: Raw<'a>,
    cwd: Raw<'a>,
    hook_event_name: Raw<'a>,
    command_name: Raw<'a>,
    tool_name: Raw<'a>,
    agent_id: Raw<'a>,
    agent_type: Raw<'a>,
}

/// Decided before clap sees the arguments, because clap exits 2 on a bad one.
pub fn is_requested(name: &str) -> bool {
    let arguments: Vec<_> = std::env::args_os().collect();
    let is_command =
        |word: &std::ffi::OsString| word == "help" || super::command_names().any(|name| word == name);
    let is_value = |flag: &std::ffi::OsString| flag == "--claude-dir" || flag == "--data-dir";
    let command = arguments.windows(2).find(|pair| !is_value(&pair[0]) && is_command(&pair[1]));
    command.is_some_and(|pair| pair[1] == name)
        && !arguments.iter().any(|word| word == "--help" || word == "-h")
}

/// The program with one subcommand. Building them all would take longer than the guard's own work.
pub fn alone(subcommand: clap::Command) -> clap::Command {
    Globals::augment_args(clap::Command::new("agentctl")).subcommand(subcommand)
}

pub fn run_without_fail() {
    let definition = || alone(clap::Command::new("hook"));
    let parsed = definition().try_get_matches().and_then(|matches| Globals::from_arg_matches(&matches));
    // The folder flags say where to log even the fault of another flag.
    let despite_errors = |_| {
        let matches = definition().ignore_errors(true).try_get_matches();
        matches.and_then(|matches| Globals::from_arg_matches(&matches)).unwrap_or_default().places()
    };
    let places = parsed.as_ref().map_or_else(despite_errors, Globals::places);
    let Ok(places) = places else { return };
    let for_panics = places.clone();
    std::panic::set_hook(Box::new(move |panic| log(&for_panics, &panic.to_string())));
    drop(std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
        // Read first in any case, so that Claude Code never writes into a closed pipe.
        let done = read_input().and_then(|input| {
            let usage = |error: clap::Error| {
                anyhow::anyhow!("{}", error.to_string().lines().next().unwrap_or_default())
            };
            handle(&input, &parsed.map_err(usage)?)
        });
        done.unwrap_or_else(|error| log(&places, &format!("{error:#}")));
    })));
}

fn read_input() -> Result<Option<String>> {
    if std::io::stdin().is_terminal() {
        console::note(
            "Claude Code runs `agentctl hook`, with an event on stdin. `agentctl install` sets that up.",
        );
        return Ok(None);
    }
    read_event().map(Some)
}

/// Counts the open braces of JSON that arrives in pieces.
#[derive(Default)]
struct Nesting {
    depth: usize,
    is_in_string: bool,
    is_escaped: bool,
}

impl Nesting {
    fn read(&mut self, bytes: &[u8]) {
        for byte in bytes {
            match byte {
                _ if self.is_escaped => self.is_escaped = false,
                b'\\' => self.is_escaped = self.is_in_string,
                b'"' => self.is_in_string = !self.is_in_string,
                _ if self.is_in_string => {}
                b'{' | b'[' => self.depth += 1,
                b'}' | b']' => self.depth = self.depth.saturating_sub(1),
                _ => {}
            }
        }
    }

    fn is_closed(&self) -> bool {
        self.depth == 0 && !self.is_in_string
    }
}

/// Reads up to the end of the JSON on stdin, since the writer may keep the pipe open.
pub fn read_event() -> Result<String> {
    let mut stdin = std::io::stdin().lock();
    let mut bytes = Vec::new();
    let mut nesting = Nesting::default();
    let mut parsed_length = 0;
    loop {
        let more = stdin.fill_buf()?;
        let count = more.len();
        nesting.read(more);
        // Parsing after every read would take quadratic time. Parsing whenever the input has doubled
        // stays linear, and still notices invalid JSON whose braces never close.
        let may_be_whole = more.trim_ascii_end().ends_with(b"}")
            && (nesting.is_closed() || bytes.len() + count >= 2 * parsed_length);
        bytes.extend_from_slice(more);
        stdin.consume(count);
        if bytes.len() as u64 > MAX_INPUT {
            std::io::copy(&mut stdin.take(16 * MAX_INPUT), &mut std::io::sink())?;
            anyhow::bail!("the event is over 16 MiB");
        }
        if count == 0 || may_be_whole {
            parsed_length = bytes.len();
            let text = files::decode(&bytes);
            if count == 0 || !serde_json::from_str::<IgnoredAny>(&text).is_err_and(|error| error.is_eof()) {
                return Ok(text);
            }
        }
    }
}

fn handle(input: &Option<String>, globals: &Globals) -> Result<()> {
    let Some(input) = input.as_deref().filter(|_| !globals.demo) else { return Ok(()) };
    let context = Context::new(globals)?;
    ensure!(input.trim_start().starts_with('{'), "stdin holds no event");
    let event: HookEvent = serde_json::from_str(input).context("the event is not valid JSON")?;
    if event.hook_event_name.is(REMINDER_EVENT) {
        if environment::is_terminal_session()
            && let Some(answer) = reminder::answer(&context.places, context.now)?
        {
            console::print(&answer)?;
        }
        return Ok(());
    }
    if event.hook_event_name.is("SessionEnd") && environment::is_plugin_hook() {
        return detach::hand_over(input, &context);
    }
    let path = event.transcript_path.string().map(|path| context.places.expand(path));
    let stem = |path: &PathBuf| Some(path.file_name()?.to_str()?.strip_suffix(".jsonl")?.to_owned());
    let by_file = path.as_ref().filter(|path| path.is_file()).and_then(stem);
    let mut sessions: Vec<String> = event.session_id.string().into_iter().chain(by_file).collect();
    sessions.extend(path.as_ref().and_then(stem).filter(|_| sessions.is_empty()));
    sessions.dedup();
    ensure!(!sessions.is_empty(), "the event names no session");

    if event.hook_event_name.is(GUARD_EVENT) {
        let call = guard::PendingCall {
            session: &sessions[0],
            transcript: path.as_deref(),
            tool: event.tool_name.string().unwrap_or_default(),
            agent_id: event.agent_id.string(),
            agent_type: event.agent_type.string(),
        };
        // It denies or prints nothing, so it never approves a call, and any fault lets one pass.
        if let Some(refusal) = guard::refusal(&call, &context.places)? {
            console::print(&(serde_json::to_string(&Denial::new(budget::text::refusal(&refusal)))? + "\n"))?;
        }
        return Ok(());
    }

    // A typo in the config must not stop the recording. Free text waits until the config is corrected.
    let env = context.env(FolderAccess::Projects).or_else(|error| {
        log(&context.places, &format!("{error:#}"));
        context.use_config(Config::unreadable()).and_then(|()| context.env(FolderAccess::Projects))
    })?;
    if event.hook_event_name.is(OBSERVE_EVENT) {
        let name = &event.command_name;
        if name.is_present() && !name.is("observe") && !name.is(plugin::OBSERVE_COMMAND) {
            return Ok(());
        }
        let words = observe::report(&sessions[0], path.as_deref(), env, &context);
        return console::print(&observe::answer(
            &words.unwrap_or_else(|error| format!("agentctl: {error:#}")),
        ))
        .map(drop);
    }
    // The transcript does not always name the agent of `claude --agent`, and may not be saved at all.
    if let Some(name) = event.agent_type.string().filter(|_| event.hook_event_name.is("Stop")) {
        traces::append(Traces::one(Trace::agent_use(name), event.cwd.string(), context.now), env)?;
    }
    let wait = if environment::is_detached() { LockWait::Unlimited } else { LockWait::OneSecond };
    cli::recovering(
        &context,
        wait,
        |news| log(&context.places, news),
        || {
            let store = context.open_store(wait)?;
            for session in &sessions {
                hook::record_session(
                    &store,
                    session,
                    path.as_deref(),
                    event.hook_event_name.is("SessionEnd"),
                    env,
                )?;
            }
            store.remember(HOOK_LAST_RUN, context.now)
        },
    )?;
    if env.config.auto_report { observe::start_report(&sessions[0], &context) } else { Ok(()) }
}

/// Adds a line to `hook.log`, dropping its older half when it is full.
fn log(places: &Places, fault: &str) {
    let now = environment::set_clock().ok().flatten().unwrap_or_else(environment::real_clock);
    let path = places.hook_log();
    let line = format!("{} {}\n", clock::iso(now), text::cut(&text::one_line(fault), 1000));
    let attempt = || -> Result<()> {
        files::create_folder(&places.data, Access::Private)?;
        if files::Stamp::read(&path).is_some_and(|stamp| stamp.size + line.len() as u64 > MAX_LOG) {
            let old = files::read_text(&path).ok().flatten().unwrap_or_default();
            let newer_half = old
                .get(old.ceil_char_boundary(old.len().saturating_sub(MAX_LOG as usize / 2))..)
                .and_then(|half| half.split_once('\n'));
            files::replace(&path, Access::Private, newer_half.map_or("", |(_, whole_lines)| whole_lines))?;
        }
        let mut file = files::open_to_append(&path)?;
        Ok(file.write_all(line.as_bytes())?)
    };
    drop(attempt());
}
