//! Picks values out of a server's answers.

use std::io;

use roxmltree::{Document, Node};

pub fn parse<T>(body: &[u8], read: impl FnOnce(Node) -> io::Result<T>) -> io::Result<T> {
    // A slow answer is preceded by white space, which keeps its connection alive.
    let text = String::from_utf8_lossy(body);
    read(Document::parse(text.trim_start()).map_err(|_| malformed("XML"))?.root_element())
}

pub fn children<'a>(node: Node<'a, 'a>, name: &str) -> impl Iterator<Item = Node<'a, 'a>> {
    node.children().filter(move |child| child.tag_name().name() == name)
}

pub fn text<'a>(node: Node<'a, 'a>, name: &str) -> io::Result<&'a str> {
    children(node, name).next().and_then(|child| child.text()).ok_or_else(|| malformed(name))
}

pub fn is_truncated(listing: Node) -> bool {
    text(listing, "IsTruncated").is_ok_and(|it| it == "true")
}

/// The error for an answer that lacks `what`.
pub fn malformed(what: &str) -> io::Error {
    io::Error::other(format!(
        "the server's answer has no valid {what}\nhelp: check that AWS_ENDPOINT_URL names an S3"
    ))
}
