//! Which operations and arguments are dangerous. These lists go by path, since names move between
//! versions.

use serde_json::Value;

use super::{settings::CA_FILE, trackers};
use crate::{
    base::{
        error::InputError,
        route::{encode, segments},
    },
    model::{Args, Multiplier},
    targets::api::{
        Advice, Dialect, Hazards, Leaves, Plain, Progress, Review, Tracker,
        openapi::{CatalogueEntry, Loaded, full_view},
    },
    wire::http::Response,
};

/// POSTs that change nothing. Some others look like reads but are left out on purpose: they create,
/// run actions, connect out, leave a record, or return an archive that cannot be redacted.
pub const READ_ONLY_POSTS: [&str; 6] = [
    "POST /blueprint/api/blueprint-validation",
    "POST /blueprint/api/blueprint-integrations/terraform/create-blueprint-mapping",
    "POST /relocation/api/wo/query-unmanaged-machine",
    "POST /iaas/api/tags/tags-usage",
    "POST /csp/gateway/am/api/v2/users/search",
    "POST /form-service/api/forms/renderer/request",
];

/// Under these, a write can approve a request, change roles, tokens or policies, or run code.
const SENSITIVE: [&str; 17] = [
    "/approval/",
    "/workitem/",
    "/policy/",
    "/csp/",
    "/oauth/",
    "/rbac-service/",
    "/abx/",
    "/vro/",
    "/codestream/",
    "/event-broker/api/subscriptions",
    "/iaas/api/login",
    "/iaas/api/data-collectors",
    "/iaas/api/certificates",
    "/catalog/api/admin/entitlements",
    "/form-service/api/forms/renderer/external",
    "/form-service/api/custom/",
    "/deployment/api/user-interaction",
];

/// As [`SENSITIVE`], for the tenant manager's API. A write is sensitive if a segment of its path,
/// in lower case, contains one of these.
const SENSITIVE_IN_CLOUDAPI: [&str; 18] = [
    "devicelookup",
    "serviceaccount",
    "token",
    "user",
    "group",
    "role",
    "right",
    "ssl",
    "certificate",
    "session",
    "openid",
    "ldap",
    "saml",
    "oauth",
    "accesscontrol",
    "extension",
    "behavior",
    "workflow",
];

/// The fields of a project's body that give people roles, and so make the write sensitive.
const PRINCIPALS: [&str; 8] = [
    "administrators",
    "members",
    "viewers",
    "supervisors",
    "advancedUsers",
    "users",
    "auditors",
    "principals",
];
const DEPLOYMENTS: &str = "/deployment/api/deployments";
const MULTIPLIERS: [&str; 2] = ["bulkRequestCount", "machineCount"];

pub struct Vcfa {
    pub cloudapi_version: String,
}

fn is_cloudapi(path: &str) -> bool {
    path.trim_start_matches("/tm").starts_with("/cloudapi/")
}

impl Dialect for Vcfa {
    fn tool_prefixes(&self) -> Vec<String> {
        super::tool_prefixes()
    }

    fn advice(&self) -> Advice {
        Advice {
            get_documents: "`interlock vcfa sync`, or `interlock vcfa import`",
            filter_settings: "VCFA_SERVICES, VCFA_READ_ONLY and the like",
            check_login: "check the host and the login in the settings; `interlock setup` makes a new account",
            certificate_setting: CA_FILE,
        }
    }

    fn review(&self, entry: &CatalogueEntry) -> Review {
        let path = entry.path.as_str();
        let names_a_power = |segment: &str| {
            !segment.starts_with('{')
                && SENSITIVE_IN_CLOUDAPI
                    .iter()
                    .any(|part| segment.to_lowercase().contains(part))
        };
        if READ_ONLY_POSTS.contains(&format!("{} {path}", entry.method).as_str()) {
            Review::Read
        } else if SENSITIVE.iter().any(|prefix| path.starts_with(prefix))
            || path.ends_with("principals")
            || (entry.service == "provider" && segments(path).any(names_a_power))
        {
            Review::Sensitive
        } else if let Some(item) = path.strip_suffix("/operations/delete") {
            Review::Destroys(item.into())
        } else if path.ends_with("/unregister-machine") {
            Review::Destroys(path.into())
        } else {
            Review::Write
        }
    }

    fn accept(&self, path: &str) -> String {
        match path {
            _ if is_cloudapi(path) => format!("application/json;version={}", self.cloudapi_version),
            _ if path.trim_start_matches("/tm").starts_with("/api/") => {
                "application/*+json;version=40.0".into()
            }
            _ => Plain.accept(path),
        }
    }

