"""From clusters of tracks to rigid motions: merge those that one body explains, and let tracks change sides."""

import math
from typing import NamedTuple

import numpy as np

from outvote.fitting.tracks.affinity import Affinity
from outvote.fitting.tracks.groups import Group, fit_jointly
from outvote.fitting.tracks.reprojection import Motion
from outvote.fitting.tracks.video import LEAST_TRACKS, Video

WORKING_TRACKS = 1024  # that form the groups; the others only choose among them
CLUSTER_SIZE = 13  # tracks in a step, about twice what determines its motion
PASSES = 3  # the labels seldom change after two
WILDEST = 1 / 150  # image widths; a group with a larger root mean square error is no body
# A track is wrong at so many times the error of its group. Trackers have heavy tails, and wrong tracks few friends.
WRONG_AMONG_FRIENDS = 20.0  # with all its neighbours in the group
WRONG_ALONE = 8.0  # with none

# Two groups are one body if the evidence against it is below this. One motion may then cost each about 1.3 times its
# error, as lenses, shutters and drift do, and miss the other by four times.
MOST_EVIDENCE = 2.0
# A miss counts this much against the growth in a joint fit, since extrapolation magnifies each flaw of a motion.
MISS_WEIGHT = 1 / 3
# The log of the links between two groups counts this much in favour: where bodies meet, velocities jump.
CONTACT_WEIGHT = 0.2

# A track pays this much for the log of its group's squared error, so that a noisy group does not take them all.
NOISE_COST = 0.5
# It gains this much for the log of its neighbours in the group, which decides where two motions fit it alike.
SPATIAL_PRIOR = 0.3
PSEUDO_COUNT = 0.1  # neighbours that every group is granted, so that a lone track can join
UNSEEN_COST = 2.0  # of a track that shares no step with a group: as of one with 2.5 times the group's error


def group_tracks(tracks: np.ndarray) -> np.ndarray:
    """Return a label for each track, or -1. The tracks are as `Video` takes them."""
    if len(tracks) <= LEAST_TRACKS or not (video := Video(tracks)).seen.any():
        return np.full(len(tracks), -1)
    affinity = Affinity(tracks, count := min(len(tracks), WORKING_TRACKS))
    labels = affinity.clusters(round(CLUSTER_SIZE / video.seen.mean(axis=0).max()))
    links, merged = affinity.links[:count], list[Group]()
    for turn in range(PASSES + 1):
        groups = _rigid_groups(video, labels, merged)
        merged = _merge(groups, links, thorough=turn > 0)
        labels = _assign(merged, links)
        largest = max(merged, key=lambda group: len(group.members), default=None)
        if largest and not video.zooms and video.decide_zoom(largest.members, largest.motion):
            continue
        if turn and len(merged) == len(groups):
            break
    if count < len(tracks):
        labels = _assign([Group(video, each.members, len(tracks), [each.motion]) for each in merged], affinity.links)
    return labels


def _rigid_groups(video: Video, labels: np.ndarray, before: list[Group]) -> list[Group]:
    """Return the labels that are rigid, without their wrong tracks. The labels may refer to the groups `before`."""
    groups = []
    for label in np.flatnonzero(np.bincount(labels + 1)[1:] >= LEAST_TRACKS):
        starts = [before[label].motion] if before else []
        group = Group(video, np.flatnonzero(labels == label), len(labels), starts, thorough=bool(before))
        if (wrong := group.are_wrong(group.members, WRONG_ALONE)).any():
            group = Group(video, group.members[~wrong], len(labels), [group.motion])
        if group.noise < 2 * math.log(WILDEST):
            groups.append(group)
    return groups


class _Candidate(NamedTuple):
    """Two groups that may be one body. Until they have a joint `motion`, the `evidence` against that lacks its part."""

    evidence: float
    groups: tuple[Group, Group]
    motion: Motion | None = None


