//! The few fields of a transcript record that agentctl reads.

use std::borrow::Cow;

use crate::model::Tokens;
use crate::sys::clock::Millis;
use crate::sys::jsonl::Damage;
use crate::sys::lines::Line;
use crate::sys::raw::Raw;
use crate::sys::raw::json_fields;
use crate::sys::split::{Fill, Splitter};
use crate::sys::{clock, jsonl, stable_hash};

json_fields! {
    pub struct Record {
        kind = "type",
        subtype = "subtype",
        uuid = "uuid",
        parent_uuid = "parentUuid",
        session_id = "sessionId",
        request_session_id = "requestSessionId",
        forked_from: ForkedFrom<'a> = "forkedFrom",
        request_id = "requestId",
        timestamp = "timestamp",
        cwd = "cwd",
        is_sidechain = "isSidechain",
        is_meta = "isMeta",
        is_compact_summary = "isCompactSummary",
        compact_metadata = "compactMetadata",
        hook_errors = "hookErrors",
        error = "error",
        is_api_error_message = "isApiErrorMessage",
        agent_setting = "agentSetting",
        attribution_skill = "attributionSkill",
        hook_infos = "hookInfos",
        worktree_session = "worktreeSession",
        operation = "operation",
        content = "content",
        tool_denial_kind = "toolDenialKind",
        tool_denial_by_person = "toolDenialByPerson",
        permission_decision = "permissionDecision",
        tool_use_result = "toolUseResult",
        tool_ends_turn = "toolEndsTurn",
        source_tool_use_id = "sourceToolUseID",
        api_error_status = "apiErrorStatus",
        api_error = "apiError",
        quota_limits = "quotaLimits",
        effort = "effort",
        team_name = "teamName",
        agent_name = "agentName",
        version = "version",
        ai_title = "aiTitle",
        custom_title = "customTitle",
        shape = "shape",
        rendered = "rendered",
        model_usage = "modelUsage",
        tool_call_ended = "toolCallEnded",
        interrupted_by_system = "interruptedBySystem",
        message: Message<'a> = "message",
        attachment: Attachment<'a> = "attachment",
    }
}

json_fields! {
    pub struct Message {
        id = "id",
        model = "model",
        stop_reason = "stop_reason",
        diagnostics = "diagnostics",
        usage: Usage<'a> = "usage",
        content: Content<'a> = "content",
    }
}

json_fields! {
    pub struct Block {
        kind = "type",
        text = "text",
        id = "id",
        name = "name",
        input = "input",
        caller = "caller",
        tool_use_id = "tool_use_id",
        is_error = "is_error",
        content = "content",
    }
}

json_fields! {
    pub struct Usage {
        input_tokens = "input_tokens",
        output_tokens = "output_tokens",
        cache_read_input_tokens = "cache_read_input_tokens",
        cache_creation_input_tokens = "cache_creation_input_tokens",
        cache_creation: CacheCreation<'a> = "cache_creation",
        speed = "speed",
        inference_geo = "inference_geo",
        server_tool_use: ServerToolUse<'a> = "server_tool_use",
        iterations = "iterations",
        // These two are set in an iteration.
        kind = "type",
        model = "model",
    }
}

json_fields! {
    pub struct ServerToolUse {
        web_search_requests = "web_search_requests",
    }
}

json_fields! {
    pub struct CacheCreation {
        ephemeral_1h_input_tokens = "ephemeral_1h_input_tokens",
    }
}

json_fields! {
    pub struct Attachment {
        kind = "type",
        prompt = "prompt",
        content = "content",
        names = "names",
        is_initial = "isInitial",
        added_types = "addedTypes",
        added_names = "addedNames",
        added_lines = "addedLines",
        added_blocks = "addedBlocks",
        removed_types = "removedTypes",
        removed_names = "removedNames",
        failed_mcp_servers = "failedMcpServers",
        needs_auth_mcp_servers = "needsAuthMcpServers",
        entries = "entries",
        tools = "tools",
        server = "server",
        filename = "filename",
        exit_code = "exitCode",
        hook_name = "hookName",
        stderr = "stderr",
        hook_event = "hookEvent",
        duration_ms = "durationMs",
        timed_out = "timedOut",
        files = "files",
        path = "path",
        system_prompt = "systemPrompt",
        cli_prefix = "cliPrefix",
        command = "command",
    }
}

json_fields! {
    pub struct ForkedFrom {
        session_id = "sessionId",
    }
}

