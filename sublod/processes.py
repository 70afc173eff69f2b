"""Child processes that can be restarted, and that never outlive their parent."""

import ctypes
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

_PR_SET_PDEATHSIG, _LIBC = 1, ctypes.CDLL(None)


class Child:
    def __init__(
        self,
        name: str,
        command: Sequence[str],
        grace: float,
        env: Mapping[str, str] | None = None,
        keep_open: Sequence[int] = (),
        prepare: Callable[[], None] = lambda: None,
    ) -> None:
        """`grace` is the seconds that it gets to stop by itself."""
        self.name, self._command, self._grace = name, command, grace
        self._env, self._keep_open, self._prepare = env, keep_open, prepare
        self.process = self._start()

    def _start(self) -> subprocess.Popen[bytes]:
        self._prepare()
        return subprocess.Popen(
            self._command,
            env=self._env,
            stdin=subprocess.DEVNULL,
            pass_fds=self._keep_open,
            start_new_session=True,  # Ctrl-C reaches the launcher alone, which stops all in order
            umask=0o077,  # the data folder may be one that others can enter
            preexec_fn=end_with_parent,  # noqa: PLW1509
        )

    @property
    def has_died(self) -> bool:
        return self.process.poll() is not None

    def restart(self) -> None:
        self.stop()
        self.process = self._start()

    def stop(self) -> None:
        self.process.terminate()
        try:
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(self._grace)
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()


def end_frozen_children() -> None:
    """One that is stopped while its parent runs would hold its place for ever."""
    with suppress(ChildProcessError, ProcessLookupError):
        while frozen := os.waitid(os.P_ALL, 0, os.WSTOPPED | os.WNOHANG):
            os.kill(frozen.si_pid, signal.SIGKILL)


def end_with_parent(number: int = signal.SIGTERM) -> None:
    if sys.platform == "linux":
        _LIBC.prctl(_PR_SET_PDEATHSIG, int(number))
