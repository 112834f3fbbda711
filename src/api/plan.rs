//! Turning a call of a write operation into a plan, beside the item that it is about.

use serde_json::{Value, json};

use super::{
    Found, as_delete,
    check::{Expected, Shows},
    dialect::{Hazards, Leaves, may_be_on},
    preview::{self, Field},
    reply,
    tools::AGAIN,
};
use crate::{
    calendar::{Deadline, Span},
    change::{Args, Call, Effect, Multiplier, Plan, Request, SettingChange, Step, members},
    gate::{PlanError, Planned},
    openapi::{Loaded, Place, UPLOAD_CONTENT, Url, encode_body, is_parameter, segments},
    redact::MARK_START,
    secret::sha256_hex,
    text::clean,
};

const MAX_BYTES: usize = 12 * 1024 * 1024;
/// Of what is left for the log, once secrets and files are taken out.
const MAX_LOGGED_BYTES: usize = 200 * 1024;
const FORCING: [&str; 5] = ["force", "forcedelete", "purge", "ignoredeletefailures", "force_merge"];
const FIELDS_IN_SUMMARY: usize = 8;
const FIELDS_IN_CHANGES: usize = 100;
/// In a call's arguments: the policy denies the GET that would show the item.
const UNSEEN: &str = "interlock:unseen";

/// The item that a write is about, and where to read it.
struct Item {
    read_by: String,
    url: String,
    /// It is the write's own path, and not an owner of it.
    is_itself: bool,
    state: State,
}

enum State {
    There(Value),
    Gone,
    Unread,
}

