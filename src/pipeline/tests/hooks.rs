use super::*;
use crate::Results;
use crate::session::{Advice, LAG_FRAMES, Watcher};

struct Calls<F>(F);

impl<F: FnMut(&Results) -> Result<Advice> + Send> Watcher for Calls<F> {
    fn watch(&mut self, results: &Results, _: &Config) -> Result<Advice> {
        self.0(results)
    }
}

/// Dawdles, then sets a parameter to the number of the frame that it saw.
fn marker() -> impl Watcher {
    Calls(|results: &Results| {
        std::thread::sleep(Duration::from_millis(5));
        let number = results.sequence() as i32;
        let change = Box::new(move |config: &mut Config| config.settings.min_disparity = 100 + number);
        Ok(Advice { change: Some(change), notice: Some(format!("saw {number}")), done: number >= 10 })
    })
}

fn mark(reply: Reply) -> i32 {
    reply.results.unwrap().program().config().settings.min_disparity
}

#[test]
fn with_a_recording_a_change_lands_on_a_fixed_frame() {
    let recipe = Recipe::new(config()).watch("marker", 10, marker());
    let (pipeline, replies) = Pipeline::run_with(recipe, pairs(30, PairOptions::default())).unwrap();
    let marks: Vec<i32> = std::iter::from_fn(|| replies.recv().unwrap()).map(mark).collect();
    let lag = LAG_FRAMES as usize;
    assert_eq!(marks, [vec![0; lag], vec![100; 10], vec![110; 20 - lag]].concat());
    assert_eq!(pipeline.status().notices(), ["saw 0", "saw 10"]);
}

#[test]
fn otherwise_frames_pass_a_busy_watcher_and_its_change_lands_when_ready() {
    let (release, released) = crossbeam_channel::bounded::<()>(0);
    let slow = Calls(move |_: &Results| {
        released.recv().ok();
        Ok(Advice {
            change: Some(Box::new(|config| config.settings.min_disparity = 5)),
            done: true,
            notice: None,
        })
    });
    let pipeline = Pipeline::start_with(Recipe::new(config()).watch("slow", 1, slow)).unwrap();
    let (submitter, replies) = pipeline.channel(Overload::Block);
    let next = || {
        submitter.submit(image(0), image(0), 0).unwrap();
        mark(replies.recv().unwrap().unwrap())
    };
    (0..20).for_each(|_| assert_eq!(next(), 0));
    drop(release);
    until(|| next() == 5);
}

#[test]
fn a_run_that_changes_itself_cannot_be_sharded() {
    let selection = with(|it: &mut Selection| it.shard = Some((0, 2)));
    let pairs = pairs(4, with(|it: &mut PairOptions| it.selection = selection));
    let error = Pipeline::run_with(Recipe::new(config()).watch("marker", 1, marker()), pairs).unwrap_err();
    assert!(error.to_string().contains("cannot be sharded"), "{error}");
}

#[test]
fn a_panic_on_the_owner_thread_or_in_a_watcher_reaches_the_consumer() {
    let recipe = || Recipe::new(config());
    for recipe in [
        recipe().replay(|index, _| if index > 1 { panic!("a bug") } else { Ok(None) }),
        #[cfg(feature = "results")]
        recipe().tap(|_| panic!("a bug")),
        recipe().watch("watcher", 1, Calls(|_: &Results| panic!("a bug"))),
    ] {
        let (pipeline, replies) =
            Pipeline::run_with(recipe, pairs(u64::MAX, PairOptions::default())).unwrap();
        let error = std::iter::repeat_with(|| replies.recv()).take(20).find_map(Result::err).unwrap();
        assert!(error.to_string().contains("panicked: a bug"), "{error}");
        let (submitter, late) = pipeline.channel(Overload::Newest);
        assert_eq!(submitter.submit(image(0), image(0), 0), Err(error.clone()));
        assert_eq!(late.recv().unwrap_err(), error);
        assert_eq!(pipeline.reconfigure(|_| {}), Err(error.clone()));
        assert_eq!(pipeline.finish(), Err(error));
    }
}
