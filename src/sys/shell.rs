//! Command lines that the user can paste into a shell.

/// The programs whose commands agentctl prints.
const PROGRAMS: [&str; 7] = ["agentctl ", "claude ", "cd ", "rm ", "launchctl ", "loginctl ", "systemctl "];

/// Quotes a word for a POSIX shell, where it needs that.
pub fn quote(word: &str) -> String {
    shlex::Quoter::new().allow_nul(true).quote(word).unwrap_or_default().into_owned()
}

pub fn join(words: &[String]) -> String {
    words.iter().map(|word| quote(word)).collect::<Vec<_>>().join(" ")
}

/// A command that takes a name. A name that looks like a flag goes last, after `--`.
pub fn with_name(command: &str, name: &str, options: &str) -> String {
    let quoted = quote(name);
    let mut words = if name.starts_with('-') {
        vec![command, options, "--", &quoted]
    } else {
        vec![command, &quoted, options]
    };
    words.retain(|word| !word.is_empty());
    words.join(" ")
}

pub fn is_command(text: &str) -> bool {
    PROGRAMS.iter().any(|program| text.starts_with(program))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_quoted_and_never_read_as_a_flag() {
        assert_eq!(with_name("enable", "two words", "--kind skill"), "enable 'two words' --kind skill");
        assert_eq!(with_name("enable", "-x", "--kind skill"), "enable --kind skill -- -x");
        assert_eq!(with_name("restore", "-x", ""), "restore -- -x");
    }
}
