use super::{Color, WhiteLevel, red_site};
use crate::PixelFormat;
use crate::plan::{Kernels, Source, kernel_source};

const SOURCE: Source = kernel_source!("color.cu");

pub(super) fn white_level(stage: &WhiteLevel, kernels: &mut Kernels) {
    kernels.fill(stage.white, 0);
    let [left, right] = stage.raw;
    let launch = kernels.launch(SOURCE, "color_white_level").shape([left.size.height, 1, 1], [128, 1, 1]);
    launch.input(left).input(right).output(stage.white);
}

pub(super) fn color(stage: &Color, kernels: &mut Kernels) {
    let entry = match stage.format {
        PixelFormat::Gray8 => "color_gray8",
        PixelFormat::Gray16 => "color_gray16",
        PixelFormat::Rgb8 => "color_rgb",
        PixelFormat::Bgr8 => "color_bgr",
        PixelFormat::Rgba8 => "color_rgba",
        PixelFormat::Bgra8 => "color_bgra",
        PixelFormat::Yuyv => "color_yuyv",
        PixelFormat::Uyvy => "color_uyvy",
        PixelFormat::Nv12 => "color_nv12",
        _ => "color_bayer",
    };
    let launch = kernels.launch(SOURCE, entry).cover_quads(stage.rgb.size).input(stage.raw).output(stage.rgb);
    if let Some((x, y)) = red_site(stage.format) {
        launch.value(x as i32).value(y as i32);
    } else if stage.format == PixelFormat::Gray16 {
        launch.input(stage.white);
    }
}
