//! What a failed call shows about how its agent is set up: who refused it, or which program or tool was missing.

use super::record::Record;
use crate::model::problem::{Problem, ProblemKind, Refuser};
use crate::model::{Cause, Outcome};
use crate::sys::raw::json_fields;

pub const HOOK_OPENINGS: [&str; 2] = ["PreToolUse:", "Hook PreToolUse:"];
/// What a refusal says when the call would have needed somebody's approval.
const NOBODY_TO_ASK: [&str; 5] =
    ["requested permissions", "approval", "multiple operations", "don't ask mode", "prompts unavailable"];
/// What PowerShell and cmd.exe say after the name of a missing program.
const NOT_RECOGNIZED: [&str; 3] = [
    " is not recognized as a name of a cmdlet",
    " is not recognized as the name of a cmdlet",
    " is not recognized as an internal or external command",
];
/// A program's name is stored, and a shell takes the first word of any line for one.
const LONGEST_PROGRAM: usize = 40;

/// `text` is the error's, and `outcome` and `cause` are what was read from it. `None` for an ordinary failure.
pub fn behind_error(
    record: &Record<'_>,
    text: &str,
    outcome: Outcome,
    cause: Option<Cause>,
) -> Option<Problem> {
    match (outcome, cause) {
        // The guard's refusal ends the whole run, and auto mode's own outage is nothing that a user can mend.
        (Outcome::Cancelled, _) | (_, Some(Cause::Budget | Cause::Unavailable)) => None,
        (Outcome::Denied, _) => Some(denial(record, text)),
        (_, Some(Cause::UnknownTool)) => Some(Problem::new(ProblemKind::UnknownTool)),
        (_, Some(Cause::Timeout)) => Some(Problem::new(ProblemKind::Timeout)),
        _ => {
            let program = missing_program(text, cause)?;
            Some(Problem { subject: Some(program.into()), ..Problem::new(ProblemKind::MissingProgram) })
        }
    }
}

json_fields! {
    /// `permissionDecision`.
    pub struct Decision {
        decision = "decision",
        source = "source",
        reason_code = "reasonCode",
    }
}

/// What refused a call. Older clients have no `permissionDecision`, and only their words tell.
fn denial(record: &Record<'_>, text: &str) -> Problem {
    let decision: Decision = record.permission_decision.split();
    let code = decision.reason_code.text().unwrap_or_default();
    let opening = text.lines().next().unwrap_or_default();
    let says = |any: &[&str]| any.iter().any(|words| opening.contains(words));
    if decision.source.is("hook") || HOOK_OPENINGS.iter().any(|start| opening.starts_with(start)) {
        // After exit code 2 it is `PreToolUse:Bash hook error: [COMMAND]: what the hook said`.
        let command = opening.split_once("hook error: [").and_then(|(_, rest)| rest.split_once("]: "));
        let refused_by = command.map(|(command, _)| Refuser::Hook(command.into()));
        return Problem { refused_by, ..Problem::new(ProblemKind::BlockedByHook) };
    }
    let refused_by = if code.starts_with("rule:") && says(&NOBODY_TO_ASK) {
        Some(Refuser::AskRule)
    } else if code.starts_with("rule:") || says(&["by permission rule", "by your permission settings"]) {
        Some(Refuser::Rule)
    } else if code == "safetyCheck" {
        Some(Refuser::SafetyCheck)
    } else if code == "mode:plan" || says(&["while in plan mode"]) {
        Some(Refuser::PlanMode)
    } else if says(&["allowed working directories"]) {
        Some(Refuser::WorkingFolders)
    } else if code.starts_with("bashMiss:") && code != "bashMiss:no-rule-match" {
        Some(Refuser::FormOfCommand)
    } else if record.tool_denial_kind.is("user-rejected") || code == "mode:dontAsk" || says(&NOBODY_TO_ASK) {
        Some(Refuser::NobodyToAsk)
    } else if says(&["auto mode"]) {
        Some(Refuser::AutoMode)
    } else {
        None
    };
    Problem { refused_by, ..Problem::new(ProblemKind::Denied) }
}

