"""The one error that bad input raises, and how programs show it."""

import contextlib
import difflib
import os
import re
import signal
import sys
import threading
from collections.abc import Iterable, Iterator
from typing import NoReturn


class InputError(ValueError):
    """Bad input. The message names the file or value, the cause and the fix."""


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a name that is not among `known`, with the closest one suggested."""
    known = list(known)
    closest = difflib.get_close_matches(name, known, n=1)
    hint = f"did you mean {closest[0]!r}? " if closest else ""
    return InputError(f"unknown {kind} {name!r}: {hint}Choose from: {', '.join(known) or '(none)'}")


def printable(text: str) -> str:
    """One line with no control characters or undecoded bytes, which steer a terminal or break an SVG file."""
    line = re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ufffe\uffff]", " ", text)
    return line.encode(errors="backslashreplace").decode()


@contextlib.contextmanager
def short_errors() -> Iterator[None]:
    """End a program with no traceback on bad input, a failing disk, a closed pipe or Ctrl-C."""
    report = sys.unraisablehook

    def interrupt_again(lost: "sys.UnraisableHookArgs") -> None:
        """Python drops a Ctrl-C that lands in a callback, and JAX has one on every garbage collection."""
        if lost.exc_type is KeyboardInterrupt:
            threading.Timer(0.05, signal.raise_signal, [signal.SIGINT]).start()
        else:
            report(lost)

    sys.unraisablehook = interrupt_again
    try:
        yield
        print(end="", flush=True)
    except BrokenPipeError:  # a reader such as `head` has seen enough
        _stop(141, "")
    except (InputError, OSError) as error:
        _stop(2, f"error: {error}")
    except MemoryError:
        _stop(2, "error: out of memory. Use fewer recordings, sensors or trials, or a shorter window")
    except KeyboardInterrupt:
        _say("interrupted")
        os._exit(130)  # at once: Python's own ending waits for XLA's compiler, and then crashes under it
    finally:
        sys.unraisablehook = report


def _stop(status: int, message: str) -> NoReturn:
    _say(message)
    raise SystemExit(status) from None


def _say(message: str) -> None:
    lines = "".join(f"{printable(line)}\n" for line in message.splitlines())
    for stream, text in ((sys.stdout, ""), (sys.stderr, lines)):
        try:
            print(text, end="", file=stream, flush=True)
        except OSError:  # or Python would try once more as it exits, and fail with a status of its own
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
