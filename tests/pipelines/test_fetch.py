import functools
import hashlib
import http.server
import io
import tarfile
import threading
import zipfile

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
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        link = tarfile.TarInfo("Set/link")
        link.type, link.linkname = tarfile.SYMTYPE, "../.."
        archive.addfile(link)
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


@pytest.fixture
def serve(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    folder = tmp_path_factory.mktemp("served")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()

        def offer(content, sha256=None):
            (folder / "set").unlink(missing_ok=True)
            if content is not None:
                (folder / "set").write_bytes(content)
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
