//! A charger through stdio and the command line.

mod floor;
mod reads;
mod tools;
mod writes;

pub use writes::Writer;

pub fn run() {
    reads::run();
    tools::run();
    writes::run();
}
