//! Reading a document, and following its references without leaving its folder.

use std::{
    cell::RefCell,
    collections::HashMap,
    fs::File,
    io::Read,
    path::{Path, PathBuf},
    rc::Rc,
};

use serde_json::Value;

use crate::base::{
    error::InputError,
    text::{clean, quote, text_of},
};

/// The largest real document is under 2 MB.
pub const MAX_DOCUMENT_BYTES: u64 = 64 * 1024 * 1024;
const MAX_FILES: usize = 1000;

#[derive(Debug, thiserror::Error)]
pub enum NotADocument {
    /// The file is valid JSON or YAML but not an API description. It may be a part that a document
    /// refers to.
    #[error("it is not an API description: it has no `swagger: \"2.0\"` or `openapi: 3.x`")]
    Other,
    #[error("{0}")]
    Unreadable(InputError),
}

pub struct Document {
    pub root: Part,
    /// Where references to other files may lead. A downloaded document has no such place.
    folder: Option<PathBuf>,
    files: RefCell<HashMap<PathBuf, Part>>,
}

/// One file of a document.
#[derive(Clone)]
pub struct Part {
    path: Rc<Path>,
    pub value: Rc<Value>,
}

/// What a reference leads to.
pub struct Referent {
    pub file: Part,
    pointer: String,
}

impl Referent {
    pub fn value(&self) -> &Value {
        self.file
            .value
            .pointer(&self.pointer)
            .unwrap_or(&Value::Null)
    }

    /// A name that is the same for every reference to this place. It is relative to the document's
    /// folder, so it reveals no local path.
    pub fn name(&self) -> String {
        format!("{}#{}", self.file.path.display(), self.pointer)
    }
}

fn parse(bytes: &[u8]) -> Result<Value, InputError> {
    let text = str::from_utf8(bytes)
        .map_err(|_| "it is not UTF-8 text; save it as UTF-8")?
        .trim_start_matches('\u{feff}');
    match text.trim_start().chars().next() {
        Some('<') => Err("it is a web page, not JSON or YAML".into()),
        Some('{') => serde_json::from_str(text)
            .map_err(|error| format!("it is not valid JSON: {error}").into()),
        _ => {
            // In YAML 1.2, which OpenAPI prescribes, `on` and `no` are text.
            let options = serde_saphyr::options! {
                strict_booleans: true,
                with_snippet: false,
                duplicate_keys: serde_saphyr::DuplicateKeyPolicy::LastWins,
                budget: serde_saphyr::budget! { max_events: 10_000_000, max_nodes: 5_000_000 },
            };
            serde_saphyr::from_str_with_options(text, options).map_err(|error| {
                format!("it is not valid YAML: {}", clean(&error.to_string(), 200)).into()
            })
        }
    }
}

fn read(path: &Path) -> Result<Value, InputError> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_DOCUMENT_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| format!("it cannot be read: {error}"))?;
    if bytes.len() as u64 > MAX_DOCUMENT_BYTES {
        Err("it is larger than the limit of 64 MiB".into())
    } else {
        parse(&bytes)
    }
}

impl Document {
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, NotADocument> {
        Self::new(parse(bytes), None)
    }

    pub fn from_file(path: &Path) -> Result<Self, NotADocument> {
        Self::new(
            read(path),
            path.canonicalize()
                .ok()
                .and_then(|path| Some(path.parent()?.to_owned())),
        )
    }

    fn new(
        value: Result<Value, InputError>,
        folder: Option<PathBuf>,
    ) -> Result<Self, NotADocument> {
        let value = value.map_err(NotADocument::Unreadable)?;
        let version = |key| value.get(key).map(text_of).unwrap_or_default();
        if !version("swagger").starts_with('2') && !version("openapi").starts_with('3') {
            return Err(NotADocument::Other);
        }
        Ok(Self {
            root: Part {
                path: Path::new("").into(),
                value: value.into(),
            },
            folder,
            files: RefCell::default(),
        })
    }

    /// Where `node` leads, if it is a reference. A `$ref` that is not a string is no reference,
    /// since a schema can have a property of that name.
    pub fn follow(&self, node: &Value, from: &Part) -> Result<Option<Referent>, InputError> {
        let Some(reference) = node.get("$ref").and_then(Value::as_str) else {
            return Ok(None);
        };
        let (name, pointer) = reference.split_once('#').unwrap_or((reference, ""));
        let file = if name.is_empty() {
            from.clone()
        } else {
            self.sibling(name, from)
                .map_err(|why| format!("the reference {} {why}", quote(reference)))?
        };
        let pointer = percent_encoding::percent_decode_str(pointer)
            .decode_utf8_lossy()
            .into_owned();
        // A local reference that is not in its own file is looked up in the root, because documents
        // that are meant to be merged by a build step rely on that.
        let file = [file, self.root.clone()]
            .into_iter()
            .take(if name.is_empty() { 2 } else { 1 })
            .find(|file| file.value.pointer(&pointer).is_some());
        Ok(file
            .map(|file| Some(Referent { file, pointer }))
            .ok_or_else(|| format!("the reference {} leads nowhere", quote(reference)))?)
    }

    /// Calls `read` on `node`, or on the end of its chain of references if it is a reference.
    pub fn resolve<T>(
        &self,
        node: &Value,
        from: &Part,
        read: impl FnOnce(&Value, &Part) -> Result<T, InputError>,
    ) -> Result<T, InputError> {
        let Some(mut referent) = self.follow(node, from)? else {
            return read(node, from);
        };
        for _ in 0..32 {
            match self.follow(referent.value(), &referent.file)? {
                Some(next) => referent = next,
                None => return read(referent.value(), &referent.file),
            }
        }
        Err("its references go round in a circle".into())
    }

    fn sibling(&self, name: &str, from: &Part) -> Result<Part, InputError> {
        let folder = match &self.folder {
            Some(folder) if !name.contains(':') && !name.starts_with("//") => folder,
            _ => return Err("is remote, and is never fetched".into()),
        };
        let beside = from.path.parent().unwrap_or(Path::new(""));
        let found = [beside, Path::new("")]
            .into_iter()
            .find_map(|base| folder.join(base).join(name).canonicalize().ok());
        let path = found
            .as_ref()
            .and_then(|found| found.strip_prefix(folder).ok())
            .ok_or("names no file in the document's folder")?;
        let mut files = self.files.borrow_mut();
        if !files.contains_key(path) && files.len() < MAX_FILES {
            let value =
                read(&folder.join(path)).map_err(|why| format!("cannot be followed: {why}"))?;
            files.insert(
                path.into(),
                Part {
                    path: path.into(),
                    value: value.into(),
                },
            );
        }
        Ok(files
            .get(path)
            .cloned()
            .ok_or_else(|| format!("goes past the limit of {MAX_FILES} files"))?)
    }
}
