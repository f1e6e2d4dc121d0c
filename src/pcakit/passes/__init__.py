"""Going through a matrix block by block: sources, the moments of its columns, and the centred operator."""
