//! The service on a real folder, with the clock under control.

mod damage;
mod inbox;
mod profiles;
mod store;
