//! Running a read operation: one page or all of them, trimmed to size, with a note of what is left
//! out.

use std::{collections::HashSet, time::Duration};

use serde_json::{Value, json};

use super::{
    ApiOperation,
    openapi::{Endpoint, Url},
    paging, reply,
    tools::{ALL_PAGES, FIELDS},
    trim,
};
use crate::{
    base::{
        calendar::Deadline,
        redact,
        text::{clean, list},
    },
    gate::Refusal,
    model::{Args, members},
    targets::Reading,
    wire::http::{Encoded, Response, encode_body},
};

const MAX_PAGES: usize = 100;
const TIME_FOR_A_PAGE: Duration = Duration::from_secs(10);

struct Gathered {
    body: Value,
    total: Option<u64>,
    /// If the list is incomplete, a note that says why and how to get the rest.
    partial: Option<String>,
}

impl ApiOperation<'_> {
    /// Runs the operation. An HTTP error status is returned as a reading with `is_error` set; `Err`
    /// means that no answer came.
    pub fn read(
        &self,
        args: &Args,
        controls: &Args,
        url: Url,
        deadline: Deadline,
    ) -> Result<Reading, Refusal> {
        let loaded = self.load()?;
        let (endpoint, api) = (&loaded.endpoint, self.api);
        let headers = endpoint.headers(args)?;
        let response = self.fetch(endpoint, &url, &headers, args.get("body"), deadline)?;
        let is_error = !response.status.is_success();
        let body = reply::body_of(
            &response,
            api.dialect.secret_names(&endpoint.path),
            api.max_response_chars,
        );
        let Gathered {
            mut body,
            total,
            mut partial,
        } = match is_error {
            true => Gathered {
                body,
                total: None,
                partial: None,
            },
            false => self.gather(
                endpoint,
                url.clone(),
                (&response, body),
                &headers,
                controls,
                deadline,
            ),
        };
        let found = paging::items(&mut body).map(|items| items.len());
        if trim::fit(&mut body, api.max_response_chars.saturating_sub(600), 0) {
            let cut = found
                .zip(paging::items(&mut body).map(|items| items.len()))
                .filter(|(found, kept)| kept < found);
            let what = cut.map_or_else(
                || "Long values were shortened".into(),
                |(found, kept)| {
                    format!("Only the first {kept} of the {found} items fetched are shown")
                },
            );
            partial = Some(format!(
                "{what}, to fit {} characters. Ask for fewer `fields`, a smaller page, or a filter.",
                api.max_response_chars
            ));
        }
        let shown = Url {
            query: url
                .query
                .iter()
                .map(|(key, value)| {
                    (
                        key.clone(),
                        if redact::is_secret_name(key) {
                            redact::MARK.into()
                        } else {
                            redact::text(value).into()
                        },
                    )
                })
                .collect(),
            ..url
        };
        let request = format!("{} {shown}", endpoint.method);
        let location = response
            .header("location")
            .map(|location| clean(&redact::text(location), 500));
        let notes = [
            location
                .as_ref()
                .map(|location| format!("\nLocation: {location}")),
            partial.as_ref().map(|why| format!("\nPartial: {why}")),
        ];
        let shown_body = match &body {
            Value::String(text) => text.clone(),
            Value::Null => String::new(),
            json => format!("{json:#}"),
        };
        let text = format!(
            "{request} -> HTTP {}{}\n\n{shown_body}",
            response.status,
            notes.into_iter().flatten().collect::<String>()
        );
        let mut value = members(
            json!({"request": request, "httpStatus": response.status.as_u16(), "location": location, "partial": partial, "total": total}),
        );
        value.retain(|_, field| !field.is_null());
        value.insert("body".into(), body);
        Ok(Reading {
            text: Some(text),
            is_error,
            ..Value::from(value).into()
        })
    }

    fn fetch(
        &self,
        endpoint: &Endpoint,
        url: &Url,
        headers: &[(String, String)],
        body: Option<&Value>,
        deadline: Deadline,
    ) -> Result<Response, Refusal> {
        let (api, path) = (self.api, url.to_string());
        if endpoint.method == "GET" {
            return Ok(api.get(&path, headers, deadline)?);
        }
        let body = endpoint
            .body
            .as_ref()
            .zip(body)
            .map(|(declared, body)| encode_body(&declared.media, body))
            .transpose()?;
        // The client sends this only if its route is on the list of reviewed reads.
        let request = Encoded {
            body,
            ..Encoded::new(&endpoint.method, &path, headers)
        };
        Ok(api
            .authorized(&path, deadline, |authorize| {
                api.client.ask(&request, authorize, deadline)
            })
            .map_err(|failure| failure.describe(api))?)
    }

    fn gather(
        &self,
        endpoint: &Endpoint,
        mut url: Url,
        (first, mut body): (&Response, Value),
        headers: &[(String, String)],
        controls: &Args,
        deadline: Deadline,
    ) -> Gathered {
        let fields: Vec<&str> = controls
            .get(FIELDS)
            .and_then(Value::as_array)
            .into_iter()
            .flatten()
            .filter_map(Value::as_str)
            .collect();
        let trim = |item: &mut Value| {
            if !fields.is_empty() {
                trim::pick(item, &fields)
            }
        };
        let Some(mut items) = paging::items(&mut body).map(std::mem::take) else {
            trim(&mut body);
            return Gathered {
                body,
                total: None,
                partial: None,
            };
        };
        let wants_all =
            controls.get(ALL_PAGES) == Some(&Value::Bool(true)) && endpoint.method == "GET";
        let identity = |item: &Value| item.get("id").unwrap_or(item).to_string();
        let mut seen: HashSet<String> = if wants_all {
            items.iter().map(identity).collect()
        } else {
            HashSet::new()
        };
        let mut page = paging::page(
            endpoint,
            &url,
            first,
            &body,
            items.len() as u64,
            items.len() as u64,
        );
        items.iter_mut().for_each(trim);
        let mut stopped = None;
        for pages in 1.. {
            let next = match &page.next {
                Some(next) if wants_all => next.clone(),
                _ => break,
            };
            let is_full = items.iter().map(|item| trim::size(item, 2)).sum::<usize>()
                > self.api.max_response_chars;
            if pages >= MAX_PAGES || is_full || deadline.left() < TIME_FOR_A_PAGE {
                stopped = Some("Gathering stopped at its limit of pages, size or time.".to_owned());
                break;
            }
            let fetched = self
                .api
                .get(&next.to_string(), headers, deadline)
                .and_then(|response| match response.status.is_success() {
                    true => Ok((
                        reply::body_of(&response, self.api.dialect.secret_names(&endpoint.path), 0),
                        response,
                    )),
                    false => Err(reply::error_text(&response).into()),
                });
            let (mut more, response) = match fetched {
                Ok(fetched) => fetched,
                Err(why) => {
                    stopped = Some(format!("The next page failed: {why}"));
                    break;
                }
            };
            let mut new = paging::items(&mut more)
                .map(std::mem::take)
                .unwrap_or_default();
            let count = new.len() as u64;
            new.retain(|item| seen.insert(identity(item)));
            if new.is_empty() && count > 0 {
                (stopped, page.next) = (
                    Some(
                        "The API gave the same page again, so it cannot be paged this way.".into(),
                    ),
                    None,
                );
                break;
            }
            new.iter_mut().for_each(trim);
            items.extend(new);
            if let Some((Value::Object(documents), Value::Object(further))) =
                body.get_mut("documents").zip(more.get_mut("documents"))
            {
                documents.append(further);
            }
            (page, url) = (
                paging::page(endpoint, &next, &response, &more, count, items.len() as u64),
                next,
            );
        }
        let partial = page
            .has_more
            .then(|| advice(endpoint, &url, &page, items.len(), stopped));
        if let Some(Value::Object(documents)) = body.get_mut("documents") {
            documents.values_mut().for_each(trim);
        }
        if let Some(place) = paging::items(&mut body) {
            *place = items;
        }
        if wants_all && let Some(envelope) = body.as_object_mut() {
            // Drop the paging fields, which describe only the first page.
            envelope.retain(|key, _| {
                ![
                    "last",
                    "first",
                    "number",
                    "numberOfElements",
                    "size",
                    "page",
                    "pageable",
                    "nextPageLink",
                    "documentCount",
                ]
                .contains(&key.as_str())
            });
        }
        Gathered {
            body,
            total: page.total,
            partial,
        }
    }
}

