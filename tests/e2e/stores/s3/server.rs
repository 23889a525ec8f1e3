//! The server of `scripts/with-s3`, as another client sees it: curl.

use std::collections::BTreeMap;

use crate::harness::Sandbox;

pub fn variable(name: &str) -> String {
    std::env::var(name).expect("run this under scripts/with-s3")
}

/// As `HOST:PORT`.
pub fn address() -> String {
    let url = variable("AWS_ENDPOINT_URL");
    assert!(url.starts_with("http://127.0.0.1:"), "{url} is no test server");
    url["http://".len()..].into()
}

/// A test's own part of the bucket, and its sandbox.
pub struct Place {
    pub sandbox: Sandbox,
    pub prefix: String,
}

impl Place {
    pub fn new() -> Self {
        address();
        let sandbox = Sandbox::new();
        let prefix = sandbox.path("").file_name().unwrap().to_str().unwrap().to_owned();
        Self { sandbox, prefix }
    }

    /// Puts this place's URI for `S3`.
    pub fn line(&self, line: &str) -> String {
        line.replace("S3", &format!("s3://test/{}", self.prefix))
    }

    /// `path` is in the bucket, and percent-encoded. Older curls need a query to be sorted.
    #[track_caller]
    pub fn curl(&self, options: &str, path: &str) -> Vec<u8> {
        self.sandbox.shell(&format!(
            r#"curl -sS --fail --aws-sigv4 aws:amz:us-east-1:s3 {options} \
                -u "$AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY" \
                -H 'x-amz-content-sha256: UNSIGNED-PAYLOAD' "$AWS_ENDPOINT_URL/test{path}""#
        ))
    }

    #[track_caller]
    pub fn put(&self, file: &str, name: &str) {
        self.curl(&format!("-T {file}"), &format!("/{}/{name}", self.prefix));
    }

    #[track_caller]
    pub fn get(&self, name: &str) -> Vec<u8> {
        self.curl("", &format!("/{}/{name}", self.prefix))
    }

    /// The names of the objects under `dir`, up to a thousand.
    #[track_caller]
    pub fn objects(&self, dir: &str) -> Vec<String> {
        self.keys(&format!("?list-type=2&prefix={}%2F{dir}%2F", self.prefix), dir)
    }

    #[track_caller]
    pub fn open_uploads(&self, dir: &str) -> Vec<String> {
        self.keys(&format!("?prefix={}%2F{dir}%2F&uploads=", self.prefix), dir)
    }

    #[track_caller]
    fn keys(&self, query: &str, dir: &str) -> Vec<String> {
        let xml = String::from_utf8(self.curl("", &query.replace('/', "%2F"))).unwrap();
        let start = format!("<Key>{}/{dir}/", self.prefix);
        let keys = xml.split(&start).skip(1).map(|rest| rest.split('<').next().unwrap().into());
        let mut keys: Vec<_> = keys.collect();
        keys.sort_unstable();
        keys
    }

    /// Each file that `_SUCCESS` lists is there, with the bytes of the local output `expected`.
    #[track_caller]
    pub fn assert_success_is_true(&self, dir: &str, expected: &str) {
        let success: serde_json::Value =
            serde_json::from_slice(&self.get(&format!("{dir}/_SUCCESS"))).unwrap();
        let files = success["files"].as_object().unwrap().iter().map(|(name, len)| {
            let bytes = self.get(&format!("{dir}/{name}"));
            assert_eq!(*len, bytes.len());
            (name.clone(), bytes)
        });
        assert!(BTreeMap::from_iter(files) == self.sandbox.parts(expected), "{dir} differs");
    }

    /// Also checks that nothing else is there.
    #[track_caller]
    pub fn assert_output_is(&self, dir: &str, expected: &str) {
        self.assert_success_is_true(dir, expected);
        assert_eq!(self.objects(dir), self.sandbox.list(expected));
        assert_eq!(self.open_uploads(dir), [""; 0]);
    }

    #[track_caller]
    pub fn is_empty(&self, dir: &str) -> bool {
        self.objects(dir).is_empty() && self.open_uploads(dir).is_empty()
    }
}
