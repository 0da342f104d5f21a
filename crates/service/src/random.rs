//! Names and secrets that no one can guess.

use crate::error::ServiceError;

pub fn random_hex<const BYTES: usize>() -> Result<String, ServiceError> {
    let mut bytes = [0; BYTES];
    getrandom::fill(&mut bytes)
        .map_err(|error| ServiceError::Unavailable(format!("the system gives no random numbers: {error}")))?;
    Ok(hex::encode(bytes))
}
