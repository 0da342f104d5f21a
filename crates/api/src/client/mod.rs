//! The client. `transport` gets a request to the routes, and the other files have a method for each route.

mod admin;
mod benchmarks;
mod error;
mod profiles;
mod transport;

pub use self::error::ClientError;
pub use self::transport::Client;
