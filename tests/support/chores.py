"""Work for a worker process, which has to be able to import it."""

import os
import signal
import threading


def process_id(project):
    return os.getpid()


def hang(project):
    threading.Event().wait()


def die(project):
    os.kill(os.getpid(), signal.SIGKILL)


def fail(project, error):
    raise error
