//! From a plan's launches to modules and CUDA graphs.
#![allow(unsafe_code)]

use std::collections::HashMap;
use std::sync::Arc;

use rayon::prelude::*;
use vergence_core::Result;

use super::{Instructions, trace};
use crate::cuda::{Compiler, Context, Event, Graph, GraphBuilder, Module, Pitched, Unit, driver_version};
use crate::plan::{Arg, BufId, Command, Kernels, Launch, Plan, Spec};

/// The compilation that `launch` needs.
pub fn unit(launch: &Launch, arch: u32, instructions: Instructions) -> Unit {
    let mut options = vec![
        format!("--gpu-architecture=sm_{arch}"),
        "--std=c++17".into(),
        // A fused multiply-add rounds differently from the CPU's two operations.
        "--fmad=false".into(),
        format!("-DPLAIN={}", u8::from(instructions == Instructions::Plain)),
    ];
    options.extend(launch.defines.iter().map(|(name, value)| format!("-D{name}={value}")));
    let source = launch.source;
    Unit { name: source.name, text: source.text, headers: source.headers, options }
}

/// A buffer that a copy outside the graph fills or reads, and the event that orders the two.
pub(super) type Gate<'a> = (BufId, &'a Event);

/// Lets a stage start as soon as its own image is there, and a result leave as soon as it is done.
#[derive(Default)]
pub(super) struct Gates<'a> {
    pub arrivals: Vec<Gate<'a>>,
    pub departures: Vec<Gate<'a>>,
    /// Those of the latter that the host works on during the frame.
    pub hurried: Vec<BufId>,
}

enum Node<'a> {
    Arrival(Gate<'a>),
    /// With its stage's name.
    Command(&'a str, &'a Command),
    Departure(Gate<'a>),
}

impl Node<'_> {
    fn accesses(&self) -> Vec<(BufId, bool)> {
        match self {
            Self::Arrival((id, _)) => vec![(*id, true)],
            Self::Command(_, command) => command.accesses(),
            Self::Departure((id, _)) => vec![(*id, false)],
        }
    }
}

/// The modules that an executor has loaded.
pub(super) struct Modules {
    context: Arc<Context>,
    compiler: Compiler,
    instructions: Instructions,
    loaded: HashMap<Unit, Module>,
}

impl Modules {
    pub fn new(context: &Arc<Context>, instructions: Instructions) -> Result<Self> {
        let compiler = Compiler::new(context.card.arch, driver_version()?);
        Ok(Self { context: context.clone(), compiler, instructions, loaded: HashMap::new() })
    }

    fn unit(&self, launch: &Launch) -> Unit {
        unit(launch, self.context.card.arch, self.instructions)
    }

    /// Compiles and loads whatever `kernels` need and is not loaded yet.
    pub fn load(&mut self, kernels: &Kernels) -> Result<()> {
        let mut missing: Vec<Unit> = Vec::new();
        for unit in kernels.launches().map(|launch| self.unit(launch)) {
            if !self.loaded.contains_key(&unit) && !missing.contains(&unit) {
                missing.push(unit);
            }
        }
        let compiler = &self.compiler;
        let cubins: Vec<_> = missing.par_iter().map(|unit| compiler.cubin(unit)).collect();
        for (unit, cubin) in missing.into_iter().zip(cubins) {
            self.loaded.insert(unit, Module::load(&self.context, &cubin?)?);
        }
        Ok(())
    }

    /// A graph of the commands of the chosen steps, on the buffers that `buffer` gives.
    pub fn graph<'a>(
        &self,
        plan: &Plan,
        kernels: &Kernels,
        steps: &[bool],
        gates: Gates<'_>,
        buffer: impl Fn(BufId) -> &'a Pitched,
    ) -> Result<Graph> {
        let commands = kernels.commands.iter().filter(|(step, _)| steps[*step]);
        let mut nodes: Vec<_> = gates.arrivals.into_iter().map(Node::Arrival).collect();
        nodes.extend(commands.map(|(step, command)| Node::Command(plan.steps[*step].name, command)));
        nodes.extend(gates.departures.into_iter().map(Node::Departure));
        let mut graph = GraphBuilder::new(&self.context)?;
        let dependencies = dependencies(&nodes);
        let is_hurried =
            |node: &Node<'_>| matches!(node, Node::Departure((id, _)) if gates.hurried.contains(id));
        let urgent = leading_to(nodes.iter().map(is_hurried).collect(), &dependencies);
        let priorities = on_longest_chain(&dependencies).into_iter().zip(urgent);
        for ((node, (is_critical, is_urgent)), after) in nodes.iter().zip(priorities).zip(dependencies) {
            match node {
                Node::Arrival((_, event)) => graph.wait_for(&after, event)?,
                Node::Departure((_, event)) => graph.record(&after, event)?,
                Node::Command(name, Command::Fill(id, byte)) => {
                    trace::named(name, || graph.fill(&after, buffer(*id), *byte))?
                }
                Node::Command(name, Command::Launch(launch)) => {
                    let function = self.loaded[&self.unit(launch)].function(launch.entry)?;
                    let bytes = |arg: &Arg| match arg {
                        Arg::Input(id) | Arg::Output(id) => {
                            plane_argument(buffer(*id), &kernels.buffers[id.0])
                        }
                        Arg::Value(bytes) => bytes.clone(),
                    };
                    let args: Vec<_> = launch.args.iter().map(bytes).collect();
                    // SAFETY: each stage passes its own kernels' arguments, and the tests run every launch.
                    let add =
                        || unsafe { graph.launch(&after, &function, [launch.grid, launch.block], &args) };
                    trace::named(name, add)?;
                    graph.favor(if is_urgent { 2 } else { is_critical.into() })?;
                }
            }
        }
        graph.finish()
    }
}

