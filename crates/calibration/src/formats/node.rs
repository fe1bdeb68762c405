//! Typed access to a document's tree, with errors that name the file and the key.

use std::fmt::Display;
use std::path::Path;

use nalgebra::{Quaternion, UnitQuaternion};
use serde_json::Value;
use vergence_core::camera::Pose;
use vergence_core::{Error, Result, Size};

/// A value, and where it stands.
#[derive(Clone)]
pub(super) struct Node<'a> {
    file: &'a Path,
    /// The keys from the root, joined by dots.
    pub path: String,
    value: &'a Value,
}

/// A name in lower case, without its punctuation.
pub(super) fn simplified(name: &str) -> String {
    name.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect()
}

impl<'a> Node<'a> {
    pub fn root(file: &'a Path, value: &'a Value) -> Self {
        Self { file, path: String::new(), value }
    }

    pub fn error(&self, problem: impl Display) -> Error {
        Error::file(self.file, format!("{}: {problem}", self.path))
    }

    fn path_to(&self, key: &str) -> String {
        if self.path.is_empty() { key.to_owned() } else { format!("{}.{key}", self.path) }
    }

    fn child(&self, key: &str, value: &'a Value) -> Self {
        // Keys are cut short, or a long one would be copied into the path of everything under it.
        const LONGEST_KEY: usize = 64;
        Self { file: self.file, path: self.path_to(&key[..key.floor_char_boundary(LONGEST_KEY)]), value }
    }

    /// The value under `key`, in any case.
    pub fn find(&self, key: &str) -> Option<Self> {
        let entries = self.value.as_object()?;
        let in_any_case =
            || entries.iter().find(|(name, _)| name.trim().eq_ignore_ascii_case(key)).map(|(_, value)| value);
        entries
            .get(key)
            .or_else(in_any_case)
            .filter(|value| !value.is_null())
            .map(|value| self.child(key, value))
    }

    pub(crate) fn find_any(&self, keys: &[&str]) -> Option<Self> {
        keys.iter().find_map(|key| self.find(key))
    }

    pub fn get(&self, key: &str) -> Result<Self> {
        self.get_any(&[key])
    }

    pub(crate) fn get_any(&self, keys: &[&str]) -> Result<Self> {
        let missing =
            || Error::file(self.file, format!("{} is missing; is the file complete?", self.path_to(keys[0])));
        self.find_any(keys).ok_or_else(missing)
    }

    pub fn entries(&self) -> impl Iterator<Item = (&'a str, Self)> {
        self.value
            .as_object()
            .into_iter()
            .flatten()
            .map(|(key, value)| (key.as_str(), self.child(key, value)))
    }

    pub fn items(&self) -> impl Iterator<Item = Self> {
        let items = self.value.as_array().into_iter().flatten();
        items.enumerate().map(|(index, value)| self.child(&index.to_string(), value))
    }

    pub fn item(&self, index: usize) -> Result<Self> {
        self.items().nth(index).ok_or_else(|| self.error(format!("has no item {index}")))
    }

