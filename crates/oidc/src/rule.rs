//! Which accounts may do what.

use std::str::FromStr;

use perftrail_model::{Project, Scope};

use crate::account::Account;

/// Like `group:perf=shop:write`, or `domain:example.com=*:read` for all projects.
#[derive(Debug, Clone)]
pub struct Rule {
    members: Members,
    /// A name or an id. None stands for all.
    pub project: Option<String>,
    pub scope: Scope,
}

#[derive(Debug, Clone)]
enum Members {
    Group(String),
    Domain(String),
}

impl Rule {
    pub fn admits(&self, account: &Account) -> bool {
        match &self.members {
            Members::Group(group) => account.groups.contains(group),
            Members::Domain(domain) => account.domain.as_ref() == Some(domain),
        }
    }

    pub fn covers(&self, project: &Project) -> bool {
        self.project.as_ref().is_none_or(|named| *named == project.name || named.parse() == Ok(project.id))
    }
}

impl FromStr for Rule {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const EXPECTED: &str = "write group:NAME=PROJECT:SCOPE or domain:NAME=PROJECT:SCOPE, \
                                with * for all projects, and the scope read, write or admin";
        // A group from LDAP has `=` in its name.
        let (members, grant) = text.rsplit_once('=').ok_or(EXPECTED)?;
        let members = match members.split_once(':').map(|(kind, name)| (kind.trim(), name.trim())) {
            Some(("group", name)) if !name.is_empty() => Members::Group(name.to_owned()),
            Some(("domain", name)) if !name.is_empty() => {
                Members::Domain(name.trim_start_matches('@').to_lowercase())
            }
            _ => return Err(EXPECTED),
        };
        let (project, scope) = grant.split_once(':').ok_or(EXPECTED)?;
        let scope = scope.trim().parse().ok().filter(|scope| *scope != Scope::Ingest).ok_or(EXPECTED)?;
        match project.trim() {
            "" => Err(EXPECTED),
            "*" => Ok(Self { members, project: None, scope }),
            name => Ok(Self { members, project: Some(name.to_owned()), scope }),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_verified_address_or_an_exact_group_is_admitted() {
        let admits = |rule: &str, claims: serde_json::Value, groups_claim| {
            rule.parse::<Rule>()
                .unwrap()
                .admits(&Account::from_claims(claims.as_object().unwrap(), groups_claim))
        };
        let address = |email, is_verified| json!({"email": email, "email_verified": is_verified});
        for (email, is_verified, expected) in [
            ("a@Example.com", true, true),
            ("a@example.com", false, false),
            ("a@notexample.com", true, false),
            ("a@example.com@other.test", true, false),
        ] {
            assert_eq!(
                admits("domain:example.com=*:read", address(email, is_verified), "groups"),
                expected,
                "{email}"
            );
        }
        assert!(admits("group:cn=perf,dc=corp=shop:write", json!({"groups": ["cn=perf,dc=corp"]}), "groups"));
        assert!(admits("group:perf=1:admin", json!({"realm": {"roles": ["perf"]}}), "realm.roles"));
        assert!(admits("group:perf=1:admin", json!({"https://a.test/g": "perf"}), "https://a.test/g"));
        assert!(!admits("group:perf=1:admin", json!({"groups": ["perf-guests"]}), "groups"));
        for bad in
            ["perf=shop:read", "group:=shop:read", "group:perf=shop", "group:perf=:read", "group:a=b:ingest"]
        {
            assert!(bad.parse::<Rule>().is_err(), "{bad}");
        }
    }
}
