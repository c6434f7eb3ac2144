//! What `packaging/build` makes, installed with the real npm in a scratch home.
//!
//!     cargo test --test package -- --ignored
#![cfg(unix)]

mod support;

/// Where the transcript writer looks for the clock.
mod sys {
    pub use crate::support::clock;
}

use std::ffi::OsStr;
use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use support::{BINARY, Home, Ran};

const BUILD: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/packaging/build");
const LAUNCHER: &str = "app/node_modules/.bin/agentctl";
const PLATFORMS: [&str; 4] = ["darwin-arm64", "darwin-x64", "linux-arm64", "linux-x64"];

/// In the scratch home, but with the PATH that finds Node.js.
fn command(home: &Home, program: impl AsRef<OsStr>, args: &[&str]) -> Command {
    let mut command = home.command(program);
    command.args(args).env("PATH", std::env::var_os("PATH").unwrap());
    command
}

fn run(home: &Home, program: impl AsRef<OsStr>, args: &[&str]) -> Ran {
    home.finish(command(home, program, args), "")
}

fn this_platform() -> String {
    let system = if cfg!(target_os = "macos") { "darwin" } else { "linux" };
    let cpu = if cfg!(target_arch = "aarch64") { "arm64" } else { "x64" };
    format!("{system}-{cpu}")
}

/// Writes a file that has only the header of a program for the platform, and is named after it.
fn write_header(home: &Home, platform: &str) {
    let mut bytes = [0; 64];
    let is_arm = platform.ends_with("arm64");
    if platform.starts_with("win32") {
        bytes[..2].copy_from_slice(b"MZ");
        bytes[16..22].copy_from_slice(b"PE\0\0\x64\x86");
        bytes[0x3c] = 16;
    } else if platform.starts_with("linux") {
        bytes[..4].copy_from_slice(b"\x7fELF");
        bytes[18] = if is_arm { 183 } else { 62 };
    } else {
        bytes[..8].copy_from_slice(&[0xcf, 0xfa, 0xed, 0xfe, if is_arm { 12 } else { 7 }, 0, 0, 1]);
    }
    home.write(platform, bytes);
}

fn tarball(name: &str) -> String {
    format!("./out/npm/{name}-{}.tgz", env!("CARGO_PKG_VERSION"))
}

fn install_with_npm(home: &Home) {
    let launcher = tarball("claude-agentctl");
    let native = tarball(&format!("claude-agentctl-{}", this_platform()));
    run(home, "npm", &["install", "--offline", "--ignore-scripts", "--prefix", "app", &launcher, &native])
        .exits(0);
}

fn native_binary(home: &Home) -> PathBuf {
    home.path(&format!("app/node_modules/claude-agentctl-{}/bin/agentctl", this_platform()))
}

/// The installed launcher, with a shell script in the binary's place.
fn launcher_for(script: &str) -> Home {
    let home = Home::new();
    write_header(&home, &this_platform());
    run(&home, BUILD, &[&this_platform(), "out"]).exits(0);
    install_with_npm(&home);
    // Written by a child: a file that this process has open may be busy when another test forks.
    let write = command(&home, "tee", &[native_binary(&home).to_str().unwrap()]);
    home.finish(write, format!("#!/bin/sh\n{script}\n")).exits(0);
    home
}

#[test]
#[ignore = "needs npm"]
fn packages_for_all_platforms_run_this_machines_binary() {
    let home = Home::new();
    let mut args = vec![BINARY];
    for platform in PLATFORMS {
        if platform != this_platform() {
            write_header(&home, platform);
            args.push(platform);
        }
    }
    args.push("out");
    run(&home, BUILD, &args).exits(0);
    install_with_npm(&home);

    for program in [LAUNCHER, "out/plugin/agentctl/bin/agentctl"] {
        let ran = run(&home, home.path(program), &["--demo", "summary"]).exits(0);
        assert!(ran.stdout.contains("Top 10"), "{ran}");
    }
    let manifest: Value =
        serde_json::from_str(&home.read("app/node_modules/claude-agentctl/package.json")).unwrap();
    assert_eq!(manifest["scripts"], Value::Null);
    for platform in PLATFORMS {
        let name = format!("claude-agentctl-{platform}");
        assert_eq!(manifest["optionalDependencies"][&name], json!(env!("CARGO_PKG_VERSION")));
        assert!(home.path(&tarball(&name)).is_file());
        let is_header = home.path(platform).exists();
        let in_plugin =
            fs::read(home.path(&format!("out/plugin/agentctl/native/{platform}/agentctl"))).unwrap();
        assert!(in_plugin == fs::read(if is_header { home.path(platform) } else { BINARY.into() }).unwrap());
    }
}

