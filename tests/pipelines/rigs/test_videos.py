import pickle
import shutil

import av
import cv2
import numpy as np
import pytest

from fewview_base.errors import InputError
from fewview_data.files.source import Source
from fewview_data.rigs.frames.finding import open_frames
from fewview_data.rigs.frames.reader import ViewReader


@pytest.fixture
def shown(tmp_path, number_in):
    """For each of the cameras, the number that its picture shows in each frame."""

    def read(names="A", offsets=None):
        source = Source.open(tmp_path)
        frames = open_frames(source, names, offsets)
        with ViewReader(source) as reader:
            rows = [[number_in(reader.read(view)) for view in frames.views(n)] for n in frames.numbers]
        return [list(column) for column in zip(*rows, strict=True)]

    return read


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("A.mp4", "libx264", {}),
        ("A.MOV", "libx264", {"x264-params": "open-gop=1:b-adapt=0:scenecut=0", "bf": "3", "g": "7"}),
        ("A.mkv", "libx265", {}),
        ("A.ts", "libx264", {}),
        ("A.avi", "libx264", {}),
        ("A.avi", "mpeg4", {}),
        ("A.flv", "libx264", {}),
        ("A.mpg", "mpeg2video", {}),
        ("A.webm", "libvpx-vp9", {}),
    ],
)
def test_every_picture_is_found_in_any_order(tmp_path, write_video, number_in, name, codec, options):
    write_video(tmp_path / name, range(40), codec=codec, **options)
    source = Source.open(tmp_path)
    frames = open_frames(source, ["a"])
    assert (frames.numbers, frames.sizes, frames.time(30)) == ([*range(40)], [(48, 64)], 1.2)
    views = pickle.loads(pickle.dumps([frames.views(frame)[0] for frame in range(40)]))
    shuffled = np.random.default_rng(0).integers(40, size=40).tolist()
    for expected in ([], views[::2]):
        for order in (range(40), range(1, 40, 3), shuffled):
            with ViewReader(source, expected) as reader:
                assert [number_in(reader.read(views[frame])) for frame in order] == list(order)


def test_cameras_are_lined_up_by_time(tmp_path, write_video, shown):
    write_video(tmp_path / "A.mp4", range(10), rate=10)
    write_video(tmp_path / "B.ts", range(100, 120), rate=30)  # its clock is arbitrary
    write_video(tmp_path / "C.mkv", range(3, 30), rate=10)  # its timestamps say that it is late
    write_video(tmp_path / "D.avi", range(20), rate=5)
    assert shown("ABCDE", [None, None, None, -0.4, None]) == [
        [*range(10)],
        [100, 103, 106, 109, 112, 115, 118, None, None, None],
        [None, None, None, 3, 4, 5, 6, 7, 8, 9],
        [2, 2, 3, 3, 4, 4, 5, 5, 6, 6],
        [None] * 10,
    ]
    assert shown("AC", [None, 0])[1] == [*range(3, 13)]
    with pytest.raises(InputError, match=r"C\.mkv runs from 60\.0 to 62\.6 s, and has no moment in common"):
        shown("AC", [None, 60])


def test_a_gap_keeps_its_frame_numbers(tmp_path, write_video, shown):
    kept = [number for number in range(400) if number != 7 and not 20 <= number < 390]
    write_video(tmp_path / "A.mkv", kept, rate="30000/1001")
    write_video(tmp_path / "B.mp4", range(400), rate="30000/1001")
    whole, gapped = [*range(400)], [number if number in kept else None for number in range(400)]
    assert shown("AB") == [gapped, whole]
    assert shown("BA") == [whole, gapped]


def test_an_uneven_frame_rate_is_no_gap(tmp_path, write_video, shown):
    jittering = np.cumsum(np.random.default_rng(0).integers(2, 9, 40)).tolist()
    slowing = [*range(20), *range(20, 60, 2)]
    for numbers in (jittering, slowing):
        write_video(tmp_path / "A.mkv", numbers, rate=100)
        assert shown() == [numbers]


