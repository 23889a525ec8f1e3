//! The stages of a run: those of a manifest, their rounds, and a sample before each total order.

use std::collections::BTreeMap;
use std::ffi::OsString;

use anyhow::{Context, Result, bail, ensure};
use millrun::model::settings::{JOB_NAME, OUTPUT_FORMAT};
use millrun::runner::protocol::{Outline, Plan, PlanRequest, Question, StageOutline};
use millrun::runner::{MAX_STAGES, for_stage};
use millrun::{OutputFormat, Settings};
use serde::{Deserialize, Serialize};

use crate::names;
use crate::plan::{self, Arguments, Place, Upstream, reference};

/// Comes before a [`Pipeline`] in JSON, as the program's first argument.
pub const STAGES_OPTION: &str = "--stages";

/// Stands for the command line's inputs, after an `@`.
const GIVEN_INPUT: &str = "input";

/// The options whose values may be `@STAGE`. The last two get its output as text.
const READING: [&str; 4] = ["input", "rightinput", "broadcast", "stagefiles"];

/// A manifest's stages, in its order.
#[derive(Default, Serialize, Deserialize)]
pub struct Pipeline {
    pub stages: Vec<Stage>,
    /// The manifest's own settings, which a stage's beat.
    pub shared: Settings,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Stage {
    pub name: String,
    /// Streaming's options without their dash, each with a value, which a flag's is empty.
    pub options: Vec<(String, String)>,
    pub settings: Settings,
    /// How often it runs, each time on its own output.
    pub repeat: Option<u32>,
    /// The counter, as `GROUP,NAME`, that ends the rounds by being zero.
    pub repeat_while: Option<String>,
}

impl Stage {
    fn values<'a>(&'a self, names: &'a [&str]) -> impl Iterator<Item = &'a str> {
        self.options.iter().filter(|(name, _)| names.contains(&&**name)).map(|(_, value)| &**value)
    }

    fn has(&self, option: &str) -> bool {
        self.values(&[option]).next().is_some()
    }

    fn named_stages<'a>(&'a self, options: &'a [&str]) -> impl Iterator<Item = &'a str> {
        self.values(options).filter_map(|value| Some(reference(value.as_ref())?.0))
    }
}

impl Pipeline {
    /// Gives each stage without an input the one before it, and refuses what could never run.
    pub fn checked(mut self) -> Result<Self> {
        let (count, mut known) = (self.stages.len(), vec![GIVEN_INPUT.to_owned()]);
        for (stage, number) in self.stages.iter_mut().zip(1..) {
            if !stage.has("input") {
                stage.options.push(("input".into(), format!("@{}", known[known.len() - 1])));
            }
            check(stage, &known, number == count)
                .with_context(|| format!("in stage {:?}", stage.name))?;
            known.push(stage.name.clone());
        }
        Ok(self)
    }

    /// A stage's output is binary unless it is kept, or is wanted as files.
    fn is_binary(&self, stage: &Stage) -> bool {
        let is_shipped = |by: &Stage| by.named_stages(&READING[2..]).any(|it| it == stage.name);
        !(stage.has("output") || stage.has("outputformat") || self.stages.iter().any(is_shipped))
    }

    /// A format that is unknown is refused when the stage is planned.
    fn format(&self, stage: &Stage, settings: &Settings) -> OutputFormat {
        if self.is_binary(stage) {
            return OutputFormat::SequenceFile;
        }
        let named = stage.values(&["outputformat"]).next().or(settings.get(OUTPUT_FORMAT));
        named.and_then(|class| class.parse().ok()).unwrap_or_default()
    }

