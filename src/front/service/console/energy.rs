//! Energy and cost by month.

use axum::http::StatusCode;
use maud::{Markup, html};

use super::{PageRequest, Problem, Shown, hidden};
use crate::app::wiring::{GET_SUMMARY, Summarize, Summary, SummaryLine};

pub fn page(request: &PageRequest) -> Result<Shown, Problem> {
    if !request.may_read(GET_SUMMARY) {
        return Err(hidden());
    }
    let (app, all) = (
        request.app(),
        Summarize {
            charger: None,
            from: None,
            to: None,
            group_by: None,
        },
    );
    let summary = app.summary(&request.client, &all);
    let Summary {
        groups,
        total,
        currency,
        notes,
        ..
    } = summary.map_err(|why| Problem(StatusCode::NOT_FOUND, why.to_string()))?;
    let most = groups
        .iter()
        .map(|line| line.energy_kwh)
        .fold(1.0, f64::max);
    let body = html! {
        h1 { "Energy" }
        section {
            table {
                thead { tr {
                    th { "Month" } th.number { "kWh" } th.number { (currency.as_deref().unwrap_or("Cost")) }
                    th.number { "Sessions" } th.wide aria-hidden="true" {}
                } }
                @for line in groups.iter().rev() {
                    tr { (cells(line)) td aria-hidden="true" { div.bar style={ "width:" ((100.0 * line.energy_kwh / most).round()) "%" } {} } }
                }
                tfoot { tr { (cells(&total)) td {} } }
            }
            @for note in notes { p.soft { (note) } }
        }
    };
    Ok(Shown::Page {
        title: "Energy",
        body,
    })
}

fn cells(line: &SummaryLine) -> Markup {
    html! {
        td.tight { (line.group) }
        td.number { (format!("{:.1}", line.energy_kwh)) }
        td.number { @if line.cost_is_estimate { "~" } (line.cost.map_or("–".into(), |cost| format!("{cost:.2}"))) }
        td.number { (line.sessions) }
    }
}
