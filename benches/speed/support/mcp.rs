//! A raw JSON-RPC client on stdio. Parsing a reply is off the clock.

use std::{
    io::{BufRead, BufReader, Write},
    process::{ChildStdout, Command, Stdio},
};

use super::{Running, SERVER_STDERR, Timed, Value, json, timed};

pub fn hello() -> Value {
    json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}})
}

/// The structure of a result that is no error, or else its text as JSON.
pub fn tool_result(mut reply: Value) -> Value {
    assert!(
        reply["result"].is_object() && reply["result"]["isError"] != true,
        "{reply}"
    );
    match reply["result"]["structuredContent"].take() {
        Value::Null => {
            serde_json::from_str(reply["result"]["content"][0]["text"].as_str().unwrap()).unwrap()
        }
        structure => structure,
    }
}

pub struct Mcp {
    pub process: Running,
    pub tools: Vec<String>,
    pub list_bytes: usize,
    replies: BufReader<ChildStdout>,
    last_id: u64,
}

impl Mcp {
    /// Timed from the spawn to the last byte of the first tool list.
    pub fn start(command: &mut Command) -> Timed<Self> {
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let started = timed(|| {
            let mut process = Running::start(command);
            let replies = BufReader::with_capacity(1 << 16, process.0.stdout.take().unwrap());
            let mut mcp = Self {
                process,
                tools: Vec::new(),
                list_bytes: 0,
                replies,
                last_id: 0,
            };
            assert!(
                !mcp.request("initialize", hello()).value.is_empty(),
                "{command:?} stopped; see {SERVER_STDERR}"
            );
            mcp.send("{\"jsonrpc\":\"2.0\",\"method\":\"notifications/initialized\"}\n");
            (mcp.request("tools/list", json!({})).value, mcp)
        });
        started.map(|(line, mcp)| {
            let list = mcp.parse(&line)["result"].take();
            assert!(list["nextCursor"].is_null(), "the tool list has more pages");
            let tools = list["tools"]
                .as_array()
                .unwrap()
                .iter()
                .map(|tool| tool["name"].as_str().unwrap().into());
            Self {
                tools: tools.collect(),
                list_bytes: line.len(),
                ..mcp
            }
        })
    }

    pub fn call(&mut self, tool: &str, args: Value) -> Timed<Value> {
        self.request("tools/call", json!({"name": tool, "arguments": args}))
            .map(|line| tool_result(self.parse(&line)))
    }

    pub fn call_that_may_fail(&mut self, tool: &str, args: Value) -> Value {
        let line = self
            .request("tools/call", json!({"name": tool, "arguments": args}))
            .value;
        self.parse(&line)["result"]["structuredContent"].take()
    }

    fn request(&mut self, method: &str, params: Value) -> Timed<String> {
        self.last_id += 1;
        let request = format!(
            "{}\n",
            json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params})
        );
        timed(|| {
            self.send(&request);
            let mut line = String::new();
            self.replies.read_line(&mut line).unwrap();
            line
        })
    }

    fn send(&mut self, line: &str) {
        self.process
            .0
            .stdin
            .as_mut()
            .unwrap()
            .write_all(line.as_bytes())
            .unwrap();
    }

    fn parse(&self, line: &str) -> Value {
        let reply: Value = serde_json::from_str(line).expect("a reply");
        assert_eq!(reply["id"], self.last_id, "{line:.2000}");
        reply
    }
}
