//! Every format of profiles, up to summaries, trees, exports and differences.
#![no_main]

use bytes::Bytes;
use perftrail_profile::diff::{Basis, Differ, Source};
use perftrail_profile::{ReadOptions, Selection, TreeBuilder, export, read, read_push, read_summary};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let content = Bytes::copy_from_slice(bytes);
    let all = Selection::default();
    drop((read_push(&content), read_summary(bytes)));
    let options =
        ReadOptions { keeps_labels: true, keeps_lines: bytes.len() % 2 == 0, ..ReadOptions::default() };
    for item in read(&content, &options).into_iter().flat_map(|contents| contents.items) {
        let profile = &item.profile;
        profile.summarise(&all);
        drop((profile.slices(), profile.totals()));
        let mut tree = TreeBuilder::new(profile.sample_types[0].clone(), profile.start);
        let mut differ = Differ::default();
        tree.add(profile, &all);
        tree.finish();
        (0..2).for_each(|side| differ.add(side, Source::whole(profile, 0)));
        drop((
            differ.finish(Basis::Unknown),
            export::pprof(profile, &all),
            export::speedscope(profile, &all),
        ));
    }
});
