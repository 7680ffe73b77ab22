"""The compiled loops of knn()."""
