"""What each harness is given. A module's `prepare` returns its arguments, and `headless` those for one prompt."""
