"""Two replicas send 200 days of reports through kills, failing providers and troubled hosts. Then inboxes are audited.

The replicas are real `daybreak serve` processes on a real PostgreSQL. Slack is the fake from the tests, mail goes to
aiosmtpd, and the data is simulated. A limit on file size stands in for a full disk, and only the replicas' own clocks
are moved. The seed fixes the faults drawn, not their timing.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.support.databases import postgres
from tests.support.soak import Soak


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--periods", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument(
        "--sqlite", action="store_true", help="keep the state in a file, which the full disk then stops"
    )
    arguments = parser.parse_args()
    started = time.monotonic()
    with tempfile.TemporaryDirectory() as folder, postgres() as url:
        audit = Soak(
            Path(folder),
            f"sqlite:///{folder}/state.sqlite" if arguments.sqlite else url,
            arguments.periods,
            arguments.seed,
        ).run()
    for name, count in audit.counts.items():
        print(f"{name:<58}{count:>7,}")
    print(*audit.violations or ["Nothing was lost, and nothing repeated without cause."], sep="\n")
    print(f"Took {time.monotonic() - started:,.0f} s.")
    sys.exit(bool(audit.violations))


if __name__ == "__main__":
    main()
