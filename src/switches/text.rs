//! Switches in words: the list, what was just done, and what to know about it.

use super::cautions::Caution;
use super::proof::Proof;
use crate::config::client::Client;
use crate::config::settings::Layer;
use crate::config::switched::Switched;
use crate::output::table::{Column, table};
use crate::output::{View, units};
use crate::sys::clock;
use crate::sys::text::{counted, some_of, wrap};

pub fn list(proofs: &[Proof], view: View<'_>) -> String {
    if proofs.is_empty() {
        return "agentctl has switched nothing off. `agentctl prune --kind all` has candidates.\n".into();
    }
    let confirmed: Vec<&Proof> = proofs.iter().filter(|proof| proof.confirmed == Some(true)).collect();
    let mut news = format!("{} switched off.", counted(proofs.len(), "item"));
    if confirmed.is_empty() {
        news += " No later session confirms any yet.";
    } else {
        let tokens = units::count(Some(confirmed.iter().map(|proof| proof.tokens_saved).sum()));
        news +=
            &format!(" Later sessions confirm {}, which took {tokens} tokens of context.", confirmed.len());
    }
    if proofs.iter().any(|proof| proof.confirmed == Some(false)) {
        news += " `agentctl doctor` has more on what is still on.";
    }
    let mut sorted: Vec<&Proof> = proofs.iter().collect();
    sorted.sort_by_key(|proof| (proof.confirmed != Some(false), std::cmp::Reverse(proof.tokens_saved)));
    let rows = sorted.iter().map(|proof| {
        vec![
            proof.switch.name.clone(),
            proof.switch.kind.into_str().into(),
            proof.switch.project.clone().unwrap_or("everywhere".into()),
            clock::local_date(proof.switch.since),
            units::count(Some(proof.tokens_saved)),
            proof_word(proof.confirmed).into(),
        ]
    });
    let columns = [
        Column::Name("name"),
        Column::Left("kind"),
        Column::Text("where"),
        Column::Left("since"),
        Column::Right("tokens"),
        Column::Left("proof"),
    ];
    format!("{}\n{}", view.paragraph(0, &news), table(view, 0, &columns, rows))
}

pub fn proof_word(confirmed: Option<bool>) -> &'static str {
    match confirmed {
        Some(true) => "gone",
        Some(false) => "still on",
        None => "not yet",
    }
}

fn described(switch: &Switched) -> String {
    let place = switch.project.as_ref().map_or(String::new(), |project| format!(" in {project}"));
    format!("the {} {}{place}", switch.kind.noun(), switch.name)
}

/// A line for each.
pub fn turned(verb: &str, switches: &[Switched], view: View<'_>) -> String {
    switches
        .iter()
        .map(|switch| wrap(&format!("{verb} {}", described(switch)), "", "  ", view.width))
        .collect()
}

/// What `disable` wrote, what that saves, and how to undo it.
pub fn disabled(switches: &[Switched], view: View<'_>) -> String {
    let Some(first) = switches.first() else { return String::new() };
    let saved = match switches.iter().map(|switch| switch.tokens).sum() {
        0 => "No saving is known yet".into(),
        tokens => format!("That saves an estimated {} tokens a session", units::count(Some(tokens))),
    };
    let news = format!(
        "Wrote {}. {saved}; after your next session, `agentctl disable` shows whether it worked.",
        first.file
    );
    turned("switched off", switches, view) + &view.paragraph(0, &news) + &view.how_to_undo()
}

pub fn already_off(switch: &Switched, line: usize, view: View<'_>) -> String {
    view.paragraph(0, &format!("{} is already off, in {}:{line}", switch.name, switch.file))
}

/// For `uninstall`, which leaves them as they are.
pub fn remaining(switches: &[Switched], view: View<'_>) -> String {
    if switches.is_empty() {
        return String::new();
    }
    let mut out = view.paragraph(
        0,
        "These stay switched off. `agentctl enable --all` undoes that, while the folder is there:",
    );
    for switch in switches {
        out += &wrap(&described(switch), "  ", "    ", view.width);
    }
    out
}

/// One warning for all the names that it applies to.
pub fn caution(caution: &Caution, names: &[&str], client: &Client, view: View<'_>) -> String {
    let names = some_of(names, 3);
    let version = client.version();
    match caution {
        Caution::ClientIgnoresIt => {
            format!("Claude Code {version} ignores the switch of {names}; upgrade it")
        }
        Caution::ClientNotKnown => format!(
            "no session says which Claude Code you run; 2.1.100 skips a settings file that denies {names}"
        ),
        Caution::NotInSubfolders => {
            format!("Claude Code {version} still lists {names} in the project's subfolders and worktrees")
        }
        Caution::Overridden(path, layer) => {
            let hint = if *layer == Layer::Managed { "" } else { "; --project switches it off there" };
            format!("{} still switches on {names} where it applies{hint}", view.path(path))
        }
        Caution::TakesOver(replacement) => {
            format!("the {} {} takes the place of {names}", replacement.kind.noun(), replacement.name)
        }
        Caution::NeededBy(caller) => {
            format!("the {} {} stays, and needs {names}", caller.kind.noun(), caller.name)
        }
        Caution::NamedIn(path, line) => format!("{}:{line} still names {names}", view.path(path)),
        Caution::AlsoStops(parts) => {
            format!("{names} also has {}, whose use cannot be seen", parts.join(", "))
        }
        Caution::SharedSettings(folders) if folders.is_empty() => {
            format!("that project's settings are your own by a link, so {names} is switched off everywhere")
        }
        Caution::SharedSettings(folders) => {
            let folders = some_of(folders.iter().map(|folder| view.path(folder)), 5);
            format!("{names} is also switched off in {folders}, which reads the same settings file")
        }
        Caution::AlsoSwitchesOff(items) => format!("the switch of {names} reaches {}", some_of(items, 5)),
        Caution::CostsMore => {
            format!("without {names}, Claude Code puts some 4k tokens more into its Workflow tool")
        }
    }
}
