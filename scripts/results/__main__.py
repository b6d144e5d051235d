"""Run studies, keep their scores in experiments/results/, and write docs/results.md from what is kept there.

    python -m scripts.results [STUDY ...]

Run it where `color` and `plantdoc` are the photos' folders. A study goes on where it stopped.
"""

import argparse
import shlex
import subprocess
import sys
from pathlib import Path

from leafjax.files import write_text
from scripts.results.keeping import keep
from scripts.results.page import PAGE, STUDIES, page

_PROGRAMS = {"leafjax": [sys.executable, "-m", "leafjax"], "python": [sys.executable]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("studies", nargs="*", metavar="STUDY", help=", ".join(STUDIES))
    names = parser.parse_args().studies
    if unknown := [name for name in names if name not in STUDIES]:
        parser.error(f"studies.toml has no {unknown[0]!r}")
    for name in names:
        program, *arguments = shlex.split(STUDIES[name].replace("\\\n", " "))
        if status := subprocess.call([*_PROGRAMS[program], *arguments]):
            sys.exit(status)
        keep(name, Path("runs", name))
    write_text(PAGE, page())


if __name__ == "__main__":
    main()
