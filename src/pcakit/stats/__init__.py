"""A file for each statistic, with its public function and its result."""
