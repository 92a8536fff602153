"""What an image is: validation, nodata and files."""

from ._files import read_image, read_labels

__all__ = ["read_image", "read_labels"]
