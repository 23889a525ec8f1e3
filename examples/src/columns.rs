//! The tables that `sum` and `join` read.

use millrun::tables::{Column, Csv};

/// As with `cut` and `awk`, there is no header unless a column is given by name.
pub fn table<const N: usize>(columns: [Column; N]) -> Csv {
    Csv::new().header(columns.iter().any(|column| column.name().is_some())).needs(columns)
}
