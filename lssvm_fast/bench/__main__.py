"""The command line."""

import argparse
import json
import sys
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from lssvm_fast._config import configuration
from lssvm_fast._io import replacing
from lssvm_fast.bench._cases import DEFAULT_CASES, Case, make_case
from lssvm_fast.bench._compare import run_case
from lssvm_fast.bench._files import FORMATS, read_data
from lssvm_fast.bench._paper import paper_figure, two_spiral_experiment


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m lssvm_fast.bench",
        description="Time CG, FLR and SMO beside their peers, and check every answer in float64. Without --data, run "
        "the two-spiral experiment, then scikit-learn's bundled data and a generated set.",
    )
    parser.add_argument("--data", type=Path, metavar="FILE", help=f"use this file, unscaled. {FORMATS}")
    parser.add_argument("--rows", type=int, metavar="N", help="use a random sample of N rows")
    parser.add_argument("--C", type=float, help="default: 1 with --data, and 10 without")
    parser.add_argument("--gamma", type=float, help="of the RBF kernel; default: 1 / (features * variance)")
    parser.add_argument(
        "--task",
        choices=("auto", "classification", "regression"),
        default="auto",
        help="for --data; auto takes up to 50 distinct whole numbers for classes",
    )
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the results here")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="draw the paper's three figures (needs matplotlib)")
    return parser


def _check_outputs(options: argparse.Namespace) -> None:
    """Before the long part, so that no run is wasted."""
    outputs = [path for path in (options.json, options.plot) if path]
    for path in outputs:
        if path.is_dir() or not path.parent.is_dir():
            raise ValueError(f"cannot write {path}: it is a folder, or its folder does not exist.")
    files = [path.resolve() for path in (options.data, *outputs) if path]
    if len(set(files)) < len(files):
        raise ValueError("--data, --json and --plot must name different files.")
    if options.plot and not find_spec("matplotlib"):
        raise ValueError("--plot needs matplotlib: pip install matplotlib")


def _cases(options: argparse.Namespace) -> list[Case]:
    gamma = "scale" if options.gamma is None else options.gamma
    if options.data:
        sources = [(options.data.name, *read_data(options.data), 1.0, options.task)]
    else:
        sources = [(case.name, case.X, case.y, case.C, "auto") for case in (make() for make in DEFAULT_CASES.values())]
    return [
        make_case(name, X, y, C if options.C is None else options.C, gamma, task, options.rows)
        for name, X, y, C, task in sources
    ]


def main(arguments: list[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    try:
        _check_outputs(options)
        cases = _cases(options)
        if options.plot:
            paper_figure().savefig(options.plot, dpi=120)
        config = configuration()
        results: dict[str, Any] = {"config": config}
        print(f"lssvm_fast {config['lssvm_fast']}, {config['instruction set']}, {config['threads']} thread(s)\n")
        if not options.data:
            results["two_spirals"] = two_spiral_experiment()
        results["comparisons"] = [asdict(row) for case in cases for row in run_case(case)]
        if options.json:
            with replacing(options.json) as file:
                file.write(json.dumps(results, indent=2).encode() + b"\n")
    except (ValueError, OSError) as error:
        print(f"error: {str(error).partition(chr(10))[0].rstrip(':')}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
