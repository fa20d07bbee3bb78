"""The material libraries of OBJ files."""

import bisect
import math
import re
from dataclasses import replace

import numpy as np

from fewview_base.errors import InputError
from fewview_render.geometry import BLEND, Wrap
from fewview_render.readers.encodings import as_utf8
from fewview_render.readers.materials import Material, Texture, overlaid
from fewview_render.readers.side_files import WAY_OUT, SideFiles

_NO_MATERIAL = re.compile(r"|\(null\)|none|\(?default.*|initialshadinggroup", re.IGNORECASE)
"""What exporters call the material of a face that has none."""
_OPTION = re.compile(
    r"-(o|s|t|mm)((?:\s+[-+]?[\d.]+(?:e[-+]?\d+)?(?=\s)){1,3})\s+"
    r"|-(blendu|blendv|bm|boost|cc|clamp|colorspace|imfchan|texres|type)\s+(\S+)\s+",
    re.IGNORECASE,
)
_LATE_OPTIONS = re.compile(r"(.+?\.[A-Za-z]{3,4}\"?)\s+(-\w+\s.*)")
_CHANNELS = {"r": 0, "g": 1, "b": 2, "m": 3}


class MaterialLibraries:
    """`references` holds the line and text of each `mtllib`. Only the textures that faces use are read."""

    def __init__(self, references: list[tuple[int, str]], side_files: SideFiles, revision: int) -> None:
        self._lines = [line for line, _ in references]
        self._named = [list(filter(None, re.split(r'(?i)(?<=\.mtl)"?\s+', text))) for _, text in references]
        self._side_files, self._revision = side_files, revision
        files = dict.fromkeys(file for files in self._named for file in files)
        self._libraries = {file: _parse(side_files.read(file)) for file in files}

    def find(self, line: int, name: str) -> tuple[str | None, str]:
        """The library that a `usemtl` on this line means, and the name.

        Files that were joined may use one name twice, so the last `mtllib` before the line goes first.
        """
        latest = self._named[bisect.bisect(self._lines, line) - 1] if self._named else []
        return next(
            (file for file in (*latest, *self._libraries) if name in self._libraries[file]), None
        ), name

    def material(self, file: str | None, name: str) -> Material:
        if file is None:
            if not self._libraries or _NO_MATERIAL.fullmatch(name):
                return Material()
            files = ", ".join(self._libraries)
            raise InputError(f"its material {name!r:.100} is not in {files:.100}; {WAY_OUT}")
        statements = self._libraries[file][name]
        if not self._revision:
            key = "map_kd" if "map_kd" in statements else "kd"
            statements = {key: statements.get(key, "1")}
        try:
            return _material(statements, self._side_files.beside(file))
        except InputError as error:
            raise InputError(f"material {name!r:.100}: {error}") from None


def _parse(content: bytes) -> dict[str, dict[str, str]]:
    materials: dict[str, dict[str, str]] = {}
    statements: dict[str, str] = {}
    for line in joined_lines(as_utf8(content)).splitlines():
        keyword, rest = split_statement(line)
        if keyword == "newmtl":
            statements = materials[rest] = {}
        elif rest:
            statements[keyword] = rest
    return materials


def joined_lines(content: bytes) -> bytes:
    """A backslash before more numbers joins two lines. Any other may end a comment or a folder's name."""
    return re.sub(rb"\\(?<=[\d /vfl].)[ \r]*\n[ \t]*(?=[-+.\d])", b" ", content)


def split_statement(line: bytes) -> tuple[str, str]:
    """Its keyword in lower case, and the rest without a comment. A name such as `Material #25` is none."""
    text = line.decode(errors="backslashreplace").replace("\t", " ")  # names in another encoding stay apart
    keyword, _, rest = re.sub(r"\s#(\s.*)?$", "", text).strip().partition(" ")
    return keyword.lower(), rest.strip()


