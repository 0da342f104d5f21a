//! What a page knows about its request, and how it links to other pages.

use std::fmt::Display;

use perftrail_model::{Project, Scope};
use perftrail_service::Service;

use super::sections::Section;
use super::site_links::SiteLinks;
use super::view::{BadFields, View};
use crate::access::Caller;
use crate::app::{App, Settings};
use crate::links::Params;
use crate::problem::Problem;

/// Everything that a page is rendered from: who asks for which page, and the service that has the data.
pub struct PageContext<'a> {
    pub service: &'a Service,
    pub settings: &'a Settings,
    pub project: Project,
    /// The page's name, which is the last segment of its path.
    pub page: &'a str,
    pub params: Params,
    pub view: View,
    pub bad_fields: BadFields,
    pub caller: Caller,
    /// The address at which the visitor reaches the server, if that is known.
    pub base_url: Option<String>,
    /// This is set while the page is rendered for a static site.
    pub site: Option<&'a SiteLinks>,
}

impl<'a> PageContext<'a> {
    pub fn new(
        app: &'a App,
        project: &str,
        page: &'a str,
        query: &str,
        caller: Caller,
        base_url: Option<String>,
    ) -> Result<Self, Problem> {
        let params = Params::parse(query.as_bytes())?;
        let bad_fields = BadFields::default();
        Ok(Self {
            service: &app.service,
            settings: &app.settings,
            project: app.service.projects.get(project)?,
            page,
            view: View::read(page, &params, &bad_fields),
            params,
            bad_fields,
            caller,
            base_url,
            site: None,
        })
    }

    /// A static site has no server behind it, and so no forms and no API.
    pub fn is_static_site(&self) -> bool {
        self.site.is_some()
    }

    /// Whether this server, or this static site, has a page of that name.
    pub fn offers(&self, page: &str) -> bool {
        if self.is_static_site() {
            return SiteLinks::has_page(page);
        }
        !self.service.is_profiles_only || Section::of(page).is_some_and(|section| !section.needs_benchmarks)
    }

    /// The relative address of a page, or `None` if it does not exist here. Within a section it carries the
    /// view, where `params` do not say otherwise.
    ///
    /// `a href=[link]` leaves the attribute out for `None`, so the link's text still shows. On a static
    /// site, asking for a link is also what gets its target written.
    pub fn link(&self, page: &str, params: Params) -> Option<String> {
        // Each combination of filters would be another file of a static site.
        let carries_view =
            !self.is_static_site() && Section::of(self.page).is_some_and(|own| own.pages.contains(&page));
        self.exact_link(page, if carries_view { params.or(&self.view.params) } else { params })
    }

    /// As [`Self::link`], but with no parameters beyond `params`. It is for links that clear a filter.
    pub fn exact_link(&self, page: &str, params: Params) -> Option<String> {
        match self.site {
            Some(site) => site.link(page, &params),
            None if self.offers(page) => Some(params.to_url(page)),
            None => None,
        }
    }

    /// A link to this page with one parameter changed, which starts again at the first rows.
    pub fn link_with(&self, key: &str, value: impl Display) -> Option<String> {
        self.exact_link(self.page, self.params.without(&["page", "cursor", "after"]).with(key, value))
    }

    /// The relative address of one of this project's API routes.
    pub fn api_link(&self, path: &str, params: &Params) -> String {
        params.to_url(&format!("../../api/v1/projects/{}/{path}", self.project.id))
    }

    /// Whether to show the controls that need `scope`. The access guard is what enforces it.
    pub fn allows(&self, scope: Scope) -> bool {
        !self.is_static_site() && self.caller.check(scope, Some(&self.project.name)).is_ok()
    }
}
