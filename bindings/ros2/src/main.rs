//! A ROS 2 node that stands in for stereo_image_proc.

mod arguments;
mod graph;
mod health;
mod inputs;
mod pairing;
mod parameters;
mod stereo;

use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context as _, Result};
use arguments::{Arguments, USAGE};
use crossbeam_channel::{bounded, select};
use graph::{IMAGE_WINDOW, SMALL_WINDOW};
use health::Health;
use inputs::{Inputs, Pair};
use parameters::Parameters;
use ros2_client::log::LogLevel;
use ros2_client::{Node, Publisher, rosout};
use stereo::Stereo;
use vergence::ros::{
    CameraInfo, Context, Definition, DiagnosticArray, Header, Kind, Level, Message, PRODUCTS, Product,
};
use vergence::{Output, Outputs};

fn main() -> ExitCode {
    let words: Vec<String> =
        std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).collect();
    if words.iter().any(|word| word == "--help" || word == "-h") {
        println!("{USAGE}");
        return ExitCode::SUCCESS;
    }
    match Arguments::parse(&words).and_then(|arguments| StereoNode::new(&arguments)?.run()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

struct StereoNode {
    publishers: Vec<(&'static Product, Publisher<Message>)>,
    diagnostics: Publisher<Message>,
    parameters: graph::Current,
    inputs: Inputs,
    stereo: Stereo,
    health: Health,
    /// The trouble that was logged last, so that it is not logged each second.
    logged: String,
    node: Node,
}

impl StereoNode {
    fn new(arguments: &Arguments) -> Result<Self> {
        let (parameters, warnings) = Parameters::new(&arguments.parameters)?;
        stereo::check_settings(&parameters.settings)?;
        let (mut graph, current) = graph::join(arguments, &parameters)?;
        let spinner = graph.node.spinner()?;
        std::thread::Builder::new()
            .name("graph".into())
            .spawn(|| futures::executor::block_on(spinner.spin()))?;

        let mut advertise = |topic, kind, is_large: bool| {
            let is_reliable = !(is_large && parameters.behavior.publish_best_effort);
            graph.advertise(
                &arguments.resolve(topic),
                kind,
                is_reliable,
                if is_large { IMAGE_WINDOW } else { SMALL_WINDOW },
            )
        };
        let diagnostics = advertise("/diagnostics", Kind::of::<DiagnosticArray>(), false)?;
        let publishers = PRODUCTS
            .iter()
            .map(|product| Ok((product, advertise(product.topic, product.kind, is_large(product))?)));
        let publishers = publishers.collect::<Result<_>>()?;
        let inputs = Inputs::start(&mut graph, arguments, &parameters)?;
        let node = graph.node;
        arguments.warnings.iter().chain(&warnings).for_each(|warning| log(&node, LogLevel::Warn, warning));
        log(&node, LogLevel::Info, &format!("reading {}", inputs.image_topics.join(" and ")));
        let (stereo, health) = (Stereo::new(parameters.behavior.baseline_m), Health::new());
        Ok(Self {
            publishers,
            diagnostics,
            parameters: current,
            inputs,
            stereo,
            health,
            logged: String::new(),
            node,
        })
    }

    /// Works until Ctrl-C or SIGTERM.
    fn run(mut self) -> Result<()> {
        let (stop, stopped) = bounded(1);
        ctrlc::set_handler(move || stop.try_send(()).unwrap_or_default())?;
        loop {
            select! {
                recv(stopped) -> _ => return Ok(()),
                recv(self.inputs.pairs) -> pair => self.serve(pair.context("the thread that receives images has ended")?),
                default(health::PERIOD.saturating_sub(self.health.reported.elapsed())) => {}
            }
            if self.health.reported.elapsed() >= health::PERIOD {
                self.report();
            }
        }
    }

    fn subscribed(&self) -> impl Iterator<Item = &(&'static Product, Publisher<Message>)> {
        self.publishers.iter().filter(|(_, publisher)| publisher.get_subscription_count(&self.node) > 0)
    }

    fn wanted(&self) -> Outputs {
        self.subscribed().flat_map(|(product, _)| product.needs).copied().collect()
    }

    fn serve(&mut self, pair: Pair) {
        let (started, outputs) = (Instant::now(), self.wanted());
        if outputs == Outputs::default() {
            return;
        }
        let Parameters { behavior, settings } = self.parameters.get();
        let header = pair.images[0].header.clone();
        let context = Context { header, ground_frame: behavior.ground_frame, has_color: behavior.use_color };
        let results = self.stereo.process(pair, settings, outputs);
        self.stereo.notices.drain(..).for_each(|notice| log(&self.node, LogLevel::Info, &notice));
        let results = match results {
            Ok(results) => results,
            Err(error) => return self.health.note_failure(&error),
        };
        let is_refused = |(product, publisher): &&(&Product, Publisher<Message>)| {
            (product.make)(&results, &context).is_some_and(|message| publisher.publish(message).is_err())
        };
        let unsent: Vec<_> = self.subscribed().filter(is_refused).map(|(product, _)| product.topic).collect();
        self.health.note_result(&context.header.frame_id, started.elapsed(), results.warnings(), &unsent);
    }

    fn report(&mut self) {
        let name = format!("{}: stereo", self.node.fully_qualified_name());
        let status = self.health.report(&name, &self.inputs, self.wanted(), self.stereo.state());
        if status.level != Level::OK && status.message != self.logged {
            log(
                &self.node,
                if status.level == Level::WARN { LogLevel::Warn } else { LogLevel::Error },
                &status.message,
            );
        }
        self.logged.clone_from(&status.message);
        let header = Header::new(self.node.time_now().to_nanos().max(0) as u64, "");
        // One that finds no room is followed by the next in a second.
        self.diagnostics.publish(DiagnosticArray { header, status: vec![status] }.into()).ok();
    }
}

/// Whether its messages have a value for each pixel.
fn is_large(product: &Product) -> bool {
    product.kind.name != CameraInfo::NAME && !matches!(product.needs, [] | [Output::Map])
}

/// Writes to stderr and to `/rosout`.
fn log(node: &Node, level: LogLevel, text: &str) {
    eprintln!("[{}] {text}", format!("{level:?}").to_uppercase());
    rosout!(*node, level, "{text}");
}
