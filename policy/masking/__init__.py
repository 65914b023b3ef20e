"""Hides a credential that a server echoes. It stops accidents: a hostile server can always encode it another way."""

from policy.masking.mask import MASK, JsonStreamMask, Mask

__all__ = ["MASK", "JsonStreamMask", "Mask"]
