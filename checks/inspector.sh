#!/usr/bin/env bash
# Usage: checks/inspector.sh BINARY [DOCUMENT…]
# Runs the MCP Inspector's --strict check on every kind of tool list, in both protocol generations. A warning fails it
# too. Each DOCUMENT, a file or folder of VCF Automation's API documents, is checked as one tool for each operation.
# Without `mcp-inspector` on PATH, it is installed under target/tools, with a Node.js that is new enough.
set -euo pipefail
interlock=$(realpath "${1:?give the path of the interlock binary}")
shift
root=$(cd "$(dirname "$0")/.." && pwd)

if ! command -v mcp-inspector >/dev/null; then
    tools=$root/target/tools/inspector
    PATH=$tools/bin:$tools/node_modules/.bin:$PATH
    [ -x "$tools/bin/node" ] || micromamba create --quiet --yes --prefix "$tools" --channel conda-forge nodejs=26
    [ -x "$tools/node_modules/.bin/mcp-inspector" ] ||
        npm install --silent --ignore-scripts --prefix "$tools" @modelcontextprotocol/inspector@2.19.0
fi

folder=$(mktemp -d)
mkfifo "$folder/simulator"
"$interlock" simulate uni two-connectors >"$folder/simulator" &
simulator=$!
trap 'kill "$simulator"; rm -r "$folder"' EXIT
exec 3<"$folder/simulator"
read -r two_chargers <&3
one_charger=${two_chargers%%,*}
# Listing tools contacts nothing, so the simulator's address can stand for the broker and the APIs too.
address=${one_charger##*=}
vcfa=VCFA_HOST=http://$address

passed=0 failed=0

# check HOME TOOL VARIABLE=VALUE…: the list must hold TOOL, which shows that it is the list that was meant.
# The server's own remarks share stderr with the Inspector's findings.
check() {
    local home=$1 tool=$2 settings=() setting era
    shift 2
    for setting in "INTERLOCK_HOME=$folder/$home" "$@"; do settings+=(-e "$setting"); done
    for era in legacy modern; do
        if env -i PATH="$PATH" HOME="$folder" mcp-inspector --cli "$interlock" "${settings[@]}" --protocol-era "$era" \
            --method tools/list --strict >"$folder/list" 2>"$folder/findings" </dev/null &&
            ! grep -qv '^interlock: ' "$folder/findings" && grep -q "\"name\": \"$tool\"" "$folder/list"; then
            passed=$((passed + 1))
            echo "ok: $(grep -c '^      "inputSchema"' "$folder/list") tools, $era: $home $*"
        else
            failed=$((failed + 1))
            echo "FAILED, or lacks $tool, $era: $home $*"
            cat "$folder/findings"
        fi
    done
}

import() {
    env -i INTERLOCK_HOME="$folder/$1" "$vcfa" "$interlock" vcfa import "${@:2}" >/dev/null
}

configure() {
    (umask 077 && mkdir "$folder/$1" && cat >"$folder/$1/config.toml")
}

for preset in "$root"/policy/*.toml; do
    check charger get_status "$one_charger" "INTERLOCK_POLICY=$(basename "$preset" .toml)"
done
check charger set_led_brightness "$two_chargers" INTERLOCK_POLICY=household

configure mqtt <<END
[mqtt]
broker = "$address"
END
check mqtt start_charging "$one_charger" INTERLOCK_POLICY=ask-always

check no-documents vcfa_connection_status "$vcfa"
import vcfa "$root/tests/data/appliance.yaml"
check vcfa iaas_get_machine "$vcfa" VCFA_TOOLS=each INTERLOCK_POLICY=read-only
check vcfa iaas_create_machine "$vcfa" VCFA_TOOLS=each INTERLOCK_POLICY=vcfa-operator
check vcfa vcfa_read "$vcfa" VCFA_TOOLS=compact INTERLOCK_POLICY=read-only
check vcfa vcfa_write "$vcfa" VCFA_TOOLS=compact INTERLOCK_POLICY=vcfa-operator

for form in each:lab_create_machine compact:lab_write; do
    configure "api-${form%:*}" <<END
[apis.lab]
url = "http://$address"
document = "$root/tests/data/appliance.yaml"
tools = "${form%:*}"
END
    check "api-${form%:*}" "${form#*:}" INTERLOCK_POLICY=ask-always
done

if [ $# -gt 0 ]; then
    import documents "$@"
    check documents vcfa_connection_status "$vcfa" VCFA_TOOLS=each INTERLOCK_POLICY=vcfa-operator
fi

echo "inspector: $passed passed, $failed failed"
[ "$failed" -eq 0 ]
