//! A tool's name, a space, and its arguments as JSON.
#![no_main]

use interlock_fuzz::read_or_plan;

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Some((name, args)) = text.split_once(' ')
        && let Ok(args) = serde_json::from_str(args)
    {
        read_or_plan(name, args);
    }
});