    /// The options of `stage`, and then those of the command line that it leaves open.
    fn arguments(
        &self,
        stage: &Stage,
        round: u32,
        given: &Arguments,
        is_last: bool,
    ) -> Vec<OsString> {
        let mut options: Vec<(&str, OsString)> = Vec::new();
        let (mut is_first_input, mut reads_given) = (true, false);
        for (name, value) in &stage.options {
            if name == "input" && std::mem::take(&mut is_first_input) && round > 1 {
                options.push((name, format!("@{}", stage.name).into()));
            } else if value.strip_prefix('@') == Some(GIVEN_INPUT) && READING.contains(&&**name) {
                reads_given = true;
                let dot =
                    |path| if reference(path).is_some() { "./".as_ref() } else { "".as_ref() };
                options.extend(
                    given
                        .all("input")
                        .map(|path| (&**name, [dot(path), path].into_iter().collect())),
                );
            } else if name != "output" {
                options.push((name, value.into()));
            }
        }
        if !is_last && self.is_binary(stage) {
            options.push(("outputformat", "SequenceFileOutputFormat".into()));
        }
        let is_map_only = stage.values(&["reducer"]).any(|reducer| reducer == "NONE");
        let applies = |name| match name {
            "input" => false,
            "output" | "cmdenv" => true,
            _ if stage.has(name) => false,
            "inputformat" | "inputreader" => reads_given,
            "outputformat" | "lazyOutput" => is_last,
            "numReduceTasks" => !is_map_only,
            _ => true,
        };
        options.extend(
            given.iter().filter(|(name, _)| applies(*name)).map(|(name, it)| (name, it.into())),
        );
        let words = |(name, value): (&str, OsString)| {
            [format!("-{name}").into()]
                .into_iter()
                .chain(Arguments::takes_value(name).then_some(value))
        };
        options.into_iter().flat_map(words).collect()
    }
}

fn check(stage: &Stage, known: &[String], is_last: bool) -> Result<()> {
    let is_plain = |it: char| it.is_alphanumeric() || it == '_' || it == '-';
    ensure!(
        !stage.name.is_empty() && stage.name.chars().all(is_plain) && !known.contains(&stage.name),
        "it needs a name of its own\nhelp: use letters, digits, _ and -, and not {GIVEN_INPUT:?}"
    );
    if let Some(unknown) =
        stage.named_stages(&READING).find(|it| !known.iter().any(|name| name == it))
    {
        bail!("no stage before it is named {unknown:?}\nhelp: it can read @{}", known.join(", @"));
    }
    ensure!(
        !(is_last && stage.has("output")),
        "the last stage writes the output that the command line names\nhelp: leave out `output`"
    );
    ensure!(
        stage.repeat.is_none() || !(is_last || stage.has("output")),
        "a stage that repeats cannot write an output\nhelp: add a stage after it that does"
    );
    ensure!(stage.repeat != Some(0), "`repeat` must be at least 1");
    ensure!(
        stage.repeat_while.as_ref().is_none_or(|it| stage.repeat.is_some() && it.contains(',')),
        "`while` needs a counter, and a limit\nhelp: write while = \"GROUP,NAME\" and repeat = 100"
    );
    Ok(())
}

/// One job to run.
struct Node {
    outline: StageOutline,
    args: Vec<OsString>,
    /// The manifest's stage that it is a round of.
    stage: Option<usize>,
    round: u32,
    place: Place,
}

/// The jobs that follow from the answers so far.
pub struct Graph<'a> {
    pipeline: &'a Pipeline,
    nodes: Vec<Node>,
    question: Option<Question>,
}