/// The program that a shell or one of Claude Code's own tools could not find.
fn missing_program<'a>(text: &'a str, cause: Option<Cause>) -> Option<&'a str> {
    let before =
        |line: &'a str, words: &str| Some(line.split_once(words)?.0.rsplit(' ').next()?.trim_matches('\''));
    let name = text.lines().find_map(|line| {
        // A test's output may hold such words too, so they count only with the shell's own exit code for them.
        if cause == Some(Cause::Exit(127)) && is_said_by_a_shell(line) {
            let after =
                line.split_once("command not found: ").and_then(|(_, rest)| rest.split_whitespace().next());
            return after
                .or_else(|| before(line, ": command not found"))
                .or_else(|| before(line, ": not found"));
        }
        let of_a_tool = before(line, " is not installed").filter(|name| text.starts_with(name));
        of_a_tool.or_else(|| NOT_RECOGNIZED.iter().find_map(|words| before(line, words)))
    });
    let may_be_a_program = |name: &&str| {
        (1..=LONGEST_PROGRAM).contains(&name.len())
            && name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "._+-".contains(c))
    };
    // A stray word of a script can be a password. Where a program's name has a digit, it seldom has capitals, and the
    // digit is in a short word, as in `python3`, `sha256sum` or `clang-tidy-18`.
    let may_be_a_password = |name: &&str| {
        let mut with_a_digit =
            name.split(['.', '_', '-']).filter(|word| word.contains(|c: char| c.is_ascii_digit()));
        let has_capitals = name.contains(|c: char| c.is_ascii_uppercase());
        with_a_digit.any(|word| has_capitals || word.len() > "sha256sum".len())
    };
    name.filter(may_be_a_program).filter(|name| !may_be_a_password(name))
}

/// Whether a line's complaint comes from a shell or a shell script. One about a file of settings, as in
/// `.env: line 2: hunter: command not found`, may quote a password.
fn is_said_by_a_shell(line: &str) -> bool {
    let (speaker, complaint) = line.split_once(':').unwrap_or_default();
    let has_no_speaker = speaker == "command not found" || complaint.trim() == "command not found";
    has_no_speaker || speaker.trim_end_matches(".exe").ends_with("sh") || speaker == "(eval)"
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::sys::raw::Raw;

    #[test]
    fn a_missing_program_is_named_in_each_shells_words() {
        for text in [
            "bash: line 1: pdftoppm: command not found",
            "(eval):1: command not found: pdftoppm",
            "sh: 1: pdftoppm: not found",
        ] {
            assert_eq!(
                missing_program(&format!("Exit code 127\n{text}"), Some(Cause::Exit(127))),
                Some("pdftoppm")
            );
            assert_eq!(missing_program(&format!("Exit code 1\n{text}"), Some(Cause::Exit(1))), None);
        }
        let powershell = "The term 'pdftoppm' is not recognized as a name of a cmdlet";
        assert_eq!(missing_program(powershell, None), Some("pdftoppm"));
        assert_eq!(missing_program("'hunter' is not recognized as a valid token", None), None);
        for secret in [
            ".env: line 2: hunter: command not found",
            "bash: line 2: hunt2Zq7: command not found",
            "creds.sh: line 1: horsebattery9: command not found",
        ] {
            assert_eq!(missing_program(secret, Some(Cause::Exit(127))), None);
        }
        assert_eq!(missing_program("bash: ~/my/secret=1: command not found", Some(Cause::Exit(127))), None);
    }

    #[test]
    fn a_refusal_that_no_allow_rule_would_lift_is_told_apart() {
        for (code, text, want) in [
            ("bashMiss:no-rule-match", "This command requires approval", Refuser::NobodyToAsk),
            ("bashMiss:too-complex", "A nested command can't be checked", Refuser::FormOfCommand),
            ("mode:plan", "Cannot write to a.txt.", Refuser::PlanMode),
            ("unknown", "It may only list files in the allowed working directories", Refuser::WorkingFolders),
        ] {
            let line = json!({"toolDenialKind": "user-rejected", "permissionDecision": {"reasonCode": code}});
            let line = line.to_string();
            assert_eq!(denial(&Raw::new(&line).split(), text).refused_by, Some(want));
        }
    }
}
