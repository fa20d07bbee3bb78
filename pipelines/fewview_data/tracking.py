"""Tracks on the ground plane: a Kalman filter of constant velocity, and optimal matching in each frame.

The frames are passed over several times, in alternate directions. Each pass matches against the states that
the one before found, so it knows where a detection is heading, and two who cross keep their own tracks.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

POSITION_METRES = 0.12  # the deviation of a detected position
SPEED = 0.8  # the deviation of each part of a newcomer's velocity, in metres a second
ACCELERATION = 0.08  # the variance that a velocity gains in a second
LONGEST_GAP_SECONDS = 2.0
NEW_TRACK = 7.0  # what a match may cost, in units of log likelihood
MISSED_FRAME = 1.5
TAIL = 12.0  # degrees of freedom of the errors' t distribution, since people do turn sharply
PASSES = 3
STEPS_SECONDS = (0.04, 0.1, 0.2, 1 / 3, 0.5, 1.0)  # that may lie between frames
STRETCHES, STRETCH_FRAMES = 6, 20  # spread over the footage, to judge its pace
OWN_CLOCK = 1.25  # a video's times stand unless others explain the walks this much better


class States(NamedTuple):
    mean: np.ndarray
    """[n, 2, 2]: position and velocity, each as (x, y)."""
    covariance: np.ndarray
    """[n, 2, 2] of position and velocity, the same for x and y."""


def track(times: np.ndarray, positions: Sequence[np.ndarray]) -> list[np.ndarray]:
    """A track number, from 1, for each of each frame's `positions` [n, 2]. `times` are rising seconds."""
    states = [_newcomers(each) for each in positions]
    forward = np.asarray(times, float)
    for number in range(PASSES):
        tracks, states, _ = _one_pass(-forward[::-1] if number % 2 else forward, states)
        states = [
            States(each.mean * [[1], [-1]], each.covariance * [[1, -1], [-1, 1]]) for each in states[::-1]
        ]
    return tracks


def seconds_of(
    frames: Sequence[int], times: Sequence[float | None], positions: Sequence[np.ndarray]
) -> np.ndarray:
    """The frames' times at which people move most as people do.

    Numbered images have no times of their own, and those of a time-lapse video are too close.
    """
    timed = None not in times
    clock = np.array(times if timed else frames, float)
    if len(clock) < 2:
        return clock
    step = np.median(np.diff(clock))
    peopled = np.flatnonzero([len(each) for each in positions])
    starts = peopled[:: max(len(peopled) // STRETCHES, STRETCH_FRAMES)]
    parts = [slice(start, start + STRETCH_FRAMES) for start in starts]

    def cost(scale: float) -> float:
        return sum(_one_pass(clock[part] * scale, [*map(_newcomers, positions[part])])[2] for part in parts)

    costs = {1.0: OWN_CLOCK * cost(1.0)} if timed else {}
    scales = [seconds / step for seconds in STEPS_SECONDS if not timed or seconds > 2 * step]
    costs |= {scale: cost(scale) for scale in scales}
    return clock * min(costs, key=costs.__getitem__)


def _newcomers(positions: np.ndarray) -> States:
    mean = np.stack([positions, np.zeros_like(positions)], axis=1).astype(float)
    return States(mean, np.tile(np.diag([POSITION_METRES, SPEED]) ** 2, (len(positions), 1, 1)))


def _one_pass(times: np.ndarray, ahead: list[States]) -> tuple[list[np.ndarray], list[States], float]:
    """Each detection's track and filtered state, and the cost of all the matches."""
    live = _newcomers(np.empty((0, 2)))
    numbers, missed, last_seen = np.empty(0, int), np.empty(0, int), np.empty(0)
    tracks, filtered, cost, count = [], [], 0.0, 0
    for time, step, detections in zip(times, np.diff(times, prepend=times[:1]), ahead, strict=True):
        live = _predicted(live, step)
        costs = np.minimum(
            _mismatch(live, detections) + MISSED_FRAME * np.log1p(missed)[:, None] - NEW_TRACK, 0
        )
        pairs = np.array(linear_sum_assignment(costs))
        old, new = pairs[:, costs[*pairs] < 0]
        cost += costs[old, new].sum()

        states = _newcomers(detections.mean[:, 0])
        states.mean[new], states.covariance[new] = _corrected(live, old, states.mean[new, 0])
        found = np.zeros(len(states.mean), int)
        found[new] = numbers[old]
        found[found == 0] = count + 1 + np.arange(len(found) - len(new))
        count += len(found) - len(new)
        tracks.append(found)
        filtered.append(states)

        waiting = time - last_seen < LONGEST_GAP_SECONDS
        waiting[old] = False
        live = States(
            *(np.concatenate([now, before[waiting]]) for now, before in zip(states, live, strict=True))
        )
        numbers = np.concatenate([found, numbers[waiting]])
        missed = np.concatenate([np.zeros_like(found), missed[waiting] + 1])
        last_seen = np.concatenate([np.full(len(found), time), last_seen[waiting]])
    return tracks, filtered, cost


def _predicted(states: States, seconds: float) -> States:
    motion = np.array([[1, seconds], [0, 1]])
    noise = ACCELERATION * np.array([[seconds**3 / 3, seconds**2 / 2], [seconds**2 / 2, seconds]])
    return States(motion @ states.mean, motion @ states.covariance @ motion.T + noise)


def _corrected(states: States, rows: np.ndarray, positions: np.ndarray) -> States:
    mean, covariance = states.mean[rows], states.covariance[rows]
    gain = covariance[:, :, :1] / (covariance[:, :1, :1] + POSITION_METRES**2)
    return States(mean + gain * (positions - mean[:, 0])[:, None], covariance - gain * covariance[:, :1])


def _mismatch(tracks: States, detections: States) -> np.ndarray:
    """[tracks, detections] the negative log likelihood that two states are the same person's."""
    difference = tracks.mean[:, None] - detections.mean
    covariance = tracks.covariance[:, None] + detections.covariance
    distance = (difference * np.linalg.solve(covariance, difference)).sum(axis=(2, 3))
    return (TAIL + 4) / 2 * np.log1p(distance / TAIL) + np.log(np.linalg.det(covariance))