impl<'a> Graph<'a> {
    pub fn new(pipeline: &'a Pipeline, args: &[OsString], request: &PlanRequest) -> Result<Self> {
        let mut graph = Self { pipeline, nodes: Vec::new(), question: None };
        let given = plan::parse(args)?;
        let (mut latest, mut answers) = (BTreeMap::new(), request.answers.iter());
        if pipeline.stages.is_empty() {
            graph.add("streamjob", args.to_vec(), None, 1, &latest)?;
            return Ok(graph);
        }
        for option in ["mapper", "combiner", "reducer", "rightinput", "broadcast"] {
            ensure!(!given.has(option), "a pipeline takes no -{option}\nhelp: give it to a stage");
        }
        for (index, stage) in pipeline.stages.iter().enumerate() {
            let is_last = index + 1 == pipeline.stages.len();
            for round in 1..=stage.repeat.unwrap_or(1) {
                let args = pipeline.arguments(stage, round, &given, is_last);
                let number = graph.add(&stage.name, args, Some(index), round, &latest)?;
                let output = stage.values(&["output"]).next();
                let settings = graph.settings(number, request);
                let output = output.map(|path| plan::kept_output(path, &settings));
                graph.nodes[number as usize].outline.output = output.transpose()?;
                let format = pipeline.format(stage, &settings);
                latest.insert(stage.name.clone(), Upstream::new(number, format, &settings)?);

                let Some((group, name)) =
                    stage.repeat_while.as_ref().and_then(|it| it.split_once(','))
                else {
                    continue;
                };
                match answers.next() {
                    None => {
                        graph.question = Some(Question {
                            stage: number,
                            group: group.into(),
                            name: name.into(),
                        });
                        // A later round no longer reads the first input.
                        let own =
                            stage.values(&READING[..1]).skip(1).chain(stage.values(&READING[1..]));
                        let later =
                            pipeline.stages[index + 1..].iter().flat_map(|it| it.values(&READING));
                        let names =
                            own.chain(later).filter_map(|it| Some(reference(it.as_ref())?.0));
                        for held in names.chain([&*stage.name]).filter_map(|name| latest.get(name))
                        {
                            graph.nodes[held.stage as usize].outline.is_held = true;
                        }
                        return Ok(graph);
                    }
                    Some(0) => break,
                    Some(value) => ensure!(
                        Some(round) != stage.repeat,
                        "stage {:?} has run {round} times, and its counter {name} is still {value}\n\
                         help: raise `repeat`",
                        stage.name
                    ),
                }
            }
        }
        Ok(graph)
    }

    /// Returns the job's number.
    fn add(
        &mut self,
        name: &str,
        args: Vec<OsString>,
        stage: Option<usize>,
        round: u32,
        latest: &BTreeMap<String, Upstream>,
    ) -> Result<u32> {
        ensure!(self.nodes.len() < MAX_STAGES, "the pipeline has more than {MAX_STAGES} stages");
        let arguments = plan::parse(&args)?;
        let values = READING.iter().flat_map(|option| arguments.all(option));
        let named = values.filter_map(|value| latest.get_key_value(reference(value)?.0));
        let upstream: BTreeMap<_, _> = named.map(|(name, it)| (name.clone(), it.clone())).collect();
        let reads = upstream.values().map(|it| it.stage).collect();
        let mut outline = StageOutline { name: name.into(), reads, ..StageOutline::default() };
        let mut place = Place { upstream, is_sample: false, sample: None };
        if plan::is_total_order(&arguments) {
            let own =
                StageOutline { name: format!("{name}-sample"), is_sample: true, ..outline.clone() };
            let own_place = Place { is_sample: true, ..place.clone() };
            place.sample = Some(self.nodes.len() as u32);
            outline.reads.extend(place.sample);
            self.nodes.push(Node {
                outline: own,
                args: args.clone(),
                stage,
                round,
                place: own_place,
            });
        }
        self.nodes.push(Node { outline, args, stage, round, place });
        Ok(self.nodes.len() as u32 - 1)
    }

    /// The command line's beat the stage's, which beat the manifest's.
    fn settings(&self, number: u32, request: &PlanRequest) -> Settings {
        let (node, mut settings) = (&self.nodes[number as usize], request.settings.clone());
        let Some(index) = node.stage else { return settings };
        let stage = &self.pipeline.stages[index];
        let mut inputs = stage.values(&READING[..3]).map(|value| reference(value.as_ref()));
        let reads_files = inputs.any(|it| it.is_none_or(|(name, _)| name == GIVEN_INPUT));
        let is_kept = stage.has("output") || index + 1 == self.pipeline.stages.len();
        settings = for_stage(settings, reads_files, is_kept);
        for (name, value) in stage.settings.iter() {
            if settings.get(name).is_none_or(|given| Some(given) == self.pipeline.shared.get(name))
            {
                settings.set(name, value);
            }
        }
        settings.set(JOB_NAME, &node.outline.name);
        settings.set(names::ROUND, node.round);
        settings
    }

    pub fn outline(self) -> Outline {
        let stages = self.nodes.into_iter().map(|node| node.outline).collect();
        Outline { stages, question: self.question }
    }

    pub fn plan(&self, request: PlanRequest) -> Result<Plan> {
        let node = self.nodes.get(request.stage as usize).context("there is no such stage")?;
        let settings = self.settings(request.stage, &request);
        plan::plan(&node.args, &node.place, PlanRequest { settings, ..request })
    }
}
