#![no_main]

use interlock_fuzz::HOUSE;

// Loading also lints the policy and judges its examples.
libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Err(findings) = HOUSE.app.check_policy(text) {
        findings
            .iter()
            .for_each(|finding| drop(finding.with_source_line("policy.toml", text)));
    }
});
