//! Where a bucket is and who asks for it, from AWS's usual variables and profile files.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::Duration;

use object_store::StaticCredentialProvider;
use object_store::aws::{AmazonS3Builder, AwsCredential, AwsCredentialProvider};
use reqwest::Url;

const INSTANCE_ROLE: &str = "MILLRUN_S3_INSTANCE_ROLE";
const STALL_SECONDS: &str = "MILLRUN_S3_STALL_SECONDS";
const KEYS: [&str; 3] = ["aws_access_key_id", "aws_secret_access_key", "aws_session_token"];
const DEFAULT_STALL: Duration = Duration::from_secs(15);

type Variables<'a> = &'a dyn Fn(&str) -> Option<String>;
type Profile = BTreeMap<String, String>;

pub struct Config {
    pub bucket: String,
    /// The bucket's, with no slash at its end.
    pub url: String,
    pub region: String,
    pub credentials: AwsCredentialProvider,
    pub ca_bundle: Option<String>,
    /// How long a connection may be silent.
    pub stall: Duration,
}

impl Config {
    /// Fails without credentials, so that nothing ever asks a metadata service unless told to.
    pub fn load(bucket: &str, variables: Variables) -> io::Result<Self> {
        let variable = &|name: &str| variables(name).filter(|value| !value.is_empty());
        let profile = load_profile(variable)?;
        let setting = |names: &[&str], in_profile: &str| {
            names.iter().find_map(|name| variable(name)).or(profile.get(in_profile).cloned())
        };
        let region = setting(&["AWS_REGION", "AWS_DEFAULT_REGION"], "region");
        let region = region.unwrap_or_else(|| "us-east-1".into());
        let endpoint = setting(&["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"], "endpoint_url");
        let stall =
            variable(STALL_SECONDS).map_or(Ok(DEFAULT_STALL), |text| match text.parse() {
                Ok(seconds @ 1..=3_600) => Ok(Duration::from_secs(seconds)),
                _ => Err(io::Error::other(format!("{STALL_SECONDS} must be from 1 to 3600"))),
            })?;
        Ok(Self {
            bucket: bucket.into(),
            url: bucket_url(bucket, &region, endpoint)?,
            credentials: credentials(bucket, &region, variable, &profile)?,
            region,
            ca_bundle: setting(&["AWS_CA_BUNDLE"], "ca_bundle"),
            stall,
        })
    }
}

/// What [`Config::load`] reads, with the profile's values put into variables.
pub fn resolve(variables: Variables) -> io::Result<BTreeMap<String, String>> {
    let variable = &|name: &str| variables(name).filter(|value| !value.is_empty());
    let profile = load_profile(variable)?;
    let from_profile = [("AWS_DEFAULT_REGION", "region"), ("AWS_ENDPOINT_URL", "endpoint_url")]
        .map(|(name, key)| (name.into(), variable(name).or(profile.get(key).cloned())));
    let others = ["AWS_REGION", "AWS_ENDPOINT_URL_S3", INSTANCE_ROLE, STALL_SECONDS]
        .map(|name| (name.into(), variable(name)));
    let keys = KEYS.map(str::to_uppercase).into_iter().zip(keys(variable, &profile));
    Ok(keys.chain(from_profile).chain(others).filter_map(|(name, it)| Some((name, it?))).collect())
}

fn keys(variable: Variables, profile: &Profile) -> [Option<String>; 3] {
    match KEYS.map(|name| variable(&name.to_uppercase())) {
        // A role's profile has at most the keys of another identity.
        [None, None, _] if !profile.contains_key("role_arn") => {
            KEYS.map(|name| profile.get(name).cloned())
        }
        keys => keys,
    }
}

fn credentials(
    bucket: &str,
    region: &str,
    variable: Variables,
    profile: &Profile,
) -> io::Result<AwsCredentialProvider> {
    match keys(variable, profile) {
        [Some(key_id), Some(secret_key), token] => {
            Ok(Arc::new(StaticCredentialProvider::new(AwsCredential { key_id, secret_key, token })))
        }
        [None, None, _] if variable(INSTANCE_ROLE).is_some_and(|value| value == "true") => {
            let builder = AmazonS3Builder::from_env().with_bucket_name(bucket).with_region(region);
            Ok(builder.build().map_err(io::Error::other)?.credentials().clone())
        }
        _ => Err(io::Error::other(format!(
            "there are no credentials for S3\n\
             help: for the client and every tracker, set AWS_ACCESS_KEY_ID and \
             AWS_SECRET_ACCESS_KEY, or AWS_PROFILE to a profile that has keys, or \
             {INSTANCE_ROLE}=true to use the machine's role"
        ))),
    }
}

