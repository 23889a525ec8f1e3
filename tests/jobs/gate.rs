//! Lets a test steer a task, through files in its sandbox's `gates` directory.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use millrun::model::TaskKind;
use millrun::{Context, Result, Task, bail};

/// Notes that the attempt has started, and follows the orders for it until there are none.
pub fn pass(task: &Task) -> Result<()> {
    let sandbox = std::env::var_os("MILLRUN_TEST_SANDBOX");
    // YARN's containers inherit nothing from the test.
    let sandbox = sandbox.or(task.settings().get("test.sandbox").map(Into::into));
    let sandbox = sandbox.context("no test is running")?;
    let gates = PathBuf::from(sandbox).join("gates");
    if !gates.exists() {
        return Ok(());
    }
    let id = task.attempt();
    let kind = if id.task.kind == TaskKind::Map { "m" } else { "r" };
    let name = format!("{kind}{}", task.index());
    let attempt = format!("{name}.{}", id.number);
    let here = std::env::current_dir()?;
    let note = format!("{} {}\n", std::process::id(), here.display());
    fs::write(gates.join("started").join(&attempt), note)?;

    let mut hoard = Vec::new();
    let read = |name: &str| fs::read_to_string(gates.join(name)).ok();
    while let Some(order) = [&attempt, &name, kind].into_iter().find_map(read) {
        match order.split_once(' ').unwrap_or((&order, "")) {
            ("hold", _) => std::thread::sleep(Duration::from_millis(5)),
            ("hoard", _) => {
                hoard.push(std::hint::black_box(vec![1u8; 1 << 20]));
                std::thread::sleep(Duration::from_millis(2 * hoard.len().div_ceil(100) as u64));
            }
            ("print", text) => {
                eprintln!("{text}");
                break;
            }
            ("panic", text) => {
                eprintln!("last words of {attempt}");
                panic!("{text}");
            }
            ("exit", code) => {
                eprintln!("last words of {attempt}");
                std::process::exit(code.parse()?);
            }
            ("fail-on", tracker) if here.iter().any(|part| part == tracker) => {
                bail!("{tracker} is a bad place")
            }
            ("fail-on", _) => break,
            _ => bail!("unknown order {order}"),
        }
    }
    Ok(())
}
