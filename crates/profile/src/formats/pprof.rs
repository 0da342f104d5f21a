//! pprof, with every sample type, inlined frames and labels.

use std::borrow::Cow;
use std::collections::BTreeSet;

use foldhash::HashMap;
use perftrail_text::excerpt;
use prost::Message;

use super::ReadOptions;
use super::pprof_messages::{self as proto, SAMPLE_TAG, fields};
use crate::builder::{Builder, MAX_DEPTH, MAX_SAMPLE_TYPES, MAX_SAMPLES, NewFrame};
use crate::error::{Notice, ProfileError, Reason};
use crate::in_app;
use crate::model::{Format, FrameId, Profile, Role, Sample, SampleType, StackId, Track, Unit};

const FORMAT: &str = "pprof file";
const STACKS_A_PART: usize = 100_000;
const MAX_TABLE_ENTRIES: usize = 4_000_000;
/// Enough for the deepest stack that is allowed; bounds what one message can unfold into.
const MAX_MESSAGE_BYTES: usize = 32 * MAX_DEPTH;

/// pprof has no packages and no `in_app`. An export keeps them in mappings with these build ids.
pub const EXPORTED_ROLES: [(Role, &str); 3] = [
    (Role::Application, "perftrail:application"),
    (Role::Library, "perftrail:library"),
    (Role::Skipped, "perftrail:skipped"),
];

/// pprof has no signature, but it starts with a well-formed field and has control bytes that text lacks.
pub fn is_pprof(content: &[u8]) -> bool {
    let has_control_byte = content.iter().take(256).any(|byte| (1..=8).contains(byte));
    has_control_byte && fields(content).take(2).all(|field| field.is_ok_and(|field| field.tag <= 15))
}

/// With `take`, the samples go there in parts, and the result holds only the last.
pub fn read(
    content: &[u8],
    options: &ReadOptions,
    notices: &mut Vec<Notice>,
    mut take: Option<&mut dyn FnMut(&Profile)>,
) -> Result<Profile, ProfileError> {
    let tables = read_tables(content)?;
    let strings = Strings(tables.string_table.iter().map(|bytes| String::from_utf8_lossy(bytes)).collect());
    let (sample_types, columns) = sample_types(&tables, &strings)?;
    let mut builder = Builder::new(&options.in_app);
    let locations = intern_locations(&mut builder, &tables, &strings)?;

    let mut tracks: Vec<_> =
        (0..columns.len()).map(|sample_type| Track { sample_type, ..Track::default() }).collect();
    let (mut sample, mut labels) = (proto::Sample::default(), LabelFilter::new(&options.labels, &strings));
    for (number, field) in fields(content).flatten().filter(|field| field.tag == SAMPLE_TAG).enumerate() {
        sample.clear();
        sample.merge(field.payload).map_err(|error| ProfileError::malformed(FORMAT, error))?;
        if !labels.keeps(&sample) {
            continue;
        }
        let stack =
            intern_stack(&mut builder, &sample, &locations)?.filter(|_| sample.value.len() >= columns.len());
        let Some(stack) = stack else {
            Notice::add(notices, Reason::BadSample, || {
                format!(
                    "dropped sample {number}: it has too few values, or names a location that does not exist"
                )
            });
            continue;
        };
        for (track, &(column, scale)) in
            tracks.iter_mut().zip(&columns).filter(|(_, (column, _))| sample.value[*column] != 0)
        {
            track.samples.push(Sample {
                stack,
                offset: 0,
                value: sample.value[column].saturating_mul(scale),
            });
        }
        if let Some(take) =
            take.as_mut().filter(|_| builder.stack_count() > STACKS_A_PART.max(8 * tables.function.len()))
        {
            builder.hand_over(Format::Pprof, &sample_types, &mut tracks, take)?;
        }
        if (number + 1) * columns.len() > MAX_SAMPLES {
            return Err(ProfileError::TooMany("20 million sample values"));
        }
    }
    labels.check_matched()?;

    let mut profile = builder.finish(Format::Pprof, sample_types, tracks)?;
    profile.start = Some(tables.time_nanos).filter(|time| *time > 0);
    profile.duration = tables.duration_nanos.max(0);
    profile.origin.platform =
        profile.functions.iter().any(|info| info.file.ends_with(".go")).then(|| "go".to_owned());
    Ok(profile)
}

struct Strings<'a>(Vec<Cow<'a, str>>);

impl Strings<'_> {
    fn get(&self, index: u64) -> &str {
        self.0.get(index as usize).map_or("", |text| text)
    }
}

