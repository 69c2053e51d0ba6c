"""The command line, with its time moved by files in the folder that `SHIFT_FOLDER` names.

`shift` moves the calendar, while leases and back-off keep to real time. `jump` moves this process's whole clock, as
setting the date would. Both hold seconds. Workers import the main module too, so they share them.
"""

import os
import threading
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import time_machine

import daybreak.project

FOLDER = Path(os.environ["SHIFT_FOLDER"])


def shifted_now():
    return datetime.now(UTC) + timedelta(seconds=float((FOLDER / "shift").read_text()))


def follow_jumps(clock, ahead=0.0):
    while True:
        if (wanted := float((FOLDER / "jump").read_text())) != ahead:
            clock.shift(wanted - ahead)
            ahead = wanted
        time.sleep(0.05)


daybreak.project.now = shifted_now
if (FOLDER / "jump").exists():
    threading.Thread(target=follow_jumps, args=(time_machine.travel(time.time()).start(),), daemon=True).start()

if __name__ == "__main__":
    from daybreak.cli import main

    main()
