//! Downloading the API documents from the appliance, and from nowhere else.

use std::collections::{BTreeSet, VecDeque};

use super::{OrgType, Services, Settings, services::SERVICES, settings::CA_FILE};
use crate::{
    base::{calendar::Deadline, error::TargetError, route::encode},
    targets::api::{
        Api,
        openapi::{Compiled, Conventions, Document},
    },
    wire::http::{HttpClient, Response},
};

/// Each document's addresses: in an All Apps organisation, and then in a VM Apps one. Some of the
/// latter are guesses.
const ADDRESSES: [(&str, &[&str], &[&str]); 12] = [
    (
        "Approvals",
        &["/approval/api/v3/api-docs/modern-tenancy"],
        &["/approval/api/v3/api-docs/2022-01-25"],
    ),
    (
        "Blueprint",
        &["/blueprint/api-docs/modern-apis/api-doc-public-modern-vra-v9.json"],
        &[
            "/blueprint/api-docs/classic-apis/api-doc-public-classic-vra-2019-09-12.json",
            "/blueprint/api/swagger/swagger-api-docs?group=2019-09-12",
        ],
    ),
    (
        "Catalog",
        &["/catalog/api-docs/modern-apis/api-doc-public-modern-vra-v9.yaml"],
        &[
            "/catalog/api-docs/classic-apis/api-doc-public-classic-vra-2020-08-25.yaml",
            "/deployment/api/swagger/swagger/v2/api-docs?group=2020-08-25",
        ],
    ),
    (
        "Content",
        &["/content/api/swagger/swagger-api-docs/modern-tenancy"],
        &[
            "/content/api/swagger/swagger-api-docs/2019-01-15",
            "/content/api/swagger/v2/api-docs?group=2019-01-15",
        ],
    ),
    (
        "Forms",
        &["/form-service/doc/v3/api-docs/modern-tenancy-custom-form"],
        &[],
    ),
    (
        "Forms",
        &["/form-service/doc/v3/api-docs/modern-tenancy-xaas"],
        &[],
    ),
    (
        "Event Broker",
        &["/event-broker/api/swagger/v3/api-docs"],
        &["/event-broker/api/swagger/v3/api-docs"],
    ),
    (
        "IaaS",
        &["/iaas-api/swagger/v3/api-docs/modern-tenancy"],
        &[
            "/iaas-api/swagger/v3/api-docs/2021-07-15",
            "/iaas/api/swagger?apiVersion=2021-07-15",
        ],
    ),
    (
        "Onboarding",
        &[],
        &["/relocation/api/swagger/ui/swagger.json"],
    ),
    ("Orchestrator", &["/vro/api-docs/modern-tenancy"], &[]),
    (
        "Project",
        &["/project-service/api/swagger/v3/api-docs/modern-tenancy"],
        &[
            "/project-service/api/swagger/v3/api-docs/2019-01-15",
            "/project/api/swagger/v2/api-docs?group=2019-01-15",
        ],
    ),
    (
        "Provider Management",
        &["/tm/api-explorer/tenant/{org}/orgForAllApps.json"],
        &["/tm/api-explorer/tenant/{org}/orgForVmApps.json"],
    ),
];
const MAX_LINKS: usize = 100;

#[derive(Default)]
pub struct Synced {
    /// The downloaded documents, each with the path that it came from.
    pub documents: Vec<(String, Compiled)>,
    /// The names of the documents that were not found, each with the addresses that were tried.
    pub missing: Vec<(&'static str, Vec<String>)>,
    pub login_failure: Option<TargetError>,
    pub page: String,
}

struct Downloader<'a> {
    api: &'a Api,
    /// A client with no credential, used if the login failed, because many documents need no token.
    anonymous: Option<HttpClient>,
}

impl Downloader<'_> {
    fn get(&self, path: &str) -> Result<Response, TargetError> {
        match &self.anonymous {
            Some(client) => Ok(client
                .get(path, &[], Deadline::for_call())
                .map_err(|error| error.with_advice(CA_FILE))?),
            None => self.api.probe(path, Deadline::for_call()),
        }
    }
}

fn document_in(response: &Response) -> Result<Compiled, TargetError> {
    if !response.status.is_success() {
        return Err(format!("HTTP {}", response.status.as_u16()).into());
    }
    let compiled = Services::compile(
        &Document::from_bytes(&response.body).map_err(|error| error.to_string())?,
    );
    if compiled.endpoints.is_empty() {
        Err("it describes no operation".into())
    } else {
        Ok(compiled)
    }
}

