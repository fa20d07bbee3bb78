import numpy as np
import pytest

from fewview_base.errors import WorkError
from fewview_data.labelling.labeller import label_frames
from fewview_data.labelling.overlap import softly_suppressed


@pytest.mark.parametrize("height", [1.2, 2.1])
def test_the_height_is_fitted_and_each_walker_keeps_a_number(yard, height):
    labels = label_frames(yard.site, yard.boxes(height))
    assert list(labels.heights.values()) == pytest.approx([height] * 3, abs=0.12)
    assert max(yard.errors(labels.people)) < 0.1
    assert (
        len({(each.name, round(each.y / 1.4 - 0.4)) for found in labels.people.values() for each in found})
        == 3
    )
    assert (labels.notes, labels.agreement) == ([], dict.fromkeys("ABC", 100))


def test_noisy_missing_and_repeated_boxes_give_the_same_people(yard):
    rng, boxes = np.random.default_rng(0), yard.boxes()
    for frame, cameras in boxes.items():
        cameras[frame % 3] = None if frame % 2 else cameras[frame % 3][1:]
        for number, found in enumerate(cameras):
            if found is not None:
                again = found[:1] * (1, 1, 1, 0.95, 0.8)
                cameras[number] = np.vstack([found, again])
                cameras[number][:, :4] += rng.normal(0, 0.7, (len(found) + 1, 4))
    assert max(yard.errors(label_frames(yard.site, boxes).people)) < 0.25


def test_the_frames_on_either_side_fill_a_gap_and_drop_a_flicker(yard):
    boxes = yard.boxes()
    boxes[7] = [found[1:] for found in boxes[7]]
    boxes[3] = [
        np.vstack([own, yard.box(each, (2.5, 2.8))]) for own, each in zip(boxes[3], yard.cameras, strict=True)
    ]
    people = label_frames(yard.site, boxes).people
    assert max(yard.errors(people)) < 0.1
    assert sorted(len(person.boxes) for person in people[7]) == [0, 3, 3]


def test_frames_that_do_not_follow_each_other_lose_nobody(yard):
    order, boxes = np.random.default_rng(0).permutation(yard.frames), yard.boxes()
    people = label_frames(yard.site, {frame: boxes[shown] for frame, shown in enumerate(order)}).people
    assert max(yard.errors({shown: people[frame] for frame, shown in enumerate(order)})) < 0.1


def test_a_dummy_that_every_camera_takes_for_a_person_is_left_out(yard):
    dummy = [yard.box(camera, (3.8, 2.8)) for camera in yard.cameras]
    boxes = {frame: [*map(np.vstack, zip(own, dummy, strict=True))] for frame, own in yard.boxes().items()}
    labels = label_frames(yard.site, boxes)
    assert {len(found) for found in labels.people.values()} == {3}
    assert len(labels.notes) == 3 and all("never moves" in note for note in labels.notes)
    assert {len(found) for found in label_frames(yard.site, boxes, keep_still=True).people.values()} == {4}


def test_someone_who_comes_and_then_stands_is_kept(yard, tmp_path):
    yard.places = lambda frame: type(yard).places(min(frame, 10))
    yard.__init__(tmp_path / "queue")
    labels = label_frames(yard.site, yard.boxes())
    assert max(yard.errors(labels.people)) < 0.1


def test_a_camera_that_is_out_of_step_is_named(yard):
    boxes = yard.boxes()
    late = {frame: [*own[:2], boxes[(frame + 12) % 24][2]] for frame, own in boxes.items()}
    (note,) = label_frames(yard.site, late).notes
    assert note.startswith("Camera C: only")


def test_footage_without_people_gets_no_labels(yard):
    with pytest.raises(WorkError, match="Nobody was found on the ground in 24 frames, from 0 boxes"):
        label_frames(yard.site, {frame: [np.empty((0, 5))] * 3 for frame in yard.frames})


def test_a_box_that_covers_a_surer_one_counts_for_less():
    boxes = np.array([(0, 0, 10, 10, 0.8), (0, 0, 10, 20, 0.9), (50, 0, 60, 20, 0.6), (90, 0, 99, 20, 0.4)])
    assert softly_suppressed(boxes)[:, 4].tolist() == pytest.approx([0.9, 0.4, 0.6])
