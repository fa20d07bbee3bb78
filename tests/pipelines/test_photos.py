import io
import shutil

import numpy as np
import pytest
from PIL import ExifTags, Image

from fewview_base.errors import InputError
from fewview_data.files.source import Source
from fewview_data.sources.photo_sets import find_sets
from fewview_data.sources.photos import photo_size, stored_photo
from fewview_data.sources.prepare import photo_job
from fewview_data.store import Store
from fewview_render.codec import decode_image


def saved(pixels, kind="PNG", **options):
    file = io.BytesIO()
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(file, kind, **options)
    return file.getvalue()


def stored(content, size=(16, 16)):
    return decode_image(stored_photo(content, "a", size))


def write(folder, paths):
    """Each image is one grey level, its place in the list."""
    for level, path in enumerate(paths):
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(saved(np.full((16, 16), level, np.uint8)))
    return folder


def test_another_shape_is_padded_and_not_stretched():
    image = stored(saved(np.zeros((20, 40, 3), np.uint8)))
    assert image.shape == (16, 16, 3)
    assert (image[4:12] == 0).all() and (image[:4] == 255).all() and (image[12:] == 255).all()


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (saved(np.full((16, 16), 0x8000, np.uint16)), 128),
        (saved(Image.new("RGBA", (16, 16), (0, 0, 0, 0))), (255, 255, 255)),
        (saved(Image.new("RGBA", (16, 16), (255, 0, 0, 102))), (255, 153, 153)),
        (saved(Image.new("LA", (16, 16), (0, 0))), 255),
        (saved(Image.new("RGB", (16, 16)), transparency=(0, 0, 0)), (255, 255, 255)),
        (saved(Image.new("RGB", (16, 16), (0, 0, 255)).convert("P")), (0, 0, 255)),
        (saved(Image.new("CMYK", (16, 16), (255, 0, 0, 0)), "JPEG"), (0, 255, 255)),
        (saved(Image.new("RGB", (16, 16), (9, 8, 7)), "BMP"), (9, 8, 7)),
    ],
    ids=["16 bits", "clear", "part clear", "grey alpha", "colour key", "palette", "cmyk", "bmp"],
)
def test_every_kind_of_pixel_comes_out_right(content, expected):
    assert np.array_equal(stored(content)[8, 8], expected)


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
def test_exif_rotation_is_applied(kind):
    left_is_dark = np.repeat(np.array([[0, 255]], np.uint8), 8, axis=1).repeat(16, axis=0)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6  # turn clockwise to view, so the left comes to the top
    image = stored(saved(left_is_dark, kind, exif=exif))
    assert image[:6].max() < 10 and image[10:].min() > 245
    assert photo_size(saved(left_is_dark[:8], kind, exif=exif), "a") == (16, 8)


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
def test_a_ready_image_is_kept_and_every_cut_of_it_is_refused(kind):
    content = saved(np.random.default_rng(0).integers(0, 255, (16, 16), np.uint8), kind)
    assert stored_photo(content, "a", (16, 16)) is content
    for length in range(len(content) - 12):
        with pytest.raises(InputError, match=r"^a: "):
            stored_photo(content[:length], "a", (16, 16))


def views(paths, ordered=True):
    sets, cameras = find_sets(paths, ordered)
    return {one.path: one.problem or [cameras.index(view) for view in one.views] for one in sets}


@pytest.mark.parametrize(
    "name",
    [
        "c/train/{o}.obj.shaded_v{v:03}.png",
        "c/train/{o}_{v:03}.png",
        "c/train/{o}/{v}.jpg",
        "c/{o}/{o}-090-{v:03}.JPG",
        "c/{o}/view_{v:03}.jpg",
        "c-i000{n}-b0001-c{v:02}-r00-l0-f1.png",
    ],
)
def test_a_missing_view_shifts_no_other(name):
    objects = {"c1": range(1, 12), "c2": [1, 3, 10, 11], "c10": range(2, 12)}
    paths = [name.format(o=o, n=o[1:], v=v) for o, numbers in objects.items() for v in numbers]
    assert list(views(paths).values()) == [[v - 1 for v in numbers] for numbers in objects.values()]


def test_running_numbers_go_by_order_only_where_none_is_missing():
    folders = {"a": range(10, 13), "b": range(20, 23), "c": range(30, 32)}
    paths = [f"cup/{name}/IMG_{number:04}.jpg" for name, numbers in folders.items() for number in numbers]
    found = views(paths)
    assert found["cup/a"] == found["cup/b"] == [0, 1, 2]
    assert "has 2 images where the others have 3" in found["cup/c"] and "--unordered" in found["cup/c"]
    assert views(paths, ordered=False)["cup/c"] == [0, 1]


