//! Links from a list to the same list with one parameter changed.

use std::collections::BTreeMap;

use serde::Serialize;

pub struct Links {
    path: &'static str,
    parameters: BTreeMap<String, String>,
}

impl Links {
    /// Each change starts from the first page again.
    pub fn new(path: &'static str, query: &impl Serialize) -> Self {
        let query = serde_urlencoded::to_string(query).expect("a query is flat");
        let parameters = serde_urlencoded::from_str(&query).expect("it was just encoded");
        Self { path, parameters }.and("page", "")
    }

    pub fn and(mut self, name: &str, value: impl ToString) -> Self {
        match value.to_string() {
            value if value.is_empty() => self.parameters.remove(name),
            value => self.parameters.insert(name.into(), value),
        };
        self
    }

    /// Empty if it is not set.
    pub fn get(&self, name: &str) -> &str {
        self.parameters.get(name).map_or("", String::as_str)
    }

    pub fn is(&self, name: &str, value: &str) -> bool {
        self.get(name) == value
    }

    /// An empty `value` removes the parameter.
    pub fn with(&self, name: &str, value: impl ToString) -> String {
        let changed =
            Self { path: self.path, parameters: self.parameters.clone() }.and(name, value);
        let query = serde_urlencoded::to_string(changed.parameters).expect("a query is flat");
        format!("{}?{query}", self.path)
    }
}
