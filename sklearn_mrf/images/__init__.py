"""What an image is: validation, nodata and files."""

from ._chunks import map_with_halo, middle
from ._classes import Contents, check_label_maps, reconcile, relabel
from ._colours import BLACK, as_text, check_colour
from ._files import SUFFIXES, read_image
from ._image import Image, bounding_box, make_image
from ._indexing import count_cells, find_cells, look_up, site_finder, slabs, unravel
from ._labels import (
    check_label_map,
    decode_label_map,
    is_labelled,
    is_name,
    load_label_map,
    read_labels,
    spread_over,
    unlabeled_value,
)
from ._pyramid import blur, blur_valid, pyramid_planes, reduce_planes
from ._tiles import (
    Box,
    boxes,
    choose_tiles,
    draw_tiles,
    golden_sequence,
    join_tiles,
    reduce_tiles,
    spread,
    tile_indices,
)
from ._validation import (
    as_list,
    as_real_array,
    channels_first,
    check_channels,
    check_collection,
    check_image,
    has_bands,
    holds_several,
    is_collection,
    is_path,
)
from .writing import write_labels

__all__ = [
    "BLACK",
    "SUFFIXES",
    "Box",
    "Contents",
    "Image",
    "as_list",
    "as_real_array",
    "as_text",
    "blur",
    "blur_valid",
    "bounding_box",
    "boxes",
    "channels_first",
    "check_channels",
    "check_collection",
    "check_colour",
    "check_image",
    "check_label_map",
    "check_label_maps",
    "choose_tiles",
    "count_cells",
    "decode_label_map",
    "draw_tiles",
    "find_cells",
    "golden_sequence",
    "has_bands",
    "holds_several",
    "is_collection",
    "is_labelled",
    "is_name",
    "is_path",
    "join_tiles",
    "load_label_map",
    "look_up",
    "make_image",
    "map_with_halo",
    "middle",
    "pyramid_planes",
    "read_image",
    "read_labels",
    "reconcile",
    "reduce_planes",
    "reduce_tiles",
    "relabel",
    "site_finder",
    "slabs",
    "spread",
    "spread_over",
    "tile_indices",
    "unlabeled_value",
    "unravel",
    "write_labels",
]
