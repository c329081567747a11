"""Scores every case on every backend, and prints the coverage table in Markdown.

The cases are written once, into the build folder. Exits 1 if a case is wrong or crashes, or has another verdict than
tests/oracle/pinned.toml gives it.
"""

import argparse
import json
import os
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator

from harness import case_folder
from scoreboard import Result
from sets import SETS, cases_of, score, surprises
from targets import TARGETS

COLUMNS = {
    "Right": ["right"],
    "Refused": ["refused"],
    "Wrong": ["WRONG", "CRASHED"],
    "Unjudged": ["unjudged"],
    "Beyond the format": ["beyond"],
}


def figures(results: list[Result]) -> tuple[str, ...]:
    counts = Counter(result.verdict for result in results)
    within = len(results) - counts["beyond"]
    share = f"{counts['right'] / within:.1%}" if within else ""
    return *(str(sum(counts[verdict] for verdict in verdicts)) for verdicts in COLUMNS.values()), share


def table(results: dict[str, dict[str, list[Result]]], names: list[str]) -> Iterator[list[str]]:
    """From the results by backend and set. Backends with the same figures share a row."""
    yield ["Set", "`--to`", *COLUMNS, "Right, of those within the format"]
    yield ["---", "---", *["---:"] * (len(COLUMNS) + 1)]
    for name in names:
        backends = defaultdict(list)
        for to in results:
            backends[figures(results[to][name])].append(f"`{to}`")
        yield from ([SETS[name].title, ", ".join(alike), *cells] for cells, alike in backends.items())


def left_out(name: str) -> str:
    names = json.loads((case_folder(*SETS[name].generator) / "names.json").read_text())
    return (
        f"Of ONNX's {sum(map(len, names.values()))} tests, {len(names['out_of_scope'])} are out of scope, and "
        f"{len(names['disputed'])} are left out as disputed: {', '.join(f'`{case}`' for case in names['disputed'])}."
    )


def parse_arguments() -> argparse.Namespace:
    usage = "./dev score [--to BACKEND...] [SET...] [-k TEXT] [-j JOBS]"
    parser = argparse.ArgumentParser("./dev score", usage, __doc__)
    parser.add_argument("sets", nargs="*", metavar="SET", help=f"of {', '.join(SETS)}; by default all")
    parser.add_argument("--to", nargs="+", action="extend", default=[], metavar="BACKEND", help=", ".join(TARGETS))
    parser.add_argument("-k", default="", metavar="TEXT", help="only cases with this in their name")
    parser.add_argument("-j", type=int, default=os.cpu_count(), metavar="JOBS")
    args = parser.parse_intermixed_args()
    words = dict.fromkeys(args.to + args.sets)  # --to also takes the sets that follow it
    if unknown := [word for word in words if word not in TARGETS and word not in SETS]:
        parser.error(f"{unknown[0]} is neither a backend ({', '.join(TARGETS)}) nor a set ({', '.join(SETS)})")
    args.to, args.sets = ([word for word in words if word in known] or list(known) for known in (TARGETS, SETS))
    return args


def main() -> int:
    args = parse_arguments()
    cases = {name: [case for case in cases_of(name) if args.k in case.name] for name in args.sets}
    if not any(cases.values()):
        sys.exit(f'no case has "{args.k}" in its name')
    results = {}
    for to in args.to:
        print(f"Scoring {sum(map(len, cases.values()))} cases for {to}", file=sys.stderr, flush=True)
        results[to] = score(to, cases, args.j)

    for cells in table(results, args.sets):
        print(f"| {' | '.join(cells)} |")
    if from_onnx := [name for name in args.sets if SETS[name].generator[0] == "conformance"]:
        print(f"\n{left_out(from_onnx[0])}")
    faults = [line for to in args.to for name in args.sets for line in surprises(to, name, results[to][name])]
    sys.stderr.writelines(f"{line}\n" for line in faults)
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main())
