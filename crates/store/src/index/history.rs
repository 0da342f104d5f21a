//! Benchmark history: streams of points, one for each commit.

use foldhash::HashMap;
use jiff::Timestamp;
use perftrail_bench::{Better, Metadata, Row, SeriesKey, Verdict};
use rusqlite::{Connection, OptionalExtension, params};
use serde::{Deserialize, Serialize};

use super::{Index, IndexWriter};
use crate::error::StoreError;
use crate::event::RunContext;
use crate::sqlite::json_column;

const BLOCK: usize = 64;
/// Jobs finish out of order, but a run this far behind is a backfill.
const RECENT_POINTS: usize = 10;

#[derive(Clone)]
pub struct Stream {
    pub id: u64,
    pub project_id: u64,
    /// Only the fields that tell series apart.
    pub key: Metadata,
    pub version: u64,
    pub is_examined: bool,
    pub quiet_second: Option<i64>,
    pub announces: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Point {
    #[serde(skip)]
    pub id: u64,
    pub commit: String,
    pub commit_time: Timestamp,
    pub baseline_commit: Option<String>,
    pub run_ids: Vec<u64>,
    /// With `context`, of its latest run.
    pub run_time: Timestamp,
    pub context: RunContext,
}

/// What the detector reads of a result; NaN where there is nothing.
#[derive(Clone, Copy)]
pub struct Level {
    /// Infinite for a failure.
    pub value: f32,
    pub center: f32,
}

/// The experiment's n, median, low and high, then the ratio's low, center and high.
pub type Figures = [Option<f64>; 7];

impl Level {
    pub const ABSENT: Self = Self { value: f32::NAN, center: f32::NAN };

    fn from_bytes(&[a, b, c, d, e, f, g, h]: &[u8; 8]) -> Self {
        Self { value: f32::from_le_bytes([a, b, c, d]), center: f32::from_le_bytes([e, f, g, h]) }
    }

    pub fn is_present(self) -> bool {
        !self.value.is_nan() || !self.center.is_nan()
    }

    pub fn has_failed(self) -> bool {
        self.value.is_infinite()
    }
}

impl Index {
    /// Of one project, or of all.
    pub fn streams(&self, project_id: Option<u64>) -> Result<Vec<Stream>, StoreError> {
        self.database.read(|connection| {
            let mut query = connection.prepare_cached(
                "SELECT id, project_id, key, version, version = examined_version, quiet_second, announces FROM streams WHERE project_id = coalesce(?, project_id) ORDER BY id",
            )?;
            let streams = query.query_and_then([project_id], |row| {
                Ok(Stream { id: row.get(0)?, project_id: row.get(1)?, key: json_column(row, "key")?, version: row.get(3)?, is_examined: row.get(4)?, quiet_second: row.get(5)?, announces: row.get(6)? })
            });
            streams?.collect()
        })
    }

    pub fn points(&self, stream_id: u64) -> Result<Vec<Point>, StoreError> {
        self.database.read(|connection| points(connection, stream_id))
    }

    /// In the order of their numbers.
    pub fn series(&self, stream_id: u64) -> Result<Vec<(SeriesKey, Better)>, StoreError> {
        self.database.read(|connection| series(connection, stream_id))
    }

    /// The numbers and keys of the series whose package and name are wanted.
    pub fn find_series(
        &self,
        stream_id: u64,
        is_wanted: impl Fn(&str, &str) -> bool,
    ) -> Result<Vec<(usize, SeriesKey)>, StoreError> {
        self.database.read(|connection| {
            let mut query = connection
                .prepare_cached("SELECT pkg, name, unit, number FROM series WHERE stream_id = ?")?;
            let found = query.query_map([stream_id], |row| {
                let (pkg, name) = (row.get_ref(0)?.as_str()?, row.get_ref(1)?.as_str()?);
                is_wanted(pkg, name)
                    .then(|| {
                        Ok((row.get(3)?, SeriesKey { pkg: pkg.into(), name: name.into(), unit: row.get(2)? }))
                    })
                    .transpose()
            });
            Ok(found?.filter_map(Result::transpose).collect::<Result<_, _>>()?)
        })
    }

