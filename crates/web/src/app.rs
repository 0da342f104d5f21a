//! What every handler has access to.

use std::sync::Arc;

use axum::Json;
use perftrail_api::Documented;
use perftrail_model::{Project, Targets};
use perftrail_service::memory::Budget;
use perftrail_service::{Service, ServiceError};

use crate::blocking;
use crate::health::Health;
use crate::metrics::Metrics;
use crate::problem::Problem;
use crate::sessions::{Sessions, SignIn};

pub const DEFAULT_RETENTION_DAYS: u16 = 90;
/// Where `perftrail serve` listens by default. DSNs and instructions use it when no better address is known.
pub const DEFAULT_URL: &str = "http://127.0.0.1:7878";
/// What the requests under way may hold in memory together, unless a flag says otherwise.
pub const DEFAULT_REQUEST_MEMORY_MIB: u32 = 256;

/// One project gets a little less than half of it, which holds two of the largest runs.
const SPOOL_BYTES: usize = 10 << 30;

/// How a server's routes behave, as its flags say.
#[derive(Clone)]
pub struct Settings {
    /// The caller is the command line in this process, which has the data folder anyway.
    pub in_process: bool,
    /// The name that such a command signs with.
    pub local_user: Option<String>,
    /// Where users reach the server, for DSNs and links. None takes the request's `Host`.
    pub public_url: Option<String>,
    /// Anyone may read without a token.
    pub public_read: bool,
    /// For projects that have none of their own.
    pub retention_days: u16,
    /// For profiles from SDKs and clients, which cannot pass `--in-app`.
    pub in_app: Vec<String>,
    /// What the server scrapes.
    pub targets: Targets,
    /// Is shown above every page.
    pub notice: Option<&'static str>,
    /// None if people sign in only with tokens.
    pub sign_in: Option<Arc<SignIn>>,
    /// How the work beside the routes is going.
    pub health: Health,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            in_process: false,
            public_url: None,
            public_read: false,
            retention_days: DEFAULT_RETENTION_DAYS,
            in_app: Vec::new(),
            targets: Targets::default(),
            notice: None,
            local_user: None,
            sign_in: None,
            health: Health::default(),
        }
    }
}

/// The router's state. axum clones it for each request, so all of it is shared.
#[derive(Clone)]
pub struct App {
    pub service: Arc<Service>,
    pub settings: Arc<Settings>,
    /// The disk that large bodies may take while they arrive and wait.
    pub spool: Budget,
    pub sessions: Arc<Sessions>,
    pub metrics: Arc<Metrics>,
}

impl App {
    pub fn new(service: Arc<Service>, settings: Settings) -> Self {
        let spool = Budget::default();
        spool.set_capacity(SPOOL_BYTES);
        Self {
            service,
            settings: Arc::new(settings),
            spool,
            sessions: Arc::default(),
            metrics: Arc::default(),
        }
    }

    /// Runs a use case off the async threads, since the service blocks.
    pub async fn call<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Service) -> Result<T, ServiceError> + Send + 'static,
    ) -> Result<T, Problem> {
        let service = self.service.clone();
        Ok(blocking::run(move || work(&service)).await??)
    }

    /// As [`Self::call`], within a project that must exist.
    pub async fn call_in<T: Send + 'static>(
        &self,
        project: String,
        work: impl FnOnce(&Service, &Project) -> Result<T, ServiceError> + Send + 'static,
    ) -> Result<T, Problem> {
        self.call(move |service| work(service, &service.projects.get(&project)?)).await
    }

    /// As [`Self::call_in`], and answers with the result's document.
    pub async fn answer<T: Documented<Document: Send + 'static>>(
        &self,
        project: String,
        work: impl FnOnce(&Service, &Project) -> Result<T, ServiceError> + Send + 'static,
    ) -> Result<Json<T::Document>, Problem> {
        self.call_in(project, |service, project| Ok(Json(work(service, project)?.to_document()))).await
    }
}
