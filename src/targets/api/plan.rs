//! Turning a call of a write operation into a plan, by comparing it with the item that it changes.

use serde_json::{Value, json};

use super::{
    ApiOperation,
    check::{ExpectedItem, Shows},
    declarations::{COUNT, FORCED, derived, dotted_names},
    dialect::{Hazards, Leaves},
    item::{Item, ItemState},
    openapi::{Loaded, Url},
    operations::as_delete,
    prepare::UNSEEN,
    preview::{self, Field},
    tools::AGAIN,
};
use crate::{
    base::{
        calendar::{Deadline, Span},
        error::InputError,
        route::segments,
        secret::sha256_hex,
    },
    gate::{PlanError, Planned},
    model::{Args, Call, Effect, Multiplier, Request, Step, members, schema::same_value},
};

const FORCING: [&str; 5] = [
    "force",
    "forcedelete",
    "purge",
    "ignoredeletefailures",
    "force_merge",
];
impl ApiOperation<'_> {
    pub(super) fn plan(&self, call: &Call, deadline: Deadline) -> Result<Planned, PlanError> {
        let (api, loaded) = (
            self.api,
            self.load()
                .map_err(|error| PlanError::Elsewhere(error.to_string()))?,
        );
        let mut values = call.args.clone();
        let (is_again, is_unseen) = (
            values.shift_remove(AGAIN).is_some(),
            values.shift_remove(UNSEEN).is_some(),
        );
        if !api.client.vault().holds_all(&json!(values)) {
            return Err(PlanError::Elsewhere("A secret or file in this change is only in the memory of the process that was asked. Confirm it there, or ask for it again.".into()));
        }
        let url = self.url(&loaded, &values)?;
        let request = request(&loaded, &url, &values)?;
        let hazards = api.dialect.hazards(&loaded, &mut values)?;
        // Log in while planning, so that a wrong password fails before an intent is logged and
        // charged to a budget.
        api.credentials
            .get(deadline)
            .map_err(|why| PlanError::Unreadable(format!("{}: {why}", api.name)))?;
        let named = self.named_in_body(&url, &values, hazards.about.clone());
        let outermost = named.clone().or_else(|| self.readers(&url).last());
        let item = self.item(
            named.or_else(|| self.readers(&url).next()),
            is_unseen,
            deadline,
        )?;
        let there = item.as_ref().and_then(|item| {
            if let ItemState::There(value) = &item.state {
                Some((value, item.is_itself))
            } else {
                None
            }
        });
        let is_gone = item
            .as_ref()
            .is_some_and(|item| matches!(item.state, ItemState::Gone));
        let overwrites = hazards.about.is_some() || there.is_some_and(|(_, is_itself)| is_itself);
        let creates = request.method == "POST"
            && !overwrites
            && (hazards.creates || item.is_none() || self.reader_of_new().is_some());
        let (is_rehearsal, leaves) = (hazards.is_rehearsal, hazards.leaves.clone());
        if is_gone && request.method == "PATCH" {
            return Err(PlanError::Invalid(format!(
                "There is nothing at {} (HTTP 404). Check the id.",
                url.path
            )));
        }
        if let Some((value, _)) =
            there.filter(|(value, _)| !creates && api.dialect.is_changing(value))
        {
            return Err(PlanError::Busy(format!(
                "The item is still changing: {}.",
                Value::from(preview::headline(value))
            )));
        }

        let current = there
            .filter(|(_, is_itself)| *is_itself)
            .map(|(value, _)| value);
        let fields = request.body.as_ref().map(Field::all_of).unwrap_or_default();
        let is_as_given = |field: &Field| {
            current
                .and_then(|item| field.in_item(item))
                .is_some_and(|shown| same_value(shown, &field.value))
        };
        let changed: Vec<&Field> = fields.iter().filter(|field| !is_as_given(field)).collect();
        // Only a field that the item does not show yet can prove the write. The re-read compares
        // leniently, so the same lenient test is used here and not `changed`.
        let provable: Vec<&Field> = fields
            .iter()
            .filter(|field| current.and_then(|item| field.is_shown_in(item)) != Some(true))
            .collect();
        let effect = self.effect(&loaded, values, current, &url, hazards);
        let mut plan = self.describe_plan(
            &loaded,
            &request,
            &effect,
            there.map(|(value, _)| value),
            current,
            &changed,
        );
        plan.shown_by = item
            .iter()
            .map(|item| item.read_by.clone())
            .chain(self.reader_of_new().map(|reader| reader.entry.name.clone()))
            .collect();
        plan.holds = match outermost {
            Some((_, outermost, _)) if !creates => format!("{} {}", api.device, outermost.path),
            _ => format!("{} {}", api.device, sha256_hex(json!(request).to_string())),
        };
        plan.needs = if creates {
            Vec::new()
        } else {
            vec![plan.holds.clone()]
        };
        if item
            .as_ref()
            .is_some_and(|item| matches!(item.state, ItemState::Unread))
        {
            plan.warnings.push("The item could not be read, or the policy hides it, so neither its name nor its present values are shown.".into());
        }
        if is_rehearsal {
            plan.warnings.push(
                "A switch in this call makes it the API's own dry run, which makes nothing.".into(),
            );
        }
        let is_as_asked = match request.method.as_str() {
            "DELETE" => is_gone,
            "PATCH" => !fields.is_empty() && changed.is_empty(),
            _ => false,
        };
        if is_as_asked {
            plan.summary += if is_gone {
                "; there is no such item"
            } else {
                "; it is already so"
            };
        } else {
            let shows = match item {
                _ if is_unseen => Shows::Hidden,
                _ if is_rehearsal => Shows::Rehearsal,
                item => self.shows(&request, &url, item, leaves, &provable),
            };
            let expected = ExpectedItem {
                device: api.device.clone(),
                shows,
            };
            plan.steps = vec![Step {
                summary: format!("{} {}", request.method, url.path),
                request,
                expect: json!(expected),
            }];
        }
        Ok(Planned {
            plan,
            effects: vec![effect],
            repeats_within: (creates && !is_again).then_some(Span::MINUTE.times(5)),
            ..Planned::default()
        })
    }

    fn shows(
        &self,
        request: &Request,
        url: &Url,
        item: Option<Item>,
        leaves: Leaves,
        provable: &[&Field],
    ) -> Shows {
        let overwrites = item
            .as_ref()
            .is_some_and(|item| item.is_itself && matches!(item.state, ItemState::There(_)));
        match (item, self.reader_of_new()) {
            (_, Some(reader)) if !overwrites => {
                let key = segments(&reader.entry.path)
                    .next_back()
                    .unwrap_or_default()
                    .trim_matches(['{', '}'])
                    .into();
                Shows::New {
                    collection: url.path.clone(),
                    key,
                }
            }
            (
                Some(Item {
                    url,
                    is_itself: true,
                    ..
                }),
                _,
            ) if request.method == "DELETE" => Shows::Gone { url },
            (
                Some(Item {
                    url,
                    is_itself: true,
                    state,
                    ..
                }),
                _,
            ) => Shows::Changed {
                url,
                was_there: matches!(state, ItemState::There(_)),
                differed: provable.iter().map(|field| field.path.clone()).collect(),
            },
            (
                Some(Item {
                    url,
                    state: ItemState::There(_),
                    ..
                }),
                _,
            ) => match leaves {
                Leaves::Gone => Shows::Gone { url },
                Leaves::With(name, value) => Shows::Owner {
                    url,
                    field: Some((name, value)),
                },
                Leaves::Unknown => Shows::Owner { url, field: None },
            },
            _ => Shows::Nothing,
        }
    }

    fn effect(
        &self,
        loaded: &Loaded,
        values: Args,
        current: Option<&Value>,
        url: &Url,
        hazards: Hazards,
    ) -> Effect {
        let times = match values.get("body") {
            Some(Value::Array(doomed)) if self.entry.method == "DELETE" => {
                doomed.len().max(1) as u32
            }
            _ => 1,
        };
        let multiplier = hazards.multiplier.unwrap_or(Multiplier {
            times,
            names: Vec::new(),
        });
        let derived = [
            derived(loaded, COUNT, multiplier.times),
            derived(loaded, FORCED, u8::from(!forcing(&values).is_empty())),
        ];
        let mut operation = self.operation_at(url);
        operation.sensitive |= hazards.sensitive;
        if hazards.destroys.is_some() || !operation.acts_as.is_empty() {
            let owners = self.readers(url).next().map(|(_, owner, _)| owner.path);
            operation.acts_as.extend(as_delete(
                &self.operations.catalogue,
                [&self.entry.path, &url.path]
                    .into_iter()
                    .chain(&hazards.destroys)
                    .chain(&owners),
            ));
        }
        let current = current
            .zip(values.get("body"))
            .map(|(item, body)| members(json!({"body": only_like(item, body)})))
            .unwrap_or_default();
        Effect {
            safer_if_lower: Vec::new(),
            operation,
            target: Some(self.api.name.clone()),
            device: self.api.device.clone(),
            dotted_names: dotted_names(loaded, &values),
            values,
            current,
            or_current: Args::new(),
            derived: derived.into(),
            multiplier: Some(multiplier),
        }
    }
}

