use super::*;

const SIZE: Resource = Resource { memory_mb: 1_024, cores: 1 };
const IDLE: Load = Load { is_busy: false, is_needed: false };
const HOLDING: Load = Load { is_busy: false, is_needed: true };
const BUSY: Load = Load { is_busy: true, is_needed: true };

struct Story {
    fleet: Fleet,
    now: Instant,
}

fn id(number: u64) -> ContainerId {
    ContainerId { number, ..ContainerId::default() }
}

impl Story {
    fn new() -> Self {
        Self { fleet: Fleet::default(), now: Instant::now() }
    }

    fn grant(&mut self, numbers: impl IntoIterator<Item = u64>) {
        for number in numbers {
            self.fleet.add(self.now, id(number), "ash".into(), SIZE, Phase::Granted);
        }
    }

    fn plan(&mut self, tasks: u32, loads: &[(u64, Load)]) -> Plan {
        let need =
            Need { size: SIZE, tasks, places: [("ash".into(), 2), ("/east".into(), 9)].into() };
        let loads = loads.iter().map(|&(number, load)| (id(number).tracker(), load)).collect();
        self.fleet.plan(self.now, &[need], &loads)
    }

    fn start_and_end(&mut self, number: u64, exit_status: i32) {
        self.grant([number]);
        assert_eq!(self.plan(1, &[]).starts, [id(number)]);
        self.fleet.on_ended(&ContainerEnd {
            id: id(number),
            diagnostics: "why".into(),
            exit_status,
        });
    }
}

fn counts(plan: &Plan) -> Vec<(&str, u32)> {
    plan.asks.iter().map(|((_, place), &count)| (&**place, count)).collect()
}

#[test]
fn containers_are_asked_for_near_the_input_and_for_no_more_than_is_pending() {
    let mut story = Story::new();
    assert_eq!(counts(&story.plan(5, &[])), [("*", 5), ("/east", 5), ("ash", 2)]);
    story.grant(1..=4);
    let plan = story.plan(5, &[]);
    assert_eq!((plan.starts.len(), counts(&plan)), (4, vec![("*", 1), ("/east", 1), ("ash", 1)]));

    story.grant([5]);
    let plan = story.plan(2, &[(1, BUSY), (2, BUSY)]);
    assert!(plan.asks.is_empty() && plan.starts.is_empty(), "3 and 4 are on their way");
    assert_eq!(plan.releases, [id(5)]);
}

#[test]
fn an_idle_container_goes_back_unless_it_has_map_output() {
    let mut story = Story::new();
    story.grant(1..=3);
    story.plan(3, &[]);
    let loads = [(1, IDLE), (2, HOLDING), (3, BUSY)];
    assert!(story.plan(0, &loads).releases.is_empty());
    story.now += 2 * IDLE_PATIENCE;
    assert_eq!(story.plan(0, &loads).releases, [id(1)]);
}

#[test]
fn a_container_that_is_too_small_for_the_next_job_makes_way() {
    let mut story = Story::new();
    story.grant([1]);
    story.plan(1, &[]);
    story.now += 2 * IDLE_PATIENCE;
    let size = Resource { memory_mb: 4_096, ..SIZE };
    let need = Need { size, tasks: 1, places: BTreeMap::new() };
    let plan = story.fleet.plan(story.now, &[need], &[(id(1).tracker(), IDLE)].into());
    assert_eq!((plan.asks, plan.releases), ([((size, "*".into()), 1)].into(), vec![id(1)]));
}

#[test]
fn a_silent_container_is_replaced_at_once_and_given_back_later() {
    let mut story = Story::new();
    story.grant([1]);
    story.plan(1, &[]);
    story.plan(0, &[(1, BUSY)]);
    let plan = story.plan(1, &[]);
    assert_eq!((counts(&plan)[0], plan.releases.len()), (("*", 1), 0));
    story.now += 2 * RETURN_PATIENCE;
    assert_eq!(story.plan(1, &[]).releases, [id(1)]);
}

#[test]
fn pre_emption_is_free_but_containers_that_never_start_end_the_application() {
    let mut story = Story::new();
    (0..100).for_each(|number| story.start_and_end(number, -102));
    assert!(story.fleet.fault.is_none() && story.fleet.shunned_hosts(2).is_empty());
    (0..MAX_FAILED_STARTS).for_each(|number| story.start_and_end(number.into(), 127));
    assert!(story.fleet.shunned_hosts(1).is_empty(), "the only node must stay");
    assert_eq!(story.fleet.shunned_hosts(2), ["ash"]);
    assert!(story.fleet.fault.unwrap().starts_with("no container starts"));
}

#[test]
fn a_bad_node_ends_nothing_while_another_is_still_starting_its_container() {
    let mut story = Story::new();
    story.fleet.add(story.now, id(100), "birch".into(), SIZE, Phase::Granted);
    story.plan(1, &[]);
    for number in 0..2 * u64::from(MAX_FAILED_STARTS) {
        story.fleet.add(story.now, id(number), "ash".into(), SIZE, Phase::Starting);
        story.fleet.on_ended(&ContainerEnd {
            id: id(number),
            exit_status: 127,
            ..Default::default()
        });
    }
    assert_eq!(story.fleet.fault, None);
}
