"""Printing lines that hold users' names and labels."""

from typing import TextIO

from fusion_jax.errors import printable


def say(*lines: str, file: TextIO | None = None) -> None:
    for line in lines:
        print(printable(line), file=file)
