//! Reads queues from the properties of Hadoop's Capacity Scheduler, in Hadoop 1's names or YARN's.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use millrun::model::{Settings, conf_file};
use millrun_protocol::report::{QueueOrder, QueueRules};

type Queues = BTreeMap<String, QueueRules>;

const YARN: &str = "yarn.scheduler.capacity.root";
const CLASSIC: &str = "mapred.capacity-scheduler.queue";

pub fn read(path: &Path) -> Result<Queues> {
    let settings = conf_file::read_all([path])?;
    let (mut queues, whole) = (Queues::new(), Shares { guaranteed: 100.0, maximum: 100.0 });
    let mut read = || {
        add_yarn_queues(&settings, "", whole, &mut queues)?;
        for (property, _) in settings.iter() {
            let name = property.strip_prefix(CLASSIC).and_then(|it| it.strip_suffix(".capacity"));
            if let Some(name) = name.and_then(|name| name.strip_prefix('.')) {
                queues.insert(name.into(), leaf(&settings, &format!("{CLASSIC}.{name}"), whole)?);
            }
        }
        ensure!(!queues.is_empty(), "it has neither {YARN}.queues nor {CLASSIC}.NAME.capacity");
        Ok(())
    };
    read().with_context(|| format!("cannot take queues from {}", path.display()))?;
    Ok(queues)
}

/// Of the whole cluster, in percent.
#[derive(Clone, Copy)]
struct Shares {
    guaranteed: f64,
    maximum: f64,
}

impl Shares {
    fn of_child(self, settings: &Settings, prefix: &str) -> Result<Self> {
        // Hadoop writes -1 for a share that is not set.
        let share = |name| {
            anyhow::Ok(settings.parse::<f64>(&format!("{prefix}.{name}"))?.filter(|&it| it >= 0.0))
        };
        Ok(Self {
            guaranteed: self.guaranteed * share("capacity")?.unwrap_or(0.0) / 100.0,
            maximum: self.maximum * share("maximum-capacity")?.unwrap_or(100.0) / 100.0,
        })
    }
}

/// Flattens the tree below `path`, which is empty or starts with a dot.
fn add_yarn_queues(
    settings: &Settings,
    path: &str,
    own: Shares,
    queues: &mut Queues,
) -> Result<()> {
    let children = settings.get(&format!("{YARN}{path}.queues")).unwrap_or_default();
    for child in children.split(',').map(str::trim).filter(|child| !child.is_empty()) {
        let (path, prefix) = (format!("{path}.{child}"), format!("{YARN}{path}.{child}"));
        if settings.get(&format!("{prefix}.queues")).is_some() {
            add_yarn_queues(settings, &path, own.of_child(settings, &prefix)?, queues)?;
        } else {
            queues.insert(path[1..].into(), leaf(settings, &prefix, own)?);
        }
    }
    Ok(())
}

fn leaf(settings: &Settings, prefix: &str, parent: Shares) -> Result<QueueRules> {
    let Shares { guaranteed, maximum } = parent.of_child(settings, prefix)?;
    let property = |name: &str| format!("{prefix}.{name}");
    let factor = settings.parse::<f64>(&property("user-limit-factor"))?.unwrap_or(1.0);
    let user_share = Some(factor * guaranteed).filter(|&share| share > 0.0);
    let is_fair = settings.get(&property("ordering-policy")).map(str::trim) == Some("fair");
    let is_stopped = settings.get(&property("state")).map(str::trim) == Some("STOPPED");
    Ok(QueueRules {
        weight: guaranteed.max(1.0),
        guaranteed_share: guaranteed,
        maximum_share: maximum,
        user_maximum_share: user_share.unwrap_or(100.0).min(100.0),
        order: if is_fair { QueueOrder::Fair } else { QueueOrder::Fifo },
        max_jobs: if is_stopped {
            Some(0)
        } else {
            settings.parse(&property("maximum-applications"))?
        },
        max_running_jobs: settings.parse(&property("max-parallel-apps"))?,
        user_max_running_jobs: None,
    })
}
