//! The product finds in the demo's data what the demo is meant to show, and nothing else.

use perftrail_model::{Change, ChangeFilter, ExplainQuery, ProfileFilter};
use perftrail_service::{Service, Storage};
use tempfile::TempDir;
use tokio::runtime::Runtime;

/// Its state and kind, where it was seen, and its cause.
fn describe(change: &Change) -> String {
    let place = match &change.production {
        Some(step) => format!("{} of {}", step.sample_type, step.release.as_deref().unwrap_or_default()),
        None => change.stream.machine_type.clone().unwrap_or_default(),
    };
    let cause = change.cause().map(|cause| cause.function.name.replace("example.com/shop/", " by "));
    format!("{} {} in {place}{}", change.state(), change.kind, cause.unwrap_or_default())
}

#[test]
fn the_inbox_has_the_intended_findings() {
    let folder = TempDir::new().unwrap();
    let runtime = Runtime::new().unwrap();
    let service = Service::open(Storage::embedded(folder.path()), runtime.handle().clone()).unwrap();
    perftrail_demo::load(&service).unwrap();

    let project = service.projects.get("default").unwrap();
    let changes = service.inbox.list(&project, &ChangeFilter::every_state()).unwrap();
    assert_eq!(
        Vec::from_iter(changes.iter().map(describe)),
        [
            "open regression in n2-standard-8 by catalog.Checksum",
            "open regression in inuse_space of shop@2.4.0 by search.(*Suggester).Remember",
            "open regression in wall of shop@2.4.0 by catalog.Checksum",
            "open regression in c7g.xlarge",
            "open regression in n2-standard-8 by pricing.Tax",
            "open quiet in c7g.xlarge",
            "open improvement in n2-standard-8",
            "accepted regression in n2-standard-8 by cart.Merge",
            "recovered regression in n2-standard-8 by session.Verify",
        ]
    );
    let [checksum, leak, _, _, tax, ..] = &changes[..] else { unreachable!() };
    assert!(checksum.culprit().is_some() && checksum.impact.is_some());
    assert!(leak.production.as_ref().unwrap().rate.is_some());
    assert!(tax.bisection.is_none() && tax.has_all_candidates && tax.candidates.len() > 2);

    let query = ExplainQuery { change: Some(checksum.id), ..ExplainQuery::default() };
    let (explanation, _) =
        service.explainer.explain(&project, &query, &ProfileFilter::default(), None).unwrap();
    let hunk = explanation.diff.functions[0].hunk.as_ref().unwrap();
    let slowed = hunk.lines.iter().filter(|line| line.experiment > 1.2 * line.baseline);
    assert_eq!(
        Vec::from_iter(slowed.map(|line| line.text.trim())),
        ["if 'A' <= b && b <= 'Z' {", "b += 'a' - 'A'"]
    );
}
