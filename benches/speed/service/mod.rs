//! The shared service over streamable HTTP, beside the TypeScript SDK's server.

mod server;

use server::Service;

use crate::support::*;

const CLIENTS: u32 = 10;

pub fn run() {
    let rows = [crowd()]
        .into_iter()
        .chain([1, CLIENTS].map(throughput))
        .chain(memory());
    table("`get_status` over HTTP", rows);
}

fn crowd() -> Row {
    let [[two], [fifty]] = side_by_side(3, &mut [2, 50], |readers| {
        let service = Service::interlock();
        service.charger.set_latency(REAL_LATENCY);
        service.charger.take_requests();
        service.load(*readers, 1);
        [service.charger.take_requests().len() as f64]
    });
    Row::new("Charger requests for 50 readers at once", Count, fifty)
        .beside("2 readers", two)
        .ratio_at_most(1.0)
}

fn throughput(clients: u32) -> Row {
    const CALLS: u32 = 2000;
    let mut services = [Service::interlock(), Service::peer()];
    for service in &services {
        service.load(clients, 2 * CALLS / clients);
    }
    let [[ours], [theirs]] = side_by_side(5, &mut services, |service| {
        [f64::from(CALLS) / service.load(clients, CALLS / clients)]
    });
    Row::new(format!("Calls a second, {clients} at a time"), Count, ours)
        .beside("TS SDK", theirs)
        .ratio_at_least(2.0)
}

fn memory() -> [Row; 2] {
    let service = Service::interlock();
    let [early, late] = [10_000, 90_000].map(|calls| {
        service.load(CLIENTS, calls / CLIENTS);
        service.process.peak_memory()
    });
    [
        Row::new("Peak memory after 100,000 calls", Memory, late).at_most(f64::from(25 << 20)),
        Row::new("Its growth", Memory, late)
            .beside("10,000 calls", early)
            .stays_flat(),
    ]
}
