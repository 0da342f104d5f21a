//! The two routes of Pyroscope's clients. They name no project, so the sender's credentials do.

use axum::Json;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::IntoResponse;
use jiff::Timestamp;
use perftrail_api::Documented;
use perftrail_api::documents::Receipt;
use perftrail_model::{ProfileOverrides, Upload, UploadKind};
use perftrail_profile::{Counts, SampleType, Unit, read_push};
use perftrail_text::excerpt;
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::ingest::store;
use super::pyroscope_form::Form;
use crate::app::App;
use crate::body::Payload;
use crate::extract::{Query, SendersProject};
use crate::problem::Problem;

/// In samples per second.
const DEFAULT_SAMPLE_RATE: u32 = 100;
/// Older clients append one of these to the application's name.
#[rustfmt::skip]
const PROFILE_TYPES: [&str; 12] = [
    "cpu", "itimer", "wall", "alloc_objects", "alloc_space", "inuse_objects", "inuse_space", "goroutines",
    "mutex_count", "mutex_duration", "block_count", "block_duration",
];

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(ingest)).routes(routes!(push))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(rename_all = "camelCase")]
struct IngestQuery {
    /// `application{key=value,…}`
    name: String,
    /// Unix time, in seconds down to nanoseconds. Default: now.
    from: Option<String>,
    until: Option<String>,
    /// `folded` (the default), `lines`, `pprof`, `speedscope` or `jfr`.
    format: Option<String>,
    sample_rate: Option<u32>,
    units: Option<String>,
    /// `average` for snapshots, such as of the live heap. Default: `sum`.
    aggregation_type: Option<String>,
}

/// Pyroscope's older route, with one profile: the body, or the field `profile` or `jfr` of a form.
#[utoipa::path(post, path = "/ingest", operation_id = "pyroscope_ingest", params(IngestQuery),
    request_body(content = String, content_type = "application/octet-stream"),
    responses((status = 200, body = Receipt)))]
async fn ingest(
    State(app): State<App>,
    SendersProject(project_id): SendersProject,
    Query(query): Query<IngestQuery>,
    headers: HeaderMap,
    payload: Payload,
) -> Result<Json<Receipt>, Problem> {
    let Name { profile_type, labels } = Name::parse(&query.name);
    let counts = match query.format.as_deref().unwrap_or("folded") {
        "pprof" | "speedscope" => None,
        // The rate counts only for a recording that does not state its own.
        "jfr" => query.sample_rate.filter(|rate| *rate > 0).map(|_| counts(&query, None, false)),
        format @ ("" | "folded" | "groups" | "lines") => {
            Some(counts(&query, profile_type, format == "lines"))
        }
        other => {
            return Err(unsupported(format!(
                "the format `{}` is not supported; send pprof, jfr, speedscope, folded or lines",
                excerpt(other, 40)
            )));
        }
    };
    let boundary =
        headers.get(header::CONTENT_TYPE).and_then(|value| multer::parse_boundary(value.to_str().ok()?).ok());
    let form = match boundary {
        Some(boundary) => Form::parse(payload.bytes, boundary).await?,
        None => Form { profile: payload.bytes, ..Form::default() },
    };
    let mut overrides = ProfileOverrides {
        at: instant(query.from.as_deref())?,
        until: instant(query.until.as_deref())?,
        counts,
        jfr_labels: form.jfr_labels,
        ..overrides_from(&labels, &app)
    };
    overrides.declared.types = form.sample_types;
    overrides.declared.is_averaged = matches!(query.aggregation_type.as_deref(), Some("average" | "avg"));
    let upload = Upload { kind: UploadKind::File, body: form.profile, overrides };
    let receipt = store(&app, project_id.to_string(), vec![upload], None).await?;
    Ok(Json(receipt.to_document()))
}

/// Pyroscope's Connect route, with any number of pprof profiles.
#[utoipa::path(post, path = "/push.v1.PusherService/Push", operation_id = "pyroscope_push",
    request_body(content = String, content_type = "application/proto"),
    responses((status = 200, content_type = "application/proto")))]
async fn push(
    State(app): State<App>,
    SendersProject(project_id): SendersProject,
    payload: Payload,
) -> Result<impl IntoResponse, Problem> {
    let mut uploads = Vec::new();
    for series in read_push(&payload.bytes)? {
        let labels: Vec<_> =
            series.labels.iter().map(|(key, value)| (key.as_str(), value.as_str())).collect();
        let overrides = overrides_from(&labels, &app);
        for body in series.profiles {
            uploads.push(Upload { kind: UploadKind::File, body, overrides: overrides.clone() });
        }
    }
    store(&app, project_id.to_string(), uploads, None).await?;
    Ok([(header::CONTENT_TYPE, "application/proto")])
}

/// The parts of a name such as `shop.cpu{env=production}`.
struct Name<'a> {
    profile_type: Option<&'a str>,
    /// They end with the application, as `service_name`.
    labels: Vec<(&'a str, &'a str)>,
}

impl<'a> Name<'a> {
    fn parse(text: &'a str) -> Self {
        let (name, labels) = text.trim_end_matches('}').split_once('{').unwrap_or((text, ""));
        let (application, profile_type) = match name.rsplit_once('.') {
            Some((application, ending)) if PROFILE_TYPES.contains(&ending) => (application, Some(ending)),
            _ => (name, None),
        };
        let pairs = labels.split(',').filter_map(|label| label.split_once('='));
        let mut labels: Vec<_> = pairs.map(|(key, value)| (key.trim(), value.trim())).collect();
        labels.push(("service_name", application));
        Self { profile_type, labels }
    }
}

fn overrides_from(labels: &[(&str, &str)], app: &App) -> ProfileOverrides {
    ProfileOverrides { in_app: app.settings.in_app.clone(), ..ProfileOverrides::default() }
        .with_senders_labels(labels)
}

fn counts(query: &IngestQuery, profile_type: Option<&str>, one_per_line: bool) -> Counts {
    let sample_rate = query.sample_rate.filter(|rate| *rate > 0).unwrap_or(DEFAULT_SAMPLE_RATE);
    let (name, unit, scale) = match query.units.as_deref().unwrap_or_default() {
        "bytes" => ("bytes", Unit::Bytes, 1.0),
        "objects" => ("objects", Unit::Objects, 1.0),
        "lock_nanoseconds" => ("delay", Unit::Ns, 1.0),
        units @ ("lock_samples" | "goroutines") => (units, Unit::Samples, 1.0),
        _ => ("cpu", Unit::Ns, 1e9 / f64::from(sample_rate)),
    };
    Counts { sample_type: SampleType::new(profile_type.unwrap_or(name), unit), scale, one_per_line }
}

/// Clients differ in their unit, which the size of the number gives away.
fn instant(text: Option<&str>) -> Result<Option<Timestamp>, Problem> {
    let Some(text) = text.filter(|text| !matches!(*text, "" | "0" | "now")) else { return Ok(None) };
    let in_nanoseconds = |time: u64| {
        [1_000_000_000, 1_000_000, 1000, 1]
            .into_iter()
            .map(|scale| i128::from(time) * scale)
            .find(|time| *time < 10_i128.pow(19))
    };
    let time =
        text.parse().ok().and_then(in_nanoseconds).and_then(|time| Timestamp::from_nanosecond(time).ok());
    time.map(Some).ok_or_else(|| {
        Problem::bad_request("`from` and `until` are Unix times, like 1767225600; leave them out for now")
    })
}

fn unsupported(detail: impl ToString) -> Problem {
    Problem::new(StatusCode::UNPROCESSABLE_ENTITY, detail)
}