/// The bytes of a kernel's `Plane<T>`: pointer, pitch, width, height and padding.
fn plane_argument(buffer: &Pitched, spec: &Spec) -> Vec<u8> {
    let numbers = [buffer.rows().pitch_bytes, spec.size.width, spec.size.height, 0].map(|n| n as i32);
    [&buffer.rows().address.to_ne_bytes(), bytemuck::bytes_of(&numbers)].concat()
}

/// For each node, the earlier ones that it must wait for, less those that another of them waits for.
fn dependencies(nodes: &[Node<'_>]) -> Vec<Vec<usize>> {
    let accesses: Vec<_> = nodes.iter().map(Node::accesses).collect();
    let conflict = |a: usize, b: usize| {
        accesses[a]
            .iter()
            .any(|(id, writes)| accesses[b].iter().any(|(other, too)| id == other && (*writes || *too)))
    };
    let mut ancestors: Vec<Vec<bool>> = Vec::new();
    let direct = |index: usize| {
        let (mut direct, mut reached) = (Vec::new(), vec![false; index]);
        for earlier in (0..index).rev() {
            if !reached[earlier] && conflict(index, earlier) {
                direct.push(earlier);
                reached[earlier] = true;
                reached.iter_mut().zip(&ancestors[earlier]).for_each(|(mine, theirs)| *mine |= theirs);
            }
        }
        ancestors.push(reached);
        direct
    };
    (0..nodes.len()).map(direct).collect()
}

/// Marks every node that a marked one waits for.
fn leading_to(mut marks: Vec<bool>, dependencies: &[Vec<usize>]) -> Vec<bool> {
    for (node, earlier) in dependencies.iter().enumerate().rev() {
        earlier.iter().for_each(|earlier| marks[*earlier] |= marks[node]);
    }
    marks
}

/// For each node, whether no chain of nodes is longer than one through it. Such a chain decides a frame's latency.
fn on_longest_chain(dependencies: &[Vec<usize>]) -> Vec<bool> {
    let (mut before, mut after) = (vec![0; dependencies.len()], vec![0; dependencies.len()]);
    for (node, earlier) in dependencies.iter().enumerate() {
        before[node] = earlier.iter().map(|earlier| before[*earlier] + 1).max().unwrap_or(0);
    }
    for (node, earlier) in dependencies.iter().enumerate().rev() {
        earlier.iter().for_each(|earlier| after[*earlier] = after[*earlier].max(after[node] + 1));
    }
    let longest = before.iter().copied().max().unwrap_or(0);
    before.iter().zip(after).map(|(before, after)| before + after == longest).collect()
}

#[cfg(test)]
mod tests {
    use vergence_core::Size;

    use super::*;
    use crate::plan::KernelFile;

    #[test]
    fn commands_wait_only_for_what_they_conflict_with() {
        let mut kernels = Kernels::of(&Plan::default());
        let [a, b, c] = ["a", "b", "c"].map(|name| kernels.scratch::<u8>(name, Size::new(1, 1)));
        let source = KernelFile { name: "any.cu", text: "", headers: &[], constants: &[] };
        kernels.fill(a, 0);
        kernels.launch(source, "1").input(a).output(b);
        kernels.launch(source, "2").input(a).output(c);
        kernels.launch(source, "3").input(a).input(b);
        kernels.fill(a, 0);
        let commands: Vec<_> =
            kernels.commands.iter().map(|(_, command)| Node::Command("", command)).collect();
        assert_eq!(dependencies(&commands), [vec![], vec![0], vec![0], vec![1], vec![3, 2]]);
        assert_eq!(on_longest_chain(&dependencies(&commands)), [true, true, false, true, true]);
        let marks = vec![false, false, true, false, false];
        assert_eq!(leading_to(marks, &dependencies(&commands)), [true, false, true, false, false]);
    }
}
