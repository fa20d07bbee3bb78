"""People do not appear or vanish for a single frame, so the frames on either side correct each frame."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from fewview_data.labelling.fusion import Sighting
from fewview_data.tracking import track

NEAR_SECONDS = 0.6  # between frames; any further, and a track is too unsure to overrule the cameras
MOST_LONERS = 0.2  # with more people of one frame only, the frames do not follow each other
FREE_METRES = 0.5


def numbered(seconds: np.ndarray, frames: Sequence[Sequence[Sighting]]) -> list[dict[int, Sighting]]:
    """Each frame's people by track, without those of one frame only, and with gaps of one frame filled."""
    tracks = track(seconds, [np.array([each.position for each in found]).reshape(-1, 2) for found in frames])
    people = [
        dict(zip(numbers.tolist(), found, strict=True)) for numbers, found in zip(tracks, frames, strict=True)
    ]
    lengths = Counter(number for found in people for number in found)
    if sum(length == 1 for length in lengths.values()) > MOST_LONERS * lengths.total():
        return people
    for middle in range(1, len(people) - 1):
        earlier, now, later = seconds[middle - 1 : middle + 2]
        if max(now - earlier, later - now) > NEAR_SECONDS:
            continue
        before, after = people[middle - 1], people[middle + 1]
        found = people[middle] = {
            number: each for number, each in people[middle].items() if lengths[number] > 1
        }
        around = [*people[max(middle - 2, 0) : middle], *people[middle + 1 : middle + 3]]
        for number in sorted(set(before).intersection(*around) - found.keys()):
            start, end = before[number].position, after[number].position
            between = start + (end - start) * (now - earlier) / (later - earlier)
            if all(np.linalg.norm(each.position - between) > FREE_METRES for each in found.values()):
                found[number] = Sighting(between, {})
    return people
