//! Rows for one insert, in ClickHouse's Native format, which it reads many times faster than rows.

pub struct Block {
    /// The table, and its columns in the order in which each row's values are put.
    pub target: &'static str,
    columns: Vec<Column>,
    next: usize,
    rows: usize,
}

#[derive(Default)]
struct Column {
    name: &'static str,
    /// Known from the first value on.
    kind: String,
    /// Of an array the ends, and of a nullable column whether each is null.
    head: Vec<u8>,
    data: Vec<u8>,
    elements: u64,
}

/// A value of the ClickHouse type `KIND`. The server converts a String to LowCardinality.
pub trait Scalar {
    const KIND: &str;
    fn write(&self, out: &mut Vec<u8>);
}

/// One or more values of a row; a tuple is its members in turn.
pub trait Values {
    fn put_in(&self, block: &mut Block);
}

/// Seconds since 1970.
#[derive(Clone, Copy)]
pub struct DateTime(pub u32);

#[derive(Clone, Copy)]
pub struct Uuid(pub u128);

impl Block {
    pub fn new(target: &'static str) -> Self {
        let names = target.trim_end_matches(')').split_once('(').map_or("", |(_, names)| names);
        Self {
            target,
            columns: names.split(", ").map(|name| Column { name, ..Column::default() }).collect(),
            next: 0,
            rows: 0,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.rows == 0
    }

    pub fn put(&mut self, values: impl Values) -> &mut Self {
        values.put_in(self);
        self
    }

    pub fn put_array<T: Scalar>(&mut self, values: impl ExactSizeIterator<Item = T>) -> &mut Self {
        let column = self.next_column(|| format!("Array({})", T::KIND));
        column.elements += values.len() as u64;
        column.elements.write(&mut column.head);
        values.for_each(|value| value.write(&mut column.data));
        self
    }

    pub fn into_bytes(self) -> Vec<u8> {
        let mut out = Vec::with_capacity(
            self.columns.iter().map(|column| 64 + column.head.len() + column.data.len()).sum(),
        );
        write_length(self.columns.len(), &mut out);
        write_length(self.rows, &mut out);
        for Column { name, kind, head, data, .. } in self.columns {
            name.write(&mut out);
            kind.as_str().write(&mut out);
            out.extend(head);
            out.extend(data);
        }
        out
    }

    fn next_column(&mut self, kind: impl FnOnce() -> String) -> &mut Column {
        let (index, is_last) = (self.next, self.next + 1 == self.columns.len());
        if self.rows == 0 {
            self.columns[index].kind = kind();
        }
        (self.next, self.rows) = if is_last { (0, self.rows + 1) } else { (index + 1, self.rows) };
        &mut self.columns[index]
    }
}

fn write_length(mut length: usize, out: &mut Vec<u8>) {
    while length >= 0x80 {
        out.push(length as u8 | 0x80);
        length >>= 7;
    }
    out.push(length as u8);
}

impl Scalar for &str {
    const KIND: &'static str = "String";

    fn write(&self, out: &mut Vec<u8>) {
        write_length(self.len(), out);
        out.extend_from_slice(self.as_bytes());
    }
}

macro_rules! fixed_width {
    ($($type:ty: $kind:literal, $as_number:expr;)*) => {$(
        impl Scalar for $type {
            const KIND: &str = $kind;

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
    Uuid: "UUID", |Uuid(id)| id.rotate_left(64);
}

impl<T: Scalar> Values for T {
    fn put_in(&self, block: &mut Block) {
        self.write(&mut block.next_column(|| T::KIND.to_owned()).data);
    }
}

impl Values for Option<&str> {
    fn put_in(&self, block: &mut Block) {
        let column = block.next_column(|| "Nullable(String)".to_owned());
        self.is_none().write(&mut column.head);
        self.unwrap_or_default().write(&mut column.data);
    }
}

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
