//! Calls the HTTP API, here the router in this process.

use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use axum::Router;
use axum::http::{Method, Request, Response, header};
use bytes::Bytes;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use perftrail_service::Service;
use perftrail_web::Problem;
use reqwest::blocking::multipart::Form;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::TempDir;
use tokio::runtime::Runtime;
use tower::ServiceExt;

use crate::args::StoreArgs;

pub struct Client {
    /// Where the data is, for messages.
    pub location: String,
    project: String,
    router: Router,
    runtime: Runtime,
    _stand_in: Option<TempDir>,
}

impl Client {
    /// Reading a store that does not exist finds nothing and leaves nothing behind.
    pub fn for_reading(args: &StoreArgs) -> Result<Self> {
        let exists = Service::exists(&args.data.folder()?);
        Self::open(
            args,
            if exists { None } else { Some(TempDir::new().context("cannot create a temporary folder")?) },
        )
    }

    pub fn for_writing(args: &StoreArgs) -> Result<Self> {
        create_data_folder(&args.data.folder()?)?;
        Self::open(args, None)
    }

    fn open(args: &StoreArgs, stand_in: Option<TempDir>) -> Result<Self> {
        let folder = args.data.folder()?;
        let runtime = Runtime::new()?;
        let service =
            Service::open(stand_in.as_ref().map_or(&folder, TempDir::path), runtime.handle().clone())?;
        let router = perftrail_web::router(Arc::new(service));
        Ok(Self {
            location: folder.display().to_string(),
            project: encoded(&args.project),
            router,
            runtime,
            _stand_in: stand_in,
        })
    }

    /// `path` is relative to the project.
    pub fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        json(&self.get_bytes(path)?)
    }

    pub fn query<T: DeserializeOwned>(&self, path: &str, query: &impl Serialize) -> Result<T> {
        self.get(&format!("{path}?{}", serde_urlencoded::to_string(query)?))
    }

    pub fn get_bytes(&self, path: &str) -> Result<Bytes> {
        Ok(self.send(Method::GET, path, None)?.into_body())
    }

    pub fn post<T: DeserializeOwned>(&self, path: &str, body: &impl Serialize) -> Result<T> {
        json(self.send(Method::POST, path, Some(("application/json", serde_json::to_vec(body)?)))?.body())
    }

    /// Also tells whether the server created something.
    pub fn post_form<T: DeserializeOwned>(&self, path: &str, form: Form) -> Result<(T, bool)> {
        let content_type = format!("multipart/form-data; boundary={}", form.boundary());
        let mut body = Vec::new();
        form.into_reader().read_to_end(&mut body)?;
        let response = self.send(Method::POST, path, Some((&content_type, body)))?;
        Ok((json(response.body())?, response.status() == 201))
    }

    fn send(&self, method: Method, path: &str, body: Option<(&str, Vec<u8>)>) -> Result<Response<Bytes>> {
        let request =
            Request::builder().method(method).uri(format!("/api/v1/projects/{}/{path}", self.project));
        let request = match body {
            Some((content_type, bytes)) => {
                request.header(header::CONTENT_TYPE, content_type).body(bytes.into())?
            }
            None => request.body(axum::body::Body::empty())?,
        };
        let response = self.runtime.block_on(async {
            let (head, body) = self.router.clone().oneshot(request).await?.into_parts();
            anyhow::Ok(Response::from_parts(head, axum::body::to_bytes(body, usize::MAX).await?))
        })?;
        if !response.status().is_success() {
            bail!(json::<Problem>(response.body())?.detail);
        }
        Ok(response)
    }
}

/// Makes text safe as one segment of a path, or as a file name in a form.
pub fn encoded(text: &str) -> String {
    utf8_percent_encode(text, NON_ALPHANUMERIC).to_string()
}

fn json<T: DeserializeOwned>(body: &[u8]) -> Result<T> {
    serde_json::from_slice(body).context("the answer is not what perftrail's API sends")
}

/// The default folder lies in the user's repository, so it tells git to ignore it.
fn create_data_folder(folder: &Path) -> Result<()> {
    if !folder.exists() {
        let create = || {
            std::fs::create_dir_all(folder).and_then(|()| std::fs::write(folder.join(".gitignore"), "*\n"))
        };
        create().with_context(|| format!("cannot create {}; check --data", folder.display()))?;
    }
    Ok(())
}