fn advice(
    endpoint: &Endpoint,
    url: &Url,
    page: &paging::ListPage,
    shown: usize,
    stopped: Option<String>,
) -> String {
    let of = page
        .total
        .map_or_else(|| "more".into(), |total| total.to_string());
    let changed = page
        .next
        .iter()
        .flat_map(|next| &next.query)
        .filter(|pair| !url.query.contains(pair));
    let as_argument = |(key, value): &(String, String)| {
        let parameter = endpoint
            .parameters
            .iter()
            .find(|parameter| parameter.name == *key)?;
        let value = clean(value, 200);
        let is_number = parameter
            .schema
            .get("type")
            .is_some_and(|kind| kind != "object");
        Some(if is_number {
            format!("`{}: {value}`", parameter.argument)
        } else {
            format!("`{}: {{\"{key}\": {value}}}`", parameter.argument)
        })
    };
    let how = match (list(changed.filter_map(as_argument)), &stopped) {
        (next, None) if !next.is_empty() => {
            format!(
                "For the next page call again with {next}; for all of them, with `allPages: true`."
            )
        }
        (next, Some(_)) if !next.is_empty() => format!("To go on, call again with {next}."),
        (_, None) if page.next.is_some() => {
            "For the rest, call again with `allPages: true`.".into()
        }
        _ => "Narrow the list with a filter, or ask for a larger page.".into(),
    };
    format!(
        "This is {shown} of {of} items. {}{how}",
        stopped.map(|why| why + " ").unwrap_or_default()
    )
}
