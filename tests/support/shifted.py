"""The command line with its calendar moved by the seconds in the file that `CALENDAR_SHIFT` names.

Workers import the main module too, so they share the shift. Leases and back-off keep to real time.
"""

import os
from datetime import UTC, datetime, timedelta
from pathlib import Path

import daybreak.project


def shifted_now():
    return datetime.now(UTC) + timedelta(seconds=float(Path(os.environ["CALENDAR_SHIFT"]).read_text()))


daybreak.project.now = shifted_now

if __name__ == "__main__":
    from daybreak.cli import main

    main()
