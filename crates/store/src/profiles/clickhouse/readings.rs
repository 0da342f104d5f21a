//! Keeps the readings of each meter in the order of time, and what was settled for each.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::binary::Block;
use super::bindings::Bindings;
use super::columns::{empty_if_none, expiry, none_if_empty};
use super::index::ClickHouseIndex;
use super::rows::{part_blocks, touch_block};
use crate::error::StoreError;
use crate::profiles::new_part::NewPart;
use crate::profiles::{Difference, PartRows, ProfileInfo, Reading};

/// A reading as a query gives it: its project, its meter, its profile's id, and whether it is settled.
type ReadingRow = (u64, String, String, u8);

/// The rows for readings, each of which is settled if it has its difference.
pub fn reading_block<'a>(
    readings: impl Iterator<Item = (&'a str, &'a ProfileInfo, Option<&'a Difference>)>,
) -> Block {
    let mut block = Block::new(
        "perftrail_readings_$ (project_id, meter, start_ns, profile_id, expires, is_settled, base, duration_ns)",
    );
    for (meter, info, difference) in readings {
        block.put((
            info.project_id,
            meter,
            info.start,
            &*info.id,
            expiry(info.expires),
            difference.is_some(),
        ));
        block.put(difference.map_or(("", 0), |settled| (empty_if_none(&settled.base), settled.duration)));
    }
    block
}

impl ClickHouseIndex {
    pub fn unsettled_readings(&self, meter: Option<&str>) -> Result<Vec<Reading>, StoreError> {
        let of_meter = if meter.is_some() { "AND meter = {meter:String}" } else { "" };
        let clauses = format!("is_settled = 0 {of_meter} ORDER BY meter, start_ns, profile_id LIMIT 1000");
        let bindings = self.bind_today().text("meter", meter.unwrap_or_default());
        self.with_profiles(self.select_readings(&clauses, &bindings)?)
    }

    pub fn readings_around(&self, reading: &Reading, limit: usize) -> Result<[Vec<Reading>; 2], StoreError> {
        let bindings = self.bind_reading(reading).number("limit", limit);
        let on_side = |comparison: &str, order: &str| {
            let clauses = format!(
                "meter = {{meter:String}} AND start_ns {comparison}= {{start:Int64}}
                 AND (start_ns != {{start:Int64}} OR profile_id {comparison} {{id:String}})
                 ORDER BY start_ns {order}, profile_id {order} LIMIT {{limit:UInt64}}"
            );
            self.select_readings(&clauses, &bindings)
        };
        let mut later = on_side(">", "ASC")?;
        later.retain(|(.., is_settled)| *is_settled == 1);
        Ok([self.with_profiles(on_side("<", "DESC")?)?, self.with_profiles(later)?])
    }

    /// Writes the parts, touches their hour, and only then marks the reading as settled.
    pub fn settle_reading(
        &self,
        reading: &Reading,
        difference: &Difference,
        parts: &[PartRows],
    ) -> Result<(), StoreError> {
        let info = &reading.profile.info;
        let with_examples = self.parts_with_examples(NewPart::of_profile(info, parts))?;
        let parts: Vec<_> = NewPart::of_profile(info, parts).collect();
        self.client.insert(part_blocks(&parts, &with_examples))?;
        self.client.insert([touch_block(&parts)])?;
        self.client.insert([reading_block([(&*reading.meter, info, Some(difference))].into_iter())])
    }

    pub fn difference_of(&self, reading: &Reading) -> Result<Option<Difference>, StoreError> {
        let sql = "SELECT base, duration_ns FROM perftrail_readings_$ FINAL
                   WHERE meter = {meter:String} AND start_ns = {start:Int64} AND profile_id = {id:String}
                     AND is_settled = 1";
        let row = self.client.select(sql, &self.bind_reading(reading))?.pop();
        Ok(row.map(|(base, duration)| Difference { base: none_if_empty(base), duration }))
    }

    fn bind_reading(&self, Reading { meter, profile }: &Reading) -> Bindings {
        self.bind_today()
            .text("meter", meter)
            .number("start", profile.info.start)
            .text("id", &profile.info.id)
    }

    fn select_readings(&self, clauses: &str, bindings: &Bindings) -> Result<Vec<ReadingRow>, StoreError> {
        let sql = format!(
            "SELECT project_id, meter, profile_id, is_settled FROM perftrail_readings_$ FINAL
             WHERE expires > toDateTime({{today:UInt32}}) AND {clauses}"
        );
        self.client.select(&sql, bindings)
    }

    fn with_profiles(&self, rows: Vec<ReadingRow>) -> Result<Vec<Reading>, StoreError> {
        let mut ids = BTreeMap::<_, Vec<&str>>::new();
        for (project_id, _, id, _) in &rows {
            ids.entry(*project_id).or_default().push(id);
        }
        let mut claims = HashMap::default();
        for (project_id, ids) in ids {
            claims.insert(project_id, self.claims(project_id, &ids)?);
        }
        let reading = |(project_id, meter, id, _): ReadingRow| {
            Some(Reading { meter, profile: claims[&project_id].get(&id)?.profile.clone() })
        };
        Ok(rows.into_iter().filter_map(reading).collect())
    }
}
