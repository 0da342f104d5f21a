//! Keeps each distinct set of labels once, and finds the sets that a filter selects.

use perftrail_model::ProfileFilter;
use rusqlite::{Connection, Transaction, params};

use crate::error::StoreError;
use crate::profiles::new_part::{NewPart, label_pairs};

/// The row id of the part's set, or `None` if it has no labels.
pub fn intern_label_set(transaction: &Transaction, part: &NewPart) -> Result<Option<i64>, StoreError> {
    let labels = part.labels();
    if labels.is_empty() {
        return Ok(None);
    }
    let mut upsert = transaction.prepare_cached(
        "INSERT INTO label_sets VALUES (NULL, ?1, ?2, ?3, ?4)
         ON CONFLICT DO UPDATE SET expires = max(expires, ?4)
         RETURNING id",
    )?;
    let own_labels = serde_json::to_string(&part.own_labels())?;
    let values =
        params![part.info.project_id, own_labels, serde_json::to_string(&labels)?, part.info.expires];
    Ok(upsert.query_row(values, |row| row.get(0))?)
}

/// The row ids of the sets that the filter selects, as JSON. None if it has no labels.
pub fn matching_label_sets(
    connection: &Connection,
    project_id: u64,
    filter: &ProfileFilter,
) -> Result<Option<String>, StoreError> {
    let wanted = label_pairs(&filter.labels);
    let Some(first) = wanted.first() else { return Ok(None) };
    let mut query = connection.prepare_cached(
        "SELECT id, own_labels, labels FROM label_sets WHERE project_id = ? AND instr(labels, ?)",
    )?;
    let mut rows = query.query(params![project_id, serde_json::to_string(first)?])?;
    let mut ids = Vec::<i64>::new();
    while let Some(row) = rows.next()? {
        let own_labels = parse_label_set(&row.get::<_, String>(1)?)?;
        let labels = parse_label_set(&row.get::<_, String>(2)?)?;
        if own_labels.iter().all(|it| wanted.contains(it)) && wanted.iter().all(|it| labels.contains(it)) {
            ids.push(row.get(0)?);
        }
    }
    Ok(Some(serde_json::to_string(&ids)?))
}

pub fn parse_label_set(json: &str) -> serde_json::Result<Vec<String>> {
    serde_json::from_str(json)
}
