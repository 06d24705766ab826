"""The speed benchmarks: each case prints its figures, and its ratios against their targets, as Markdown.

    python perf/run.py [CASE]... [--quick] [--runs N]

Measure on a quiet machine. The peers are installed into perf/.peers on first use. Scratch data goes to TMPDIR;
`rerun` and `scale` need about 20 GB there, and ../shared. A missed target is reported and is no error: the exit status
is 1 if a tool failed or asked the wrong number of questions.
"""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

from speed import asking, commands, cost, growth, machine, medweave
from speed.trial import BenchmarkError, Trial

CASES = {
    "text": cost.text,
    "image": cost.image,
    "rubric": cost.rubric,
    "throughput": asking.throughput,
    "models": asking.models,
    "rerun": medweave.rerun,
    "commands": commands.commands,
    "scale": medweave.scale,
    "start": commands.start,
    "reasoning": growth.reasoning,
    "memory": growth.memory,
    "edit": growth.edit,
    "variants": growth.variants,
    "study": growth.study,
    "nights": growth.nights,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"{', '.join(CASES)}; default: all")
    parser.add_argument(
        "--quick", action="store_true", help="tiny sizes and one run: proves the cases, measures nothing"
    )
    parser.add_argument("--runs", type=int, metavar="N", help="the runs behind each median; default: 3")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.cases if name not in CASES]:
        parser.error(f"there is no case {unknown[0]}; choose from {', '.join(CASES)}")
    if arguments.runs is not None and arguments.runs < 1:
        parser.error("--runs must be at least 1")
    runs = arguments.runs or (1 if arguments.quick else 3)

    print(machine.describe(), flush=True)
    if arguments.quick:
        print("\n**A quick run: the sizes are too small for the figures or the verdicts to mean anything.**")
    failed = []
    for name in arguments.cases or CASES:
        started, load = time.monotonic(), os.getloadavg()[0]
        try:
            with tempfile.TemporaryDirectory(prefix=f"medqa-bench-{name}-") as folder:
                parts = CASES[name](Trial(Path(folder), arguments.quick, runs))
        except BenchmarkError as error:
            # The other cases still run, since each takes minutes and none depends on another.
            failed.append(name)
            parts = [f"**FAILED**\n\n```\n{error}\n```"]
        footer = f"The case took {time.monotonic() - started:.0f} s; the load average before it was {load:.1f}."
        print(f"\n## {name}", *parts, footer, sep="\n\n", flush=True)
    if failed:
        sys.exit(f"failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
