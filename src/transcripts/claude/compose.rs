//! Writes transcripts as Claude Code does, for the demo, the tests and the benchmark.

use serde_json::{Value, json};

use crate::sys::clock;
use crate::sys::clock::Millis;

/// One transcript being written. Every record moves its clock on a little.
#[derive(Clone)]
pub struct Script {
    pub session: String,
    pub cwd: String,
    pub model: String,
    pub now: Millis,
    /// Input, output, cache read and cache write tokens of each response from here on.
    pub usage: [u64; 4],
    pub records: Vec<Value>,
    agent: Option<String>,
    last_uuid: Option<String>,
    ids: u64,
}

impl Script {
    pub fn new(session: &str, cwd: &str, now: Millis) -> Self {
        Self {
            session: session.into(),
            cwd: cwd.into(),
            model: "claude-sonnet-4-5".into(),
            now,
            usage: [10, 100, 1000, 200],
            records: Vec::new(),
            agent: None,
            last_uuid: None,
            ids: xxhash_rust::xxh3::xxh3_64(session.as_bytes()),
        }
    }

    /// The transcript of a subagent that starts now.
    pub fn subagent(&self, id: &str) -> Self {
        let fresh = Self::new(&format!("{}/{id}", self.session), &self.cwd, self.now);
        Self { session: self.session.clone(), model: self.model.clone(), agent: Some(id.into()), ..fresh }
    }

    pub fn text(&self) -> String {
        self.records.iter().map(|record| format!("{record}\n")).collect()
    }

    /// Sixteen hex digits that no other script gives.
    pub fn fresh_id(&mut self) -> String {
        self.ids = xxhash_rust::xxh3::xxh3_64(&self.ids.to_le_bytes());
        format!("{:016x}", self.ids)
    }

