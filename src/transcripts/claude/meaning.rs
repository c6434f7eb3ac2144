//! What a record means. This is decided here once, for the ledger and the report alike.

use serde_json::Value;

use super::facts::{Call, Notice};
use super::record::{Block, Record, text_of};
use super::results::ToolResult;
use super::uses::UseTarget;
use super::{api_errors, listings, notices, results, uses};
use crate::model::Cloud;
use crate::model::event::{Ending, Response};
use crate::model::limit::Limit;
use crate::model::listing::Listing;
use crate::model::uses::How;
use crate::model::{CacheMiss, call_key};
use crate::model::{Cause, Request};
use crate::sys::clock::Millis;
use crate::sys::raw::Raw;
use crate::sys::raw::json_fields;
use crate::sys::stable_hash;

const LOCAL_COMMANDS: [&str; 4] = ["<command-", "<bash-", "<local-command", "/"];
/// A model can write anything in a call, and this is stored.
const LONGEST_MODEL: usize = 100;
const LONGEST_TOOL: usize = 200;

pub enum Meaning<'a> {
    /// `may_be_local` marks a command that opens a turn only if the model answers it.
    Prompt {
        may_be_local: bool,
    },
    Interrupt,
    Response(Response),
    /// A request that failed for good.
    ApiError {
        ending: Ending,
        cause: Option<Cause>,
        limit: Option<Limit>,
    },
    Retry(Option<Cause>),
    Call(ToolCall<'a>),
    Result(ToolResult<'a>),
    Compaction {
        is_automatic: bool,
    },
    HookFailure {
        hook: String,
        output: Raw<'a>,
        cause: Option<Cause>,
    },
    /// The errors of a turn's Stop hooks, which mix failures with blocks.
    StopErrors(Raw<'a>),
    StopBlocked,
    ToolSetChange,
    Notice(Notice),
    Listing(Listing),
    /// A use that has no tool call of its own.
    Use(UseTarget, How),
    /// A typed skill that Claude Code would not run.
    Refusal(UseTarget),
    /// The text of a skill or command. Only a skill's names its folder.
    Body {
        call: Option<String>,
        folder: Option<String>,
    },
    /// A typed skill that runs in the background, as the agent with this id.
    SkillLaunch {
        agent_id: String,
        skill: String,
    },
    /// The path of a subfolder's CLAUDE.md or rule, which the session was given.
    NestedInstructions(String),
    /// The name given to `claude --agent`.
    SessionAgent(String),
    /// Claude Code's own count for the session so far.
    CountedTokens(u64),
    /// The checkout that a worktree session left.
    Checkout(String),
    Title {
        text: String,
        is_chosen: bool,
    },
}

pub struct ToolCall<'a> {
    pub id: String,
    pub tool: String,
    pub input: Raw<'a>,
    pub purpose: Purpose,
}

pub enum Purpose {
    /// It starts an agent, or may wake one.
    Agent(Box<Call>),
    /// Its result may say how a background task ended.
    TaskStatus,
    /// Its result says how to continue the workflow.
    Workflow,
    Use(UseTarget, How),
    Other,
}

/// Hands each meaning of a record to `take`, in order. `ts` is the record's time.
pub fn read<'a>(record: &'a Record<'a>, ts: Millis, take: &mut dyn FnMut(Meaning<'a>)) {
    let mut title = |text: Raw<'_>, is_chosen| {
        if let Some(text) = text.string() {
            take(Meaning::Title { text, is_chosen });
        }
    };
    match record.kind.text().as_deref().unwrap_or_default() {
        "ai-title" => title(record.ai_title, false),
        "custom-title" => title(record.custom_title, true),
        "assistant" => read_assistant(record, ts, take),
        "user" => read_user(record, ts, take),
        "system" => read_system(record, take),
        "attachment" => read_attachment(record, ts, take),
        "queue-operation" if record.operation.is("enqueue") => {
            // Each is queued on its own, so a second one can only be quoted text.
            if let Some(notice) = notices::of_tasks(&text_of(record.content), ts).into_iter().next() {
                take(Meaning::Notice(Notice { repeated: false, ..notice }));
            }
        }
        "api-request-shape" => {
            if let Some(listing) = listings::of_request_shape(record.shape) {
                take(Meaning::Listing(listing));
            }
        }
        "cost-state" => take(Meaning::CountedTokens(counted_tokens(record.model_usage))),
        "agent-setting" => {
            if let Some(name) = record.agent_setting.string() {
                take(Meaning::SessionAgent(name));
            }
        }
        "worktree-state" => {
            let state: Value = record.worktree_session.parse().unwrap_or_default();
            if let Some(folder) = state["originalCwd"].as_str() {
                take(Meaning::Checkout(folder.into()));
            }
        }
        _ => {}
    }
}

