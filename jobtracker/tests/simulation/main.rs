//! The real JobTracker core and the trackers' real ledgers, in a simulated world with seeded faults.

mod chaos;
mod faults;
mod homes;
mod operating;
mod placement;
mod sharing;
mod sim;