    pub fn fresh_uuid(&mut self) -> String {
        let hex = self.fresh_id() + &self.fresh_id();
        [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
    }

    /// Appends a record with the fields that every message has, and returns it for adjustment.
    pub fn record(&mut self, kind: &str, fields: Value) -> &mut Value {
        self.now += 10;
        let uuid = self.fresh_uuid();
        let parent = self.last_uuid.replace(uuid.clone());
        let mut record = json!({"parentUuid": parent, "isSidechain": self.agent.is_some(), "type": kind});
        let common = json!({"uuid": uuid, "timestamp": clock::iso(self.now), "cwd": self.cwd, "sessionId": self.session});
        let agent = self.agent.as_ref().map_or(json!({}), |id| json!({"agentId": id}));
        for (key, value) in [agent, fields, common].iter().filter_map(Value::as_object).flatten() {
            record[key] = value.clone();
        }
        let at = self.records.len();
        self.records.push(record);
        &mut self.records[at]
    }

    pub fn prompt(&mut self, text: &str) -> &mut Value {
        self.record("user", json!({"message": {"role": "user", "content": text}}))
    }

    /// One response, written as a line per block.
    pub fn respond(&mut self, blocks: Vec<Value>, stop_reason: &str) {
        let id = format!("msg_{}", self.fresh_id());
        let [input, output, read, write] = self.usage;
        let usage = json!({"input_tokens": input, "output_tokens": output,
            "cache_read_input_tokens": read, "cache_creation_input_tokens": write});
        for block in blocks {
            let message = json!({"id": id, "role": "assistant", "model": self.model, "content": [block],
                "stop_reason": stop_reason, "usage": usage});
            self.record("assistant", json!({"message": message}));
        }
    }

    pub fn say(&mut self, text: &str) {
        self.respond(vec![json!({"type": "text", "text": text})], "end_turn");
    }

    /// One response that calls several tools at once. Returns the ids of the calls.
    pub fn calls(&mut self, calls: &[(&str, Value)]) -> Vec<String> {
        let ids: Vec<String> = calls.iter().map(|_| format!("toolu_01{0}{0:.6}", self.fresh_id())).collect();
        let block = |((name, input), id): (&(&str, Value), &String)| json!({"type": "tool_use", "id": id, "name": name, "input": input});
        self.respond(calls.iter().zip(&ids).map(block).collect(), "tool_use");
        ids
    }

    pub fn call(&mut self, tool: &str, input: Value) -> String {
        self.calls(&[(tool, input)]).remove(0)
    }

    pub fn call_agent(&mut self, agent_type: &str, description: &str) -> String {
        self.call(
            "Agent",
            json!({"description": description, "prompt": description, "subagent_type": agent_type}),
        )
    }

    pub fn result(&mut self, call: &str, text: &str) -> &mut Value {
        let block = json!({"tool_use_id": call, "type": "tool_result", "content": text});
        self.record("user", json!({"message": {"role": "user", "content": [block]}}))
    }

    pub fn error(&mut self, call: &str, text: &str) {
        self.result(call, text)["message"]["content"][0]["is_error"] = true.into();
    }

    /// The result of an agent that ran in the foreground.
    #[allow(dead_code, reason = "the demo's agents all run in the background")]
    pub fn finished(&mut self, call: &str, agent: &str) {
        self.result(call, "Done.")["toolUseResult"] = json!({"status": "completed", "agentId": agent});
    }

    /// The stub that answers the call of a background agent.
    pub fn launched(&mut self, call: &str, agent: &str) {
        let text = format!("Async agent launched successfully.\nagentId: {agent} (internal)");
        self.result(call, &text)["toolUseResult"] = json!({"status": "async_launched", "agentId": agent});
    }

    /// A background agent's end: queued at once, then delivered.
    pub fn notify(&mut self, call: &str, agent: &str, status: &str) {
        let text = format!(
            "<task-notification>\n<task-id>{agent}</task-id>\n<tool-use-id>{call}</tool-use-id>\n\
             <status>{status}</status>\n<result>Done.</result>\n</task-notification>"
        );
        self.records.push(json!({"type": "queue-operation", "operation": "enqueue",
            "timestamp": clock::iso(self.now), "sessionId": self.session, "content": text}));
        self.prompt(&text);
    }

    /// The listing of agents listed, as names with descriptions.
    pub fn offer(&mut self, agents: &[(&str, &str)]) {
        let names: Vec<&str> = agents.iter().map(|(name, _)| *name).collect();
        let lines: Vec<String> =
            agents.iter().map(|(name, about)| format!("- {name}: {about} (Tools: All tools)")).collect();
        let listing = json!({"type": "agent_listing_delta", "addedTypes": names, "addedLines": lines, "removedTypes": []});
        self.attach(listing);
    }

    pub fn attach(&mut self, attachment: Value) {
        self.record("attachment", json!({"attachment": attachment}));
    }

    /// The listing of skills and commands. One with an empty description is listed by its name alone.
    pub fn offer_skills(&mut self, skills: &[(&str, &str)]) {
        let names: Vec<&str> = skills.iter().map(|(name, _)| *name).collect();
        let mut lines = Vec::new();
        for (name, about) in skills {
            lines.push(if about.is_empty() { format!("- {name}") } else { format!("- {name}: {about}") });
        }
        self.attach(
            json!({"type": "skill_listing", "isInitial": true, "names": names, "content": lines.join("\n")}),
        );
    }

    /// A server's deferred tools, by their whole names, and its instructions if it has any.
    pub fn offer_server(&mut self, server: &str, instructions: &str, tools: &[String]) {
        self.attach(json!({"type": "deferred_tools_delta", "addedNames": tools, "addedLines": tools}));
        if !instructions.is_empty() {
            let block = format!("## {server}\n{instructions}");
            self.attach(
                json!({"type": "mcp_instructions_delta", "addedNames": [server], "addedBlocks": [block]}),
            );
        }
    }

    #[allow(dead_code, reason = "the demo's servers all start")]
    pub fn fail_server(&mut self, server: &str) {
        self.attach(
            json!({"type": "deferred_tools_delta", "addedNames": [], "failedMcpServers": [{"name": server}]}),
        );
    }

    /// The model calls a skill in `folder`, or else a command.
    pub fn call_skill(&mut self, name: &str, folder: Option<&str>) {
        let call = self.call("Skill", json!({"skill": name}));
        self.result(&call, &format!("Launching skill: {name}"));
        self.skill_body(folder)["sourceToolUseID"] = call.into();
    }

    /// The user types a skill in `folder`, or else a command.
    pub fn type_command(&mut self, name: &str, folder: Option<&str>) {
        self.prompt(&format!(
            "<command-message>{name}</command-message>\n<command-name>/{name}</command-name>"
        ));
        self.skill_body(folder);
    }

    fn skill_body(&mut self, folder: Option<&str>) -> &mut Value {
        let opening =
            folder.map_or(String::new(), |folder| format!("Base directory for this skill: {folder}\n\n"));
        let content = json!([{"type": "text", "text": opening + "Follow the steps."}]);
        self.record("user", json!({"isMeta": true, "message": {"role": "user", "content": content}}))
    }

    /// Instruction files by their path, each filled up to its size in bytes.
    pub fn instructions(&mut self, files: &[(&str, usize)]) {
        let whole = "x".repeat(files.iter().map(|(_, bytes)| bytes).sum());
        let files: Vec<Value> =
            files.iter().map(|(path, bytes)| json!({"path": path, "content": whole[..*bytes]})).collect();
        let attachment = json!({"type": "instructions", "files": files});
        self.record("attachment", json!({"attachment": attachment, "rendered": [{"content": whole}]}));
    }

    /// The system prompt and the tools of the first request, by their sizes in bytes.
    pub fn snapshot(&mut self, system: usize, tools: &[(&str, usize)]) {
        let tools: Vec<Value> = tools
            .iter()
            .map(|(name, bytes)| json!({"name": name, "schema": "x".repeat(bytes - 2)}))
            .collect();
        self.attach(json!({"type": "prompt_snapshot", "systemPrompt": ["x".repeat(system)], "tools": tools}));
    }

    /// `kind` is a record's type, such as `hook_success`.
    pub fn hook(&mut self, kind: &str, event: &str, command: &str, ms: u64) {
        let timed_out = kind == "hook_cancelled";
        self.attach(json!({"type": kind, "hookEvent": event, "hookName": event, "command": command, "durationMs": ms, "timedOut": timed_out}));
    }

    pub fn retry(&mut self) {
        self.record("system", json!({"subtype": "api_error", "error": {"status": 529}}));
    }

    pub fn api_error(&mut self) {
        let message = json!({"id": self.fresh_uuid(), "model": "<synthetic>", "stop_reason": "stop_sequence",
            "content": [{"type": "text", "text": "API Error: 529 overloaded"}]});
        self.record("assistant", json!({"message": message, "isApiErrorMessage": true}));
    }

    /// A request that the subscription's five-hour limit refuses.
    pub fn usage_limit(&mut self, resets_at: Millis) {
        let message = json!({"id": self.fresh_uuid(), "model": "<synthetic>", "stop_reason": "stop_sequence",
            "content": [{"type": "text", "text": "You've hit your session limit"}]});
        let quota = json!({"status": "rejected", "rateLimitType": "five_hour", "resetsAt": resets_at / 1000});
        let fields = json!({"message": message, "isApiErrorMessage": true, "error": "rate_limit",
            "apiErrorStatus": 429, "quotaLimits": quota});
        self.record("assistant", fields);
    }

    pub fn interrupt(&mut self) {
        self.prompt("[Request interrupted by user]");
    }
}

/// The text of `agent-<id>.meta.json`.
pub fn meta(agent_type: &str, call: Option<&str>) -> String {
    let mut meta = json!({"agentType": agent_type});
    if let Some(call) = call {
        meta["toolUseId"] = call.into();
    }
    meta.to_string()
}
