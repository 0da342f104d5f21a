//! Series, the policy file, line protocol and times.
#![no_main]

use perftrail_bench::{Log, Policy, read_series};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = String::from_utf8_lossy(bytes);
    drop((read_series(&Log::from_bytes("series", bytes.to_vec())), Policy::parse(&text)));
    for line in text.lines() {
        drop((
            perftrail_influx::parse_line(line),
            perftrail_text::parse_instant(line),
            perftrail_text::parse_duration(line),
        ));
    }
});
