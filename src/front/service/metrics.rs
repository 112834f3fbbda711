//! `/metrics`, in Prometheus's text format. A scrape uses the poller's readings instead of
//! contacting a charger, and leaves out any that is stale.

use std::collections::BTreeMap;

use parking_lot::Mutex;

use crate::{
    app::{
        App, Client,
        log::LogError,
        watch::{Sample, Watch, Watched},
        wiring::{GET_HISTORY, GET_STATUS},
    },
    model::Receipt,
};

/// Name, type and help.
type Metric = (&'static str, &'static str, &'static str);

const UP: Metric = (
    "charger_up",
    "gauge",
    "Whether the charger has a live reading.",
);
const AGE: Metric = (
    "reading_age_seconds",
    "gauge",
    "Age of the charger's last reading.",
);
const POWER: Metric = ("power_watts", "gauge", "What the house and the car draw.");
const LIMIT: Metric = ("power_limit_watts", "gauge", "The household limit.");
const STATE: Metric = (
    "connector_state",
    "gauge",
    "1 for the state that the connector is in.",
);
const ENERGY: Metric = (
    "energy_watthours_total",
    "counter",
    "Energy of all finished sessions that are kept.",
);
const LOG_UP: Metric = ("log_up", "gauge", "Whether the log can be read.");
const CHANGES: Metric = (
    "changes",
    "gauge",
    "Changes in the log, by their verdict or outcome.",
);
const WAITING: Metric = (
    "waiting_approvals",
    "gauge",
    "Changes that wait for a person.",
);
const FROZEN: Metric = ("frozen", "gauge", "Whether writes are frozen.");
const LOCKED_OUT: Metric = (
    "locked_out_targets",
    "gauge",
    "Targets on which every write needs a person.",
);
const HEAD: Metric = ("log_head_seq", "gauge", "The number of the log's last row.");
const RECEIPT: Metric = ("log_head_info", "gauge", "The log's latest receipt.");

/// A cache of the count of changes by status, with the log's latest receipt when they were counted.
/// They are counted again only when the log has grown.
pub type Tally = Mutex<Option<(Receipt, Vec<(String, u32)>)>>;

#[derive(Default)]
struct Exposition(BTreeMap<Metric, String>);

impl Exposition {
    fn add(&mut self, metric: Metric, labels: &[(&str, &str)], value: impl Into<f64>) {
        let escaped = |text: &str| {
            text.replace('\\', "\\\\")
                .replace('"', "\\\"")
                .replace('\n', "\\n")
        };
        let labels: Vec<String> = labels
            .iter()
            .map(|(name, text)| format!("{name}=\"{}\"", escaped(text)))
            .collect();
        let labels = if labels.is_empty() {
            String::new()
        } else {
            format!("{{{}}}", labels.join(","))
        };
        *self.0.entry(metric).or_default() +=
            &format!("interlock_{}{labels} {}\n", metric.0, value.into());
    }

    fn add_status(&mut self, watch: &Watch, charger: &Watched) {
        let (seen, name, now) = (
            charger.seen(),
            ("charger", charger.name.as_str()),
            watch.app.now(),
        );
        self.add(UP, &[name], watch.live(&seen).is_some());
        seen.status
            .iter()
            .for_each(|(_, at)| self.add(AGE, &[name], now.distance(*at).whole_seconds() as f64));
        let Some(status) = watch.live(&seen) else {
            return;
        };
        let Sample {
            house, car, limit, ..
        } = Sample::of(Some(status), now);
        house
            .into_iter()
            .for_each(|watts| self.add(POWER, &[name, ("load", "house")], watts.0));
        car.into_iter()
            .for_each(|watts| self.add(POWER, &[name, ("load", "car")], watts.0));
        limit
            .into_iter()
            .for_each(|watts| self.add(LIMIT, &[name], watts.0));
        for each in &status.connectors {
            self.add(
                STATE,
                &[
                    name,
                    ("connector", each.connector.as_str()),
                    ("state", &each.state.to_string()),
                ],
                1,
            );
        }
    }

    fn add_log(&mut self, app: &App, tally: &Tally) -> Result<(), LogError> {
        let mut tally = tally.lock();
        let read = app.controls.read_log(|view| {
            let head = view.head()?.unwrap_or_default();
            if tally
                .as_ref()
                .is_none_or(|(counted_to, _)| *counted_to != head)
            {
                *tally = Some((head.clone(), view.count_by_status()?));
            }
            Ok::<_, LogError>((head, view.standing(app.now())?))
        })?;
        let (head, standing) = read.unwrap_or_default();
        let counts = tally
            .iter()
            .filter(|(counted_to, _)| *counted_to == head)
            .flat_map(|(_, counts)| counts);
        counts.for_each(|(status, count)| self.add(CHANGES, &[("status", status)], *count));
        self.add(WAITING, &[], standing.waiting_for_a_person as f64);
        self.add(FROZEN, &[], standing.is_frozen);
        self.add(LOCKED_OUT, &[], standing.locked_out.len() as f64);
        self.add(HEAD, &[], head.seq as f64);
        if head.seq > 0 {
            self.add(RECEIPT, &[("receipt", &head.to_string())], 1);
        }
        Ok(())
    }
}

/// The metrics page. It shows no more of a charger than the client's policies let it read.
pub fn text(watch: &Watch, tally: &Tally, client: &Client) -> String {
    let (mut page, app) = (Exposition::default(), &*watch.app);
    for charger in &watch.chargers {
        if app.may_call(client, GET_STATUS).is_ok() {
            page.add_status(watch, charger);
        }
        let energy = charger.seen().energy_wh;
        if let Some(wh) = energy
            && app.may_call(client, GET_HISTORY).is_ok()
        {
            page.add(ENERGY, &[("charger", &charger.name)], wh as f64);
        }
    }
    let is_readable = page.add_log(app, tally).is_ok();
    page.add(LOG_UP, &[], is_readable);
    let family = |((name, kind, help), lines): (Metric, String)| {
        format!("# HELP interlock_{name} {help}\n# TYPE interlock_{name} {kind}\n{lines}")
    };
    page.0.into_iter().map(family).collect()
}