    pub fn text(&self) -> Result<&'a str> {
        self.value.as_str().map(str::trim).ok_or_else(|| self.error("is not text"))
    }

    /// Every number of a list, of a list of rows, of a matrix with `data`, or of a line of text.
    pub fn numbers(&self) -> Result<Vec<f64>> {
        let mut numbers = Vec::new();
        collect_numbers(self.value, &mut numbers)
            .map_err(|word| self.error(format!("{word:.40} is not a number")))?;
        Ok(numbers)
    }

    pub fn array<const N: usize>(&self) -> Result<[f64; N]> {
        let numbers = self.numbers()?;
        let count = numbers.len();
        numbers.try_into().map_err(|_| {
            self.error(format!("has {count} numbers and needs {N}; a decimal mark must be a point"))
        })
    }

    pub fn number(&self) -> Result<f64> {
        self.array().map(|[number]| number)
    }

    /// The numbers under `keys`.
    pub fn fields<const N: usize>(&self, keys: [&str; N]) -> Result<[f64; N]> {
        let mut numbers = [0.0; N];
        for (number, key) in numbers.iter_mut().zip(keys) {
            *number = self.get(key)?.number()?;
        }
        Ok(numbers)
    }

    /// The number under `key`, where a missing one means zero.
    pub(crate) fn field_or_zero(&self, key: &str) -> Result<f64> {
        self.find(key).map_or(Ok(0.0), |node| node.number())
    }

    /// A pair of width and height.
    pub fn size(&self) -> Result<Size> {
        size(self.array()?).map_err(|problem| self.error(problem))
    }

    /// The first three rows of a 4×4 transform.
    pub fn pose(&self) -> Result<Pose> {
        let m = self.numbers()?;
        if !(m.len() == 12 || m.len() == 16 && m[12..] == [0.0, 0.0, 0.0, 1.0]) {
            return Err(self.error("is not a 4x4 transform whose last row is 0 0 0 1"));
        }
        let rotation = [0, 4, 8].map(|row| [m[row], m[row + 1], m[row + 2]]);
        Pose::new(rotation, [m[3], m[7], m[11]]).map_err(|problem| self.error(problem))
    }

    /// A quaternion, whose real part comes first, with a translation, each number under a key of its own.
    pub fn pose_of(&self, quaternion: [&str; 4], translation: [&str; 3]) -> Result<Pose> {
        let [w, x, y, z] = self.fields(quaternion)?;
        let quaternion = Quaternion::new(w, x, y, z);
        if (quaternion.norm() - 1.0).abs() > 0.01 {
            return Err(self.error("its quaternion is not of length 1"));
        }
        let rotation = UnitQuaternion::from_quaternion(quaternion).to_rotation_matrix().into_inner();
        Ok(Pose { rotation, translation: self.fields(translation)?.into() })
    }

    /// A rotation, as a matrix or as an axis times an angle, with a translation.
    pub(crate) fn rotation_with(&self, translation: [f64; 3]) -> Result<Pose> {
        match self.array() {
            Ok(vector) => Ok(Pose::from_rotation_vector(vector, translation)),
            Err(_) => Pose::new(rows(self.array()?), translation).map_err(|problem| self.error(problem)),
        }
    }
}

/// The motion between two cameras that are placed on one body.
pub(super) fn right_from_left([body_from_left, body_from_right]: [Pose; 2]) -> Pose {
    let mut right_from_left = body_from_right.inverse() * body_from_left;
    if body_from_left.translation == body_from_right.translation {
        // The same place twice must give a baseline of zero, not one of rounding errors.
        right_from_left.translation.fill(0.0);
    }
    right_from_left
}

pub(super) fn rows(m: [f64; 9]) -> [[f64; 3]; 3] {
    [0, 3, 6].map(|row| [m[row], m[row + 1], m[row + 2]])
}

pub(super) fn size([width, height]: [f64; 2]) -> Result<Size> {
    if width.fract() != 0.0 || height.fract() != 0.0 {
        return Err(vergence_core::camera::unusable(format!("{width} by {height} is not an image size")));
    }
    Size::new(width as usize, height as usize).check()
}

/// Fails with the first thing that is not a finite number.
fn collect_numbers(value: &Value, numbers: &mut Vec<f64>) -> Result<(), String> {
    match value {
        Value::Number(number) => numbers.extend(number.as_f64()),
        Value::Array(items) => items.iter().try_for_each(|item| collect_numbers(item, numbers))?,
        Value::Object(entries) => collect_numbers(entries.get("data").ok_or("a table")?, numbers)?,
        Value::String(text) => {
            let is_separator = |c: char| c.is_whitespace() || ",;[]()".contains(c);
            for word in text.split(is_separator).filter(|word| !word.is_empty()) {
                let number = word.parse().ok().filter(|number: &f64| number.is_finite());
                numbers.push(number.ok_or_else(|| format!("{word:?}"))?);
            }
        }
        other => return Err(other.to_string()),
    }
    Ok(())
}
