"""Child processes, so that a submission or a compiler that crashes or hangs stops only its own.

A child is asked to call a function, named `module:name` so that only the child imports it. It sends
back the result, or each item of a generator, and has a deadline for every message.
"""

import gc
import math
import multiprocessing
import os
import pkgutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import cache
from multiprocessing import connection
from typing import Any, Literal, NamedTuple

from fp4sub.errors import Fp4subError, SubmissionError

PATIENCE_SECONDS = 300  # the boards allow as much for a whole stage

_to_parent: connection.Connection | None = None  # set only in a child


class CrashError(SubmissionError):
    """Its argument is how the process ended."""

    def __str__(self) -> str:
        return f"the submission crashed ({self.args[0]})."


class HangError(SubmissionError):
    """Its argument is how many seconds were allowed."""

    def __str__(self) -> str:
        return f"the submission hangs: no result in {self.args[0]:.0f} s."


class Message(NamedTuple):
    kind: Literal["item", "result", "error", "heartbeat"]
    value: Any = None


def run(function: str, *arguments: object, patience: float = PATIENCE_SECONDS) -> Iterator[Any]:
    """Yield what a generator function yields, in a child of its own."""
    child = Child()
    try:
        child.ask(function, *arguments, patience=patience)
        while True:
            wait([child])
            if message := child.receive():
                if message.kind == "result":
                    return child.finish()
                yield message.value
    finally:
        child.stop()


def wait(children: Collection["Child"], until: float = math.inf) -> None:
    """For a message or a deadline of one of them, or for that value of `time.monotonic`."""
    soonest = min(until, *(child.deadline for child in children))
    connection.wait([child.pipe for child in children], soonest - time.monotonic())


def heartbeat(patience: float | None = None) -> None:
    """In a child: start the deadline again, with this many seconds from now on if given."""
    if _to_parent:
        _to_parent.send(Message("heartbeat", patience))


class Child:
    """Serves one request at a time. A forked one starts with torch already imported."""

    def __init__(self, forked: bool = False, niceness: int = 0) -> None:
        context: Any = multiprocessing.get_context("forkserver" if forked else "spawn")
        if forked:
            context.set_forkserver_preload(["torch"])
        self.pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs, niceness))
        self._process.start()
        theirs.close()

    @property
    def is_alive(self) -> bool:
        return not self.pipe.closed and self._process.is_alive()

    def ask(self, function: str, *arguments: object, patience: float) -> None:
        self.pipe.send((function, arguments))
        self._patience, self.deadline = patience, time.monotonic() + patience
        self.sent_heartbeat = False

    def receive(self) -> Message | None:
        """An item or the result, if one has come. Raises the function's errors as well as ours."""
        try:
            while self.pipe.poll():
                message: Message = self.pipe.recv()
                if message.kind == "error":
                    raise message.value
                if message.kind == "heartbeat":
                    self._patience, self.sent_heartbeat = message.value or self._patience, True
                self.deadline = time.monotonic() + self._patience
                if message.kind != "heartbeat":
                    return message
        except (EOFError, ConnectionError):
            self._process.join(self._patience)
            status = self._process.exitcode or 0
            cause = signal.Signals(-status).name if status < 0 else f"exit status {status}"
            raise CrashError(cause) from None
        if time.monotonic() >= self.deadline:
            raise HangError(self._patience)
        return None

    def finish(self) -> None:
        """Let it exit by itself, which is when profilers and sanitizers report."""
        self.pipe.send(None)
        self._process.join(self._patience)

    def interrupt(self) -> None:
        if not self.pipe.closed:
            self.pipe.close()
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGTERM)  # ninja then ends its compilers
            self._process.kill()

    def stop(self) -> None:
        self.interrupt()
        self._process.join(PATIENCE_SECONDS)


def _serve(pipe: connection.Connection, niceness: int) -> None:
    global _to_parent
    _to_parent = pipe
    _detach()
    os.nice(niceness)
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")  # or torch's idle threads slow a busy CPU
    with suppress(EOFError, ConnectionError):
        for function, arguments in iter(pipe.recv, None):
            try:
                result = _imported(function)(*arguments)
                if isinstance(result, Iterator):
                    for item in result:
                        pipe.send(Message("item", item))
                    result = None
                pipe.send(Message("result", result))
            except Fp4subError as error:
                pipe.send(Message("error", error))


def _detach() -> None:
    """Give a child a process group that ends with its parent. It prints only to stderr."""
    os.setsid()
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    parent = multiprocessing.parent_process()
    assert parent is not None
    # A shell waits for the parent's pipe to close. A thread would need the GIL, which a spinning
    # submission can hold.
    quiet = subprocess.DEVNULL
    watch = "read -r _; kill -s KILL 0"
    subprocess.Popen(watch, shell=True, stdin=parent.sentinel, stdout=quiet, stderr=quiet)


@cache
def _imported(name: str) -> Callable[..., Any]:
    gc.disable()  # importing torch makes no garbage, and looking for it takes 0.2 s
    function: Callable[..., Any] = pkgutil.resolve_name(name)
    gc.freeze()
    gc.enable()
    return function
