"""IDF1 of the tracker on Wildtrack's trajectories, with 5% of the positions dropped and 10 cm of noise.

python benchmarks/tracking.py DATA/calibrated/Wildtrack
"""

import sys
import time

import motmetrics
import numpy as np

from fewview_data.files.source import Source
from fewview_data.rigs.labels import positions
from fewview_data.rigs.published import WILDTRACK, read_people
from fewview_data.rigs.scores import MATCH_METRES, match
from fewview_data.tracking import seconds_of, track

FRAME_RATE = 10  # Wildtrack's frames are half a second apart, and numbered in fives
SEEDS = 5


def spoiled(people, seed):
    rng = np.random.default_rng(seed)
    kept = [rng.permutation(positions(each)[rng.random(len(each)) >= 0.05]) for each in people]
    return [each + rng.normal(0, 0.1, each.shape) for each in kept]


def idf1(people, found, tracks):
    accumulator = motmetrics.MOTAccumulator(auto_id=True)
    for truth, places, numbers in zip(people, found, tracks, strict=True):
        distances = motmetrics.distances.norm2squared_matrix(positions(truth), places, MATCH_METRES**2)
        accumulator.update([int(person.name) for person in truth], numbers, distances)
    return 100 * motmetrics.metrics.create().compute(accumulator, metrics=["idf1"])["idf1"].item()


def untimed(times, found):
    return track(seconds_of(range(len(found)), [None] * len(found), found), found)


def nearest(times, found):
    """The simple way: match each frame to the last known positions within a metre, kept for two seconds."""
    last, tracks, count = {}, [], 0
    for now, places in zip(times, found, strict=True):
        last = {number: seen for number, seen in last.items() if now - seen[0] <= 2}
        old, new = match(np.array([seen[1] for seen in last.values()]).reshape(-1, 2), places, 1.0)
        numbers = count + np.arange(len(places))
        numbers[new] = np.array(list(last), int)[old]
        count += len(places)
        last |= {number: (now, place) for number, place in zip(numbers, places, strict=True)}
        tracks.append(numbers)
    return tracks


def main(folder):
    annotations = dict(sorted(read_people(Source.open(folder), WILDTRACK).items()))
    for part, rows in {"all 400 frames": slice(None), "the last 200": slice(200, None)}.items():
        frames, people = list(annotations)[rows], list(annotations.values())[rows]
        times = np.divide(frames, FRAME_RATE)
        samples = [spoiled(people, seed) for seed in range(SEEDS)]
        trackers = {"fewview": track, "without times": untimed, "nearest position": nearest}
        for name, tracker in trackers.items():
            start = time.process_time()
            tracks = [tracker(times, found) for found in samples]
            each = 1000 * (time.process_time() - start) / SEEDS / len(frames)
            scores = [idf1(people, *pair) for pair in zip(samples, tracks, strict=True)]
            print(f"{part}, {name}: IDF1 {np.mean(scores):.1f} ± {np.std(scores):.1f}, {each:.2f} ms a frame")


if __name__ == "__main__":
    main(sys.argv[1])
