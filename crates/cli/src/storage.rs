//! Where the data is: by the flags, and by what the data folder remembers of earlier ones.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use perftrail_service::{Place, Storage, clickhouse};
use reqwest::Url;
use serde::{Deserialize, Serialize};

const SETTINGS_FILE: &str = "storage.json";

#[derive(clap::Args)]
pub struct DataArgs {
    /// Data folder [default: .perftrail at the git root, else here]
    #[arg(long, env = "PERFTRAIL_DATA", value_name = "DIR", global = true, help_heading = "Store")]
    data: Option<PathBuf>,
    /// Keep the archive in s3://BUCKET/PREFIX or gs://BUCKET/PREFIX; the data folder remembers it
    #[arg(
        long,
        env = "PERFTRAIL_ARCHIVE",
        value_name = "URL",
        hide_env_values = true,
        global = true,
        help_heading = "Store",
        hide_short_help = true
    )]
    archive: Option<String>,
    /// Index profiles in https://USER@HOST:8443/DATABASE; the data folder remembers it
    #[arg(
        long,
        env = "PERFTRAIL_CLICKHOUSE",
        value_name = "URL",
        hide_env_values = true,
        global = true,
        help_heading = "Store",
        hide_short_help = true
    )]
    clickhouse: Option<String>,
    /// Use replicated and distributed tables on this cluster; the data folder remembers it
    #[arg(long, env = "PERFTRAIL_CLICKHOUSE_CLUSTER", value_name = "NAME", value_parser = cluster_name, global = true, help_heading = "Store", hide_short_help = true)]
    clickhouse_cluster: Option<String>,
    /// ClickHouse's password, which is never remembered
    #[arg(
        long,
        env = "PERFTRAIL_CLICKHOUSE_PASSWORD",
        value_name = "PASSWORD",
        hide_env_values = true,
        allow_hyphen_values = true,
        global = true,
        help_heading = "Store",
        hide_short_help = true
    )]
    clickhouse_password: Option<String>,
    /// Trust only these PEM certificates for ClickHouse
    #[arg(
        long,
        env = "PERFTRAIL_CLICKHOUSE_CA",
        value_name = "FILE",
        global = true,
        help_heading = "Store",
        hide_short_help = true
    )]
    clickhouse_ca: Option<PathBuf>,
    /// How long a query or an insert may take
    #[arg(long, env = "PERFTRAIL_CLICKHOUSE_TIMEOUT", value_name = "DURATION", default_value = "30s", value_parser = perftrail_text::parse_duration, global = true, help_heading = "Store", hide_short_help = true)]
    clickhouse_timeout: Duration,
}

/// Its JSON is a stored format, and holds no secret.
#[derive(Default, PartialEq, Serialize, Deserialize)]
struct Remembered {
    archive: Option<String>,
    clickhouse: Option<String>,
    clickhouse_cluster: Option<String>,
}

/// The storage that the flags ask for.
pub struct Chosen {
    pub storage: Storage,
    pub cluster: Option<String>,
    settings: Remembered,
    earlier: Remembered,
}

impl DataArgs {
    /// Refuses to leave a folder's data behind unnoticed.
    pub fn choose(&self) -> Result<Chosen> {
        let chosen = self.choose_anew()?;
        if chosen.leaves_data_behind() {
            bail!(
                "{} holds data under another --archive or --clickhouse; to move it, copy the archive with `perftrail migrate archive URL` \
                 and run `perftrail rebuild` with the new flags, or give another --data",
                chosen.storage.folder.display()
            );
        }
        Ok(chosen)
    }

    pub fn choose_anew(&self) -> Result<Chosen> {
        let mut storage = Storage::embedded(&self.folder()?);
        let file = storage.folder.join(SETTINGS_FILE);
        let read = || anyhow::Ok(serde_json::from_slice(&std::fs::read(&file)?)?);
        let earlier: Remembered = if file.exists() {
            read().with_context(|| format!("cannot read {}", file.display()))?
        } else {
            Remembered::default()
        };
        let archive = self
            .archive
            .as_ref()
            .or(earlier.archive.as_ref())
            .map(|text| text.parse::<Place>())
            .transpose()
            .map_err(|problem| anyhow!("--archive: {problem}"))?;
        let cluster = self.clickhouse_cluster.clone().or(earlier.clickhouse_cluster.clone());
        storage.clickhouse = self
            .clickhouse
            .as_ref()
            .or(earlier.clickhouse.as_ref())
            .map(|url| self.clickhouse_settings(url, cluster.clone()))
            .transpose()?;
        let settings = Remembered {
            archive: archive.as_ref().map(Place::to_string),
            clickhouse: storage.clickhouse.as_ref().map(|settings| settings.url.to_string()),
            clickhouse_cluster: cluster.clone().filter(|_| storage.clickhouse.is_some()),
        };
        storage.archive = archive.unwrap_or(storage.archive);
        Ok(Chosen { storage, cluster, settings, earlier })
    }

