//! Random secrets, and the digests that stand for them on disk.

use sha2::{Digest, Sha256};

/// Every confirmation token starts with this prefix, so that redaction can keep tokens out of the
/// log wherever an agent puts them.
pub const TOKEN_PREFIX: &str = "ilk_";

/// Crockford's base 32: no I, L, O or U, which people misread.
const CODE_ALPHABET: &[u8; 32] = b"0123456789ABCDEFGHJKMNPQRSTVWXYZ";

pub fn random<const N: usize>() -> std::io::Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(|error| std::io::Error::other(error.to_string()))?;
    Ok(bytes)
}

pub fn new_token() -> std::io::Result<String> {
    Ok(format!("{TOKEN_PREFIX}{}", hex::encode(random::<16>()?)))
}

/// `N` characters of five random bits each, in groups of four.
pub fn new_code<const N: usize>() -> std::io::Result<String> {
    let letters = random::<N>()?.map(|byte| {
        CODE_ALPHABET
            .get(usize::from(byte % 32))
            .map_or('0', |b| char::from(*b))
    });
    Ok(letters
        .chunks(4)
        .map(String::from_iter)
        .collect::<Vec<_>>()
        .join("-"))
}

/// Normalises a typed code for comparison: drops separators, upper-cases it, and reads O as 0, and
/// I or L as 1.
pub fn canonical_code(typed: &str) -> String {
    let letters = typed
        .chars()
        .filter(char::is_ascii_alphanumeric)
        .map(|c| c.to_ascii_uppercase());
    letters
        .map(|c| match c {
            'O' => '0',
            'I' | 'L' => '1',
            other => other,
        })
        .collect()
}

pub fn sha256_hex(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// A short name for an identity that is safe in a file's name.
pub fn fingerprint(identity: &str) -> String {
    sha256_hex(identity).chars().take(16).collect()
}
