//! What every request must pass, and what every response carries.

use std::sync::Arc;

use axum::{
    extract::{Request, State},
    http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header},
    middleware::Next,
    response::{IntoResponse, Response},
};
use tokio::time::timeout;

use super::{
    Service,
    guests::Share,
    listen::{Connection, MAX_HEAD_BYTES, PATIENCE},
};
use crate::base::address::Address;

const MAX_BODY_BYTES: usize = 256 * 1024;

const ON_EVERY_RESPONSE: [(HeaderName, &str); 5] = [
    // The rest of the content security policy is in each page's `meta` tag, but `frame-ancestors`
    // works only as a header.
    (header::CONTENT_SECURITY_POLICY, "frame-ancestors 'none'"),
    (header::X_FRAME_OPTIONS, "DENY"),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
];

pub struct Refused(pub StatusCode, pub &'static str);

impl Refused {
    pub const NO_TOKEN: Self = Self(
        StatusCode::UNAUTHORIZED,
        "Send `Authorization: Bearer TOKEN`, with a token from `interlock client add`.",
    );
    pub const NO_POLICY: Self = Self(
        StatusCode::FORBIDDEN,
        "This client's policy does not load; `interlock client list` says why.",
    );
    pub const BUSY: Self = Self(
        StatusCode::TOO_MANY_REQUESTS,
        "This client has too many connections, calls under way or requests.",
    );
}

impl IntoResponse for Refused {
    fn into_response(self) -> Response {
        let advice = match self.0 {
            StatusCode::UNAUTHORIZED => Some([(header::WWW_AUTHENTICATE, "Bearer")]),
            StatusCode::TOO_MANY_REQUESTS => Some([(header::RETRY_AFTER, "1")]),
            _ => None,
        };
        (
            self.0,
            advice,
            [(header::CONNECTION, "close")],
            format!("{}\n", self.1),
        )
            .into_response()
    }
}

pub async fn guard(State(service): State<Arc<Service>>, request: Request, next: Next) -> Response {
    let mut response = match service.check(request).await {
        Ok(request) => next.run(request).await,
        Err(refused) => refused.into_response(),
    };
    response
        .headers_mut()
        .extend(ON_EVERY_RESPONSE.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

/// The value of a header that is sent exactly once. A repeated header could be read in two ways, so
/// it counts as not sent.
fn only(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    let mut values = headers.get_all(name).into_iter();
    match (values.next(), values.next()) {
        (Some(value), None) => value.to_str().ok(),
        _ => None,
    }
}

pub fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = only(headers, header::AUTHORIZATION)?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

pub fn take_from_share(share: &Share, connection: &Connection) -> Result<(), Refused> {
    if connection.take_seat(&share.connections) && share.takes_one_more() {
        Ok(())
    } else {
        Err(Refused::BUSY)
    }
}

impl Service {
    async fn check(&self, request: Request) -> Result<Request, Refused> {
        let (head, body) = request.into_parts();
        // Check the head's size here too, because hyper limits only its buffer, and lets a longer
        // head through if it arrives at once.
        let headers: usize = head
            .headers
            .iter()
            .map(|(name, value)| name.as_str().len() + value.len())
            .sum();
        if headers
            + head
                .uri
                .path_and_query()
                .map_or(0, |path| path.as_str().len())
            > MAX_HEAD_BYTES
        {
            return Err(Refused(
                StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE,
                "The request's head is over 32 KiB.",
            ));
        }
        let host = only(&head.headers, header::HOST).filter(|host| self.answers_to(host));
        let host = host.ok_or(Refused(
            StatusCode::FORBIDDEN,
            "This Host is not the service's. Add it with --host.",
        ))?;
        let own = format!("{}://{host}", self.scheme());
        if !head
            .headers
            .get_all(header::ORIGIN)
            .iter()
            .all(|origin| origin.as_bytes().eq_ignore_ascii_case(own.as_bytes()))
        {
            return Err(Refused(
                StatusCode::FORBIDDEN,
                "Requests from another Origin are refused.",
            ));
        }
        let body = timeout(PATIENCE, axum::body::to_bytes(body, MAX_BODY_BYTES)).await;
        let body = body
            .map_err(|_| {
                Refused(
                    StatusCode::REQUEST_TIMEOUT,
                    "The body took too long to arrive.",
                )
            })?
            .map_err(|_| {
                Refused(
                    StatusCode::PAYLOAD_TOO_LARGE,
                    "The body is over 256 KiB, or is cut short.",
                )
            })?;
        Ok(Request::from_parts(head, body.into()))
    }

    fn answers_to(&self, host: &str) -> bool {
        let is_plain = |address: &Address| {
            address.scheme.is_none() && address.is_bare() && !host.contains('/')
        };
        Address::parse(host)
            .filter(is_plain)
            .is_some_and(|address| {
                address.is_loopback()
                    || self
                        .hosts
                        .iter()
                        .any(|own| own.eq_ignore_ascii_case(address.host_without_brackets()))
            })
    }
}
