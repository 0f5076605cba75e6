"""Applies a file of 5,000 grants while a member polls their feed. The inventory's workspace must be there."""

import http.client
import json
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

from inventory import MEMBERS, PLUGINS

from server import Server

GROUPS = 50
LIMIT_SECONDS = 10


def workspace_file() -> str:
    lines = ["[groups]"]
    for group in range(GROUPS):
        members = [f"m{number}@example.com" for number in range(group, MEMBERS, GROUPS)]
        lines.append(f"g{group} = {json.dumps(members)}")
    for number in range(PLUGINS):
        lines += [f"[grants.plugin-{number}]", f'"group:g{number % GROUPS}" = {{ default = true }}']
    return "\n".join(lines)


def poll(server: Server) -> float:
    """In milliseconds, on a new connection."""
    start = time.perf_counter()
    connection = http.client.HTTPConnection("127.0.0.1", server.connection.port)
    headers = {"Authorization": f"Bearer {server.member_token}"}
    connection.request("GET", "/bench.git/info/refs?service=git-upload-pack", headers=headers)
    answer = connection.getresponse()
    if answer.status != 200 or b"refs/heads/" not in answer.read():
        raise RuntimeError(f"a poll failed with {answer.status}")
    connection.close()
    return (time.perf_counter() - start) * 1000


def apply(server: Server) -> float:
    """In seconds."""
    body = json.dumps({"file": workspace_file()}).encode()
    start = time.perf_counter()
    status, answer = server.send("POST", "/configuration/apply", server.admin_token, body)
    if status != 200 or len(answer["changes"]) < PLUGINS:
        raise RuntimeError(f"the file was not applied: {answer}")
    return time.perf_counter() - start


def report(server: Server) -> None:
    quiet = statistics.median(poll(server) for _ in range(50))
    meanwhile: list[float] = []
    with ThreadPoolExecutor(1) as pool:
        applying = pool.submit(apply, server)
        while not applying.done():
            meanwhile.append(poll(server))
            time.sleep(0.05)
    taken = applying.result()
    busy = statistics.median(meanwhile)
    print(f"| Apply 5,000 grants | {taken:.1f} s | {taken / LIMIT_SECONDS:.2f}× of {LIMIT_SECONDS} s |")
    slowest = max(meanwhile)
    print(
        f"| {len(meanwhile)} polls meanwhile | {busy:.1f} ms, at worst {slowest:.0f} | {busy / quiet:.1f}× of quiet |"
    )
