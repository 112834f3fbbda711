//! Requests that carry a credential, and the narrow types for those that are neither GETs nor permitted writes.

use super::{HttpClient, HttpError, Response};
use crate::{
    base::calendar::Deadline,
    gate::Permit,
    targets::api::{ApiOperation, vcfa::AuthCall},
};

/// Gives the headers for a try. Told that the last try was rejected, it gives new ones or none.
pub type Authorize<'a> = dyn FnMut(bool) -> Option<Vec<(String, String)>> + 'a;

/// A request as bytes, with the secrets that its plan only names.
pub struct Encoded {
    pub path: String,
    pub headers: Vec<(String, String)>,
    /// The media type, and the bytes.
    pub body: Option<(String, Vec<u8>)>,
}

/// A POST that is on the reviewed list of those that change nothing.
pub struct ReviewedRead(Encoded);

impl ReviewedRead {
    pub fn of(
        operation: &ApiOperation,
        path: String,
        headers: &[(String, String)],
        body: Option<(String, Vec<u8>)>,
    ) -> Option<Self> {
        (!operation.writes && operation.entry.method == "POST")
            .then(|| Self(Encoded { path, headers: headers.into(), body }))
    }
}

impl HttpClient {
    pub fn get_authorized(
        &self,
        path: &str,
        headers: &[(String, String)],
        authorize: &mut Authorize,
        deadline: Deadline,
    ) -> Result<Response, HttpError> {
        self.exchange_authorized(
            "GET",
            &Encoded { path: path.into(), headers: headers.into(), body: None },
            authorize,
            deadline,
        )
    }

    pub fn post_reviewed(
        &self,
        read: &ReviewedRead,
        authorize: &mut Authorize,
        deadline: Deadline,
    ) -> Result<Response, HttpError> {
        self.exchange_authorized("POST", &read.0, authorize, deadline)
    }

    /// Sends the permitted request once, and once more only after a 401, which says that it was not acted on.
    pub fn send_encoded(
        &self,
        permit: Permit,
        encoded: &Encoded,
        authorize: &mut Authorize,
        deadline: Deadline,
    ) -> Result<Response, HttpError> {
        let permitted = permit.request();
        if encoded.path.split('?').next() != permitted.path.split('?').next() {
            return Err(HttpError::Malformed);
        }
        self.exchange_authorized(&permitted.method, encoded, authorize, deadline)
    }

    pub fn log_in(&self, call: AuthCall, deadline: Deadline) -> Result<Response, HttpError> {
        let (method, encoded) = call.into_parts();
        self.exchange_authorized(method, &encoded, &mut |was_rejected| (!was_rejected).then(Vec::new), deadline)
    }

    fn exchange_authorized(
        &self,
        method: &str,
        request: &Encoded,
        authorize: &mut Authorize,
        deadline: Deadline,
    ) -> Result<Response, HttpError> {
        let once = |mut headers: Vec<(String, String)>| {
            headers.extend(
                request
                    .headers
                    .iter()
                    .cloned()
                    .chain(request.body.iter().map(|(media, _)| ("Content-Type".into(), media.clone()))),
            );
            self.exchange(
                method,
                &request.path,
                &headers,
                request.body.as_ref().map(|(_, bytes)| bytes.as_slice()),
                deadline,
            )
        };
        let response = once(authorize(false).unwrap_or_default())?;
        match (response.status == 401).then(|| authorize(true)).flatten() {
            Some(renewed) => once(renewed),
            None => Ok(response),
        }
    }
}
