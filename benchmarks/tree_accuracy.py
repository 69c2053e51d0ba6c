"""How often the morning's first story names exactly the funnel step and the segment in which a fault was planted.

    uv run python benchmarks/tree_accuracy.py [--cases 100] [--first-seed 1000]

The shop is simulated: 20,000 users a day in 45 leaves, a five-step funnel, and the twelve metrics from DAU to revenue.
A fault takes 30 to 80% of one step away, in a segment of one or two dimensions, for one to three days. The detector is
not told of it, so a fault that opens no incident counts as missed. Seeds under 1000 were used in development.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.support.projects import write_project
from tests.support.trees import CONFIG, RATES, REPORT, SHARES, Fault, brief_of, shop


def planted(seed):
    random = np.random.default_rng(seed)
    names = map(str, random.choice(list(SHARES), random.integers(1, 3), replace=False))
    segment = {name: str(random.choice(list(SHARES[name]))) for name in names}
    return Fault(str(random.choice(list(RATES)[1:])), random.uniform(0.2, 0.7), segment, int(random.integers(1, 4)))


def named_by(incident):
    """The metric and the segments that its sentence gives as the cause."""
    found = incident.explanation
    main = found and found.main_factor
    segments = [*main.segments, *(cause.segment for cause in found.causes_apart)] if main and main.segments else []
    segments = segments or [cause.segment for cause in (found.causes if found else ())] or [incident.segment]
    return main.name if main else incident.metric, [dict(segment) for segment in segments]


def outcome(project, seed):
    fault = planted(seed)
    stories = brief_of(project, shop(project, fault, seed=seed), "daily").stories
    still_open = [story for story in stories if story.incidents[0].state == "open"]
    metric, segments = named_by(still_open[0].incidents[0]) if still_open else (None, None)
    right = {"step": metric == f"checkout_{fault.part}", "segment": segments == [fault.segment]}
    told = {"dimensions": len(fault.segment), "alerted": bool(still_open), "one story": len(still_open) == 1}
    return told | right | {"both": all(right.values())}


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--cases", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=1000)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        project = write_project(Path(folder), CONFIG, daily=REPORT)
        results = pd.DataFrame(outcome(project, given.first_seed + case) for case in range(given.cases))
    table = results.groupby("dimensions").mean()
    table.loc["all"] = results.mean()
    print(table.map("{:.1%}".format).to_string())
    return table.loc["all", "both"] >= 0.85


if __name__ == "__main__":
    sys.exit(not main())
