import gzip
import hashlib
import http.server
import io
import tarfile
import threading
import zipfile
from dataclasses import replace

import pytest

from fewview_base.errors import InputError, WorkError
from fewview_data.sources.downloads import DOWNLOADS, Download
from fewview_data.sources.fetch import fetch

FILES = {"Set/chair/train/a.off": b"one", "Set/bed/test/b.off": b"two", "__MACOSX/._Set": b""}


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def tarred(files):
    buffer = io.BytesIO()
    with (
        gzip.GzipFile(fileobj=buffer, mode="w", mtime=0) as file,
        tarfile.open(fileobj=file, mode="w") as archive,
    ):
        link = tarfile.TarInfo("Set/link")
        link.type, link.linkname = tarfile.SYMTYPE, "../.."
        archive.addfile(link)
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


class Handler(http.server.BaseHTTPRequestHandler):
    """Sends the server's content. Each of its `limits` cuts one answer short, and 0 stands for a fault."""

    def do_GET(self):
        server = self.server
        limit = server.limits.pop(0) if server.limits else None
        if server.content is None or limit == 0:
            return self.send_error(503 if limit == 0 else 404)
        tag, size = f'"{hash(server.content)}"', len(server.content)
        resumes = server.ranges and self.headers["Range"] and self.headers["If-Range"] in (None, tag)
        start = int(self.headers["Range"][6:-1]) if resumes else 0
        self.send_response(206 if resumes else 200)
        self.send_header("Content-Length", size - start)
        if resumes:
            self.send_header("Content-Range", f"bytes {start}-{size - 1}/{size}")
        if server.tags:
            self.send_header("ETag", tag)
        self.end_headers()
        server.starts.append(start)
        self.wfile.write(server.content[start:][:limit])


@pytest.fixture
def serve(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()

        def offer(content, sha256=None, limits=(), ranges=True, tags=True):
            server.content, server.limits, server.ranges, server.tags = content, list(limits), ranges, tags
            server.starts = offer.starts = []
            return Download("A set", f"http://127.0.0.1:{server.server_port}/set", "render", sha256)

        yield offer
        server.shutdown()


@pytest.mark.parametrize("pack", [zipped, tarred])
def test_an_archive_is_unpacked_once_without_its_wrapper_or_links(serve, tmp_path, pack):
    content = pack(FILES)
    checksum = hashlib.sha256(content).hexdigest()
    assert fetch(serve(content, checksum), tmp_path / "set") == checksum
    assert (tmp_path / "set/bed/test/b.off").read_bytes() == b"two"
    assert [path.name for path in tmp_path.iterdir()] == ["set"] and not (tmp_path / "set/link").exists()
    assert fetch(serve(None, checksum), tmp_path / "set") == checksum


@pytest.mark.parametrize(
    ("content", "sha256", "cause"),
    [
        (None, None, "404"),
        (zipped(FILES), "0" * 64, "checksum"),
        (zipped(FILES)[:-30], None, "not a whole"),
        (tarred(FILES)[:-60], None, "not a whole"),
        (b"<html>Moved</html>", None, "not a whole"),
        (zipped(FILES | {"../../outside": b""}), None, "unsafe"),
        (tarred(FILES | {"Set/../../../outside": b""}), None, "unsafe"),
        (zipped({"zeros": bytes(10**6)}), None, "times its size"),
    ],
    ids=["absent", "changed", "cut zip", "cut tar", "page", "zip escape", "tar escape", "bomb"],
)
def test_a_bad_download_leaves_nothing(serve, tmp_path, content, sha256, cause):
    with pytest.raises(WorkError, match=cause):
        fetch(serve(content, sha256), tmp_path / "set")
    assert list(tmp_path.iterdir()) == []


def test_a_broken_connection_is_made_anew_while_that_helps(serve, tmp_path):
    content = zipped(FILES)
    assert fetch(serve(content, limits=[100, 50]), tmp_path / "set") == hashlib.sha256(content).hexdigest()
    assert serve.starts == [0, 100, 150]
    with pytest.raises(WorkError, match="breaks off"):
        fetch(serve(content, limits=[100] * 9, ranges=False), tmp_path / "other")
    assert serve.starts == [0, 0]


@pytest.mark.parametrize(
    ("later", "options", "starts"),
    [
        (FILES, {}, [100]),
        (FILES, {"tags": False}, [100]),
        (FILES, {"ranges": False}, [0]),
        (FILES | {"Set/chair/train/a.off": b"new"}, {}, [0]),
        (FILES | {"Set/chair/train/a.off": b"longer"}, {"tags": False}, [100, 0]),
    ],
    ids=["same", "no tag", "no ranges", "changed", "changed and no tag"],
)
def test_the_next_command_goes_on_unless_the_file_has_changed(serve, tmp_path, later, options, starts):
    with pytest.raises(WorkError, match=r"503.*are kept"):
        fetch(serve(tarred(FILES), limits=[100, 0], **options), tmp_path / "set")
    assert not (tmp_path / "set").exists()
    fetch(serve(tarred(later), **options), tmp_path / "set")
    assert serve.starts == starts and [path.name for path in tmp_path.iterdir()] == ["set"]
    assert (tmp_path / "set/chair/train/a.off").read_bytes() == later["Set/chair/train/a.off"]


@pytest.mark.parametrize("content", [None, b"<html>Moved</html>"])
@pytest.mark.parametrize(("views", "layout"), [(12, "ring12"), (20, "dodeca20")])
def test_dead_renders_lead_to_rendering_them(serve, tmp_path, content, views, layout):
    with pytest.raises(WorkError, match=f"fewview render MESHES STORE --layout {layout}"):
        fetch(replace(DOWNLOADS[f"modelnet40-{views}views"], url=serve(content).url), tmp_path / "set")


def test_a_folder_in_use_is_refused(serve, tmp_path):
    (tmp_path / "mine.txt").write_text("keep")
    with pytest.raises(InputError, match="already holds other files"):
        fetch(serve(zipped(FILES)), tmp_path)


def test_the_command_fetches_suggests_or_prints_the_steps(cli, serve, tmp_path, monkeypatch):
    monkeypatch.setitem(DOWNLOADS, "modelnet10", serve(zipped(FILES)))
    assert "Next: fewview render" in cli("fetch", "ModelNet10", tmp_path / "set").stdout
    assert "Did you mean 'modelnet10'" in cli("fetch", "modlnet10", tmp_path / "other").stderr
    result = cli("fetch", "scanobjectnn", tmp_path / "other")
    assert result.exit_code == 2 and "form" in result.stdout and not (tmp_path / "other").exists()
