"""The command line. Commands import their work when they run, so that `--help` is instant."""

import io
import sys
import traceback

from daybreak.cli.app import app
from daybreak.core.errors import DaybreakError
from daybreak.core.secrets import redact


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # whatever the locale of cron or a pipe
    try:
        app()
    except DaybreakError as error:
        print(f"Error: {redact(str(error))}", file=sys.stderr)
        sys.exit(error.exit_code)
    except Exception:
        print(redact(traceback.format_exc()), file=sys.stderr)
        sys.exit(1)
