"""The client of a Hub's API, which the commands share."""
