"""Dataset plugins."""

from collections.abc import Callable

from benchbox_builtin.datasets import (
    emotify,
    events,
    hetrec,
    listenbrainz,
    music4all,
    official,
    onion,
    simulated,
    streaming,
    thirty_music,
)

DATASETS: dict[str, Callable[..., object]] = {
    "30music": thirty_music.read_30music,
    "lfm-1b": official.read_lfm_1b,
    "nowplaying": official.read_nowplaying,
    "nowplaying-rs": official.read_nowplaying_rs,
    "lastfm-1k": official.read_lastfm_1k,
    "hetrec-lastfm": hetrec.read_hetrec_lastfm,
    "onion-emma": onion.read_onion_emma,
    "yambda": streaming.read_yambda,
    "deezer": streaming.read_deezer,
    "taste-profile": streaming.read_taste_profile,
    "listenbrainz": listenbrainz.read_listenbrainz,
    "mlhd-plus": listenbrainz.read_mlhd_plus,
    "music4all": music4all.read_music4all,
    "emotify": emotify.read_emotify,
    "events": events.read_events,
    "simulated": simulated.simulate_dataset,
}
