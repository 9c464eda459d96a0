"""Build the wheel and the npm tarball from the last commit, with their checksums."""

import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent


def build(output: Path) -> list[Path]:
    """Both packages. They are built in a clone, so that no stray file of the checkout gets into them."""
    output.mkdir(parents=True, exist_ok=True)
    env = os.environ | {"PATH": f"{CHECKOUT / '.tools' / 'bin'}{os.pathsep}{os.environ['PATH']}"}
    with tempfile.TemporaryDirectory(prefix="pi-lore-dist-") as clone:
        for command in (
            ["git", "clone", "--quiet", CHECKOUT, "."],
            ["npm", "pack", "--loglevel=error", "--pack-destination", output],
            [sys.executable, "-m", "build", "--quiet", "--wheel", "--outdir", output],
        ):
            subprocess.run(command, cwd=clone, env=env, check=True, stdout=subprocess.DEVNULL)
    packages = sorted([*output.glob("*.whl"), *output.glob("*.tgz")])
    sums = [f"{hashlib.sha256(path.read_bytes()).hexdigest()}  {path.name}\n" for path in packages]
    (output / "SHA256SUMS").write_text("".join(sums))
    return packages


if __name__ == "__main__":
    shutil.rmtree(CHECKOUT / "dist", ignore_errors=True)
    build(CHECKOUT / "dist")
    print((CHECKOUT / "dist" / "SHA256SUMS").read_text(), end="")
