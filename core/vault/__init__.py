"""The vault, which seals every stored secret."""

from core.vault.sealing import Unopenable, holds_same_secret, key_id, key_ring, resealed, seal, unseal

__all__ = ["Unopenable", "holds_same_secret", "key_id", "key_ring", "resealed", "seal", "unseal"]
