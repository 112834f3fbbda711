#![no_main]

use interlock::targets::charging::energy::import::{Hints, read};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    drop(read(
        bytes,
        &Hints::default(),
        "Europe/Madrid".parse().unwrap(),
    ));
});
