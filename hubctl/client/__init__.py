"""What the commands that talk to a Hub share. None of it imports Django."""
