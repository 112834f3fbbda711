//! Reading a charger beside a peer, and writing to it beside the floor.

mod floor;
mod reads;
mod writes;

pub use writes::Writer;

pub fn run() {
    reads::run();

    writes::run();
}
