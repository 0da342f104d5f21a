//! The form in which Pyroscope's Go and Java clients post a profile with what they know about it.

use std::collections::BTreeMap;

use axum::body::Bytes;
use axum::http::StatusCode;
use perftrail_profile::{DeclaredType, Meaning};
use perftrail_text::excerpt;
use serde::Deserialize;

use crate::problem::Problem;

const MAX_CONFIG_BYTES: usize = 16 << 10;
const MAX_NAME_CHARS: usize = 100;

/// The fields of a form.
#[derive(Default)]
pub struct Form {
    pub profile: Bytes,
    pub sample_types: BTreeMap<String, DeclaredType>,
    pub jfr_labels: Bytes,
}

/// One entry of the field `sample_type_config`. A client that sends differences leaves `cumulative` out.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct TypeConfig {
    display_name: String,
    aggregation: String,
    cumulative: bool,
}

impl Form {
    pub async fn parse(body: Bytes, boundary: String) -> Result<Self, Problem> {
        let broken = |error: multer::Error| Problem::bad_request(format!("the form is broken: {error}"));
        let chunks = futures_util::stream::iter([Ok::<_, std::convert::Infallible>(body)]);
        let mut fields = multer::Multipart::new(chunks, boundary);
        let mut form = Self::default();
        let mut profile = None;
        while let Some(field) = fields.next_field().await.map_err(broken)? {
            match field.name() {
                Some("profile" | "jfr") => profile = Some(field.bytes().await.map_err(broken)?),
                Some("labels") => form.jfr_labels = field.bytes().await.map_err(broken)?,
                Some("sample_type_config") => {
                    form.sample_types = parse_config(&field.bytes().await.map_err(broken)?)?
                }
                Some("prev_profile") => {
                    let detail =
                        "`prev_profile` is not supported; upgrade the client, which then sends differences";
                    return Err(Problem::new(StatusCode::UNPROCESSABLE_ENTITY, detail));
                }
                _ => {}
            }
        }
        let profile =
            profile.ok_or_else(|| Problem::bad_request("the form has no field `profile` or `jfr`"))?;
        Ok(Self { profile, ..form })
    }
}

fn parse_config(json: &[u8]) -> Result<BTreeMap<String, DeclaredType>, Problem> {
    if json.len() > MAX_CONFIG_BYTES {
        return Err(Problem::bad_request("`sample_type_config` is larger than the limit of 16 KiB"));
    }
    let config: Option<BTreeMap<String, TypeConfig>> = serde_json::from_slice(json).map_err(|error| {
        Problem::bad_request(format!("`sample_type_config` is not a JSON object of sample types: {error}"))
    })?;
    let declared = |TypeConfig { display_name, aggregation, cumulative }| DeclaredType {
        display_name: Some(excerpt(&display_name, MAX_NAME_CHARS)).filter(|name| !name.is_empty()),
        meaning: match (cumulative, &*aggregation) {
            (true, _) => Meaning::Total,
            (_, "average" | "avg") => Meaning::Snapshot,
            _ => Meaning::Flow,
        },
    };
    Ok(config.into_iter().flatten().map(|(name, config)| (name, declared(config))).collect())
}
