//! How a stage declares its kernel launches. Nothing here calls the driver.

use bytemuck::Pod;
use vergence_core::Size;

use super::{Buf, BufId, Element, Plan, Spec};

/// A `.cu` file and the headers that it includes, each as name and text.
#[derive(Clone, Copy, Debug)]
pub struct KernelFile {
    /// The file's name.
    pub name: &'static str,
    /// Its contents.
    pub text: &'static str,
    /// What it may include.
    pub headers: &'static [(&'static str, &'static str)],
    /// Each gives a launch some of the constants that the file needs.
    pub constants: &'static [fn(&mut Launch)],
}

/// A number that a kernel can be compiled with.
pub trait Constant: std::fmt::Debug + Sized {
    fn literal(self) -> String {
        format!("{self:?}")
    }
}

impl Constant for f32 {
    /// Rust prints enough digits to give the same float again.
    fn literal(self) -> String {
        format!("{self:?}f")
    }
}

impl Constant for f64 {}

macro_rules! integer_constants {
    ($($integer:ty),*) => { $(impl Constant for $integer {})* };
}
integer_constants!(i8, u8, i16, u16, i32, u32, i64, usize, isize);

/// Gives a launch Rust's constants, under their own names.
#[macro_export]
macro_rules! constants {
    ($launch:expr; $($name:ident),*) => { $($launch.constant(stringify!($name), $name);)* };
}
pub use constants;

/// A kernel's argument. Buffers arrive as `Plane<T>`.
#[derive(Clone, Debug, PartialEq)]
pub enum Arg {
    Input(BufId),
    Output(BufId),
    Value(Vec<u8>),
}

/// One kernel launch. Arguments are passed in the order in which they are added.
#[derive(Clone, Debug)]
pub struct Launch {
    /// The file that holds the kernel.
    pub source: KernelFile,
    /// The kernel's name.
    pub entry: &'static str,
    /// The macros that it is compiled with.
    pub defines: Vec<(&'static str, String)>,
    /// Blocks along x, y and z.
    pub grid: [u32; 3],
    /// Threads per block along x, y and z.
    pub block: [u32; 3],
    /// The kernel's arguments.
    pub args: Vec<Arg>,
}

impl Launch {
    /// A compile-time constant. Each different set compiles the whole file again.
    pub fn define(&mut self, name: &'static str, value: impl TryInto<i64>) -> &mut Self {
        self.constant(name, value.try_into().ok().expect("a kernel constant fits in 64 bits"))
    }

    /// As [`define`](Self::define), for floats too.
    pub fn constant(&mut self, name: &'static str, value: impl Constant) -> &mut Self {
        self.defines.push((name, value.literal()));
        self
    }

    /// Blocks along x, y and z, and threads per block.
    pub fn shape(&mut self, grid: [usize; 3], block: [usize; 3]) -> &mut Self {
        (self.grid, self.block) = (grid.map(|n| n as u32), block.map(|n| n as u32));
        self
    }

    /// Enough blocks of 32×8 threads to give each element of `size` a thread.
    pub fn cover(&mut self, size: Size) -> &mut Self {
        self.shape([size.width.div_ceil(32), size.height.div_ceil(8), 1], [32, 8, 1])
    }

    /// As [`cover`](Self::cover), with a thread for each four elements of a row.
    pub fn cover_quads(&mut self, size: Size) -> &mut Self {
        self.cover(Size::new(size.width.div_ceil(4), size.height))
    }

    /// A buffer that the kernel only reads.
    pub fn input<T>(&mut self, buffer: Buf<T>) -> &mut Self {
        self.args.push(Arg::Input(buffer.id));
        self
    }

    /// A buffer that the kernel writes, and may also read.
    pub fn output(&mut self, buffer: impl Into<BufId>) -> &mut Self {
        self.args.push(Arg::Output(buffer.into()));
        self
    }

    /// A number or a `repr(C)` struct. Unlike a constant, it changes with no new compilation.
    pub fn value(&mut self, value: impl Pod) -> &mut Self {
        self.args.push(Arg::Value(bytemuck::bytes_of(&value).to_vec()));
        self
    }
}

/// A node of a frame's graph.
#[derive(Clone, Debug)]
pub enum Command {
    Launch(Launch),
    Fill(BufId, u8),
}

impl Command {
    /// Each buffer that it touches, and whether it writes to it.
    pub(crate) fn accesses(&self) -> Vec<(BufId, bool)> {
        let access = |arg: &Arg| match *arg {
            Arg::Input(id) => Some((id, false)),
            Arg::Output(id) => Some((id, true)),
            Arg::Value(_) => None,
        };
        match self {
            Self::Launch(launch) => launch.args.iter().filter_map(access).collect(),
            Self::Fill(id, _) => vec![(*id, true)],
        }
    }
}

/// The GPU's version of a plan. Commands that share no written buffer may run at the same time.
pub struct Kernels {
    /// The plan's buffers, then the scratch buffers.
    pub buffers: Vec<Spec>,
    /// Each command, after the index of its step.
    pub commands: Vec<(usize, Command)>,
    step: usize,
}

impl Kernels {
    /// Asks each of the plan's stages for its launches.
    pub fn of(plan: &Plan) -> Self {
        let mut kernels = Self { buffers: plan.buffers.clone(), commands: Vec::new(), step: 0 };
        for (index, step) in plan.steps.iter().enumerate() {
            kernels.step = index;
            step.stage.cuda(&mut kernels);
        }
        kernels
    }

    /// A buffer that only the GPU needs. It starts as zeros and keeps its contents between frames.
    pub fn scratch<T: Element>(&mut self, name: &'static str, size: Size) -> Buf<T> {
        Spec::push(&mut self.buffers, name, size, None)
    }

    /// Sets every byte of `buffer`, in each frame.
    pub fn fill<T>(&mut self, buffer: Buf<T>, byte: u8) {
        self.commands.push((self.step, Command::Fill(buffer.id, byte)));
    }

    /// Launches the `extern "C"` kernel named `entry`, by default as a single thread.
    pub fn launch(&mut self, source: KernelFile, entry: &'static str) -> &mut Launch {
        let mut launch =
            Launch { source, entry, defines: Vec::new(), grid: [1; 3], block: [1; 3], args: Vec::new() };
        source.constants.iter().for_each(|define| define(&mut launch));
        self.commands.push((self.step, Command::Launch(launch)));
        match self.commands.last_mut() {
            Some((_, Command::Launch(launch))) => launch,
            _ => unreachable!("a launch was just pushed"),
        }
    }

    /// The commands that are kernels.
    pub fn launches(&self) -> impl Iterator<Item = &Launch> {
        self.commands.iter().filter_map(|(_, command)| match command {
            Command::Launch(launch) => Some(launch),
            Command::Fill(..) => None,
        })
    }
}