fn read_assistant<'a>(record: &'a Record<'a>, ts: Millis, take: &mut dyn FnMut(Meaning<'a>)) {
    let message = &record.message;
    let is_error = record.is_api_error_message.is_true();
    let ending = match message.stop_reason.text().as_deref() {
        Some("max_tokens" | "model_context_window_exceeded") => Some(Ending::TokenLimit),
        Some("refusal") => Some(Ending::Refusal),
        _ if record.error.is("max_output_tokens") || record.api_error.is("max_output_tokens") => {
            Some(Ending::TokenLimit)
        }
        _ if is_error => Some(Ending::Error),
        Some("end_turn" | "stop_sequence") => Some(Ending::Completed),
        _ => None,
    };
    if is_error {
        let cause = match ending {
            Some(Ending::TokenLimit) => Some(Cause::TokenLimit),
            Some(Ending::Refusal) => Some(Cause::Refusal),
            _ => api_errors::cause_of_record(record),
        };
        let limit = api_errors::limit_of_record(record, ts);
        return take(Meaning::ApiError { ending: ending.unwrap_or(Ending::Error), cause, limit });
    }
    // Claude Code signs its own notices so. They are no request.
    if message.model.is("<synthetic>") {
        return;
    }

    let tokens = message.usage.tokens();
    let mut request = Request {
        ts,
        model: message.model.text().unwrap_or_default().into(),
        tokens: tokens.unwrap_or_default(),
        counted: tokens.is_some() && message.stop_reason.is_present(),
        fast: message.usage.speed.is("fast"),
        us_only: message.usage.inference_geo.is("us"),
        web_searches: message.usage.server_tool_use.web_search_requests.count().unwrap_or(0),
        advisors: message.usage.advisors(),
        is_silent: !record.has_text(),
        cache_miss: cache_miss(message.diagnostics),
        ..Request::default()
    };
    let mut calls = Vec::new();
    for block in record.blocks("tool_use") {
        if let (Some(id), Some(tool)) = (block.id.string(), block.name.string()) {
            request.tools.insert(call_key(&id), tool[..tool.floor_char_boundary(LONGEST_TOOL)].into());
            let purpose = purpose(record, block, &tool, ts);
            calls.push(ToolCall { id, tool, input: block.input, purpose });
        }
    }
    request.cloud = cloud(&request.model, message.id, calls.first());
    take(Meaning::Response(Response {
        key: record.response_key(),
        provider: None,
        has_text: !request.is_silent,
        request,
        has_usage: tokens.is_some(),
        ending,
    }));
    for call in calls {
        let printed = if call.tool == "Bash" { uses::of_bash_call(call.input) } else { Vec::new() };
        take(Meaning::Call(call));
        for (target, how) in printed {
            take(Meaning::Use(target, how));
        }
    }
}

/// A cloud shows in its model ids, or in the ids that it gives to messages and calls.
fn cloud(model: &str, message_id: Raw<'_>, call: Option<&ToolCall<'_>>) -> Option<Cloud> {
    let has_ids = |message_start: &str, call_start: &str| {
        message_id.json().starts_with(message_start)
            || call.is_some_and(|call| call.id.starts_with(call_start))
    };
    let is_plain = model.starts_with("claude");
    if has_ids("\"msg_bdrk_", "toolu_bdrk_")
        || !is_plain && (model.contains("anthropic.claude") || model.contains(":bedrock:"))
    {
        Some(Cloud::Bedrock)
    } else if has_ids("\"msg_vrtx_", "toolu_vrtx_") || is_plain && model.contains('@') {
        Some(Cloud::Vertex)
    } else {
        None
    }
}

fn purpose(record: &Record<'_>, block: &Block<'_>, tool: &str, ts: Millis) -> Purpose {
    json_fields! {
        struct Input {
            subagent_type = "subagent_type",
            description = "description",
            summary = "summary",
            model = "model",
            prompt = "prompt",
            resume = "resume",
            name = "name",
            run_in_background = "run_in_background",
        }
    }

    match tool {
        "Agent" | "Task" | "SendMessage" => {
            let input: Input = block.input.split();
            Purpose::Agent(Box::new(Call {
                id: block.id.string().unwrap_or_default(),
                ts,
                uuid: record.uuid.string().unwrap_or_default(),
                response: record.response_key(),
                is_message: tool == "SendMessage",
                agent_type: input.subagent_type.string(),
                model: input.model.string().filter(|model| model.len() <= LONGEST_MODEL),
                description: input.description.string().or(input.summary.string()).unwrap_or_default(),
                prompt: input.prompt.text().map(|prompt| stable_hash(prompt.trim())),
                resumes: input.resume.string(),
                teammate: input.name.string(),
                background: input.run_in_background.parse(),
                cwd: record.cwd.string(),
                caller: block.caller.parse::<Value>().map(|caller| caller.to_string()),
                copied_from: record.copied_from(),
                skill: record.attribution_skill.string(),
            }))
        }
        "Workflow" => Purpose::Workflow,
        "TaskOutput" | "TaskStop" | "AgentOutputTool" | "KillShell" => Purpose::TaskStatus,
        _ => match uses::of_call(tool, block.input) {
            Some((target, how)) => Purpose::Use(target, how),
            None => Purpose::Other,
        },
    }
}

