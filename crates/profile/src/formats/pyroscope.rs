//! The body of Pyroscope's `PusherService/Push`: series of labelled pprof profiles.

use bytes::Bytes;
use prost::Message;

use super::pprof_messages::{Field, fields};
use crate::error::ProfileError;

const MAX_ENTRIES: usize = 100_000;

#[derive(Debug, Default)]
pub struct PushedSeries {
    pub labels: Vec<(String, String)>,
    /// Each is pprof, gzipped or not.
    pub profiles: Vec<Bytes>,
}

#[derive(Message)]
struct Label {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(string, tag = "2")]
    value: String,
}

pub fn read_push(request: &Bytes) -> Result<Vec<PushedSeries>, ProfileError> {
    let broken = |problem: String| {
        ProfileError::Malformed(format!(
            "the body is no PushRequest in protobuf: {problem}; send it as application/proto"
        ))
    };
    let mut entries = 0;
    let mut checked = |field: Result<Field<'_>, usize>| {
        entries += 1;
        match field {
            _ if entries > MAX_ENTRIES => {
                Err(ProfileError::TooMany("100,000 series, labels and profiles in a request"))
            }
            Ok(field) => Ok((field.tag, request.slice_ref(field.payload))),
            Err(_) => Err(broken("a field is incomplete".to_owned())),
        }
    };
    let mut all = Vec::new();
    for field in fields(request) {
        let (1, message) = checked(field)? else { continue };
        let mut series = PushedSeries::default();
        for field in fields(&message) {
            match checked(field)? {
                (1, label) => series.labels.push(
                    Label::decode(label)
                        .map(|label| (label.name, label.value))
                        .map_err(|error| broken(error.to_string()))?,
                ),
                (2, sample) => {
                    for field in fields(&sample) {
                        if let (1, profile) = checked(field)? {
                            series.profiles.push(profile);
                        }
                    }
                }
                _ => {}
            }
        }
        all.push(series);
    }
    Ok(all)
}