fn bucket_url(bucket: &str, region: &str, endpoint: Option<String>) -> io::Result<String> {
    let is_name = |name: &str| {
        name.starts_with(|it: char| it.is_ascii_alphanumeric())
            && name.chars().all(|it| it.is_ascii_alphanumeric() || "-._".contains(it))
    };
    if let Some(bad) = [bucket, region].into_iter().find(|name| !is_name(name)) {
        return Err(io::Error::other(format!(
            "{bad:?} cannot name a bucket or a region\nhelp: use letters, digits, dots and hyphens"
        )));
    }
    let Some(endpoint) = endpoint else {
        let domain = if region.starts_with("cn-") { "amazonaws.com.cn" } else { "amazonaws.com" };
        // A dot in the host would not match the server's certificate.
        let is_label = !bucket.contains(|it: char| "._".contains(it) || it.is_ascii_uppercase());
        return Ok(match is_label {
            true => format!("https://{bucket}.s3.{region}.{domain}"),
            false => format!("https://s3.{region}.{domain}/{bucket}"),
        });
    };
    match Url::parse(&endpoint) {
        Ok(url) if ["http", "https"].contains(&url.scheme()) && !endpoint.contains(['@', '?']) => {
            Ok(format!("{}/{bucket}", url.as_str().trim_end_matches('/')))
        }
        // Not shown, since it may hold a password.
        _ => Err(io::Error::other(
            "the S3 endpoint is not valid\nhelp: write AWS_ENDPOINT_URL as https://HOST[:PORT]",
        )),
    }
}

/// The settings of the chosen profile. Those in the credentials file win.
fn load_profile(variable: Variables) -> io::Result<Profile> {
    let chosen = variable("AWS_PROFILE");
    let name = chosen.as_deref().unwrap_or("default");
    let mut profile = Profile::new();
    for (place, usual) in
        [("AWS_CONFIG_FILE", "config"), ("AWS_SHARED_CREDENTIALS_FILE", "credentials")]
    {
        let in_home = || Some(format!("{}/.aws/{usual}", variable("HOME")?));
        let Some(path) = variable(place).or_else(in_home) else { continue };
        match std::fs::read_to_string(&path) {
            Ok(text) => profile.extend(section(&text, name)),
            Err(cause) if cause.kind() == ErrorKind::NotFound => {}
            Err(cause) => return Err(io::Error::other(format!("cannot read {path}: {cause}"))),
        }
    }
    if chosen.is_some() && profile.is_empty() {
        return Err(io::Error::other(format!(
            "there is no AWS profile named {name}\n\
             help: add it to ~/.aws/credentials, or change AWS_PROFILE"
        )));
    }
    Ok(profile)
}

/// Leaves out what is indented under a setting, which is for one service.
fn section(text: &str, profile: &str) -> Profile {
    let (mut found, mut is_inside, mut outer_indent) = (Profile::new(), false, usize::MAX);
    for whole in text.lines() {
        let (line, indent) = (whole.trim(), whole.len() - whole.trim_start().len());
        if let Some((title, _)) = line.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            is_inside = title.trim().trim_start_matches("profile ").trim() == profile;
            outer_indent = usize::MAX;
        } else if let Some((name, value)) = line.split_once('=')
            && is_inside
            && indent <= outer_indent
            && !line.starts_with(['#', ';'])
        {
            outer_indent = indent;
            if !value.is_empty() {
                found.insert(name.trim().to_lowercase(), value.trim().into());
            }
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `variables` is words such as `NAME=VALUE`.
    fn load(bucket: &str, variables: &str) -> io::Result<Config> {
        let pairs = variables.split(' ').filter_map(|word| word.split_once('='));
        let pairs: BTreeMap<_, _> = pairs.collect();
        Config::load(bucket, &|name| pairs.get(name).map(|value| value.to_string()))
    }

    const KEYS: &str = "AWS_ACCESS_KEY_ID=id AWS_SECRET_ACCESS_KEY=SECRET";

    #[test]
    fn what_is_missing_or_wrong_is_refused_without_showing_secrets() {
        let cases = [
            ("", "no credentials"),
            ("AWS_SECRET_ACCESS_KEY=hunter2", "no credentials"),
            ("AWS_ACCESS_KEY_ID= AWS_SECRET_ACCESS_KEY=", "no credentials"),
            ("MILLRUN_S3_INSTANCE_ROLE=false", "no credentials"),
            ("AWS_PROFILE=other", "no AWS profile named other"),
            ("AWS_ENDPOINT_URL=http://me:hunter2@127.0.0.1", "endpoint is not valid"),
            ("AWS_ENDPOINT_URL=localhost:9000", "endpoint is not valid"),
            ("AWS_REGION=a/b", "cannot name"),
        ];
        for (variables, cause) in cases {
            let error = load("b", variables).err().unwrap().to_string();
            assert!(error.contains(cause) && error.contains("\nhelp:"), "{error}");
            assert!(!error.contains("hunter2"), "{error}");
        }
    }

    #[test]
    fn a_bucket_is_found_by_its_region_or_endpoint() {
        let cases = [
            ("b", "", "https://b.s3.us-east-1.amazonaws.com"),
            ("a.b", "AWS_REGION=eu-west-1", "https://s3.eu-west-1.amazonaws.com/a.b"),
            ("b", "AWS_ENDPOINT_URL=http://127.0.0.1:9/", "http://127.0.0.1:9/b"),
        ];
        for (bucket, variables, url) in cases {
            assert_eq!(load(bucket, &format!("{KEYS} {variables}")).unwrap().url, url);
        }
    }

    #[test]
    fn a_profile_is_its_own_section_without_nested_settings() {
        let text = "[default]\nregion = a\n[profile work] # mine\n# region = b\nRegion=c\n\
                    sts =\n  region = d\ntoken = e==\n[other]\nregion = f";
        let expected = [("region".into(), "c".into()), ("token".into(), "e==".into())];
        assert_eq!(section(text, "work"), Profile::from(expected));
    }
}