#[test]
#[ignore = "needs npm"]
fn the_launcher_passes_on_arguments_input_and_the_exit_code() {
    let home = launcher_for(r#"printf '[%s]' "$@"; cat; echo trouble >&2; exit 7"#);
    let launch = command(&home, home.path(LAUNCHER), &["two words", "", "--version", "$HOME"]);
    let ran = home.finish(launch, "input").exits(7);
    assert_eq!(ran.stdout, "[two words][][--version][$HOME]input");
    assert_eq!(ran.stderr, "trouble\n");
}

#[test]
#[ignore = "needs npm"]
fn a_signal_ends_the_binary_and_then_the_launcher() {
    let home = launcher_for("echo $$; exec sleep 120");
    for signal in [Signal::TERM, Signal::INT] {
        let mut launcher = command(&home, home.path(LAUNCHER), &[]).stdout(Stdio::piped()).spawn().unwrap();
        let mut line = String::new();
        BufReader::new(launcher.stdout.take().unwrap()).read_line(&mut line).unwrap();
        let binary = Pid::from_raw(line.trim().parse().unwrap()).unwrap();
        kill_process(Pid::from_child(&launcher), signal).unwrap();
        assert_eq!(launcher.wait().unwrap().signal(), Some(signal.as_raw()));
        assert!(rustix::process::test_kill_process(binary).is_err(), "the binary is still running");
    }
}

#[test]
#[ignore = "needs npm"]
fn the_launcher_names_what_is_missing() {
    let home = launcher_for("");
    home.write("windows.js", "Object.defineProperty(process, 'platform', { value: 'win32' });");
    let ran = run(&home, "node", &["--require", "./windows.js", LAUNCHER]).exits(2);
    assert!(ran.stderr.contains("no binary for win32") && ran.stderr.contains("cargo"), "{ran}");

    fs::remove_file(native_binary(&home)).unwrap();
    let ran = run(&home, home.path(LAUNCHER), &["summary"]).exits(2);
    assert!(ran.stderr.contains(&format!("claude-agentctl-{} is not installed", this_platform())), "{ran}");
    run(&home, home.path(LAUNCHER), &["hook"]).exits(0);
}

#[test]
#[ignore = "needs npm"]
fn on_windows_the_launcher_runs_the_exe_of_its_own_package() {
    let home = Home::new();
    write_header(&home, "win32-x64");
    run(&home, BUILD, &["win32-x64", "out"]).exits(0);
    assert!(!home.path("out/plugin").exists());
    let packages = ["claude-agentctl", "claude-agentctl-win32-x64"].map(tarball);
    run(&home, "npm", &["install", "--offline", "--force", "--prefix", "app", &packages[0], &packages[1]])
        .exits(0);
    let program = home.path("app/node_modules/claude-agentctl-win32-x64/bin/agentctl.exe");
    assert!(fs::read(&program).unwrap().starts_with(b"MZ"));

    home.finish(command(&home, "tee", &[program.to_str().unwrap()]), "#!/bin/sh\necho \"$@\"\n").exits(0);
    home.write("windows.js", "Object.defineProperty(process, 'platform', { value: 'win32' });");
    assert_eq!(
        run(&home, "node", &["--require", "./windows.js", LAUNCHER, "cost"]).exits(0).stdout,
        "cost\n"
    );
}

#[test]
#[ignore = "needs npm"]
fn packing_refuses_what_is_no_program() {
    let home = Home::new();
    home.write("notes.txt", "These are notes, and no program.");
    let ran = run(&home, BUILD, &["notes.txt", "out"]).exits(2);
    assert!(ran.stderr.contains("notes.txt is not a Linux or macOS program"), "{ran}");
    assert!(!home.path("out").exists());
}
