"""What the names of columns and variables say: a unit, a time axis, a rate or a speed."""

import re
from collections.abc import Sequence

SECONDS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds", "sek", "秒"), 1.0),
    **dict.fromkeys(("ms", "msec", "millis", "millisecond", "milliseconds", "毫秒"), 1e-3),
    **dict.fromkeys(("us", "µs", "μs", "usec", "micros", "microsecond", "microseconds", "微秒"), 1e-6),
    **dict.fromkeys(("ns", "nanosecond", "nanoseconds"), 1e-9),
    **dict.fromkeys(("min", "minutes"), 60.0),
}
_UNIT = re.compile(
    r"[\[(].*[\])]|[mµμuk]?(?:g|v|a|pa|n|nm|n[ ·.*]m|w|hz|m|volts?|amps?)|(?:[mµμuc]?m|in|rad)/s(?:ec)?.{0,4}"
    r"|rpm|1/min|db.{0,4}|.?°.?|deg ?[cf]?|bar|psi|ips|mils?|counts?|eu|%|-|" + "|".join(SECONDS),
    re.IGNORECASE,
)
_WIDE_BRACKETS = str.maketrans("\uff08\uff09\u3010\u3011", "()[]")  # as Chinese keyboards type them
_IN_UNIT = "|".join(SECONDS)
_TIME = re.compile(
    r"(?:(?:elapsed|relative|rel|abs|sample)[ _]?)?"
    r"(?:t|time|times|timestamps?|time[ _]stamp|date[ _]?time|elapsed|zeit|temps|tiempo|tempo|时间|x_value)"
    rf"(?:[ _]?elapsed)?(?:[ _/]*(?:in )?({_IN_UNIT}))?"
    r"|(seconds|millis|milliseconds|micros|microseconds)(?:[ _]elapsed)?"
    rf"|(?:[a-z]+ )*time(?: [a-z]+)* ({_IN_UNIT})",
    re.IGNORECASE,
)
_COUNTER = re.compile(
    r"#|n|no\.?|nr\.?|id|i|idx|index|row|samples?(?:[ _]?(?:no\.?|number|index|#))?"
    r"|unnamed: 0|__index_level_0__",
    re.IGNORECASE,
)
RATE = r"f_?s|sr|rate|(?:sampl(?:e|ing)|scan)[ _]?(?:rate|freq(?:uency)?)|abtastrate|采样率|采样频率"
STEP = r"dt|increment|delta[ _]?[xt]|sampl(?:e|ing)[ _]?(?:interval|period)"


def is_unit(text: str) -> bool:
    return bool(_UNIT.fullmatch(text))


def split_unit(name: str) -> tuple[str, str]:
    """'acc [m/s2]' as ('acc', 'm/s2'). Brackets that hold no unit, as in 'acc (left)', stay in the name."""
    plain = name.translate(_WIDE_BRACKETS)
    match = re.fullmatch(r"(.*\S)\s*[\[(]([^\[\]()]+)[\])]", plain) if plain.endswith(("]", ")")) else None
    return (name[: match.end(1)], match[2].strip()) if match and is_unit(match[2].strip()) else (name, "")


def time_unit(name: str) -> str | None:
    """The unit in a time axis's name, as in 'time_ms'; '' if it has none, and None for any other name."""
    match = _TIME.fullmatch(name)
    return (match[1] or match[2] or match[3] or "").lower() if match else None


def is_frequency(name: str) -> bool:
    return bool(re.fullmatch(r"(?:freq(?:uency|uenz)?|fréquence|频率)(?:[ _/]*k?hz)?", name, re.IGNORECASE))


def is_counter(name: str) -> bool:
    return bool(_COUNTER.fullmatch(name))


def left_out(found: Sequence[str], why: str) -> tuple[str, str]:
    """The note for columns or variables that are not read."""
    more = f" and {len(found) - 5} more" if len(found) > 5 else ""
    return "left-out", f"left out {', '.join(found[:5])}{more} ({why})"


def stated_rate(scalars: dict[str, float]) -> float | None:
    """The rate in Hz that a scalar such as `fs` or `dt` states."""
    for name, value in scalars.items():
        if value > 0 and re.fullmatch(rf"(?:{RATE})(?:_?hz)?", name, re.IGNORECASE):
            return value
    for name, value in scalars.items():
        if value > 0 and re.fullmatch(STEP, name, re.IGNORECASE):
            return round_rate(1 / value, 1e-7)
    return None


def round_rate(rate: float, tolerance: float) -> float:
    """The roundest number within a relative `tolerance` of `rate`, so that 1 / 1.95313e-4 is 5120."""
    for digits in range(1, 12):
        if abs((rounded := float(f"{rate:.{digits}g}")) - rate) <= tolerance * rate:
            return rounded
    return rate
