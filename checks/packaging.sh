#!/usr/bin/env bash
# Usage: checks/packaging.sh [SCHEMA]
# Validates the release workflow, the bundle's manifest, the dependencies and the crate's contents. It compiles nothing.
# SCHEMA is a copy of the schema that server.json names; without it, only that file's versions are checked.
# A validator that is not on PATH is installed under target/tools.
set -euo pipefail
schema=${1:+$(realpath "$1")}
cd "$(dirname "$0")/.."

tools=$PWD/target/tools/packaging
PATH=$PATH:$tools/conda/bin:$tools/node_modules/.bin:$tools/python/bin
has() { for program; do command -v "$program" >/dev/null || return 1; done; }

has actionlint cargo-deny shellcheck ||
    micromamba create --quiet --yes --prefix "$tools/conda" --channel conda-forge actionlint cargo-deny shellcheck
has mcpb || npm install --silent --ignore-scripts --prefix "$tools" @anthropic-ai/mcpb@2.1.2

actionlint .github/workflows/release.yml
echo "ok: the release workflow"
mcpb validate packaging/mcpb/manifest.json
cargo deny --locked check licenses bans sources

if [ -n "$schema" ]; then
    if ! has check-jsonschema; then
        python3 -m venv "$tools/python"
        "$tools/python/bin/pip" install --quiet --disable-pip-version-check check-jsonschema==0.39.0
    fi
    check-jsonschema --schemafile "$schema" server.json
else
    echo "skipped: server.json against its schema, since no copy of that was given"
fi

python3 - <<'END'
import json, os, re, subprocess, sys, tomllib
from pathlib import Path

version = tomllib.loads(Path("Cargo.toml").read_text())["package"]["version"]
server = json.loads(Path("server.json").read_text())
manifest = json.loads(Path("packaging/mcpb/manifest.json").read_text())
if any(entry["version"] != version for entry in [manifest, server, *server["packages"]]):
    sys.exit(f"server.json and the bundle's manifest must both have the crate's version, {version}")
print(f"ok: the version is {version} everywhere")

# The bundle's host passes a setting with no default on as the text "${user_config.NAME}".
if any("default" not in setting for setting in manifest["user_config"].values()):
    sys.exit("each setting in the bundle's manifest needs a default")

listing = ["cargo", "package", "--list", "--locked", "--allow-dirty", "--quiet"]
packaged = set(subprocess.check_output(listing, text=True).splitlines())
included = {
    os.path.normpath(source.parent / name)
    for source in Path("src").rglob("*.rs")
    for name in re.findall(r'include_(?:str|bytes)!\(\s*"([^"]+)"', source.read_text())
}
if missing := included - packaged:
    sys.exit(f"built in, but not in the crate: {', '.join(sorted(missing))}")
print(f"ok: the crate holds all {len(included)} built-in files")
END
