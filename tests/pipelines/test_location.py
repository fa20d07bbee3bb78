import pickle
import subprocess
import sys
import time

import pytest

from fewview_base.errors import InputError, WorkError
from fewview_base.progress import progress
from fewview_data.files import lease
from fewview_data.files.lease import exclusive
from fewview_data.files.location import Location


@pytest.fixture(params=["folder", "s3"])
def place(request, tmp_path, monkeypatch):
    monkeypatch.setattr(lease, "RENEW_SECONDS", 0.2)
    return Location.of(tmp_path / "out" if request.param == "folder" else request.getfixturevalue("s3"))


def test_files_are_written_listed_and_deleted(place):
    assert not place.exists() and place.is_vacant() and place.children() == []
    file = place / "a b" / "é.json.gz"
    file.write_bytes(b"first")
    file.write_bytes(b"second")
    assert pickle.loads(pickle.dumps(file)).read_bytes() == b"second"
    assert place.children() == [place / "a b"] and file.parent.children() == [file]
    assert place.is_dir() and not file.is_dir() and not place.is_vacant() and not file.is_vacant()
    file.parent.delete()
    file.delete()
    assert not file.exists() and place.children() == []
    with pytest.raises(FileNotFoundError):
        file.read_bytes()


def test_a_path_means_the_same_from_any_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert Location.of("a/../b/").local == tmp_path / "b"
    assert str(Location.of("s3://bucket/a/") / "b") == "s3://bucket/a/b"


@pytest.mark.parametrize("text", ["", "s3://", "gs://bucket/a"])
def test_other_addresses_are_refused(text):
    with pytest.raises(InputError, match="s3://bucket/folder"):
        Location.of(text)


def test_a_second_writer_is_refused_until_the_first_ends(place):
    with exclusive(place) as confirm:
        with pytest.raises(InputError, match="another command"), exclusive(place):
            pass
        confirm()
        assert place.is_vacant()
    with exclusive(place) as confirm:
        confirm()


def test_a_killed_writer_does_not_block_the_next(place, monkeypatch):
    holder = (
        "import os, sys; from fewview_data.files.lease import *\n"
        "with exclusive(Location.of(sys.argv[1])): os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", holder, str(place)]).returncode == -9
    monkeypatch.setattr(lease, "EXPIRY_SECONDS", 0.5)
    with exclusive(place) as confirm:
        confirm()


def test_a_writer_whose_lease_was_taken_over_stops(s3, monkeypatch):
    place = Location.of(s3)
    monkeypatch.setattr(lease, "RENEW_SECONDS", 3600)
    with exclusive(place) as stalled:
        time.sleep(0.1)
        monkeypatch.setattr(lease, "RENEW_SECONDS", 0.2)
        monkeypatch.setattr(lease, "EXPIRY_SECONDS", 0.5)
        with exclusive(place), pytest.raises(WorkError, match="taken over"):
            stalled()


def test_a_log_gets_plain_lines_with_the_time_left(capsys, monkeypatch):
    monkeypatch.setattr("fewview_base.progress.LOG_SECONDS", 0)
    with progress("[red]Work", 3) as advance:
        advance()
        advance(2)
    printed = capsys.readouterr()
    assert printed.err.splitlines() == ["[red]Work: 1/3, 0:00:00 left", "[red]Work: 3/3 in 0:00:00"]
    assert not printed.out


def test_a_claimed_folder_is_open_only_to_the_work_that_wrote_there(tmp_path):
    folder = Location.of(tmp_path / "out")
    folder.claim("export", "stopped at once")
    folder.claim("export", "second")
    (folder / "results").write_bytes(b"")
    folder.claim("export", "second")
    with pytest.raises(InputError, match="already holds other files"):
        folder.claim("export", "stopped at once")


def test_an_idle_claim_does_not_outlast_another_writer(tmp_path):
    folder = Location.of(tmp_path)
    folder.claim("evaluation", "stopped at once")
    with exclusive(folder):
        (folder / "results.json").write_bytes(b"a run's")
    with pytest.raises(InputError, match="already holds other files"):
        folder.claim("evaluation", "stopped at once")
