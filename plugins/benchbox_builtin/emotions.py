"""The nine emotions of the Geneva Emotional Music Scale (GEMS-9)."""

MOSCATI = (
    "Moscati, Strauß, Jacobsen, Peintner, Zangerle, Zentner and Schedl, Emotion-Based Music "
    "Recommendation from Quality Annotations and Large-Scale User-Generated Tags, UMAP 2024"
)

#: Each emotion's name and the paper's example terms. The full 45 need their authors' permission.
TERMS = {
    "wonder": ["wonder", "allured"],
    "transcendence": ["transcendence", "fascinated"],
    "tenderness": ["tenderness", "tender", "sensual"],
    "nostalgia": ["nostalgia", "nostalgic", "sentimental"],
    "peacefulness": ["peacefulness", "calm", "relaxed"],
    "joyful_activation": ["joyful activation", "joyful", "stimulated"],
    "power": ["power", "energetic", "triumphant"],
    "sadness": ["sadness", "sad", "sorrowful"],
    "tension": ["tension", "tense", "nervous"],
}
EMOTIONS = list(TERMS)