/// Everything but the samples, which may come before the tables that they refer to.
fn read_tables(content: &[u8]) -> Result<proto::Profile, ProfileError> {
    let (mut tables, mut entries) = (proto::Profile::default(), 0);
    for field in fields(content) {
        let field = field.map_err(|offset| {
            ProfileError::malformed(FORMAT, format_args!("the field at byte {offset} is incomplete"))
        })?;
        if matches!(field.tag, SAMPLE_TAG | 4) && field.payload.len() > MAX_MESSAGE_BYTES {
            return Err(ProfileError::TooDeep);
        }
        if field.tag != SAMPLE_TAG {
            tables.merge(field.whole).map_err(|error| ProfileError::malformed(FORMAT, error))?;
            entries += if field.tag == 4 {
                tables.location.last().map_or(1, |location| location.line.len().max(1))
            } else {
                1
            };
        }
        if entries > MAX_TABLE_ENTRIES {
            return Err(ProfileError::TooMany("4 million strings, functions and locations"));
        }
    }
    if tables.string_table.is_empty() {
        return Err(ProfileError::malformed(FORMAT, "it has no string table"));
    }
    Ok(tables)
}

/// Where a sample type's values are in each sample, and what brings them to its unit.
type Column = (usize, i64);

/// The default type first.
fn sample_types(
    tables: &proto::Profile,
    strings: &Strings,
) -> Result<(Vec<SampleType>, Vec<Column>), ProfileError> {
    let types = &tables.sample_type;
    if types.len() > MAX_SAMPLE_TYPES {
        return Err(ProfileError::TooMany("32 sample types"));
    }
    let named = types.iter().position(|found| {
        tables.default_sample_type != 0 && strings.get(found.name) == strings.get(tables.default_sample_type)
    });
    let default = named
        .or(types.len().checked_sub(1))
        .ok_or_else(|| ProfileError::malformed(FORMAT, "it has no sample type"))?;
    let describe = |column: usize| {
        let name = strings.get(types[column].name);
        let (unit, scale) = match strings.get(types[column].unit) {
            "nanoseconds" | "ns" => (Unit::Ns, 1),
            "microseconds" | "us" => (Unit::Ns, 1_000),
            "milliseconds" | "ms" => (Unit::Ns, 1_000_000),
            "seconds" | "s" => (Unit::Ns, 1_000_000_000),
            "bytes" => (Unit::Bytes, 1),
            "kilobytes" => (Unit::Bytes, 1024),
            unit if unit == "objects" || name.contains("objects") => (Unit::Objects, 1),
            _ => (Unit::Samples, 1),
        };
        (SampleType::new(&excerpt(name, 100), unit), (column, scale))
    };
    let mut described: Vec<(SampleType, Column)> = Vec::new();
    for (mut sample_type, column) in
        std::iter::once(default).chain((0..types.len()).filter(|&column| column != default)).map(describe)
    {
        // A name must pick one column.
        if described.iter().any(|(earlier, _)| earlier.name == sample_type.name) {
            sample_type.name = format!("{}_{}", sample_type.name, column.0);
        }
        described.push((sample_type, column));
    }
    Ok(described.into_iter().unzip())
}

/// The frames of each location, the outermost first. In one list, they stay in the processor's cache.
#[derive(Default)]
struct Locations {
    ranges: HashMap<u64, (u32, u32)>,
    frames: Vec<FrameId>,
}

