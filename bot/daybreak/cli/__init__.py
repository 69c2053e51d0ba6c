"""The command line. Commands import their work when they run, so that `--help` is instant."""

import io
import sys
import traceback

from daybreak.core.errors import DaybreakError, InputError
from daybreak.core.memory import tune_memory
from daybreak.core.secrets import redact


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # whatever the locale of cron or a pipe
    tune_memory()
    from daybreak.cli.app import app  # not at the top, since a worker process imports this module again

    try:
        app()
    except DaybreakError as error:
        print(f"Error: {redact(str(error))}", file=sys.stderr)
        sys.exit(error.exit_code)
    except Exception as error:
        if isinstance(error, OSError) and error.filename:  # a path that cannot be read or written
            print(f"Error: {redact(f'{error.filename}: {error.strerror}.')}", file=sys.stderr)
            sys.exit(InputError.exit_code)
        print(redact(traceback.format_exc()), file=sys.stderr)
        sys.exit(1)