impl Found<'_> {
    /// The call as it is judged, logged and stored, with its secrets left in this process's memory.
    pub fn prepare(
        &self,
        args: Args,
        may_read: &dyn Fn(&crate::change::Operation) -> bool,
    ) -> Result<(Call, bool), String> {
        let text = serde_json::to_string(&args).unwrap_or_default();
        if text.len() > MAX_BYTES {
            return Err("the arguments are larger than the limit of 12 MiB".into());
        }
        let (mut args, controls) = self.check(args)?;
        if json!(args).to_string().contains(MARK_START) {
            return Err("the arguments hold a redaction mark, which would overwrite a real secret. Leave that field out, or give its true value".into());
        }
        let (loaded, url) = (self.load()?, self.url(&args)?);
        loaded.endpoint.headers(&args)?;
        loaded
            .endpoint
            .body
            .as_ref()
            .zip(args.get("body"))
            .map(|(declared, body)| encode_body(&declared.media, body))
            .transpose()?;
        let names = [self.api.dialect.secret_names(&self.entry.path), &[UPLOAD_CONTENT]].concat();
        for (name, value) in args.iter_mut().filter(|(name, _)| {
            !loaded.endpoint.parameters_in(Place::Path).any(|parameter| parameter.argument == **name)
        }) {
            let mut named = json!({name: value.take()});
            self.api.vault.seal(&mut named, &names)?;
            *value = named.get_mut(name).map(Value::take).unwrap_or_default();
        }
        if json!(args).to_string().len() > MAX_LOGGED_BYTES {
            return Err("the arguments, apart from files, are larger than the limit of 200 KiB".into());
        }
        let about = self.api.dialect.hazards(&loaded, &mut args.clone())?.about;
        let is_unseen = self
            .readers(&url)
            .chain(self.named_in_body(&url, &args, about))
            .any(|(reader, url, _)| !may_read(&reader.operation_at(&url)))
            || self.reader_of_new().is_some_and(|reader| !may_read(reader.operation));
        let is_set = |name| controls.get(name) == Some(&Value::Bool(true));
        args.extend(
            [(AGAIN, is_set(AGAIN)), (UNSEEN, is_unseen)]
                .into_iter()
                .filter(|(_, is_set)| *is_set)
                .map(|(name, _)| (name.into(), true.into())),
        );
        Ok((Call::new(&self.entry.name, args), is_set(crate::tool::DRY_RUN)))
    }

    /// The GETs for the write's own path and for the items that own it, nearest first.
    fn readers<'a>(&'a self, url: &'a Url) -> impl Iterator<Item = (Found<'a>, Url, bool)> {
        let length = segments(&self.entry.path).count();
        let prefix =
            |path: &str, length| segments(path).take(length).flat_map(|segment| ["/", segment]).collect::<String>();
        (1..=length).rev().filter_map(move |kept| {
            let template = prefix(&self.entry.path, kept);
            let is_item = segments(&template).next_back().is_some_and(is_parameter);
            let may_be_itself = kept == length && self.entry.method != "POST";
            let reader =
                self.api.find(&self.operations.on_path("GET", &template).filter(|_| is_item || may_be_itself)?.name)?;
            let endpoint = &reader.load().ok()?.endpoint;
            let needs_more = endpoint
                .parameters
                .iter()
                .any(|each| each.place != Place::Path && each.required && each.default.is_none());
            let defaults = endpoint
                .parameters_in(Place::Query)
                .filter_map(|each| Some((each.name.clone(), crate::openapi::text_of(each.default.as_ref()?))));
            ((is_item || !endpoint.is_list) && !needs_more)
                .then(|| (reader, Url { path: prefix(&url.path, kept), query: defaults.collect() }, may_be_itself))
        })
    }

    /// The GET for what a POST to a collection makes.
    fn reader_of_new(&self) -> Option<Found<'_>> {
        let entry = self
            .operations
            .on_path("GET", &format!("{}/{{id}}", self.entry.path))
            .filter(|_| self.entry.method == "POST")?;
        self.api.find(&entry.name)
    }

    /// The GET for an item that only the body names: one that it acts on, or one that a POST would overwrite.
    fn named_in_body(&self, url: &Url, args: &Args, about: Option<String>) -> Option<(Found<'_>, Url, bool)> {
        let id =
            args.get("body").and_then(|body| body.get("id")?.as_str()).filter(|id| !id.trim_matches('.').is_empty());
        let (reader, path, is_itself) = match about {
            Some(path) => (
                self.api
                    .find(&self.operations.on_path("GET", &format!("{}/{{id}}", path.rsplit_once('/')?.0))?.name)?,
                path,
                false,
            ),
            None => (self.reader_of_new()?, format!("{}/{}", url.path, crate::openapi::encode(id?)), true),
        };
        Some((reader, Url { path, query: Vec::new() }, is_itself))
    }

    fn item(
        &self,
        reader: Option<(Found, Url, bool)>,
        is_unseen: bool,
        deadline: Deadline,
    ) -> Result<Option<Item>, PlanError> {
        let Some((reader, url, is_itself)) = reader else { return Ok(None) };
        let (api, url) = (self.api, url.to_string());
        let state =
            match (!is_unseen).then(|| api.get(&url, &[], deadline)).transpose().map_err(PlanError::Unreadable)? {
                Some(response) if response.status.is_success() => {
                    State::There(reply::body_of(&response, api.dialect.secret_names(&url), 0))
                }
                Some(response) if is_itself && response.status == 404 => State::Gone,
                Some(response) if is_itself || !response.status.is_client_error() || response.status == 401 => {
                    return Err(PlanError::Unreadable(format!("GET {url} answered {}", reply::error_text(&response))));
                }
                _ => State::Unread,
            };
        Ok(Some(Item { read_by: reader.entry.name.clone(), url, is_itself, state }))
    }

    pub(super) fn plan(&self, call: &Call, deadline: Deadline) -> Result<Planned, PlanError> {
        let (api, loaded) = (self.api, self.load().map_err(PlanError::Elsewhere)?);
        let mut values = call.args.clone();
        let (is_again, is_unseen) = (values.shift_remove(AGAIN).is_some(), values.shift_remove(UNSEEN).is_some());
        if api.vault.unseal(&mut json!(values)).is_none() {
            return Err(PlanError::Elsewhere("A secret or file in this change is only in the memory of the process that was asked. Confirm it there, or ask for it again.".into()));
        }
        let url = self.url(&values).map_err(PlanError::Invalid)?;
        let request = request(&loaded, &url, &values).map_err(PlanError::Invalid)?;
        let hazards = api.dialect.hazards(&loaded, &mut values).map_err(PlanError::Invalid)?;
        // Logging in now keeps a wrong password from costing an intent and a place in a budget.
        api.credentials.get(deadline).map_err(|why| PlanError::Unreadable(format!("{}: {why}", api.name)))?;
        let named = self.named_in_body(&url, &values, hazards.about.clone());
        let outermost = named.clone().or_else(|| self.readers(&url).last());
        let item = self.item(named.or_else(|| self.readers(&url).next()), is_unseen, deadline)?;
        let there = item
            .as_ref()
            .and_then(|item| if let State::There(value) = &item.state { Some((value, item.is_itself)) } else { None });
        let is_gone = item.as_ref().is_some_and(|item| matches!(item.state, State::Gone));
        let overwrites = hazards.about.is_some() || there.is_some_and(|(_, is_itself)| is_itself);
        let creates = request.method == "POST"
            && !overwrites
            && (hazards.creates || item.is_none() || self.reader_of_new().is_some());
        let (is_rehearsal, leaves) = (hazards.is_rehearsal, hazards.leaves.clone());
        if is_gone && request.method == "PATCH" {
            return Err(PlanError::Invalid(format!("There is nothing at {} (HTTP 404). Check the id.", url.path)));
        }
        if let Some((value, _)) = there.filter(|(value, _)| !creates && api.dialect.is_changing(value)) {
            return Err(PlanError::Busy(format!(
                "The item is still changing: {}.",
                Value::from(preview::headline(value))
            )));
        }

        let current = there.filter(|(_, is_itself)| *is_itself).map(|(value, _)| value);
        let fields = request.body.as_ref().map(Field::all_of).unwrap_or_default();
        let is_as_given = |field: &Field| current.and_then(|item| field.in_item(item)) == Some(&field.value);
        let changed: Vec<&Field> = fields.iter().filter(|field| !is_as_given(field)).collect();
        // A re-read is lenient, so a field that would pass it already can prove nothing.
        let provable: Vec<&Field> =
            fields.iter().filter(|field| current.and_then(|item| field.is_shown_in(item)) != Some(true)).collect();
        let effect = self.effect(values, current, &url, hazards);
        let mut plan = self.describe_plan(&loaded, &request, &effect, there.map(|(value, _)| value), current, &changed);
        plan.shown_by = item
            .iter()
            .map(|item| item.read_by.clone())
            .chain(self.reader_of_new().map(|reader| reader.entry.name.clone()))
            .collect();
        plan.holds = match outermost.filter(|_| !creates) {
            Some((_, outermost, _)) => format!("{} {}", api.device, outermost.path),
            None => format!("{} {}", api.device, sha256_hex(json!(request).to_string())),
        };
        plan.needs = if creates { Vec::new() } else { vec![plan.holds.clone()] };
        if item.as_ref().is_some_and(|item| matches!(item.state, State::Unread)) {
            plan.warnings.push("The item could not be read, or the policy hides it, so neither its name nor its present values are shown.".into());
        }
        if is_rehearsal {
            plan.warnings.push("A switch in this call makes it the API's own dry run, which makes nothing.".into());
        }
        let is_as_asked = match request.method.as_str() {
            "DELETE" => is_gone,
            "PATCH" => !fields.is_empty() && changed.is_empty(),
            _ => false,
        };
        if is_as_asked {
            plan.summary += if is_gone { "; there is no such item" } else { "; it is already so" };
        } else {
            let shows = match item {
                _ if is_unseen => Shows::Hidden,
                _ if is_rehearsal => Shows::Rehearsal,
                item => self.shows(&request, &url, item, leaves, &provable),
            };
            let expected = Expected { device: api.device.clone(), shows };
            plan.steps =
                vec![Step { summary: format!("{} {}", request.method, url.path), request, expect: json!(expected) }];
        }
        Ok(Planned {
            plan,
            effects: vec![effect],
            repeats_within: (creates && !is_again).then_some(Span::MINUTE.times(5)),
            ..Planned::default()
        })
    }

    fn shows(&self, request: &Request, url: &Url, item: Option<Item>, leaves: Leaves, provable: &[&Field]) -> Shows {
        let overwrites = item.as_ref().is_some_and(|item| item.is_itself && matches!(item.state, State::There(_)));
        match (item, self.reader_of_new().filter(|_| !overwrites)) {
            (_, Some(reader)) => {
                let key = segments(&reader.entry.path).next_back().unwrap_or_default().trim_matches(['{', '}']).into();
                Shows::New { collection: url.path.clone(), key }
            }
            (Some(Item { url, is_itself: true, .. }), _) if request.method == "DELETE" => Shows::Gone { url },
            (Some(Item { url, is_itself: true, state, .. }), _) => Shows::Changed {
                url,
                was_there: matches!(state, State::There(_)),
                differed: provable.iter().map(|field| field.path.clone()).collect(),
            },
            (Some(Item { url, state: State::There(_), .. }), _) => match leaves {
                Leaves::Gone => Shows::Gone { url },
                Leaves::With(name, value) => Shows::Owner { url, field: Some((name, value)) },
                Leaves::Unknown => Shows::Owner { url, field: None },
            },
            _ => Shows::Nothing,
        }
    }

    /// Adds `count` and `forced` for a policy to limit.
    fn effect(&self, mut values: Args, current: Option<&Value>, url: &Url, hazards: Hazards) -> Effect {
        let listed =
            values.get("body").and_then(Value::as_array).filter(|_| self.entry.method == "DELETE").map(Vec::len);
        let mut multiplier =
            hazards.multiplier.unwrap_or(Multiplier { times: listed.unwrap_or(1).max(1) as u32, names: Vec::new() });
        multiplier.names.push("count".into());
        let forced = u8::from(!forcing(&values).is_empty());
        values.extend([("count".into(), multiplier.times.into()), ("forced".into(), forced.into())]);
        let mut operation = self.operation_at(url);
        operation.sensitive |= hazards.sensitive;
        if hazards.destroys.is_some() || !operation.acts_as.is_empty() {
            let owners = self.readers(url).next().map(|(_, owner, _)| owner.path);
            operation.acts_as.extend(as_delete(
                &self.operations.catalogue,
                [&self.entry.path, &url.path].into_iter().chain(&hazards.destroys).chain(&owners),
            ));
        }
        let current = current
            .zip(values.get("body"))
            .map(|(item, body)| members(json!({"body": only_like(item, body)})))
            .unwrap_or_default();
        Effect {
            operation,
            target: Some(self.api.name.clone()),
            device: self.api.device.clone(),
            values,
            current,
            multiplier: Some(multiplier),
        }
    }

    fn describe_plan(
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
        let left_out =
            current.filter(|_| request.method == "PUT").map(|item| left_out(loaded, request, item)).unwrap_or_default();
        if !left_out.is_empty() {
            warnings.push(format!(
                "A PUT replaces the item, and this one leaves out {}.",
                clean(&crate::text::list(left_out.keys()), 300)
            ));
            changes.extend(
                left_out
                    .iter()
                    .take(FIELDS_IN_CHANGES)
                    .map(|(name, value)| change(format!("body.{name}"), Some(value), &Value::Null)),
            );
        }
        if let Some(item) = current.filter(|_| request.method == "DELETE") {
            changes.push(change("item".into(), Some(&preview::headline(item).into()), &Value::Null));
        }
        let times = effect.multiplier.as_ref().map_or(1, |multiplier| multiplier.times);
        let notes = [
            (times > 1).then(|| format!("{times} times over")),
            (!effect.operation.acts_as.is_empty()).then(|| "destroys it".into()),
            Some(forcing(&effect.values))
                .filter(|names| !names.is_empty())
                .map(|names| format!("forced by {}", names.join(" and "))),
        ];
        warnings.extend(notes.iter().flatten().map(|note| format!("Note: {note}.")));
        let described = changed.iter().take(FIELDS_IN_SUMMARY).map(|field| match before(field) {
            Some(from) => format!("{} {} -> {}", field.name(), preview::shown(from), preview::shown(&field.value)),
            None => format!("{} = {}", field.name(), preview::shown(&field.value)),
        });
        let more = changed
            .len()
            .checked_sub(FIELDS_IN_SUMMARY)
            .filter(|more| *more > 0)
            .map(|more| format!("and {more} more fields"));
        let details: String =
            notes.into_iter().flatten().chain(described).chain(more).map(|detail| format!("; {detail}")).collect();
        let summary = format!(
            "{target}: {} {}{}{details}",
            request.method,
            clean(&request.path, 300),
            name.as_ref().map(|name| format!(" ({name})")).unwrap_or_default()
        );
        let basis = json!([self.api.device, name, sha256_hex(json!([effect.current, left_out]).to_string())]);
        Plan { target, summary, changes, warnings, basis, shows_request: true, ..Plan::default() }
    }
}

