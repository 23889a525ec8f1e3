//! Hadoop's configuration and logins, which HDFS and YARN share.

use std::collections::HashMap;
use std::env;
use std::path::PathBuf;
use std::sync::OnceLock;

use anyhow::Result;
use hadoop_native::config::Configuration;
use hadoop_native::security::user::User;
use millrun::Settings;
use millrun::model::{conf_file, expansion};

pub const LOGIN_HELP: &str = "on a cluster with Kerberos, get a ticket with `kinit`, and set \
    HADOOP_CONF_DIR to the cluster's configuration";

/// The libraries would read the files again, without their includes and variables.
pub const NO_FILES: &str = "/dev/null";

static ADOPTED: OnceLock<Settings> = OnceLock::new();

/// Makes this process use another machine's configuration. Comes before any use of HDFS.
pub fn adopt(site: Settings) {
    ADOPTED.get_or_init(|| site);
}

/// Reads `PART-site.xml` for each part. Touches no file unless a variable names the configuration.
pub fn load(parts: &[&str]) -> Result<Settings> {
    if let Some(site) = ADOPTED.get() {
        return Ok(site.clone());
    }
    let named = |name| env::var_os(name).filter(|it| !it.is_empty()).map(PathBuf::from);
    let dir = named("HADOOP_CONF_DIR").or_else(|| Some(named("HADOOP_HOME")?.join("etc/hadoop")));
    let files =
        dir.iter().flat_map(|dir| parts.iter().map(|it| dir.join(format!("{it}-site.xml"))));
    Ok(expansion::expand(&conf_file::read_all(files.filter(|file| file.exists()))?))
}

pub fn trimmed(settings: &Settings) -> HashMap<String, String> {
    settings.iter().map(|(name, value)| (name.into(), value.trim().into())).collect()
}

pub fn for_library(settings: &Settings) -> Result<Configuration> {
    Ok(Configuration::new(Some(NO_FILES.into()), Some(trimmed(settings)))?)
}

pub fn uses_kerberos(site: &Settings) -> bool {
    site.get("hadoop.security.authentication").is_some_and(|it| it.trim() != "simple")
}

/// Whom the servers take this process for.
pub fn user_name(site: &Settings) -> String {
    let user = User::get_user_info(None, uses_kerberos(site));
    user.effective_user.or(user.real_user).unwrap_or_default()
}

/// That name, if it comes from a Kerberos ticket. It need not be this account's.
pub fn principal() -> Result<Option<String>> {
    let site = load(&["core"])?;
    Ok(uses_kerberos(&site).then(|| user_name(&site)))
}

/// Whether a server's exception says that it wants another kind of login.
pub fn is_login_refusal(message: &str) -> bool {
    message.contains("authentication is not enabled") || message.contains("GSS initiate failed")
}

pub fn with_port(address: &str, default: u16) -> String {
    let has_port = address.rsplit_once(':').is_some_and(|(_, port)| !port.ends_with(']'));
    if has_port { address.into() } else { format!("{address}:{default}") }
}
