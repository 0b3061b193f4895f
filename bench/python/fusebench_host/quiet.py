"""How timings ask the builders of a machine for quiet: each holds a shared lock on one file."""

from __future__ import annotations

import fcntl
import os
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO


def machine_lock(name: str) -> BinaryIO:
    return Path(tempfile.gettempdir(), f"fusebench-{os.getuid()}-{name}.lock").open("ab")


def signal_sessions(sessions: set[int], number: int) -> None:
    """Compilers and workers have process groups of their own, and any of them may be forking just now."""
    reached = {os.getpid()}
    while True:
        count = len(reached)
        for pid in {int(name) for name in os.listdir("/proc") if name.isdigit()} - reached:
            with suppress(ProcessLookupError, PermissionError):
                if os.getsid(pid) in sessions:
                    os.kill(pid, number)
                    reached.add(pid)
        if len(reached) == count:
            return


class Quiet:
    def __init__(self) -> None:
        self.file = machine_lock("timing")

    def ask(self, is_timing: bool) -> None:
        fcntl.flock(self.file, fcntl.LOCK_SH if is_timing else fcntl.LOCK_UN)

    def is_asked(self) -> bool:
        try:
            fcntl.flock(self.file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        fcntl.flock(self.file, fcntl.LOCK_UN)
        return False
