"""Texture as the emission: block statistics, their adaptation to a scene, and pixel borders."""

from ._emission import TextureEmission

__all__ = ["TextureEmission"]
