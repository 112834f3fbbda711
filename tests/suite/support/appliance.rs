//! A stateful mock of VCF Automation, over TLS with a certificate that is its own issuer.

use std::{collections::BTreeMap, sync::Arc};

use base64::{Engine, engine::general_purpose::STANDARD};
use interlock::sim::server::{Answer, Received, Server};
use parking_lot::{Mutex, MutexGuard};
use serde_json::{Value, json};

pub const DOCUMENT: &str = include_str!("../../data/appliance.yaml");
pub const PASSWORD: &str = "the admin's pässword";

type Hook = Box<dyn FnMut(&Received) -> Option<Answer> + Send>;

#[derive(Default)]
pub struct State {
    pub requests: Vec<Received>,
    pub items: BTreeMap<String, Value>,
    pub refresh_token: String,
    pub access_tokens: Vec<String>,
    pub failed_logins: u32,
    pub accounts: Vec<String>,
    pub is_granted: bool,
    /// While it is false, trackers stay running.
    pub finishes: bool,
    /// What each running tracker will do: put this at that path, or remove it.
    pending: Vec<(String, String, Option<Value>)>,
    pub hook: Option<Hook>,
    serial: u32,
}

pub struct Appliance {
    state: Arc<Mutex<State>>,
    server: Server,
    pub certificate: String,
}

impl Appliance {
    pub fn start() -> Self {
        let mut params = rcgen::CertificateParams::new(["127.0.0.1".to_owned()]).unwrap();
        params.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
        let key = rcgen::KeyPair::generate().unwrap();
        let certificate = params.self_signed(&key).unwrap();
        let config = rustls::ServerConfig::builder_with_provider(
            rustls::crypto::aws_lc_rs::default_provider().into(),
        )
        .with_safe_default_protocol_versions()
        .unwrap();
        let config = Arc::new(
            config
                .with_no_client_auth()
                .with_single_cert(
                    vec![certificate.der().clone()],
                    key.serialize_der().try_into().unwrap(),
                )
                .unwrap(),
        );
        let mut state = State {
            refresh_token: "refresh-first".into(),
            finishes: true,
            ..State::default()
        };
        for number in 1..=45 {
            state.items.insert(format!("/iaas/api/machines/m{number}"), json!({"id": format!("m{number}"), "name": format!("web-{number}"), "cpuCount": 2, "description": "old"}));
        }
        let state = Arc::new(Mutex::new(state));
        let shared = state.clone();
        let wrap = move |tcp| {
            Ok(rustls::StreamOwned::new(
                rustls::ServerConnection::new(config.clone()).unwrap(),
                tcp,
            ))
        };
        Self {
            server: Server::start_wrapped(0, wrap, move |request| shared.lock().answer(request))
                .unwrap(),
            state,
            certificate: certificate.pem(),
        }
    }

    pub fn origin(&self) -> String {
        format!("https://{}", self.server.address())
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    pub fn intercept(&self, hook: impl FnMut(&Received) -> Option<Answer> + Send + 'static) {
        self.state().hook = Some(Box::new(hook));
    }

    /// The requests since the last look, as `METHOD path`.
    pub fn take_lines(&self) -> Vec<String> {
        self.state()
            .requests
            .drain(..)
            .map(|request| format!("{} {}", request.method, request.path))
            .collect()
    }

    /// Those that are neither GETs nor logins.
    pub fn writes(&self) -> Vec<Received> {
        self.state()
            .requests
            .drain(..)
            .filter(|request| request.method != "GET" && !request.path.contains("/oauth/"))
            .collect()
    }
}

impl State {
    fn fresh(&mut self, kind: &str) -> String {
        self.serial += 1;
        format!("{kind}-{:04}", self.serial)
    }

    fn access_token(&mut self) -> String {
        let token = self.fresh("access");
        self.access_tokens.push(token.clone());
        token
    }

    fn answer(&mut self, request: Received) -> Answer {
        self.requests.push(request.clone());
        if let Some(answer) = self
            .hook
            .as_mut()
            .and_then(|hook| hook(&request))
            .or_else(|| self.log_in(&request))
        {
            return answer;
        }
        let bearer = request
            .header("authorization")
            .and_then(|header| header.strip_prefix("Bearer "));
        if !self
            .access_tokens
            .iter()
            .any(|token| Some(token.as_str()) == bearer)
        {
            return Answer::empty(401);
        }
        if request.path.contains("/cloudapi/")
            && !request.header("accept").unwrap().contains(";version=")
        {
            return Answer::empty(406);
        }
        self.manage_accounts(&request)
            .unwrap_or_else(|| self.operate(&request))
    }

