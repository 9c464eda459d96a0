"""Run the extraction benchmark, for any models named."""

import argparse

from . import run

parser = argparse.ArgumentParser(prog="python -m benchmarks.extraction", description=__doc__)
parser.add_argument("data", nargs="?", help="not used: the conversations are in this package")
parser.add_argument("--model", action="append", default=[], help="a Pi or litellm model, as provider/id")
parser.add_argument("--answer-tokens", type=int, default=4000, help="the longest answer, to bound a slow model")
arguments = parser.parse_args()
run(None, arguments.model, arguments.answer_tokens)
