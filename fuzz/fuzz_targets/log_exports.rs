//! The input is tried as an export, and then as events that are chained afresh, which gets it past the hashes.
#![no_main]

use interlock::audit::{
    Archive, chain_hash,
    verify::{Depth, verify},
};
use interlock_fuzz::HOUSE;
use serde_json::json;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let chained = (1..)
        .zip(text.lines())
        .scan(String::new(), |hash, (seq, body): (i64, _)| {
            *hash = chain_hash(hash.as_bytes(), body.as_bytes());
            Some(format!(
                "{}\n",
                json!({"seq": seq, "body": body, "hash": hash})
            ))
        });
    for export in [text.to_owned(), chained.collect()] {
        let path = HOUSE.folder.path().join("export.jsonl");
        std::fs::write(&path, export).unwrap();
        let archive = Archive::open(&path).unwrap();
        drop(verify(
            &archive,
            Default::default(),
            Depth::Whole,
            &mut |_| {},
        ));
    }
});
