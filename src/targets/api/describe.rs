//! A planned write in words and fields, for whoever confirms or approves it.

use serde_json::{Value, json};

use super::{
    ApiOperation,
    openapi::Loaded,
    plan::forcing,
    preview::{self, Field},
};
use crate::{
    base::{secret::sha256_hex, text::clean},
    model::{Args, Effect, Plan, Request, SettingChange},
};

const FIELDS_IN_SUMMARY: usize = 8;
const FIELDS_IN_CHANGES: usize = 100;
impl ApiOperation<'_> {
    pub(super) fn describe_plan(
        &self,
        loaded: &Loaded,
        request: &Request,
        effect: &Effect,
        named: Option<&Value>,
        current: Option<&Value>,
        changed: &[&Field],
    ) -> Plan {
        let target = self.api.name.clone();
        let name = named.and_then(preview::name_of);
        let before = |field: &Field| current.and_then(|item| field.in_item(item));
        let change = |setting, from: Option<&Value>, to: &Value| SettingChange {
            target: target.clone(),
            setting,
            from: preview::brief(from.unwrap_or(&Value::Null), 600),
            to: preview::brief(to, 600),
        };
        let mut changes: Vec<SettingChange> = changed
            .iter()
            .take(FIELDS_IN_CHANGES)
            .map(|field| change(field.name(), before(field), &field.value))
            .collect();
        let mut warnings = Vec::new();
        let left_out = match current {
            Some(item) if request.method == "PUT" => left_out(loaded, request, item),
            _ => Args::new(),
        };
        if !left_out.is_empty() {
            warnings.push(format!(
                "A PUT replaces the item, and this one leaves out {}.",
                clean(&crate::base::text::list(left_out.keys()), 300)
            ));
            changes.extend(
                left_out
                    .iter()
                    .take(FIELDS_IN_CHANGES)
                    .map(|(name, value)| change(format!("body.{name}"), Some(value), &Value::Null)),
            );
        }
        if request.method == "DELETE"
            && let Some(item) = current
        {
            changes.push(change(
                "item".into(),
                Some(&preview::headline(item).into()),
                &Value::Null,
            ));
        }
        let times = effect
            .multiplier
            .as_ref()
            .map_or(1, |multiplier| multiplier.times);
        let notes = [
            (times > 1).then(|| format!("{times} times over")),
            (!effect.operation.acts_as.is_empty()).then(|| "destroys it".into()),
            Some(forcing(&effect.values))
                .filter(|names| !names.is_empty())
                .map(|names| format!("forced by {}", names.join(" and "))),
        ];
        warnings.extend(notes.iter().flatten().map(|note| format!("Note: {note}.")));
        let described = changed
            .iter()
            .take(FIELDS_IN_SUMMARY)
            .map(|field| match before(field) {
                Some(from) => format!(
                    "{} {} -> {}",
                    field.name(),
                    preview::shown(from),
                    preview::shown(&field.value)
                ),
                None => format!("{} = {}", field.name(), preview::shown(&field.value)),
            });
        let more = changed
            .len()
            .checked_sub(FIELDS_IN_SUMMARY)
            .filter(|more| *more > 0)
            .map(|more| format!("and {more} more fields"));
        let details: String = notes
            .into_iter()
            .flatten()
            .chain(described)
            .chain(more)
            .map(|detail| format!("; {detail}"))
            .collect();
        let summary = format!(
            "{target}: {} {}{}{details}",
            request.method,
            clean(&request.path, 300),
            name.as_ref()
                .map(|name| format!(" ({name})"))
                .unwrap_or_default()
        );
        let basis = json!([
            self.api.device,
            name,
            sha256_hex(json!([effect.current, left_out]).to_string())
        ]);
        Plan {
            target,
            summary,
            changes,
            warnings,
            basis,
            shows_request: true,
            ..Plan::default()
        }
    }
}

/// The item's fields that the body could have given, and does not.
fn left_out(loaded: &Loaded, request: &Request, item: &Value) -> Args {
    let schema = loaded
        .endpoint
        .body
        .as_ref()
        .map(|body| crate::targets::api::openapi::listed_view(&body.schema, &loaded.definitions))
        .unwrap_or_default();
    let declared = schema
        .get("properties")
        .and_then(Value::as_object)
        .into_iter()
        .flat_map(|properties| properties.keys());
    let is_given = |name: &str| {
        request
            .body
            .as_ref()
            .is_some_and(|body| body.get(name).is_some())
    };
    declared
        .filter(|name| !is_given(name) && *name != "id")
        .filter_map(|name| {
            Some((
                name.clone(),
                item.get(name).filter(|value| !value.is_null())?.clone(),
            ))
        })
        .collect()
}
