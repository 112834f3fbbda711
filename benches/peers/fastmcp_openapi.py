"""FastMCP on stdio, with a tool for each operation of one OpenAPI document."""

import json
import os
from pathlib import Path

import httpx2
from fastmcp import FastMCP


def main() -> None:
    document = json.loads(Path(os.environ["DOCUMENT"]).read_text(encoding="utf-8"))
    client = httpx2.AsyncClient(
        base_url=os.environ["BASE_URL"],
        headers={"Authorization": f"Bearer {os.environ['TOKEN']}"},
    )
    FastMCP.from_openapi(document, client=client).run(show_banner=False)


if __name__ == "__main__":
    main()
