//! Reads the body of Pyroscope's `PusherService/Push`: series of labelled pprof profiles.
//!
//! The request is read field by field, so that its entries can be counted before they take up memory.

use bytes::Bytes;
use prost::Message;

use super::pprof_messages::{Field, fields};
use crate::error::ProfileError;

const MAX_ENTRIES: usize = 100_000;

/// `PushRequest.series`
const SERIES_TAG: u32 = 1;
/// `RawProfileSeries.labels`
const LABEL_TAG: u32 = 1;
/// `RawProfileSeries.samples`
const SAMPLE_TAG: u32 = 2;
/// `RawSample.raw_profile`
const PROFILE_TAG: u32 = 1;

/// Profiles that a Pyroscope client sent under one set of labels.
#[derive(Debug, Default)]
pub struct PushedSeries {
    /// The name and value of each label.
    pub labels: Vec<(String, String)>,
    /// Each is a pprof file, gzipped or not, that has not been read yet.
    pub profiles: Vec<Bytes>,
}

#[derive(Message)]
struct Label {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(string, tag = "2")]
    value: String,
}

/// Splits a `PushRequest` into its series. The profiles share the request's memory.
pub fn read_push(request: &Bytes) -> Result<Vec<PushedSeries>, ProfileError> {
    let mut reader = PushReader { request, entries: 0 };
    let mut series = Vec::new();
    for field in fields(request) {
        let field = reader.check(field)?;
        if field.tag == SERIES_TAG {
            series.push(reader.read_series(field.payload)?);
        }
    }
    Ok(series)
}

struct PushReader<'a> {
    request: &'a Bytes,
    /// How many fields have been read, at any depth.
    entries: usize,
}

impl PushReader<'_> {
    fn read_series(&mut self, message: &[u8]) -> Result<PushedSeries, ProfileError> {
        let mut series = PushedSeries::default();
        for field in fields(message) {
            let field = self.check(field)?;
            match field.tag {
                LABEL_TAG => {
                    let label = Label::decode(field.payload).map_err(|error| broken(&error.to_string()))?;
                    series.labels.push((label.name, label.value));
                }
                SAMPLE_TAG => self.read_sample(field.payload, &mut series.profiles)?,
                _ => {}
            }
        }
        Ok(series)
    }

    fn read_sample(&mut self, message: &[u8], profiles: &mut Vec<Bytes>) -> Result<(), ProfileError> {
        for field in fields(message) {
            let field = self.check(field)?;
            if field.tag == PROFILE_TAG {
                profiles.push(self.request.slice_ref(field.payload));
            }
        }
        Ok(())
    }

    /// Counts a field against the limit, and refuses a damaged one.
    fn check<'f>(&mut self, field: Result<Field<'f>, usize>) -> Result<Field<'f>, ProfileError> {
        self.entries += 1;
        if self.entries > MAX_ENTRIES {
            return Err(ProfileError::TooMany("100,000 series, labels and profiles in a request"));
        }
        field.map_err(|_| broken("a field is incomplete"))
    }
}

fn broken(problem: &str) -> ProfileError {
    ProfileError::Malformed(format!(
        "the body is no PushRequest in protobuf: {problem}; send it as application/proto"
    ))
}
