"""The image files that entries embed."""

import base64
import os
import re
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote
lazy from xml.etree import ElementTree

from claimbook.evidence.inputs.project import find_project_root
from claimbook.record.filesystem.file_io import MAX_BYTES
from claimbook.render.output_directory import get_figure_filename

# Marks an image's path among the ids that a page looked up.
IMAGE_KEY_PREFIX = "!"
_MEDIA_TYPES = {
    ".avif": "image/avif",
    ".gif": "image/gif",
    ".jpeg": "image/jpeg",
    ".jpg": "image/jpeg",
    ".png": "image/png",
    ".svg": "image/svg+xml",
    ".webp": "image/webp",
}


class Image(NamedTuple):
    """The contents of an image as it is published."""

    data: bytes
    suffix: str

    def get_filename(self) -> str:
        """Return the content-addressed path, relative to the output directory."""
        return get_figure_filename(self.data, self.suffix)

    def format_data_url(self) -> str:
        """Return a `data:` URL of the contents."""
        return f"data:{_MEDIA_TYPES[self.suffix]};base64,{base64.b64encode(self.data).decode()}"


def format_image_key(entry_path: str, destination: str) -> str:
    """Return the key of the file that `destination` names in the entry at `entry_path`."""
    path = unquote(re.split("[#?]", destination)[0]).replace("\n", " ")
    return IMAGE_KEY_PREFIX + os.path.join(os.path.dirname(entry_path), path)


class ImageLoader:
    """Reads the images under the project root of the record `root`, each at most once."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self.load_image = cache(self._load_image)

    @cached_property
    def _project_root(self) -> Path:
        return find_project_root(self._root).resolve()

    def _load_image(self, key: str) -> Image | None:
        """Return the image of `key`, or None if it is missing, too large or outside the project."""
        path = key.removeprefix(IMAGE_KEY_PREFIX)
        # As on GitHub, a leading slash is the repository's root.
        directory = self._project_root if path.startswith("/") else self._root
        try:
            file = (directory / path.lstrip("/")).resolve()
            suffix = file.suffix.lower()
            if suffix not in _MEDIA_TYPES or not file.is_relative_to(self._project_root):
                return None
            if not file.is_file() or file.stat().st_size > MAX_BYTES:
                return None
            image = Image(file.read_bytes(), suffix)
            return _wrap_svg(image) if suffix == ".svg" else image
        except OSError, ValueError, LookupError, ElementTree.ParseError:
            return None


def _wrap_svg(image: Image) -> Image:
    """Return an SVG that embeds `image`. It then runs no script, even if it is opened directly."""
    attributes = ElementTree.fromstring(image.data).attrib
    size = {name: value for name, value in attributes.items() if name in ("width", "height")}
    if view_box := attributes.get("viewBox", "").replace(",", " ").split():
        size["viewBox"] = " ".join(["0", "0", *view_box[2:]])
    wrapper = ElementTree.Element("svg", size, xmlns="http://www.w3.org/2000/svg")
    ElementTree.SubElement(
        wrapper, "image", width="100%", height="100%", href=image.format_data_url()
    )
    return Image(ElementTree.tostring(wrapper), ".svg")