    /// Calls `visit` with the position among `points`, the series' number, and its level.
    pub fn read_levels(
        &self,
        points: &[&Point],
        mut visit: impl FnMut(usize, usize, Level),
    ) -> Result<(), StoreError> {
        self.database.read(|connection| {
            let mut query =
                connection.prepare_cached("SELECT block, cells FROM levels WHERE point_id = ?")?;
            for (position, point) in points.iter().enumerate() {
                let mut rows = query.query([point.id])?;
                while let Some(row) = rows.next()? {
                    let (cells, _) = row.get_ref(1)?.as_blob().map_err(rusqlite::Error::from)?.as_chunks();
                    for (number, cell) in (row.get::<_, usize>(0)? * BLOCK..).zip(cells) {
                        visit(position, number, Level::from_bytes(cell));
                    }
                }
            }
            Ok(())
        })
    }

    /// What the detector reads of one series at each of `points`.
    pub fn levels(&self, points: &[&Point], number: usize) -> Result<Vec<Level>, StoreError> {
        self.cells("SELECT cells FROM levels WHERE point_id = ? AND block = ?", points, number, |cell| {
            cell.map_or(Level::ABSENT, Level::from_bytes)
        })
    }

    /// One series at each of `points`.
    pub fn figures(&self, points: &[&Point], number: usize) -> Result<Vec<Figures>, StoreError> {
        self.cells(
            "SELECT cells FROM figures WHERE point_id = ? AND block = ?",
            points,
            number,
            |cell: Option<&[u8; 56]>| {
                let figure = |index: usize| {
                    Some(f64::from_le_bytes(cell?.as_chunks().0[index])).filter(|figure| !figure.is_nan())
                };
                std::array::from_fn(figure)
            },
        )
    }

    fn cells<T, const BYTES: usize>(
        &self,
        sql: &str,
        points: &[&Point],
        number: usize,
        decode: impl Fn(Option<&[u8; BYTES]>) -> T,
    ) -> Result<Vec<T>, StoreError> {
        self.database.read(|connection| {
            let mut query = connection.prepare_cached(sql)?;
            let of_point = |point: &&Point| {
                let cell = query.query_row(params![point.id, number / BLOCK], |row| {
                    Ok(row.get_ref(0)?.as_blob()?.as_chunks().0.get(number % BLOCK).copied())
                });
                Ok(decode(cell.optional()?.flatten().as_ref()))
            };
            points.iter().map(of_point).collect()
        })
    }
}

impl IndexWriter<'_> {
    /// Replaces the point of `metadata`'s commit, or removes it. `is_news` says that the cause is
    /// no import, backfill or retraction.
    pub fn set_point(
        &self,
        project_id: u64,
        metadata: &Metadata,
        content: Option<(&Point, &[Row])>,
        is_news: bool,
    ) -> Result<(), StoreError> {
        let sql = self.transaction;
        let upsert = "INSERT INTO streams (project_id, key, version) VALUES (?, ?, 1) ON CONFLICT DO UPDATE SET version = version + 1 RETURNING id";
        let stream: u64 = sql.query_row(
            upsert,
            params![project_id, serde_json::to_string(&metadata.stream_key())?],
            |row| row.get(0),
        )?;
        // A branch that starts from this one's history may have to be examined again too.
        sql.execute("UPDATE streams SET version = version + 1 WHERE project_id = ?1 AND id IN (SELECT stream_id FROM points WHERE point ->> '$.context.history_branch' = ?2)", params![project_id, metadata.branch])?;
        for table in ["levels", "figures"] {
            sql.execute(&format!("DELETE FROM {table} WHERE point_id IN (SELECT id FROM points WHERE stream_id = ? AND commit_id = ?)"), params![stream, metadata.commit])?;
        }
        sql.execute(
            "DELETE FROM points WHERE stream_id = ? AND commit_id = ?",
            params![stream, metadata.commit],
        )?;
        let later = points(sql, stream)?
            .iter()
            .filter(|other| Some(other.commit_time) > metadata.commit_time)
            .count();
        sql.execute(
            "UPDATE streams SET announces = ? WHERE id = ?",
            params![is_news && later < RECENT_POINTS, stream],
        )?;
        let Some((point, rows)) = content else { return Ok(()) };

        let id = sql.prepare("INSERT INTO points VALUES (NULL, ?, ?, ?)")?.insert(params![
            stream,
            point.commit,
            serde_json::to_string(point)?
        ])?;
        for (block, cells) in self
            .number_rows(stream, rows)?
            .chunks(BLOCK)
            .enumerate()
            .filter(|(_, cells)| cells.iter().any(Option::is_some))
        {
            let levels: Vec<_> = cells
                .iter()
                .map(|row| row.map_or(Level::ABSENT, level))
                .flat_map(|level| [level.value, level.center])
                .flat_map(f32::to_le_bytes)
                .collect();
            let figures: Vec<_> = cells
                .iter()
                .flat_map(|row| row.map(figures).unwrap_or_default())
                .flat_map(|figure| figure.unwrap_or(f64::NAN).to_le_bytes())
                .collect();
            sql.prepare_cached("INSERT INTO levels VALUES (?, ?, ?)")?.execute(params![id, block, levels])?;
            sql.prepare_cached("INSERT INTO figures VALUES (?, ?, ?)")?
                .execute(params![id, block, figures])?;
        }
        Ok(())
    }

