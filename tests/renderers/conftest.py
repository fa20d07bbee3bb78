import pytest

from fewview_base.errors import WorkError
from fewview_render import opengl


@pytest.fixture
def egl():
    try:
        opengl.context()
    except WorkError as error:
        pytest.skip(str(error))


@pytest.fixture(params=["raster", "pyrender"])
def backend(request):
    if request.param == "pyrender":
        request.getfixturevalue("egl")
    return request.param


@pytest.fixture
def toilet(shared_data):
    return shared_data("reference-views") / "toilet_0347.off"
