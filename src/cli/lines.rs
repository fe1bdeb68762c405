//! `vergence lines`.

use std::path::PathBuf;

use ::image::RgbImage;

use crate::io::output::atomic::{refuse_existing, write_atomic};
use crate::io::output::{lines, png};
use crate::io::source::picture;
use crate::lines::ColorMap;
use crate::stages::lines::GRAY_NOTICE;
use crate::{Backend, Settings, ops};

/// Find painted lines in one image
#[derive(clap::Args)]
#[command(after_help = "Example:\n  vergence lines course.jpg --out found --colors course.toml")]
pub(super) struct Args {
    /// The image
    image: PathBuf,
    /// The folder for lines/000000.png (the mask), lines/000000.json and preview/000000.png
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// A color map from `vergence learn-colors` [default: the built-in map]
    #[arg(long, value_name = "FILE")]
    colors: Option<PathBuf>,
    /// From -3 to 3; more finds fainter paint, and more that is not paint [default: 0]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    sensitivity: Option<f32>,
    /// A TOML file of settings, or the summary.json of a run; flags override it
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Where to compute; for one image the CPU is done before a GPU has started [default: cpu]
    #[arg(long)]
    backend: Option<Backend>,
    /// Replace earlier results in --out
    #[arg(long)]
    overwrite: bool,
}

impl Args {
    fn settings(&self) -> crate::Result<Settings> {
        let mut settings = self.config.as_ref().map_or_else(|| Ok(Settings::default()), Settings::read)?;
        let configured = if settings.backend == Backend::Auto { Backend::Cpu } else { settings.backend };
        settings.backend = self.backend.unwrap_or(configured);
        settings.lines.sensitivity = self.sensitivity.unwrap_or(settings.lines.sensitivity);
        if let Some(path) = &self.colors {
            settings.lines.colors = ColorMap::load(path)?;
        }
        Ok(settings)
    }

    fn path(&self, kind: &str, extension: &str) -> PathBuf {
        self.out.join(kind).join("000000").with_extension(extension)
    }
}

pub(super) fn run(args: Args) -> anyhow::Result<()> {
    let (settings, image) = (args.settings()?, picture::read(&args.image)?);
    let (found, map, size) =
        (ops::find_lines(image.view(), &settings)?, &settings.lines.colors, image.size());
    if !image.format().has_color() && !map.is_trained() {
        eprintln!("warning: {GRAY_NOTICE}");
    }

    let rgba = ops::rgba(image.view())?;
    let mut preview = RgbImage::from_fn(size.width as u32, size.height as u32, |x, y| {
        let [r, g, b, _] = rgba[(x as usize, y as usize)];
        [r, g, b].into()
    });
    lines::draw_parts(found.mask.view(), &found.lines, &mut preview);
    let files = lines::files(found.mask.view(), &found.lines, map).into_iter();
    let mut files: Vec<_> = files.map(|(extension, bytes)| (args.path("lines", extension), bytes)).collect();
    files.push((args.path("preview", "png"), png::rgb8(size, &preview)));

    files.iter().try_for_each(|(path, _)| refuse_existing(path, args.overwrite))?;
    files.iter().try_for_each(|(path, bytes)| write_atomic(path, bytes))?;
    let (count, state) = (found.lines.len(), map.state());
    let plural = if count == 1 { "" } else { "s" };
    super::print(format!(
        "{count} line{plural} with the {state} color map; see {}",
        args.path("preview", "png").display()
    ))
}
