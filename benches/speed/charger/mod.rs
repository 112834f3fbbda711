//! Reading a charger beside a peer, and the requests that each tool makes beside the floor.

mod reads;
mod requests;
mod writes;

pub use writes::Writer;

pub fn run() {
    reads::run();
    requests::run();
}