fn request(loaded: &Loaded, url: &Url, args: &Args) -> Result<Request, String> {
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

/// The part of an item that a body speaks of.
fn only_like(item: &Value, body: &Value) -> Value {
    match (item, body) {
        (Value::Object(item), Value::Object(body)) => {
            body.iter().filter_map(|(name, member)| Some((name.clone(), only_like(item.get(name)?, member)))).collect()
        }
        _ => preview::brief(item, 50_000),
    }
}

/// The item's fields that the body could have given, and does not.
fn left_out(loaded: &Loaded, request: &Request, item: &Value) -> Args {
    let schema = loaded
        .endpoint
        .body
        .as_ref()
        .map(|body| crate::openapi::listed_view(&body.schema, &loaded.definitions))
        .unwrap_or_default();
    let declared =
        schema.get("properties").and_then(Value::as_object).into_iter().flat_map(|properties| properties.keys());
    let is_given = |name: &str| request.body.as_ref().is_some_and(|body| body.get(name).is_some());
    declared
        .filter(|name| !is_given(name) && *name != "id")
        .filter_map(|name| Some((name.clone(), item.get(name).filter(|value| !value.is_null())?.clone())))
        .collect()
}

/// The arguments, and the body's fields, that force the write.
fn forcing(values: &Args) -> Vec<String> {
    let in_body = values.get("body").and_then(Value::as_object).into_iter().flatten();
    let in_inputs = values.get("body").and_then(|body| body.get("inputs")?.as_object()).into_iter().flatten();
    let forces =
        |(name, value): &(&String, &Value)| FORCING.contains(&name.to_lowercase().as_str()) && may_be_on(value);
    values.iter().chain(in_body).chain(in_inputs).filter(forces).map(|(name, _)| name.clone()).collect()
}
