//! The sixteen services, the order of their documents, and what the documents leave out.

use serde_json::json;

use crate::{
    base::route::segments,
    targets::api::openapi::{
        Compiled, Conventions, Document, Endpoint, Parameter, compile, snake_case,
    },
};

pub struct KnownService {
    pub key: &'static str,
    /// The first segments of its paths.
    prefixes: &'static [&'static str],
    pub document: &'static str,
    pub in_all_apps: bool,
}

const fn service(
    key: &'static str,
    prefixes: &'static [&'static str],
    document: &'static str,
    in_all_apps: bool,
) -> KnownService {
    KnownService {
        key,
        prefixes,
        document,
        in_all_apps,
    }
}

/// The services, in the order in which their documents get to choose tool names.
pub const SERVICES: [KnownService; 16] = [
    service("abx", &["abx"], "ABX", false),
    service("approvals", &["approval", "workitem"], "Approvals", true),
    service(
        "metrics",
        &["aggregator", "deploymentlimit"],
        "Approvals",
        false,
    ),
    service("blueprint", &["blueprint", "properties"], "Blueprint", true),
    service(
        "catalog",
        &["catalog", "icon", "notification", "price"],
        "Catalog",
        true,
    ),
    service("deployment", &["deployment"], "Catalog", true),
    service("policy", &["policy"], "Catalog", true),
    service("form", &["form-service"], "Forms", true),
    service("content", &["content"], "Content", true),
    service("eventbroker", &["event-broker"], "Event Broker", true),
    service("iaas", &["iaas"], "IaaS", true),
    service(
        "identity",
        &["csp", "oauth", ".well-known"],
        "Identity",
        false,
    ),
    service("onboarding", &["relocation"], "Onboarding", false),
    service("vro", &["vro"], "Orchestrator", true),
    service(
        "project",
        &["project-service", "platform", "rbac-service"],
        "Project",
        true,
    ),
    service(
        "provider",
        &["1.0.0", "v1", "extensions", "cloudapi"],
        "Provider Management",
        true,
    ),
];

const SUBSCRIPTIONS: &str = "/event-broker/api/subscriptions";

pub struct Services;

impl Services {
    /// Compiles a document, using only its `basePath`. Its `host` and `servers` are ignored.
    pub fn compile(document: &Document) -> Compiled {
        compile(document, |base_path, _| base_path.into())
    }

    fn position(endpoint: &Endpoint) -> Option<usize> {
        let firsts = [&endpoint.path, &endpoint.written_path]
            .map(|path| segments(path).next().unwrap_or_default());
        firsts.iter().find_map(|first| {
            SERVICES
                .iter()
                .position(|service| service.prefixes.contains(first))
        })
    }
}

impl Conventions for Services {
    fn service(&self, endpoint: &Endpoint) -> String {
        let other = || {
            Some(snake_case(
                segments(&endpoint.written_path).next().unwrap_or_default(),
            ))
            .filter(|key| !key.is_empty())
        };
        Self::position(endpoint)
            .and_then(|position| SERVICES.get(position))
            .map(|service| service.key.into())
            .or_else(other)
            .unwrap_or_else(|| "api".into())
    }

    fn rank(&self, document: &Compiled) -> usize {
        let first = document
            .endpoints
            .iter()
            .filter_map(Self::position)
            .min()
            .unwrap_or(SERVICES.len());
        let is_xaas = document.title.to_lowercase().contains("xaas")
            || !document
                .endpoints
                .iter()
                .any(|endpoint| endpoint.path.starts_with("/form-service/api/forms"));
        2 * first + usize::from(is_xaas)
    }

    fn amend(&self, document: &mut Compiled) {
        if document
            .endpoints
            .iter()
            .any(|endpoint| endpoint.path.starts_with("/event-broker/"))
        {
            document.endpoints.extend(subscription_calls());
        }
        let is_dated = crate::base::calendar::parse_date(&document.version).is_ok();
        for endpoint in &mut document.endpoints {
            // Default `apiVersion` to the document's version, because reply shapes differ between
            // versions, and IaaS refuses newer operations that give none.
            if let Some(version) = endpoint
                .parameters
                .iter_mut()
                .find(|parameter| parameter.name == "apiVersion" && is_dated)
            {
                version.default = Some(document.version.as_str().into());
            }
            let implied = if endpoint.is_list {
                Vec::from_iter(paging(&self.service(endpoint)))
            } else {
                Vec::new()
            };
            for parameter in implied {
                let is_spread = endpoint
                    .parameters
                    .iter()
                    .any(|known| known.schema.get("type").is_none_or(|kind| kind == "object"));
                if !is_spread
                    && !endpoint.parameters.iter().any(|known| {
                        known.argument == parameter.argument || known.name == parameter.name
                    })
                {
                    endpoint.parameters.push(parameter);
                }
            }
        }
    }
}

/// Parameters that lists take, though many documents do not declare them.
fn paging(service: &str) -> Vec<Parameter> {
    let count = |name, description| Parameter::optional(name, "integer", description);
    match service {
        "iaas" => vec![
            count("$top", "How many items."),
            count("$skip", "How many to skip."),
            Parameter::optional("$filter", "string", "Such as name eq 'web*'."),
        ],
        "deployment" | "catalog" | "policy" | "blueprint" | "project" | "form" | "abx"
        | "approvals" | "eventbroker" | "content" => {
            vec![
                count("page", "Counted from 0."),
                count("size", "Items on a page."),
            ]
        }
        _ => Vec::new(),
    }
}

/// The operations that list and create subscriptions, which the appliance has but its document
/// omits.
fn subscription_calls() -> [Endpoint; 2] {
    let endpoint = |method: &str, id: &str, summary: &str| Endpoint {
        method: method.into(),
        path: SUBSCRIPTIONS.into(),
        written_path: SUBSCRIPTIONS.into(),
        operation_id: Some(id.into()),
        summary: summary.into(),
        ..Endpoint::default()
    };
    let [text, flag, number] = ["string", "boolean", "integer"].map(|kind| json!({"type": kind}));
    let runnable = json!({"type": "string", "enum": ["extensibility.vro", "extensibility.abx"]});
    let schema = json!({"type": "object", "required": ["name", "eventTopicId", "runnableType", "runnableId"], "properties": {
        "id": {"type": "string", "description": "An existing id overwrites that subscription."},
        "type": {"type": "string", "enum": ["RUNNABLE"]},
        "name": text, "description": text, "eventTopicId": text, "runnableType": runnable, "runnableId": text,
        "recoverRunnableType": runnable, "recoverRunnableId": text, "subscriberId": text,
        "blocking": flag, "disabled": flag, "contextual": flag, "broadcast": flag, "messageTTL": number, "requeueDelay": number,
        "timeout": {"type": "integer", "description": "In minutes."},
        "priority": {"type": "integer", "description": "0 is first."},
        "criteria": {"type": "string", "description": "A JavaScript condition."},
        "constraints": {"type": "object", "properties": {"projectId": {"type": "array", "items": text}}},
    }});
    let body = crate::targets::api::openapi::Body {
        media: "application/json".into(),
        required: true,
        schema: crate::model::members(schema),
    };
    let filter = Parameter::optional("$filter", "string", "An OData filter.");
    [
        Endpoint {
            is_list: true,
            parameters: vec![filter],
            ..endpoint("GET", "listSubscriptions", "List event subscriptions.")
        },
        Endpoint {
            body: Some(body),
            ..endpoint(
                "POST",
                "createOrUpdateSubscription",
                "Create an event subscription, or overwrite the one with this id.",
            )
        },
    ]
}
