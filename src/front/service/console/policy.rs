//! The policy in plain words.

use maud::html;

use super::{PageRequest, Problem, Shown, frame::alert};
use crate::app::PolicyInWords;

pub fn page(request: &PageRequest) -> Result<Shown, Problem> {
    request.require_every_read()?;
    let body = html! {
        @for (in_force, whose) in request.app().policies(&request.client).iter().zip(["The service's policy", "This client's policy, which holds as well"]) {
            @let PolicyInWords { mode, sections } = PolicyInWords::of(request.app(), &in_force.policy);
            h1 { (whose) }
            @if request.app().is_started_read_only() { (alert("Interlock was started read-only, so every write is denied, whatever stands here")) }
            @if let Some(why) = &in_force.broken { (alert(&format!("every write is denied, because the file no longer loads: {why}"))) }
            p { (mode) }
            @for (heading, items) in sections {
                section {
                    h2 { (heading) }
                    @if items.is_empty() { p { "Nothing." } }
                    ul { @for item in &items {
                        li { (item.text) div.soft.lines { (item.conditions.join("\n")) } }
                    } }
                }
            }
        }
        p.soft { "A client may be held to a stricter policy of its own. A policy is changed in its file, and never here." }
    };
    Ok(Shown::Page {
        title: "Policy",
        body,
    })
}
