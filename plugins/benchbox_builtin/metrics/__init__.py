"""Metrics, by public name."""

from benchbox_builtin.metrics import accuracy, artists, bias, exposure, repeats

METRICS = {
    "map": accuracy.compute_map,
    "map-trec": accuracy.compute_trec_map,
    "ndcg": accuracy.compute_ndcg,
    "precision": accuracy.compute_precision,
    "recall": accuracy.compute_recall,
    "hit-rate": accuracy.compute_hit_rate,
    "mrr": accuracy.compute_mrr,
    "r-precision": accuracy.compute_r_precision,
    "plays": artists.compute_mean_plays,
    "tracks": artists.compute_mean_tracks,
    "days": artists.compute_mean_days,
    "coverage": exposure.compute_coverage,
    "gini": exposure.compute_gini,
    "entropy": exposure.compute_entropy,
    "popularity": exposure.compute_mean_popularity,
    "emotion-match": exposure.compute_emotion_match,
    "delta-gap": bias.compute_delta_gap,
    "miscalibration": bias.compute_miscalibration,
    "novelty": bias.compute_novelty,
    "intra-list-diversity": bias.compute_intra_list_diversity,
    "tail-share": bias.compute_tail_share,
    **repeats.METRICS,
}
