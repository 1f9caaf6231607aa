"""Slow reference implementations of the splits and the signals, from their definitions."""

import math
from collections import Counter, defaultdict
from fractions import Fraction


def split_by_time(
    rows, *, split, test, since, min_users_per_item, min_items_per_user, count_on, repeats
):
    """`rows` are (user, item, track, time). Return the plays of training and ground-truth pairs."""
    rows = [row for row in rows if row[3] >= since]
    if not rows:
        return {}, {}
    cut = find_time_cut([row[3] for row in rows], 1 - Fraction(str(test)), split)
    counted = {row[:2] for row in rows if count_on == "whole-log" or row[3] < cut}
    user_counts = Counter(item for _, item in counted)
    train, later = defaultdict(list), defaultdict(list)
    for user, item, track, time in rows:
        if user_counts[item] >= min_users_per_item:
            (train if time < cut else later)[user, item].append((time, track))
    sizes = Counter(user for user, _ in train)
    train = {pair: plays for pair, plays in train.items() if sizes[pair[0]] >= min_items_per_user}
    return train, {
        pair: plays
        for pair, plays in later.items()
        if sizes[pair[0]] >= min_items_per_user and (repeats or pair not in train)
    }


def compute_signals(plays, day):
    times = sorted(time for time, _ in plays)
    if day == "calendar":
        dates = sorted({time // 86400 for time in times})
        numbers = [dates.index(time // 86400) + 1 for time in times]
    else:
        day_starts, numbers = [], []
        for time in times:
            if not day_starts or time - day_starts[-1] >= 86400:
                day_starts.append(time)
            numbers.append(len(day_starts))
    engagement = sum(math.log(1 + number) for number in numbers)
    tracks = len({track for _, track in plays})
    return {
        "binary": 1,
        "playcounts": len(plays),
        "trackcounts": tracks,
        "daycounts": numbers[-1],
        "engagement": engagement,
        "fidelity": (tracks + engagement) / 2,
    }


def find_time_cut(times, share, split):
    times = sorted(times)
    if split == "time-span":
        return times[0] + share * (times[-1] - times[0])
    return times[math.floor(share * len(times))]


def split_rolling_window(rows, split, test, folds, fold):
    """Return the training and test rows of one fold. `rows` end with the time."""
    times, test = [row[-1] for row in rows], Fraction(str(test))
    start = find_time_cut(times, 1 - (folds - fold) * test, split)
    is_last = fold == folds - 1
    end = math.inf if is_last else find_time_cut(times, 1 - (folds - fold - 1) * test, split)
    return [row for row in rows if row[-1] < start], [row for row in rows if start <= row[-1] < end]


def leave_last_out(rows):
    """Return the earlier rows, and those at the last of each user's two or more timestamps."""
    times = defaultdict(set)
    for user, *_, time in rows:
        times[user].add(time)
    last = {user: max(values) for user, values in times.items() if len(values) > 1}
    held_out = [row for row in rows if row[-1] == last.get(row[0])]
    return [row for row in rows if row not in held_out], held_out


def count_plays(train, *later):
    """Return each partition's play count by pair, for the users who have training rows."""
    users = {row[0] for row in train}
    return [Counter(row[:2] for row in rows if row[0] in users) for rows in (train, *later)]