    fn log_in(&mut self, request: &Received) -> Option<Answer> {
        let form = String::from_utf8_lossy(&request.body);
        Some(match request.path.as_str() {
            "/oauth/tenant/acme/token" => Answer::empty(404),
            "/tm/oauth/tenant/acme/token" if form.contains("device_code") && !self.is_granted => {
                Answer::json(400, &json!({"error": "authorization_pending"}))
            }
            "/tm/oauth/tenant/acme/token"
                if form.contains("device_code=device-1")
                    || form
                        .split('&')
                        .any(|pair| pair == format!("refresh_token={}", self.refresh_token)) =>
            {
                self.refresh_token = self.fresh("refresh");
                Answer::json(
                    200,
                    &json!({"access_token": self.access_token(), "expires_in": 3600, "refresh_token": self.refresh_token}),
                )
            }
            "/tm/oauth/tenant/acme/token" => Answer::json(400, &json!({"error": "invalid_grant"})),
            "/oauth/tenant/acme/device_authorization" => Answer::json(
                200,
                &json!({"device_code": "device-1", "user_code": "WXYZ", "verification_uri": "https://127.0.0.1/grant", "interval": 1}),
            ),
            "/cloudapi/1.0.0/sessions" if request.header("accept").unwrap().ends_with("9.1.0") => {
                Answer::empty(406)
            }
            "/cloudapi/1.0.0/sessions"
                if self.failed_logins < 3
                    && request.header("authorization")
                        == Some(&format!(
                            "Basic {}",
                            STANDARD.encode(format!("admin@acme:{PASSWORD}"))
                        )) =>
            {
                Answer::new(
                    200,
                    &[("X-VMWARE-VCLOUD-ACCESS-TOKEN", &self.access_token())],
                    br#"{"roles": ["Organization Owner"]}"#,
                )
            }
            "/csp/gateway/am/api/login?access_token" if request.json()["password"] == PASSWORD => {
                Answer::json(200, &json!({"refresh_token": "csp-refresh"}))
            }
            "/iaas/api/login" if request.json()["refreshToken"] == "csp-refresh" => {
                Answer::json(200, &json!({"token": self.access_token()}))
            }
            "/cloudapi/1.0.0/sessions" | "/csp/gateway/am/api/login?access_token" => {
                self.failed_logins += 1;
                Answer::empty(if request.path.contains("csp") {
                    400
                } else {
                    401
                })
            }
            _ => return None,
        })
    }

    fn manage_accounts(&mut self, request: &Received) -> Option<Answer> {
        Some(match request.path.trim_start_matches("/tm") {
            "/oauth/tenant/acme/register"
                if request.json()["scope"] != "urn:vcloud:role:Catalog%20User" =>
            {
                Answer::json(
                    500,
                    &json!({"message": "Unable to find the following role(s)"}),
                )
            }
            "/oauth/tenant/acme/register" => {
                (
                    self.accounts.push("client-1".into()),
                    Answer::json(200, &json!({"client_id": "client-1"})),
                )
                    .1
            }
            "/cloudapi/1.0.0/deviceLookup/grant" => {
                (
                    self.is_granted = request.json()["userCode"] == "WXYZ",
                    Answer::empty(204),
                )
                    .1
            }
            "/cloudapi/1.0.0/serviceAccounts/urn:vcloud:serviceAccount:client-1" => {
                (self.accounts.clear(), Answer::empty(202)).1
            }
            "/cloudapi/1.0.0/sessions/current" => Answer::empty(204),
            "/cloudapi/1.0.0/roles?page=1&pageSize=128" => {
                Answer::json(200, &json!({"values": [{"name": "Catalog User"}]}))
            }
            _ => return None,
        })
    }

    fn track(&mut self, prefix: &str, path: &str, result: Option<Value>) -> Value {
        let id = self.fresh("t");
        let tracker = json!({"id": id, "status": "INPROGRESS", "progress": 10, "actionId": "x", "resources": [path]});
        self.items.insert(format!("{prefix}/{id}"), tracker.clone());
        self.pending
            .push((format!("{prefix}/{id}"), path.into(), result));
        tracker
    }

