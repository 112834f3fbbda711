#![no_main]

use interlock::targets::api::openapi::{Document, compile};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(document) = Document::from_bytes(bytes) {
        compile(&document, |base, _| base.into());
    }
});
