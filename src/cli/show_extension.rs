//! `agentctl show`: which definition is meant, and the answer for other kinds than agents.

use std::path::Path;

use anyhow::Result;

use super::{Context, Exit, console, verdicts};
use crate::context::gather::Question;
use crate::context::rows::Row;
use crate::inventory::agents::BUILT_IN;
use crate::inventory::{Definition, names};
use crate::model::Kind;
use crate::show::extension::Shown;
use crate::show::{extension, obstacles};
use crate::sys::clock::Window;
use crate::sys::fault::fault;
use crate::sys::files::real_path;
use crate::sys::text::is_same_name;
use crate::usage::UsageIndex;
use crate::{context, prune, show};

pub fn run(
    wanted: &str,
    kind: Option<Kind>,
    as_json: bool,
    index: &UsageIndex<'_>,
    context: &Context,
) -> Result<Exit> {
    let mut review = verdicts::quiet_review_of(index, &Kind::ALL, None, context)?;
    prune::gather::add_projects(index, &mut review.items, None)?;
    let question = Question { window: &Window::all(), project: None, cwd: &context.cwd };
    let footprint = context::gather::footprint(index, &review, question)?;
    let picked = pick(wanted, kind, &footprint.rows, index, context);
    // Where nothing was found, any file that cannot be read may be the reason.
    let mut unreadable = review.unreadable.clone();
    if let Some(definition) = picked.as_ref().ok().and_then(|row| row.definition()) {
        let is_inside =
            |path: &Path| definition.kind() == Kind::Plugin && path.starts_with(definition.path());
        unreadable.retain(|file| file.affects.includes(definition) || is_inside(&file.path));
    }
    verdicts::warn_of(&unreadable, context);
    let row = picked?;
    let obstacles = match row.definition() {
        Some(definition) => show::gather::obstacles(index, definition, row.sent, &context.cwd)?,
        None => obstacles::of_listing(row.sent).into_iter().collect(),
    };
    let uses = show::gather::uses_of(index, &row.id, row.definition())?;
    let shown = Shown { row, footprint: &footprint, uses, obstacles, limits: review.limits };
    if as_json {
        console::print_json(context::json::ExtensionJson::new(&shown, context.view()))
    } else {
        console::print(&extension::text(&shown, context.view()))
    }
}

/// People know a skill by what they type: its alias, or its name without the plugin's prefix.
fn is_typed_as(definition: &Definition, name: &str) -> bool {
    let Some(skill) = definition.skill() else { return false };
    let bare = definition
        .name()
        .split_once(':')
        .filter(|_| definition.source.plugin.is_some())
        .map(|(_, bare)| bare);
    skill.alias.as_deref() == Some(name) || bare == Some(name)
}

fn pick<'a>(
    wanted: &str,
    kind: Option<Kind>,
    rows: &'a [Row<'a>],
    index: &'a UsageIndex<'_>,
    context: &Context,
) -> Result<&'a Row<'a>> {
    let among: Vec<&Row> = rows.iter().filter(|row| kind.is_none_or(|kind| row.id.kind == kind)).collect();
    let name = wanted.strip_prefix('/').unwrap_or(wanted);
    let mut found = among.clone();
    found.retain(|row| is_same_name(&row.id.name, name));
    if found.is_empty() {
        let path = real_path(&context.resolve(wanted.as_ref()));
        let is_at_path = |definition: &Definition| {
            [path.join("SKILL.md"), path.clone()].contains(&real_path(definition.path()))
        };
        found = among.clone();
        found.retain(|row| {
            row.id.has_short_name(name) || path.exists() && row.definition().is_some_and(is_at_path)
        });
    }
    if found.is_empty() {
        found = among.clone();
        found.retain(|row| row.definition().is_some_and(|definition| is_typed_as(definition, name)));
    }
    let Some(first) = found.first().copied() else {
        let mut known: Vec<(&str, Kind)> = among.iter().map(|row| (&*row.id.name, row.id.kind)).collect();
        if kind.is_none_or(|kind| kind == Kind::Agent) {
            known.extend(BUILT_IN.map(|name| (name, Kind::Agent)));
        }
        let nearest = names::nearest(wanted, known.iter().map(|(name, _)| *name));
        let near_kind = known.iter().rfind(|(name, _)| Some(*name) == nearest).map(|(_, kind)| *kind);
        let noun = kind.or(near_kind).map_or("agent", Kind::noun);
        let is_any_kind = kind.is_none() && nearest.is_none();
        let rest = if is_any_kind { ", nor anything of another kind" } else { "" };
        return Err(fault(
            format!("there is no {noun} named `{wanted}`{rest}"),
            nearest.map_or("`agentctl context --all` lists them all".into(), |name| {
                format!("did you mean `{name}`?")
            }),
        ));
    };
    if found.len() == 1 {
        return Ok(first);
    }
    let is_one_kind = found.iter().all(|row| row.id.kind.namespace() == first.id.kind.namespace());
    let definitions: Vec<&Definition> = found.iter().filter_map(|row| row.definition()).collect();
    if is_one_kind && let [definition] = show::gather::loaded_in(index, &definitions, &context.cwd)[..] {
        found.retain(|row| row.definition().is_some_and(|each| each.key == definition.key));
        return Ok(found[0]);
    }
    let mut choices = String::new();
    for row in &found {
        let place =
            row.definition().map(|definition| definition.key.section.as_deref().unwrap_or(definition.path()));
        let place = place.map_or(row.scope().into(), |path| context.view().path(path));
        choices += &format!("\n  {} {} ({place})", row.id.kind.into_str(), row.id.name);
    }
    let hint = if is_one_kind { "give the path, or run this in its project" } else { "add --kind" };
    Err(fault(format!("`{wanted}` could mean any of these:{choices}"), hint))
}
