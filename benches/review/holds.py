"""Replays each plugin's history as a mirror would bring it, under the policy `new-powers`."""

import hashlib
import re
import subprocess
from collections import Counter, defaultdict
from pathlib import Path

from server import Server

MANIFEST = re.compile(r"(|.*/)\.(?:claude|codex)-plugin/plugin\.json")


def git(repository: Path, *arguments: str) -> bytes:
    return subprocess.check_output(["git", "-C", repository, *arguments], stderr=subprocess.DEVNULL)


def folders(repository: Path, commit: str) -> set[str]:
    """Of the plugins at that commit, each empty or with a final slash."""
    paths = git(repository, "ls-tree", "-r", "-z", "--name-only", commit).decode().split("\0")
    return {found[1] for found in map(MANIFEST.fullmatch, paths) if found}


def latest_updates(repository: Path, most: int) -> dict[str, list[str]]:
    """For each plugin's folder, the commits of the main line that changed it, oldest first."""
    plugins = folders(repository, "HEAD")
    log = git(repository, "log", "--first-parent", "--diff-merges=1", "--format=%x00%H", "--name-status").decode()
    updates: dict[str, list[str]] = defaultdict(list)
    for entry in log.split("\0")[1:]:
        commit, *changes = entry.strip().splitlines()
        paths = [path for change in changes for path in change.split("\t")[1:]]
        touched = {folder for folder in plugins if any(path.startswith(folder) for path in paths)}
        existed = folders(repository, f"{commit}^") if touched and has_parent(repository, commit) else set()
        for folder in sorted(touched & existed):
            if sum(map(len, updates.values())) == most:
                return updates
            updates[folder].insert(0, commit)
    return updates


def has_parent(repository: Path, commit: str) -> bool:
    return bool(git(repository, "log", "-1", "--format=%P", commit).strip())


def publish(server: Server, repository: Path, folder: str, commit: str, number: int) -> list[str] | None:
    """Why it waited, if it did; `None` if it cannot be published. It ends up approved."""
    try:
        archive = git(repository, "archive", f"{commit}:{folder}")
    except subprocess.CalledProcessError:
        return None
    name = "p" + hashlib.sha256(f"{repository}/{folder}".encode()).hexdigest()[:12]
    query = f"name={name}&version=1.0.{number}&allow_credentials=true"
    status, answer = server.send("POST", f"/plugins?{query}", server.admin_token, archive)
    if status != 201:
        return None
    if answer["state"] == "held":
        server.send("POST", f"/plugins/{name}/versions/1.0.{number}/approve", server.admin_token)
    return list(answer["held_because"])


def report(server: Server, repositories: list[Path], most: int) -> None:
    server.send("PATCH", "", server.admin_token, b'{"review": "new-powers"}')
    columns = ["Updates", "Otherwise prose alone", "Held for a new fetch alone", "Left out"]
    print("| Repository |", " | ".join(columns), "|")
    for repository in repositories:
        tally: Counter[str] = Counter()
        for folder, commits in latest_updates(repository, most).items():
            has_baseline = publish(server, repository, folder, f"{commits[0]}^", 0) is not None
            for number, commit in enumerate(commits, 1):
                reasons = publish(server, repository, folder, commit, number)
                if reasons is None or not has_baseline:
                    tally["Left out"] += 1
                    has_baseline = has_baseline or reasons is not None
                    continue
                others = [reason for reason in reasons if not re.search(r"fetches and runs|^And \d+ more", reason)]
                tally["Updates"] += 1
                tally["Otherwise prose alone"] += not others
                tally["Held for a new fetch alone"] += bool(reasons) and not others
        head = git(repository, "rev-parse", "--short", "HEAD").decode().strip()
        print(f"| {repository} {head} |", " | ".join(str(tally[column]) for column in columns), "|", flush=True)
