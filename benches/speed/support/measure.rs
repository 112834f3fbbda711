//! Timing, and medians of interleaved runs.

use std::{array, time::Instant};

pub struct Timed<T> {
    pub seconds: f64,
    pub value: T,
}

impl<T> Timed<T> {
    /// What is done here is off the clock.
    pub fn map<U>(self, change: impl FnOnce(T) -> U) -> Timed<U> {
        Timed {
            seconds: self.seconds,
            value: change(self.value),
        }
    }

    /// The time counts only if the answer is right.
    #[track_caller]
    pub fn checked(self, is_right: impl FnOnce(&T) -> bool) -> f64
    where
        T: std::fmt::Display,
    {
        assert!(
            is_right(&self.value),
            "a wrong answer: {:.2000}",
            self.value.to_string()
        );
        self.seconds
    }
}

pub fn timed<T>(work: impl FnOnce() -> T) -> Timed<T> {
    let began = Instant::now();
    let value = work();
    Timed {
        seconds: began.elapsed().as_secs_f64(),
        value,
    }
}

/// A mean, so that slow first calls count.
pub fn mean(calls: u32, call: impl FnMut(u32) -> f64) -> f64 {
    (0..calls).map(call).sum::<f64>() / f64::from(calls)
}

/// The median of each figure for each subject. Subjects take turns, so that noise falls on all alike.
pub fn side_by_side<S, const SUBJECTS: usize, const FIGURES: usize>(
    rounds: usize,
    subjects: &mut [S; SUBJECTS],
    mut measure: impl FnMut(&mut S) -> [f64; FIGURES],
) -> [[f64; FIGURES]; SUBJECTS] {
    let samples: Vec<_> = (0..rounds)
        .map(|_| subjects.each_mut().map(&mut measure))
        .collect();
    array::from_fn(|subject| {
        array::from_fn(|figure| median(samples.iter().map(|round| round[subject][figure])))
    })
}

pub fn median(samples: impl Iterator<Item = f64>) -> f64 {
    let mut samples: Vec<f64> = samples.collect();
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}
