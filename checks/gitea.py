"""Proves the OpenAPI engine on a real server: Gitea on loopback, driven from its own document.

Usage: gitea.py INTERLOCK GITEA
"""

import asyncio
import contextlib
import os
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mcp import Client, StdioServerParameters, stdio_client

NOBODY: int = 65534
SETTINGS: str = """WORK_PATH = {folder}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
[cron.update_checker]
ENABLED = false
[picture]
DISABLE_GRAVATAR = true
ENABLE_FEDERATED_AVATAR = false
"""
POLICY: str = """mode = "enforce"
[tools."gitea_*"]
confirm = "token"
[tools."POST /api/v1/user/repos"]
confirm = "token"
limits."body.private" = { allow = [true] }
[tools."DELETE /api/v1/repos/robot/keep"]
deny = true
"""


@contextlib.contextmanager
def gitea_running(gitea: str) -> Iterator[tuple[str, str]]:
    """Gives its address and a token."""
    with tempfile.TemporaryDirectory() as folder, socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port: int = probe.getsockname()[1]
        probe.close()
        settings = Path(folder, "app.ini")
        settings.write_text(SETTINGS.format(folder=folder, port=port))
        command: list[str] = [gitea, "--config", str(settings)]
        if os.geteuid() == 0:  # It refuses to run as root.
            subprocess.run(["chown", "-R", f"{NOBODY}:{NOBODY}", folder], check=True)
            command = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups", *command]
        env = {"HOME": folder, "USER": "nobody", "PATH": f"{Path(gitea).parent}:{os.environ['PATH']}"}

        def run(words: str) -> str:
            return subprocess.run(command + words.split(), env=env, cwd=folder, check=True, capture_output=True, text=True).stdout

        run("migrate")
        run("admin user create --username robot --password loopback-only --email robot@localhost.localdomain --must-change-password=false")
        token = run("admin user generate-access-token --username robot --scopes all --raw").split()[-1]
        with subprocess.Popen([*command, "web"], env=env, cwd=folder, stdout=subprocess.DEVNULL) as server:
            try:
                url = f"http://127.0.0.1:{port}"
                for _ in range(300):
                    with contextlib.suppress(OSError):
                        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{url}/api/healthz").close()
                        break
                    time.sleep(0.1)
                yield url, token
            finally:
                server.terminate()


async def drive(client: Client) -> int:
    async def call(name: str, **arguments: Any) -> Any:
        return (await client.call_tool(name, arguments)).structured_content

    async def write(tool: str, status: str, **arguments: Any) -> Any:
        result = await call("gitea_write", tool=f"gitea_{tool}", arguments=arguments)
        if result["status"] == "needs_confirmation":
            result = await call("confirm_change", token=result["token"], summary=result["summary"])
        assert result["status"] == status, result
        return result

    found = await call("gitea_search_operations", query="create an issue")
    assert "gitea_issue_create_issue" in [each["tool"] for each in found["operations"][:5]], found
    await write("create_current_user_repo", "denied", body={"name": "public", "private": False})
    for name in ["keep", "scratch"]:
        await write("create_current_user_repo", "unverified", body={"name": name, "private": True})
    repo = {"owner": "robot", "repo": "scratch"}
    changed = await write("repo_edit", "applied", **repo, body={"description": "Año nuevo"})
    assert changed["changes"] == [{"target": "gitea", "setting": "body.description", "from": "", "to": "Año nuevo"}], changed
    await write("repo_edit", "unchanged", **repo, body={"description": "Año nuevo"})
    for number in range(1, 4):
        created = await write("issue_create_issue", "applied", **repo, body={"title": f"Issue {number}"})
        assert created["observed"]["item"]["title"] == f"Issue {number}", created
    await write("issue_edit_issue", "applied", **repo, index="2", body={"title": "Renamed"})
    refused = await write("issue_create_label", "failed", **repo, body={"name": "bug", "color": "not a colour"})
    assert "color" in refused["reasons"][0]["message"], refused

    listing = {"tool": "gitea_issue_list_issues", "arguments": {**repo, "limit": 2}}
    assert "2 of 3 items" in (await call("gitea_read", **listing))["partial"]
    gathered = await call("gitea_read", **listing, allPages=True, fields=["title"])
    assert sorted(each["title"] for each in gathered["body"]) == ["Issue 1", "Issue 3", "Renamed"], gathered

    await write("repo_delete", "denied", owner="robot", repo="keep")
    await write("repo_delete", "denied", owner="Robot", repo="KEEP")
    await write("user_create_token", "denied", username="robot", body={"name": "mine"})
    await write("repo_delete", "applied", **repo)
    left = await call("gitea_read", tool="gitea_user_current_list_repos", fields=["name"])
    assert left["body"] == [{"name": "keep"}], left
    return int((await call("gitea_connection_status"))["operations"]["inCatalogue"])


async def main(interlock: str, gitea: str) -> None:
    with gitea_running(gitea) as (url, token), tempfile.TemporaryDirectory() as home:
        Path(home, "policy.toml").write_text(POLICY)
        Path(home, "config.toml").write_text(f'[apis.gitea]\nurl = "{url}"\ndocument = "/swagger.v1.json"\ntoken_env = "GITEA_TOKEN"\n')
        env = {"INTERLOCK_HOME": home, "GITEA_TOKEN": token}
        async with Client(stdio_client(StdioServerParameters(command=interlock, env=env))) as client:
            operations = await drive(client)
        subprocess.run([interlock, "audit", "verify"], env=env, check=True, stdout=subprocess.DEVNULL)
        assert operations > 400 and token.encode() not in Path(home, "audit.db").read_bytes()
    print(f"ok: Gitea, with {operations} operations: created, changed, re-read, denied, deleted")


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
