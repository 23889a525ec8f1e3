//! Requests about whole objects, and listings of them.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::io::{self, ErrorKind};
use std::time::SystemTime;

use bytes::Bytes;
use chrono::DateTime;
use percent_encoding::percent_decode_str;
use reqwest::Method;
use reqwest::header::HeaderMap;
use roxmltree::Node;

use super::http::{Request, header};
use super::{Bucket, if_found, in_parallel, random, xml};

/// A random mark on each write. When an answer is lost and the repeated request is refused, it tells
/// whether the first one took effect.
pub(super) const MARK: &str = "x-amz-meta-millrun-write";

pub struct Object {
    pub key: String,
    pub len: u64,
    /// The ETag, without its quotes.
    pub tag: String,
    pub modified: SystemTime,
}

/// What must be at a key for a write to succeed. Otherwise it fails as `AlreadyExists`.
#[derive(Clone, Copy)]
pub enum Condition<'a> {
    Anything,
    Nothing,
    /// May also fail as `NotFound`.
    Tagged(&'a str),
}

impl Condition<'_> {
    pub(super) fn on(self, request: Request) -> Request {
        match self {
            Self::Anything => request,
            Self::Nothing => request.header("if-none-match", "*"),
            Self::Tagged(tag) => request.header("if-match", format!("\"{tag}\"")),
        }
    }
}

#[derive(Default)]
pub(super) struct Listing {
    pub objects: Vec<Object>,
    /// Each ends in a slash.
    pub folders: Vec<String>,
}

impl Bucket {
    pub async fn head(&self, key: &str) -> io::Result<Object> {
        let headers = self.0.call(Request::new(Method::HEAD, key)).await?.headers;
        let modified = DateTime::parse_from_rfc2822(header(&headers, "last-modified")?);
        Ok(Object {
            key: key.into(),
            len: header(&headers, "content-length")?.parse().map_err(io::Error::other)?,
            tag: tag_in(&headers)?,
            modified: modified.map_err(io::Error::other)?.into(),
        })
    }

    /// The contents and the tag of a small object.
    pub async fn get(&self, key: &str) -> io::Result<(Vec<u8>, String)> {
        let answer = self.0.call(Request::new(Method::GET, key)).await?;
        Ok((answer.body, tag_in(&answer.headers)?))
    }

    pub async fn put(
        &self,
        key: &str,
        contents: impl Into<Bytes>,
        condition: Condition<'_>,
    ) -> io::Result<()> {
        let mark = random().to_string();
        let request = Request::new(Method::PUT, key).header(MARK, &mark).body(contents);
        self.write_once(condition.on(request), key, &mark).await
    }

    /// Succeeds if `request` makes the object at `key` one with `mark`, or has done so before.
    pub(super) async fn write_once(
        &self,
        request: Request,
        key: &str,
        mark: &str,
    ) -> io::Result<()> {
        let Err(error) = self.0.call(request).await else { return Ok(()) };
        if !matches!(error.kind(), ErrorKind::AlreadyExists | ErrorKind::NotFound) {
            return Err(error);
        }
        if self.has_mark(key, mark).await? { Ok(()) } else { Err(error) }
    }

    pub(super) async fn has_mark(&self, key: &str, mark: &str) -> io::Result<bool> {
        let found = if_found(self.0.call(Request::new(Method::HEAD, key)).await)?;
        Ok(found.is_some_and(|found| found.headers.get(MARK).is_some_and(|it| it == mark)))
    }

    /// Succeeds if there is no such object.
    pub async fn delete(&self, key: &str) -> io::Result<()> {
        if_found(self.0.call(Request::new(Method::DELETE, key)).await).map(drop)
    }

    /// `keys` are all that start with `prefix`.
    pub(super) async fn delete_tree(&self, prefix: &str, keys: &[String]) -> io::Result<()> {
        let files = keys.iter().filter(|key| !key.ends_with('/'));
        in_parallel(files.map(|key| self.delete(key))).await?;
        self.delete_folders(prefix, keys).await
    }

    /// Deletes the markers of the folders from those of `keys` up to `prefix`, also where there is
    /// none: some servers keep real directories, and would go on listing the empty ones.
    pub async fn delete_folders(&self, prefix: &str, keys: &[String]) -> io::Result<()> {
        let folders = keys.iter().map(String::as_str).chain([prefix]).flat_map(|key| {
            let ends = key.match_indices('/').map(|(at, _)| at + 1).enumerate();
            ends.filter(|&(_, end)| end >= prefix.len())
                .map(|(depth, end)| (Reverse(depth), &key[..end]))
        });
        let folders = Vec::from_iter(BTreeSet::from_iter(folders));
        for level in folders.chunk_by(|a, b| a.0 == b.0) {
            in_parallel(level.iter().map(|(_, folder)| self.delete(folder))).await?;
        }
        Ok(())
    }

    /// The objects under `prefix`, at any depth, but no more than `limit`.
    pub async fn objects(&self, prefix: &str, limit: usize) -> io::Result<Vec<Object>> {
        Ok(self.listing(prefix, false, limit).await?.objects)
    }

    pub(super) async fn listing(
        &self,
        prefix: &str,
        is_one_level: bool,
        limit: usize,
    ) -> io::Result<Listing> {
        let (mut listing, mut token) = (Listing::default(), None);
        loop {
            // XML cannot carry every character that a key can.
            let mut request = (Request::new(Method::GET, "").query("list-type", 2))
                .query("encoding-type", "url")
                .query("max-keys", (limit - listing.objects.len()).min(1_000))
                .query("prefix", prefix);
            if is_one_level {
                request = request.query("delimiter", "/");
            }
            if let Some(token) = &token {
                request = request.query("continuation-token", token);
            }
            token = xml::parse(&self.0.call(request).await?.body, |page| listing.add(page))?;
            if token.is_none() || listing.objects.len() >= limit {
                return Ok(listing);
            }
        }
    }
}

impl Listing {
    /// Returns the token of the next page.
    fn add(&mut self, page: Node) -> io::Result<Option<String>> {
        if page.tag_name().name() != "ListBucketResult" {
            return Err(xml::malformed("listing"));
        }
        let is_encoded = xml::text(page, "EncodingType").is_ok();
        let decode = |name: &str| match is_encoded {
            true => percent_decode_str(&name.replace('+', " ")).decode_utf8_lossy().into_owned(),
            false => name.to_owned(),
        };
        for entry in xml::children(page, "Contents") {
            let modified = DateTime::parse_from_rfc3339(xml::text(entry, "LastModified")?);
            self.objects.push(Object {
                key: decode(xml::text(entry, "Key")?),
                len: xml::text(entry, "Size")?.parse().map_err(io::Error::other)?,
                tag: xml::text(entry, "ETag").unwrap_or_default().trim_matches('"').into(),
                modified: modified.map_err(io::Error::other)?.into(),
            });
        }
        for entry in xml::children(page, "CommonPrefixes") {
            self.folders.push(decode(xml::text(entry, "Prefix")?));
        }
        let token = xml::is_truncated(page).then(|| xml::text(page, "NextContinuationToken"));
        Ok(token.transpose()?.map(String::from))
    }
}

pub(super) fn tag_in(headers: &HeaderMap) -> io::Result<String> {
    Ok(header(headers, "etag")?.trim_matches('"').into())
}
