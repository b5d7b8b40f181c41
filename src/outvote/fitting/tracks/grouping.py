"""From clusters of tracks to rigid motions: join those that one body explains, and let tracks change sides.

Errors are compared by the logarithms of their ratios, since each body has its own noise.
"""

import itertools
import math
from typing import Any

import numpy as np

from outvote.fitting.tracks.affinity import Affinity
from outvote.fitting.tracks.rigidity import LEAST_TRACKS, MOST_TRACKS
from outvote.fitting.tracks.windows import Windows

WORKING_TRACKS = 1024  # that form the groups; the others only choose among them
CLUSTER_SIZE = 13  # tracks in a window, about twice what determines its cameras
PASSES = 3

# Root mean squares of errors, as shares of the tracks' extent.
FINEST = 1 / 8000  # lenses and shutters bend tracks by more
SUSPECT = 1 / 200  # below which no track is wrong
WILDEST = 1 / 50  # above which a group is no body

# Times the error of its group, at which a track is wrong: with all its neighbours in the group, and with none.
WRONG_AMONG_FRIENDS, WRONG_ALONE = 20.0, 8.0

# Two groups are one body unless the evidence against it reaches a bar. Its unit is the log of how much the larger
# group's squared errors grow under joint cameras. The weights start from a logistic regression on pairs of
# groups from Hopkins 155 and KT3DMoSeg sequences, and were adjusted on those with the bar.
SMALLER_GROWS = 0.35  # the same for the smaller group
SMALLER_MISSES = 0.22  # the same, under the larger group's own cameras
UNLIKE_NOISE = 0.2  # for the log of the ratio of the groups' own squared errors
CONTACT = 0.12  # in favour, for the log of the links between the groups
SIZE, USUAL_SIZE = 0.4, 100  # for the log of the larger group's size: cameras from few tracks say little about others
UNSEEN_GROWTH, UNSEEN_MISS = 0.5, 3.0  # taken where no window shows a term
LEAST_BAR, HIGHEST_BAR = 0.9, 2.1
BAR_SLOPE, ENOUGH_PAIRS = 1.6, 4  # for the median evidence among so many touching pairs, or more
CAUTION = 0.4  # off the bar, until tracks have had a chance to change sides

NOISE_COST = 0.5  # for the log of a group's squared error, so that a noisy group does not take every track
COHERENCE, STRAY_VOTE = 0.3, 0.1  # for the log of a track's neighbours in a group, plus so many
UNSEEN_COST = 2.0


def group_tracks(tracks: np.ndarray) -> np.ndarray:
    """A label for each track, or -1. The tracks must be in random order, and centred, with an extent of one."""
    labels = np.full(len(tracks), -1)
    if len(tracks) <= LEAST_TRACKS or not len((windows := Windows(tracks)).frames):
        return labels
    affinity = Affinity(tracks, count := min(len(tracks), WORKING_TRACKS))
    labels = affinity.clusters(round(CLUSTER_SIZE / windows.seen.mean(axis=1).max()))
    bar, links = None, affinity.links[:count]
    # Neighbours first: a few tracks fit a far group's cameras more easily than many do.
    for turn in range(PASSES + 1):
        groups = _groups(windows, labels)
        joined, bar = _merge(groups, links, bar)
        labels = _assign(joined, links)
        if turn and len(joined) == len(groups):
            break
    if count < len(tracks):
        labels = _assign([Group(windows, group.members, len(tracks)) for group in joined], affinity.links)
    return labels


class Group:
    """Some tracks, and the log of the error under their motion, in every window, of the first `count` tracks."""

    def __init__(self, windows: Windows, members: np.ndarray, count: int) -> None:
        self.windows, self.members = windows, members
        self.logs = _logs(windows.errors(members, np.arange(count)))
        self.own = self.logs[:, members]
        self.typical = _mean(self.own, math.nan, axis=1)[:, None]
        self.noise = float(_mean(self.own, math.inf))

    def are_wrong(self, tracks: np.ndarray, factors: Any) -> np.ndarray:
        """Which of these tracks have so many times the members' error, and more than a tracker's."""
        logs = self.logs[:, tracks]
        bar = np.maximum(self.typical + 2 * np.log(factors), 2 * math.log(SUSPECT))
        return _mean(logs - bar, 0.0, axis=0) > 0


def _logs(errors: np.ndarray) -> np.ndarray:
    return np.log(errors + FINEST**2)


def _mean(values: np.ndarray, default: float, axis: int | None = None) -> Any:
    """Of the finite values, or `default` if there are none."""
    known = np.isfinite(values)
    counts, totals = np.count_nonzero(known, axis=axis), np.add.reduce(values, axis, where=known)
    if axis is None:
        return totals / counts if counts else default
    return np.where(counts > 0, totals / np.maximum(counts, 1), default)


