//! Advice on an agent's model in words, for `tune`, `cost` and `show` alike.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::models::{Advice, AdviceKind, ModelSource};
use crate::config::families::short_model;
use crate::inventory::Scope;
use crate::output::{View, units};
use crate::sys::text::{counted, some_of};

/// What is amiss, and what it costs.
pub fn finding(advice: &Advice<'_>) -> String {
    let ran = format!(
        "{} on {} cost {}",
        counted(advice.runs, "run"),
        models_in_words(&advice.ran_on),
        units::money(Some(advice.cost_usd))
    );
    let model = &advice.wanted_model;
    // What an alias means differs between providers, and so does its price.
    let meant = models_in_words(&advice.priced_as);
    let outcome = match advice.saving_usd() {
        Some(saving) => format!("{meant} would save {}", units::money(Some(saving))),
        None => format!("{meant} would cost {}", units::money(Some(advice.wanted_usd))),
    };
    match advice.kind {
        AdviceKind::InheritsModel if advice.runs_by_request == advice.runs => {
            format!("is given its model by each call. {ran}; {outcome}.")
        }
        AdviceKind::InheritsModel => format!("takes the session's model. {ran}; {outcome}."),
        AdviceKind::ModelDiffers => format!("declares {model}, but {ran}; {outcome}."),
    }
}

pub fn models_in_words(models: &BTreeSet<String>) -> String {
    some_of(models.iter().map(|model| short_model(model)), 2)
}

pub fn file_to_edit(advice: &Advice<'_>, view: View<'_>) -> PathBuf {
    match advice.model_source {
        ModelSource::File(definition) => definition.path().into(),
        ModelSource::Variable => view.places.settings(),
        ModelSource::NewFile => view.places.agents().join(format!("{}.md", advice.agent)),
    }
}

/// What to edit.
pub fn remedy(advice: &Advice<'_>, view: View<'_>) -> String {
    let edit = edit(advice, view);
    if advice.kind == AdviceKind::ModelDiffers || advice.runs_by_request == 0 {
        return edit;
    }
    let calls = counted(advice.runs_by_request, "call");
    let asker = if advice.asking_skills.is_empty() {
        "the skill, command or CLAUDE.md".into()
    } else {
        format!("{}, the skill or command", some_of(&advice.asking_skills, 3))
    };
    format!("{edit} But {calls} gave a `model`, which overrides that: change {asker} that asks for it.")
}

fn edit(advice: &Advice<'_>, view: View<'_>) -> String {
    let model = &advice.wanted_model;
    let mut place = view.path(file_to_edit(advice, view));
    if let Some(line) = advice.model_source.line() {
        place += &format!(":{line}");
    }
    let definition = match advice.model_source {
        ModelSource::File(definition) => definition,
        ModelSource::Variable => {
            return format!(
                "Add \"CLAUDE_CODE_SUBAGENT_MODEL\": \"{model}\" to \"env\" in {place}. It also moves your own \
                 agents that name no model."
            );
        }
        ModelSource::NewFile => {
            return format!(
                "Create {place} with `name: {}`, a description and `model: {model}`. Its prompt and tools \
                 replace the built-in ones.",
                advice.agent
            );
        }
    };
    let mut words = match advice.kind {
        AdviceKind::ModelDiffers => format!(
            "A `model` in the call overrides {place}. Look for one in what calls it, and check \
             CLAUDE_CODE_SUBAGENT_MODEL."
        ),
        AdviceKind::InheritsModel if advice.model_source.line_of("model").is_some() => {
            format!("Change {place} to `model: {model}`.")
        }
        AdviceKind::InheritsModel => format!("Add `model: {model}` at {place}."),
    };
    if advice.kind == AdviceKind::ModelDiffers && advice.was_edited_since() {
        words += " The file has changed since those runs, which may have settled it.";
    } else if advice.kind == AdviceKind::InheritsModel && definition.source.scope == Scope::Plugin {
        words += " An update of the plugin undoes that.";
    }
    words
}
