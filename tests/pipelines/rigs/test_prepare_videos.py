import contextlib

import numpy as np
import pytest

from fewview_data.files.source import Source
from fewview_data.fill import fill
from fewview_data.fill.chunks import chunked
from fewview_data.rigs.prepare import rig_job
from fewview_data.store import Store
from fewview_data.store.commits import CommitLog
from fewview_data.store.samples import Item

RIG = """
ground: {x: [0, 4], y: [0, 4], cell: 0.5}
cameras:
  A: &above {K: [[32, 0, 31.5], [0, 32, 23.5], [0, 0, 1]], rvec: [3.14159, 0, 0], tvec: [-2, 2, 4]}
  B: *above
"""


def test_frames_are_made_in_even_runs_that_start_at_keyframes():
    rng = np.random.default_rng(0)
    for count, apart, workers in rng.integers(1, (3000, 300, 9), (40, 3)).tolist():
        items = [Item(str(frame), (), keyframe=frame // apart) for frame in range(count)]
        chunks = chunked(items, 4 * 720 * 1280, workers, 8)
        assert [item for chunk in chunks for item in chunk.items] == items
        assert max(len(chunk.items) for chunk in chunks) <= 1.4 * min(count / workers, 512) + 1
        assert max(chunk.shard_items for chunk in chunks) <= 10
        if 6 * apart < min(count / workers, 512):
            assert sum(int(chunk.items[0].name) % apart for chunk in chunks) < count / 10


def test_videos_go_on_after_a_kill(tmp_path, write_video, number_in, monkeypatch):
    write_video(tmp_path / "site" / "A.mp4", range(100))
    write_video(tmp_path / "site" / "B.mkv", [n for n in range(200) if not 40 <= n < 60], rate=50)
    (tmp_path / "site" / "rig.yaml").write_text(RIG)
    job, store = rig_job(Source.open(tmp_path / "site"), None, None), tmp_path / "store"
    commit, commits = CommitLog.commit, iter(range(3))

    def commit_three(*arguments):
        if next(commits, None) is None:
            raise KeyboardInterrupt
        commit(*arguments)

    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(CommitLog, "commit", commit_three)
        fill(job, store, contextlib.nullcontext, small_here=True)
    result = fill(job, store, contextlib.nullcontext, small_here=True)
    assert 0 < result.reused == 100 - result.written < 100
    assert "Camera B has no image in 10 frames, first 20" in result.notes
    made = Store.open(store)
    rows = made.available[:, 1].nonzero()[0].tolist()
    assert rows == [*range(20), *range(30, 100)]
    assert [number_in(image) for image in made.images(range(100), [0] * 100)] == [*range(100)]
    assert [number_in(image) for image in made.images(rows, [1] * 90)] == [2 * row for row in rows]
