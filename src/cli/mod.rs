//! The command line: a file for each subcommand, with its arguments, help and handler.

pub mod checklist;
pub mod completions;
pub mod console;
pub mod context;
pub mod context_command;
pub mod cost;
pub mod daily;
pub mod dashboard;
pub mod detach;
pub mod disable;
pub mod doctor;
pub mod enable;
pub mod environment;
pub mod export;
pub mod find_session;
pub mod hook;
pub mod import;
pub mod index;
pub mod install;
pub mod keep;
pub mod lint;
pub mod log;
pub mod man;
pub mod observe;
pub mod order;
pub mod project;
pub mod prune;
pub mod prune_apply;
pub mod report;
pub mod rescue;
pub mod restore;
pub mod sessions;
pub mod show;
pub mod status;
pub mod statusline;
pub mod summary;
pub mod sync;
pub mod tune;
pub mod uninstall;
pub mod verdicts;
pub mod window;

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::config::budget;
use crate::config::project::FolderAccess;
use crate::history::store;
use crate::history::store::{LockWait, repair};
use crate::output::BOLD;
use crate::sys::fault::fault;
use context::{Context, Globals};

pub enum Exit {
    Success,
    /// Something that the caller asked to fail on.
    Findings,
}

/// See which Claude Code subagents are used, what they cost, and which can go.
#[derive(Parser)]
#[command(name = "agentctl", bin_name = "agentctl", version, max_term_width = 80)]
#[command(after_help = "\
`agentctl --demo` tries it on a bundled sample, and `agentctl help COMMAND`
explains a command.

Exit status: 0 for success, 1 for findings that you asked to fail on, 2 for an
error.")]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    /// With no command, print the status as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    globals: Globals,
}

#[derive(Subcommand)]
enum Command {
    Status(status::Args),
    Summary(summary::Args),
    Cost(cost::Args),
    Context(context_command::Args),
    Log(log::Args),
    Show(show::Args),
    Dashboard(dashboard::Args),
    Tune(tune::Args),
    Prune(prune::Args),
    Disable(disable::Args),
    Enable(enable::Args),
    Keep(keep::Args),
    Restore(restore::Args),
    Index(index::Args),
    Lint(lint::Args),
    Report(report::Args),
    Sessions(sessions::Args),
    Rescue(rescue::Args),
    Sync(sync::Args),
    Export(export::Args),
    Import(import::Args),
    Install(install::Args),
    Uninstall(uninstall::Args),
    Doctor(doctor::Args),
    Daily(daily::Args),
    Hook(hook::Args),
    Statusline(statusline::Args),
    Completions(completions::Args),
    Man(man::Args),
}

/// The commands that the help describes, under the question that each answers.
const QUESTIONS: [(&str, &[&str]); 6] = [
    ("Start here", &["status", "install"]),
    ("Which agents ran, and which never do?", &["summary", "log", "show", "index"]),
    ("What can go without breaking anything?", &["prune", "disable", "keep", "restore"]),
    ("Where did the money, or the usage limit, go?", &["cost", "context"]),
    ("What would make it cheaper, and did that work?", &["tune"]),
    ("What went wrong, and can the work be saved?", &["report", "sessions", "rescue"]),
];

/// Those that it only names.
const OTHERS: [(&str, &[&str]); 2] = [
    ("More:", &["dashboard", "doctor", "enable", "lint", "export", "import", "sync", "uninstall"]),
    ("For other programs:", &["daily", "hook", "statusline", "completions", "man"]),
];

fn command_names() -> impl Iterator<Item = &'static str> {
    QUESTIONS.iter().chain(&OTHERS).flat_map(|(_, names)| names.iter().copied())
}

