//! `serve --http`, and a client of it.

use std::{
    io::{BufRead, BufReader},
    process::{Child, Stdio},
};

use super::*;

pub struct Service {
    pub child: Child,
    pub url: String,
    pub agent: ureq::Agent,
}

pub struct Reply {
    pub status: u16,
    pub headers: ureq::http::HeaderMap,
    pub body: String,
}

impl House {
    /// Returns its token.
    pub fn add_client(&self, name: &str, policy: &str) -> String {
        word_after(
            &self.run(&["client", "add", name, "--policy", policy]).ok(),
            "once:",
        )
    }

    pub fn serve(&self, more: &[&str]) -> Service {
        self.serve_with(more, Stdio::inherit())
    }

    pub fn serve_with(&self, more: &[&str], stderr: Stdio) -> Service {
        let args = [&["serve", "--http", "127.0.0.1:0", "--poll", "1"], more].concat();
        let (mut child, mut line) = (
            self.command(&args)
                .stdout(Stdio::piped())
                .stderr(stderr)
                .spawn()
                .unwrap(),
            String::new(),
        );
        BufReader::new(child.stdout.take().unwrap())
            .read_line(&mut line)
            .unwrap();
        let agent = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .max_redirects(0)
            .proxy(None);
        let agent = agent
            .timeout_global(Some(Duration::from_secs(60)))
            .build()
            .into();
        Service {
            child,
            url: word_after(&line, "Listening on "),
            agent,
        }
    }
}

pub fn modern(method: &str, mut params: Value) -> Value {
    params["_meta"] = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {},
        "io.modelcontextprotocol/clientInfo": {"name": "somebody else", "version": "1"},
    });
    json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
}

impl Service {
    pub fn open(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: &str,
    ) -> ureq::http::Response<ureq::Body> {
        let request = ureq::http::Request::builder()
            .method(method)
            .uri(format!("{}{path}", self.url));
        let request = headers.iter().fold(request, |request, (name, value)| {
            request.header(*name, *value)
        });
        if body.is_empty() {
            self.agent.run(request.body(()).unwrap())
        } else {
            self.agent.run(request.body(body).unwrap())
        }
        .unwrap()
    }

    pub fn send(&self, method: &str, path: &str, headers: &[(&str, &str)], body: &str) -> Reply {
        let (head, mut body) = self.open(method, path, headers, body).into_parts();
        Reply {
            status: head.status.as_u16(),
            headers: head.headers,
            body: body.read_to_string().unwrap(),
        }
    }

    pub fn get(&self, path: &str, token: &str) -> Reply {
        self.send(
            "GET",
            path,
            &[("authorization", &format!("Bearer {token}"))],
            "",
        )
    }

    pub fn post_mcp(
        &self,
        token: &str,
        more: &[(&str, &str)],
        body: &str,
    ) -> ureq::http::Response<ureq::Body> {
        let bearer = format!("Bearer {token}");
        let headers = [
            ("authorization", &*bearer),
            ("content-type", "application/json"),
            ("accept", "application/json, text/event-stream"),
        ];
        self.open("POST", "/mcp", &[&headers, more].concat(), body)
    }

    pub fn begin(&self, token: &str, method: &str, params: Value) -> ureq::Body {
        let name = params["name"]
            .as_str()
            .or(params["uri"].as_str())
            .map(|name| ("mcp-name", name));
        let headers = Vec::from_iter(
            [
                ("mcp-protocol-version", "2026-07-28"),
                ("mcp-method", method),
            ]
            .into_iter()
            .chain(name),
        );
        self.post_mcp(token, &headers, &modern(method, params.clone()).to_string())
            .into_body()
    }

    pub fn request(&self, token: &str, method: &str, params: Value) -> Value {
        let body = self.begin(token, method, params).read_to_string().unwrap();
        serde_json::from_str(&body).unwrap_or_else(|_| panic!("{body}"))
    }

    pub fn call(&self, token: &str, tool: &str, args: Value) -> Value {
        self.request(
            token,
            "tools/call",
            json!({"name": tool, "arguments": args}),
        )["result"]["structuredContent"]
            .take()
    }

    pub fn confirm(&self, token: &str, preview: &Value) -> Value {
        self.call(
            token,
            "confirm_change",
            json!({"token": preview["token"], "summary": preview["summary"]}),
        )
    }

    /// As a browser would post it.
    pub fn form(&self, path: &str, cookie: &str, fields: &str) -> Reply {
        let headers = [
            ("content-type", "application/x-www-form-urlencoded"),
            ("origin", &self.url),
            ("cookie", cookie),
        ];
        self.send(
            "POST",
            path,
            &headers,
            &format!("{}&", fields.replace(' ', "+")),
        )
    }

    /// Returns the cookie.
    pub fn sign_in(&self, secret: &str) -> String {
        let reply = self.form("/sign-in", "", &format!("secret={secret}"));
        assert_eq!(reply.status, 303, "{}", reply.body);
        reply.headers["set-cookie"]
            .to_str()
            .unwrap()
            .split(';')
            .next()
            .unwrap()
            .into()
    }

    pub fn page(&self, path: &str, cookie: &str) -> Reply {
        self.send("GET", path, &[("cookie", cookie)], "")
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        drop(self.child.kill());
        drop(self.child.wait());
    }
}
