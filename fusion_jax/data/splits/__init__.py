"""Splitting recordings, before any window is cut, so that no sample is on both sides."""

from fusion_jax.data.splits.choice import headline, ladder
from fusion_jax.data.splits.protocols import by_values, in_time, random_recordings, random_value_per_class

__all__ = ["by_values", "headline", "in_time", "ladder", "random_recordings", "random_value_per_class"]
