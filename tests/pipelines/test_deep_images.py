"""Images of more than 8 bits share one scale in a store."""

import io
import struct

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image

from fewview_base.errors import InputError
from fewview_data.files.source import Source
from fewview_data.sources.levels import Scale, levels_for
from fewview_data.sources.photos import photo_size, stored_photo
from fewview_data.sources.prepare import photo_job
from fewview_render.codec import decode_image

GREY = np.arange(256, dtype=np.uint8).reshape(16, 16)
COLOUR = np.dstack([GREY, GREY.T, 255 - GREY])


def write(folder, name, pixels, suffix=".png"):
    (folder / name).mkdir(parents=True, exist_ok=True)
    plain = [cv2.IMWRITE_TIFF_COMPRESSION, 1] if suffix == ".tif" else []
    assert cv2.imwrite(folder / name / f"1{suffix}", pixels[..., ::-1] if pixels.ndim == 3 else pixels, plain)


@pytest.fixture
def prepare(filled, tmp_path):
    def run(earlier=None, levels=None, **options):
        source = Source.open(tmp_path / "photos")
        return filled(photo_job(source, levels=levels, earlier=earlier and earlier.manifest), **options)

    return run


@pytest.mark.parametrize("picture", [GREY, COLOUR], ids=["grey", "colour"])
@pytest.mark.parametrize(
    ("suffix", "dtype", "factor", "white"),
    [
        *((".png", "u2", factor, 256 * factor - 1) for factor in (1, 4, 16, 64, 256)),
        (".tif", "u2", 16, 4095),
        (".tif", "i2", 4, 1023),
        (".tif", "i4", 16, 4095),
        (".tif", "f4", 1 / 255, 1),
        (".tif", "f8", 1, 255),
    ],
)
def test_a_picture_comes_back_from_any_depth_and_a_dark_one_stays_dark(
    prepare, tmp_path, picture, suffix, dtype, factor, white
):
    for name, pixels in (("a", picture), ("b", picture // 8)):
        write(tmp_path / "photos/cup/train", name, (pixels.astype(float) * factor).astype(dtype), suffix)
    store = prepare()
    assert store.manifest.levels == (0, white) and store.manifest.size == (16, 16)
    assert not store.status.notes
    assert np.array_equal(store.images([0, 1], [0, 0]), [picture, picture // 8])


@pytest.mark.parametrize(
    ("values", "levels"),
    [((0, 6.5), (0, 6.5)), ((9, 3e6), (0, 3e6)), ((-1000, 400), (-1000, 400)), ((290, 310), (290, 310))],
    ids=["metres", "counts", "signed", "kelvin"],
)
def test_values_of_no_usual_depth_fill_the_range(values, levels):
    assert levels_for(*values) == levels
    darkest, brightest = Scale(levels).eight_bits(np.array([values]), "a")[0]
    assert (darkest, brightest) == (0, 255)


def test_missing_values_are_black_and_set_no_scale(prepare, tmp_path):
    pixels = GREY.astype("f4") / 255
    pixels[0, 1:4] = np.nan, np.inf, np.finfo("f4").min
    write(tmp_path / "photos/cup/train", "a", pixels, ".tif")
    assert prepare().images([0], [0])[0][0, :6].tolist() == [0, 0, 0, 0, 4, 5]


def test_a_hot_pixel_sets_no_scale(prepare, tmp_path):
    pixels = GREY.astype("u2") * 16
    pixels[-1, -1] = 65535
    write(tmp_path / "photos/cup/train", "a", pixels)
    assert np.array_equal(prepare().images([0], [0])[0], GREY)


def test_deep_alpha_and_rotation_are_honoured():
    red = np.full((4, 4, 4), (0, 0, 4095, 26214), "u2")
    content = cv2.imencode(".png", red)[1].tobytes()
    assert decode_image(stored_photo(content, "a", (4, 4), Scale((0, 4095))))[0, 0].tolist() == [
        255,
        153,
        153,
    ]
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    for kind in ("PNG", "TIFF"):
        Image.fromarray(GREY[:8].astype("u2") * 16).save(file := io.BytesIO(), kind, exif=exif)
        assert photo_size(file.getvalue(), "a") == (16, 8)
        stored = stored_photo(file.getvalue(), "a", (16, 8), Scale((0, 4095)))
        assert np.array_equal(decode_image(stored), np.rot90(GREY[:8], -1))


def test_a_store_keeps_its_scale_until_all_of_it_is_scaled_anew(prepare, tmp_path):
    folder = tmp_path / "photos/cup/train"
    for name in "ac":
        write(folder, name, GREY.astype("u2") * 4)
    first = prepare()
    write(folder, "b", GREY.astype("u2") * 16)
    second = prepare(first)
    assert second.fingerprint == first.fingerprint and "--levels 0 4095" in second.status.failed[0].reason
    wider = prepare(second, (0.0, 4095.0))
    assert np.array_equal(wider.images([0, 1], [0, 0]), [GREY // 4, GREY])
    assert wider.fingerprint == prepare(name="fresh").fingerprint
    (folder / "a/1.png").unlink()
    with pytest.raises(InputError, match="such as cup/train/a"):
        prepare(wider, (0.0, 1023.0))


@pytest.mark.parametrize("factor", [16, 256])
def test_a_store_of_the_high_bytes_is_redone_only_if_they_were_black(filled, prepare, tmp_path, factor):
    write(tmp_path / "photos/cup/train", "a", GREY.astype("u2") * factor)
    job = photo_job(Source.open(tmp_path / "photos"), levels=(0.0, 65535.0))
    object.__setattr__(job, "manifest", job.manifest.model_copy(update={"levels": None}))
    old = filled(job, version=1)
    new = prepare(old)
    assert np.array_equal(new.images([0], [0])[0], GREY)
    assert (new.fingerprint == old.fingerprint) == (factor == 256)


@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
def test_a_deep_image_with_no_scale_or_a_cut_one_is_refused():
    for suffix in (".png", ".tif"):
        content = cv2.imencode(suffix, GREY.astype("u2") * 16)[1].tobytes()
        with pytest.raises(InputError, match=r"^a: .*0 to 4080.*--levels"):
            stored_photo(content, "a", (16, 16))
        for length in range(0, len(content) - 16, 7):
            with pytest.raises(InputError, match=r"^a: "):
                stored_photo(content[:length], "a", (16, 16), Scale((0, 4095)))


def test_a_stack_of_pages_is_refused_by_name():
    page = Image.fromarray(GREY.astype("u2"))
    page.save(file := io.BytesIO(), "TIFF", save_all=True, append_images=[page])
    with pytest.raises(InputError, match="a stack of pages"):
        stored_photo(file.getvalue(), "a", (16, 16), Scale((0, 255)))


def tiff(channels, photometric, planar=1):
    """2 × 2 pixels of 16 bits, which all have the value 4095."""
    data = struct.pack("<H", 4095) * 4 * channels
    tags = {
        256: 2,
        257: 2,
        258: 16,
        259: 1,
        262: photometric,
        273: 8,
        277: channels,
        279: len(data),
        284: planar,
    }
    entries = b"".join(struct.pack("<HHII", tag, 3, 1, value) for tag, value in tags.items())
    return (
        struct.pack("<4sI", b"II*\0", 8 + len(data))
        + data
        + struct.pack("<H", len(tags))
        + entries
        + bytes(4)
    )


@pytest.mark.parametrize(
    ("layout", "feature"),
    [
        *(((channels, 1), f"{channels} channels that are neither grey nor RGB") for channels in (2, 3, 4, 5)),
        ((1, 0), "zero as white"),
        ((3, 2, 2), "its colours in separate planes"),
    ],
)
def test_a_deep_tiff_that_would_be_misread_is_refused_by_name(layout, feature):
    for plain in (tiff(1, 1), tiff(3, 2)):
        assert (decode_image(stored_photo(plain, "a", (2, 2), Scale((0, 4095)))) == 255).all()
    with pytest.raises(InputError, match=feature):
        stored_photo(tiff(*layout), "a", (2, 2), Scale((0, 4095)))
