"""Fit the gate on the data in a folder and score it. With `--write` after the folder, also replace its weights."""

import sys

from ..support import data_folder
from . import run

run(data_folder(), write="--write" in sys.argv[2:])