@pytest.mark.parametrize("name", ["A.mp4", "A.mkv"])
@pytest.mark.parametrize("hit", [8, 9, 12])
def test_no_picture_comes_from_a_damaged_stretch(tmp_path, write_video, name, hit):
    path = write_video(tmp_path / name, range(24), crf="5")
    with av.open(str(path)) as container:
        whole = [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
    with av.open(str(path)) as container:
        packet = bytes([*container.demux(video=0)][hit])
    path.write_bytes(path.read_bytes().replace(packet, packet[:-60] + bytes(60)))

    source = Source.open(tmp_path)
    frames = open_frames(source, ["A"])
    with ViewReader(source) as reader:
        images = [reader.read(frames.views(frame)[0]) for frame in range(24)]
    lost = {frame for frame, image in enumerate(images) if image is None}
    assert {14, 15} <= lost <= set(range(8, 16))
    for frame in set(range(24)) - lost:
        np.testing.assert_allclose(images[frame], whole[frame], atol=3)


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_a_turned_video_stands_as_opencv_shows_it(tmp_path, write_video, degrees):
    path = write_video(tmp_path / "A.mp4", [5], turn=[degrees])
    expected = cv2.VideoCapture(str(path)).read()[1]
    source = Source.open(tmp_path)
    frames = open_frames(source, ["A"])
    assert frames.sizes == [(48, 64) if degrees == 180 else (64, 48)]
    np.testing.assert_allclose(ViewReader(source).read(frames.views(0)[0]), expected, atol=4)


@pytest.mark.parametrize(
    ("pixels", "matrix", "levels", "turn", "size"),
    [
        ("yuv420p", "ITU709", "MPEG", 0, (48, 64)),
        ("yuv420p", "ITU709", "JPEG", 90, (32, 24)),
        ("yuv422p", "ITU601", "MPEG", 270, (96, 72)),
        ("yuv420p10le", "ITU709", "MPEG", 180, (36, 48)),
        ("yuv420p", "SMPTE240M", "MPEG", 0, (48, 64)),
        ("yuv420p", "ITU709", "MPEG", 0, (47, 63)),
    ],
)
def test_colours_are_read_as_they_were_filmed(tmp_path, pixels, matrix, levels, turn, size):
    colours = np.array([[(220, 30, 30), (20, 200, 40)], [(40, 60, 230), (15, 15, 15)]], np.uint8)
    with av.open(str(tmp_path / "A.mp4"), "w") as container:
        stream = container.add_stream(
            "libx264", 25, options={"crf": "1"}, width=64, height=48, pix_fmt=pixels
        )
        frame = av.VideoFrame.from_ndarray(colours.repeat(24, 0).repeat(32, 1), format="rgb24")
        frame = frame.reformat(format=pixels, dst_colorspace=matrix, dst_color_range=levels)
        stream.codec_context.colorspace, stream.codec_context.color_range = (
            frame.colorspace,
            frame.color_range,
        )
        stream.set_display_rotation(turn)
        container.mux([*stream.encode(frame), *stream.encode()])
    source = Source.open(tmp_path)
    image = ViewReader(source).read(open_frames(source, ["A"]).views(0)[0], size)
    assert image.shape[:2] == size
    np.testing.assert_allclose(image[[3, -4]][:, [3, -4]], np.rot90(colours, turn // 90), atol=5)


def test_videos_are_read_from_a_zip(tmp_path, write_video, number_in):
    write_video(tmp_path / "site" / "A.mp4", range(20))
    source = Source.open(shutil.make_archive(tmp_path / "packed", "zip", tmp_path / "site"))
    assert number_in(ViewReader(source).read(open_frames(source, ["A"]).views(13)[0])) == 13


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("B.mp4", lambda whole: whole[:2000], r"B\.mp4: not a video, or its recording was cut off"),
        ("B.mp4", lambda whole: b"", r"B\.mp4: not a video"),
        ("B.mp4", lambda whole: b"ffconcat version 1.0\nfile A.mp4\n", r"B\.mp4: not a video"),
        ("A.mov", lambda whole: whole, r"camera A has both A\.mov and A\.mp4"),
        ("B/1.jpg", lambda whole: b"", "this camera has images and others have videos"),
    ],
)
def test_what_cannot_be_lined_up_is_named(tmp_path, write_video, shown, name, content, message):
    whole = write_video(tmp_path / "A.mp4", range(10)).read_bytes()
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_bytes(content(whole))
    with pytest.raises(InputError, match=message):
        shown("AB")


def test_recordings_that_were_joined_byte_by_byte_are_refused(tmp_path, write_video, shown):
    path = write_video(tmp_path / "A.ts", range(20))
    path.write_bytes(path.read_bytes() * 2)
    with pytest.raises(InputError, match="its clock jumps back"):
        shown()
