#!/usr/bin/env bash
# Runs the auditor's guide's own verifier on an export, and on one that was edited.
set -euo pipefail
interlock=$1
folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT

cp tests/data/format-1.db "$folder/copy.db"
sed -n '/^```python$/,/^```$/{/^```/d;p}' docs/auditing.md >"$folder/verify.py"
"$interlock" audit export --db "$folder/copy.db" >"$folder/log.jsonl"
[ "$(python3 "$folder/verify.py" "$folder/log.jsonl")" = "$("$interlock" audit checkpoint --db "$folder/copy.db")" ]

sed '4s/"at\\":\\"2/"at\\":\\"3/' "$folder/log.jsonl" >"$folder/edited.jsonl"
[ "$(python3 "$folder/verify.py" "$folder/edited.jsonl" 2>&1)" = "row 4 is bad" ]
echo "ok: the guide's verifier accepts an export and catches an edit"
