//! How a type of the model finds its document.

use perftrail_model::Convert;
use serde::de::DeserializeOwned;
use serde::{Serialize, Serializer};

/// A type of the model that the API sends or takes. `convert` leads to its document and back.
pub trait Documented: Convert<Self::Document> + Sized {
    type Document: Serialize + DeserializeOwned + Convert<Self>;

    fn to_document(&self) -> Self::Document {
        self.convert()
    }
}

/// Serialises a value as its document, which is made only then.
pub struct AsDocument<'a, T>(pub &'a T);

impl<T: Documented> Serialize for AsDocument<'_, T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.to_document().serialize(serializer)
    }
}

/// Declares a document whose fields or variants have the names of the model's. It is written like `mirror!`.
///
/// `list Document.field = Item` declares that a `Vec<Item>` is an object with one key, which leaves
/// room for more.
macro_rules! documented {
    (list $document:ident.$field:ident = $item:path) => {
        impl $crate::Documented for Vec<$item> {
            type Document = $document;
        }

        impl perftrail_model::Convert<$document> for Vec<$item> {
            fn convert(&self) -> $document {
                $document { $field: perftrail_model::Convert::convert(self) }
            }
        }

        impl perftrail_model::Convert<Vec<$item>> for $document {
            fn convert(&self) -> Vec<$item> {
                perftrail_model::Convert::convert(&self.$field)
            }
        }
    };
    ($kind:ident $document:path = $model:path { $($member:ident),+ $(,)? } $($without:tt)*) => {
        perftrail_model::mirror!($kind $document = $model { $($member),+ } $($without)*);

        impl $crate::Documented for $model {
            type Document = $document;
        }
    };
}
pub(crate) use documented;
