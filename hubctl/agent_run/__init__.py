"""One agent's run, from starting its Session to ending it."""
