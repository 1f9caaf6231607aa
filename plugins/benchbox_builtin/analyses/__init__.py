"""Analyses. Each imports pandas and matplotlib only when it runs."""

from collections.abc import Callable

from benchbox import Findings
from benchbox_builtin.analyses import agreement, correlations, prediction

ANALYSES: dict[str, Callable[..., Findings]] = {
    "signal-correlations": correlations.correlate_signals,
    "signal-scatter": correlations.draw_signal_scatter,
    "signal-distribution": correlations.describe_signal_distribution,
    "emotion-agreement": agreement.compute_emotion_agreement,
    "emotion-ranks": agreement.correlate_emotion_ranks,
    "tag-matches": agreement.count_tag_matches,
    "emotion-prediction": prediction.evaluate_emotion_prediction,
}
