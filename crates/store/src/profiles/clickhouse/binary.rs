//! Rows for one insert, in ClickHouse's RowBinary.

pub struct Block {
    /// The table, and its columns in the order in which they are put.
    pub target: &'static str,
    pub bytes: Vec<u8>,
}

/// A value that is written as the ClickHouse type of the same shape; a tuple is its members in turn.
pub trait Binary {
    fn write(&self, out: &mut Vec<u8>);
}

impl Block {
    pub fn new(target: &'static str) -> Self {
        Self { target, bytes: Vec::new() }
    }

    pub fn put(&mut self, values: impl Binary) -> &mut Self {
        values.write(&mut self.bytes);
        self
    }

    pub fn put_array<T: Binary>(&mut self, values: impl ExactSizeIterator<Item = T>) -> &mut Self {
        write_length(values.len(), &mut self.bytes);
        values.for_each(|value| value.write(&mut self.bytes));
        self
    }
}

fn write_length(mut length: usize, out: &mut Vec<u8>) {
    while length >= 0x80 {
        out.push(length as u8 | 0x80);
        length >>= 7;
    }
    out.push(length as u8);
}

impl Binary for &str {
    fn write(&self, out: &mut Vec<u8>) {
        write_length(self.len(), out);
        out.extend_from_slice(self.as_bytes());
    }
}

impl Binary for bool {
    fn write(&self, out: &mut Vec<u8>) {
        out.push(u8::from(*self));
    }
}

impl<T: Binary> Binary for Option<T> {
    fn write(&self, out: &mut Vec<u8>) {
        self.is_none().write(out);
        self.iter().for_each(|value| value.write(out));
    }
}

macro_rules! numbers {
    ($($number:ty),*) => {$(
        impl Binary for $number {
            fn write(&self, out: &mut Vec<u8>) {
                out.extend_from_slice(&self.to_le_bytes());
            }
        }
    )*};
}

numbers!(u8, u16, u32, u64, i16, i64, f64);

macro_rules! tuples {
    () => {};
    ($first:ident $($rest:ident)*) => {
        impl<$first: Binary, $($rest: Binary),*> Binary for ($first, $($rest),*) {
            #[expect(non_snake_case, reason = "each member is named after its type")]
            fn write(&self, out: &mut Vec<u8>) {
                let ($first, $($rest),*) = self;
                $first.write(out);
                $($rest.write(out);)*
            }
        }
        tuples!($($rest)*);
    };
}

tuples!(A B C D E F G H);
