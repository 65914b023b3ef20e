"""Hides a credential that a server echoes. It stops accidents: a hostile server can always encode it another way."""

from policy.masking.mask import JsonStreamMask, Mask

__all__ = ["JsonStreamMask", "Mask"]
