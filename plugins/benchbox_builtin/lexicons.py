"""Lexicons of emotion terms, and matching tags against them."""

import re
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from benchbox import InputError, LogFile
from benchbox_builtin.emotions import EMOTIONS, TERMS

if TYPE_CHECKING:
    import pandas as pd

#: A built-in lexicon's name, or a table with the columns `emotion` and `term`.
type Lexicon = Literal["model-labelled", "paper"] | Path

#: A language model assigned these terms to emotions; no listener or expert has validated them.
#: They match without stemming, which would merge "powerful" with the genre word "power".
MODEL_LABELLED_TERMS = {
    "wonder": "wonder, allured, alluring, magic, magical, enchanting, enchanted, breathtaking, "
    "dazzling, majestic, moving, spellbinding, captivating, goosebumps, awe inspiring",
    "transcendence": "transcendence, transcendent, transcendental, fascinated, fascinating, "
    "spiritual, ethereal, mystical, mystic, heavenly, sublime, otherworldly, celestial, "
    "inspiring, inspirational, hypnotic, mesmerizing, mesmerising, solemn",
    "tenderness": "tenderness, tender, sensual, sensuous, romantic, sweet, gentle, warm, intimate, "
    "affectionate, loving, heartwarming, heartfelt, delicate, love song, love songs",
    "nostalgia": "nostalgia, nostalgic, sentimental, melancholy, melancholic, bittersweet, "
    "dreamy, wistful, longing, yearning, memories, childhood, good old times, reflective",
    "peacefulness": "peacefulness, peaceful, calm, calming, relax, relaxed, relaxing, relaxation, "
    "serene, soothing, mellow, tranquil, quiet, meditative, laid back, laidback, sleepy",
    "joyful_activation": "joyful activation, joyful, joyous, joy, stimulated, stimulating, happy, "
    "happiness, cheerful, upbeat, fun, feel good, feelgood, good mood, uplifting, bouncy, "
    "playful, lively, euphoric, danceable, makes me smile",
    "power": "powerful, energetic, energy, energizing, energising, triumphant, heroic, epic, "
    "fiery, empowering, anthemic, bombastic, adrenaline, rousing, motivational",
    "sadness": "sadness, sad, saddest, sorrowful, sorrow, depressing, depressive, depressed, "
    "depression, heartbreak, heartbreaking, heartbroken, mournful, tearful, tearjerker, "
    "grief, gloomy, lonely, miserable, makes me cry",
    "tension": "tension, tense, nervous, anxious, anxiety, agitated, angry, anger, angst, angsty, "
    "aggressive, creepy, eerie, scary, disturbing, unsettling, ominous, menacing, frantic",
}
#: The model-labelled lexicon ignores a tag that contains one of these genres, artists or idioms.
EXCLUDED_PHRASES = re.compile(
    r"\b(?:metal|metalcore|hardcore|punk|rock|pop|wave|house|trance|techno|ambient|jazz|folk|doom"
    r"|(?:new|neo|late|post) romantic|romantic (?:period|era|classical)|heavenly voices|quiet storm"
    r"|(?:past|present|future) tense|(?:stevie|one hit) wonder|joy division|quiet riot"
    r"|gentle giant|hi energy)\b"
)


def match_tags(tags: pd.Series[str], lexicon: Lexicon) -> pd.DataFrame:
    """Return the (tag, emotion) pairs in which the tag contains a term as whole words.

    The paper's lexicon and lexicon files match on Porter stems, as in the paper.
    """
    import pandas as pd
    import snowballstemmer

    stem = cache(snowballstemmer.stemmer("porter").stemWord)

    def normalize_phrase(text: str) -> str:
        words = _split_words(text)
        if lexicon == "model-labelled":
            return "" if EXCLUDED_PHRASES.search(phrase := f" {' '.join(words)} ") else phrase
        return f" {' '.join(map(stem, words))} "

    terms = {emotion: set(map(normalize_phrase, ts)) for emotion, ts in _get_terms(lexicon).items()}
    # Porter's rules change only suffixes, so a prefix search excludes most tags before stemming.
    first_words = {term.split()[0] for phrases in terms.values() for term in phrases}
    prefixes = (re.escape(word[: max(1, len(word) - 2)]) for word in first_words)
    distinct = tags.drop_duplicates()
    candidates = distinct[distinct.str.casefold().str.contains("|".join(prefixes))]
    patterns = {e: re.compile("|".join(map(re.escape, phrases))) for e, phrases in terms.items()}
    rows = [
        (tag, emotion)
        for tag, phrase in zip(candidates, map(normalize_phrase, candidates), strict=True)
        for emotion, pattern in patterns.items()
        if pattern.search(phrase)
    ]
    return pd.DataFrame(rows, columns=["tag", "emotion"], dtype="str")


def _split_words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.casefold())


def _get_terms(lexicon: Lexicon) -> dict[str, list[str]]:
    if lexicon == "paper":
        return TERMS
    if lexicon == "model-labelled":
        return {emotion: terms.split(", ") for emotion, terms in MODEL_LABELLED_TERMS.items()}
    file = LogFile(lexicon, {"emotion": ["emotion"], "term": ["term", "word"]}, trim=True)
    terms: dict[str, list[str]] = {}
    for line, name, term in file.read_table().iter_rows():
        if (emotion := "_".join(_split_words(name))) not in EMOTIONS or not _split_words(term):
            raise InputError(
                f"{file.location} {line:,}: expected a term, and one of {', '.join(EMOTIONS)}."
            )
        terms.setdefault(emotion, []).append(term)
    return terms
