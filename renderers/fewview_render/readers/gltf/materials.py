"""glTF's materials: metallic-roughness and specular-glossiness, with their textures."""

from urllib.parse import unquote

import numpy as np

from fewview_base.errors import InputError
from fewview_render.geometry import BLEND, OPAQUE, Wrap
from fewview_render.readers.gltf.document import Document, Json, embedded, extension
from fewview_render.readers.materials import Material, Texture
from fewview_render.readers.side_files import decode_texture

_WRAPS = {10497: Wrap.REPEAT, 33071: Wrap.CLAMP, 33648: Wrap.MIRROR}
_FLIP = np.array([[1, 0, 0], [0, -1, 1]])  # glTF's v runs down from the top of the image
_GLOSSY = "KHR_materials_pbrSpecularGlossiness"
_GLASS = 0.25
"""The opacity of a surface that lets all light through. It would be seen by its reflections."""


class Materials:
    def __init__(self, document: Document) -> None:
        self._document = document
        self._materials: dict[int, Material] = {}
        self._images: dict[int, np.ndarray] = {}

    def of(self, primitive: Json) -> Material:
        if not self._document.settings.colour or (index := primitive.get("material")) is None:
            return Material()
        if index not in self._materials:
            self._materials[index] = self._material(self._document.entry("materials", index))
        return self._materials[index]

    def _material(self, entry: Json) -> Material:
        if "KHR_materials_common" in entry.get("extensions", {}) and "pbrMetallicRoughness" not in entry:
            raise InputError("its colours are in KHR_materials_common, which is not read; export it without")
        revision = self._document.settings.revision
        factor, use = _base_colour(entry)
        colour = shown(np.reshape(factor[:3], 3), revision)
        material = Material(colour, self._texture(use), *_opacity(entry, float(factor[3])))
        strength = extension(entry, "KHR_materials_emissive_strength").get("emissiveStrength", 1)
        glow = shown(strength * np.reshape(entry.get("emissiveFactor", [0, 0, 0]), 3), revision)
        if not (revision and glow.any()) or "KHR_materials_unlit" in entry.get("extensions", {}):
            return material
        return material.glowing(glow, self._texture(entry.get("emissiveTexture")))

    def _texture(self, use: Json | None) -> Texture | None:
        if use is None:
            return None
        texture = self._document.entry("textures", use["index"])
        sampler = self._document.entry("samplers", texture["sampler"]) if "sampler" in texture else {}
        sources = [texture, *texture.get("extensions", {}).values()]
        if (image := next((each["source"] for each in sources if "source" in each), None)) is None:
            return None
        change = extension(use, "KHR_texture_transform")
        cosine, sine = np.cos(change.get("rotation", 0)), np.sin(change.get("rotation", 0))
        transform = np.eye(3)
        transform[:2, :2] = np.array([[cosine, sine], [-sine, cosine]]) * change.get("scale", [1, 1])
        transform[:2, 2] = change.get("offset", [0, 0])
        return Texture(
            self._image(image),
            (_WRAPS[sampler.get("wrapS", 10497)], _WRAPS[sampler.get("wrapT", 10497)]),
            _FLIP @ transform,
            (use | change).get("texCoord", 0),
        )

    def _image(self, index: int) -> np.ndarray:
        if index not in self._images:
            image = self._document.entry("images", index)
            uri = image.get("uri")
            content = bytes(self._document.view(image["bufferView"])) if uri is None else embedded(uri)
            if content is None:
                self._images[index] = self._document.side_files.image(unquote(image["uri"]))
            else:
                self._images[index] = decode_texture(content, f"images[{index}]")
        return self._images[index]


def _base_colour(material: Json) -> tuple[list[float], Json | None]:
    """Its RGBA factor, and the use of a texture."""
    if _GLOSSY not in material.get("extensions", {}):
        model = material.get("pbrMetallicRoughness", {})
        return model.get("baseColorFactor", [1, 1, 1, 1]), model.get("baseColorTexture")
    model = extension(material, _GLOSSY)
    factor = model.get("diffuseFactor", [1, 1, 1, 1])
    if not any(factor[:3]) and "specularFactor" in model and np.ptp(model["specularFactor"]):
        # A metal such as gold has no diffuse colour, and shows that of its reflections.
        return [*model["specularFactor"], factor[3]], model.get("specularGlossinessTexture")
    return factor, model.get("diffuseTexture")


def _opacity(material: Json, alpha: float) -> tuple[float, float]:
    """The opacity and the cutoff."""
    mode, glass = material.get("alphaMode", "OPAQUE"), extension(material, "KHR_materials_transmission")
    if mode == "OPAQUE" and glass.get("transmissionFactor") and "transmissionTexture" not in glass:
        return 1 - (1 - _GLASS) * glass["transmissionFactor"], BLEND
    return alpha, {"OPAQUE": OPAQUE, "MASK": float(material.get("alphaCutoff", 0.5)), "BLEND": BLEND}[mode]


def shown(linear: np.ndarray, revision: int) -> np.ndarray:
    """glTF's colours are linear in light, and an image holds them in sRGB."""
    light = np.nan_to_num(linear.astype(np.float64)).clip(0, 1)
    if not revision:
        return light ** (1 / 2.2)
    return np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
