"""scikit-learn's estimators, on pcakit's engine."""
