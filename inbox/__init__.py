"""Everything that waits for a person, and everything that they wait for."""
