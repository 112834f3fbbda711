#!/usr/bin/env bash
# Installs Interlock from a `cargo package` archive and from a git URL, and runs each one's demo in an empty home
# folder outside the checkout. It tests what is committed. Its release builds take minutes, so .ci/run leaves it out.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT

# The two installs share compiled dependencies, and nothing with the checkout.
export CARGO_TARGET_DIR=$folder/target
cd "$folder"

# try NAME ARGUMENT…: the arguments tell `cargo install` where the source is.
try() {
    local name=$1
    shift
    cargo install --locked --root "$folder/$name" "$@"
    # So that the binary cannot depend on the unpacked source.
    rm -rf "$folder"/interlock-mcp-*
    mkdir "$folder/$name/home"
    (cd "$folder/$name/home" && env -i HOME="$PWD" "$folder/$name/bin/interlock" demo) | tee "$folder/$name/demo.txt"
    grep -q "ok: the chain of" "$folder/$name/demo.txt"
    echo "ok: installed from the $name, and the demo ran"
}

cargo package --locked --no-verify --manifest-path "$root/Cargo.toml"
tar -xzf "$CARGO_TARGET_DIR"/package/interlock-mcp-*.crate
try archive --path "$folder"/interlock-mcp-*

git clone --quiet --bare "$root" "$folder/interlock.git"
try repository --git "file://$folder/interlock.git" --rev "$(git -C "$root" rev-parse HEAD)" interlock-mcp
