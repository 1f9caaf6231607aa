"""From a model to recommendations: masking, ties and top k, the same for every recommender."""
