"""Table 3 as a careful researcher would write it with pandas and `implicit`, on calendar days."""

import numpy as np
import pandas as pd
from implicit.cpu.als import AlternatingLeastSquares
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

PAIR = ["user", "artist"]


def sum_signals(plays):
    daily = plays.groupby([*PAIR, "day"]).size()
    number = daily.groupby(PAIR).cumcount() + 1
    pairs = (
        pd.DataFrame({"playcounts": daily, "daycounts": 1, "engagement": daily * np.log1p(number)})
        .groupby(PAIR)
        .sum()
    )
    pairs["trackcounts"] = plays.drop_duplicates([*PAIR, "track"]).groupby(PAIR).size()
    return pairs.assign(
        binary=1, fidelity=(pairs["trackcounts"] + pairs["engagement"]) / 2
    ).reset_index()


def prepare_log(path):
    names = {"UserId": "user", "ItemId": "track", "Time": "time", "ArtistId": "artist"}
    plays = pd.read_csv(path, sep="\t", usecols=list(names), engine="pyarrow").rename(columns=names)
    cut = plays["time"].min() + 0.8 * (plays["time"].max() - plays["time"].min())
    listeners = plays.drop_duplicates(PAIR)["artist"].value_counts()
    plays = plays[plays["artist"].isin(listeners.index[listeners >= 4])]
    plays["day"] = plays["time"] // 86_400
    train, test = sum_signals(plays[plays["time"] < cut]), sum_signals(plays[plays["time"] >= cut])
    train = train[train.groupby("user")["artist"].transform("size") >= 11]
    test = test[test["user"].isin(train["user"])].merge(train[PAIR], "left", indicator=True)
    test = test[test["_merge"] == "left_only"]
    for axis in PAIR:
        train[axis], ids = pd.factorize(train[axis])
        test[axis] = ids.get_indexer(test[axis])
    return train, test


def build_matrix(train, signal):
    return csr_matrix((train[signal].astype(np.float32), (train["user"], train["artist"])))


def fit_implicit(weights, iterations, threads):
    with threadpool_limits(1, "blas"):
        model = AlternatingLeastSquares(
            factors=50, iterations=iterations, num_threads=threads, random_state=1
        )
        model.fit(weights, show_progress=False)
    return model


def evaluate_model(model, weights, test):
    lists = model.recommend(np.arange(weights.shape[0]), weights, N=10)[0]
    users, ranks = np.indices(lists.shape).reshape(2, -1)
    hits = pd.DataFrame({"user": users, "artist": lists.ravel(), "rank": ranks + 1}).merge(test)
    reachable = test.groupby("user").size().clip(upper=10)
    ideal = (1 / np.log2(np.arange(2, 12))).cumsum()[reachable - 1]
    gains = pd.DataFrame(
        {
            "map": (hits.groupby("user").cumcount() + 1) / hits["rank"],
            "ndcg": 1 / np.log2(hits["rank"] + 1),
        }
    )
    gains = gains.groupby(hits["user"]).sum().reindex(reachable.index, fill_value=0)
    artists = hits.groupby("artist")[["playcounts", "trackcounts", "daycounts"]].mean().mean()
    coverage = len(np.unique(lists)) / weights.shape[1]
    return [(gains["map"] / reachable).mean(), (gains["ndcg"] / ideal).mean(), *artists, coverage]
