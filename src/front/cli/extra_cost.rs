//! The limit on cost that `init` writes where there are prices.

use super::refit::Editable;
use crate::{
    app::wiring::EXTRA_COST,
    base::terminal::{CommandResult, agree},
};

/// What a day's charge may cost above the cheapest way, in the tariff's currency.
const CEILING: f64 = 0.5;
const WINDOW: [&str; 4] = ["tools", "add_charging_schedule", "limits", "window"];
/// The hours that `init` writes where it knows no prices.
const FIXED_HOURS: &str = "22:00-08:00";

/// Adds the limit to a policy that has none. It takes the place of the fixed night hours, unless the
/// owner has changed those.
pub fn limit_extra_cost(policy: &mut Editable, asks: bool) -> CommandResult {
    let table = ["limits", EXTRA_COST];
    let question = format!(
        "There are prices now. Should the agent be held to {CEILING:.2} a day above the cheapest charging, in place of fixed night hours?"
    );
    if policy.get(&table).is_some()
        || policy.get(&["tools"]).is_none()
        || (asks && !agree(&question, true)?)
    {
        return Ok(());
    }
    let ceiling: Option<toml_edit::Value> = format!("{CEILING:.2}").parse().ok();
    policy.set(
        &["limits", EXTRA_COST, "ceiling"],
        ceiling.unwrap_or(CEILING.into()),
    );
    policy.set(&["limits", EXTRA_COST, "beyond"], "person");
    policy.describe(
        &table,
        "What a day's charge may cost above the cheapest way to get it, in the tariff's currency.",
    );
    let is_as_written = |limit: &toml_edit::Item| {
        let hours = limit.get("within").and_then(toml_edit::Item::as_array);
        limit.as_table_like().is_some_and(|keys| keys.len() == 1)
            && hours.is_some_and(|hours| {
                hours
                    .iter()
                    .map(toml_edit::Value::as_str)
                    .eq([Some(FIXED_HOURS)])
            })
    };
    if policy.get(&WINDOW).is_some_and(is_as_written) {
        policy.remove(&WINDOW);
    }
    Ok(())
}
