"""The vault, which seals every stored secret."""

from core.vault.sealing import Unopenable, key_id, key_ring, resealed, seal, still, unseal

__all__ = ["Unopenable", "key_id", "key_ring", "resealed", "seal", "still", "unseal"]
