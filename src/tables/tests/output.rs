//! CSV and JSON Lines, written from rows and from lines.

use std::collections::BTreeMap;

use proptest::prelude::*;
use serde::{Deserialize, Serialize};

use super::*;
use crate::testing::seeded;

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct Page {
    pub url: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rank: Option<f64>,
    pub hits: u64,
    pub kind: Kind,
    pub links: Vec<Link>,
    pub words: BTreeMap<String, Vec<Option<i32>>>,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub enum Kind {
    #[default]
    Article,
    Index,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Link {
    pub to: String,
    pub is_followed: Option<bool>,
}

pub fn pages() -> impl Strategy<Value = Vec<Page>> {
    use prop::collection::{btree_map, vec};
    let text = || "[a ,;|\t\"\n\r水]{0,5}";
    let link =
        (text(), any::<Option<bool>>()).prop_map(|(to, is_followed)| Link { to, is_followed });
    let words = btree_map(text(), vec(any::<Option<i32>>(), 0..3), 0..3);
    let page = (text(), any::<Option<f64>>(), any::<u64>(), vec(link, 0..3), words).prop_map(
        |(url, rank, hits, links, words)| {
            let kind = if hits % 2 == 0 { Kind::Article } else { Kind::Index };
            Page { url, rank, hits, kind, links, words }
        },
    );
    vec(page, 0..100)
}

proptest! {
    #![proptest_config(seeded(20))]

    #[test]
    fn rows_come_back(pages in pages()) {
        let write = |format| {
            Desk::written(&[(OUTPUT_FORMAT, format)], |out| pages.iter().for_each(|it| out.row(it)))
        };
        prop_assert_eq!(&write("csv").unwrap().rows::<Page>(Csv::new()).unwrap(), &pages);
        for format in ["jsonlines", "text"] {
            prop_assert_eq!(&write(format).unwrap().rows::<Page>(JsonLines::new()).unwrap(), &pages);
        }
    }

    #[test]
    fn one_column_comes_back(cells in prop::collection::vec(("[a ,;|\t\"\n]{0,3}",), 0..9)) {
        let named = [(OUTPUT_FORMAT, "csv"), (OUTPUT_COLUMNS, "text")];
        let desk = Desk::written(&named, |out| cells.iter().for_each(|it| out.row(it))).unwrap();
        prop_assert_eq!(desk.rows::<(String,)>(Csv::new()).unwrap(), cells);
    }
}

fn lines(named: &[(&str, &str)]) -> Result<String> {
    let desk = Desk::written(named, |out| {
        out.emit("a,b", 1);
        out.emit("c", "");
        out.emit(r#"{"count": 12345678901234567890.10,"#, r#""word": "\u00e9"}"#);
        out.write("d", 2);
    });
    desk.map(|desk| desk.text())
}

#[test]
fn lines_are_objects_or_cells() {
    let columns = (OUTPUT_COLUMNS, "word,count:int64");
    assert_eq!(
        lines(&[(OUTPUT_FORMAT, "csv"), columns]).unwrap(),
        "word,count\n\"a,b\",1\nc,\né,12345678901234567890.10\nd,2\n"
    );
    let json = lines(&[(OUTPUT_FORMAT, "jsonlines"), columns]).unwrap();
    assert!(json.starts_with("{\"word\":\"a,b\",\"count\":1}\n{\"word\":\"c\",\"count\":null}\n"));
    assert_says(lines(&[(OUTPUT_FORMAT, "jsonlines")]), &["a,b\\t1", OUTPUT_COLUMNS]);
    assert_says(lines(&[(OUTPUT_FORMAT, "csv"), (OUTPUT_COLUMNS, "a,b")]), &["field \"count\""]);
    assert_says(lines(&[(OUTPUT_FORMAT, "csv"), (OUTPUT_COLUMNS, "a,b,c")]), &["2 cells"]);
}

#[test]
fn a_row_of_nulls_is_not_a_blank_one() {
    let named = [(OUTPUT_FORMAT, "csv"), (OUTPUT_COLUMNS, "a,b"), (OUTPUT_CSV_SEPARATOR, ";")];
    let desk = Desk::written(&named, |out| out.row(&[None::<u8>; 2])).unwrap();
    assert_eq!(desk.text(), "a;b\n\"\";\n");
    assert_eq!(desk.rows::<[Option<u8>; 2]>(Csv::new()).unwrap(), [[None; 2]]);
}

#[test]
fn each_folder_gets_a_header_of_its_own_columns() {
    let own = format!("{NAMED_OUTPUT_COLUMNS_PREFIX}odd");
    let desk =
        Desk::written(&[(OUTPUT_FORMAT, "csv"), (OUTPUT_COLUMNS, "a,b"), (&own, "n")], |out| {
            (0..80).for_each(|number| out.by_key("k", number % 40).row(&(number, "x")));
            out.named("odd").row(&7);
        });
    let output = desk.as_ref().unwrap().dir.path().join("output");
    let text =
        |folder| std::fs::read_to_string(output.join(folder).join("part-00000.csv")).unwrap();
    assert_eq!(
        [text("k=0"), text("k=39"), text("odd")],
        ["a,b\n0,x\n40,x\n", "a,b\n39,x\n79,x\n", "n\n7\n"]
    );
}

#[test]
fn columns_print_as_they_parse() {
    let text = r#"a b:string,"c,\"":list<struct<d:decimal(9,2),e:map<int32,list<date>>>>"#;
    assert_eq!(text.parse::<Columns>().unwrap().to_string(), text);
    for bad in [
        "",
        "a,",
        "a,a",
        "a:text",
        "a:list<bool",
        "a:decimal(39,0)",
        "a:map<list<bool>,bool>",
        "a>",
    ] {
        assert!(bad.parse::<Columns>().unwrap_err().contains("help: "), "{bad}");
    }
}

#[test]
fn a_blank_line_is_a_row_only_among_cells() {
    let written = |columns, lines: &[&str]| {
        let named = [(OUTPUT_FORMAT, "csv"), (OUTPUT_COLUMNS, columns)];
        Desk::written(&named, |out| lines.iter().for_each(|it| out.line(it))).map(|it| it.text())
    };
    let objects = ["", r#"{"a":1}"#, "", " ", r#"{"a":2}"#, ""];
    assert_eq!(written("a", &objects).unwrap(), "a\n1\n2\n");
    assert_eq!(written("a,b", &objects).unwrap(), "a,b\n1,\n2,\n");
    assert_eq!(written("a,b,c", &objects).unwrap(), "a,b,c\n1,,\n2,,\n");
    assert_eq!(written("a", &["", "x", ""]).unwrap(), "a\n\"\"\nx\n\"\"\n");
    assert_says(written("a,b", &[""]), &["only blank lines"]);
}
