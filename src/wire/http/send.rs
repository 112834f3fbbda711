//! The only two ways in which a request that is no GET leaves: with a permit, or on a client's list
//! of exempt routes.

use serde_json::Value;

use super::{HttpClient, HttpError, Response, Vault, encode_body};
use crate::{
    base::{
        calendar::Deadline,
        redact::{MARK_START, scrub},
        route::{decode, encode, fits},
        text::text_of,
    },
    gate::Permit,
    model::Request,
};

/// The `Accept` and credential headers that go with one try of a request.
#[derive(Default)]
pub struct AuthHeaders {
    pub accept: Option<String>,
    /// The header's name, and its value.
    pub credential: Option<(String, String)>,
}

/// Gives the headers for a try. Its argument is true after an HTTP 401; it then returns renewed
/// headers, or `None` to give up.
pub type Authorize<'a> = dyn FnMut(bool) -> Option<AuthHeaders> + 'a;

/// For a target that takes no credential.
pub fn anonymous(_was_rejected: bool) -> Option<AuthHeaders> {
    None
}

/// A request as bytes. Unlike a `Permit`, it gives no right to send a write.
pub struct Encoded {
    pub method: String,
    pub path: String,
    pub headers: Vec<(String, String)>,
    /// The media type, and the bytes.
    pub body: Option<(String, Vec<u8>)>,
}

impl Encoded {
    pub fn new(method: &str, path: &str, headers: &[(String, String)]) -> Self {
        Self {
            method: method.into(),
            path: path.into(),
            headers: headers.into(),
            body: None,
        }
    }

    /// Encodes a planned request, with each placeholder replaced by its secret from the vault. Also
    /// returns those secrets, so that they can be removed from the reply.
    fn of(request: &Request, vault: &Vault) -> Result<(Self, Vec<String>), HttpError> {
        let mut secrets = Vec::new();
        let mut unseal = |mut value: Value| {
            secrets.extend(vault.unseal(&mut value).ok_or(HttpError::SecretLost)?);
            Ok::<_, HttpError>(value)
        };
        let mut pairs = Vec::new();
        for pair in request.path.split('&') {
            pairs.push(match pair.rsplit_once('=') {
                Some((key, value)) if value.contains(&encode(MARK_START)) => {
                    format!("{key}={}", encode(&text_of(&unseal(decode(value).into())?)))
                }
                _ => pair.into(),
            });
        }
        let mut encoded = Self::new(&request.method, &pairs.join("&"), &[]);
        for (name, value) in &request.headers {
            match &request.body {
                Some(body) if name == "Content-Type" => {
                    encoded.body = Some(
                        encode_body(value, &unseal(body.clone())?)
                            .map_err(|_| HttpError::Malformed)?,
                    );
                }
                _ => encoded
                    .headers
                    .push((name.clone(), text_of(&unseal(value.as_str().into())?))),
            }
        }
        Ok((encoded, secrets))
    }
}

impl HttpClient {
    /// Encodes the permitted request, and sends it once (invariants 1 and 3). The vault can only
    /// put back the secrets whose digests the request holds.
    pub fn send(
        &self,
        permit: Permit,
        authorize: &mut Authorize,
        deadline: Deadline,
    ) -> Result<Response, HttpError> {
        let (request, secrets) = Encoded::of(permit.request(), &self.vault)?;
        let mut response = self.exchange_authorized(&request, authorize, deadline)?;
        scrub(&mut response.body, secrets.iter().map(String::as_str));
        Ok(response)
    }

    /// Lets this client send these routes without a permit: logins, and POSTs that are known only
    /// to read. Each is a method and a template. A lint forbids calling this without an explicit
    /// exception, so that every list is easy to find.
    pub fn exempting(self, exempt: &'static [&'static str]) -> Self {
        Self { exempt, ..self }
    }

    /// Sends a GET, or a request on one of this client's exempt routes. Anything else is refused.
    pub fn ask(
        &self,
        request: &Encoded,
        authorize: &mut Authorize,
        deadline: Deadline,
    ) -> Result<Response, HttpError> {
        let is_exempt = || {
            let path = request
                .path
                .split_once('?')
                .map_or(request.path.as_str(), |(path, _)| path);
            let route = format!("{} {path}", request.method);
            !decode(path).contains("/..") && self.exempt.iter().any(|exempt| fits(exempt, &route))
        };
        if request.method == "GET" || is_exempt() {
            self.exchange_authorized(request, authorize, deadline)
        } else {
            Err(HttpError::NoPermit)
        }
    }

    /// A 401 says that the request was not acted on, so only then is it sent a second time.
    fn exchange_authorized(
        &self,
        request: &Encoded,
        authorize: &mut Authorize,
        deadline: Deadline,
    ) -> Result<Response, HttpError> {
        let once = |AuthHeaders { accept, credential }| {
            let accept = accept.map(|accept| ("Accept".to_owned(), accept));
            self.exchange(request, accept.into_iter().chain(credential), deadline)
        };
        let response = once(authorize(false).unwrap_or_default())?;
        if response.status == 401
            && let Some(renewed) = authorize(true)
        {
            return once(renewed);
        }
        Ok(response)
    }
}
