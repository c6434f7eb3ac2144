//! Runs the program at a terminal of 80 by 24 characters.

use std::fs::File;
use std::io::{Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use rustix::fs::{Mode, OFlags};
use rustix::io::{FdFlags, fcntl_setfd};
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{Winsize, tcsetwinsize};

/// Only so that a program that hangs cannot hang the test.
const GIVE_UP: Duration = Duration::from_secs(60);

pub struct Terminal {
    keyboard: File,
    screen: Receiver<u8>,
    child: Child,
}

/// The two ends of a terminal: the test's, and the program's.
pub fn open() -> (File, File) {
    let ours = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
    fcntl_setfd(&ours, FdFlags::CLOEXEC).unwrap();
    pty::grantpt(&ours).unwrap();
    pty::unlockpt(&ours).unwrap();
    let name = pty::ptsname(&ours, Vec::new()).unwrap();
    let theirs =
        rustix::fs::open(&*name, OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC, Mode::empty()).unwrap();
    tcsetwinsize(&theirs, Winsize { ws_row: 24, ws_col: 80, ws_xpixel: 0, ws_ypixel: 0 }).unwrap();
    (ours.into(), theirs.into())
}

impl Terminal {
    /// Without a `stdout`, that goes to the terminal too.
    pub fn start(mut command: Command, stdout: Option<Stdio>) -> Self {
        let (keyboard, theirs) = open();
        command.stdout(stdout.unwrap_or_else(|| theirs.try_clone().unwrap().into()));
        let child = command.stdin(theirs.try_clone().unwrap()).stderr(theirs).spawn().unwrap();

        // The screen is read all the time, as a real terminal reads it. On macOS a program can neither change
        // the terminal's mode nor exit until all that it wrote has been read.
        let (sender, screen) = mpsc::channel();
        let mut output = keyboard.try_clone().unwrap();
        std::thread::spawn(move || {
            let mut bytes = [0; 1024];
            // The end of a terminal is an error on Linux, and an empty read on macOS.
            while let Ok(count @ 1..) = output.read(&mut bytes) {
                for byte in &bytes[..count] {
                    let _ = sender.send(*byte);
                }
            }
        });
        Self { keyboard, screen, child }
    }

    /// Waits for a question and types the answer. Returns what was shown before.
    pub fn answer(&mut self, question: &str, keys: &str) -> String {
        let mut shown = Vec::new();
        while !shown.ends_with(question.as_bytes()) {
            match self.screen.recv_timeout(GIVE_UP) {
                Ok(byte) => shown.push(byte),
                Err(_) => panic!("no {question:?} in: {}", String::from_utf8_lossy(&shown)),
            }
        }
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        String::from_utf8(shown).unwrap()
    }

    /// Waits for the program to succeed, and returns its stdout if that was piped.
    pub fn finish(self) -> String {
        let output = self.child.wait_with_output().unwrap();
        assert!(output.status.success());
        String::from_utf8(output.stdout).unwrap()
    }
}