    fn hazards(&self, loaded: &Loaded, values: &mut Args) -> Result<Hazards, InputError> {
        let path = loaded.endpoint.path.as_str();
        let mut hazards = Hazards {
            creates: path.starts_with("/catalog/api/items/"),
            ..Hazards::default()
        };
        let schema = match &loaded.endpoint.body {
            Some(body) if loaded.endpoint.method == "POST" => {
                Some(full_view(&body.schema, &loaded.definitions))
            }
            _ => None,
        };
        let is_declared = |name: &str| {
            schema.as_ref().is_some_and(|schema| {
                schema
                    .get("properties")
                    .and_then(|properties| properties.get(name))
                    .is_some()
            })
        };
        // A switch counts as on only if it is clearly true, because the approver is told that a dry
        // run makes nothing.
        let is_on = |switch: Option<&Value>| {
            switch.is_some_and(|switch| *switch == true || *switch == "true")
        };
        let in_body = |name| {
            if path.ends_with("/blueprint-requests") {
                values.get("body")?.get(name)
            } else {
                None
            }
        };
        hazards.is_rehearsal = ["validateOnly", "validationOnly", "query_dryRun"]
            .iter()
            .any(|name| is_on(values.get(*name)))
            || ["plan", "simulate"]
                .into_iter()
                .any(|name| is_declared(name) && is_on(in_body(name)));
        hazards.about = in_body("deploymentId")
            .and_then(Value::as_str)
            .filter(|id| !id.trim_matches('.').is_empty())
            .map(|id| format!("{DEPLOYMENTS}/{}", encode(id)));
        hazards.leaves = match path.rsplit_once("/operations/").map(|(_, action)| action) {
            Some("delete") => Leaves::Gone,
            Some("power-off" | "shutdown") => Leaves::With("powerState".into(), "OFF".into()),
            Some("power-on") => Leaves::With("powerState".into(), "ON".into()),
            _ => Leaves::Unknown,
        };
        let Some(Value::Object(body)) = values.get_mut("body") else {
            return Ok(hazards);
        };
        // Match field names in any letter case. A field that the appliance knows may be missing
        // from the document, and then the schema has checked neither its case nor its type.
        let field = |name: &str| {
            body.iter()
                .filter(|(key, _)| key.eq_ignore_ascii_case(name))
                .map(|(_, value)| value)
                .collect::<Vec<_>>()
        };
        hazards.sensitive =
            path.contains("/projects") && PRINCIPALS.iter().any(|name| !field(name).is_empty());
        let action = field("actionId")
            .into_iter()
            .map(|action| action.to_string().to_lowercase())
            .collect::<String>();
        hazards.sensitive |= ["changeowner", "changeproject", ".custom."]
            .iter()
            .any(|word| action.contains(word));
        if field("destroy")
            .iter()
            .any(|flag| !flag.is_null() && **flag != false)
        {
            hazards.destroys = Some(
                hazards
                    .about
                    .clone()
                    .unwrap_or_else(|| format!("{DEPLOYMENTS}/{{deploymentId}}")),
            );
        } else if ["delete", "destroy", "unregister"]
            .iter()
            .any(|word| action.contains(word))
        {
            // A resource can be addressed directly, but its DELETE route is under its deployment.
            // Use that route, so that rules on DELETE apply.
            hazards.destroys = path.strip_suffix("/requests").map(|item| {
                item.replace(
                    "/deployment/api/resources/",
                    &format!("{DEPLOYMENTS}/{{deploymentId}}/resources/"),
                )
            });
            if ["deployment.delete\"", "machine.delete\""]
                .iter()
                .any(|whole| action.ends_with(whole))
            {
                hazards.leaves = Leaves::Gone;
            }
        }
        if let Some(name) = MULTIPLIERS
            .into_iter()
            .find(|name| is_declared(name) || !field(name).is_empty())
        {
            let times = match field(name).as_slice() {
                [] | [Value::Null] => Some(1),
                [count] => count
                    .as_u64()
                    .and_then(|count| u32::try_from(count).ok())
                    .filter(|count| *count > 0),
                _ => None,
            };
            let times = times
                .ok_or_else(|| format!("`body.{name}` must be one whole number, 1 or more"))?;
            body.retain(|key, _| !key.eq_ignore_ascii_case(name));
            body.insert(name.into(), times.into());
            hazards.multiplier = Some(Multiplier {
                times,
                names: vec![format!("body.{name}")],
            });
        }
        Ok(hazards)
    }

    fn secret_names(&self, path: &str) -> &'static [&'static str] {
        match path {
            _ if path.contains("secrets") || path.starts_with("/codestream/api/variables") => {
                &["value"]
            }
            _ if path.starts_with("/iaas/api/data-collectors") => &["key"],
            _ => &[],
        }
    }

    fn trackers(&self, path: &str, response: &Response, body: &Value) -> Vec<Tracker> {
        trackers::started_by(path, response, body)
    }

    fn progress(&self, tracker: &Tracker, body: &Value) -> Progress {
        trackers::progress(tracker, body)
    }

    /// The tenant manager answers 403 for what does not exist.
    fn means_gone(&self, path: &str, status: u16) -> bool {
        Plain.means_gone(path, status) || (status == 403 && is_cloudapi(path))
    }

    fn is_changing(&self, item: &Value) -> bool {
        item.get("status")
            .and_then(Value::as_str)
            .is_some_and(|status| status.ends_with("_INPROGRESS"))
    }
}
