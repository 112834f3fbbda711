//! The snippet that each MCP client needs in its settings.

use serde_json::json;

use crate::model::Args;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum McpClient {
    ClaudeDesktop,
    ClaudeCode,
    #[value(alias = "vs-code")]
    Vscode,
    Cursor,
    Cline,
    Continue,
    Zed,
}

impl McpClient {
    /// The instructions for adding Interlock to this client. The binary's path is absolute, because
    /// clients start servers in `/` with a trimmed environment.
    pub fn snippet(self, name: &str, argument: &str, env: &Args) -> std::io::Result<String> {
        let binary = std::env::current_exe()?.display().to_string();
        let mut server = crate::model::members(json!({"command": binary, "args": [argument]}));
        if !env.is_empty() {
            server.insert("env".into(), env.clone().into());
        }
        let in_file = |file: &str, key: &str, server: Args| {
            format!("Add this to {file}:\n\n{:#}", json!({key: {name: server}}))
        };
        Ok(match self {
            Self::ClaudeDesktop => in_file(
                "claude_desktop_config.json (Settings > Developer > Edit Config)",
                "mcpServers",
                server,
            ),
            Self::Cursor => in_file("~/.cursor/mcp.json", "mcpServers", server),
            Self::Cline => in_file(
                "cline_mcp_settings.json (MCP Servers > Configure)",
                "mcpServers",
                server,
            ),
            Self::Continue => in_file(
                ".continue/mcpServers/interlock.json in your workspace",
                "mcpServers",
                server,
            ),
            Self::Zed => in_file("Zed's settings.json", "context_servers", server),
            Self::Vscode => {
                server.shift_insert(0, "type".into(), "stdio".into());
                in_file(
                    "mcp.json (run \"MCP: Open User Configuration\")",
                    "servers",
                    server,
                )
            }
            Self::ClaudeCode => {
                let variables = assignments(env, " --env");
                format!(
                    "Run this:\n\nclaude mcp add {}{variables} --scope user -- {} {argument}",
                    for_shell(name),
                    for_shell(&binary)
                )
            }
        })
    }
}

/// ` NAME=value` for each variable, after `flag`, quoted for a shell.
pub fn assignments(env: &Args, flag: &str) -> String {
    env.iter()
        .map(|(name, value)| {
            format!(
                "{flag} {name}={}",
                for_shell(value.as_str().unwrap_or_default())
            )
        })
        .collect()
}

fn for_shell(word: &str) -> String {
    if word
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "/._-=:,".contains(c))
    {
        word.into()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}
