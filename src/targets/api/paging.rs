//! Where a list's items are, whether there are more, and how to ask for them.

use serde_json::Value;

use super::openapi::{Endpoint, ITEM_KEYS, Url};
use crate::wire::http::Response;

const TOTALS: [&str; 7] = [
    "/totalElements",
    "/resultTotal",
    "/totalResults",
    "/totalCount",
    "/total_count",
    "/page/totalElements",
    "/total",
];

pub fn items(body: &mut Value) -> Option<&mut Vec<Value>> {
    // A body with an `id` is a single item and not a page, even if it has a list called `content`.
    match ITEM_KEYS
        .into_iter()
        .find(|key| body.get(key).is_some_and(Value::is_array) && body.get("id").is_none())
    {
        Some(key) => body.get_mut(key)?.as_array_mut(),
        None => body.as_array_mut(),
    }
}

pub struct ListPage {
    pub total: Option<u64>,
    pub has_more: bool,
    pub next: Option<Url>,
}

/// Works out whether a list has more pages, and the URL of the next. `count` is how many items this
/// page has, and `gathered` how many all pages so far had.
pub fn page(
    endpoint: &Endpoint,
    url: &Url,
    response: &Response,
    body: &Value,
    count: u64,
    gathered: u64,
) -> ListPage {
    let number = |pointer: &str| body.pointer(pointer).and_then(Value::as_u64);
    let asked = |key: &str| url.get(key).and_then(|text| text.parse::<u64>().ok());
    let takes = |key: &str| {
        endpoint
            .parameters
            .iter()
            .any(|parameter| parameter.name == key)
    };
    let total = TOTALS
        .into_iter()
        .find_map(number)
        .or_else(|| response.header("x-total-count")?.parse().ok());
    let is_beyond = |end: u64| total.map(|total| end < total);
    let link = next_link(url, response, body);
    let spring_page = if asked("$skip").is_none() {
        number("/number").or(number("/page/number"))
    } else {
        None
    };

    let (has_more, next) = if body.get("values").is_some()
        && let Some(page) = number("/page")
    {
        (
            number("/pageCount")
                .map(|pages| page < pages)
                .or(is_beyond(gathered)),
            Some(("page", page.saturating_add(1))),
        )
    } else if takes("pageStart") {
        // It is not certain whether `pageStart` counts from 0 or from 1. Assuming 0 repeats one
        // item at worst, and never skips one.
        let start = asked("pageStart").unwrap_or(0).saturating_add(count);
        (
            is_beyond(start.saturating_sub(1).max(gathered)),
            Some(("pageStart", start)),
        )
    } else if let Some(page) = spring_page
        && (takes("page") && asked("$top").is_none() || !takes("$skip"))
    {
        let pages = number("/totalPages")
            .or(number("/page/totalPages"))
            .map(|pages| page.saturating_add(1) < pages);
        (
            body.get("last")
                .and_then(Value::as_bool)
                .map(|last| !last)
                .or(pages)
                .or(is_beyond(gathered)),
            Some(("page", page.saturating_add(1))),
        )
    } else if takes("$skip") {
        let skip = asked("$skip").unwrap_or(0).saturating_add(count);
        (is_beyond(skip), Some(("$skip", skip)))
    } else if takes("page") && response.header("link").is_none() {
        (
            is_beyond(gathered),
            Some(("page", asked("page").unwrap_or(1).saturating_add(1))),
        )
    } else {
        (
            Some(
                link.is_some()
                    || response.header("link").is_none() && is_beyond(gathered) == Some(true),
            ),
            None,
        )
    };
    let has_more = count > 0 && has_more.unwrap_or(link.is_some());
    ListPage {
        total,
        has_more,
        next: if has_more {
            next.map(|(key, value)| url.clone().with(key, value))
                .or(link)
        } else {
            None
        },
    }
}

/// The next page's URL, from the reply's link. Only the link's query is used, so that the link
/// cannot lead to another host or operation.
fn next_link(url: &Url, response: &Response, body: &Value) -> Option<Url> {
    let is_next = |relations: &str| {
        relations
            .split(['"', ' ', '=', ','])
            .any(|word| word == "next" || word == "nextPage")
    };
    let links = response
        .headers
        .get_all("link")
        .into_iter()
        .filter_map(|header| header.to_str().ok())
        .flat_map(|header| header.split('<'));
    let in_header = links
        .filter_map(|link| link.split_once('>'))
        .find(|(_, relations)| is_next(relations))
        .map(|(target, _)| target);
    let (path, query) = body
        .get("nextPageLink")
        .and_then(Value::as_str)
        .or(in_header)?
        .split_once('?')?;
    let query = form_urlencoded::parse(query.as_bytes())
        .into_owned()
        .collect();
    path.ends_with(&url.path).then(|| Url {
        path: url.path.clone(),
        query,
    })
}
