//! `agentctl show`: one item, and why it is not picked.

pub mod agent;
pub mod choose;
pub mod extension;
pub mod gather;
pub mod json;
pub mod obstacle_text;
pub mod obstacles;
pub mod tool_calls;
