"""A program that builds one candidate ahead, and stands still whenever something on this machine is timed.

supervisor SECONDS ARGUMENT..., with the arguments of ahead.main. It must lead a session, and ends that
session when standard input closes.
"""

from __future__ import annotations

import os
import select
import signal
import sys

from .quiet import Quiet, signal_sessions

POLL_SECONDS = 0.01


def supervise(builder: int, seconds: float) -> None:
    quiet, is_stopped = Quiet(), False
    while seconds > 0 and os.waitpid(builder, os.WNOHANG)[0] == 0:
        if quiet.is_asked() != is_stopped:
            is_stopped = not is_stopped
            signal_sessions({os.getpid()}, signal.SIGSTOP if is_stopped else signal.SIGCONT)
        if select.select([sys.stdin], [], [], POLL_SECONDS)[0]:
            return
        seconds -= 0 if is_stopped else POLL_SECONDS


def main(seconds: str, *arguments: str) -> None:
    builder = os.fork()
    if builder == 0:
        try:
            os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
            os.nice(10)
            from . import ahead  # imports torch, which must be under supervision too

            ahead.main(*arguments)
        finally:
            os._exit(0)
    try:
        supervise(builder, float(seconds))
    finally:
        signal_sessions({os.getpid()}, signal.SIGKILL)


if __name__ == "__main__":
    main(*sys.argv[1:])
