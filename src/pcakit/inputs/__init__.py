"""What users pass, made into a source: an adapter for each kind of input, which also gives results that kind."""
