//! Encodes the rows of an insert in ClickHouse's Native format, which it reads faster than any row format.
//!
//! A Native block is the number of columns and of rows, and then each column's name, type and values.
//! Callers put values row by row, and each value goes to the end of its own column.

/// Room for a column's name and type, in the estimate of a block's size.
const COLUMN_HEADER_BYTES: usize = 64;

/// The rows of one insert, held column by column.
///
/// Values must be put in the order of the target's columns, row after row. A column takes its type from its
/// first value, so every row must put the same Rust types, and an integer's width matters.
pub struct Block {
    /// The table and its columns as an `INSERT` names them: `table (first, second)`.
    pub target: &'static str,
    columns: Vec<Column>,
    /// The index of the column that takes the next value.
    next_column: usize,
    complete_rows: usize,
}

#[derive(Default)]
struct Column {
    name: &'static str,
    /// It is empty until the first value is put.
    type_name: String,
    /// What precedes the values: for arrays the offset at which each ends, and for a nullable column
    /// whether each value is null.
    prefix: Vec<u8>,
    values: Vec<u8>,
    /// How many elements the column's arrays have in all.
    array_elements: u64,
}

/// A single value with a ClickHouse type. The server itself converts a `String` to `LowCardinality`.
pub trait Scalar {
    const TYPE_NAME: &str;
    fn write(&self, out: &mut Vec<u8>);
}

/// One or more consecutive values of a row. A tuple stands for its members in turn, and may be nested.
pub trait Values {
    fn put_in(&self, block: &mut Block);
}

/// A ClickHouse `DateTime`, which counts seconds since 1970.
#[derive(Clone, Copy)]
pub struct DateTime(pub u32);

/// A ClickHouse `UUID`, as the number that its hexadecimal digits spell.
#[derive(Clone, Copy)]
pub struct Uuid(pub u128);

impl Block {
    /// In `target`, the columns must be separated by exactly a comma and a space.
    pub fn new(target: &'static str) -> Self {
        let names = target.trim_end_matches(')').split_once('(').map_or("", |(_, names)| names);
        let columns = names.split(", ").map(|name| Column { name, ..Column::default() }).collect();
        Self { target, columns, next_column: 0, complete_rows: 0 }
    }

    pub fn is_empty(&self) -> bool {
        self.complete_rows == 0
    }

    pub fn put(&mut self, values: impl Values) {
        values.put_in(self);
    }

    /// Puts one value of an `Array` column.
    pub fn put_array<T: Scalar>(&mut self, elements: impl ExactSizeIterator<Item = T>) {
        let column = self.advance(|| format!("Array({})", T::TYPE_NAME));
        column.array_elements += elements.len() as u64;
        column.array_elements.write(&mut column.prefix);
        for element in elements {
            element.write(&mut column.values);
        }
    }

    pub fn into_bytes(self) -> Vec<u8> {
        let size_of_column =
            |column: &Column| COLUMN_HEADER_BYTES + column.prefix.len() + column.values.len();
        let mut out = Vec::with_capacity(self.columns.iter().map(size_of_column).sum());
        write_varint(self.columns.len(), &mut out);
        write_varint(self.complete_rows, &mut out);
        for Column { name, type_name, prefix, values, .. } in self.columns {
            name.write(&mut out);
            type_name.as_str().write(&mut out);
            out.extend(prefix);
            out.extend(values);
        }
        out
    }

    /// Returns the column that takes the next value, and moves on. `type_name` runs only in the first row.
    fn advance(&mut self, type_name: impl FnOnce() -> String) -> &mut Column {
        let index = self.next_column;
        if self.complete_rows == 0 {
            self.columns[index].type_name = type_name();
        }
        self.next_column += 1;
        if self.next_column == self.columns.len() {
            self.next_column = 0;
            self.complete_rows += 1;
        }
        &mut self.columns[index]
    }
}

fn write_varint(mut number: usize, out: &mut Vec<u8>) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

impl Scalar for &str {
    const TYPE_NAME: &'static str = "String";

    fn write(&self, out: &mut Vec<u8>) {
        write_varint(self.len(), out);
        out.extend_from_slice(self.as_bytes());
    }
}

/// Implements [`Scalar`] for types that are written as a little-endian number.
macro_rules! fixed_width {
    ($($type:ty: $type_name:literal, $as_number:expr;)*) => {$(
        impl Scalar for $type {
            const TYPE_NAME: &str = $type_name;

            fn write(&self, out: &mut Vec<u8>) {
                out.extend_from_slice(&$as_number(*self).to_le_bytes());
            }
        }
    )*};
}

fixed_width! {
    bool: "UInt8", u8::from;
    u8: "UInt8", u8::from;
    u16: "UInt16", u16::from;
    u32: "UInt32", u32::from;
    u64: "UInt64", u64::from;
    i16: "Int16", i16::from;
    i64: "Int64", i64::from;
    f64: "Float64", f64::from;
    DateTime: "DateTime", |DateTime(second)| second;
    // ClickHouse stores the high half first, and each half as a little-endian number.
    Uuid: "UUID", |Uuid(id)| id.rotate_left(64);
}

impl<T: Scalar> Values for T {
    fn put_in(&self, block: &mut Block) {
        self.write(&mut block.advance(|| T::TYPE_NAME.to_owned()).values);
    }
}

impl Values for Option<&str> {
    fn put_in(&self, block: &mut Block) {
        let column = block.advance(|| "Nullable(String)".to_owned());
        self.is_none().write(&mut column.prefix);
        self.unwrap_or_default().write(&mut column.values);
    }
}

/// Implements [`Values`] for tuples of every length up to the number of names given.
macro_rules! tuples {
    () => {};
    ($first:ident $($rest:ident)*) => {
        impl<$first: Values, $($rest: Values),*> Values for ($first, $($rest),*) {
            #[expect(non_snake_case, reason = "each member is named after its type")]
            fn put_in(&self, block: &mut Block) {
                let ($first, $($rest),*) = self;
                $first.put_in(block);
                $($rest.put_in(block);)*
            }
        }
        tuples!($($rest)*);
    };
}

tuples!(A B C D E F G H);
