//! Reads settings from Hadoop's XML files.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use roxmltree::{Document, Node, ParsingOptions};

use super::Settings;

/// Ends a loop of files that include each other.
const MAX_DEPTH: usize = 20;

/// A later file beats an earlier one, except where that one says `final`.
pub fn read_all(paths: impl IntoIterator<Item: AsRef<Path>>) -> Result<Settings> {
    let mut reader = Reader::default();
    paths.into_iter().try_for_each(|path| reader.read(path.as_ref(), 0))?;
    reader.settings.overlay(&reader.finals);
    Ok(reader.settings)
}

#[derive(Default)]
struct Reader {
    settings: Settings,
    finals: Settings,
}

impl Reader {
    fn read(&mut self, path: &Path, depth: usize) -> Result<()> {
        ensure!(depth <= MAX_DEPTH, "the files include each other");
        let mut read = || {
            let text = std::fs::read_to_string(path)?;
            let options = ParsingOptions { allow_dtd: true, ..ParsingOptions::default() };
            let document = Document::parse_with_options(&text, options)?;
            self.visit(document.root_element(), path, depth)
        };
        let outcome = read();
        outcome.with_context(|| format!("cannot read settings from {}", path.display()))
    }

    fn visit(&mut self, node: Node, path: &Path, depth: usize) -> Result<()> {
        let mut parent = node;
        match node.tag_name().name() {
            "property" => self.take_property(node),
            "include" => {
                let href = node.attribute("href").context("an include has no href")?;
                let included = path.parent().unwrap_or(path).join(href);
                match child(node, "fallback").filter(|_| !included.exists()) {
                    Some(fallback) => parent = fallback,
                    None => return self.read(&included, depth + 1),
                }
            }
            _ => {}
        }
        parent.children().try_for_each(|node| self.visit(node, path, depth))
    }

    fn take_property(&mut self, property: Node) {
        let field = |name| match child(property, name) {
            Some(node) => node.children().filter(Node::is_text).filter_map(|n| n.text()).collect(),
            None => property.attribute(name).unwrap_or_default().to_owned(),
        };
        let (name, value): (String, String) = (field("name"), field("value"));
        let name = name.trim();
        // As in Hadoop, an empty value sets nothing.
        if name.is_empty() || value.is_empty() || self.finals.get(name).is_some() {
            return;
        }
        let is_final = field("final") == "true";
        if is_final { &mut self.finals } else { &mut self.settings }.set(name, value);
    }
}

fn child<'a, 'x>(node: Node<'a, 'x>, name: &str) -> Option<Node<'a, 'x>> {
    node.children().find(|child| child.tag_name().name() == name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn later_files_win_unless_a_setting_is_final() {
        let dir = tempfile::tempdir().unwrap();
        let write = |name: &str, body: &str| {
            let xmlns = r#"xmlns:xi="http://www.w3.org/2001/XInclude""#;
            let text = format!("<configuration {xmlns}>{body}</configuration>");
            std::fs::write(dir.path().join(name), text).unwrap();
            dir.path().join(name)
        };
        write("base.xml", r#"<property name="a" value="1" final="true"/>"#);
        let first = write(
            "first.xml",
            r#"<xi:include href="base.xml"/> <property name="b" value="1"/>
               <xi:include href="absent.xml"><xi:fallback>
                 <property><name> c </name><value> <![CDATA[<]]><!-- x -->&amp;</value></property>
               </xi:fallback></xi:include>"#,
        );
        let second =
            write("second.xml", r#"<property name="a" value="2"/><property name="b" value="2"/>"#);
        let settings = read_all([first, second]).unwrap();
        assert_eq!(settings.iter().collect::<Vec<_>>(), [("a", "1"), ("b", "2"), ("c", " <&")]);

        let endless = write("endless.xml", r#"<xi:include href="endless.xml"/>"#);
        assert!(format!("{:#}", read_all([endless]).unwrap_err()).contains("include each other"));
    }
}