def _merge(groups: list[Group], links: np.ndarray, thorough: bool) -> list[Group]:
    """Merge pairs of groups, the likeliest first. Unless it is `thorough`, only groups that touch are tried.

    Those come first, since a few tracks fit a far group's motion more easily than many do.
    """
    groups = list(groups)
    candidates = [
        each for place, group in enumerate(groups) for each in _candidates(group, groups[place + 1 :], links, thorough)
    ]
    while candidates := [each for each in candidates if each.evidence < MOST_EVIDENCE]:
        best = min(candidates, key=lambda each: each.evidence)
        first, second = best.groups
        if (motion := best.motion) is None:
            motion, growth = fit_jointly(first, second, thorough)
            candidates = [each for each in candidates if each is not best]
            candidates.append(best := _Candidate(best.evidence + growth, best.groups, motion))
            if best.evidence > MOST_EVIDENCE / 2:  # a plain case need not wait for the joint fits of the others
                continue
        joint = Group(first.video, np.union1d(first.members, second.members), len(links), [motion])
        groups = [group for group in groups if group not in best.groups]
        candidates = [each for each in candidates if first not in each.groups and second not in each.groups]
        candidates += _candidates(joint, groups, links, thorough)
        groups.append(joint)
    return groups


def _candidates(group: Group, others: list[Group], links: np.ndarray, thorough: bool) -> list[_Candidate]:
    """Pair a group with each other one, or unless it is `thorough` with those that it touches."""
    labels = _labels([*others, group], len(links))
    own = labels == len(others)
    ends = np.concatenate([labels[links[group.members]].ravel(), labels[own[links].nonzero()[0]]])
    contacts = (np.bincount(ends + 1, minlength=len(others) + 2)[1:-1] / 2).tolist()
    return [
        _candidate(group, other, contact)
        for other, contact in zip(others, contacts, strict=True)
        if contact or thorough
    ]


def _candidate(first: Group, second: Group, contact: float) -> _Candidate:
    """Weigh what needs no joint fit. The group whose motion predicts the other one better comes first."""
    forth, back = first.miss(second), second.miss(first)
    unlike_noise = math.log(math.cosh((first.noise - second.noise) / 2))  # Bartlett's statistic, for one track
    evidence = MISS_WEIGHT * min(forth, back) + unlike_noise - CONTACT_WEIGHT * math.log1p(contact)
    return _Candidate(evidence, (first, second) if forth < back else (second, first))


def _labels(groups: list[Group], count: int) -> np.ndarray:
    """Return the labels of so many tracks, and then -1 for a missing link."""
    labels = np.full(count + 1, -1)
    for label, group in enumerate(groups):
        labels[group.members] = label
    return labels


def _assign(groups: list[Group], links: np.ndarray) -> np.ndarray:
    """Give each track to the group that its errors and its neighbours suggest, unless it is wrong even there."""
    labels = _labels(groups, len(links))
    if not groups:
        return labels[:-1]
    noises = np.array([[group.noise] for group in groups])
    misfits = np.log1p(np.exp(np.array([group.log_errors for group in groups]) - noises))
    costs = np.nan_to_num(misfits, nan=UNSEEN_COST) + NOISE_COST * noises
    for _ in range(PASSES):
        votes = (labels[links] == np.arange(len(groups))[:, None, None]).sum(axis=2)
        labels[:-1] = (costs - SPATIAL_PRIOR * np.log(votes + PSEUDO_COUNT)).argmin(axis=0)
    for label, group in enumerate(groups):
        tracks = np.flatnonzero(labels == label)
        friends = votes[label, tracks] / links.shape[1]
        wrong = group.are_wrong(tracks, WRONG_ALONE * (WRONG_AMONG_FRIENDS / WRONG_ALONE) ** friends)
        unknown = (friends == 0) & np.isnan(group.log_errors[tracks])
        labels[tracks[wrong | unknown]] = -1
    return labels[:-1]
