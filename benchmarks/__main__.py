"""Run the benchmarks one after another, each in a process of its own."""

import os
import pkgutil
import platform
import subprocess
import sys
from pathlib import Path

import click

_FOLDER = Path(__file__).parent


def _is_benchmark(name: str) -> bool:
    files = (_FOLDER / f"{name}.py", _FOLDER / name / "__main__.py")
    return not name.startswith("_") and any(f.exists() and "__main__" in f.name + f.read_text("utf-8") for f in files)


NAMES = [module.name for module in pkgutil.iter_modules([str(_FOLDER)]) if _is_benchmark(module.name)]


@click.command(help=__doc__)
@click.option("--data", type=click.Path(exists=True, file_okay=False), help="The folder of public data sets.")
@click.argument("names", nargs=-1, type=click.Choice(NAMES))
def main(data: str | None, names: tuple[str, ...]) -> None:
    print(f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    arguments = [data] if data else []
    failed = [
        name for name in names or NAMES if subprocess.call([sys.executable, "-m", f"benchmarks.{name}", *arguments])
    ]
    if failed:
        raise click.ClickException(f"These failed: {', '.join(failed)}.")


main()
