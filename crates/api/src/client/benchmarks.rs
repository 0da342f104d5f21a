//! The calls about runs, their history and the inbox.

use std::io::Read;

use axum::http::{Method, Response, StatusCode};
use bytes::Bytes;
use indexmap::IndexSet;
use perftrail_bench::{Comparison, Log, Metadata};
use perftrail_model::{
    Ancestry, Attachment, Change, ChangeFilter, Checked, HistoryQuery, HistorySeries, Import, NewBisection,
    ProfileTarget, Publication, Run, RunContext, RunFilter, RunPage, Saved, Side, StoredLog, TriageEdit,
};
use reqwest::blocking::multipart::{Form, Part};

use super::error::ClientError;
use super::transport::{Client, decode, encoded, parse, query};
use crate::documented::Documented;
use crate::documents::{Retract, SitePage};

impl Client {
    /// The comparison refers to each log by its path within the run, such as `baseline/old.txt`.
    pub fn save_run(
        &self,
        metadata: &Metadata,
        context: &RunContext,
        sides: &[(Side, &[Log])],
    ) -> Result<Saved<Comparison>, ClientError> {
        let mut form = run_form(metadata, context)?;
        for (side, logs) in sides {
            form = with_logs(form, *side, logs)?;
        }
        let response = self.post_form("runs", form)?;
        Ok(Saved { value: decode(response.body())?, is_new: response.status() == StatusCode::CREATED })
    }

    pub fn check(
        &self,
        metadata: &Metadata,
        context: &RunContext,
        ancestry: &Ancestry,
        logs: &[Log],
    ) -> Result<Checked, ClientError> {
        let form = run_form(metadata, context)?.text("ancestry", json(ancestry)?);
        decode(self.post_form("check", with_logs(form, Side::Experiment, logs)?)?.body())
    }

    pub fn import(&self, import: &Import) -> Result<Run, ClientError> {
        self.post(&self.route("imports", &[]), &import.to_document())
    }

    pub fn runs(&self, filter: &RunFilter) -> Result<RunPage, ClientError> {
        self.get(&self.route("runs", &[query(filter.to_document())?]))
    }

    pub fn run(&self, id: u64) -> Result<Run, ClientError> {
        self.get(&self.route(&format!("runs/{id}"), &[]))
    }

    pub fn comparison(&self, run_id: u64) -> Result<Comparison, ClientError> {
        self.get(&self.route(&format!("runs/{run_id}/comparison"), &[]))
    }

    pub fn publication(&self, run_id: u64) -> Result<Publication, ClientError> {
        self.get(&self.route(&format!("runs/{run_id}/publication"), &[]))
    }

    pub fn logs(&self, run_id: u64) -> Result<Vec<StoredLog>, ClientError> {
        self.get(&self.route(&format!("runs/{run_id}/logs"), &[]))
    }

    pub fn raw_log(&self, run_id: u64, log: &StoredLog) -> Result<Bytes, ClientError> {
        self.get_bytes(&self.route(&format!("runs/{run_id}/logs/{}", log.sha256), &[]))
    }

    pub fn retract(&self, run_id: u64, note: Option<String>) -> Result<Run, ClientError> {
        self.post(&self.route(&format!("runs/{run_id}/retract"), &[]), &Retract { note })
    }

    pub fn attach(&self, run_id: u64, target: &ProfileTarget, raw: Bytes) -> Result<Attachment, ClientError> {
        self.post_file(&self.route(&format!("runs/{run_id}/profiles"), &[query(target.to_document())?]), raw)
    }

    pub fn attachments(&self, run_id: u64) -> Result<Vec<Attachment>, ClientError> {
        self.get(&self.route(&format!("runs/{run_id}/profiles"), &[]))
    }

    pub fn raw_attachment(
        &self,
        Attachment { run_id, sha256, .. }: &Attachment,
    ) -> Result<Bytes, ClientError> {
        self.get_bytes(&self.route(&format!("runs/{run_id}/profiles/{sha256}"), &[]))
    }

    pub fn history(&self, wanted: &HistoryQuery) -> Result<Vec<HistorySeries>, ClientError> {
        self.get(&self.route("history", &[query(wanted.to_document())?]))
    }

    pub fn changes(&self, filter: &ChangeFilter) -> Result<Vec<Change>, ClientError> {
        self.get(&self.route("changes", &[query(filter.to_document())?]))
    }

    pub fn change(&self, id: u64) -> Result<Change, ClientError> {
        self.get(&self.route(&format!("changes/{id}"), &[]))
    }

    pub fn triage(&self, id: u64, triage: &TriageEdit) -> Result<Change, ClientError> {
        self.post(&self.route(&format!("changes/{id}/triage"), &[]), &triage.to_document())
    }

    pub fn save_bisection(&self, id: u64, bisection: &NewBisection) -> Result<Change, ClientError> {
        self.post(&self.route(&format!("changes/{id}/bisection"), &[]), &bisection.to_document())
    }

    /// Fetches the static site by following links from the inbox, and returns how many pages it has.
    ///
    /// `visit` gets each page once, with the number of pages that are known by then.
    pub fn crawl_site<E: From<ClientError>>(
        &self,
        mut visit: impl FnMut(&SitePage, usize) -> Result<(), E>,
    ) -> Result<usize, E> {
        let mut addresses = IndexSet::from(["inbox".to_owned()]);
        let mut fetched = 0;
        while let Some(address) = addresses.get_index(fetched) {
            let page: SitePage =
                parse(&self.get_bytes(&self.route("site", &[query([("address", address)])?]))?)?;
            addresses.extend(page.links.iter().cloned());
            visit(&page, addresses.len())?;
            fetched += 1;
        }
        Ok(fetched)
    }

    /// The form is put together in memory, so that it can be sent again if the server is busy.
    fn post_form(&self, path: &str, form: Form) -> Result<Response<Bytes>, ClientError> {
        let content_type = format!("multipart/form-data; boundary={}", form.boundary());
        let mut body = Vec::new();
        form.into_reader().read_to_end(&mut body).map_err(ClientError::unsent)?;
        self.send(Method::POST, &self.route(path, &[]), Some(&content_type), body.into())
    }
}

fn run_form(metadata: &Metadata, context: &RunContext) -> Result<Form, ClientError> {
    Ok(Form::new().percent_encode_noop().text("metadata", json(metadata)?).text("context", json(context)?))
}

fn with_logs(mut form: Form, side: Side, logs: &[Log]) -> Result<Form, ClientError> {
    for log in logs {
        let (content, _) = log.content.open().map_err(ClientError::unsent)?;
        form = form.part(side.to_string(), Part::reader(content).file_name(encoded(&log.name)));
    }
    Ok(form)
}

fn json(value: &impl Documented) -> Result<String, ClientError> {
    serde_json::to_string(&value.to_document()).map_err(ClientError::unsent)
}