def _groups(windows: Windows, labels: np.ndarray) -> list[Group]:
    """The labels that are rigid, without their wrong tracks."""
    groups = []
    for label in np.flatnonzero(np.bincount(labels + 1)[1:] >= LEAST_TRACKS):
        group = Group(windows, np.flatnonzero(labels == label), len(labels))
        if (wrong := group.are_wrong(group.members, WRONG_ALONE)).any():
            group = Group(windows, group.members[~wrong], len(labels))
        if group.noise < 2 * math.log(WILDEST):
            groups.append(group)
    return groups


def _merge(groups: list[Group], links: np.ndarray, bar: float | None) -> tuple[list[Group], float]:
    """Join pairs of groups, the likeliest first.

    Without a `bar` for the evidence, only groups that touch are tried. Most such pairs are one body, so they show how
    rigid this video's bodies look, which sets the bar.
    """
    apart = bar is not None
    labels, counts = _labels(groups, len(links)), np.zeros((len(groups) + 1,) * 2)
    linked = np.concatenate([group.members for group in groups] or [np.empty(0, int)])
    np.add.at(counts, (labels[linked, None], labels[links[linked]]), 0.5)
    parts, counts = {group: [label] for label, group in enumerate(groups)}, counts + counts.T
    offers: dict[tuple[Group, Group], float] = {}

    def offer(first: Group, second: Group) -> None:
        contact = sum(counts[a, b] for a in parts[first] for b in parts[second])
        if contact or apart:
            large, small = sorted((first, second), key=lambda group: -len(group.members))
            offers[large, small] = _evidence(large, small) - CONTACT * math.log1p(contact)

    for pair in itertools.combinations(groups, 2):
        offer(*pair)
    if bar is None:
        usual = float(np.median(list(offers.values()))) if len(offers) >= ENOUGH_PAIRS else math.inf
        bar = min(LEAST_BAR + BAR_SLOPE * max(usual, 0.0), HIGHEST_BAR)
    while offers:
        first, second = pair = min(offers, key=offers.__getitem__)
        if offers.pop(pair) + SIZE * math.log(len(first.members) / USUAL_SIZE) > bar - (0 if apart else CAUTION):
            continue
        offers = {key: evidence for key, evidence in offers.items() if key[0] not in pair and key[1] not in pair}
        joint = Group(first.windows, np.sort(np.append(first.members, second.members)), len(links))
        parts[joint] = parts.pop(first) + parts.pop(second)
        for other in list(parts)[:-1]:
            offer(joint, other)
    return list(parts), bar


def _evidence(large: Group, small: Group) -> float:
    """Against the two being one body."""
    many, few, half = large.members, small.members, MOST_TRACKS // 2
    fitted = np.concatenate([many[:half], few[:half], many[half:], few[half:]])
    joint = _logs(large.windows.errors(fitted, np.append(many, few)))
    evidence = _mean(joint[:, : len(many)] - large.own, UNSEEN_GROWTH)
    evidence += SMALLER_GROWS * _mean(joint[:, len(many) :] - small.own, UNSEEN_GROWTH)
    evidence += UNLIKE_NOISE * abs(large.noise - small.noise)
    return evidence + SMALLER_MISSES * _mean(large.logs[:, few] - small.own, UNSEEN_MISS)


def _labels(groups: list[Group], count: int) -> np.ndarray:
    """Of so many tracks, and then -1 for a missing link."""
    labels = np.full(count + 1, -1)
    for label, group in enumerate(groups):
        labels[group.members] = label
    return labels


def _assign(groups: list[Group], links: np.ndarray) -> np.ndarray:
    """Give each track to the group that its errors and its neighbours suggest, unless it is wrong even there."""
    labels = _labels(groups, len(links))
    if not groups:
        return labels[:-1]
    costs = np.empty((len(groups), len(links)))
    for cost, group in zip(costs, groups, strict=True):
        misfit = np.log1p(np.exp(np.minimum(group.logs - group.typical, 100.0))) + NOISE_COST * group.typical
        cost[:] = _mean(misfit, UNSEEN_COST + NOISE_COST * group.noise, axis=0)
    for _ in range(PASSES):
        votes = (labels[links] == np.arange(len(groups))[:, None, None]).sum(axis=2)
        labels[:-1] = (costs - COHERENCE * np.log(votes + STRAY_VOTE)).argmin(axis=0)
    for label, group in enumerate(groups):
        tracks = np.flatnonzero(labels == label)
        friends = votes[label, tracks] / links.shape[1]
        wrong = group.are_wrong(tracks, WRONG_ALONE * (WRONG_AMONG_FRIENDS / WRONG_ALONE) ** friends)
        unknown = (friends == 0) & np.isnan(group.logs[:, tracks]).all(axis=0)
        labels[tracks[wrong | unknown]] = -1
    return labels[:-1]
