//! Reading a charger beside a peer, and the requests that each tool makes beside the floor.

mod reads;
mod requests;

pub fn run() {
    reads::run();
    requests::run();
}