fn read_user<'a>(record: &'a Record<'a>, ts: Millis, take: &mut dyn FnMut(Meaning<'a>)) {
    let mut has_results = false;
    for block in record.blocks("tool_result") {
        has_results = true;
        if let Some(result) = ToolResult::read(record, block) {
            take(Meaning::Result(result));
        }
    }
    if record.is_compact_summary.is_true() {
        return;
    }

    let is_meta = record.is_meta.is_true();
    let texts: Vec<_> = record.texts().collect();
    let opening = texts.first().map_or("", |text| &**text);
    if texts.iter().any(|text| text.starts_with(results::INTERRUPTED)) {
        take(Meaning::Interrupt);
    } else if opening.starts_with("Stop hook feedback") {
        take(Meaning::StopBlocked);
    } else if !has_results && !is_meta {
        take(Meaning::Prompt { may_be_local: LOCAL_COMMANDS.iter().any(|start| opening.starts_with(start)) });
    }

    for text in &texts {
        for notice in notices::of_tasks(text, ts).into_iter().chain(notices::of_teammates(text, ts)) {
            take(Meaning::Notice(notice));
        }
        for (target, how) in uses::of_typed_shell(text) {
            take(Meaning::Use(target, how));
        }
        if let Some((target, how)) = uses::of_command(text, is_meta) {
            take(Meaning::Use(target, how));
        } else if is_meta {
            take(Meaning::Body {
                call: record.source_tool_use_id.string(),
                folder: uses::skill_folder(text),
            });
        }
    }
}

fn read_system<'a>(record: &'a Record<'a>, take: &mut dyn FnMut(Meaning<'a>)) {
    match record.subtype.text().as_deref().unwrap_or_default() {
        "api_error" => {
            let error: Value = record.error.parse().unwrap_or_default();
            let status = error["status"].as_u64().and_then(|status| u16::try_from(status).ok());
            take(Meaning::Retry(status.map(Cause::Http)));
        }
        "compact_boundary" => {
            let about: Value = record.compact_metadata.parse().unwrap_or_default();
            take(Meaning::Compaction { is_automatic: about["trigger"] == "auto" });
        }
        "stop_hook_summary" if !record.hook_errors.items().is_empty() => {
            take(Meaning::StopErrors(record.hook_errors));
        }
        "local_command" => {
            let text = text_of(record.content);
            if let Some(target) = uses::of_refusal(&text) {
                take(Meaning::Refusal(target));
            } else if let Some((agent_id, skill)) = uses::of_launch(&text) {
                take(Meaning::SkillLaunch { agent_id, skill });
            }
        }
        _ => {}
    }
}

fn read_attachment<'a>(record: &'a Record<'a>, ts: Millis, take: &mut dyn FnMut(Meaning<'a>)) {
    let attachment = &record.attachment;
    let kind = attachment.kind.text().unwrap_or_default();
    match &*kind {
        "queued_command" => {
            for notice in notices::of_tasks(&text_of(attachment.prompt), ts) {
                take(Meaning::Notice(notice));
            }
        }
        "hook_non_blocking_error" | "hook_error_during_execution" => take(Meaning::HookFailure {
            hook: attachment.hook_name.string().unwrap_or("unnamed".into()),
            output: attachment.stderr,
            cause: attachment.exit_code.parse().map(Cause::Exit),
        }),
        // Without `timedOut`, it was the user who cancelled.
        "hook_cancelled" if attachment.timed_out.is_true() => take(Meaning::HookFailure {
            hook: attachment.hook_name.string().unwrap_or("unnamed".into()),
            output: attachment.stderr,
            cause: Some(Cause::Timeout),
        }),
        // The agent answers it, and so goes on as if its stop had been blocked.
        "hook_additional_context" if attachment.hook_event.is("SubagentStop") => take(Meaning::StopBlocked),
        "mcp_resource" => {
            if let Some(server) = attachment.server.string() {
                take(Meaning::Use(UseTarget::Server(server), How::Resource));
            }
        }
        "file" => {
            if let Some((target, how)) = attachment.filename.text().and_then(|path| uses::of_file(&path)) {
                take(Meaning::Use(target, how));
            }
        }
        "nested_memory" => {
            if let Some(path) = attachment.path.string() {
                take(Meaning::NestedInstructions(path));
            }
        }
        "deferred_tools_delta" => take(Meaning::ToolSetChange),
        _ => {}
    }
    if let Some(listing) = listings::of_attachment(&kind, attachment) {
        take(Meaning::Listing(listing));
    }
}

fn cache_miss(diagnostics: Raw<'_>) -> Option<CacheMiss> {
    let mut diagnostics: Value =
        Some(diagnostics).filter(|json| json.json().contains("_changed"))?.parse()?;
    serde_json::from_value(diagnostics.pointer_mut("/cache_miss_reason/type")?.take()).ok()
}

/// All the tokens that Claude Code itself has counted in a session.
fn counted_tokens(usage_by_model: Raw<'_>) -> u64 {
    let counts = usage_by_model.fields().into_iter().flat_map(|(_, usage)| usage.fields());
    let kinds = ["inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens"];
    counts
        .filter(|(key, _)| kinds.contains(key))
        .filter_map(|(_, count)| count.count())
        .fold(0, u64::saturating_add)
}
