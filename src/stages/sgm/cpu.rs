//! The tuned CPU code of the matcher.

use super::search::Search;
use crate::plan::Worker;

pub(super) fn search(search: &Search) -> Option<Worker> {
    let search = *search;
    Some(Box::new(move |memory| crate::plan::Stage::reference(&search, memory)))
}