/// The argument definitions, with the subcommands in groups, which clap cannot do itself.
fn definition() -> clap::Command {
    let command = Cli::command();
    let mut listing = String::new();
    for (question, names) in QUESTIONS {
        listing += &format!("{BOLD}{question}{BOLD:#}\n");
        for subcommand in names.iter().filter_map(|name| command.find_subcommand(name)) {
            listing +=
                &format!("  {:10}{}\n", subcommand.get_name(), subcommand.get_about().unwrap_or_default());
        }
        listing += "\n";
    }
    for (label, names) in OTHERS {
        listing += &format!("{BOLD}{label}{BOLD:#} {}\n", names.join(", "));
    }
    command.help_template(format!("{{about}}\n\n{{usage-heading}} {{usage}}\n\n{listing}\n{BOLD}Options:{BOLD:#}\n{{options}}{{after-help}}"))
}

pub fn run() -> Result<Exit> {
    let Cli { command, json, globals } = Cli::from_arg_matches(&definition().get_matches())?;
    if json && command.is_some() {
        return Err(fault(
            "--json comes before the command",
            "put it after the command, as in `agentctl cost --json`",
        ));
    }
    let command = command.unwrap_or(Command::Status(status::Args { json }));
    let context = Context::new(&globals)?;
    // The user's patterns mask what any command prints. One that needs the config reports a fault in it.
    drop(context.env(FolderAccess::Projects));
    match (&command, budget::check(&context.places.config())) {
        // `doctor` reports it among its checks, and `daily` in its log.
        (Command::Doctor(_) | Command::Daily(_), _) | (_, Ok(())) => {}
        // The way out stays open, and a shell's start-up file goes on working.
        (Command::Uninstall(_) | Command::Completions(_) | Command::Man(_), Err(error)) => {
            console::warning(&format!("{error:#}"));
        }
        (_, Err(error)) => return Err(error),
    }
    recovering(&context, LockWait::Unlimited, console::warning, || match &command {
        Command::Status(args) => args.run(&context),
        Command::Summary(args) => args.run(&context),
        Command::Cost(args) => args.run(&context),
        Command::Context(args) => args.run(&context),
        Command::Log(args) => args.run(&context),
        Command::Show(args) => args.run(&context),
        Command::Tune(args) => args.run(&context),
        Command::Prune(args) => args.run(&context),
        Command::Disable(args) => args.run(&context),
        Command::Enable(args) => args.run(&context),
        Command::Keep(args) => args.run(&context),
        Command::Restore(args) => args.run(&context),
        Command::Index(args) => args.run(&context),
        Command::Lint(args) => args.run(&context),
        Command::Sync(args) => args.run(&context),
        Command::Completions(args) => args.run(),
        Command::Daily(args) => args.run(&context),
        Command::Dashboard(args) => args.run(&context),
        Command::Doctor(args) => args.run(&context),
        Command::Export(args) => args.run(&context),
        Command::Import(args) => args.run(&context),
        Command::Install(args) => args.run(&context),
        Command::Man(args) => args.run(),
        Command::Report(args) => args.run(&context),
        Command::Rescue(args) => args.run(&context),
        Command::Sessions(args) => args.run(&context),
        Command::Uninstall(args) => args.run(&context),
        Command::Hook(_) | Command::Statusline(_) => Ok(Exit::Success),
    })
}

/// Damage can show at any query. The database is then repaired or set aside, and the work done again.
fn recovering<T>(
    context: &Context,
    wait: LockWait,
    warn: impl Fn(&str),
    work: impl Fn() -> Result<T>,
) -> Result<T> {
    let created = std::fs::metadata(context.places.database()).and_then(|meta| meta.created()).ok();
    let mut done = work();
    if let Err(error) = &done
        && repair::is_repairable(error)
    {
        warn(&format!("{}; the ledgers and transcripts fill the gap", error.root_cause()));
        done = context.open_store(wait).and_then(|store| store.repair()).and_then(|()| work());
    }
    if let Err(error) = &done
        && store::is_corruption(error)
    {
        if let Some(aside) = store::set_aside(&context.places, wait, created)? {
            warn(&format!(
                "history.db was damaged ({}), and is set aside as {}",
                error.root_cause(),
                aside.display()
            ));
        }
        done = work();
    }
    for table in repair::tables_with_bad_rows() {
        warn(&format!("history.db has a row of `{table}` that cannot be decoded; it was passed over"));
    }
    done
}
