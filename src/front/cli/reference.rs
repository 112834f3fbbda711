//! `tools`: the tool reference, made from the tools' own declarations.

use serde_json::Value;

use crate::{
    app::wiring::documented_tools,
    base::text::list,
    model::tool::{DRY_RUN, Tool},
};

const INTRODUCTION: &str = "# Tools

`interlock tools` generates this page. Every write but `confirm_change` also takes `dryRun`, and every charger tool takes
`charger`: with several chargers, a read covers all of them and a write must name one. A policy can limit any argument.
[Results](results.md) explains what comes back.";

pub fn markdown() -> String {
    [INTRODUCTION.to_owned()]
        .into_iter()
        .chain(documented_tools().iter().map(section))
        .collect::<Vec<_>>()
        .join("\n\n")
}

fn section(tool: &Tool) -> String {
    let is_required = |name: &str| {
        tool.schema
            .get("required")
            .and_then(Value::as_array)
            .is_some_and(|names| names.contains(&name.into()))
    };
    let rows: String = (tool.properties())
        .filter(|(name, _)| *name != DRY_RUN && *name != "charger")
        .map(|(name, schema)| {
            let description = schema
                .get("description")
                .and_then(Value::as_str)
                .unwrap_or_default()
                .replace('\n', " ");
            format!(
                "\n| `{name}{}` | {} | {description} |",
                if is_required(name) { "" } else { "?" },
                kind(schema)
            )
        })
        .collect();
    let table = if rows.is_empty() {
        rows
    } else {
        format!("\n\n| Argument | Type | Meaning |\n|---|---|---|{rows}")
    };
    let derived = tool
        .derived
        .map(|(name, _)| format!(" A policy can also limit `{name}`."))
        .unwrap_or_default();
    format!(
        "## {}\n\n{} {}{derived}{table}",
        tool.name(),
        if tool.writes() { "Write." } else { "Read." },
        tool.description
    )
}

fn kind(schema: &Value) -> String {
    let name = schema
        .get("type")
        .and_then(Value::as_str)
        .unwrap_or_default();
    match (
        schema.get("enum"),
        schema.get("items"),
        schema.get("minimum").zip(schema.get("maximum")),
    ) {
        (Some(Value::Array(choices)), ..) => list(choices),
        (_, Some(items), _) => format!("list of {}", kind(items)),
        (.., Some((low, high))) => format!("{name}, {low} to {high}"),
        _ => name.into(),
    }
}
