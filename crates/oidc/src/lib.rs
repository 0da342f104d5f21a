//! Signing in with a company's own accounts, through OpenID Connect.
//!
//! A [`Provider`] sends a browser to sign in, and turns the code that it brings back into an [`Account`]. Each
//! [`Rule`] gives the accounts of a group or a domain a scope in a project. The `openidconnect` crate does the
//! protocol, and checks the signatures.
//!
//! Nothing here knows of routes, cookies or sessions. Internal to perftrail: no stable Rust API.

mod account;
mod provider;
mod rule;

pub use self::account::Account;
pub use self::provider::{Attempt, Provider, ProviderSettings, SignInError};
pub use self::rule::Rule;
