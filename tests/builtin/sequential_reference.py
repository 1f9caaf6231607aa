"""Plain versions of the sequential baselines, as references and peers. A play is (item, time)."""

import heapq
import math
from collections import Counter, defaultdict


def flatten(lists):
    return [value for values in lists for value in values]


def count_plays(sessions, half_life=None):
    scores, now = Counter(), sessions[-1][-1][1]
    for item, time in flatten(sessions):
        scores[item] += 0.5 ** ((now - time) / 86_400 / half_life) if half_life else 1
    return scores


def compute_activations(sessions, components, decay=0.5, window=None):
    last_item, now = sessions[-1][-1]
    sessions = [
        [p for p in each if not window or now - p[1] <= window * 86_400] for each in sessions
    ]
    item_sets = [{item for item, _ in session} for session in sessions if session]
    with_last = [items for items in item_sets if last_item in items]
    values = {"base-level": Counter(), "spreading": Counter(), "valuation": Counter()}
    for item, time in flatten(sessions):
        values["base-level"][item] += ((now - time) / 3600 + 1) ** -decay
        values["valuation"][item] += 0.2 * (1 - values["valuation"][item])
        conditional = sum(item in items for items in with_last) / len(with_last)
        values["spreading"][item] = conditional * len(item_sets) / sum(item in s for s in item_sets)
    if len(components) == 1:
        return values[components[0]]
    scores = Counter()
    for name in components:
        total = sum(map(math.exp, values[name].values()))
        scores.update({item: math.exp(value) / total for item, value in values[name].items()})
    return scores


def compute_rules(sessions, max_distance):
    rules = defaultdict(Counter)
    for session in sessions:
        for index, (source, _) in enumerate(session):
            for distance, (item, _) in enumerate(session[index + 1 :][:max_distance], 1):
                rules[source][item] += 1 / distance
    return rules


class SessionKnn:
    """Session kNN with an inverted index of sets, as session-rec has it."""

    def __init__(self, sessions, weighting="sknn", k=100, sample_size=1000, similarity="cosine"):
        self.weighting, self.k, self.sample_size = weighting, k, sample_size
        self.is_jaccard = weighting == "sknn" and similarity == "jaccard"
        sessions = sorted(sessions, key=lambda session: session[-1][1])
        self.end_times = [session[-1][1] for session in sessions]
        self.positions = [{item: n for n, (item, _) in enumerate(each, 1)} for each in sessions]
        self.postings = defaultdict(set)
        for number, items in enumerate(self.positions):
            for item in items:
                self.postings[item].add(number)

    def score(self, session):
        own = {item: position for position, (item, _) in enumerate(session, 1)}
        candidates = set().union(*(self.postings[item] for item in own))
        candidates = sorted(candidates, reverse=True)[: self.sample_size]
        similarities = [
            (self.compute_similarity(own, len(session), number, candidates[0]), number)
            for number in candidates
        ]
        scores = defaultdict(float)
        for similarity, number in heapq.nlargest(self.k, similarities):
            positions = self.positions[number]
            if self.weighting == "stan":
                anchor = max(positions[item] for item in own.keys() & positions.keys())
                for item, position in positions.items():
                    scores[item] += similarity * math.exp(-abs(position - anchor) / 2.05)
                continue
            if self.weighting == "v-sknn":
                latest = max(own[item] for item in own.keys() & positions.keys())
                similarity /= len(session) - latest + 1
            for item in positions:
                scores[item] += similarity
        return scores

    def compute_similarity(self, own, length, number, latest_number):
        items = self.positions[number]
        shared = own.keys() & items.keys()
        if self.is_jaccard:
            return len(shared) / (len(own) + len(items) - len(shared))
        if self.weighting == "sknn":
            return len(shared) / math.sqrt(len(own) * len(items))
        if self.weighting == "v-sknn":
            return sum(own[item] for item in shared) / (length * len(own))
        overlap = sum(math.exp((own[item] - length) / 1.02) for item in shared)
        age = (self.end_times[latest_number] - self.end_times[number]) / 86_400
        return overlap / math.sqrt(len(own) * len(items)) * math.exp(-age / 5)
