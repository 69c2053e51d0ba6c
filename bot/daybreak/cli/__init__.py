"""The command line. Commands import their work when they run, so that `--help` is instant."""

import sys
import traceback

from daybreak.cli.app import app
from daybreak.core.errors import DaybreakError
from daybreak.core.secrets import redact


def main() -> None:
    try:
        app()
    except DaybreakError as error:
        print(f"Error: {redact(str(error))}", file=sys.stderr)
        sys.exit(error.exit_code)
    except Exception:
        print(redact(traceback.format_exc()), file=sys.stderr)
        sys.exit(1)
