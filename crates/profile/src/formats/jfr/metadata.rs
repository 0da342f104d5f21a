//! Reads a chunk's metadata, which describes every type. Ids and the order of fields differ between JVMs.

use std::borrow::Cow;

use foldhash::HashMap;

use super::cursor::{Cursor, Text};

/// The most texts, and the most elements. A JDK writes a few thousand of each.
const MAX_ENTRIES: usize = 200_000;
const MAX_NESTING: usize = 16;

/// A type of event, constant or value.
pub struct Class {
    pub name: String,
    pub layout: Layout,
    pub fields: Vec<Field>,
}

/// How a value of a class is written.
#[derive(Clone, Copy)]
pub enum Layout {
    Bytes(usize),
    Number,
    Text,
    Fields,
}

/// One field of a class.
pub struct Field {
    pub name: String,
    pub class: i64,
    /// What is written is a key into its class's pool of constants.
    pub is_pooled: bool,
    pub is_list: bool,
}

struct Reader<'a> {
    cursor: Cursor<'a>,
    texts: Vec<Cow<'a, str>>,
    elements: usize,
    classes: HashMap<i64, Class>,
}

/// The classes by their ids. `event` is the metadata event after its size and type.
pub fn read_classes(mut event: Cursor) -> Option<HashMap<i64, Class>> {
    let [_start, _duration, _id] = [event.number()?, event.number()?, event.number()?];
    let mut texts = Vec::new();
    for _ in 0..event.count().filter(|count| *count <= MAX_ENTRIES)? {
        let Text::Inline(text) = event.text()? else { return None };
        texts.push(text);
    }
    let mut reader = Reader { cursor: event, texts, elements: 0, classes: HashMap::default() };
    reader.read_element(0, &mut Vec::new())?;
    Some(reader.classes)
}

impl Reader<'_> {
    /// The metadata is a tree like XML's. A `field` element goes into `siblings`, for the `class` around it.
    fn read_element(&mut self, depth: usize, siblings: &mut Vec<Field>) -> Option<()> {
        self.elements += 1;
        if depth > MAX_NESTING || self.elements > MAX_ENTRIES {
            return None;
        }
        let kind = self.text_index()?;
        let attributes = (0..self.cursor.count()?).map(|_| self.text_index().zip(self.text_index()));
        let attributes: Vec<_> = attributes.take(MAX_ENTRIES).collect::<Option<_>>()?;
        let mut fields = Vec::new();
        for _ in 0..self.cursor.count()? {
            self.read_element(depth + 1, &mut fields)?;
        }

        let attribute = |wanted: &str| {
            let (_, value) = attributes.iter().find(|(key, _)| self.texts[*key] == wanted)?;
            Some(&*self.texts[*value])
        };
        let name = || Some(format!("{:.100}", attribute("name")?));
        match &*self.texts[kind] {
            "field" => siblings.push(Field {
                name: name()?,
                class: attribute("class")?.parse().ok()?,
                is_pooled: attribute("constantPool") == Some("true"),
                is_list: attribute("dimension") == Some("1"),
            }),
            "class" => {
                let class = Class { name: name()?, layout: layout_of(attribute("name")?), fields };
                self.classes.insert(attribute("id")?.parse().ok()?, class);
            }
            _ => {}
        }
        Some(())
    }

    fn text_index(&mut self) -> Option<usize> {
        usize::try_from(self.cursor.number()?).ok().filter(|index| *index < self.texts.len())
    }
}

fn layout_of(class: &str) -> Layout {
    match class {
        "boolean" | "byte" => Layout::Bytes(1),
        "float" => Layout::Bytes(4),
        "double" => Layout::Bytes(8),
        "char" | "short" | "int" | "long" => Layout::Number,
        "java.lang.String" => Layout::Text,
        _ => Layout::Fields,
    }
}
