//! Whether a process still runs, on Linux and macOS. None is ever signalled, not even with signal 0.

use std::process::{Command, Stdio};
use std::time::SystemTime;
use std::{fs, io};

use super::Birth;
use crate::sys::clock::{self, Millis, SECOND};

/// True only where that is certain.
pub fn is_gone(pid: u32, birth: Birth) -> bool {
    if cfg!(target_os = "linux") {
        return is_gone_from_proc(pid, birth);
    }
    let Some(ages) = ages() else { return false };
    is_gone_from_list(&ages, pid, birth, clock::from_system(SystemTime::now()))
}

/// Whether the pids of `domain`, as Claude Code spells it, are those that this process sees.
pub fn is_own_domain(domain: &str, host: &str) -> bool {
    if cfg!(target_os = "linux") {
        let machine = fs::read_to_string("/etc/machine-id").unwrap_or_default();
        let Ok(namespace) = fs::read_link("/proc/self/ns/pid") else { return false };
        return domain == format!("linux:{}:{}", machine.trim(), namespace.display());
    }
    super::is_domain_of("darwin", domain, host)
}

fn is_gone_from_proc(pid: u32, birth: Birth) -> bool {
    match fs::read(format!("/proc/{pid}/stat")) {
        Ok(stat) => is_gone_by_stat(&String::from_utf8_lossy(&stat), birth),
        // Where even the first process cannot be seen, /proc is missing or hides other users' processes.
        Err(error) => error.kind() == io::ErrorKind::NotFound && fs::metadata("/proc/1/stat").is_ok(),
    }
}

fn is_gone_by_stat(stat: &str, birth: Birth) -> bool {
    // The program's name comes before these fields, and may hold spaces and brackets.
    let Some((_, rest)) = stat.rsplit_once(')') else { return false };
    let fields: Vec<&str> = rest.split_whitespace().collect();
    // Z and X are the states of a process that has ended, and that its parent has yet to collect.
    if matches!(fields.first(), Some(&("Z" | "X"))) {
        return true;
    }
    // This field has the time at which it started. Another time means that the pid has been used again.
    let started = fields.get(19).and_then(|field| field.parse::<u64>().ok());
    matches!((started, birth.ticks), (Some(started), Some(noted)) if started != noted)
}

/// A line for each process, with its pid and its age.
fn ages() -> Option<String> {
    let output = Command::new("/bin/ps")
        .args(["-A", "-o", "pid=", "-o", "etime="])
        .stdin(Stdio::null())
        .output()
        .ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into_owned())
}

fn is_gone_from_list(ages: &str, pid: u32, birth: Birth, now: Millis) -> bool {
    let line_of =
        |pid: u32| ages.lines().find(|line| line.split_whitespace().next() == Some(&pid.to_string()));
    let Some(line) = line_of(pid) else {
        // A list that lacks this very process is not whole, and proves nothing.
        return line_of(std::process::id()).is_some();
    };
    let age = line.split_whitespace().nth(1).and_then(parse_age);
    age.is_some_and(|age| birth.is_before(now - age))
}

/// Reads `[[[days-]hours:]minutes:]seconds`.
fn parse_age(text: &str) -> Option<Millis> {
    let mut seconds = 0;
    for (part, unit) in text.rsplit([':', '-']).zip([1, 60, 3600, 86_400]) {
        seconds += Millis::from(part.parse::<u32>().ok()?) * unit;
    }
    Some(seconds * SECOND)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::clock::DAY;

    #[test]
    fn a_zombie_or_a_reused_pid_is_gone() {
        let stat = |state| format!("7 (a) b) {state} {}500 0", "0 ".repeat(18));
        let born = |ticks| Birth { ticks, by: None };
        assert!(!is_gone_by_stat(&stat("S"), born(Some(500))));
        assert!(!is_gone_by_stat(&stat("S"), born(None)));
        assert!(!is_gone_by_stat("nonsense", born(Some(499))));
        assert!(is_gone_by_stat(&stat("S"), born(Some(499))));
        assert!(is_gone_by_stat(&stat("Z"), born(Some(500))));
    }

    #[test]
    fn a_list_of_ages_tells_the_same() {
        let list = format!("  1 2-00:00:01\n 2 01:05\n3\n4 90000\n{} 00:01\n", std::process::id());
        let birth = Birth { ticks: None, by: Some(9 * DAY) };
        let gone = [1, 2, 3, 4, u32::MAX].map(|pid| is_gone_from_list(&list, pid, birth, 10 * DAY));
        assert_eq!(gone, [false, true, false, false, true]);
        assert!(!is_gone_from_list("", 2, birth, 10 * DAY));
    }
}
