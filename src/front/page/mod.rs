//! HTML, for the auditor's report and the console. It loads nothing from elsewhere and runs no
//! script, and maud escapes all text.

pub mod chart;
pub mod report;

use maud::{DOCTYPE, Markup, PreEscaped, html};

const CONTENT_POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; form-action 'self'; base-uri 'none'";

pub fn document(title: &str, head: Markup, body: Markup) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta name="color-scheme" content="light dark";
                meta http-equiv="Content-Security-Policy" content=(CONTENT_POLICY);
                link rel="icon" href="data:,";
                title { (title) }
                style { (PreEscaped(include_str!("style.css"))) }
                (head)
            }
            body { (body) }
        }
    }
}

/// A status or verdict, coloured by how much attention it needs. The word is always shown, so
/// nothing depends on colour alone.
pub fn badge(word: &str) -> Markup {
    let tone = match word {
        "applied" | "charging" | "approved" => "good",
        "denied" | "failed" | "mismatch" | "unknown" | "partial" | "fault" | "outside_change"
        | "frozen" | "unreachable" => "bad",
        "needs_approval" | "needs_confirmation" | "in_progress" | "unverified" => "wait",
        _ => "plain",
    };
    html! { span class={ "badge " (tone) } { (word.replace('_', " ")) } }
}
