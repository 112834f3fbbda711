//! One MCP session over streamable HTTP.

use std::net::SocketAddr;

use super::{
    http::{Connection, Response},
    *,
};

pub struct HttpMcp {
    connection: Connection,
    head: String,
    last_id: u64,
}

impl HttpMcp {
    pub fn connect(address: SocketAddr, token: &str) -> Self {
        let head = format!(
            "POST /mcp HTTP/1.1\r\nHost: {address}\r\nAuthorization: Bearer {token}\r\n\
             Content-Type: application/json\r\nAccept: application/json, text/event-stream\r\n"
        );
        let mut client = Self {
            connection: Connection::to(address),
            head,
            last_id: 0,
        };
        let welcome = client
            .post(&json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": hello()}));
        client.head += &format!(
            "MCP-Protocol-Version: {}\r\n",
            hello()["protocolVersion"].as_str().unwrap()
        );
        client.head.extend(
            welcome
                .header("mcp-session-id")
                .map(|id| format!("Mcp-Session-Id: {id}\r\n")),
        );
        client.post(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        client
    }

    pub fn call(&mut self, tool: &str, args: Value) -> Timed<Value> {
        self.last_id += 1;
        let params = json!({"name": tool, "arguments": args});
        let request =
            json!({"jsonrpc": "2.0", "id": self.last_id, "method": "tools/call", "params": params});
        timed(|| self.post(&request)).map(|Response { body, .. }| {
            let last_event = body
                .lines()
                .rev()
                .find_map(|line| line.strip_prefix("data:"));
            let reply: Value = last_event.unwrap_or(&body).parse().unwrap();
            assert_eq!(reply["id"], self.last_id);
            tool_result(reply)
        })
    }

    fn post(&mut self, message: &Value) -> Response {
        let body = message.to_string();
        let request = format!("{}Content-Length: {}\r\n\r\n{body}", self.head, body.len());
        let response = self.connection.exchange(request.as_bytes());
        assert!(
            response.status < 300,
            "HTTP {}: {}",
            response.status,
            response.body
        );
        response
    }
}
