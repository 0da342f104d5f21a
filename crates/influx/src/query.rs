//! Reads an existing history from a server, in InfluxQL, which every version of InfluxDB answers.

use std::io::BufReader;

use perftrail_text::excerpt;
use reqwest::Url;
use serde_json::Value;

use crate::client::Client;
use crate::failure::{Failure, MAX_MESSAGE_CHARS};
use crate::points::MEASUREMENT;
use crate::read::{ReadPoint, points_in};
use crate::target::Api;

impl Client {
    /// Reads one page of a history: the first timestamp from `nanoseconds` on, and all points at that time.
    /// Returns `None` at the end of the history.
    pub fn read_next(&self, nanoseconds: i64) -> Result<Option<(i64, Vec<ReadPoint>)>, String> {
        let failed = |reason: String| format!("reading from {} failed: {reason}", self.target.host);

        let find_time = format!(
            r#"SELECT "center" FROM "{MEASUREMENT}" WHERE time >= {nanoseconds} ORDER BY time LIMIT 1"#
        );
        let earliest = self.query(&find_time).map_err(failed)?;
        let Some(time) = earliest.first().map(|point| point.nanoseconds) else { return Ok(None) };

        let read_points = format!(r#"SELECT * FROM "{MEASUREMENT}" WHERE time = {time} GROUP BY *"#);
        Ok(Some((time, self.query(&read_points).map_err(failed)?)))
    }

    fn query(&self, query: &str) -> Result<Vec<ReadPoint>, String> {
        // In InfluxQL, a bucket serves as the database.
        let (Api::V1 { database } | Api::V2 { bucket: database, .. }) = &self.target.api;
        let host = self.target.host.trim().trim_end_matches('/');
        let mut url = Url::parse(&format!("{host}/query")).map_err(|error| error.to_string())?;
        url.query_pairs_mut().extend_pairs([("db", database.as_str()), ("epoch", "ns"), ("q", query)]);

        let request = self.target.authorise(self.http.get(url));
        let response = request.send().map_err(|error| Failure::from_transport(error).reason)?;
        if !response.status().is_success() {
            return Err(Failure::from_response(response, &self.target).reason);
        }
        let answer: Value =
            serde_json::from_reader(BufReader::new(response)).map_err(|error| error.to_string())?;

        // An error can come inside a 200.
        let result = &answer["results"][0];
        if let Some(error) = result["error"].as_str() {
            return Err(excerpt(error, MAX_MESSAGE_CHARS));
        }
        if result["partial"] == true {
            return Err(
                "the server cut its answer short; raise its max-row-limit, or import an exported file"
                    .to_owned(),
            );
        }
        Ok(points_in(result))
    }
}