    fn folder(&self) -> Result<PathBuf> {
        if let Some(folder) = &self.data {
            return Ok(folder.clone());
        }
        let here = std::env::current_dir().context("cannot find the current folder; give --data")?;
        Ok(here.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(&here).join(".perftrail"))
    }

    fn clickhouse_settings(&self, text: &str, cluster: Option<String>) -> Result<clickhouse::Settings> {
        let is_usable = |url: &Url| {
            let is_plain =
                url.path().trim_matches('/').chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            matches!(url.scheme(), "http" | "https")
                && is_plain
                && url.query_pairs().all(|(key, _)| key != "password" && key != "user")
        };
        // The text may hold a password, so it is not quoted.
        let mut url = Url::parse(text.trim()).ok().filter(is_usable).context(
            "--clickhouse must be like http://USER@HOST:8123/DATABASE, with --clickhouse-password",
        )?;
        let in_url = url
            .password()
            .map(|encoded| percent_encoding::percent_decode_str(encoded).decode_utf8_lossy().into_owned());
        url.set_password(None).ok();
        let read =
            |file: &PathBuf| std::fs::read(file).with_context(|| format!("cannot read {}", file.display()));
        let authorities = self.clickhouse_ca.as_ref().map(read).transpose()?;
        Ok(clickhouse::Settings {
            url,
            password: in_url.or(self.clickhouse_password.clone()),
            cluster,
            authorities,
            timeout: self.clickhouse_timeout,
        })
    }
}

impl Chosen {
    /// Whether there can be data at all.
    pub fn may_have_data(&self) -> bool {
        self.storage.is_used() || self.settings != Remembered::default()
    }

    /// ClickHouse's address may change, since its data goes along.
    pub fn leaves_data_behind(&self) -> bool {
        let bucket = |settings: &Remembered| {
            settings
                .archive
                .as_ref()
                .and_then(|url| url.split('?').next())
                .map(|url| url.trim_end_matches('/').to_owned())
        };
        self.storage.is_used()
            && (bucket(&self.settings) != bucket(&self.earlier)
                || self.settings.clickhouse.is_some() != self.earlier.clickhouse.is_some())
    }

    /// The default folder lies in the user's repository, so it tells git to ignore it.
    pub fn create_folder(&self) -> Result<()> {
        let folder = &self.storage.folder;
        if !folder.exists() {
            let create = || {
                std::fs::create_dir_all(folder)
                    .and_then(|()| std::fs::write(folder.join(".gitignore"), "*\n"))
            };
            create().with_context(|| format!("cannot create {}; check --data", folder.display()))?;
        }
        Ok(())
    }

    /// Call it once the settings have proved to work.
    pub fn remember(&self) -> Result<()> {
        let save = || {
            let mut file = tempfile::NamedTempFile::new_in(&self.storage.folder)?;
            serde_json::to_writer_pretty(&mut file, &self.settings)?;
            file.as_file().sync_all()?;
            file.persist(self.storage.folder.join(SETTINGS_FILE))?;
            anyhow::Ok(())
        };
        if self.settings == self.earlier {
            Ok(())
        } else {
            save().with_context(|| format!("cannot write to {}", self.storage.folder.display()))
        }
    }

    pub fn open(
        &self,
        runtime: &tokio::runtime::Runtime,
    ) -> Result<std::sync::Arc<perftrail_service::Service>> {
        self.create_folder()?;
        let service = perftrail_service::Service::open(self.storage.clone(), runtime.handle().clone())?;
        if self.settings.clickhouse != self.earlier.clickhouse {
            service.profiles()?;
        }
        self.remember()?;
        Ok(service.into())
    }
}

fn cluster_name(text: &str) -> Result<String, &'static str> {
    let is_plain = text.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c));
    is_plain.then(|| text.to_owned()).ok_or("use letters, digits, `_`, `-` and `.`")
}