/// A message's content: a string, or a list of blocks.
#[derive(Default)]
pub struct Content<'a> {
    pub text: Raw<'a>,
    pub blocks: Vec<Block<'a>>,
}

impl<'a> Fill<'a> for Content<'a> {
    fn fill(&mut self, json: &mut Splitter<'a>) -> Option<()> {
        if json.peek()? == b'[' { self.blocks.fill(json) } else { self.text.fill(json) }
    }
}

/// Hands every whole record of a line to `take`.
pub fn each(line: &Line<'_>, mut take: impl FnMut(&Record<'_>)) -> Option<Damage> {
    jsonl::read(line, "sessionId", &mut |text| {
        let mut record = Record::default();
        let mut json = Splitter::new(text);
        if record.fill(&mut json).is_none() || json.peek().is_some() {
            return Err(serde::de::Error::custom("not one JSON object"));
        }
        take(&record);
        Ok(())
    })
}

impl<'a> Record<'a> {
    pub fn time(&self) -> Option<Millis> {
        clock::parse(&self.timestamp.text()?)
    }

    pub fn blocks(&self, kind: &'static str) -> impl Iterator<Item = &Block<'a>> {
        self.message.content.blocks.iter().filter(move |block| block.kind.is(kind))
    }

    /// What was typed or said, without tool results or thinking.
    pub fn texts(&self) -> impl Iterator<Item = Cow<'_, str>> {
        self.raw_texts().filter_map(Raw::text)
    }

    pub fn raw_texts(&self) -> impl Iterator<Item = Raw<'a>> {
        self.blocks("text").map(|block| block.text).chain([self.message.content.text])
    }

    pub fn first_text(&self) -> Cow<'_, str> {
        self.texts().next().unwrap_or_default()
    }

    pub fn has_text(&self) -> bool {
        self.raw_texts().any(|raw| {
            let opens_with_a_word =
                raw.escaped_text().is_some_and(|text| text.starts_with(char::is_alphanumeric));
            opens_with_a_word || raw.text().is_some_and(|text| !text.trim().is_empty())
        })
    }

    pub fn is_message(&self) -> bool {
        self.kind.is("assistant") || self.kind.is("user")
    }

    /// `name@team`, in the transcript of a teammate that has a pane of its own.
    pub fn pane(&self) -> Option<String> {
        let name = self.agent_name.string().filter(|name| name != "team-lead")?;
        Some(format!("{name}@{}", self.team_name.string()?))
    }

    /// The same for every line of one response.
    pub fn response_key(&self) -> u64 {
        let id =
            [self.message.id, self.request_id, self.uuid, self.timestamp].into_iter().find_map(Raw::text);
        stable_hash(id.unwrap_or_default().as_bytes())
    }

    /// The session that a copied record says it came from.
    pub fn copied_from(&self) -> Option<String> {
        self.request_session_id.string().or_else(|| self.forked_from.session_id.string())
    }
}

impl Usage<'_> {
    /// Other iterations repeat the usage. An advisor's is charged on top.
    pub fn advisors(&self) -> Vec<(String, Tokens)> {
        const ADVISOR: &str = "advisor_message";
        let mut advisors = Vec::new();
        if self.iterations.json().contains(ADVISOR) {
            for iteration in self.iterations.items() {
                let usage: Usage = iteration.split();
                if usage.kind.is(ADVISOR) {
                    advisors
                        .push((usage.model.string().unwrap_or_default(), usage.tokens().unwrap_or_default()));
                }
            }
        }
        advisors
    }

    /// `None` where the response records no usage at all.
    pub fn tokens(&self) -> Option<Tokens> {
        let count = |field: Raw<'_>| field.count().unwrap_or(0);
        let cache_write_1h = count(self.cache_creation.ephemeral_1h_input_tokens);
        (self.input_tokens.is_present() || self.output_tokens.is_present()).then(|| Tokens {
            input: count(self.input_tokens),
            output: count(self.output_tokens),
            cache_read: count(self.cache_read_input_tokens),
            cache_write: count(self.cache_creation_input_tokens).max(cache_write_1h),
            cache_write_1h,
        })
    }
}

/// The text of a field that is a string or a list of content blocks.
pub fn text_of(content: Raw<'_>) -> Cow<'_, str> {
    content.text().unwrap_or_else(|| {
        let texts = content.items().into_iter().filter_map(|item| item.split::<Block>().text.text());
        texts.collect::<Vec<_>>().join("\n").into()
    })
}