def test_strays_and_doubles_fail_their_own_object():
    paths = [f"cup/{name}/{view}.jpg" for name in "abcd" for view in (1, 2)]
    found = views([*paths, "cup/a/0.jpg", "cup/b/01.png", "cup/overview.png"])
    assert found["cup/c"] == found["cup/d"] == [0, 1]
    assert "0.jpg is a view that no other" in found["cup/a"] and "both view 1" in found["cup/b"]
    assert "in no object's own folder" in found["cup/overview.png"]


def test_an_ilab_instance_stays_in_one_split(tmp_path):
    names = [
        f"car-i{i:04}-b0001-c0{c}-r0{r}-l0-f1.png" for i in range(20) for r in range(3) for c in range(2)
    ]
    job = photo_job(Source.open(write(tmp_path / "flat", names)))
    assert len(job.items) == 60 and job.manifest.classes == ["car"] and job.manifest.cameras == ["c00", "c01"]
    assert len({(item.group, item.split) for item in job.items}) == 20
    assert {item.split for item in job.items} == {"train", "test"}
    with pytest.raises(InputError, match="car-i0000 has images in both"):
        photo_job(Source.open(write(tmp_path / "split", [f"train/{names[0]}", f"test/{names[2]}"])))


def test_prepare_names_gaps_leaks_and_broken_images(cli, tmp_path):
    paths = [f"cup/{o}/{v}.PNG" for o in ("train/a", "train/b", "test/c", "test/d") for v in (1, 2, 10)]
    source = write(tmp_path / "photos", paths)
    (source / paths[4]).unlink()
    shutil.copy(source / paths[0], source / paths[7])
    (source / paths[10]).write_text("no image")
    result = cli("prepare", source, tmp_path / "store", "--json")
    assert result.exit_code == 1
    assert [failure["path"] for failure in result.json()["failed"]] == [str(source / paths[10])]
    assert cli("inspect", tmp_path / "store", "--json").json()["problems"] == [
        "the same image stands in two splits: cup/test/c (test) and cup/train/a (validation)",
        "cup/train/b has no image from camera 2",
    ]
    store = Store.open(tmp_path / "store")
    assert store.available[2].tolist() == [True, False, True] and store.encoded([2], [1]) == [None]
    assert [image[0, 0] for image in store.images([2, 2], [0, 2])] == [3, 5]


def test_an_unordered_store_widens_for_an_object_with_more_photographs(cli, tmp_path):
    paths = ["cup/a/x.png", "cup/b/y.png", "cup/b/z.png", "cup/c/1.png", "cup/c/2.png", "cup/c/3.png"]
    for count in (3, 6):
        source = write(tmp_path / "photos", paths[:count])
        assert cli("prepare", source, tmp_path / "store", "--unordered").exit_code == 0
    store = Store.open(tmp_path / "store")
    assert not store.manifest.ordered and store.available.sum(axis=1).tolist() == [1, 2, 3]
    assert "ordered false, not true" in cli("prepare", source, tmp_path / "store").stderr


def test_export_then_prepare_gives_back_the_same_pixels(cli, shape_store, tmp_path):
    assert cli("export", shape_store, tmp_path / "png").exit_code == 0
    assert cli("prepare", tmp_path / "png", tmp_path / "again").exit_code == 0
    first, again = Store.open(shape_store), Store.open(tmp_path / "again")
    assert again.names == [name.removesuffix(".off") for name in first.names]
    assert again.labels.tolist() == first.labels.tolist()
    assert again.split("test").tolist() == first.split("test").tolist()
    pairs = np.nonzero(first.available)
    assert np.array_equal(again.images(*pairs), first.images(*pairs))
    assert np.array_equal(
        Image.open(tmp_path / "png" / f"{again.names[0]}_v012.png"), first.images([0], [11])[0]
    )
    assert cli("export", tmp_path / "again", tmp_path / "png").exit_code == 2


def test_eth80_is_a_ring_of_16_views(shared_data):
    job = photo_job(Source.open(shared_data("eth80")))
    assert len(job.items) == 80 and len(job.manifest.classes) == 8 and not job.failed
    assert job.manifest.cameras[:3] == ["90-0", "90-22", "90-45"]
    assert all(item.payload == (list(range(16)), 16) for item in job.items)
    assert sum(item.split == "test" for item in job.items) == 24
