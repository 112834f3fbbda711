//! A client that speaks raw JSON-RPC, so that it can also say what no library would.

use std::{
    io::{BufRead, BufReader, Write},
    process::{Child, ChildStdout, Command, Stdio},
};

use serde_json::{Value, json};

pub struct Mcp {
    pub child: Child,
    lines: BufReader<ChildStdout>,
    next_id: u64,
    pub hello: Value,
    /// Of the last result.
    pub text: String,
}

impl Mcp {
    /// With no handshake, as the 2026 protocol has none.
    pub fn spawn(mut command: Command) -> Self {
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap());
        Self {
            child,
            lines,
            next_id: 0,
            hello: Value::Null,
            text: String::new(),
        }
    }

    pub fn start(command: Command, capabilities: Value) -> Self {
        let mut mcp = Self::spawn(command);
        let client = json!({"name": "test-agent", "version": "1"});
        mcp.hello = mcp.request(
            "initialize",
            json!({"protocolVersion": "2025-11-25", "capabilities": capabilities, "clientInfo": client}),
        )["result"]
            .take();
        mcp.send_line(r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#);
        mcp
    }

    pub fn send_line(&mut self, line: &str) {
        self.child
            .stdin
            .as_mut()
            .unwrap()
            .write_all(format!("{line}\n").as_bytes())
            .unwrap();
    }

    pub fn send(&mut self, method: &str, params: Value) {
        self.next_id += 1;
        self.send_line(
            &json!({"jsonrpc": "2.0", "id": self.next_id, "method": method, "params": params})
                .to_string(),
        );
    }

    pub fn try_receive(&mut self) -> Option<Value> {
        let mut line = String::new();
        self.lines.read_line(&mut line).ok()?;
        serde_json::from_str(&line).ok()
    }

    pub fn receive(&mut self) -> Value {
        self.try_receive().expect("the server has stopped")
    }

    pub fn request(&mut self, method: &str, params: Value) -> Value {
        self.send(method, params);
        self.receive()
    }

    pub fn begin_call(&mut self, tool: &str, args: Value) {
        self.send("tools/call", json!({"name": tool, "arguments": args}));
    }

    /// Also checks what holds for every result: the text repeats it, and `isError` follows its status.
    pub fn end_call(&mut self) -> Value {
        let reply = self.receive();
        if reply["error"]["code"] == -32602 {
            self.text = reply["error"]["message"].as_str().unwrap().into();
            assert!(self.text.starts_with("There is no tool called"), "{reply}");
            return reply["error"]["data"].clone();
        }
        let result = &reply["result"];
        let value = result["structuredContent"].clone();
        self.text = result["content"][0]["text"]
            .as_str()
            .unwrap_or_else(|| panic!("{reply}"))
            .into();
        match value["httpStatus"].as_u64() {
            Some(status) => assert_eq!(result["isError"], status >= 300),
            None => assert_eq!(serde_json::from_str::<Value>(&self.text).unwrap(), value),
        }
        if let Some(status) = value["status"].as_str().filter(|_| value["tool"].is_null()) {
            let errors = [
                "invalid", "denied", "busy", "failed", "mismatch", "unknown", "partial",
            ];
            assert_eq!(result["isError"], errors.contains(&status), "{result}");
        }
        value
    }

    pub fn call(&mut self, tool: &str, args: Value) -> Value {
        self.begin_call(tool, args);
        self.end_call()
    }

    pub fn confirm(&mut self, preview: &Value) -> Value {
        self.call(
            "confirm_change",
            json!({"token": preview["token"], "summary": preview["summary"]}),
        )
    }

    pub fn confirm_with(&mut self, preview: &Value, code: &str) -> Value {
        self.call(
            "confirm_change",
            json!({"token": preview["token"], "summary": preview["summary"], "code": code}),
        )
    }

    /// Both steps, where a token is all that the change needs.
    pub fn change(&mut self, tool: &str, args: Value) -> Value {
        let preview = self.call(tool, args);
        if preview["status"] == "needs_confirmation" {
            self.confirm(&preview)
        } else {
            preview
        }
    }

    pub fn set_limit(&mut self, watts: u32) -> Value {
        self.change("set_home_power_limit", json!({"limitW": watts}))
    }

    pub fn tools(&mut self) -> Vec<Value> {
        self.request("tools/list", json!({}))["result"]["tools"]
            .as_array()
            .unwrap()
            .clone()
    }

    pub fn tool_names(&mut self) -> Vec<String> {
        self.tools()
            .iter()
            .map(|tool| tool["name"].as_str().unwrap().to_owned())
            .collect()
    }
}

impl Drop for Mcp {
    fn drop(&mut self) {
        drop(self.child.kill());
        drop(self.child.wait());
    }
}