/// Downloads every document that can be found. It fails only if the appliance does not answer at
/// all.
pub fn sync(settings: &Settings, api: &Api) -> Result<Synced, TargetError> {
    let is_all_apps = settings.org_type().0 == OrgType::AllApps;
    let page = format!("/tenant/{}/api-docs", encode(settings.org_name()));
    let mut synced = Synced {
        login_failure: api.credentials.get(Deadline::for_call()).err(),
        page: format!("{}{page}", settings.origin),
        ..Synced::default()
    };
    let downloader = Downloader {
        api,
        anonymous: synced.login_failure.is_some().then(|| settings.client(&[])),
    };
    let (mut tried, mut failures) = (BTreeSet::new(), Vec::new());
    for (name, all_apps, vm_apps) in ADDRESSES {
        let mut failed = Vec::new();
        let mut is_found = false;
        for path in if is_all_apps { all_apps } else { vm_apps }
            .iter()
            .map(|path| path.replace("{org}", &encode(settings.org_name())))
        {
            let response = downloader.get(&path);
            if tried.is_empty()
                && let Err(error) = &response
            {
                return Err(error.clone());
            }
            tried.insert(path.clone());
            match response.and_then(|response| document_in(&response)) {
                Ok(document) => {
                    synced.documents.push((path, document));
                    is_found = true;
                    break;
                }
                Err(why) => failed.push(format!("{path} ({why})")),
            }
        }
        failures.extend((!is_found && !failed.is_empty()).then_some((name, failed)));
    }
    let known = synced.documents.len();
    follow_links(settings, &downloader, page, tried, &mut synced.documents);
    let has = |documents: &[(String, Compiled)], name: &str| {
        let mut endpoints = documents
            .iter()
            .flat_map(|(_, document)| &document.endpoints);
        endpoints.any(|endpoint| {
            SERVICES.iter().any(|service| {
                service.document == name && service.key == Services.service(endpoint)
            })
        })
    };
    failures.retain(|(name, _)| !has(synced.documents.get(known..).unwrap_or_default(), name));
    for service in SERVICES
        .iter()
        .filter(|service| service.in_all_apps || !is_all_apps)
    {
        if !has(&synced.documents, service.document)
            && failures.iter().all(|(name, _)| *name != service.document)
        {
            failures.push((service.document, Vec::new()));
        }
    }
    Ok(Synced {
        missing: failures,
        ..synced
    })
}

/// Looks for more documents by following links from the appliance's API documentation page.
fn follow_links(
    settings: &Settings,
    downloader: &Downloader,
    page: String,
    mut tried: BTreeSet<String>,
    documents: &mut Vec<(String, Compiled)>,
) {
    let mut queue = VecDeque::from([(page, 0)]);
    while let Some((path, depth)) = queue.pop_front() {
        let Ok(response) = downloader.get(&path) else {
            continue;
        };
        if let Ok(document) = document_in(&response) {
            let routes: BTreeSet<String> = document
                .endpoints
                .iter()
                .map(|endpoint| endpoint.route())
                .collect();
            let is_new = !documents
                .iter()
                .flat_map(|(_, known)| &known.endpoints)
                .any(|endpoint| routes.contains(&endpoint.route()));
            documents.extend(is_new.then_some((path, document)));
            continue;
        }
        let text = String::from_utf8_lossy(&response.body)
            .replace("\\/", "/")
            .replace("&amp;", "&");
        let is_document = |link: &&str| {
            ["api-docs", "swagger", "openapi", ".json", ".yaml", ".yml"]
                .iter()
                .any(|part| link.contains(part))
        };
        let is_link = |link: &&str| {
            link.bytes()
                .all(|b| b.is_ascii_graphic() && !b"<>{}".contains(&b))
                && ![".css", ".png", ".svg"]
                    .iter()
                    .any(|kind| link.ends_with(kind))
        };
        if depth >= 3 {
            continue;
        }
        for link in text
            .split(['"', '\''])
            .chain(response.header("location"))
            .filter(is_document)
            .filter(is_link)
        {
            let folder = path.rsplit_once('/').map_or("", |(folder, _)| folder);
            let link = if link.starts_with('/') || link.contains("://") {
                link.into()
            } else {
                format!("{folder}/{}", link.trim_start_matches("./"))
            };
            let here = settings
                .origin
                .path_of(link.split('#').next().unwrap_or_default());
            queue.extend(
                here.filter(|path| tried.len() < MAX_LINKS && tried.insert(path.clone()))
                    .map(|path| (path, depth + 1)),
            );
        }
    }
}
