"""Write the results folder that the tests of a release's `epochal regenerate` carry on.

Run it with the released commit installed, and give it the archive to make:

    python tests/released/write_results.py tests/released/results-3.tar.xz

The sweep was regenerated with seed 2 and then with seed 1, so the folder has a kept store. The
paper is a stand-in with one store and one figure.
"""

import shutil
import sys
import tempfile
from pathlib import Path

from epochal.pipeline.report.chart import Chart, Line
from epochal.pipeline.report.page import Figure, Page, Section
from epochal.workflows.papers import publish, royal_road
from epochal.workflows.regenerate.refresh import regenerate

SWEEP = "seed = {}\nreplicates = 3\ngenerations = 40\n[grid]\nN = 3\nK = 3\nq = 0.01\nM = 20\n"


def main(archive):
    with tempfile.TemporaryDirectory() as scratch:
        sweep = Path(scratch, "sweeps/a.toml")
        sweep.parent.mkdir()
        figure = Figure("old", [Chart("A line", "x", "y", [Line([0, 1], [0, 1])])])
        royal_road.build = lambda stores: Page("A paper", sections=[Section("Runs", [figure])])
        publish.bundled_sweeps = lambda: {"paper-small": sweep}
        for seed, papers in ((2, []), (1, ["royal-road"])):
            sweep.write_text(SWEEP.format(seed))
            assert not regenerate(sweep.parent, f"{scratch}/out", papers=papers).failed
        for lease in Path(scratch).glob("out/.regenerate/leases/*"):
            lease.write_text('{"host": "elsewhere", "process": 1, "until": 0}')
        shutil.make_archive(archive.removesuffix(".tar.xz"), "xztar", scratch)


if __name__ == "__main__":
    main(sys.argv[1])
