//! The files behind the explorer: the data that its script fetches, and its exports.

use std::collections::HashSet;
use std::io;

use axum::Json;
use axum::response::{IntoResponse, Response};
use perftrail_api::Documented;
use perftrail_profile::{LineUsage, Profile, Selection, export};
use serde_json::json;

use super::subject::{Samples, Subject, merge_query};
use crate::dashboard::context::PageContext;
use crate::dashboard::download;
use crate::problem::Problem;

/// Only this many of the costliest lines are sent.
const MAX_LINES: usize = 20_000;

/// Serves `tree.json`, which is the API's document for the subject.
pub fn tree(context: &PageContext) -> Result<Response, Problem> {
    let PageContext { service, project, view, .. } = context;
    Ok(match Subject::of(context)? {
        Subject::Stored { id, window } => {
            Json(service.profiles.open()?.open_example(project, &id, &window)?.to_document()).into_response()
        }
        Subject::Merged => {
            let merged = service.profiles.open()?.merge(project, &view.profiles, &merge_query(context))?;
            Json(merged.to_document()).into_response()
        }
        attached => Json(attached.samples(context, false)?.tree.to_document()).into_response(),
    })
}

/// Serves `lines.json`. The type `Lines` in `tables.js` mirrors it.
pub fn lines(context: &PageContext) -> Result<Response, Problem> {
    let Samples { tree, revision } = Subject::of(context)?.samples(context, true)?;
    let is_in_app: HashSet<_> =
        tree.functions.iter().filter(|it| it.in_app).map(|it| (&it.package, &it.name)).collect();
    let line = |LineUsage { package, name, file, line, own, total }: &LineUsage| {
        let own_source = revision.as_ref().filter(|_| is_in_app.contains(&(package, name)));
        let url = own_source.and_then(|revision| revision.line_url(file, *line));
        json!({"package": package, "name": name, "file": file, "line": line, "self": own, "total": total, "url": url})
    };
    let lines: Vec<_> = tree.lines.iter().take(MAX_LINES).map(line).collect();
    let commit = revision.as_ref().map(|revision| perftrail_bench::readable::commit(&revision.commit));
    Ok(Json(json!({"lines": lines, "commit": commit})).into_response())
}

pub fn pprof(context: &PageContext) -> Result<Response, Problem> {
    Ok(download::file("profile.pb.gz", "application/octet-stream", converted(context, export::pprof)?))
}

pub fn speedscope(context: &PageContext) -> Result<Response, Problem> {
    Ok(download::file("profile.speedscope.json", "application/json", converted(context, export::speedscope)?))
}

fn converted(
    context: &PageContext,
    convert: fn(&Profile, &Selection) -> io::Result<Vec<u8>>,
) -> Result<Vec<u8>, Problem> {
    let profile = Subject::of(context)?.samples(context, false)?.tree.to_profile()?;
    convert(&profile, &Selection::default()).map_err(Problem::bad_request)
}