fn request(loaded: &Loaded, url: &Url, args: &Args) -> Result<Request, InputError> {
    let body = loaded.endpoint.body.as_ref().zip(args.get("body"));
    let mut headers = loaded.endpoint.headers(args)?;
    headers.extend(body.map(|(declared, _)| ("Content-Type".into(), declared.media.clone())));
    Ok(Request {
        method: loaded.endpoint.method.clone(),
        path: url.to_string(),
        headers,
        body: body.map(|(_, body)| body.clone()),
        ..Request::default()
    })
}

/// The part of an item that has the same fields as `body`.
fn only_like(item: &Value, body: &Value) -> Value {
    match (item, body) {
        (Value::Object(item), Value::Object(body)) => body
            .iter()
            .filter_map(|(name, member)| Some((name.clone(), only_like(item.get(name)?, member))))
            .collect(),
        _ => preview::brief(item, 50_000),
    }
}

/// The arguments, and the body's fields, that force the write.
pub(super) fn forcing(values: &Args) -> Vec<String> {
    let in_body = values
        .get("body")
        .and_then(Value::as_object)
        .into_iter()
        .flatten();
    let in_inputs = values
        .get("body")
        .and_then(|body| body.get("inputs")?.as_object())
        .into_iter()
        .flatten();
    let forces = |(name, value): &(&String, &Value)| {
        FORCING.contains(&name.to_lowercase().as_str())
            && !value.is_null()
            && *value != false
            && *value != "false"
    };
    values
        .iter()
        .chain(in_body)
        .chain(in_inputs)
        .filter(forces)
        .map(|(name, _)| name.clone())
        .collect()
}
