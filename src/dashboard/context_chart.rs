//! The dashboard's picture of what fills the context, used against idle.

use maud::{Markup, html};

use crate::context;
use crate::context::rows::{ContextCosts, Load};
use crate::context::text::PARTS;
use crate::model::Kind;
use crate::output::html::text;
use crate::output::units;

const MOST_LINES: usize = 6;

struct Bar {
    label: String,
    load: Load,
    bundled_tokens: u64,
}

pub fn section(all: &ContextCosts<'_>) -> Markup {
    let mut kinds = Vec::new();
    for kind in PARTS {
        let bundled_tokens = all.bundled_tokens(Some(kind));
        kinds.push(Bar { label: context::text::plural(kind), load: all.load(Some(kind)), bundled_tokens });
    }
    kinds.retain(|bar| bar.load.tokens > 0);
    let mut plugins = Vec::new();
    for row in all.of_kind(Kind::Plugin).filter(|row| row.load.tokens > 0) {
        plugins.push(Bar { label: row.id.name.clone(), load: row.load, bundled_tokens: 0 });
    }
    let widest = kinds.iter().chain(&plugins).map(|bar| bar.load.tokens).max().unwrap_or(1);
    html! {
        @if !kinds.is_empty() {
            section {
                h2 { "What fills the context " span.note { "estimated tokens; use over the last " (all.window.label) } }
                p { (text(&context::text::answer(all, None, "a session"))) }
                @for warning in all.warnings() { p.note { (context::text::warning(&warning)) } }
                ul.legend {
                    li { i.s0 {} "used" }
                    li { i.s1 {} "idle" }
                    @if all.bundled_tokens(None) > 0 { li { i.s7 {} "Claude Code's own" } }
                }
                .loads {
                    @for bar in &kinds { (line(bar, widest, all)) }
                    @if !plugins.is_empty() { p.note { "Of that, from plugins:" } }
                    @for bar in plugins.iter().take(MOST_LINES) { (line(bar, widest, all)) }
                    @if plugins.len() > MOST_LINES { p.note { "and " (plugins.len() - MOST_LINES) " more" } }
                }
            }
        }
    }
}

fn line(bar: &Bar, widest: u64, all: &ContextCosts<'_>) -> Markup {
    let Load { tokens, idle_tokens, idle_usd, .. } = bar.load;
    let used = tokens - idle_tokens - bar.bundled_tokens;
    let parts =
        [("s0", "used", used), ("s1", "idle", idle_tokens), ("s7", "Claude Code's own", bar.bundled_tokens)];
    html! {
        span { (text(&bar.label)) }
        span.bar {
            @for (class, meaning, size) in parts.into_iter().filter(|(_, _, size)| *size > 0) {
                i class=(class) title={ (meaning) ": " (size) } style=(format!("width:{:.1}%", 100.0 * size as f64 / widest as f64)) {}
            }
        }
        span.note.number {
            (units::count(Some(idle_tokens))) " of " (units::count(Some(tokens))) " idle"
            @if idle_usd > 0.0 { " · " (context::text::cost(idle_usd, all)) }
        }
    }
}
