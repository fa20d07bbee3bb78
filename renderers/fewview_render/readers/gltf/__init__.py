"""glTF 2.0, as `.gltf` or `.glb`: the default scene in its default pose."""

from fewview_base.errors import InputError, failure_reason
from fewview_render.geometry import Mesh, PointCloud
from fewview_render.readers.assembly import assemble
from fewview_render.readers.gltf.document import Document
from fewview_render.readers.gltf.nodes import scene_parts
from fewview_render.readers.side_files import SideFiles
from fewview_render.settings import RenderSettings


def read_gltf(content: bytes, side_files: SideFiles, settings: RenderSettings) -> Mesh | PointCloud:
    try:
        return assemble(scene_parts(Document(content, side_files, settings)), "y")
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError) as error:
        # A document that breaks the schema fails wherever the faulty value is first used.
        raise InputError(f"not a valid glTF file ({failure_reason(error):.200})") from None
