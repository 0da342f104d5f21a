//! Conversion between the model and its copies at the edges: stored forms and API documents.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;

/// Makes the same value in another representation.
///
/// It is like `Into`, but it also reaches through `Option`, `Vec` and `Box`, and it leaves the original usable.
pub trait Convert<Target> {
    fn convert(&self) -> Target;
}

/// Implements [`Convert`] both ways between two types whose fields, or variants, have the same names:
///
/// ```text
/// mirror!(struct Project = model::Project { id, name, retention_days });
/// mirror!(enum Side = model::Side { Baseline, Experiment });
/// ```
///
/// A field that is added to only one of the two does not compile. Where the shapes are meant to differ,
/// write the two implementations by hand. Fields that stay within the model are listed after `without`, and
/// come back from the edge with their defaults.
#[macro_export]
macro_rules! mirror {
    (struct $edge:path = $model:path { $($field:ident),+ $(,)? } without { $($own:ident),+ }) => {
        $crate::mirror!(@struct $model => $edge { $($field),+ });

        impl $crate::Convert<$model> for $edge {
            fn convert(&self) -> $model {
                $model { $($field: $crate::Convert::convert(&self.$field),)+ $($own: Default::default()),+ }
            }
        }
    };
    (struct $edge:path = $model:path { $($field:ident),+ $(,)? }) => {
        $crate::mirror!(@struct $edge => $model { $($field),+ });
        $crate::mirror!(@struct $model => $edge { $($field),+ });
    };
    (enum $edge:path = $model:path { $($variant:ident),+ $(,)? }) => {
        $crate::mirror!(@enum $edge => $model { $($variant),+ });
        $crate::mirror!(@enum $model => $edge { $($variant),+ });
    };
    (@struct $source:path => $target:path { $($field:ident),+ }) => {
        impl $crate::Convert<$target> for $source {
            fn convert(&self) -> $target {
                $target { $($field: $crate::Convert::convert(&self.$field)),+ }
            }
        }
    };
    (@enum $source:path => $target:path { $($variant:ident),+ }) => {
        impl $crate::Convert<$target> for $source {
            fn convert(&self) -> $target {
                match self {
                    $(Self::$variant => <$target>::$variant),+
                }
            }
        }
    };
}

impl<Source: Convert<Target>, Target> Convert<Option<Target>> for Option<Source> {
    fn convert(&self) -> Option<Target> {
        self.as_ref().map(Source::convert)
    }
}

impl<Source: Convert<Target>, Target> Convert<Vec<Target>> for Vec<Source> {
    fn convert(&self) -> Vec<Target> {
        self.iter().map(Source::convert).collect()
    }
}

impl<Source: Convert<Target>, Target> Convert<Box<Target>> for Box<Source> {
    fn convert(&self) -> Box<Target> {
        Box::new(Source::convert(self))
    }
}

impl<Source: Convert<Target>, Target> Convert<BTreeMap<String, Target>> for BTreeMap<String, Source> {
    fn convert(&self) -> BTreeMap<String, Target> {
        self.iter().map(|(key, value)| (key.clone(), value.convert())).collect()
    }
}

macro_rules! same_at_every_edge {
    ($($plain:ty),+) => {$(
        impl Convert<Self> for $plain {
            fn convert(&self) -> Self {
                self.clone()
            }
        }
    )+};
}

same_at_every_edge!(bool, u16, u32, u64, usize, i64, f32, f64, [u64; 2], String, Arc<str>, Timestamp);
same_at_every_edge!(BTreeSet<String>);
