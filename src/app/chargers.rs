//! Typed reads of the chargers, for the fronts that show them to a person.

use super::{
    App, Client, Refusal,
    dispatch::note_if_possible,
    wiring::{
        Charger, ChargerStatus, GET_STATUS, Rank, ReadError, ReadOptions, Reader, Summarize,
        Summary,
    },
};
use crate::{
    base::{calendar::Deadline, error::InputError},
    model::Args,
};

/// A charger's name, and its status or why there is none.
type NamedStatus = (String, Result<ChargerStatus, ReadError>);

impl App {
    pub fn charger_names(&self) -> Vec<String> {
        self.toolbox.targets.fleet.names()
    }

    /// What `get_status` gives, under the same policy.
    pub fn status(
        &self,
        client: &Client,
        charger: Option<&str>,
    ) -> Result<Vec<NamedStatus>, Refusal> {
        self.may_call(client, GET_STATUS)?;
        Ok(self.read_chargers(client, Rank::Reader, |reader| {
            reader.each(charger, |charger| reader.status(charger, None))
        })?)
    }

    /// The charging summary. It does not check the policy, so it is only for the owner and for
    /// callers that have checked [`App::may_call`].
    pub fn summary(&self, client: &Client, args: &Summarize) -> Result<Summary, InputError> {
        self.read_chargers(client, Rank::Reader, |reader| reader.summary(args))
    }

    /// Each charger's replies, with all that could identify the owner taken out.
    pub fn record_chargers(&self) -> Vec<Args> {
        let record = |charger: &Charger| {
            charger
                .driver
                .record(ReadOptions::fresh(Deadline::for_call()))
        };
        self.toolbox
            .targets
            .fleet
            .chargers()
            .iter()
            .map(record)
            .collect()
    }

    /// Runs one round of reads, and then has the gate record any outside change that they show.
    pub(super) fn read_chargers<T>(
        &self,
        client: &Client,
        rank: Rank,
        read: impl FnOnce(&Reader) -> T,
    ) -> T {
        let (fleet, gate) = (
            &*self.toolbox.targets.fleet,
            self.begin(client, Deadline::for_call()),
        );
        let reader = Reader::new(fleet, gate.context(), rank);
        let result = read(&reader);
        note_if_possible(&gate, fleet, reader.finish());
        self.controls.notify_or_warn(&gate.take_notices());
        result
    }
}
