//! agentctl: which Claude Code subagents are used, what they cost, and which can go.

mod budget;
mod change;
mod cli;
mod config;
mod context;
mod cost;
mod dashboard;
mod demo;
mod history;
mod index;
mod install;
mod inventory;
mod log;
mod model;
mod output;
mod problems;
mod prune;
mod report;
mod rescue;
mod show;
mod status;
mod summary;
mod switches;
mod sys;
mod transcripts;
mod tune;
mod usage;

use std::process::ExitCode;

use crate::cli::{console, hook, statusline};

/// A sync frees on one thread what it allocated on another, which the system's allocator does slowly.
/// With glibc's, a first sync takes 9% longer on two cores.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    if hook::is_requested("statusline") {
        statusline::run_without_fail();
        return ExitCode::SUCCESS;
    }
    if hook::is_requested("hook") {
        hook::run_without_fail();
        return ExitCode::SUCCESS;
    }
    match cli::run() {
        Ok(cli::Exit::Success) => ExitCode::SUCCESS,
        Ok(cli::Exit::Findings) => ExitCode::from(1),
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            console::error(&error);
            ExitCode::from(2)
        }
    }
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error
        .chain()
        .filter_map(|cause| cause.downcast_ref::<std::io::Error>())
        .any(|error| error.kind() == std::io::ErrorKind::BrokenPipe)
}
