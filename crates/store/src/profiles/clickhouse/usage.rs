//! A function's [`Usage`] in SQL: how it is read from a part's arrays, added up, and read back into Rust.

use perftrail_profile::Usage;
use serde::Deserialize;

/// After `ARRAY JOIN`, this turns a part into a row for each function, with the column names of a rollup.
pub const PART_ROWS: &str = "row_function_id AS function_id, row_in_app AS in_app,
    row_is_summary AS is_summary, row_self AS own, row_total AS total, row_charged AS charged,
    row_waiting AS waiting, row_count AS stretches, row_min AS least, row_max AS most, row_bucket AS bucket";

/// The aggregates that add up parts' rows or rollups, in the order of [`UsageRow`]. Rows without a stretch
/// have zeros for their least and most, which must not count.
pub fn usage_sums() -> String {
    let [own, total, charged, waiting] = ["own", "total", "charged", "waiting"].map(saturating_sum);
    format!(
        "max(in_app) AS any_in_app, max(is_summary) AS any_summary,
         {own} AS sum_own, {total} AS sum_total, {charged} AS sum_charged, {waiting} AS sum_waiting,
         sum(stretches) AS sum_stretches,
         minIf(least, stretches > 0) AS min_least, maxIf(most, stretches > 0) AS max_most"
    )
}

/// A sum that stops at the ends of an `Int64`, since a fleet's wall time passes 2^63 nanoseconds within days.
pub fn saturating_sum(column: &str) -> String {
    format!("toInt64(greatest(least(sum(toInt128({column})), 9223372036854775807), -9223372036854775807))")
}

/// A [`Usage`] as a query returns it: a tuple in the order of a rollup's columns from `in_app` to `most`.
#[derive(Deserialize)]
pub struct UsageRow {
    in_app: u8,
    is_summary: u8,
    own: i64,
    total: i64,
    charged: i64,
    waiting: i64,
    stretches: u64,
    least: i64,
    most: i64,
}

impl From<UsageRow> for Usage {
    fn from(row: UsageRow) -> Self {
        Self {
            in_app: row.in_app == 1,
            is_summary: row.is_summary == 1,
            own: row.own,
            total: row.total,
            charged: row.charged,
            waiting: row.waiting,
            count: row.stretches,
            min: row.least,
            max: row.most,
        }
    }
}
