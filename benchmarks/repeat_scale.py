"""Time and memory of `daybreak repeat` on a simulated marketplace's year: features, the model search and scoring.

    python benchmarks/repeat_scale.py [ROWS]

There are 120 rows for each user, and 6% of them are purchases. The target for 50 million is 5 minutes and 4 GB.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import pyarrow.parquet as pq
from measure import run_command

LOG = """
WITH draws AS (
    SELECT floor({users} * pow(random(), 1.3))::BIGINT AS user_id, floor(-ln(1 - random()) * 6)::INT AS stop,
        random() AS when_, random() AS what, floor(200 * pow(random(), 2))::INT AS shelf
    FROM range({rows})
), visits AS (
    -- A user keeps coming to some merchants for months, and to most for a few days.
    SELECT *, floor(5000 * pow(hash(user_id, stop) % 10000 / 10000, 2))::INT AS merchant,
        hash(stop, user_id, 1) % 365 AS found
    FROM draws
), timed AS (
    SELECT *,
        found + floor(when_ * CASE WHEN hash(user_id, stop, 2) % 100 < 5 + merchant % 25 THEN 240 ELSE 3 END) AS day
    FROM visits
)
SELECT user_id, TIMESTAMP '2025-01-01' + to_seconds((day % 365 * 86400 + floor(random() * 86400))::BIGINT) AS ts,
    merchant,
    CASE WHEN what < 0.06 THEN 'buy' WHEN what < 0.08 THEN 'cart' WHEN what < 0.13 THEN 'favourite' ELSE 'click' END
        AS action,
    merchant * 200 + shelf AS item, (merchant * 7 + shelf // 40) % 1500 AS category,
    (merchant * 3 + shelf // 100) % 8000 AS brand,
    CASE WHEN what < 0.06 THEN 5 + hash(merchant, shelf) % 9500 / 100 END AS amount
FROM timed
"""
USERS = """
SELECT range AS user_id, 'band ' || hash(range) % 8 AS age_band, ['f', 'm', NULL][1 + range % 3] AS gender
FROM range({users})
"""

if __name__ == "__main__":
    rows = int(sys.argv[1]) if len(sys.argv) > 1 else 50_000_000
    with TemporaryDirectory() as folder:
        log, users, scores = (Path(folder, f"{name}.parquet") for name in ("log", "users", "scores"))
        with duckdb.connect() as database:
            database.execute("SELECT setseed(0.5)").fetchall()
            for query, file in ((LOG, log), (USERS, users)):
                database.sql(query.format(rows=rows, users=rows // 120)).write_parquet(str(file))
        usage = run_command(sys.executable, "-m", "daybreak", "repeat", log, "--users", users, "--out", scores)
        buyers = pq.read_metadata(scores).num_rows
    print(f"{rows:,} simulated rows, {buyers:,} buyers scored: {usage.seconds:.0f} s, {usage.megabytes:,.0f} MB")
