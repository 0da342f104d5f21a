//! Who asks for which page, and the links that lead on from it.

use std::fmt::Display;

use perftrail_service::{Project, Scope, Service};

use super::Params;
use super::site::Site;
use crate::Settings;
use crate::access::Caller;

pub struct Visit<'a> {
    pub service: &'a Service,
    pub settings: &'a Settings,
    pub project: Project,
    pub page: &'a str,
    pub params: Params,
    pub caller: Caller,
    /// Where the visitor reaches the server.
    pub base: Option<String>,
    /// Set while the page is rendered for a static site, which has no forms and no API.
    pub site: Option<&'a Site>,
}

impl Visit<'_> {
    /// None where that page is not on offer.
    pub fn link(&self, page: &str, params: Params) -> Option<String> {
        match self.site {
            Some(site) => site.link(page, &params),
            None => self.offers(page).then(|| params.on(page)),
        }
    }

    pub fn offers(&self, page: &str) -> bool {
        if self.site.is_some() {
            return Site::has(page);
        }
        !self.service.is_profiles_only()
            || ["functions", "function", "profile", "releases", "setup"].contains(&page)
    }

    /// This page with one setting changed, from its first rows on.
    pub fn changing(&self, key: &str, value: impl Display) -> Option<String> {
        self.link(self.page, self.params.without(&["page", "cursor"]).with(key, value))
    }

    pub fn api_link(&self, path: &str, params: &Params) -> String {
        params.on(&format!("../../api/v1/projects/{}/{path}", self.project.id))
    }

    pub fn may(&self, scope: Scope) -> bool {
        self.site.is_none() && self.caller.check(scope, Some(&self.project.name)).is_ok()
    }
}
