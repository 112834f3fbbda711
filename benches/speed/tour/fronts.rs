//! The three ways to call a tool.

use crate::support::*;

pub enum Front {
    Stdio(Mcp),
    Http { client: HttpMcp, _service: Running },
    CommandLine,
}

impl Front {
    pub const NAMES: [&str; 3] = ["stdio", "HTTP", "`call`"];

    pub fn all(home: &Home) -> [Self; 3] {
        let (token, address) = (home.add_client("bench", "policy.toml"), free_address());
        let service = Running::listening(
            &mut home.command(&["serve", "--http", &address.to_string()]),
            address,
        );
        let http = Self::Http {
            client: HttpMcp::connect(address, &token),
            _service: service,
        };
        [Self::Stdio(home.mcp()), http, Self::CommandLine]
    }

    pub fn call(&mut self, home: &Home, tool: &str, args: Value) -> Timed<Value> {
        match self {
            Self::Stdio(mcp) => mcp.call(tool, args),
            Self::Http { client, .. } => client.call(tool, args),
            Self::CommandLine => {
                let pairs = args
                    .as_object()
                    .unwrap()
                    .iter()
                    .map(|(name, value)| match value {
                        Value::String(text) => format!("{name}={text}"),
                        other => format!("{name}={other}"),
                    });
                run_to_end(home.command(&["call", tool]).args(pairs))
                    .map(|out| out.parse().unwrap())
            }
        }
    }
}