    fn operate(&mut self, request: &Received) -> Answer {
        const TRACKERS: &str = "/iaas/api/request-tracker";
        if self.finishes {
            for (tracker, path, result) in std::mem::take(&mut self.pending) {
                self.items.get_mut(&tracker).unwrap()["status"] =
                    json!(if tracker.starts_with(TRACKERS) {
                        "FINISHED"
                    } else {
                        "SUCCESSFUL"
                    });
                self.items.remove(&path);
                self.items.extend(result.map(|item| (path, item)));
            }
        }
        let (path, query) = request.path.split_once('?').unwrap_or((&request.path, ""));
        let (item, body) = (self.items.get(path).cloned(), request.json());
        match (request.method.as_str(), path, item) {
            (
                "GET",
                "/iaas/api/machines"
                | "/deployment/api/deployments"
                | "/cloudapi/1.0.0/vdcs"
                | "/iaas/api/projects",
                _,
            ) => Answer::json(200, &self.page(path, query)),
            ("GET", _, Some(item)) => Answer::json(200, &item),
            ("PATCH" | "PUT", _, Some(mut item)) => {
                item.as_object_mut()
                    .unwrap()
                    .extend(body.as_object().unwrap().clone());
                self.items.insert(path.into(), item.clone());
                Answer::json(200, &item)
            }
            ("DELETE", _, Some(_)) if path.starts_with("/cloudapi") => {
                (self.items.remove(path), Answer::empty(204)).1
            }
            ("DELETE", _, Some(_)) if path.starts_with("/deployment") => {
                Answer::json(200, &self.track("/deployment/api/requests", path, None))
            }
            ("DELETE", _, Some(_)) => Answer::json(202, &self.track(TRACKERS, path, None)),
            ("POST", "/iaas/api/machines", _) => {
                let made = format!("{path}/{}", self.fresh("new"));
                Answer::json(202, &self.track(TRACKERS, &made, Some(body)))
            }
            ("POST", ..) if let Some(machine) = path.strip_suffix("/operations/power-off") => {
                let off = json!({"name": self.items[machine]["name"], "powerState": "OFF"});
                Answer::json(202, &self.track(TRACKERS, machine, Some(off)))
            }
            ("POST", ..) if path.ends_with("/request") => {
                let ids: Vec<String> = (0..body["bulkRequestCount"].as_u64().unwrap_or(1))
                    .map(|_| self.fresh("d"))
                    .collect();
                let status = if self.finishes {
                    "CREATE_SUCCESSFUL"
                } else {
                    "CREATE_INPROGRESS"
                };
                self.items.extend(ids.iter().map(|id| {
                    (
                        format!("/deployment/api/deployments/{id}"),
                        json!({"id": id, "name": "app", "status": status}),
                    )
                }));
                Answer::json(
                    200,
                    &ids.iter().map(|id| json!({"deploymentId": id})).collect(),
                )
            }
            ("POST", ..) => Answer::json(200, &json!({"valid": true})),
            _ => Answer::json(
                if path.starts_with("/cloudapi") {
                    403
                } else {
                    404
                },
                &json!({"message": "Nothing is at this path"}),
            ),
        }
    }

    /// Twenty machines a page, in each service's own style.
    fn page(&self, path: &str, query: &str) -> Value {
        let number = |key: &str| {
            query
                .split('&')
                .find_map(|pair| pair.strip_prefix(key)?.parse::<usize>().ok())
        };
        let all: Vec<&Value> = self
            .items
            .iter()
            .filter(|(at, _)| at.starts_with("/iaas/api/machines/"))
            .map(|(_, item)| item)
            .collect();
        let from = |skip: usize| all.iter().skip(skip).take(20).collect::<Vec<_>>();
        match (path, number("page=").unwrap_or(0)) {
            ("/deployment/api/deployments", page) => {
                json!({"content": from(page * 20), "totalElements": all.len(), "number": page, "last": (page + 1) * 20 >= all.len()})
            }
            ("/cloudapi/1.0.0/vdcs", page) => {
                json!({"values": from((page - 1) * 20), "resultTotal": all.len(), "page": page, "pageCount": all.len().div_ceil(20)})
            }
            _ => {
                json!({"content": from(number("$skip=").unwrap_or(0)), "totalElements": all.len()})
            }
        }
    }
}
