//! Each charger's live power, as a resource that can be subscribed to in both protocol generations.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use rmcp::{
    ErrorData, Peer, RoleServer,
    model::{
        CacheScope, ReadResourceResult, Resource, ResourceContents,
        ResourceUpdatedNotificationParam,
    },
    service::SubscriptionContext,
};
use serde_json::json;
use tokio::{sync::watch::Receiver, task::JoinSet};

use super::McpServer;
use crate::app::{watch::Watched, wiring::GET_STATUS};

const JSON: &str = "application/json";

/// One session's subscriptions in the older protocol, which has no `subscriptions/listen`. Dropping
/// a `JoinSet` ends its task.
pub(super) type Subscriptions = Arc<Mutex<HashMap<String, JoinSet<()>>>>;

fn uri_of(charger: &Watched) -> String {
    format!(
        "interlock://chargers/{}/power",
        utf8_percent_encode(&charger.name, NON_ALPHANUMERIC)
    )
}

impl McpServer {
    /// The chargers whose resource the client may see. The resource shows what `get_status` does,
    /// so denying that tool hides it.
    fn visible(&self) -> impl Iterator<Item = &Watched> {
        if self.watch.app.may_call(&self.whoever(), GET_STATUS).is_ok() {
            self.watch.chargers.iter()
        } else {
            [].iter()
        }
    }

    pub(super) fn find(&self, uri: &str) -> Result<&Watched, ErrorData> {
        let missing = || {
            ErrorData::resource_not_found("There is no such resource.", Some(json!({"uri": uri})))
        };
        self.visible()
            .find(|charger| uri_of(charger) == uri)
            .ok_or_else(missing)
    }

    pub(super) fn resources(&self) -> Vec<Resource> {
        let resource = |charger: &Watched| {
            Resource::new(uri_of(charger), format!("{} power", charger.name))
                .with_description("State, and the power of house and car in W, with the reading's age. Check `live`.")
                .with_mime_type(JSON)
        };
        self.visible().map(resource).collect()
    }

    pub(super) async fn read(&self, uri: String) -> Result<ReadResourceResult, ErrorData> {
        let server = self.clone();
        let read = self.calls.run(move || {
            let text = server.watch.reading(server.find(&uri)?).to_string();
            Ok(ReadResourceResult::new(vec![
                ResourceContents::text(text, uri).with_mime_type(JSON),
            ]))
        });
        let result = read
            .await
            .unwrap_or_else(|refusal| Err(ErrorData::internal_error(refusal.reason.message, None)));
        Ok(result?.with_ttl_ms(0).with_cache_scope(CacheScope::Private))
    }

    /// Waits for the next poll. Returns false when the subscription should end, as when the policy
    /// hides the resource.
    async fn next_poll(&self, polled: &mut Receiver<()>) -> bool {
        polled.changed().await.is_ok() && self.visible().count() > 0
    }

    pub(super) fn subscribe_peer(
        &self,
        uri: String,
        peer: Peer<RoleServer>,
    ) -> Result<(), ErrorData> {
        let (mut polled, mut task) = (self.watch.listen(self.find(&uri)?), JoinSet::new());
        // The task gets a copy of the server without the subscriptions. They own the task, so it
        // would otherwise keep itself alive.
        let server = Self {
            subscriptions: Arc::default(),
            ..self.clone()
        };
        let update = ResourceUpdatedNotificationParam::new(uri.clone());
        task.spawn(async move {
            while server.next_poll(&mut polled).await
                && peer.notify_resource_updated(update.clone()).await.is_ok()
            {}
        });
        self.subscriptions.lock().insert(uri, task);
        Ok(())
    }

    pub(super) async fn notify_until_cancelled(&self, context: SubscriptionContext) {
        let mut tasks = JoinSet::new();
        let wanted = context
            .accepted()
            .resource_subscriptions
            .clone()
            .unwrap_or_default();
        for charger in self
            .visible()
            .filter(|charger| wanted.contains(&uri_of(charger)))
        {
            let (server, sink, uri) = (self.clone(), context.sink().clone(), uri_of(charger));
            let mut polled = self.watch.listen(charger);
            tasks.spawn(async move {
                while server.next_poll(&mut polled).await
                    && sink.notify_resource_updated(uri.clone()).await.is_ok()
                {}
            });
        }
        context.cancelled().await;
    }
}
