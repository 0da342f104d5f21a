//! What the words in a table's header, and after its numbers, mean.

use std::borrow::Cow;

use csv::StringRecord;

use crate::formats::cells::is_numeric;
use crate::metric::{Dimension, Metric};

// Each list has headings in lower case, the likeliest first.
pub const NAME: &str =
    "name,benchmark,benchmark name,test,test name,metric,scenario,case,command,target,label,method";
pub const VALUE: &str = "value,result,score,median,mean";
pub const UNIT: &str = "unit,units,uom";
pub const DIRECTION: &str = "better,direction,higher is better";
/// A column that says whether the run went well.
pub const STATUS: &str = "status,outcome,result,exit code,exit status,exit,success";
/// The words of a heading that says when or how often a sample was taken, or remarks on it.
pub const REMARK: &str = "run,runs,sample,samples,iteration,iterations,iter,trial,repeat,repetition,rep,round,\
                          attempt,index,id,no,number,date,datetime,day,timestamp,commit,sha,hash,build,seed,pid,\
                          note,notes,comment,comments,extra,range";
/// The words of a heading over numbers that were chosen, and not measured.
pub const SETTING: &str = "n,size,length,threads,cores,workers,concurrency,connections,clients,users,level,\
                           batch,depth,param,parameter";
/// The words of a heading over the scatter of another column.
pub const SPREAD: &str = "error,err,stddev,stdev,std,sd,dev,deviation,variance,margin,moe,rme,mad,iqr,ci,cv";

/// The position of the first of these `headings` that the header has.
pub fn find(header: &StringRecord, headings: &str) -> Option<usize> {
    let plain = |cell: &str| without_brackets(cell).0.to_lowercase().replace('_', " ");
    headings.split(',').find_map(|heading| header.iter().position(|cell| plain(cell) == heading))
}

/// For each word of a heading, whether it is in the `list`.
pub fn words_in<'a>(heading: &'a str, list: &'a str) -> impl Iterator<Item = bool> {
    let words = heading.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.map(|word| list.split(',').any(|listed| listed.eq_ignore_ascii_case(word)))
}

/// Splits `time (ms)` or `size [KB]`.
fn without_brackets(heading: &str) -> (&str, Option<&str>) {
    match heading.strip_suffix([')', ']']).and_then(|rest| rest.rsplit_once(['(', '['])) {
        Some((before, inside)) => (before.trim(), Some(inside.trim())),
        None => (heading, None),
    }
}

/// The unit in a heading like `time (ms)`, `wall_ms`, `req/s (avg)` or `mb_s`. The error is for one that may
/// mean a time or a rate.
pub fn unit_in(heading: &str) -> Result<Option<Cow<'_, str>>, String> {
    let (plain, in_brackets) = without_brackets(heading);
    if let Some(unit) = in_brackets.filter(|unit| is_unit(unit)) {
        return Ok(Some(unit.into()));
    }
    if Metric::of(plain).dimension == Dimension::Rate {
        return Ok(Some(plain.into()));
    }
    let mut words = plain.rsplit(['_', ' ']);
    let (last, before) = (words.next().unwrap_or(plain), words.next().unwrap_or_default());
    if matches!(last, "s" | "sec") && plain.ends_with(&format!("_{last}")) {
        if Metric::of(before).dimension == Dimension::Size {
            return Ok(Some(format!("{}/s", before.to_uppercase().replace("IB", "iB")).into()));
        } else if matches!(before, "req" | "op" | "ops" | "msg" | "tx") {
            return Ok(Some(format!("{before}/s").into()));
        } else if before.ends_with('s') && !before.ends_with("ss") {
            return Err(format!("may be a time or a rate; write `{before} (s)` or `{before}/s`"));
        }
    }
    // `min` is a minimum more often than minutes.
    let is_last_a_unit = is_unit(last) && !last.eq_ignore_ascii_case("min");
    Ok(is_last_a_unit.then_some(last).or(in_brackets).filter(|unit| !unit.is_empty()).map(Cow::from))
}

pub fn is_unit(text: &str) -> bool {
    text == "%" || Metric::of(text).dimension != Dimension::Count
}

/// Splits `12.5 ms`, `12ms` or `12 allocs` into the number and the unit. A bare number has an empty unit.
pub fn split_figure(cell: &str) -> (&str, &str) {
    let end = cell.rfind(|c: char| c.is_ascii_digit()).map_or(cell.len(), |last| last + 1);
    let (number, rest) = cell.split_at(end);
    // A lone letter, as in `900 K`, is a multiple of something unknown.
    let is_a_word =
        rest.starts_with(' ') && rest.trim().len() > 1 && rest.trim().starts_with(char::is_alphabetic);
    if is_a_word || is_unit(rest.trim()) { (number, rest.trim()) } else { (cell, "") }
}

pub fn is_figure(cell: &str) -> bool {
    is_numeric(split_figure(cell).0)
}

/// Whether a cell says that a run went wrong.
pub fn says_failure(cell: &str) -> bool {
    let cell = cell.to_lowercase();
    let starts = ["fail", "err", "timeout", "timed out", "crash", "kill", "abort", "oom", "dnf", "#"];
    starts.iter().any(|start| cell.starts_with(start))
}
