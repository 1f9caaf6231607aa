"""Item features."""

from collections.abc import Callable

from benchbox_builtin.features import from_csv, from_table, predicted, raters, tags

FEATURES: dict[str, Callable[..., object]] = {
    "tags": tags.compute_tag_profiles,
    "emma-intensity": raters.compute_intensity_profiles,
    "emma-frequency": raters.compute_frequency_profiles,
    "predicted-emotions": predicted.predict_emotions,
    "side-table": from_table.encode_side_table,
    "csv": from_csv.read_features,
}
