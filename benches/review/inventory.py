"""Asks the inventory of 5,000 plugins that 1,000 members get, beside a plain page of the catalog."""

import json
import statistics
import time

from pool import Skill
from server import Server

PLUGINS = 5000
MEMBERS = 1000
QUESTIONS = {
    "A page of the catalog": "/plugins",
    "A package that one plugin names": "/inventory?package=tool-17-3",
    "A host that all name": "/inventory?host=docs.example",
    "The same, 1,000 to a page": "/inventory?host=docs.example&limit=1000",
    "Who was sent those": "/inventory/recipients?host=docs.example",
}


def text(number: int) -> str:
    """It names 20 packages and 20 hosts."""
    steps = [f"Run `npx tool-{number}-{step}`, as https://p{number}-{step}.docs.example says." for step in range(20)]
    return "---\nname: go\ndescription: Use when asked to deploy a service.\n---\n" + "\n".join(steps)


def milliseconds(server: Server, path: str) -> float:
    start = time.perf_counter()
    status, answer = server.send("GET", path, server.admin_token)
    if status != 200 or not answer["items"]:
        raise RuntimeError(f"{path} found nothing: {answer}")
    return (time.perf_counter() - start) * 1000


def report(server: Server) -> None:
    for number in range(MEMBERS):
        server.send("POST", "/members", server.admin_token, json.dumps({"email": f"m{number}@example.com"}).encode())
    for number in range(PLUGINS):
        server.publish(f"plugin-{number}", [Skill("go", "", text(number))])
    server.fetch_feed()
    times = {name: statistics.median(milliseconds(server, path) for _ in range(9)) for name, path in QUESTIONS.items()}
    for name, taken in times.items():
        print(f"| {name} | {taken:.0f} ms | {taken / times['A page of the catalog']:.1f}× |")
