//! The daemons' HTTP ports, the link to the pages, and a job's report.

mod daemon;
mod link;
mod report;

pub use self::daemon::{HttpArguments, HttpPort};
pub use self::link::{LinkArguments, print_link};
pub use self::report::ReportFile;
