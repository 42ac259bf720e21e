"""What a sweep file runs, once it has unpacked itself."""

import argparse
import io
import json
import sys
from pathlib import Path

from fp4sub.boards import find_board
from fp4sub.errors import Fp4subError, SubmissionError
from fp4sub.kernels.kernel import OwnKeys
from fp4sub.sources import PACKAGED, Sources
from fp4sub.tuning import session
from fp4sub.tuning.log import config_of
from fp4sub.tuning.search import Plan

INTERRUPTED = 130


def main(board: str, gpu: str, searches: str) -> int:
    parser = argparse.ArgumentParser(description=f"Tune {board} on this machine's {gpu}.")
    parser.add_argument("--budget", type=float, metavar="SECONDS", help="for the whole search")
    parser.add_argument("--log", type=Path, default="tuning.log", help="to save and resume from")
    options = parser.parse_args()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")

    target = find_board(board).target(gpu)
    plans = []
    for search in json.loads(searches):
        shapes = tuple(map(target.board.shape, search["shapes"]))
        choices, require = search["keys"]
        keys = OwnKeys(tuple((key, tuple(values)) for key, values in choices), tuple(require))
        seeds = tuple(filter(None, (config_of(seed, keys) for seed in search["seeds"])))
        plans.append(Plan(target, shapes, seeds, search["row"]))
    try:
        finals = session.tune(plans, Sources(PACKAGED), options.log, options.budget)
    except (Fp4subError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return getattr(error, "exit_status", 2)
    except KeyboardInterrupt:
        print(f"Interrupted. Run it again to resume from {options.log}.", file=sys.stderr)
        return INTERRUPTED
    print(*(final.line() for final in finals), *map(session.describe, finals), sep="\n")
    print(f"Give this output, or {options.log}, to `fp4sub tune --apply`.")
    return 0 if all(final.winner.rounds for final in finals) else SubmissionError.exit_status
