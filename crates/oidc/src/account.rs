//! Who has signed in, by the claims of the provider.

use perftrail_text::excerpt;
use serde_json::{Map, Value};

const MAX_NAME_CHARS: usize = 100;

/// A person as the provider vouches for them.
#[derive(Debug, Clone, Default)]
pub struct Account {
    /// What their decisions are signed with.
    pub name: String,
    /// That of their address, in lower case. None unless the provider has verified the address.
    pub domain: Option<String>,
    pub groups: Vec<String>,
}

impl Account {
    /// `groups_claim` is the name of a claim, or a path to one like `realm_access.roles`.
    pub(crate) fn from_claims(claims: &Map<String, Value>, groups_claim: &str) -> Self {
        let text = |key: &str| claims.get(key).and_then(Value::as_str);
        // Some providers write the flag as a text.
        let is_verified = claims.get("email_verified").is_some_and(|flag| *flag == true || flag == "true");
        let email = text("email").filter(|_| is_verified);
        // Anyone may be able to choose another's address or name, so only a verified one stands alone.
        let subject = text("sub").unwrap_or_default();
        let name = match (email, text("preferred_username").or(text("email"))) {
            (Some(email), _) => excerpt(email, MAX_NAME_CHARS),
            (None, Some(name)) => format!("{} ({subject:.MAX_NAME_CHARS$})", excerpt(name, MAX_NAME_CHARS)),
            (None, None) => excerpt(subject, MAX_NAME_CHARS),
        };
        let nested = || {
            let (first, rest) = groups_claim.split_once('.')?;
            rest.split('.').try_fold(claims.get(first)?, |value, key| value.get(key))
        };
        let groups = match claims.get(groups_claim).or_else(nested) {
            Some(Value::Array(list)) => list.iter().filter_map(Value::as_str).map(str::to_owned).collect(),
            Some(Value::String(group)) => vec![group.clone()],
            _ => Vec::new(),
        };
        Self { name, domain: email.and_then(|email| Some(email.rsplit_once('@')?.1.to_lowercase())), groups }
    }
}
