//! The calls about production's profiles, and about causes.
//!
//! A `function` is a fingerprint, a name, or `PACKAGE:NAME`.

use bytes::Bytes;
use perftrail_model::{
    ExamplePage, ExampleQuery, ExplainQuery, Explanation, ExportFormat, FilterValues, FunctionList,
    FunctionQuery, FunctionSeries, KnownLabels, MergedTree, OpenedProfile, ProfileFilter, ProfileWindow,
    Receipt, Target,
};

use super::error::ClientError;
use super::transport::{Client, encoded, query};
use crate::documented::Documented;
use crate::documents::AddOptions;

impl Client {
    pub fn add_profile(&self, options: &AddOptions, raw: Bytes) -> Result<Receipt, ClientError> {
        self.post_file(&self.route("profiles", &[query(options)?]), raw)
    }

    pub fn filter_values(&self) -> Result<FilterValues, ClientError> {
        self.get(&self.route("filters", &[]))
    }

    pub fn labels(&self, filter: &ProfileFilter) -> Result<KnownLabels, ClientError> {
        self.get(&self.route("labels", &[query(filter.to_document())?]))
    }

    pub fn targets(&self) -> Result<Vec<Target>, ClientError> {
        self.get(&self.route("targets", &[]))
    }

    pub fn functions(
        &self,
        filter: &ProfileFilter,
        page: &FunctionQuery,
    ) -> Result<FunctionList, ClientError> {
        self.get(&self.route("functions", &[query(filter.to_document())?, query(page.to_document())?]))
    }

    pub fn function_series(
        &self,
        function: &str,
        filter: &ProfileFilter,
        step_seconds: Option<u64>,
    ) -> Result<FunctionSeries, ClientError> {
        let queries = [
            query([("function", function)])?,
            query([("step_seconds", step_seconds)])?,
            query(filter.to_document())?,
        ];
        self.get(&self.route("functions/series", &queries))
    }

    pub fn examples(
        &self,
        function: &str,
        filter: &ProfileFilter,
        page: &ExampleQuery,
    ) -> Result<ExamplePage, ClientError> {
        let queries =
            [query([("function", function)])?, query(filter.to_document())?, query(page.to_document())?];
        self.get(&self.route("examples", &queries))
    }

    pub fn open_example(&self, id: &str, window: &ProfileWindow) -> Result<OpenedProfile, ClientError> {
        self.get(&self.route(&format!("profiles/{}/tree", encoded(id)), &[query(window.to_document())?]))
    }

    pub fn merged_tree(&self, filter: &ProfileFilter, limit: Option<u32>) -> Result<MergedTree, ClientError> {
        self.get(&self.route("tree", &[query(filter.to_document())?, query([("limit", limit)])?]))
    }

    pub fn export(
        &self,
        id: &str,
        format: ExportFormat,
        window: &ProfileWindow,
    ) -> Result<Bytes, ClientError> {
        let queries = [query([("format", format.to_document())])?, query(window.to_document())?];
        self.get_bytes(&self.route(&format!("profiles/{}/export", encoded(id)), &queries))
    }

    pub fn explain(
        &self,
        subject: &ExplainQuery,
        filter: &ProfileFilter,
        patch: Option<String>,
    ) -> Result<Explanation, ClientError> {
        let route = self.route("explanation", &[query(subject.to_document())?, query(filter.to_document())?]);
        match patch {
            Some(patch) => self.post_file(&route, patch.into()),
            None => self.get(&route),
        }
    }
}
