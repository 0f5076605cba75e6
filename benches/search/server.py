"""A server of its own on loopback, with its private Postgres."""

import http.client
import io
import json
import os
import re
import socket
import subprocess
import tarfile
import urllib.parse
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pool import Skill

API = "/api/v1/workspaces/bench"
ENVIRONMENT = {name: os.environ[name] for name in ("PATH", "PLUGYARD_POSTGRES_BIN") if name in os.environ}


class Server:
    def __init__(self, pid: int, port: int, admin_token: str) -> None:
        self.pid = pid
        self.connection = http.client.HTTPConnection("127.0.0.1", port)
        self.admin_token = admin_token
        self.send("POST", "/members", admin_token, b'{"email": "reader@example.com"}')
        _, created = self.send("POST", "/members/reader@example.com/tokens", admin_token, b'{"name": "bench"}')
        self.member_token: str = created["token"]

    def send(self, method: str, path: str, token: str, body: bytes | None = None) -> tuple[int, Any]:
        self.connection.request(method, API + path, body, {"Authorization": f"Bearer {token}"})
        answer = self.connection.getresponse()
        return answer.status, json.loads(answer.read())

    def publish(self, plugin: str, skills: list[Skill]) -> bool:
        """For everyone, and with each SKILL.md alone, so that no request is in the index."""
        status, _ = self.send("POST", "/plugins", self.admin_token, archive(plugin, skills))
        if status != 201:
            return False
        return self.send("PUT", f"/plugins/{plugin}/grants/everyone", self.admin_token)[0] == 200

    def fetch_feed(self) -> None:
        """As the member, who is then recorded as having been sent it."""
        headers = {"Authorization": f"Bearer {self.member_token}"}
        self.connection.request("GET", "/bench/.claude-plugin/marketplace.json", headers=headers)
        self.connection.getresponse().read()

    def search(self, route: str, request: str) -> list[str]:
        """The plugins of the first five hits, as a member. It waits for an index that is still being built."""
        path = f"{route}?{urllib.parse.urlencode({'q': request, 'limit': 5})}"
        for _ in range(100):
            status, answer = self.send("GET", path, self.member_token)
            if status == 200:
                return [item.get("plugin", item["name"]) for item in answer["items"]]
            if status != 503:
                break
        raise RuntimeError(f"a search failed: {answer}")

    def mebibytes(self, field: str) -> float:
        """Of a field in Linux's status of the process."""
        return int(re.findall(rf"{field}:\s+(\d+) kB", Path(f"/proc/{self.pid}/status").read_text())[0]) / 1024


@contextmanager
def serve(binary: Path, data_dir: Path) -> Iterator[Server]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    where = ["--data-dir", str(data_dir), "--workspace", "bench"]
    flags = ["--listen", f"127.0.0.1:{port}", "--log", "error", "--token-rate", "1000000", "--address-rate", "1000000"]
    with subprocess.Popen([binary, "serve", *where, *flags], env=ENVIRONMENT, stdout=subprocess.PIPE) as process:
        try:
            if not process.stdout or not process.stdout.readline():
                raise RuntimeError("the server did not start")
            command = [str(binary), "admin", "token", "--email", "admin@example.com", *where]
            yield Server(process.pid, port, subprocess.check_output(command, env=ENVIRONMENT, text=True).strip())
        finally:
            process.terminate()
            process.wait()


def archive(plugin: str, skills: list[Skill]) -> bytes:
    files = {f"skills/{skill.name}/SKILL.md": skill.text for skill in skills}
    files[".claude-plugin/plugin.json"] = json.dumps({"name": plugin, "version": "1.0.0"})
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as tar:
        for path, text in files.items():
            entry = tarfile.TarInfo(path)
            entry.size = len(text.encode())
            tar.addfile(entry, io.BytesIO(text.encode()))
    return packed.getvalue()
