"""Array libraries, threads, memory and small factorisations."""
