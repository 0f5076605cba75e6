"""Measures how many real updates wait for a review, and the inventory and `apply` at scale."""

import argparse
import tempfile
from pathlib import Path

import apply
import holds
import inventory

from server import serve


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/review-benchmark", description=__doc__)
    parser.add_argument("repositories", nargs="*", type=Path, metavar="REPOSITORY", help="with its whole history")
    parser.add_argument("--updates", type=int, default=150, help="the latest so many of each")
    parser.add_argument("--only", choices=["holds", "scale"])
    parser.add_argument("--binary", type=Path, required=True, help=argparse.SUPPRESS)
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory(dir="/var/tmp") as name:
        folder = Path(name)
        # Under root, Postgres runs as another user, who must reach its data.
        folder.chmod(0o755)
        if arguments.only != "scale":
            with serve(arguments.binary, folder / "holds") as server:
                holds.report(server, arguments.repositories, arguments.updates)
        if arguments.only != "holds":
            with serve(arguments.binary, folder / "inventory") as server:
                inventory.report(server)
                apply.report(server)


if __name__ == "__main__":
    main()
