//! A scripted Anthropic Messages API on loopback.
//!
//! A conversation plays the part that its first prompt names, and gets that part's moves in order.
//! Once they run out it gets a plain answer.

use std::collections::BTreeSet;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::{Value, json};

pub const TOKEN_KINDS: [&str; 4] =
    ["input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"];

pub enum Move {
    /// Calls a tool: the call's id, the tool and its input.
    Call(&'static str, &'static str, Value),
    /// Rejects the request, in a way that the client does not retry.
    Reject,
    /// Never answers.
    Hang,
    /// As a part's first move, makes this call however far the conversation has got, unless it has been made.
    Once(&'static str, &'static str, Value),
}

pub type Part = (&'static str, Vec<Move>);

pub struct Model {
    pub url: String,
    stage: Arc<Stage>,
}

struct Stage {
    parts: Vec<Part>,
    /// The names of all the tools that requests have offered.
    tools: Mutex<BTreeSet<String>>,
    /// The bodies of all requests, one after the other.
    sent: Mutex<String>,
    /// Each request that played a part.
    played: Mutex<Vec<(&'static str, Value)>>,
    /// Added to the tokens that each request is said to have read.
    context_tokens: AtomicU64,
    /// For each request for a message, its part and the tokens that were charged.
    served: Mutex<Vec<(&'static str, [u64; 4])>>,
}

/// The prompt that starts a part.
pub fn cue(part: &str) -> String {
    format!("Play the part <{part}>.")
}

impl Model {
    pub fn start(parts: Vec<Part>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let stage = Arc::new(Stage {
            parts,
            tools: Mutex::default(),
            sent: Mutex::default(),
            played: Mutex::default(),
            context_tokens: AtomicU64::default(),
            served: Mutex::default(),
        });
        let model = Self { url: format!("http://{}", listener.local_addr().unwrap()), stage: stage.clone() };
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let stage = stage.clone();
                thread::spawn(move || stage.serve(&stream));
            }
        });
        model
    }

    pub fn tools(&self) -> BTreeSet<String> {
        self.stage.tools.lock().unwrap().clone()
    }

    pub fn was_sent(&self, text: &str) -> bool {
        self.stage.sent.lock().unwrap().contains(text)
    }

    pub fn last_request(&self, part: &str) -> Value {
        self.stage.played.lock().unwrap().iter().rfind(|one| one.0 == part).unwrap().1.clone()
    }

    pub fn set_context_tokens(&self, tokens: u64) {
        self.stage.context_tokens.store(tokens, Ordering::Relaxed);
    }

    pub fn requests(&self) -> usize {
        self.stage.served.lock().unwrap().len()
    }

    /// What a part was charged in all, in the order of `TOKEN_KINDS`.
    pub fn tokens(&self, part: &str) -> [u64; 4] {
        let served = self.stage.served.lock().unwrap();
        [0, 1, 2, 3].map(|kind| served.iter().filter(|one| one.0 == part).map(|one| one.1[kind]).sum())
    }
}

impl Stage {
    fn serve(&self, mut stream: &TcpStream) -> io::Result<()> {
        let mut reader = BufReader::new(stream);
        let head: Vec<String> =
            reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let length = |line: &String| line.to_lowercase().strip_prefix("content-length:")?.trim().parse().ok();
        let mut body = vec![0; head.iter().find_map(length).unwrap_or(0)];
        reader.read_exact(&mut body)?;
        self.sent.lock().unwrap().push_str(&String::from_utf8_lossy(&body));
        let (status, kind, body) = match head.first().and_then(|line| line.split([' ', '?']).nth(1)) {
            Some("/v1/messages") => self.answer(&serde_json::from_slice(&body)?),
            _ => ("404 Not Found", "application/json", "{}".into()),
        };
        let head = format!("content-type: {kind}\r\ncontent-length: {}\r\nconnection: close", body.len());
        stream.write_all(format!("HTTP/1.1 {status}\r\n{head}\r\n\r\n{body}").as_bytes())
    }

    /// Requests without tools are the client's own side jobs, such as a title, and play no part.
    fn next_move(&self, request: &Value) -> Option<(&'static str, Option<&Move>)> {
        request["tools"].get(0)?;
        let messages = request["messages"].as_array()?;
        // Nor does the request for a compaction's summary.
        let last = messages.last()?.to_string();
        if last.contains("<summary>") && !last.contains("<task-notification>") {
            return None;
        }
        let opening = messages.iter().find(|message| message["role"] == "user")?.to_string();
        let (part, moves) = self.parts.iter().find(|(part, _)| opening.contains(&cue(part)))?;
        if let Some(once @ Move::Once(id, ..)) = moves.first() {
            return Some((part, Some(once).filter(|_| !request["messages"].to_string().contains(id))));
        }
        Some((part, moves.get(messages.iter().filter(|message| message["role"] == "assistant").count())))
    }

    fn answer(&self, request: &Value) -> (&'static str, &'static str, String) {
        let tools = request["tools"].as_array().into_iter().flatten();
        self.tools.lock().unwrap().extend(tools.filter_map(|tool| tool["name"].as_str().map(String::from)));
        let (part, next) = self.next_move(request).unwrap_or_default();
        self.played.lock().unwrap().push((part, request.clone()));
        if matches!(next, Some(Move::Hang)) {
            thread::sleep(std::time::Duration::MAX);
        }
        let mut served = self.served.lock().unwrap();
        let number = served.len() as u64 + 1;
        let (block, stop_reason) = match next {
            Some(Move::Reject) => {
                served.push((part, [0; 4]));
                let error = json!({"type": "invalid_request_error", "message": "the script rejects this"});
                let body = json!({"type": "error", "error": error});
                return ("400 Bad Request", "application/json", body.to_string());
            }
            Some(Move::Call(id, tool, input) | Move::Once(id, tool, input)) => {
                (json!({"type": "tool_use", "id": id, "name": tool, "input": input}), "tool_use")
            }
            None | Some(Move::Hang) => (json!({"type": "text", "text": "That is all."}), "end_turn"),
        };
        // No two responses cost the same, so one that is missed or counted twice shows in a sum.
        let mut tokens = [3, 17, 1009, 101].map(|unit| unit * number);
        tokens[2] += self.context_tokens.load(Ordering::Relaxed);
        served.push((part, tokens));
        let message = json!({
            "id": format!("msg_{number:024}"), "type": "message", "role": "assistant",
            "model": request["model"], "content": [block], "stop_reason": stop_reason,
            "usage": Value::from_iter(TOKEN_KINDS.into_iter().zip(tokens)),
        });
        if request["stream"] == true {
            ("200 OK", "text/event-stream", events(&message))
        } else {
            ("200 OK", "application/json", message.to_string())
        }
    }
}

/// A message of one block as server-sent events. As with the real API, the output count comes last.
fn events(message: &Value) -> String {
    let (mut opening, mut block) = (message.clone(), message["content"][0].clone());
    opening["content"] = json!([]);
    opening["usage"]["output_tokens"] = 1.into();
    let closing = json!({"stop_reason": opening["stop_reason"].take()});
    let delta = if block["type"] == "text" {
        json!({"type": "text_delta", "text": std::mem::replace(&mut block["text"], "".into())})
    } else {
        let input = std::mem::replace(&mut block["input"], json!({}));
        json!({"type": "input_json_delta", "partial_json": input.to_string()})
    };
    let usage = json!({"output_tokens": message["usage"]["output_tokens"]});
    [
        json!({"type": "message_start", "message": opening}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": closing, "usage": usage}),
        json!({"type": "message_stop"}),
    ]
    .map(|event| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap()))
    .concat()
}