/// A location that names a missing function is left out.
fn intern_locations(
    builder: &mut Builder,
    tables: &proto::Profile,
    strings: &Strings,
) -> Result<Locations, ProfileError> {
    let functions: HashMap<_, _> = tables.function.iter().map(|function| (function.id, function)).collect();
    if functions.len() < tables.function.len() {
        return Err(ProfileError::Malformed(
            "its function ids repeat, as when pprof files are joined; give each file on its own".to_owned(),
        ));
    }
    let mappings: HashMap<_, _> = tables.mapping.iter().map(|mapping| (mapping.id, mapping)).collect();
    let has_files = tables.function.iter().any(|function| !strings.get(function.filename).is_empty());
    let (mut locations, mut known) = (Locations::default(), HashMap::default());
    for location in tables
        .location
        .iter()
        .filter(|location| location.line.iter().all(|line| functions.contains_key(&line.function_id)))
    {
        let (binary, build_id) = mappings
            .get(&location.mapping_id)
            .map_or(("", ""), |mapping| (strings.get(mapping.filename), strings.get(mapping.build_id)));
        let exported = EXPORTED_ROLES.iter().find(|(_, id)| *id == build_id).map(|(role, _)| *role);
        let (start, frames) = (locations.frames.len(), &mut locations.frames);
        for line in location.line.iter().rev() {
            // Many locations share a function, and its texts can be long.
            let key = (line.function_id, location.mapping_id);
            if let Some(&frame) = known.get(&key) {
                frames.push(frame);
                continue;
            }
            let function = functions[&line.function_id];
            let [name, system_name, file] =
                [function.name, function.system_name, function.filename].map(|index| strings.get(index));
            let name = [name, system_name].into_iter().find(|name| !name.is_empty()).unwrap_or("(unknown)");
            let go_package = (file.ends_with(".go") || file.ends_with(".s")).then(|| go_package(name));
            let frame = builder.frame(NewFrame {
                package: if exported.is_some() { binary } else { go_package.as_deref().unwrap_or_default() },
                name,
                file,
                line: [function.start_line, line.line]
                    .into_iter()
                    .find_map(|line| u32::try_from(line).ok().filter(|line| *line > 0)),
                stated_role: exported,
                in_app: match &go_package {
                    Some(package) => in_app::by_go_package(package, file),
                    None => (!has_files || in_app::by_source_file(file)) && in_app::by_binary(binary),
                },
                variant: [""; 2],
            })?;
            frames.push(*known.entry(key).or_insert(frame));
        }
        if location.line.is_empty() {
            let name = if binary.is_empty() {
                "(unknown)".to_owned()
            } else {
                format!("[{:.200}]", binary.rsplit('/').next().unwrap_or(binary))
            };
            frames.push(builder.frame(NewFrame { name: &name, ..NewFrame::default() })?);
        }
        locations.ranges.insert(location.id, (start as u32, frames.len() as u32));
    }
    Ok(locations)
}

/// The import path in a name like `example.com/yaml%2ev3.(*T[a/b.C]).Get`.
fn go_package(name: &str) -> String {
    let plain = name.split(['[', '(']).next().unwrap_or(name);
    let last_part = plain.rfind('/').map_or(0, |slash| slash + 1);
    plain[last_part..].find('.').map_or(String::new(), |dot| plain[..last_part + dot].replace("%2e", "."))
}

fn intern_stack(
    builder: &mut Builder,
    sample: &proto::Sample,
    locations: &Locations,
) -> Result<Option<StackId>, ProfileError> {
    let mut stack = StackId::EMPTY;
    for id in sample.location_id.iter().rev() {
        let Some(&(start, end)) = locations.ranges.get(id) else { return Ok(None) };
        let frames = &locations.frames[start as usize..end as usize];
        stack = frames.iter().try_fold(stack, |stack, &frame| builder.push(stack, frame))?;
    }
    Ok(Some(stack))
}

struct LabelFilter<'a> {
    wanted: &'a [(String, String)],
    strings: &'a Strings<'a>,
    matched: bool,
    /// A few of the labels that exist, for the message when none matches.
    examples: BTreeSet<String>,
}

impl<'a> LabelFilter<'a> {
    fn new(wanted: &'a [(String, String)], strings: &'a Strings) -> Self {
        Self { wanted, strings, matched: wanted.is_empty(), examples: BTreeSet::new() }
    }

    fn keeps(&mut self, sample: &proto::Sample) -> bool {
        let strings = self.strings;
        let value = |label: &proto::Label| {
            if label.text == 0 {
                label.number.to_string().into()
            } else {
                Cow::Borrowed(strings.get(label.text))
            }
        };
        let keeps = self.wanted.iter().all(|(key, wanted)| {
            sample.label.iter().any(|label| strings.get(label.key) == key && value(label) == **wanted)
        });
        self.matched |= keeps;
        if !self.matched && self.examples.len() < 10 {
            self.examples.extend(
                sample
                    .label
                    .iter()
                    .take(10)
                    .map(|label| excerpt(&format!("{}={}", strings.get(label.key), value(label)), 80)),
            );
        }
        keeps
    }

    fn check_matched(self) -> Result<(), ProfileError> {
        match Vec::from_iter(self.examples) {
            _ if self.matched => Ok(()),
            examples if examples.is_empty() => {
                Err(ProfileError::Unsupported("its samples have no labels; leave out --label".to_owned()))
            }
            examples => Err(ProfileError::Unsupported(format!(
                "no sample matches --label; its labels include {}",
                examples.join(", ")
            ))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::go_package;

    #[test]
    fn go_names_give_their_import_path() {
        assert_eq!(go_package("example.com/yaml%2ev3.(*T[a/b.C]).Get"), "example.com/yaml.v3");
        assert_eq!(go_package("slices.Sort[go.shape.struct { a/b.X int }]"), "slices");
        assert_eq!(go_package("cmpbody"), "");
    }
}
