//! Command lines that the user can paste into a shell.

/// The programs whose commands agentctl prints.
const PROGRAMS: [&str; 9] =
    ["agentctl ", "schtasks ", "claude ", "cd ", "rm ", "del ", "launchctl ", "loginctl ", "systemctl "];

/// Quotes a word for this system's shell, where it needs that.
pub fn quote(word: &str) -> String {
    super::platform::quote(word)
}

pub fn quote_for_posix(word: &str) -> String {
    shlex::Quoter::new().allow_nul(true).quote(word).unwrap_or_default().into_owned()
}

/// cmd.exe knows only double quotes, which PowerShell and Git Bash take too. A word that one of them would change
/// inside those has no form that suits all three, and is quoted for PowerShell.
#[cfg(any(windows, test))]
pub fn quote_for_windows(word: &str) -> String {
    let for_powershell = quote_for_powershell(word);
    let needs_no_quotes = for_powershell == word;
    // PowerShell takes curly quotes for quotes too, and a last backslash would escape the closing quote.
    let is_changed_in_quotes =
        word.contains(['$', '`', '"', '\u{201c}', '\u{201d}', '\u{201e}']) || word.ends_with('\\');
    if needs_no_quotes || is_changed_in_quotes { for_powershell } else { format!("\"{word}\"") }
}

/// Git Bash reads the result the same way, unless the word holds a quote.
pub fn quote_for_powershell(word: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_./:@".contains(c);
    if !word.is_empty() && word.chars().all(is_plain) && !word.starts_with('@') {
        return word.into();
    }
    let mut out = String::from("'");
    for c in word.chars() {
        // PowerShell takes curly quotes for quotes too.
        if matches!(c, '\'' | '\u{2018}'..='\u{201b}') {
            out.push(c);
        }
        out.push(c);
    }
    out + "'"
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
    fn powershell_gets_literal_words() {
        let quoted = ["kit@market", "@x", r"C:\a b", "it's $x", "a,b", ""].map(quote_for_powershell);
        assert_eq!(quoted, ["kit@market", "'@x'", r"'C:\a b'", "'it''s $x'", "'a,b'", "''"]);
    }

    #[test]
    fn windows_gets_double_quotes_wherever_they_are_literal() {
        let quoted = ["kit@market", "@x", r"C:\a & b", "it's", "$x", r"C:\", ""].map(quote_for_windows);
        assert_eq!(
            quoted,
            ["kit@market", r#""@x""#, r#""C:\a & b""#, r#""it's""#, "'$x'", r"'C:\'", r#""""#]
        );
    }

    #[test]
    fn a_name_is_quoted_and_never_read_as_a_flag() {
        let command = with_name("enable", "two words", "--kind skill");
        assert_eq!(shlex::split(&command).unwrap(), ["enable", "two words", "--kind", "skill"]);
        assert_eq!(with_name("enable", "-x", "--kind skill"), "enable --kind skill -- -x");
        assert_eq!(with_name("restore", "-x", ""), "restore -- -x");
    }
}
