//! How a type of the model finds its stored form.

use perftrail_model::Convert;
use serde::de::DeserializeOwned;
use serde::{Serialize, Serializer};

/// A type of the model that has a stored form.
pub trait Stored: Convert<Self::Form> + Sized {
    type Form: Serialize + DeserializeOwned + Convert<Self>;
}

impl<T: Stored> Stored for Option<T> {
    type Form = Option<T::Form>;
}

impl<T: Stored> Stored for Vec<T> {
    type Form = Vec<T::Form>;
}

impl<T: Stored> Stored for Box<T> {
    type Form = Box<T::Form>;
}

/// Declares the stored form of a type whose fields have the same names. It is written like `mirror!`.
macro_rules! stored {
    ($kind:ident $form:path = $model:path { $($member:ident),+ $(,)? } $($without:tt)*) => {
        perftrail_model::mirror!($kind $form = $model { $($member),+ } $($without)*);

        impl $crate::forms::Stored for $model {
            type Form = $form;
        }
    };
}
pub(super) use stored;

pub fn encode<T: Stored>(value: &T) -> serde_json::Result<String> {
    serde_json::to_string(&value.convert())
}

/// It is quicker than [`decode_bytes`], which checks the encoding of every string by itself.
pub fn decode<T: Stored>(json: &str) -> serde_json::Result<T> {
    Ok(serde_json::from_str::<T::Form>(json)?.convert())
}

pub fn decode_bytes<T: Stored>(json: &[u8]) -> serde_json::Result<T> {
    Ok(serde_json::from_slice::<T::Form>(json)?.convert())
}

/// For `#[serde(with = "as_stored")]`, on a field that holds a type of the model.
pub mod as_stored {
    use perftrail_model::Convert;
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub fn serialize<T: super::Stored, S: Serializer>(value: &T, serializer: S) -> Result<S::Ok, S::Error> {
        value.convert().serialize(serializer)
    }

    pub fn deserialize<'de, T: super::Stored, D: Deserializer<'de>>(deserializer: D) -> Result<T, D::Error> {
        Ok(T::Form::deserialize(deserializer)?.convert())
    }
}

/// Format 1 writes the keys of a step in production in alphabetical order.
pub fn with_sorted_keys<T: Stored, S: Serializer>(value: &T, serializer: S) -> Result<S::Ok, S::Error> {
    serde_json::to_value(value.convert()).map_err(serde::ser::Error::custom)?.serialize(serializer)
}