def _material(statements: dict[str, str], side_files: SideFiles) -> Material:
    diffuse, emissive, matte = (
        _texture(statements, key, side_files) for key in ("map_kd", "map_ke", "map_d")
    )
    colour, glow = _colour(statements, "kd", 1), _colour(statements, "ke", 0)
    # The specification multiplies a texture by its colour, but Maya and others write 0 for "unused".
    material = Material(np.ones(3) if diffuse and not colour.any() else colour, diffuse, cutoff=BLEND)
    if diffuse and diffuse.pixels[..., 3].min() < 255:  # only map_d makes a texture see-through
        solid = diffuse.pixels.copy()
        solid[..., 3] = 255
        material = replace(material, texture=replace(diffuse, pixels=solid))
    if matte:
        pixels, mask = overlaid(diffuse, matte, "map_d")
        options, file = _options(statements["map_d"])
        channel = _CHANNELS.get(options.get("imfchan", ""))
        # Blender names the colour's own image here, even one that has no alpha.
        if channel is None and (
            mask[..., 3].min() < 255 or file == _options(statements.get("map_kd", ""))[1]
        ):
            channel = 3
        pixels[..., 3] = mask[..., :3].mean(axis=2) if channel is None else mask[..., channel]
        material = replace(material, texture=replace(matte, pixels=pixels))
    if "d" in statements:
        material = replace(material, opacity=_numbers(statements["d"].removeprefix("-halo"), "d")[0])
    elif (transparency := _numbers(statements.get("tr", "0"), "Tr")[0]) < 1:  # MeshLab's opaque is Tr 1
        material = replace(material, opacity=1 - transparency)
    return material.glowing(np.ones(3) if emissive and not glow.any() else glow, emissive)


def _colour(statements: dict[str, str], key: str, default: int) -> np.ndarray:
    values = np.array(_numbers(statements.get(key, str(default)), key.capitalize())[:3])
    if len(values) == 2:
        raise InputError(f"{key.capitalize()} needs one number or three")
    in_bytes = key == "kd" and values.max() > 2
    return np.broadcast_to(values / 255 if in_bytes else values, 3).clip(0, 1)


def _numbers(text: str, key: str) -> list[float]:
    try:
        values = [float(word) for word in text.partition("#")[0].split()]
    except ValueError:
        values = []
    if not values or not all(map(math.isfinite, values)):
        raise InputError(
            f"{key} {text:.40} is not supported, only numbers; render shapes alone with --no-colour"
        )
    return values


def _options(line: str) -> tuple[dict[str, str], str]:
    """The options of a texture line, and the file's name, which may hold spaces."""
    options = {}
    if late := _LATE_OPTIONS.fullmatch(line):  # some programs put them after the name
        line = f"{late[2]} {late[1]}"
    while option := _OPTION.match(line):
        options[(option[1] or option[3]).lower()] = (option[2] or option[4]).strip().lower()
        line = line[option.end() :]
    return options, line


def _texture(statements: dict[str, str], key: str, side_files: SideFiles) -> Texture | None:
    if key not in statements:
        return None
    options, file = _options(statements[key])

    def pair(option: str, *defaults: float) -> list[float]:
        given = _numbers(options[option], f"-{option}") if option in options else []
        return [*given, *defaults[len(given) :]][:2]

    if any(pair("t", 0, 0)):
        raise InputError("turbulence (-t) is not supported; render shapes alone with --no-colour")
    pixels, (base, gain) = side_files.image(file), pair("mm", 0, 1)
    if (base, gain) != (0, 1):
        pixels = pixels.copy()
        pixels[..., :3] = np.rint(255 * base + gain * pixels[..., :3]).clip(0, 255)
    wrap = Wrap.CLAMP if options.get("clamp") == "on" else Wrap.REPEAT
    return Texture(pixels, (wrap, wrap), np.column_stack([np.diag(pair("s", 1, 1)), pair("o", 0, 0)]))
