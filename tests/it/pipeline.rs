//! The pipeline, as a program that embeds it sees it.

mod gpu;

use std::thread;

use vergence::pipeline::{Overload, Pipeline, Replies, Submitter};
use vergence::{Backend, Config, Engine, Error, Image, Matcher, Output, Outputs, PixelFormat, Results, Size};

const SIZE: Size = Size::new(64, 32);

fn config(backend: Backend) -> Config {
    let mut config = Config::new(SIZE, PixelFormat::Gray8);
    let settings = &mut config.settings;
    (settings.backend, settings.matcher, settings.disparities) = (backend, Matcher::Ssd, 16);
    settings.threads = Some(1);
    config
}

/// A textured plane whose texture and disparity follow from `seed`.
fn pair(seed: u64) -> (Image, Image) {
    let mut left = vec![0; SIZE.pixels()];
    fastrand::Rng::with_seed(seed).fill(&mut left);
    let mut right = left.clone();
    right.rotate_left(1 + seed as usize % 13);
    let image = |bytes| Image::new(bytes, SIZE, PixelFormat::Gray8).unwrap();
    (image(left), image(right))
}

fn bits(results: &Results) -> Vec<u32> {
    results.disparity().unwrap().iter().map(|disparity| disparity.to_bits()).collect()
}

/// What one engine on one thread makes of the first `count` pairs.
fn expected(config: Config, count: u64) -> Vec<Vec<u32>> {
    let mut engine = Engine::new(config).unwrap();
    (0..count)
        .map(pair)
        .map(|(left, right)| bits(&engine.process(left.view(), right.view()).unwrap()))
        .collect()
}

fn submit(submitter: &Submitter, seed: u64) {
    let (left, right) = pair(seed);
    submitter.submit(left, right, seed).unwrap();
}

fn receive(replies: &Replies) -> Vec<u32> {
    bits(&replies.recv().unwrap().unwrap().results.unwrap())
}

#[test]
fn eight_threads_each_get_their_own_results_in_order() {
    let expected = expected(config(Backend::Reference), 64);
    let pipeline = Pipeline::start(config(Backend::Auto)).unwrap();
    thread::scope(|scope| {
        for (first, mine) in (0..).step_by(8).zip(expected.chunks(8)) {
            let (submitter, replies) = pipeline.channel(Overload::Block);
            scope.spawn(move || {
                // Together the threads get much further ahead than there are result buffers.
                for (first, batch) in (first..).step_by(4).zip(mine.chunks(4)) {
                    (first..first + 4).for_each(|seed| submit(&submitter, seed));
                    batch.iter().for_each(|expected| assert!(receive(&replies) == *expected));
                }
                drop(submitter);
                assert!(replies.recv().unwrap().is_none());
            });
        }
    });
    assert_eq!(pipeline.finish().unwrap().processed, 64);
}

#[test]
fn parameters_change_while_running_unless_they_need_new_buffers() {
    let edit = |config: &mut Config| config.settings.min_disparity = 4;
    let mut edited = config(Backend::Cpu);
    edit(&mut edited);
    let (before, after) = (expected(config(Backend::Cpu), 1).remove(0), expected(edited, 1).remove(0));
    assert!(before != after);

    let pipeline = Pipeline::start(config(Backend::Auto)).unwrap();
    let (submitter, replies) = pipeline.channel(Overload::Block);
    let next = || {
        submit(&submitter, 0);
        receive(&replies)
    };
    assert!(next() == before);
    pipeline.reconfigure(edit).unwrap();
    assert!(next() == after);
    let refused = pipeline.reconfigure(|config| config.settings.disparities = 32);
    assert!(matches!(refused, Err(Error::Settings(_))), "{refused:?}");
    assert!(next() == after);
}

#[test]
fn changes_from_several_threads_all_take_effect() {
    let pipeline = Pipeline::start(config(Backend::Cpu)).unwrap();
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                (0..5).try_for_each(|_| pipeline.reconfigure(|config| config.settings.min_disparity += 1))
            });
        }
    });
    assert_eq!(pipeline.program().config().settings.min_disparity, 20);
}

#[test]
fn outputs_can_be_switched_off_and_queued_pairs_outlive_the_finish() {
    let mut config = config(Backend::Cpu);
    config.outputs = config.outputs.with(Output::Left);
    let pipeline = Pipeline::start(config).unwrap();
    assert!(pipeline.select_outputs(Outputs::of(&[Output::Reason])).is_err());
    pipeline.select_outputs(Outputs::of(&[Output::Left])).unwrap();
    let (submitter, replies) = pipeline.channel(Overload::Block);
    (0..3).for_each(|seed| submit(&submitter, seed));
    pipeline.finish().unwrap();
    let results: Vec<_> =
        std::iter::from_fn(|| replies.recv().unwrap()).map(|reply| reply.results.unwrap()).collect();
    assert_eq!(results.len(), 3);
    assert!(results[2].left().is_some() && results[2].disparity().is_none());
    assert!(matches!(submitter.submit(pair(0).0, pair(0).1, 0), Err(Error::Stopped(_))));
}

#[test]
fn an_engine_that_cannot_be_built_is_an_error_at_the_start() {
    let mut config = config(Backend::Cpu);
    config.settings.disparities = 0;
    assert!(matches!(Pipeline::start(config), Err(Error::Settings(_))));
}