    /// Puts each row at the number of its series, which is added if new.
    fn number_rows<'a>(&self, stream: u64, rows: &'a [Row]) -> Result<Vec<Option<&'a Row>>, StoreError> {
        let known: HashMap<_, _> = series(self.transaction, stream)?
            .into_iter()
            .enumerate()
            .map(|(number, (key, better))| (key, (number, better)))
            .collect();
        let mut numbered = vec![None; known.len()];
        let mut put =
            self.transaction.prepare_cached("INSERT OR REPLACE INTO series VALUES (?, ?, ?, ?, ?, ?)")?;
        for row in rows.iter().filter(|row| level(row).is_present()) {
            let (number, better) = known
                .get(&row.key())
                .map_or((numbered.len(), None), |&(number, better)| (number, Some(better)));
            if better != Some(row.better) {
                put.execute(params![
                    stream,
                    number,
                    &*row.pkg,
                    &*row.name,
                    &*row.unit,
                    row.better == Better::Higher
                ])?;
            }
            numbered.resize(numbered.len().max(number + 1), None);
            numbered[number] = Some(row);
        }
        Ok(numbered)
    }
}

fn level(row: &Row) -> Level {
    let narrow =
        |value: Option<f64>| value.map_or(f32::NAN, |value| (value as f32).clamp(f32::MIN, f32::MAX));
    match row.verdict {
        Verdict::Failed => Level { value: f32::INFINITY, ..Level::ABSENT },
        _ => Level { value: narrow(row.experiment.map(|side| side.median)), center: narrow(row.center) },
    }
}

fn figures(row: &Row) -> Figures {
    let side = row.experiment;
    [
        side.map(|side| side.n as f64),
        side.map(|side| side.median),
        side.and_then(|side| side.low),
        side.and_then(|side| side.high),
        row.low,
        row.center,
        row.high,
    ]
}

/// By commit time, whatever the order of upload.
fn points(connection: &Connection, stream_id: u64) -> Result<Vec<Point>, StoreError> {
    let mut query = connection.prepare_cached("SELECT id, point FROM points WHERE stream_id = ?")?;
    let points = query
        .query_and_then([stream_id], |row| Ok(Point { id: row.get(0)?, ..json_column(row, "point")? }))?;
    let mut points = points.collect::<Result<Vec<_>, StoreError>>()?;
    points.sort_by_key(|point| (point.commit_time, point.run_ids.first().copied()));
    Ok(points)
}

fn series(connection: &Connection, stream_id: u64) -> Result<Vec<(SeriesKey, Better)>, StoreError> {
    let mut query = connection.prepare_cached(
        "SELECT pkg, name, unit, is_higher_better FROM series WHERE stream_id = ? ORDER BY number",
    )?;
    let series = query.query_map([stream_id], |row| {
        Ok((
            SeriesKey { pkg: row.get(0)?, name: row.get(1)?, unit: row.get(2)? },
            if row.get(3)? { Better::Higher } else { Better::Lower },
        ))
    });
    Ok(series?.collect::<Result<_, _>>()?)
}
